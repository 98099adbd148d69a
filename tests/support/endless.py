"""Models that answer at once on a small input and take minutes or hours on a large one."""

import numpy as np
from onnx.helper import make_node

from tests.support import save_model

SMALL, LARGE = np.ones((1, 1, 4, 4), np.float32), np.ones((1, 1, 2000, 2000), np.float32)

_HALF = 150
_PADS = [_HALF] * 4
ENDLESS_NODES = {
    "many layers": [make_node("MatMul", [f"a{i}" if i else "x", "x"], [f"a{i + 1}"]) for i in range(1000)]
    + [make_node("Sign", ["a1000"], ["y"])],
    "a fast kernel": [make_node("Conv", ["x", "halves"], ["y"], pads=_PADS)],
    "a reference kernel": [
        make_node("AveragePool", ["x"], ["y"], kernel_shape=[2 * _HALF + 1] * 2, pads=_PADS)
    ],
}
# What each gives everywhere for SMALL.
SMALL_ANSWERS = {"many layers": 1, "a fast kernel": 8, "a reference kernel": 1}


def save_endless(path, kind="a reference kernel", shape=(1, 1, "rows", "columns")):
    halves = {"halves": np.full((1, 1, 2 * _HALF + 1, 2 * _HALF + 1), 0.5, np.float32)}
    return save_model(
        path, ENDLESS_NODES[kind], {"x": list(shape)}, ["y"], halves if kind == "a fast kernel" else {}
    )
