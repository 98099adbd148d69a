"""Small models for the vendors' targets, and the stand-ins for tools that cannot be installed."""

import json
import os
import platform
import sys

import cv2
import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from tests.support import ROOT, random_array, save_model

STAND_INS = ROOT / "tests/vendors/stand_ins"
QAIRT_SYSTEM = "aarch64-ubuntu-gcc9.4" if platform.machine() == "aarch64" else "x86_64-linux-clang"
QAIRT_COMPILERS = ["qairt-converter", "qnn-context-binary-generator", "qnn-context-binary-utility"]
IMAGENET_OPTIONS = ["--task", "classify", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
YOLO_METADATA = {"task": "detect", "stride": "16", "imgsz": "[32, 32]", "names": "{0: 'cat', 1: 'dog'}"}


def install_stand_in(folder, script, *programs):
    """Makes stand_ins/SCRIPT runnable in `folder` under each of these names."""
    folder.mkdir(parents=True, exist_ok=True)
    for program in programs:
        (folder / program).write_text(f"#!{sys.executable}\n{(STAND_INS / script).read_text()}")
        (folder / program).chmod(0o755)
    return folder


def install_qairt(root):
    """A stand-in for Qualcomm's SDK, to give as --toolchain."""
    install_stand_in(root / "bin" / QAIRT_SYSTEM, "qairt.py", *QAIRT_COMPILERS, "qnn-net-run", "qtld-net-run")
    (root / "lib/hexagon-v75/unsigned").mkdir(parents=True)
    (root / "lib" / QAIRT_SYSTEM).mkdir()
    for library in ("libQnnHtp.so", "libQnnModelDlc.so", "libQnnHtpNetRunExtensions.so"):
        (root / "lib" / QAIRT_SYSTEM / library).touch()
    return root


def environment(tmp_path, **settings):
    """For a stand-in: where it notes its calls, and STAND_IN_VERSION or STAND_IN_FAULT as keywords."""
    named = {f"STAND_IN_{key.upper()}": str(value) for key, value in settings.items()}
    return {**os.environ, "STAND_IN_CALLS": str(tmp_path / "calls.jsonl"), **named}


def calls(tmp_path):
    return [json.loads(line) for line in (tmp_path / "calls.jsonl").read_text().splitlines()]


def result_of(process):
    return json.loads(process.stdout)


def conv(name, source, inputs, outputs, weights, size=3, stride=1, gain=1.0):
    seed = len(weights)
    scale = gain * (2 / (inputs * size * size)) ** 0.5
    weights[f"{name}.w"] = random_array(outputs, inputs, size, size, seed=seed) * np.float32(scale)
    weights[f"{name}.b"] = random_array(outputs, seed=seed + 1) * np.float32(0.1)
    operands = [source, f"{name}.w", f"{name}.b"]
    return make_node("Conv", operands, [name], name, pads=[size // 2] * 4, strides=[stride] * 2)


def small_network(path, batch=1, name="x"):
    """Convolutions with a Relu6, a residual, a constant factor and a Sigmoid."""
    weights = {"low": np.float32(0), "high": np.float32(6), "factor": np.float32(0.5)}
    nodes = [
        conv("a", name, 3, 8, weights),
        make_node("Clip", ["a", "low", "high"], ["b"]),
        conv("c", "b", 8, 8, weights),
        make_node("Mul", ["c", "factor"], ["d"]),
        make_node("Add", ["b", "d"], ["e"]),
        conv("f", "e", 8, 4, weights, 1),
        make_node("Sigmoid", ["f"], ["y"]),
    ]
    return save_model(path, nodes, {name: [batch, 3, 16, 16]}, ["y"], weights)


def save_samples(path, count=24, shape=(3, 16, 16)):
    np.save(path, np.random.default_rng(5).random((count, *shape), np.float32))
    return path


def clamped_qdq(path, zero_point=None, weight_axis=0, scale=0.1, top=6):
    """Conv, Q, DQ, Clip(0, 6), Q, DQ with an int32 bias, and a last range from -top to top."""
    zero_point = np.int8(0) if zero_point is None else zero_point
    weights = {
        "scale": np.float32(scale),
        "last_scale": np.float32(top / 127),
        "zero": zero_point,
        "w": np.random.default_rng(0).integers(-127, 128, (4, 4, 1, 1)).astype(np.int8),
        "w_scale": np.float32([0.05, 0.06, 0.07, 0.08]),
        "w_zero": np.zeros(4, np.int8),
        "bias": np.int32([-900, -300, 100, 300]),
        "bias_scale": np.float32([0.05, 0.06, 0.07, 0.08]) * np.float32(0.1),
        "low": np.float32(0),
        "high": np.float32(6),
    }

    def pair(source, result, scale="scale"):
        yield make_node("QuantizeLinear", [source, scale, "zero"], [f"{source}.q"], f"{source}.quantize")
        yield make_node("DequantizeLinear", [f"{source}.q", scale, "zero"], [result])

    nodes = [
        *pair("x", "x.real"),
        make_node("DequantizeLinear", ["w", "w_scale", "w_zero"], ["w.real"], "weights", axis=weight_axis),
        make_node("DequantizeLinear", ["bias", "bias_scale"], ["bias.real"], axis=0),
        make_node("Conv", ["x.real", "w.real", "bias.real"], ["sums"]),
        *pair("sums", "sums.real"),
        make_node("Clip", ["sums.real", "low", "high"], ["clipped"]),
        *pair("clipped", "y", "last_scale"),
    ]
    return save_model(path, nodes, {"x": [1, 4, 8, 8]}, ["y"], weights)


def small_yolo(path, cell_centre=0.5):
    """Two levels of a YOLOv8 head with its decoding, on a 32x32 picture."""
    weights = {"bins": np.arange(16, dtype=np.float32).reshape(1, 16, 1, 1), "two": np.float32(2)}
    nodes = [conv("p8", "images", 3, 8, weights, stride=8), conv("p16", "p8", 8, 8, weights, stride=2)]
    for level in ("p8", "p16"):
        nodes += [
            conv(f"{level}.box", level, 8, 64, weights, 1),
            conv(f"{level}.class", level, 8, 2, weights, 1),
            make_node("Concat", [f"{level}.box", f"{level}.class"], [f"{level}.all"], axis=1),
            make_node("Reshape", [f"{level}.all", "rows"], [f"{level}.rows"]),
        ]
    cells = [(x, y, 32 // size) for size in (4, 2) for y in range(size) for x in range(size)]
    weights["anchors"] = np.float32(cells).T[None, :2] + np.float32(cell_centre)
    weights["strides"] = np.float32(cells).T[2]
    sizes = {
        "rows": [1, 66, -1],
        "parts": [64, 2],
        "sides": [1, 4, 16, 20],
        "four": [1, 4, 20],
        "ends": [2, 2],
    }
    weights |= {key: np.int64(value) for key, value in sizes.items()}
    nodes += [
        make_node("Concat", ["p8.rows", "p16.rows"], ["all"], axis=2),
        make_node("Split", ["all", "parts"], ["logits", "classes"], axis=1),
        make_node("Reshape", ["logits", "sides"], ["by_side"]),
        make_node("Transpose", ["by_side"], ["by_bin"], perm=[0, 2, 1, 3]),
        make_node("Softmax", ["by_bin"], ["shares"], axis=1),
        make_node("Conv", ["shares", "bins"], ["expected"]),
        make_node("Reshape", ["expected", "four"], ["distances"]),
        make_node("Split", ["distances", "ends"], ["before", "after"], axis=1),
        make_node("Sub", ["anchors", "before"], ["first"]),
        make_node("Add", ["anchors", "after"], ["second"]),
        make_node("Add", ["first", "second"], ["sum"]),
        make_node("Div", ["sum", "two"], ["centre"]),
        make_node("Sub", ["second", "first"], ["size"]),
        make_node("Concat", ["centre", "size"], ["cells"], axis=1),
        make_node("Mul", ["cells", "strides"], ["boxes"]),
        make_node("Sigmoid", ["classes"], ["scores"]),
        make_node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    weights["p8.box.b"] = weights["p16.box.b"] = np.tile(
        -np.arange(16, dtype=np.float32) * 2, 4
    )  # small boxes
    return save_model(path, nodes, {"images": [1, 3, 32, 32]}, ["output0"], weights, metadata=YOLO_METADATA)


def assert_obeys_tensorrt_qdq(path):
    """Symmetric int8, one scale for an activation, one for each output channel of weights, float biases."""
    graph = onnx.load(path).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    producers = {name: node for node in graph.node for name in node.output}
    conversions = [node for node in graph.node if node.op_type in ("QuantizeLinear", "DequantizeLinear")]
    assert conversions
    for node in conversions:
        scale, zero_point = constants[node.input[1]], constants[node.input[2]]
        assert zero_point.dtype == np.int8
        assert not zero_point.any()
        assert (scale > 0).all()
        source = producers[node.input[0]].input[0] if node.input[0] in producers else node.input[0]
        assert scale.size == 1 or source in constants
    for node in graph.node:
        assert not any(word in node.op_type for word in ("QLinear", "Integer", "Dynamic"))
        if node.op_type == "Conv" and node.input[1] in producers:
            assert [a.i for a in producers[node.input[1]].attribute if a.name == "axis"] == [0]
            assert len(node.input) < 3 or constants[node.input[2]].dtype == np.float32


def half_weight_share(path):
    sizes = [(tensor.data_type, np.prod(tensor.dims)) for tensor in onnx.load(path).graph.initializer]
    return sum(size for kind, size in sizes if kind == onnx.TensorProto.FLOAT16) / sum(
        size for _, size in sizes
    )


def as_tensor(bgr):
    return bgr[..., ::-1].transpose(2, 0, 1)[None] / np.float32(255)


def imagenet_input(path):
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (as_tensor(cv2.resize(cv2.imread(str(path)), (224, 224))) - mean) / std


def letterboxed(path, side):
    picture, canvas = cv2.imread(str(path)), np.full((side, side, 3), 114, np.uint8)
    height, width = (round(size * side / max(picture.shape[:2])) for size in picture.shape[:2])
    top, left = (side - height) // 2, (side - width) // 2
    canvas[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
    return as_tensor(canvas)


def boxes_found(expected, actual):
    """For each expected detection, whether one of its class overlaps it by half."""

    def overlap(a, b):
        common = np.prod(np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None))
        return common / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - common)

    return [any(a.class_id == e.class_id and overlap(a.box, e.box) > 0.5 for a in actual) for e in expected]
