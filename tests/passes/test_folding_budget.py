"""Constant folding stops at its budget, and what is left gives the same answers at run time."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

import ingot
from tests.support import random_array, save_model


def filled(name, shape, value=1):
    sizes = numpy_helper.from_array(np.int64(shape))
    return [
        make_node("Constant", [], [f"{name}_shape"], value=sizes),
        make_node(
            "ConstantOfShape", [f"{name}_shape"], [name], value=numpy_helper.from_array(np.float32([value]))
        ),
    ]


ADD_TOTAL = [make_node("ReduceMax", ["v"], ["r"], keepdims=0), make_node("Add", ["x", "r"], ["y"])]
SQUARES = [*filled("a", (1000, 1000)), *filled("b", (1000, 1000), 2)]
HOURS = {
    "Conv": [
        *filled("a", (1, 1, 2000, 2000)),
        *filled("b", (1, 1, 1000, 1000)),
        make_node("Conv", ["a", "b"], ["v"], "slow"),
    ],
    "Einsum": [*SQUARES, make_node("Einsum", ["a", "b", "a"], ["v"], "slow", equation="ab,bc,cd->ad")],
    "AveragePool": [
        *filled("a", (1, 1, 2000, 2000)),
        make_node("AveragePool", ["a"], ["v"], "slow", kernel_shape=[999, 999]),
    ],
}


def save(tmp_path, nodes, weights=None, shape=(1,)):
    return save_model(tmp_path / "m.onnx", nodes, {"x": list(shape)}, ["y"], weights)


def layers_of(command, path):
    command("inspect", path, timeout=60)
    return ingot.inspect(path)["layers"]


@pytest.mark.parametrize("op", HOURS)
def test_hours_of_folding_are_left_to_run_time(command, tmp_path, op):
    assert op in {layer["op"] for layer in layers_of(command, save(tmp_path, HOURS[op] + ADD_TOTAL))}


@pytest.mark.parametrize(
    "product",
    [
        make_node("MatMul", ["a", "b"], ["v"]),
        make_node("Gemm", ["a", "b"], ["v"]),
        make_node("Einsum", ["a", "b"], ["v"], equation="ij,jk->ik"),
    ],
    ids=lambda node: node.op_type,
)
def test_what_is_left_gets_a_fast_kernel_and_the_right_answer(tmp_path, product):
    path = save(tmp_path, [*SQUARES, product, *ADD_TOTAL])
    assert [layer["plain"] for layer in ingot.inspect(path)["layers"] if layer["op"] == "MatMul"] == [False]
    assert ingot.load(path).run(np.float32([1]))["y"] == 2001


def test_a_shape_that_depends_on_it_is_refused(command, tmp_path):
    nodes = [
        *HOURS["Conv"],
        make_node("ReduceMax", ["v"], ["largest"], keepdims=0),
        make_node("Cast", ["largest"], ["count"], to=TensorProto.INT64),
        make_node("Mul", ["count", "one"], ["shape"]),
        make_node("Expand", ["x", "shape"], ["y"]),
    ]
    path = save(tmp_path, nodes, {"one": [1]})
    error = command("build", path, "-o", tmp_path / "m.ingot", status=1, timeout=60).stderr
    assert "node 'slow' (Conv): the shape of 'y' depends on it" in error


@pytest.mark.slow
def test_small_nodes_count_together(tmp_path):
    """Each product is a thousandth of the budget. The later shape arithmetic folds all the same."""
    count, swap = 4000, np.eye(64, dtype=np.float32)[::-1]
    nodes = [make_node("MatMul", [f"a{i}", "swap"], [f"a{i + 1}"]) for i in range(count)]
    nodes += [make_node("Shape", [f"a{count}"], ["shape"]), make_node("Abs", ["shape"], ["same"])]
    nodes += [make_node("Expand", ["x", "same"], ["wide"]), make_node("Add", ["wide", f"a{count}"], ["y"])]
    start = np.round(9 * random_array(64, 64))
    path = save(tmp_path, nodes, {"a0": start, "swap": swap})
    found = ingot.inspect(path)
    assert found["layers_complete"]
    assert count / 4 < sum(layer["op"] == "MatMul" for layer in found["layers"]) < count
    np.testing.assert_array_equal(ingot.load(path).run(np.float32([1]))["y"], start + 1)


@pytest.mark.slow
def test_weights_past_the_base_budget_still_fold(tmp_path):
    count = 24  # of casts, each of which reads and writes 9 million elements
    types = [TensorProto.INT8, TensorProto.INT16]
    nodes = [make_node("Cast", [f"w{i}"], [f"w{i + 1}"], to=types[(i + 1) % 2]) for i in range(count)]
    nodes += [
        make_node("DequantizeLinear", [f"w{count}", "scale"], ["real"]),
        make_node("Transpose", ["real"], ["turned"]),
        make_node("MatMul", ["x", "turned"], ["y"]),
    ]
    path = save(tmp_path, nodes, {"w0": np.ones((3000, 3000), np.int8), "scale": np.float32(0.5)}, (1, 3000))
    assert [layer["op"] for layer in ingot.inspect(path)["layers"]] == ["MatMul"]
