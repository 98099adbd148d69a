"""Small float models to quantize, and the measures that the INT8 tests share."""

import json

import numpy as np
from onnx.helper import make_node

from tests.support import onnx_runtime, random_array, save_model


class Net:
    """Nodes have no names unless they are given one."""

    def __init__(self):
        self.nodes, self.weights = [], {}

    def add(self, op, *inputs, output=None, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(make_node(op, names, [output or f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.weights[name := f"c{len(self.weights)}"] = np.asarray(array)
        return name

    def conv(self, x, inputs, outputs, kernel=3, *, gain=1, bias=0, **attributes):
        shape = (outputs, inputs // attributes.get("group", 1), kernel, kernel)
        weights = random_array(*shape, seed=len(self.nodes)) * gain / np.sqrt(np.prod(shape[1:]))
        biases = random_array(outputs, seed=100 + len(self.nodes)) / 8 + bias
        return self.add(
            "Conv", x, np.float32(weights), np.float32(biases), pads=[kernel // 2] * 4, **attributes
        )

    def silu(self, x):
        return self.add("Mul", x, self.add("Sigmoid", x))

    def save(self, path, inputs, outputs=("y",)):
        return save_model(path, self.nodes, inputs, outputs, self.weights)


def chain(path, shape=(1, 3, 16, 16)):
    """Five convolutions, conv0 to conv4, of which the first and last have little of the arithmetic."""
    net, x = Net(), "x"
    for i in range(4):
        x = net.add("Relu", net.conv(x, 16 if i else 3, 16, gain=1.4, name=f"conv{i}"))
    net.conv(x, 16, 8, 1, name="conv4", output="y")
    return net.save(path, {"x": list(shape)})


def classifier(path, batch=1):
    net = Net()
    x = net.add("Relu", net.conv("x", 3, 16, gain=1.4))
    x = net.add("Relu", net.conv(x, 16, 16, gain=1.4))
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    net.add("Gemm", x, random_array(10, 16) * 2, transB=1, output="y")
    return net.save(path, {"x": [batch, 3, 16, 16]})


def detector(path, score_factor=1, extent=640):
    """A head like YOLO's on a grid of 8x8: boxes up to `extent` and two scores of 0-1, in one Concat."""
    net, rows = Net(), np.int64([1, -1, 64])
    x = net.silu(net.conv("x", 3, 16, gain=3, strides=[2, 2]))
    x = net.silu(net.conv(x, 16, 16, gain=1.5))
    cells = np.mgrid[40:640:80, 40:640:80].reshape(2, 64)[::-1]
    anchors = np.float32([*cells, *np.full((2, 64), 60)]) * np.float32(extent / 640)
    boxes = net.add("Add", net.add("Reshape", net.conv(x, 16, 4, 1, gain=extent / 200), rows), anchors)
    scores = net.add("Sigmoid", net.add("Reshape", net.conv(x, 16, 2, 1, gain=1.5, bias=-1), rows))
    net.add("Concat", boxes, net.add("Mul", scores, np.float32(score_factor)), axis=1, output="y")
    return net.save(path, {"x": [1, 3, 16, 16]})


def layer_norm_of_large_values(path, recognizable=True):
    """A model, and inputs whose squares overflow float16. With epsilon outside the root, it is not fused."""
    net, epsilon = Net(), np.float32(1e-5)
    x = net.add("MatMul", "x", np.eye(32, dtype=np.float32)[::-1])
    centred = net.add("Sub", x, net.add("ReduceMean", x, axes=[-1]))
    variance = net.add("ReduceMean", net.add("Pow", centred, np.float32(2)), axes=[-1])
    if recognizable:
        deviation = net.add("Sqrt", net.add("Add", variance, epsilon))
    else:
        deviation = net.add("Add", net.add("Sqrt", variance), epsilon)
    net.add("MatMul", net.add("Div", centred, deviation), random_array(32, 32), output="y")
    return net.save(path, {"x": [1, 16, 32]}), {"x": 300 * np.sign(random_array(1, 16, 32))}


def pixels(count, seed=0, size=16):
    """Noisy pictures, each of its own colour, as uint8 NHWC."""
    random = np.random.default_rng(seed)
    colours = random.uniform(0, 255, (count, 1, 1, 3))
    return np.uint8(np.clip(colours + random.normal(0, 60, (count, size, size, 3)), 0, 255))


def prepared(frames):
    return np.float32(frames.transpose(0, 3, 1, 2) / 255)


def save(path, arrays):
    """One array as .npy, or a mapping of them as .npz."""
    np.savez(path, **arrays) if isinstance(arrays, dict) else np.save(path, arrays)
    return path


def quantize(command, model, calib, *options, status=0):
    """The finished process, with `engine` and, after a success, the `report` on INT8."""
    engine = model.with_suffix(".ingot")
    line = ["build", model, "-o", engine, "--precision", "int8", "--calib", calib, "--effort", 0, "--json"]
    process = command(*line, "--threads", 1, *options, status=status)
    process.engine = engine
    process.report = json.loads(process.stdout)["int8"] if process.returncode == 0 else None
    return process


def outputs(run, samples, name="y"):
    return np.stack([run({"x": x[np.newaxis]})[name] for x in samples])


def float_outputs(model, samples, name="y"):
    return outputs(onnx_runtime(model), samples, name)


def snr_db(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((actual - expected) ** 2), 1e-300))
