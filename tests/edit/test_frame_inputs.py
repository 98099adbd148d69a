"""Inputs that take frames as tensors, in engines and exports, against NumPy, OpenCV and Pillow."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import onnx_runtime, save_model

CHANNELS = {"rgb": (3,), "bgr": (3,), "rgba": (4,), "gray": (), "yuyv": (2,), "yuv444": (3,)}
FORMATS = [*CHANNELS, "nv12", "nv21", "i420"]
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def random_frame(pixel_format, height, width, seed=0):
    shape = (height, width, *CHANNELS[pixel_format]) if pixel_format in CHANNELS else (height // 2 * 3, width)
    return np.random.default_rng(seed).integers(16, 236, shape, np.uint8)


def yuv_planes(frame, pixel_format):
    if pixel_format == "yuv444":
        return np.moveaxis(frame, 2, 0)
    if pixel_format == "yuyv":
        return frame[..., 0], frame[:, 0::2, 1].repeat(2, 1), frame[:, 1::2, 1].repeat(2, 1)
    height = len(frame) // 3 * 2
    luma, rest = frame[:height], frame[height:]
    chroma = rest.reshape(2, height // 2, -1) if pixel_format == "i420" else [rest[:, 0::2], rest[:, 1::2]]
    u, v = (plane.repeat(2, 0).repeat(2, 1) for plane in chroma)
    return (luma, v, u) if pixel_format == "nv21" else (luma, u, v)


def to_rgb(frame, pixel_format, color="bt601-limited"):
    """In floating point, from the standards' formulas."""
    if pixel_format == "gray":
        return np.dstack([frame] * 3).astype(np.float32)
    if pixel_format in ("rgb", "rgba", "bgr"):
        return frame[..., [2, 1, 0] if pixel_format == "bgr" else [0, 1, 2]].astype(np.float32)
    y, u, v = (plane.astype(np.float32) for plane in yuv_planes(frame, pixel_format))
    u, v = u - 128, v - 128
    if color.endswith("limited"):
        y, u, v = (y - 16) * 255 / 219, u * 255 / 224, v * 255 / 224
    kr, kb = (0.299, 0.114) if color.startswith("bt601") else (0.2126, 0.0722)
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    return np.dstack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]).clip(0, 255)


def copier(folder, shape):
    """A model that shows its input."""
    return save_model(folder / "m.onnx", [make_node("Identity", ["x"], ["y"])], {"x": shape}, ["y"])


def engine_and_export(model, folder, **options):
    """Both as functions from inputs to outputs, by way of an engine file."""
    ingot.build(model, folder / "e.ingot", effort=0, **options)
    ingot.export(folder / "e.ingot", folder / "e.onnx", with_recipe=True)
    onnx.checker.check_model(folder / "e.onnx", full_check=True)
    return ingot.load(folder / "e.ingot").run, onnx_runtime(folder / "e.onnx")


def assert_levels(actual, expected, within):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(np.float32) - expected).max() <= within


@pytest.mark.parametrize("color", ["bt601-limited", "bt601-full", "bt709-limited", "bt709-full"])
@pytest.mark.parametrize("pixel_format", FORMATS)
def test_each_pixel_format(tmp_path, pixel_format, color):
    frame = random_frame(pixel_format, 6, 10)
    expected = to_rgb(frame, pixel_format, color).transpose(2, 0, 1)[None]
    options = {"pixel_format": pixel_format, "color": color, "mean": MEAN.tolist(), "std": STD.tolist()}
    for run in engine_and_export(copier(tmp_path, (1, 3, 6, 10)), tmp_path, **options):
        levels = (run({"x": frame})["y"] * STD[:, None, None] + MEAN[:, None, None]) * 255
        assert_levels(levels, expected, 0.65)  # rounding, and BT.601's customary three decimals


def resized(rgb, height, width, interpolation):
    if interpolation in ("bilinear", "nearest"):
        mode = cv2.INTER_LINEAR if interpolation == "bilinear" else cv2.INTER_NEAREST
        return cv2.resize(rgb, (width, height), interpolation=mode)
    mode = Image.Resampling.BICUBIC if interpolation == "bicubic" else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(rgb).resize((width, height), mode))


@pytest.mark.parametrize("interpolation", ["bilinear", "antialias", "bicubic", "nearest"])
@pytest.mark.parametrize("resize", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("size", [(50, 100), (9, 18)])
def test_each_way_to_resize(tmp_path, size, resize, interpolation):
    frame = random_frame("rgb", *size)
    if resize == "stretch":
        expected = resized(frame, 22, 22, interpolation)
    elif resize == "letterbox":
        expected = np.pad(
            resized(frame, 11, 22, interpolation), [(5, 6), (0, 0), (0, 0)], constant_values=114
        )
    else:
        expected = resized(frame, 22, 44, interpolation)[:, 11:33]
    options = {"pixel_format": "rgb", "source_size": size, "resize": resize, "interpolation": interpolation}
    engine, export = engine_and_export(copier(tmp_path, (1, 22, 22, 3)), tmp_path, scale=1, **options)
    assert_levels(engine({"x": frame})["y"][0], expected, 0)
    assert_levels(export({"x": frame})["y"][0], expected, 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
@pytest.mark.parametrize("pixel_format", ["bgr", "gray", "rgb"])
@pytest.mark.parametrize("model_color", ["bgr", "gray"])
def test_other_colours_and_types_of_model(tmp_path, model_color, pixel_format, dtype):
    frame = random_frame(pixel_format, 4, 6)
    rgb = to_rgb(frame, pixel_format)
    expected = (rgb[..., ::-1] if model_color == "bgr" else rgb @ [[0.299], [0.587], [0.114]]).transpose(
        2, 0, 1
    )
    model = copier(tmp_path, expected.astype(dtype))
    for run in engine_and_export(
        model, tmp_path, pixel_format=pixel_format, model_color=model_color, scale=1
    ):
        assert_levels(run({"x": frame})["y"], expected, 0.51)


@pytest.mark.parametrize("batch", [3, "n"])
def test_a_batch_of_frames(tmp_path, batch):
    frames = np.stack([random_frame("i420", 4, 6, seed) for seed in range(3)])
    expected = np.stack([to_rgb(frame, "i420", "bt601-full") for frame in frames])
    options = {"pixel_format": "i420", "color": "bt601-full", "scale": 1}
    for run in engine_and_export(copier(tmp_path, (batch, 4, 6, 3)), tmp_path, **options):
        assert_levels(run({"x": frames})["y"], expected, 0.51)


def test_run_and_predict_agree_on_frames_of_any_size(tmp_path):
    engine = ingot.load(copier(tmp_path, (1, 3, 8, 8)), pixel_format="nv12", resize="letterbox", scale=255)
    assert engine.inputs[0] == ingot.Port("x", np.uint8, (-1, -1), (3, 2), (12, 8), (2**31 - 1,) * 2)
    for size in [(2, 2), (30, 52)]:
        frame = random_frame("nv12", *size)
        expected = engine.predict(frame, pixel_format="nv12").outputs["y"]
        np.testing.assert_array_equal(engine.run(frame)["y"], expected)
        np.testing.assert_array_equal(engine.run(frame[None])["y"], expected)


def test_predict_takes_a_frame_for_each_part(tmp_path):
    engine = ingot.load(copier(tmp_path, (2, 4, 6, 3)), split="x:0", scale=1)
    frames = [random_frame("rgb", 4, 6, seed) for seed in range(2)]
    np.testing.assert_array_equal(engine.predict(frames).outputs["y"], frames)


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"pixel_format": "nv12"}, (8, 8), r"\(H\*3/2\)xW, not 8x8"),
        ({"pixel_format": "nv12"}, (6, 7), "even"),
        ({"pixel_format": "nv12"}, (0, 8), "not 0x8"),
        ({"pixel_format": "nv12"}, (2, 6, 8), "cannot take 2 frames"),
        ({"pixel_format": "bgr"}, (3, 8, 8), "HxWx3, not 3x8x8"),
        ({"pixel_format": "yuyv"}, (4, 5, 2), "even width"),
        ({"pixel_format": "nv12", "source_size": "4x6"}, (6, 8), "frames of 4x6, not 4x8"),
    ],
)
def test_a_wrong_frame_is_explained(tmp_path, options, shape, message):
    engine = ingot.load(copier(tmp_path, (1, 3, 8, 8)), scale=255, **options)
    with pytest.raises(ingot.InputError, match=message):
        engine.run(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 3, 8, 8), {"source_size": "4x6"}, "needs --pixel-format"),
        ((1, 3, 8, 8), {"pixel_format": "nv12", "source_size": "5x6", "scale": 255}, "even"),
        ((1, 3, 8, 8), {"pixel_format": "rgb", "source_size": "2000000000", "scale": 255}, "megapixels"),
        ((1, 3, 8, 8), {}, "no input has a recipe"),
        ((1, 5), {"pixel_format": "rgb"}, "for image inputs"),
        ((1, 5), {"pixel_format": {"x": "rgb"}}, "3 or 4 dimensions"),
    ],
)
def test_wrong_options_are_explained(tmp_path, shape, options, message):
    with pytest.raises(ingot.OptionError, match=message):
        ingot.export(copier(tmp_path, shape), tmp_path / "out.onnx", with_recipe=True, **options)
    assert not (tmp_path / "out.onnx").exists()


def test_the_commands_take_frames(command, tmp_path):
    engine, frame = tmp_path / "e.ingot", random_frame("nv12", 20, 30)
    options = ["--pixel-format", "nv12", "--scale", 255, "--effort", 1]
    command("build", copier(tmp_path, ("n", 3, 8, 8)), "-o", engine, *options)
    assert "nv12 into 1x3x8x8" in command("inspect", engine).stdout
    np.save(tmp_path / "x.npy", frame)
    command("run", engine, "--input", f"x={tmp_path}/x.npy", "--save", tmp_path / "y.npz")
    expected = ingot.load(engine).run(frame)["y"]
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], expected)

    timing = ["--iterations", 2, "--layers", "--json", "--source-size", "20x30", "--batch", 2]
    report = json.loads(command("bench", engine, *timing).stdout)
    assert (report["input_shapes"], report["batch"]) == ([[2, 30, 30]], 2)

    export = ["export", engine, "-o", tmp_path / "e.onnx"]
    assert "--with-recipe" in command(*export).stderr
    assert "x: uint8 ?x30x30" in command(*export, "--with-recipe", "--source-size", "20x30").stdout
    assert_levels(onnx_runtime(tmp_path / "e.onnx")({"x": frame[None]})["y"] * 255, expected * 255, 1.01)


def test_an_export_with_its_recipe_is_not_given_that_recipe_again(data, tmp_path):
    ingot.export(
        data / "models/yolo11n_640.onnx", tmp_path / "m.onnx", with_recipe=True, source_size="72x128"
    )
    assert "names" in {entry.key for entry in onnx.load(tmp_path / "m.onnx").metadata_props}
    report = ingot.inspect(tmp_path / "m.onnx")
    assert (report["inputs"][0]["recipe"], report["task"]) == (None, "none")


def camera_frame(path, height, width):
    """A photograph as full-range NV12."""
    y, u, v = np.moveaxis(np.asarray(Image.open(path).resize((width, height)).convert("YCbCr")), 2, 0)
    return np.vstack([y, np.dstack([u[::2, ::2], v[::2, ::2]]).reshape(height // 2, width)])


def worst_error(actual, expected):
    """As a share of each output channel's range."""
    return max(
        (np.abs(actual[name] - wanted).max((0, 2, 3)) / np.ptp(wanted, (0, 2, 3))).max()
        for name, wanted in expected.items()
    )


def test_six_cameras_on_nv12(data, tmp_path):
    model = data / "models/six_camera_bev.onnx"
    frames = [camera_frame(path, 256, 704) for path in sorted((data / "coco").rglob("*.jpg"))[:6]]
    grid = np.random.default_rng(0).uniform(-1, 1, (6, 64, 64, 2)).astype(np.float32)
    images = np.stack([(to_rgb(frame, "nv12", "bt601-full") / 255 - MEAN) / STD for frame in frames])
    expected = onnx_runtime(model)({"img": images.transpose(0, 3, 1, 2).astype(np.float32), "grid": grid})

    inputs = {f"img_{i}": frame for i, frame in enumerate(frames)} | {"grid": grid}
    swapped = inputs | {"img_1": frames[4], "img_4": frames[1]}
    options = {
        "pixel_format": "img=nv12",
        "color": "img=bt601-full",
        "mean": MEAN.tolist(),
        "std": STD.tolist(),
    }
    for run in engine_and_export(model, tmp_path, split="img:0", **options):
        error, error_if_swapped = worst_error(run(inputs), expected), worst_error(run(swapped), expected)
        print(f"error {error:.3%}, with two cameras swapped {error_if_swapped:.1%}")
        assert error < 0.01 < error_if_swapped
