"""Recipes against OpenCV, Pillow and the colour standards. An Identity model shows what it was given."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

import ingot
from tests.support import save_model

FRAME_SIZES = [(1, 1), (2, 3), (7, 300), (48, 64), (96, 128), (144, 192), (61, 35), (479, 641), (720, 1280)]


@pytest.fixture
def identity(tmp_path):
    def load(shape, dtype=np.float32, /, **options):
        like = np.zeros(shape, dtype) if dtype != np.float32 else shape
        path = save_model(
            tmp_path / "m.onnx", [helper.make_node("Identity", ["x"], ["y"])], {"x": like}, ["y"]
        )
        return ingot.load(path, **options)

    return load


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def seen(engine, frame, **options):
    """The first sample of an NCHW input, as height, width, channels."""
    return engine.predict(frame, **options).outputs["y"][0].transpose(1, 2, 0)


def opencv(flag):
    return lambda frame, height, width: cv2.resize(frame, (width, height), interpolation=flag)


def pillow(kind):
    """Width first. In one call, Pillow's releases differ in which side they take first for tall pictures."""

    def resize(frame, height, width):
        return np.asarray(
            Image.fromarray(frame).resize((width, len(frame)), kind).resize((width, height), kind)
        )

    return resize


RESIZERS = {
    "bilinear": opencv(cv2.INTER_LINEAR),
    "nearest": opencv(cv2.INTER_NEAREST),
    "antialias": pillow(Image.Resampling.BILINEAR),
    "bicubic": pillow(Image.Resampling.BICUBIC),
}


@pytest.mark.parametrize("interpolation", RESIZERS)
def test_resizing_gives_the_libraries_own_pixels(identity, isa, interpolation):
    for height, width in [(48, 64), (33, 131)]:
        engine = identity(
            (1, 3, height, width), resize="stretch", scale=1, interpolation=interpolation, threads=2
        )
        for size in FRAME_SIZES:
            frame = noise(*size, 3)
            expected = RESIZERS[interpolation](frame, height, width)
            np.testing.assert_array_equal(seen(engine, frame), expected, err_msg=str(size))


@pytest.mark.parametrize(
    ("frame_size", "input_size", "resized", "top", "left"),
    [
        ((720, 1280), (640, 640), (360, 640), 140, 0),
        ((479, 641), (640, 640), (478, 640), 81, 0),
        ((720, 1280), (352, 640), (352, 626), 0, 7),
        ((479, 641), (352, 640), (352, 471), 0, 84),
        ((5, 128), (64, 64), (2, 64), 31, 0),
        ((1, 1000), (64, 64), (1, 64), 31, 0),
    ],
)
def test_letterbox(identity, frame_size, input_size, resized, top, left):
    frame = noise(*frame_size, 3)
    picture = cv2.resize(frame, resized[::-1])
    expected = np.full((*input_size, 3), 114, np.uint8)
    expected[top : top + resized[0], left : left + resized[1]] = picture
    engine = identity((1, 3, *input_size), resize="letterbox", scale=1)
    np.testing.assert_array_equal(seen(engine, frame), expected)

    expected[:] = 7
    expected[: resized[0], : resized[1]] = picture
    engine = identity((1, 3, *input_size), resize="letterbox", scale=1, pad_align="top-left", pad_value=7)
    np.testing.assert_array_equal(seen(engine, frame), expected)


@pytest.mark.parametrize("frame_size", [(720, 1280), (479, 641)])
@pytest.mark.parametrize("input_size", [(640, 640), (352, 640)])
def test_an_object_in_the_corner_is_found_where_it_is(tmp_path, frame_size, input_size):
    """The model boxes the white pixels that it is shown, so padding and its undoing must agree."""
    text = """g (float[1,3,h,w] x) => (float[1,1,6] y)
        <float bright = {0.75}, float[2] verdict = {0.9, 0}, int64[3] row = {1, 1, 6}, int64[2] xy = {3, 2}> {
        white = Greater(x, bright)
        places = NonZero(white)
        points = Gather(places, xy)
        corners = Cast<to = 1>(points)
        first = ReduceMin<axes = [1], keepdims = 0>(corners)
        last = ReduceMax<axes = [1], keepdims = 0>(corners)
        one = Constant<value_float = 1.0>()
        past = Add(last, one)
        found = Concat<axis = 0>(first, past, verdict)
        y = Reshape(found, row) }"""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)
    onnx.helper.set_model_props(
        model, {"task": "detect", "stride": "32", "names": "{0: 'a'}", "end2end": "True"}
    )
    onnx.save(model, tmp_path / "m.onnx")
    height, width = frame_size
    frame = np.zeros((height, width, 3), np.uint8)
    frame[-50:, -70:] = 255
    (found,) = ingot.load(tmp_path / "m.onnx", imgsz=input_size).predict(frame).detections
    one_input_pixel = max(np.divide(frame_size, input_size))
    assert found.box == pytest.approx((width - 70, height - 50, width, height), abs=one_input_pixel)


@pytest.mark.parametrize("free", [False, True])
def test_letterbox_is_that_of_ultralytics(tmp_path, free):
    letterbox = pytest.importorskip("ultralytics.data.augment").LetterBox((96, 160), auto=free, stride=32)
    metadata = {"author": "Ultralytics", "task": "detect", "stride": "32", "imgsz": "[96, 160]"}
    shape = (1, 3, "height", "width") if free else (1, 3, 96, 160)
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    path = save_model(tmp_path / "m.onnx", nodes, {"x": shape}, ["y"], metadata=metadata)
    engine = ingot.load(path, task="none", scale=1)
    for size in np.random.default_rng(0).integers(1, 400, (100, 2)).tolist():
        frame = noise(*size, 3)
        np.testing.assert_array_equal(seen(engine, frame), letterbox(image=frame), err_msg=str(size))


@pytest.mark.parametrize(
    ("frame_size", "resized", "top", "left"),
    [((375, 500), (256, 341), 16, 58), ((500, 373), (343, 256), 60, 16), ((100, 100), (256, 256), 16, 16)],
)
def test_centre_crop_with_imagenet_statistics(identity, frame_size, resized, top, left):
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    engine = identity(
        (1, 3, 224, 224), resize="crop", crop_ratio=0.875, interpolation="antialias", mean=mean, std=std
    )
    frame = noise(*frame_size, 3)
    pixels = RESIZERS["antialias"](frame, *resized)[top : top + 224, left : left + 224]
    np.testing.assert_allclose(seen(engine, frame), (pixels / 255 - mean) / std, atol=1e-6)


@pytest.mark.slow
def test_centre_crop_is_that_of_torchvision(identity):
    transforms = pytest.importorskip("torchvision.transforms")
    resize = transforms.Resize(40, transforms.InterpolationMode.BICUBIC)
    engine = identity((1, 3, 36, 36), resize="crop", crop_ratio=0.9, interpolation="bicubic", scale=1)
    for size in np.random.default_rng(0).integers([20, 60], [120, 300], (100, 2)).tolist():
        frame = noise(*size, 3)
        expected = np.asarray(transforms.CenterCrop(36)(resize(Image.fromarray(frame))))
        np.testing.assert_array_equal(seen(engine, frame), expected, err_msg=str(size))


@pytest.mark.parametrize(
    ("pixel_format", "shape", "conversion"),
    [
        ("bgr", (70, 150, 3), cv2.COLOR_BGR2RGB),
        ("rgba", (70, 150, 4), cv2.COLOR_RGBA2RGB),
        ("gray", (70, 150), cv2.COLOR_GRAY2RGB),
        ("nv12", (108, 150), cv2.COLOR_YUV2RGB_NV12),
        ("nv21", (108, 150), cv2.COLOR_YUV2RGB_NV21),
        ("i420", (108, 150), cv2.COLOR_YUV2RGB_I420),
        ("yuyv", (70, 150, 2), cv2.COLOR_YUV2RGB_YUYV),
    ],
)
@pytest.mark.parametrize("size", [(50, 110), (24, 50)], ids=["blended", "one pixel in three"])
def test_pixel_formats_and_pitches(identity, isa, pixel_format, shape, conversion, size):
    engine = identity((1, 3, *size), resize="stretch", scale=1)
    with_pitch = noise(shape[0], shape[1] + 42, *shape[2:])[:, : shape[1]]
    expected = cv2.resize(cv2.cvtColor(with_pitch.copy(), conversion), size[::-1])
    for frame in (with_pitch, with_pitch.copy()):
        np.testing.assert_array_equal(seen(engine, frame, pixel_format=pixel_format), expected)


@pytest.mark.parametrize("color", ["bt601-full", "bt601-limited", "bt709-full", "bt709-limited"])
def test_colours_survive_each_standard(identity, color):
    red_share, blue_share = (0.299, 0.114) if "601" in color else (0.2126, 0.0722)
    black, luma_range, chroma_range = (0, 255, 255) if "full" in color else (16, 219, 224)
    rgb = noise(32, 32, 3) / 255
    y = rgb @ [red_share, 1 - red_share - blue_share, blue_share]
    u, v = (rgb[..., 2] - y) / (2 - 2 * blue_share), (rgb[..., 0] - y) / (2 - 2 * red_share)
    frame = np.dstack([black + luma_range * y, 128 + chroma_range * u, 128 + chroma_range * v])
    frame = frame.round().clip(0, 255).astype(np.uint8)
    by_engine = seen(identity((1, 3, 32, 32), scale=1, color=color), frame, pixel_format="yuv444")
    by_frame = seen(identity((1, 3, 32, 32), scale=1), frame, pixel_format="yuv444", color=color)
    np.testing.assert_array_equal(by_engine, by_frame)
    np.testing.assert_allclose(
        by_frame, rgb * 255, atol=2.001
    )  # half a step each of Y and U, and of the result


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize(("span", "levels"), [("full", [16, 235]), ("limited", [0, 255])])
def test_black_and_white_in_each_range(identity, matrix, span, levels):
    frame = np.array([[16, 235, 99], [16, 235, 99], [128, 128, 99]], np.uint8)[:, :2]  # with a row pitch
    pixels = seen(identity((1, 3, 2, 2), scale=1), frame, pixel_format="nv12", color=f"{matrix}-{span}")
    assert pixels[0].T.tolist() == [levels] * 3


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
@pytest.mark.parametrize("model_color", ["rgb", "bgr", "gray"])
def test_input_types_layouts_and_colours(identity, layout, dtype, model_color):
    frame = noise(10, 20, 3)
    pixels = {"rgb": frame[..., ::-1], "bgr": frame}.get(model_color)
    if pixels is None:
        pixels = np.asarray(Image.fromarray(frame[..., ::-1]).convert("L"))[..., None]
    expected = np.pad(pixels, [(3, 3), (0, 0), (0, 0)], constant_values=114)[None]
    recipe = {"scale": 1}
    if dtype != np.uint8:
        recipe = {"mean": [0.1, 0.2, 0.3][: pixels.shape[2]], "std": [0.5, 2, 3][: pixels.shape[2]]}
        expected = (expected / 255 - recipe["mean"]) / recipe["std"]
    expected = (expected.transpose(0, 3, 1, 2) if layout == "nchw" else expected).astype(dtype)
    engine = identity(
        expected.shape, dtype, resize="letterbox", model_color=model_color, model_layout=layout, **recipe
    )
    actual = engine.predict(frame, pixel_format="bgr").outputs["y"]
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, expected, rtol=2**-10 if dtype == np.float16 else 0, atol=1e-6)


def test_a_fixed_batch_takes_one_frame(identity):
    frame = noise(8, 8, 3)
    batch = identity((4, 3, 8, 8), scale=1).predict(frame).outputs["y"]
    np.testing.assert_array_equal(batch, np.stack([frame.transpose(2, 0, 1)] * 4))


def test_free_sizes_use_the_tuned_shape(identity):
    engine = identity(("n", 3, "h", "w"), resize="letterbox", scale=255, shape={"x": [2, 3, 24, 40]})
    assert engine.predict(noise(100, 100, 3)).outputs["y"].shape[2:] == (24, 40)


def test_an_engine_without_a_recipe_says_which_flags_to_give(identity):
    with pytest.raises(ingot.InputError, match=r"(?s)--resize.*--mean.*--std.*--task.*ImageNet.*YOLO"):
        identity((1, 3, 8, 8)).predict(noise(8, 8, 3))


def test_one_frame_for_each_input(identity):
    with pytest.raises(ingot.InputError, match="one frame for each input"):
        identity((1, 3, 8, 8), scale=1).predict([noise(8, 8, 3)] * 2)
