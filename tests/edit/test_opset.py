"""Lowering the opset: what the vendor gets is valid at its opset, and equal in ONNX Runtime."""

import json
import re

import numpy as np
import pytest

from tests.support import assert_matches, onnx_runtime, random_array
from tests.support.npus import Build, write_model

# One graph has them all, since each build takes a moment. `x` is 1x4x6x6.
CONSTANTS = """int64[1] one = {1}, int64[2] map = {2,3}, int64[4] pads = {1,0,2,1},
    int64[2] sizes = {9,4}, int64[2] parts = {1,3}, float[2] scales = {2,0.5}, int64 two = {2},
    int64[2] flat = {4,36}, int64[1] none = {0}"""
NODES = [
    "y = HardSwish(x)",
    "y = Mish(x)",
    "y = Gelu(x)",
    'y = Gelu<approximate="tanh">(x)',
    "y = Celu<alpha=2.0>(x)",
    "y = Swish<alpha=1.5>(x)",
    "y = LayerNormalization<epsilon=0.1>(x, row, row)",
    "y = LayerNormalization<axis=2>(x, square)",
    "y = RMSNormalization(x, row)",
    "y = GroupNormalization<num_groups=2>(x, column, column)",
    "y = Softmax<axis=1>(x)",
    "y = Softmax(x)",
    "y = LogSoftmax<axis=2>(x)",
    "y = Attention<is_causal=1>(x, x, x)",
    'y = Einsum<equation="bchw,wv->bchv">(x, square)',
    "y = Trilu<upper=0>(x)",
    "y = Pow(x, two)",
    'y = Pad<mode="reflect">(x, pads, "", map)',
    'y = Resize<axes=[2,3], mode="linear">(x, "", "", sizes)',
    'y = Resize<axes=[-2,-1], antialias=0>(x, "", scales)',
    "y = ReduceSum<keepdims=0>(x, one)",
    "y = ReduceMean<noop_with_empty_axes=1>(x, map)",
    "y = Squeeze(x, none)",
    "y = Unsqueeze(x, one)",
    "y = Reshape<allowzero=1>(x, flat)",
    "y = AveragePool<kernel_shape=[2,2], dilations=[1,1]>(x)",
    "t, y = Split<axis=1>(x, parts)",
    "t, y = Split<axis=1, num_outputs=2>(x)",
    't = Pad(x, pads, "", map)\n u, y = Split<axis=2, num_outputs=2>(t)',
    "t = GreaterOrEqual(x, row)\n y = CastLike(t, x)",
]


def numbered(text, number):
    return "".join(f"{word}{number}" if word in ("y", "t", "u") else word for word in re.split(r"\b", text))


def lower(command, tmp_path, chip, nodes, status=0):
    outputs = ", ".join(f"y{i}" for i in range(len(nodes)))
    body = "\n".join(numbered(text, i) for i, text in enumerate(nodes))
    text = f"(float[1,4,6,6] x) => ({outputs}) <{CONSTANTS}> {{ {body} }}"
    model = write_model(
        tmp_path / "new.onnx", text, opset=24, row=(6,), square=(6, 6), column=(4,), grid=(1, 3, 3, 2)
    )
    np.save(tmp_path / "x.npy", random_array(2, 4, 6, 6))
    options = [
        "--target",
        f"horizon:{chip}",
        "--calib",
        tmp_path / "x.npy",
        "--prepare-only",
        "--toolchain",
        tmp_path,
    ]
    return model, Build(command, tmp_path / "old", model, *options, status=status)


@pytest.mark.parametrize(
    ("chip", "opset", "more"), [("bayes-e", 11, []), ("nash-m", 19, ["y = GridSample(x, grid)"])]
)
def test_newer_operators_mean_the_same(command, tmp_path, chip, opset, more):
    model, made = lower(command, tmp_path, chip, NODES + more)
    lowered = made.model()
    assert (lowered.opset_import[0].version, lowered.ir_version <= 9) == (opset, True)
    feed = {"x": random_array(1, 4, 6, 6, seed=3)}
    assert_matches(onnx_runtime(lowered)(feed), onnx_runtime(model)(feed))


def test_what_has_no_older_form_is_listed(command, tmp_path):
    nodes = [
        "y = GridSample(x, grid)",
        'y = Pad<mode="wrap">(x, pads, "", map)',
        "y = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(x)",
    ]
    model, made = lower(command, tmp_path, "bayes-e", nodes, status=1)
    assert "rejects 3 of the nodes" in made.errors
    listed = json.loads(command("inspect", model, "--target", "horizon:bayes-e", "--json", status=1).stdout)
    assert [(found["op"], found["reason"][:17]) for found in listed["findings"]] == [
        ("GridSample", "it needs opset 16"),
        ("Pad", "it needs opset 19"),
        ("AveragePool", "it needs opset 19"),
    ]
