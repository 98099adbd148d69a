"""Quantized models run on integer kernels, with every rounding that they have.

Scales are powers of two, so ONNX Runtime's float arithmetic is exact too, and results must be equal.
"""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

import ingot
from tests.support import random_array, save_model
from tests.support.qdq import Builder


@pytest.mark.parametrize("seed", range(24))
def test_random_qdq_graphs(tmp_path, integer_isa, seed):
    b = Builder(seed, signed=seed % 3 == 0)
    channels = 8 + 2 * seed
    x = b.rounded(b.conv(b.rounded("x"), 3, channels))
    for _ in range(4):
        x = b.block(x, channels)
    steps = b.check(
        tmp_path, {"x": random_array(1 + seed % 2, 3, 6, 10, seed=seed)}, b.conv(x, channels, 5), 2
    )
    assert (steps.count("QuantizeLinear"), steps.count("DequantizeLinear")) == (1, 0)


@pytest.mark.parametrize("form", ["MatMul", "transposed", "Gemm"])
def test_matmuls(tmp_path, integer_isa, form):
    b = Builder(1, signed=True)
    x = b.rounded("x")
    if form == "Gemm":
        y = b.add("Gemm", x, b.dequantized((21, 30)), b.bias(21), transB=1, alpha=0.5, beta=2.0)
    else:
        weights = (
            b.dequantized((30, 21), 1) if form == "MatMul" else b.add("Transpose", b.dequantized((21, 30)))
        )
        y = b.add("Add", b.add("MatMul", x, weights), b.bias(21))
    shape = (13, 30) if form == "Gemm" else (2, 13, 30)
    steps = b.check(tmp_path, {"x": random_array(*shape)}, b.rounded(b.add("Relu", y)))
    assert steps == ["QuantizeLinear", "IntegerConv", "DequantizeLinear"]


@pytest.mark.parametrize("op", ["QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"])
def test_explicit_forms(tmp_path, integer_isa, op):
    b = Builder(2, signed=False)
    shape, weights = ((2, 6, 9), (10, 6, 3)) if "Conv" in op else ((2, 7, 18), (18, 10))
    quantized, attributes = b.integers(weights, np.uint8), {"pads": [1, 1]} if "Conv" in op else {}
    if "Integer" in op:
        y = b.add(op, "x", quantized, np.uint8(99), np.uint8(140), **attributes)
    else:
        bias = [b.random.integers(-999, 999, 10).astype(np.int32)] * ("Conv" in op)
        quant_params = [
            np.float32(2**-4),
            np.uint8(99),
            quantized,
            np.float32(2**-9),
            np.uint8(140),
            np.float32(2**-4),
            np.uint8(128),
        ]
        y = b.add(op, "x", *quant_params, *bias, **attributes)
    assert b.check(tmp_path, {"x": b.integers(shape, np.uint8)}, y) == ["IntegerConv"]


def test_dynamic_quantization(tmp_path, integer_isa):
    b = Builder(3, signed=False)
    x = random_array(1, 8, 5, 6).clip(-1, 255 / 64 - 1)
    x.flat[:2] = -1, 255 / 64 - 1
    quantized, scale, zero = b.add("DynamicQuantizeLinear", "x", outputs=3)
    sums = b.add(
        "ConvInteger", quantized, b.integers((12, 8, 3, 3), np.uint8), zero, np.uint8(120), pads=[1] * 4
    )
    y = b.add("Mul", b.add("Cast", sums, to=TensorProto.FLOAT), b.add("Mul", scale, np.float32(2**-8)))
    y = b.add("Relu", b.add("Add", y, b.bias(12).reshape(-1, 1, 1)))
    assert b.check(tmp_path, {"x": x}, y, plain=["DynamicQuantizeLinear"])[-1] == "IntegerConv"


@pytest.mark.parametrize("weight", [127, -128])
def test_the_largest_products_do_not_saturate(tmp_path, integer_isa, weight):
    x = np.full((1, 1024, 3, 3), 255, np.uint8)
    path = save_model(
        tmp_path / "m.onnx",
        [make_node("ConvInteger", ["x", "w"], ["y"])],
        {"x": x},
        ["y"],
        {"w": np.full((20, 1024, 1, 1), weight, np.int8)},
    )
    assert not ingot.inspect(path)["layers"][-2]["plain"]
    np.testing.assert_array_equal(ingot.load(path).run(x)["y"], 1024 * 255 * weight)
