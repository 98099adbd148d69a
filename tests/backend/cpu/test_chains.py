"""Layers on maps that overflow the cache take turns on bands of rows. See also test_chains.c."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, make_model, onnx_runtime, random_array

SIDE, CHANNELS = 160, 24
WEIGHTS = {
    "mix": random_array(CHANNELS, CHANNELS, 1, 1) / 4,
    "blur": random_array(CHANNELS, 1, 3, 3) / 2,
    "dense": random_array(CHANNELS, CHANNELS, 3, 3) / 12,
}


def mix(x, y):
    return make_node("Conv", [x, "mix"], [y])


def blur(x, y):
    return make_node("Conv", [x, "blur"], [y], group=CHANNELS, pads=[1] * 4)


def reshape(x, y, name):
    return make_node("Reshape", [x, name], [y])


NETWORKS = {
    "residual": [
        mix("x", "a"),
        mix("a", "b"),
        blur("b", "c"),
        mix("c", "d"),
        make_node("Add", ["d", "a"], ["y"]),
    ],
    "into_what_it_reads": [
        *[mix("x", "a"), mix("a", "b"), blur("b", "c"), mix("c", "d")],
        *[make_node("Concat", ["a", "d"], ["e"], axis=1), make_node("Relu", ["e"], ["y"])],
    ],
    "pooled": [
        mix("x", "a"),
        make_node("AveragePool", ["a"], ["b"], kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        mix("b", "y"),
    ],
    "cut_by_winograd": [
        *[mix("x", "a"), blur("a", "b"), mix("b", "c"), blur("c", "d")],
        *[make_node("Conv", ["d", "dense"], ["e"], pads=[1] * 4, strides=[2, 2]), mix("e", "y")],
    ],
    "samples_interleaved": [
        *[mix("x", "a"), make_node("Transpose", ["a"], ["b"], perm=[2, 3, 0, 1]), reshape("b", "c", "rows")],
        *[make_node("Transpose", ["c"], ["d"]), reshape("d", "e", "planes")],
        *[make_node("Transpose", ["e"], ["f"], perm=[3, 0, 1, 2]), blur("f", "y")],
    ],
}


def save(nodes, x, path):
    shapes = {"rows": np.array([-1, CHANNELS]), "planes": np.array([CHANNELS, SIDE, SIDE, -1])}
    used = {name for node in nodes for name in node.input}
    model = make_model(nodes, {"x": x}, ["y"], {k: v for k, v in (WEIGHTS | shapes).items() if k in used})
    onnx.save(model, path)
    return model


@pytest.mark.parametrize("name", NETWORKS)
def test_chains_match_onnx_runtime(name, tmp_path):
    x = random_array(2, CHANNELS, SIDE, SIDE)
    expected = onnx_runtime(save(NETWORKS[name], x, tmp_path / "model.onnx"))({"x": x})
    ingot.build(tmp_path / "model.onnx", tmp_path / "model.ingot", effort=0, tactics="-itemwise")
    for threads in (1, 3):
        with ingot.load(tmp_path / "model.ingot", threads=threads) as engine:
            assert_matches([engine.run({"x": x})], [expected])


def test_a_long_chain_does_not_reserve_all_of_its_maps(tmp_path):
    names = ["x", *"abcdefghijk", "y"]
    x = random_array(1, CHANNELS, 1024, 64)  # 6 MiB
    model = save([blur(a, b) for a, b in pairwise(names)], x, tmp_path / "model.onnx")
    ingot.build(tmp_path / "model.onnx", tmp_path / "model.ingot", threads=1, max_memory="64M")
    with ingot.load(tmp_path / "model.ingot") as engine:
        assert_matches([engine.run({"x": x})], [onnx_runtime(model)({"x": x})])
