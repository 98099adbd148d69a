"""What the tests of Hailo and Horizon share: stand-ins on a path, small models, pictures and bundles."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from PIL import Image

from tests.support import ROOT, random_array

STAND_INS = ROOT / "tests/vendors/stand_ins/npus"
RECIPE = ["--mean", "0.5,0.4,0.3", "--std", "0.2,0.3,0.25"]


def make_toolchain(folder):
    """A folder for --toolchain, with the stand-ins and a Python that finds their packages."""
    cache = folder.parent / "bytecode"  # a build starts Python many times
    settings = f"PYTHONPATH={shlex.quote(str(STAND_INS))} PYTHONPYCACHEPREFIX={shlex.quote(str(cache))}"
    python = f"{settings} PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 exec {shlex.quote(sys.executable)}"
    for name in ("python3", "hailo", "hailortcli", "hb_mapper", "hb_compile"):
        program = folder / name
        program.write_text(f'#!/bin/sh\n{python} {"" if name == "python3" else f"-m {name}"} "$@"\n')
        program.chmod(0o755)
    return folder


def write_model(path, text, opset=17, **weights):
    """A model in ONNX's text form, with a random weight for each shape that is given."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> model {text}')
    for seed, (name, shape) in enumerate(weights.items()):
        weight = random_array(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape) / max(shape)))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(weight), name))
    onnx.save(model, path)
    return path


def write_camera_model(path, batch=1, channels=3, size="16,24"):
    text = f"""(float[{batch},{channels},{size}] image)
    => (float[{batch},4,{size}] near, float[{batch},5,{size}] far) {{
        [stem] a = Conv<pads=[1,1,1,1]>(image, w0)
        [act] b = Relu(a)
        [near_head] near = Conv(b, w1)
        [far_head] far = Conv(b, w2)
    }}"""
    return write_model(path, text, w0=(8, channels, 3, 3), w1=(4, 8, 1, 1), w2=(5, 8, 1, 1))


def write_pictures(folder, count=4, height=16, width=24):
    """Blocks of two by two, which chroma at half the size can hold, with a different mean in each colour."""
    folder.mkdir()
    for i in range(count):
        blocks = np.random.default_rng(i).integers(
            [120, 40, 0], [256, 200, 120], (height // 2, width // 2, 3), np.uint8
        )
        Image.fromarray(blocks.repeat(2, axis=0).repeat(2, axis=1)).save(folder / f"{i}.png")
    return folder


def read_pictures(folder):
    return np.stack([np.array(Image.open(path)) for path in sorted(folder.iterdir())])


class Build:
    """`ingot build` with --json, and its bundle, which is kept."""

    def __init__(self, command, output, model, *options, status=0):
        self.process = command("build", model, "-o", output, "--json", "--keep-work", *options, status=status)
        self.output, self.errors, self.bundle = output, self.process.stderr, Path(f"{output}.bundle")
        self.result = json.loads(self.process.stdout) if self.process.returncode == 0 else None

    def beside(self, suffix):
        return Path(f"{self.output}{suffix}")

    def model(self):
        model = onnx.load(self.bundle / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        return model

    def assert_simulates_the_model(self):
        """The stand-ins compute in float, so all that is lost is the rounding of pixels and outputs."""
        for output in self.result["simulation"]["outputs"]:
            assert output["cosine"] > 0.999
            assert abs(output["magnitude"] - 1) < 0.01


def shapes_of(values):
    return {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in values}
