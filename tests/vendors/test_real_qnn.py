"""Qualcomm's real compiler and simulator, from onnxruntime-qnn. `make vendor-test` runs these."""

import json
import subprocess

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import onnx_runtime, save_model
from tests.support.vendors import (
    IMAGENET_OPTIONS,
    boxes_found,
    clamped_qdq,
    conv,
    imagenet_input,
    letterboxed,
    result_of,
    save_samples,
    small_network,
    small_yolo,
)

CHIPS = ["sm8650", "qcs6490"]


@pytest.fixture
def build(command, vendor_tools, tmp_path):
    def run(model, chip, *options, status=0, output="m.bin"):
        line = [
            "build",
            model,
            "--target",
            f"qnn:{chip}",
            "--toolchain",
            vendor_tools("qnn"),
            "--strict",
            "--json",
        ]
        return command(*line, "-o", tmp_path / output, *options, status=status, timeout=3000)

    return run


def lowest_cosine(process):
    return min(output["cosine"] for output in result_of(process)["simulation"]["outputs"])


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("options", [[], ["--keep-float", "f"], ["--raw-io"]], ids=["8 bits", "mixed", "raw"])
def test_a_small_network_compiles_and_simulates(build, tmp_path, chip, options):
    process = build(
        small_network(tmp_path / "m.onnx"), chip, "--calib", save_samples(tmp_path / "x.npy"), *options
    )
    result = result_of(process)
    assert lowest_cosine(process) > 0.999
    assert result["inputs"][0]["type"] == ("uint8" if "--raw-io" in options else "float32")
    assert result["tool"]["tested"]
    assert (tmp_path / "m.bin").stat().st_size > 10_000


def test_an_output_may_be_named_like_an_argument_of_numpys(build, tmp_path):
    weights = {}
    nodes = [conv("file", "x", 3, 4, weights)]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["file"], weights)
    assert lowest_cosine(build(model, "sm8650", "--precision", "fp16")) > 0.999


def test_all_activations_get_16_bits_if_8_miss_the_limit(build, tmp_path):
    options = ["--calib", save_samples(tmp_path / "x.npy", count=12), "--min-snr", 38]
    process = build(small_network(tmp_path / "m.onnx"), "qcs6490", *options)
    assert "16 bits for all activations" in result_of(process)["accuracy_options"]
    assert lowest_cosine(process) > 0.9999


def test_a_cut_yolo_in_float16_as_onnx(build, tmp_path):
    process = build(small_yolo(tmp_path / "y.onnx"), "sm8650", "--precision", "fp16", output="context.onnx")
    simulation = result_of(process)["simulation"]
    assert simulation["same_answer_count"] >= 0.9 * simulation["answer_count"] > 0
    assert b"EPContext" in (tmp_path / "context.onnx").read_bytes()


@pytest.mark.parametrize("chip", CHIPS)
def test_a_spelled_out_gelu_a_resize_and_a_layer_norm_compile(build, tmp_path, chip):
    weights = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    weights |= {
        "gain": np.linspace(0.5, 2, 16, dtype=np.float32),
        "shift": np.linspace(-1, 1, 16, dtype=np.float32),
    }
    weights["twice"] = np.float32([1, 1, 2, 2])
    nodes = [
        conv("a", "x", 3, 8, weights),
        make_node("Div", ["a", "root"], ["b"]),
        make_node("Erf", ["b"], ["c"]),
        make_node("Add", ["c", "one"], ["d"]),
        make_node("Mul", ["a", "d"], ["e"]),
        make_node("Mul", ["e", "half"], ["f"]),
        conv("g", "f", 8, 8, weights),
        make_node("LayerNormalization", ["g", "gain", "shift"], ["h"]),
        make_node("Resize", ["h", "", "twice"], ["i"], mode="linear"),
        conv("y", "i", 8, 4, weights),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 16, 16]}, ["y"], weights)
    assert lowest_cosine(build(model, chip, "--calib", save_samples(tmp_path / "x.npy"))) > 0.99


@pytest.mark.parametrize("chip", CHIPS)
def test_the_compiler_loses_a_clip_unless_ingot_spells_it_out(build, vendor_tools, tmp_path, chip):
    model, bundle = clamped_qdq(tmp_path / "m.onnx", np.uint8(128)), tmp_path / "m.bin.bundle"
    build(model, chip, "--keep-work")
    expected = onnx_runtime(model)(dict(np.load(bundle / "samples/0.npz")))["y"]
    assert (expected.min(), expected.max()) == pytest.approx((0, 6))
    np.testing.assert_allclose(np.load(bundle / "simulated/0.npz")["y"], expected, atol=0.11)

    (bundle / "qnn.onnx").write_bytes(model.read_bytes())
    subprocess.run([bundle / "run.sh"], env={"PATH": f"{vendor_tools('qnn')}/bin:/usr/bin:/bin"}, check=True)
    assert np.load(bundle / "simulated/0.npz")["y"].min() < -1


def test_what_the_check_cannot_foresee_does_not_fall_back(build, tmp_path):
    model = small_network(tmp_path / "m.onnx")
    (tmp_path / "options.json").write_text(json.dumps({"htp_arch": "99"}))
    options = ["--precision", "fp16", "--samples", 0]
    assert (
        "follow from --target"
        in build(model, "sm8650", *options, "--vendor-script", tmp_path / "options.json", status=2).stderr
    )
    assert (
        "would be ignored"
        in build(model, "sm8650", *options, "--vendor-arg", "compile=--option=htp_arch=99", status=1).stderr
    )
    nodes = [
        make_node("Relu", ["x"], ["a"]),
        make_node("Transpose", ["a"], ["y"], "wide", perm=[6, 0, 5, 1, 4, 2, 3]),
    ]
    model = save_model(model, nodes, {"x": [2] * 7}, ["y"])
    assert "no CPU to fall back on" in build(model, "sm8650", *options, status=1).stderr
    assert not (tmp_path / "m.bin").exists()


def simulate(python, bundle, samples):
    """Runs the compiled context on these inputs."""
    (bundle / "unseen").mkdir()
    for number, sample in enumerate(samples):
        np.savez(bundle / f"unseen/{number}.npz", **sample)
    line = [
        python,
        "qnn_provider.py",
        "simulate",
        "settings.json",
        "--samples",
        "unseen",
        "--results",
        "answers",
    ]
    subprocess.run(line, cwd=bundle, check=True, capture_output=True)
    return [dict(np.load(bundle / f"answers/{number}.npz")) for number in range(len(samples))]


@pytest.mark.parametrize("chip", CHIPS)
def test_mobilenet_gives_the_float_models_classes(build, vendor_tools, data, tmp_path, chip):
    model = data / "models/mobilenetv2.onnx"
    build(model, chip, *IMAGENET_OPTIONS, "--calib", data / "imagenet/calib", "--keep-work", "--samples", 0)
    samples = [{"input": imagenet_input(path)} for path in sorted((data / "imagenet/val").iterdir())[:50]]
    results = simulate(vendor_tools("qnn") / "bin/python", tmp_path / "m.bin.bundle", samples)
    in_float = onnx_runtime(model, optimize=True)
    same = [
        result["output"].argmax() == in_float(x)["output"].argmax()
        for x, result in zip(samples, results, strict=True)
    ]
    print(f"{chip}: {sum(same)} of {len(same)} top-1 answers")
    assert np.mean(same) >= 0.9


@pytest.mark.parametrize("chip", CHIPS)
def test_yolo_gives_the_float_models_boxes(build, vendor_tools, data, tmp_path, chip):
    model = data / "models/yolo11n_640.onnx"
    build(model, chip, "--calib", data / "coco/images/calib", "--keep-work", "--samples", 0)
    samples = [
        {"images": letterboxed(path, 640)} for path in sorted((data / "coco/images/val").iterdir())[:8]
    ]
    results = simulate(vendor_tools("qnn") / "bin/python", tmp_path / "m.bin.bundle", samples)
    in_float, found = onnx_runtime(model, optimize=True), []
    for x, result in zip(samples, results, strict=True):
        expected = ingot.decode([in_float(x)["output0"]], (640, 640), task="detect", imgsz=640, conf=0.4)
        actual = ingot.decode(list(result.values()), (640, 640), sidecar=tmp_path / "m.bin.json")
        found += boxes_found(expected.detections, actual.detections)
    print(f"{chip}: {sum(found)} of {len(found)} boxes")
    assert len(found) > 10
    assert np.mean(found) >= 0.9
