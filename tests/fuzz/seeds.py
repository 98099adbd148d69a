"""seeds.py FOLDER: writes each fuzz target's starting inputs, mostly the other tests' cases."""

import contextlib
import io
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from PIL import Image

import ingot
from tests.fuzz import vendor_seeds
from tests.support import conformance, images, make_model, onnx_forms, qdq, random_array, rewrites
from tests.support.random_graphs import RandomGraph

LARGEST = 12_000  # bytes; a larger input slows the fuzzer more than it teaches it
ULTRALYTICS = {"author": "Ultralytics", "stride": "32", "imgsz": "[32, 32]", "names": "{0: 'cat', 1: 'dog'}"}
HEADS = {
    "classify": [[1, 2]],
    "detect": [[1, 6, 21]],
    "segment": [[1, 10, 21], [1, 4, 8, 8]],
    "pose": [[1, 12, 21]],
    "obb": [[1, 7, 21]],
    "semantic": [[1, 2, 8, 8]],
}


# ---- Models ----


def conformance_models():
    """Inputs after the first become constants if they are small, so that the fuzzer can change them."""
    in_scope = set(conformance.CASES)
    for case in load_model_tests(kind="node"):
        if case.name in in_scope and case.data_sets:
            model = onnx.ModelProto.FromString(case.model.SerializeToString())
            for value, array in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
                if isinstance(array, np.ndarray | np.generic) and array.size <= 64:
                    model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
            yield model


def quantized_model(seed):
    builder = qdq.Builder(seed, signed=seed % 3 == 0)
    x = builder.block(builder.rounded(builder.conv(builder.rounded("x"), 3, 4)), 4)
    return make_model(builder.nodes, {"x": (1, 3, 6, 10)}, [x], builder.weights)


def head_model(task, shapes, **metadata):
    """Outputs of these shapes, which depend on an image."""
    nodes = [helper.make_node("ReduceMean", ["x"], ["mean"], keepdims=0)]
    nodes += [helper.make_node("Add", ["mean", f"w{i}"], [f"y{i}"]) for i in range(len(shapes))]
    weights = {f"w{i}": random_array(*shape) for i, shape in enumerate(shapes)}
    metadata |= ULTRALYTICS | {"task": task, "kpt_shape": "[2, 3]"}
    outputs = [f"y{i}" for i in range(len(shapes))]
    return make_model(nodes, {"x": ("n", 3, "h", "w")}, outputs, weights, metadata=metadata)


def written_models():
    parse, function = onnx_forms.parse, onnx_forms.function
    yield parse(f"g (float[6] x, bool a, bool b) => (float[6] y) {{ {onnx_forms.NESTED_IF} late = Sin(x) }}")
    yield parse(
        "g (float[6] x) => (float[6] y) { t = local.Outer<slope = 0.5>(x)  y = local.Outer(t) }"
        + function("Outer <slope> (x, top) => (y) { t = local.F<a: float = @slope>(x) y = Clip(t, , top) }")
        + function("F <a: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }")
    )
    yield parse("g (float[n,4] x) => (float[m] y) { i = NonZero(x) t = Transpose(i) y = GatherND(x, t) }")
    stored = parse("g (float[4] x) => (float[4] y) <float[4] a = {1, 2, 3, 4}> { y = Sum(x, a, b) }")
    parts = numpy_helper.from_array(np.float32([5]), "b"), numpy_helper.from_array(np.int64([2]))
    stored.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4]))
    yield stored
    external = parse("g (uint8[4] x) => (uint8[4] y) <uint8[4] a = {1, 2, 3, 4}> { y = Add(x, a) }")
    weight = external.graph.initializer[0]
    weight.ClearField("int32_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "./model.onnx", "offset": "4", "length": "4"}.items():
        weight.external_data.add(key=key, value=value)
    yield external


def models():
    yield from conformance_models()
    for text in rewrites.CASES.values():
        yield make_model(*rewrites.parse_case(text), opset=rewrites.OPSET)
    for op, opset, constants, attributes in onnx_forms.OLD_FORMS:
        yield onnx_forms.one_node(op, opset, *constants, **attributes)
    yield from (RandomGraph(seed).model(1 + seed % 4) for seed in range(300))
    yield from (quantized_model(seed) for seed in range(24))
    yield from (head_model(task, shapes) for task, shapes in HEADS.items())
    yield head_model("detect", [[1, 5, 6]], end2end="True")
    yield from written_models()


def convolution_model():
    node = helper.make_node("Conv", ["x", "w"], ["y"], "conv", pads=[1] * 4)
    return make_model([node], {"x": (1, 3, 6, 6)}, ["y"], {"w": random_array(12, 3, 3, 3)})


def configured_model():
    """What the text target builds with each config."""
    return onnx_forms.parse("""g (float[n,3,h,w] x) => (float[n,3] y) <float s = {0.1}, uint8 z = {7}> {
        q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  b = Relu(a)
        c = GlobalAveragePool(b)  y = Flatten(c) }""")


CONFIGS = [
    {"imgsz": [8, 6], "batch": "1,2,4", "task": "classify", "mean": [0.1, 0.2, 0.3], "std": "x=0.5"},
    {"shape": {"x": [2, 3, 4, 4]}, "pixel_format": "x=nv12", "color": "bt709-full", "scale": 255},
    {"split": "x:1", "imgsz": 4},
    {"start": "a", "end": "b,y", "shape": "a=1x3x4x4", "precision": "fp16", "workspace": "1KiB"},
    {"min_shape": "1x3x2x2", "shape": "1x3x4x4", "max_shape": "2x3x?x8", "tactics": "-all,+pooling"},
    {"imgsz": 8, "raw_io": True, "layout": "nhwc", "resize": "crop", "crop_ratio": 0.8, "scale": 127.5},
    {
        "imgsz": 8,
        "raw_io": "x",
        "pixel_format": "yuyv",
        "source_size": "6x10",
        "interpolation": "bicubic",
        "std": 0.5,
    },
    {
        "imgsz": 8,
        "resize": "letterbox",
        "pad_value": 3,
        "pad_align": "top-left",
        "model_color": "bgr",
        "scale": 1,
    },
    {"imgsz": 8, "end": "b", "task": "semantic", "names": ["a", "b", "c"], "scale": 255},
]


def engines(folder):
    calibration, convolution = folder / "calibration.npy", convolution_model()
    np.save(calibration, random_array(4, 3, 6, 6))
    builds = [(configured_model(), config) for config in CONFIGS]
    builds += [(head_model(task, shapes), {}) for task, shapes in HEADS.items()]
    builds += [(model, {}) for model in written_models()]
    builds += [(quantized_model(seed), {"raw_io": True}) for seed in range(3)]
    builds += [(RandomGraph(seed).model(2), {"effort": 1}) for seed in range(8)]
    builds += [(convolution, {"effort": 1}), (convolution, {"precision": "int8", "calib": calibration})]
    for model, options in builds:
        onnx.save(model, folder / "model.onnx")
        ingot.build(folder / "model.onnx", folder / "engine.ingot", **{"effort": 0, "threads": 1} | options)
        yield (folder / "engine.ingot").read_bytes()


# ---- Other files ----


def saved(save, *arguments, **options):
    save(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def media():
    exif = Image.Exif()
    exif[0x0112] = 6
    for kind, mode, options in [*images.KINDS, *((k, "RGB", {"exif": exif}) for k in ("JPEG", "PNG"))]:
        with contextlib.suppress(RuntimeError):  # the frames of an animation must have one size
            yield saved(images.picture(mode).crop((0, 0, 9, 7)).save, kind, **options)
    yield from (b"P1 2 2 1 0 0 1\n", b"P2 # grey\n2 1 9 3 9\n", b"P3 1 1 300 1 2 300\n")
    palette = bytearray(saved(images.picture("P").quantize(4).crop((0, 0, 4, 2)).save, "BMP"))
    for bits, compression in [(8, 1), (4, 2), (16, 3), (32, 3)]:
        palette[28], palette[30] = bits, compression
        yield palette[: palette[10]] + b"\2\1\0\2\1\0\0\0\0\3\1\2\3\0\0\1" * 2
    for array in [
        np.float32([[1, 2, 3], [4, 5, 6]]).T,
        np.array([1], ">i2"),
        np.bool_(True),
        np.zeros((0, 2)),
    ]:
        yield saved(np.save, array)
        yield saved(np.savez, x=array, y=array)
        yield saved(np.savez_compressed, x=array)


def texts():
    """The first line names the reader."""
    result = {"engine": "a/m.ingot", "streams": [{}], "fps": 9.5, "latency_ms": {"p50": 3}, "batch": 1}
    coco = {
        "images": [{"id": 7, "file_name": "dog/a b.png", "height": 2, "width": 2}],
        "categories": [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": 18, "bbox": [0, 0, 1, 1], "iscrowd": 1}],
    }
    files = {
        "names.txt": ["cat\r\nn01440764 tench, Tinca\n", "0: cat\n1: dog"],
        "names.json": [["a", "\udce9"], {"id2label": {"0": "a", "1": "b"}}, {"0": ["n01", "tench"]}],
        "names.yaml": ["nc: 2\nnames: [a, 'b']", "base: &n\n  0: a\n  1: b\nnames: *n"],
        "names.py": [r"""{0: 'a\'\x41"', 1: "\u732b\U0001f408\\", 2: 7}""", "['a', 'b']"],
        "classes.txt": ['"images/dog/a b.png", dog\r\n7.jpg 0\n', "file,label\n7;1", "0\n1\n"],
        "coco.json": [coco],
        "yolo/dog/a b.txt": ["1 .5 .5 .2 .2\n0 0 0 1 0 1 1\n"],
        "inputs.txt": ["#a b\n%y ../z\nx:=a.raw a:0:=a.raw\n", "a.raw\n", '"a.raw" ./a.raw'],
        "scenario.json": [{"commands": [{"name": "a", "argv": ["b", 1.5], "env": {"A": 2}, "frames": "3"}]}],
        "baseline.json": [[result, result | {"input_shapes": [[1, 2]], "noise_percent": 2}], result],
        "config.json": CONFIGS,
        "decode.txt": decodings(),
    }
    for name, contents in files.items():
        for text in contents:
            yield f"{name}\n{text if isinstance(text, str) else json.dumps(text)}".encode()
    yield b"names.txt\n" + "cat\n\U0001f408".encode("utf-16")


def decodings():
    levels = [[1, channels, size, size] for size in (4, 2, 1) for channels in (64, 2)]
    detectors = {"yolov5": [[1, 63, 7]], "yolox": [[1, 21, 7]], "end-to-end": [[1, 5, 6]], None: levels}
    detectors["rows:image,x1n,y1n,wn,hn/score,_/class,nms"] = [[5, 5], [1, 5, 2], [5]]
    cases = [({"task": task}, shapes) for task, shapes in HEADS.items()]
    cases += [({"task": "detect", "head": head, "stride": 32}, shapes) for head, shapes in detectors.items()]
    for settings, shapes in cases:
        keypoints = {"keypoint_count": 2, "keypoint_size": 3} if settings["task"] == "pose" else {}
        description = {"imgsz": [32, 32], "class_count": 2, "resize": "letterbox"} | settings | keypoints
        yield "\n".join(map(json.dumps, [{k: v for k, v in description.items() if v}, *shapes]))


def timing_cache(folder):
    onnx.save(RandomGraph(1).model(2), folder / "model.onnx")
    ingot.build(folder / "model.onnx", folder / "engine.ingot", effort=1, timing_cache=folder / "cache.json")
    return b"cache.json\n" + (folder / "cache.json").read_bytes()


def write_seeds(folder, scratch):
    seeds = {
        "model": (model.SerializeToString() for model in models()),
        "engine": engines(scratch),
        "media": media(),
        "text": [*texts(), timing_cache(scratch)],
        "vendor": vendor_seeds.seeds(),
    }
    for target, files in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for index, contents in enumerate(files):
            if len(contents) <= LARGEST:
                (folder / target / str(index)).write_bytes(contents)
    onnx.save(configured_model(), folder / "configured.onnx")
    onnx.save(convolution_model(), folder / "vendor.onnx")
    np.save(folder / "calibration.npy", random_array(2, 3, 6, 6))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        write_seeds(Path(sys.argv[1]), Path(temporary))
