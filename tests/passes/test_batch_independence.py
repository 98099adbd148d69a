"""A batch runs sample by sample only where that provably gives the same."""

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, onnx_runtime, random_array, save_model

BATCH = 3


def chain(*steps):
    """Nodes from (op, further inputs, attributes), each reading the one before; the last writes y."""
    names = ["x", *(f"v{i}" for i in range(len(steps) - 1)), "y"]
    return [
        make_node(op, [names[i], *inputs], [names[i + 1]], **attributes)
        for i, (op, inputs, attributes) in enumerate(steps)
    ]


WEIGHTS = {
    "kernel": random_array(4, 4, 3, 3),
    "matrix": random_array(6, 6),
    "square": random_array(BATCH, BATCH),
    "same": np.repeat(random_array(1, 4, 6, 6), BATCH, axis=0),
    "different": random_array(BATCH, 1, 1, 1),
    "rows": np.array([-1, 6]),
    "back": np.array([BATCH, -1]),
    "halves": np.array([2, -1]),
    "sizes": np.array([BATCH, 4, 9, 9]),
    "first": np.array([0]),
    "last": np.array([-1]),
    "far": np.array([-99]),
}
SWAP = ("Transpose", [], {"perm": [3, 1, 2, 0]})
INDEPENDENT = {
    "convolution": chain(("Conv", ["kernel"], {}), ("Relu", [], {}), ("GlobalAveragePool", [], {})),
    "samples_as_rows": chain(
        ("Reshape", ["rows"], {}), ("MatMul", ["matrix"], {}), ("Reshape", ["back"], {})
    ),
    "batch_moves_and_returns": chain(SWAP, ("Softmax", [], {"axis": 0}), SWAP),
    "expanded_constant": chain(("Concat", ["same"], {"axis": 2}), ("Exp", [], {})),
    "resized_to_sizes": chain(("Resize", ["", "", "sizes"], {})),
    "divided_by_the_batch_size": [
        make_node("Shape", ["x"], ["count"], end=1),
        make_node("Cast", ["count"], ["divisor"], to=1),
        make_node("Div", ["x", "divisor"], ["y"]),
    ],
}
DEPENDENT = {
    "softmax_over_samples": chain(("Softmax", [], {"axis": 0})),
    "minus_the_mean_sample": chain(("ReduceMean", [], {"axes": [0]}), ("Sub", ["x"], {})),
    "a_constant_for_each": chain(("Mul", ["different"], {})),
    "reversed": chain(("Slice", ["last", "far", "first", "last"], {}), ("Exp", [], {})),
    "matmul_over_samples": chain(SWAP, ("MatMul", ["square"], {}), SWAP),
    "torn_by_a_reshape": chain(("Reshape", ["halves"], {}), ("Softmax", [], {}), ("Reshape", ["back"], {})),
    "batch_ends_up_last": chain(("Exp", [], {}), SWAP),
    "joined_to_itself": chain(("Exp", [], {}), ("Concat", ["x"], {"axis": 0})),
}


@pytest.mark.parametrize("name", INDEPENDENT | DEPENDENT)
def test_samples_run_apart_only_if_independent(name, tmp_path):
    inputs = {"x": random_array(BATCH, 4, 6, 6, seed=1)}
    path = save_model(tmp_path / "model.onnx", (INDEPENDENT | DEPENDENT)[name], inputs, ["y"], WEIGHTS)
    ingot.build(path, tmp_path / "model.ingot", tactics="-batched", effort=1)
    tactics = [layer["tactic"] for layer in ingot.inspect(tmp_path / "model.ingot")["layers"]]
    assert {"itemwise" in tactic for tactic in tactics} == {name in INDEPENDENT}
    with ingot.load(tmp_path / "model.ingot") as engine:
        expected = onnx_runtime(path)(inputs)
        assert engine.outputs[0].shape == expected["y"].shape
        assert_matches(engine.run(inputs), expected)
