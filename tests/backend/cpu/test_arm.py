"""The cross-compiled programs, under QEMU. `make test-arm` builds them and names their folder."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import assert_matches, onnx_runtime, random_array, save_model
from tests.support.qdq import Builder

FOLDER = os.environ.get("INGOT_ARM_BUILD", "")
BUILD = Path(FOLDER).resolve()
CORES = {"cortex-a53": "neon", "cortex-a76": "neondot"}

pytestmark = pytest.mark.skipif(not FOLDER, reason="no build for Arm: run `make test-arm`")


def emulated(core, program, *arguments):
    return ["qemu-aarch64", "-cpu", core, *map(str, (BUILD / program, *arguments))]


def finish(line, status=0, **options):
    process = subprocess.run(line, capture_output=True, text=True, check=False, timeout=3000, **options)
    assert process.returncode == status, process.stdout + process.stderr
    return process


def ingot(core, tool, *arguments):
    return json.loads(finish(emulated(core, "ingot", tool, "--json", *arguments)).stdout)


@pytest.mark.parametrize("program", ["test_kernels", "test_vision"])
def test_kernels_of_both_instruction_sets(program):
    """Unlike the command, these are not static: cmocka comes only as a shared library."""
    libraries = {
        "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu",
        "QEMU_SET_ENV": f"LD_LIBRARY_PATH={BUILD}/sysroot/usr/lib/aarch64-linux-gnu",
    }
    process = finish(emulated("cortex-a76", f"tests/{program}"), env=os.environ | libraries)
    assert "has no neon" not in process.stdout


@pytest.mark.parametrize("core", CORES)
def test_doctor(core):
    result = ingot(core, "doctor")
    assert result["instruction_set"] == CORES[core]
    assert core in result["cpu"].lower()
    assert result["image_formats"] == ["JPEG", "PNG", "PPM"]
    assert not result["video"]
    assert any("only under emulation" in line for line in result["advice"])


def float_model(b):
    def conv(x, inputs, outputs, kernel, group=1):
        weights = random_array(outputs, inputs // group, kernel, kernel) / np.float32(kernel * inputs**0.5)
        y = b.add("Conv", x, weights, b.bias(outputs), pads=[kernel // 2] * 4, group=group)
        return b.add("Mul", y, b.add("Sigmoid", y))

    x = conv("x", 3, 18, 3)
    x = b.add("Add", x, conv(conv(conv(x, 18, 32, 3), 32, 32, 3, group=32), 32, 18, 1))
    return b.add("Softmax", b.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), axis=1)


def quantized_model(b):
    x = b.rounded(b.conv(b.rounded("x"), 3, 22))
    for _ in range(5):
        x = b.block(x, 22)
    return b.conv(x, 22, 5)


@pytest.mark.parametrize("model", [float_model, quantized_model])
@pytest.mark.parametrize("core", CORES)
def test_from_model_to_measurements(tmp_path, core, model):
    b, inputs = Builder(seed=1, signed=False), {"x": random_array(1, 3, 10, 14)}
    output = model(b)
    path, engine = save_model(tmp_path / "m.onnx", b.nodes, inputs, [output], b.weights), tmp_path / "m.ingot"
    np.save(tmp_path / "x.npy", inputs["x"])
    run = ["run", engine, "--input", tmp_path / "x.npy", "--threads", 2]

    ingot(core, "build", path, "--output", engine)
    ingot(core, *run, "--save", tmp_path / "y.npy")
    actual, expected = np.load(tmp_path / "y.npy"), onnx_runtime(path)(inputs)
    assert len(np.unique(actual)) > 100
    assert_matches({output: actual}, expected)
    gemms = {layer["op"] for layer in ingot(core, "inspect", engine)["layers"] if layer["mflop"]}
    if model is quantized_model:
        np.testing.assert_array_equal(actual, expected[output])  # its scales are powers of two
        assert gemms == {"IntegerConv"}

    timed = ingot(core, "bench", engine, "--iterations", 3)
    assert timed["iterations"] == 3
    assert timed["device"].endswith(CORES[core])
    measured = ingot(
        core, "measure", "--frames", 1, "--idle-seconds", 0, "--", *emulated(core, "ingot", *run)
    )
    assert measured["exit_status"] == 0
    assert measured["cpu_ms_per_frame"] > 0


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        *((f"x.{ending}", None) for ending in ["png", "jpg", "ppm"]),
        ("x.bmp", "libavformat-dev"),
        ("x.webp", "libwebp-dev"),
        ("x.npz", "use .npy"),
        ("x.mp4", "static"),
    ],
)
def test_formats_work_or_say_what_to_do(tmp_path, name, remedy):
    b, source = Builder(seed=1, signed=False), tmp_path / name
    output = b.add("Flatten", b.add("GlobalAveragePool", "x"))
    path = save_model(tmp_path / "m.onnx", b.nodes, {"x": [1, 3, 8, 8]}, [output])
    if source.suffix == ".npz":
        np.savez(source, x=random_array(1, 3, 8, 8))
    elif source.suffix == ".mp4":
        source.write_bytes(b"\0\0\0\x18ftypisom" + bytes(20))
    else:
        Image.new("RGB", (8, 8), (0, 255, 0)).save(source)
    line = emulated("cortex-a53", "ingot", "run", path, source, "--scale", "255")
    if remedy:
        assert remedy in finish(line, status=1).stderr
    else:
        finish([*line, "--save", tmp_path / "y.npy"])
        assert np.load(tmp_path / "y.npy").argmax() == 1


def test_names_in_utf_16_are_read_and_drawings_have_no_labels(tmp_path):
    b = Builder(seed=1, signed=False)
    output = b.add("Flatten", b.add("GlobalAveragePool", "x"))
    path = save_model(tmp_path / "m.onnx", b.nodes, {"x": [1, 3, 8, 8]}, [output])
    (tmp_path / "names.txt").write_text("red\n緑\nblue\n", "utf-16")
    Image.new("RGB", (80, 80), (0, 255, 0)).save(tmp_path / "x.png")
    options = [
        "--task",
        "classify",
        "--scale",
        1,
        "--names",
        tmp_path / "names.txt",
        "--draw",
        tmp_path / "out",
    ]
    process = finish(emulated("cortex-a53", "ingot", "run", path, tmp_path / "x.png", *options))
    assert "緑" in process.stdout
    assert "no labels" in process.stderr
    assert len(Image.open(tmp_path / "out/x.png").getcolors()) > 1
