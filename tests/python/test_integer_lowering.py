"""Quantized models run on integer kernels, with every rounding that they have.

Scales are powers of two, so ONNX Runtime's float arithmetic is exact too, and results must be equal.
"""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

import ingot
from support import onnx_runtime, random_array, save_model


class Builder:
    def __init__(self, seed, signed):
        self.random = np.random.default_rng(seed)
        self.code_type = np.int8 if signed else np.uint8
        self.nodes, self.weights = [], {}

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(make_node(op, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def constant(self, array):
        self.weights[name := f"c{len(self.weights)}"] = array
        return name

    def codes(self, shape, dtype):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def coding(self):
        zero = np.iinfo(self.code_type).min + self.random.choice([0, 77, 128])
        return np.float32(2.0 ** self.random.integers(-6, -3)), self.code_type(zero)

    def rounded(self, x, coding=None):
        coding = coding or self.coding()
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *coding), *coding)

    def filters(self, shape, axis=0):
        """Signed or not, with a zero point or not, and with one scale or one for each filter."""
        dtype, each = self.random.choice([np.int8, np.uint8]), [shape[axis]] * self.random.integers(2)
        depth = np.prod(shape) // shape[axis]
        scale = (2.0 ** (self.random.integers(-8, -6, each) - np.log2(depth) // 2)).astype(np.float32)
        zero = self.codes(each, dtype) if dtype == np.uint8 else np.zeros(each, dtype)
        return self.codes(shape, dtype), scale, zero

    def dequantized(self, shape, axis=0):
        return self.add("DequantizeLinear", *self.filters(shape, axis), axis=axis)

    def bias(self, count):
        return self.random.integers(-64, 64, count).astype(np.float32) / 64

    def conv(self, x, inputs, outputs):
        kernel = self.random.choice([1, 3])
        groups = inputs if inputs == outputs and self.random.integers(3) == 0 else 1
        weights = self.dequantized((outputs, inputs // groups, kernel, kernel))
        return self.add("Conv", x, weights, self.bias(outputs), pads=[kernel // 2] * 4, group=groups)

    def block(self, x, channels):
        match self.random.integers(8):
            case 0:
                return self.rounded(self.add("Relu", self.conv(x, channels, channels)))
            case 1:
                return self.rounded(self.add("Relu", self.add("Add", self.conv(x, channels, channels), x)))
            case 2:
                y = self.add("LeakyRelu", self.conv(x, channels, channels), alpha=0.25)
                return self.rounded(self.add("Add", x, y))
            case 3:  # every operator rounded, as ONNX Runtime's quantizer leaves them
                y = self.rounded(self.conv(x, channels, channels))
                gate = self.rounded(self.add("HardSigmoid", y, alpha=0.25))
                return self.rounded(self.add("Sub", self.rounded(self.add("Mul", y, gate)), x))
            case 4:
                kept, changed = self.add("Split", x, outputs=2, axis=1)
                changed = self.conv(changed, channels // 2, channels // 2)
                return self.rounded(self.add("Concat", kept, self.rounded(changed), axis=1))
            case 5:
                small = self.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
                return self.rounded(self.add("Resize", small, "", np.float32([1, 1, 2, 2])))
            case 6:
                padded = self.add("Pad", x, np.int64([0, 0, 2, 0, 0, 0, 0, 2]))
                padded = self.rounded(padded) if self.random.integers(2) else padded
                return self.rounded(self.add("Conv", padded, self.dequantized((channels, channels, 3, 3))))
        y = self.add("Mul", self.conv(x, channels, channels), self.bias(channels).reshape(-1, 1, 1).round())
        return self.rounded(self.add("Clip", y, np.float32(0), np.float32(2)))

    def check(self, tmp_path, inputs, output, layers=1, plain=()):
        path = save_model(tmp_path / "m.onnx", self.nodes, inputs, [output], self.weights)
        expected = onnx_runtime(path)(inputs)[output]
        assert len(np.unique(expected)) > 2
        with ingot.load(path) as engine:
            np.testing.assert_array_equal(engine.run(inputs)[output], expected, strict=True)
        steps = ingot.inspect(path)["layers"]
        products = [step["op"] for step in steps if step["mflop"]]
        assert len(products) >= layers
        assert set(products) == {"IntegerConv"}
        assert {step["op"] for step in steps if step["plain"]} == set(plain)
        return [step["op"] for step in steps if step["op"] != "Copy"]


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
def test_products(tmp_path, integer_isa, form):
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
    codes, attributes = b.codes(weights, np.uint8), {"pads": [1, 1]} if "Conv" in op else {}
    if "Integer" in op:
        y = b.add(op, "x", codes, np.uint8(99), np.uint8(140), **attributes)
    else:
        bias = [b.random.integers(-999, 999, 10).astype(np.int32)] * ("Conv" in op)
        codings = [
            np.float32(2**-4),
            np.uint8(99),
            codes,
            np.float32(2**-9),
            np.uint8(140),
            np.float32(2**-4),
            np.uint8(128),
        ]
        y = b.add(op, "x", *codings, *bias, **attributes)
    assert b.check(tmp_path, {"x": b.codes(shape, np.uint8)}, y) == ["IntegerConv"]


def test_dynamic_quantization(tmp_path, integer_isa):
    b = Builder(3, signed=False)
    x = random_array(1, 8, 5, 6).clip(-1, 255 / 64 - 1)
    x.flat[:2] = -1, 255 / 64 - 1
    codes, scale, zero = b.add("DynamicQuantizeLinear", "x", outputs=3)
    sums = b.add("ConvInteger", codes, b.codes((12, 8, 3, 3), np.uint8), zero, np.uint8(120), pads=[1] * 4)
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
