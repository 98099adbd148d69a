"""Whatever `make models` has exported matches ONNX Runtime. Without any exports, this is skipped."""

import os
from pathlib import Path

import pytest

import ingot
from pictures import random_inputs
from tests.oracle.reference import Reference
from tests.support import ROOT

FOLDER = Path(os.environ.get("INGOT_MODEL_SET") or ROOT / "build/models")
MODELS = sorted(FOLDER.glob("*.onnx"))


@pytest.mark.slow
@pytest.mark.skipif(not MODELS, reason="no exported models: run `make models`")
@pytest.mark.parametrize("model", MODELS or [FOLDER], ids=lambda path: path.stem)
def test_export_matches_onnx_runtime(model):
    with ingot.load(model) as engine:
        inputs = random_inputs(engine)
        actual = [dict(engine.run(one)) for one in inputs]
    reference = Reference(model, inputs)
    assert not reference.mismatches(actual)
    assert reference.mismatches(actual[1:] + actual[:1]), "the outputs hardly depend on the input"
