"""Models in ONNX's text syntax, and operators in the forms of older opsets."""

import numpy as np
from onnx import helper
from onnx.helper import make_node as node
from onnx.parser import parse_model

from tests.support import make_model, random_array

X = random_array(2, 4, 5, 6)


def parse(text, opset=18):
    return parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n{text}')


def function(text, opset=18):
    return f'\n<domain: "local", opset_import: ["": {opset}, "local": 1]>\n{text}'


def one_node(op, opset, *constants, x=X, outputs=1, **attributes):
    names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    weights = {name: value for name, value in zip(names, constants, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    model = make_model(
        [node(op, ["x", *names], results, **attributes)], {"x": x}, results, weights, opset=opset
    )
    for output in model.graph.output:  # shape inference passes over some old operators
        if not output.type.tensor_type.HasField("shape"):
            output.CopyFrom(
                helper.make_tensor_value_info(
                    output.name, model.graph.input[0].type.tensor_type.elem_type, [None] * x.ndim
                )
            )
    return model


def floats(*numbers):
    return np.array(numbers, np.float32)


STATISTICS = [random_array(4, seed=seed) ** 2 + 0.1 for seed in range(4)]
GRID = random_array(2, 3, 3, 2)
BOXES = [floats([0.5, 1, 4, 3.5], [1, 0, 5, 4]), np.array([1, 0])]
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]

OLD_FORMS = [
    ("BatchNormalization", 7, STATISTICS, {"spatial": 1, "momentum": 0.8}),
    ("Clip", 7, [], {"min": -0.5, "max": 0.25}),
    ("Clip", 10, [], {"max": 0.25}),
    ("Clip", 10, [], {}),
    ("Dropout", 7, [], {"ratio": 0.3}),
    ("Dropout", 11, [], {"ratio": 0.3}),
    ("GridSample", 16, [GRID], {"mode": "bilinear"}),
    ("GridSample", 19, [GRID], {"mode": "bicubic"}),
    ("GroupNormalization", 18, [floats(2, -3), floats(1, 5)], {"num_groups": 2}),
    ("Pad", 7, [], {"pads": [0, 0, 1, 2, 0, 0, 2, 0], "value": 1.5}),
    ("Pad", 10, [], {"pads": [0, 0, 1, 2, 0, 0, 2, 0], "mode": "reflect", "value": 0.0}),
    ("Resize", 10, [floats(1, 1, 2.5, 1.7)], {}),
    ("Resize", 10, [floats(1, 1, 0.7, 0.6)], {}),
    ("Resize", 10, [floats(1, 1, 0.7, 1.7)], {}),
    ("Resize", 10, [floats(1, 1, 0.7, 1.7)], {"mode": "linear"}),
    ("Resize", 11, [floats(), floats(), np.array([2, 4, 7, 9])], {"mode": "linear"}),
    ("RoiAlign", 10, BOXES, {"output_height": 2, "output_width": 3}),
    ("RoiAlign", 16, BOXES, {"output_height": 2, "output_width": 3}),
    ("Scatter", 9, [np.array([[[[3, 1]]]]), floats([[[7, 8]]])], {"axis": 2}),
    ("Slice", 9, [], {"starts": [1, -4], "ends": [2**63 - 1, -1], "axes": [3, 2]}),
    ("Slice", 7, [], {"starts": [1, 1], "ends": [2, 3]}),
    ("Split", 11, [], {"outputs": 2, "axis": 2, "split": [2, 3]}),
    ("Split", 7, [], {"outputs": 3, "axis": 3}),
    ("Split", 17, [], {"outputs": 2, "axis": 1}),
    ("TopK", 9, [], {"outputs": 2, "k": 3}),
    ("Unsqueeze", 11, [], {"axes": [0, -1]}),
    ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 1.7]}),
    ("Upsample", 9, [floats(1, 1, 2, 1.7)], {"mode": "linear"}),
    ("ReduceMean", 17, [], {"axes": [2, 3]}),
    ("ReduceMean", 18, [np.array([2, 3])], {}),
    ("ReduceMean", 17, [], {}),
    *[(f"Reduce{kind}", 12, [], {"axes": [1, -1], "keepdims": 0}) for kind in REDUCTIONS],
    *[
        (op, opset, [], attributes)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for opset, attributes in [(7, {}), (12, {"axis": -2}), (12, {"axis": -1}), (13, {"axis": 1})]
    ],
]

NESTED_IF = """y = If(a) <
    then_branch = outer () => (float[6] t) <float k = {3}> {
        m = Mul(x, k)
        t = If(b) <then_branch = first () => (float[6] u) { u = Add(m, late) },
                   else_branch = second () => (float[6] u) { u = Neg(x) }> },
    else_branch = other () => (float[6] t) { t = Abs(late) }>"""
