"""Horizon's real hb_mapper and its simulator, from rdkx5-yolo-mapper. `make vendor-test` runs these."""

import json
import subprocess

import cv2
import numpy as np
import pytest
import yaml

import ingot
from tests.support import onnx_runtime, random_array
from tests.support.npus import RECIPE, Build, write_camera_model, write_model, write_pictures
from tests.support.vendors import IMAGENET_OPTIONS, as_tensor, boxes_found, imagenet_input, letterboxed

SIMULATE = """
import sys, numpy
from horizon_tc_ui import HB_ONNXRuntime
session = HB_ONNXRuntime(model_file=sys.argv[1])
frames = numpy.load("frames.npy")
runs = [session.run(session.output_names, {session.input_names[0]: x[None]}) for x in frames]
numpy.savez("outputs.npz", **dict(zip(session.output_names, map(numpy.stack, zip(*runs)))))
"""


@pytest.fixture
def build(command, vendor_tools, tmp_path):
    def run(model, *options, chip="bayes-e"):
        given = ["--target", f"horizon:{chip}", "--toolchain", vendor_tools("horizon"), "--effort", "0"]
        return Build(command, tmp_path / "net.bin", model, *given, *options)

    return run


def first_pictures(folder):
    return [f"--calib={path}" for path in sorted(folder.iterdir())[:20]]


def simulate(tools, quantized, pictures):
    """On BGR pictures that OpenCV has made NV12, which the simulator takes unpacked and minus 128."""
    frames = []
    for picture in pictures:
        height, width, _ = picture.shape
        luma, chroma = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).ravel(), [height * width])
        chroma = chroma.reshape(2, height // 2, width // 2).repeat(2, axis=1).repeat(2, axis=2)
        frames.append(np.dstack([luma.reshape(height, width), *chroma]))
    np.save(quantized.parent / "frames.npy", (np.stack(frames).astype(np.int16) - 128).astype(np.int8))
    subprocess.run([tools / "bin/python", "-c", SIMULATE, quantized], cwd=quantized.parent, check=True)
    return np.load(quantized.parent / "outputs.npz")


def top_answers_kept(tools, made, model, data):
    paths = sorted((data / "imagenet/val").iterdir())[:50]
    pictures = [cv2.resize(cv2.imread(str(path)), (224, 224)) for path in paths]
    scores, run = simulate(tools, made.beside(".quantized.onnx"), pictures)["output"], onnx_runtime(model)
    return [
        y.argmax() == run({"input": imagenet_input(path)})["output"].argmax()
        for y, path in zip(scores, paths, strict=True)
    ]


def boxes_kept(tools, made, model, data):
    tensors = [letterboxed(path, 640) for path in sorted((data / "coco/images/val").iterdir())[:8]]
    pictures = [
        np.ascontiguousarray((x[0, ::-1] * 255).round().astype(np.uint8).transpose(1, 2, 0)) for x in tensors
    ]
    outputs, run, found = simulate(tools, made.beside(".quantized.onnx"), pictures), onnx_runtime(model), []
    for i, x in enumerate(tensors):
        expected = ingot.decode(
            [run({"images": x})["output0"]], (640, 640), task="detect", imgsz=640, conf=0.4
        )
        raw = [outputs[port["name"]][i] for port in made.result["outputs"]]
        found += boxes_found(
            expected.detections, ingot.decode(raw, (640, 640), sidecar=made.beside(".json")).detections
        )
    return found


def test_mobilenet_keeps_its_answers(build, vendor_tools, data):
    model = data / "models/mobilenetv2.onnx"
    made = build(
        model,
        *IMAGENET_OPTIONS,
        "--pixel-format",
        "nv12",
        *first_pictures(data / "imagenet/calib"),
        "--strict",
    )
    kept = top_answers_kept(vendor_tools("horizon"), made, model, data)
    print(f"{sum(kept)} of {len(kept)} top answers")
    assert np.mean(kept) >= 0.9


def test_yolo11n_keeps_its_boxes(build, vendor_tools, data):
    model = data / "models/yolo11n_640.onnx"
    made = build(
        model,
        "--pixel-format",
        "nv12",
        *first_pictures(data / "coco/images/calib"),
        "--strict",
        "--samples",
        "1",
    )
    kept = boxes_kept(vendor_tools("horizon"), made, model, data)
    print(f"{sum(kept)} of {len(kept)} boxes")
    assert len(kept) > 10
    assert np.mean(kept) >= 0.9


def test_cameras_a_feature_map_a_fallback_and_raw_ports(build, tmp_path):
    text = """(float[2,3,16,24] image, float[1,8,16,24] extra) => (float[1,4,16,24] y) {
        a = Conv<pads=[1,1,1,1]>(image, w0)
        b, c = Split<axis=0>(a)
        d = Sub(b, c)
        e = Add(d, extra)
        [odd] f = LRN<size=3>(e)
        y = Conv(f, w1) }"""
    model = write_model(tmp_path / "model.onnx", text, w0=(8, 3, 3, 3), w1=(4, 8, 1, 1))
    np.save(tmp_path / "extra.npy", random_array(4, 8, 16, 24))
    calib = ["--calib", write_pictures(tmp_path / "pictures"), "--calib", f"extra={tmp_path}/extra.npy"]
    made = build(
        model,
        *RECIPE,
        *calib,
        "--pixel-format",
        "image_0=nv12",
        "--pixel-format",
        "image_1=bgr",
        "--split",
        "image:0",
        "--raw-io",
        "--effort=2",
    )
    assert made.result["simulation"]["outputs"][0]["cosine"] > 0.99
    assert [found["node"] for found in made.result["findings"]] == ["odd"]
    assert "on the BPU in 2 parts" in made.errors
    assert [port["type"] for port in made.result["inputs"] + made.result["outputs"]] == [
        "uint8",
        "uint8",
        "int8",
        "int32",
    ]
    assert len(json.loads(made.beside(".scales.json").read_text())["outputs"][0]["scales"]) == 4
    assert made.result["estimate"]["fps"] > 0
    assert made.beside(".perf.html").is_file()


def test_the_scale_is_ignored_without_the_key_that_ingot_writes(build, vendor_tools, tmp_path):
    model, pictures, tools = (
        write_camera_model(tmp_path / "model.onnx"),
        write_pictures(tmp_path / "pictures"),
        vendor_tools("horizon"),
    )
    made = build(model, "--scale", "255", "--pixel-format", "nv12", "--calib", pictures, chip="bernoulli2")
    assert made.result["simulation"]["outputs"][0]["magnitude"] == pytest.approx(1, abs=0.05)

    config = yaml.safe_load((made.bundle / "config.yaml").read_text())
    del config["input_parameters"]["norm_type"]
    (made.bundle / "config.yaml").write_text(yaml.safe_dump(config))
    subprocess.run([made.bundle / "run.sh"], env={"PATH": f"{tools}/bin:/usr/bin:/bin"}, check=True)
    expected = onnx_runtime(model)({"image": as_tensor(cv2.imread(str(pictures / "0.png")))})["near"]
    ratio = np.linalg.norm(np.load(made.bundle / "simulated/0.npz")["near"]) / np.linalg.norm(expected)
    assert ratio == pytest.approx(255, rel=0.1)
