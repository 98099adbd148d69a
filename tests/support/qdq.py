"""Random quantized (QDQ) models. Their scales are powers of two, so float arithmetic on them is exact."""

import numpy as np
from onnx.helper import make_node

import ingot
from tests.support import onnx_runtime, save_model


class Builder:
    def __init__(self, seed, signed):
        self.random = np.random.default_rng(seed)
        self.quantized_type = np.int8 if signed else np.uint8
        self.nodes, self.weights = [], {}

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(make_node(op, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def constant(self, array):
        self.weights[name := f"c{len(self.weights)}"] = array
        return name

    def integers(self, shape, dtype):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def quant_params(self):
        zero = np.iinfo(self.quantized_type).min + self.random.choice([0, 77, 128])
        return np.float32(2.0 ** self.random.integers(-6, -3)), self.quantized_type(zero)

    def rounded(self, x, params=None):
        params = params or self.quant_params()
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *params), *params)

    def filters(self, shape, axis=0):
        """Signed or not, with a zero point or not, and with one scale or one for each filter."""
        dtype, each = self.random.choice([np.int8, np.uint8]), [shape[axis]] * self.random.integers(2)
        depth = np.prod(shape) // shape[axis]
        scale = (2.0 ** (self.random.integers(-8, -6, each) - np.log2(depth) // 2)).astype(np.float32)
        zero = self.integers(each, dtype) if dtype == np.uint8 else np.zeros(each, dtype)
        return self.integers(shape, dtype), scale, zero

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
        gemms = [step["op"] for step in steps if step["mflop"]]
        assert len(gemms) >= layers
        assert set(gemms) == {"IntegerConv"}
        assert {step["op"] for step in steps if step["plain"]} == set(plain)
        return [step["op"] for step in steps if step["op"] != "Copy"]
