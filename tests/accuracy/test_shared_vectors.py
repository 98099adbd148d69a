"""`ingot verify` and the tests' oracle give the same verdicts. See tests/oracle/vectors.py."""

import numpy as np
import pytest
from onnx.helper import make_node

from tests.oracle.vectors import VECTORS
from tests.support import save_model


@pytest.mark.parametrize("name", VECTORS)
def test_verify_gives_the_verdict(command, tmp_path, name):
    actual, expected, verdict = VECTORS[name]
    save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": expected}, ["y"])
    for file, array in {"x": np.ones_like(expected), "actual": actual, "expected": expected}.items():
        np.save(tmp_path / f"{file}.npy", array)
    files = ["--data", "x.npy", "--outputs", "actual.npy", "--reference", "expected.npy"]
    command("verify", "m.onnx", *files, "--max-error", 1e-3, cwd=tmp_path, status=0 if verdict else 3)
