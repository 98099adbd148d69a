"""Engines for the graphs of tests/passes/rewrites.txt, which describes its notation, match ONNX Runtime."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import ingot
from tests.support import onnx_runtime, save_model
from tests.support.rewrites import CASES, OPSET, parse_case

# ONNX Runtime copies whenever a Resize keeps the size; ONNX's own evaluator follows the scales.
SPECIFICATION_ONLY = {"resize_that_keeps_the_size_but_moves_pixels"}


@pytest.mark.parametrize("name", CASES)
def test_rewritten_graph_matches_onnx_runtime(name, tmp_path):
    nodes, inputs, outputs, weights = parse_case(CASES[name])
    path = save_model(tmp_path / "model.onnx", nodes, inputs, outputs, weights, opset=OPSET)
    if name in SPECIFICATION_ONLY:
        expected = dict(zip(outputs, ReferenceEvaluator(str(path)).run(outputs, inputs), strict=True))
    else:
        expected = onnx_runtime(path)(inputs)
    with ingot.load(path) as engine:
        actual = engine.run(inputs)
    for output in outputs:
        np.testing.assert_allclose(actual[output], expected[output], 1e-4, 1e-5, err_msg=output, strict=True)
