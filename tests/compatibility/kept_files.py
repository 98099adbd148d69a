"""Writes files for later releases to read: python -m tests.compatibility.kept_files FOLDER

A group of files that the folder has already is left as it is.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import ingot
from tests.support import onnx_runtime, random_array
from tests.support.detectors import Detector, constant_model, ultralytics_metadata
from tests.support.int8 import Net, detector, float_outputs, pixels, prepared, save
from tests.support.vendors import install_qairt, small_yolo

OPTIONS = {"task": "detect", "names": ["cat", "dog"], "resize": "letterbox", "threads": 1, "effort": 1}
RECIPE = {"mean": [0.406, 0.456, 0.485], "std": [0.225, 0.224, 0.229], "model_color": "bgr"}
FRAMES = {"pixel_format": "rgb", "source_size": [16, 16]}
TUNING = {"timing_cache": "timing-cache.json", "tactics": "-winograd2", "workspace": "1M"}
TUNED_FOR = {"shape": "1x3x16x16", "max_shape": "2x3x32x32", "threads": 1}


SHARES_AND_CORNERS = Detector("distances", (64, 64), (16, 32), form="corners", normalized=True)
DETECTION = [70, 100, 170, 150, 0.75, 0]


def through_recipe(frames):
    mean, std = (np.float32(RECIPE[key]).reshape(3, 1, 1) for key in ("mean", "std"))
    return (prepared(frames[..., ::-1]) - mean) / std


def exported_outputs(engine, x, scratch):
    """ONNX Runtime's, with the engine's own roundings."""
    ingot.export(engine, scratch / "exported.onnx")
    return float_outputs(scratch / "exported.onnx", x)


def write_detectors(scratch):
    model, frames = detector(Path("model.onnx"), extent=16), pixels(3, seed=1)
    calib = save(Path("calib.npy"), pixels(64))
    ingot.build(model, "fp32.ingot", **OPTIONS, **RECIPE, **FRAMES, **TUNING)
    ingot.build(model, "int8.ingot", precision="int8", calib=calib, **OPTIONS, **RECIPE)
    calib.unlink()
    Path("config.json").write_text(json.dumps(ingot.inspect("fp32.ingot")["config"], indent=1) + "\n")
    x = through_recipe(frames)
    np.savez(
        "expected.npz",
        frames=frames,
        fp32=float_outputs(model, x),
        int8=exported_outputs("int8.ingot", x, scratch),
    )


def write_fp16(scratch):
    ingot.build("model.onnx", "fp16.ingot", precision="fp16", **OPTIONS, **RECIPE)
    x = through_recipe(np.load("expected.npz")["frames"])
    np.save("fp16-expected.npy", exported_outputs("fp16.ingot", x, scratch))


def many_layers(path):
    """Choices are stored under a description of each layer. This has layers of many descriptions."""
    net = Net()
    x = net.silu(net.conv("x", 3, 8, gain=2, strides=[2, 2]))
    x = net.add("Relu", net.add("Add", net.conv(x, 8, 8), x))
    x = net.add("Clip", net.conv(x, 8, 8, group=8), np.float32(0), np.float32(6))
    x = net.add("HardSwish", net.conv(x, 8, 16, 1))
    x = net.add("Mul", x, net.add("Sigmoid", net.conv(net.add("GlobalAveragePool", x), 16, 16, 1)))
    small = net.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    small = net.add("LeakyRelu", net.conv(small, 16, 8, group=2), alpha=0.1)
    x = net.add("Concat", x, net.add("Resize", small, "", np.float32([1, 1, 2, 2])), axis=1)
    x = net.add("Conv", x, random_array(8, 24, 1, 3) / 8, dilations=[1, 2], pads=[0, 2, 0, 2])
    tokens = net.add("Transpose", net.add("Reshape", x, np.int64([0, 8, -1])), perm=[0, 2, 1])
    tokens = net.add("LayerNormalization", tokens, np.ones(8, np.float32))
    keys = net.add("Transpose", net.add("MatMul", tokens, random_array(8, 8) / 4), perm=[0, 2, 1])
    mixed = net.add("MatMul", net.add("Softmax", net.add("MatMul", tokens, keys)), tokens)
    net.add("Softmax", net.add("Tanh", net.add("Sub", mixed, tokens)), output="y")
    return net.save(path, {"x": ["n", 3, "h", "w"]})


def tune_against_the_defaults(model, name, scratch, **options):
    """Writes NAME.ingot and NAME-cache.json. Choices that equal the defaults would not show that they are
    used, so the default tiles are ruled out while the cache is filled."""
    layers = ingot.inspect(model, **options)["layers"]
    others = ",".join(sorted({f"-{layer['tactic']}" for layer in layers if "." in layer["tactic"]}))
    options |= {"effort": 1, "timing_cache": f"{name}-cache.json"}
    ingot.build(model, scratch / "first.ingot", tactics=others, **options)
    ingot.build(model, f"{name}.ingot", **options)


def write_tuned(scratch):
    model, x = many_layers(Path("layers.onnx")), prepared(pixels(3, seed=2))
    calib = save(scratch / "calib.npy", prepared(pixels(64)))
    ingot.build(
        model, scratch / "int8.ingot", precision="int8", calib=calib, min_snr=0, effort=0, **TUNED_FOR
    )
    ingot.export(scratch / "int8.ingot", "layers-qdq.onnx")
    np.savez(
        "layers-expected.npz",
        x=x,
        fp32=float_outputs(model, x),
        int8=float_outputs(Path("layers-qdq.onnx"), x),
    )
    for isa in ("portable", "avx2"):
        with mock.patch.dict(os.environ, INGOT_ISA=isa):
            tune_against_the_defaults(model, f"tuned-fp32-{isa}", scratch, **TUNED_FOR)
            tune_against_the_defaults("layers-qdq.onnx", f"tuned-int8-{isa}", scratch, **TUNED_FOR)


def write_gpu_cache(scratch):
    """An engine would hold compiled kernels, which are large."""
    ingot.build(
        "model.onnx", scratch / "gpu.ingot", device="opencl", effort=1, timing_cache="opencl-cache.json"
    )


def write_sidecar(scratch):
    """Through the stand-in for Qualcomm's SDK, which leaves the model as ONNX and claims uint8 outputs."""
    kept, frame = Path.cwd(), pixels(1, seed=3, size=32)
    os.chdir(scratch)
    os.environ["STAND_IN_CALLS"] = str(scratch / "calls.jsonl")
    model, toolchain = small_yolo(Path("yolo.onnx")), install_qairt(Path("qairt"))
    ingot.build(model, "yolo.bin", target="qnn:sm8650", toolchain=toolchain, precision="fp16")
    for name in ("yolo.bin.json", "yolo.bin.reference.ingot"):
        shutil.copy(name, kept)
    outputs = onnx_runtime(Path("yolo.bin"))({"images": prepared(frame)})
    integers = [np.uint8(np.clip(np.rint(array * 4) + 3, 0, 255)) for array in outputs.values()]
    found = ingot.decode(integers, (48, 64), sidecar="yolo.bin.json").detections
    os.chdir(kept)
    np.savez("yolo-outputs.npz", **outputs)
    np.savez(
        "yolo-expected.npz", *integers, frame=frame, found=[[d.class_id, d.score, *d.box] for d in found]
    )


def write_heads(scratch):
    """Version 1 stored a wrong decoder for each of these."""
    kept = Path.cwd()
    os.chdir(scratch)
    options = {"resize": "stretch", "scale": 255, "effort": 0}
    model = SHARES_AND_CORNERS.save(Path("m.onnx"))
    ingot.build(model, "head-corners.ingot", task="detect", names=["a", "b", "c"], **options)
    net = Net()
    net.add("Gemm", net.add("ReduceMean", "x", axes=[2, 3], keepdims=0), np.ones((3, 1), "f"), output="y")
    model = net.save(Path("m.onnx"), {"x": [1, 3, 4, 4]})
    ingot.build(model, "head-logit.ingot", task="classify", **options)
    table = np.zeros((1, 300, 6))
    table[0, 0] = DETECTION
    metadata = ultralytics_metadata((192, 320), ["a"])
    model = constant_model(Path("m.onnx"), table, size=(192, 320), metadata=metadata)
    ingot.build(model, "head-end-to-end.ingot", effort=0)
    os.chdir(kept)
    for engine in sorted(scratch.glob("*.ingot")):
        shutil.copy(engine, kept)


# Each is known by the last file that it writes.
GROUPS = {
    "expected.npz": write_detectors,
    "fp16-expected.npy": write_fp16,
    "tuned-int8-avx2.ingot": write_tuned,
    "yolo-expected.npz": write_sidecar,
    "opencl-cache.json": write_gpu_cache,
    "head-end-to-end.ingot": write_heads,
}


def main(folder):
    folder.mkdir(exist_ok=True)
    os.chdir(folder)  # an engine records its options, which should not name this machine's folders
    for last_file, write in GROUPS.items():
        if not Path(last_file).exists():
            with tempfile.TemporaryDirectory() as scratch:
                write(Path(scratch))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
