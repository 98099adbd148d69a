"""Stands in for hbdk4. Its .bc files are JSON, and its .hbm is a record of all that was done."""

import copy
import json
import os
from pathlib import Path
from types import SimpleNamespace

__version__ = "4.1.17"
MARCHES = ["nash-e", "nash-m", "nash-p", "nash-h", "nash-b", "nash-b-lite", "nash-b-plus"]
MODES = ["skip", "bgr2rgb", "rgb2bgr"] + [
    f"yuvbt601{r}2{c}" for r in ("full", "video") for c in ("rgb", "bgr")
]


class Argument:
    """An insertion puts new arguments in its place, after which it is no longer valid."""

    def __init__(self, function, name, shape, dtype="float32", steps=()):
        self.function, self.name, self.steps, self.quant_info = function, name, list(steps), None
        self.type = SimpleNamespace(shape=tuple(shape), np_dtype=dtype)

    def replace(self, step, *parts):
        inputs = self.function.flatten_inputs
        assert not self.function.march, "insert before converting"
        index = inputs.index(self)
        inputs[index : index + 1] = new = [
            Argument(self.function, *part, [*self.steps, step]) for part in parts
        ]
        return new if len(new) > 1 else new[0]

    def insert_split(self, dim):
        shape = [1 if axis == dim else size for axis, size in enumerate(self.type.shape)]
        return self.replace(
            ["split", dim], *((f"{self.name}_{i}", shape, "float32") for i in range(self.type.shape[dim]))
        )

    def insert_transpose(self, permutes):
        shape = [self.type.shape[permutes.index(axis)] for axis in range(len(permutes))]
        return self.replace(["transpose", permutes], (self.name, shape, "float32"))

    def insert_image_preprocess(self, mode, divisor=256, mean=None, std=None, is_signed=True):
        assert mode in MODES
        assert isinstance(divisor, int)
        assert len(mean) == len(std) == self.type.shape[3]
        return self.replace(
            ["preprocess", mode, divisor, mean, std],
            (self.name, self.type.shape, "int8" if is_signed else "uint8"),
        )

    def insert_image_convert(self, mode):
        count, height, width, _ = self.type.shape
        planes = [
            (f"{self.name}_y", [count, height, width, 1], "uint8"),
            (f"{self.name}_uv", [count, height // 2, width // 2, 2], "uint8"),
        ]
        return self.replace(["convert", mode], *planes[: {"nv12": 2, "gray": 1}[mode]])

    @property
    def is_removable(self):
        return self.type.np_dtype == "float32", "it has no Quantize"

    def remove_attached_op(self):
        assert self.function.march, "remove after converting"
        self.type.np_dtype, self.quant_info = "int8", SimpleNamespace(scales=[0.25], axis=None)
        return True, ""


class Function:
    def __init__(self, description):
        self.march, self.switches = description.get("march", "nash-e" if "onnx" in description else None), {}
        self.flatten_inputs = [Argument(self, **port) for port in description["inputs"]]
        self.flatten_outputs = [Argument(self, **port) for port in description["outputs"]]

    def remove_io_op(self, op_types):
        for kind, ports in (("Quantize", self.flatten_inputs), ("Dequantize", self.flatten_outputs)):
            for port in ports:
                if kind in op_types and port.is_removable[0]:
                    port.remove_attached_op()


def load(path):
    return [Function(json.loads(Path(path).read_text()))]


def convert(module, march, advice=False, advice_path="", enable_vpu=True):
    assert march in MARCHES
    converted = copy.deepcopy(module)
    converted[0].march, converted[0].switches = march, {"enable_vpu": enable_vpu}
    if advice:
        Path(advice_path, "forward_advice.json").write_text("[]")
    return converted


def statistics(module):
    print('ops encountered in "func @forward":\n  b30.conv2d : 12\n  hbtl.call.quant::dcast : 2')
    if os.environ.get("STAND_IN_FAULT") == "cpu":
        print("  hbtl.call.native::GridSample : 1")


def save(module, path):
    Path(path).write_text(module[0].march)


def compile(module, path, march, opt=2, jobs=4, debug=False, input_no_padding=False, output_no_padding=False):
    assert march == module[0].march
    assert opt in (0, 1, 2)
    steps = {port.name: port.steps for port in module[0].flatten_inputs}
    settings = {
        "opt": opt,
        "jobs": jobs,
        "debug": debug,
        "padded": not (input_no_padding and output_no_padding),
    }
    Path(path).write_text(json.dumps({"march": march, "steps": steps, **settings, **module[0].switches}))


def hbm_perf(path, output_dir):
    assert Path(path).is_file()
    Path(output_dir, "forward.json").write_text(
        '{"summary": {"performance": {"FPS": 40.0, "latency (us)": 25000.0}}}'
    )
    Path(output_dir, "forward.html").write_text("<html></html>")
