"""ONNX's own node tests, run by its own test runner through `ingot.backend`."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.backend.test import BackendTest

import ingot
import ingot.backend
from tests.support import make_model
from tests.support.conformance import CASES, OTHER_CASES

# The cases that Ingot refuses, each with words from its reason.
REFUSED = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "runtimes disagree",
    "test_maxunpool_export_4d": "1 to 3 spatial axes",
}


@pytest.fixture(scope="module")
def run_case():
    tests = BackendTest(ingot.backend).test_cases["OnnxBackendNodeModelTest"]
    return lambda name: tests(f"{name}_cpu").debug()


@pytest.mark.parametrize("name", CASES)
def test_case(run_case, name):
    if name in REFUSED:
        with pytest.raises(ingot.UnsupportedError, match=REFUSED[name]):
            run_case(name)
    else:
        run_case(name)


def test_the_scope_leaves_out_only_what_ingot_refuses(run_case):
    """So it cannot hide a wrong answer, nor shrink unnoticed."""
    accepted = []
    for name in OTHER_CASES:
        with contextlib.suppress(ingot.UnsupportedError):
            run_case(name)
            accepted.append(name)
    assert (len(CASES), accepted) == (994, [])


def test_the_back_end_takes_inputs_by_position_or_name():
    a, b = np.float32([5, 7]), np.float32([1, 2])
    node = helper.make_node("Sub", ["a", "b"], ["0"])
    model = make_model([node], {"a": a, "b": b}, ["0"])
    assert ingot.backend.run_model(model, [a, b])[0].tolist() == [4, 5]
    assert ingot.backend.prepare(model, threads=1).run({"b": a, "a": b})["0"].tolist() == [-4, -5]
    assert ingot.backend.run_node(node, [a, b])[0].tolist() == [4, 5]
    with pytest.raises(ingot.InputError, match="there are 2: a, b"):
        ingot.backend.run_model(model, [a])


def test_the_back_end_says_what_it_supports():
    relu, det = (
        make_model([helper.make_node(op, ["x"], ["y"])], {"x": (2, 2)}, ["y"]) for op in ("Relu", "Det")
    )
    assert ingot.backend.is_compatible(relu)
    assert not ingot.backend.is_compatible(det)
    assert not ingot.backend.is_compatible(relu, "CUDA")
    with pytest.raises(ingot.FileFormatError):
        ingot.backend.prepare(onnx.ModelProto())
