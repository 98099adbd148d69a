"""A model's own file as its recipe. The expected inputs are made with Pillow, as the file says."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image, ImageOps

import ingot
from tests.support import onnx_runtime, save_model

NEAREST, BILINEAR, BICUBIC = Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
IMAGENET = {"image_mean": MEAN.tolist(), "image_std": STD.tolist()}
TIMM = {"input_size": [3, 28, 28], "mean": MEAN.tolist(), "std": STD.tolist(), "interpolation": "bicubic"}
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 89, 3), np.uint8))


def resized(height, width, resample):
    return np.asarray(PHOTO.resize((width, height), resample))


def standardized(pixels):
    return (pixels / 255 - MEAN) / STD


def padded(values, size):
    return np.pad(values, [(0, size - values.shape[0]), (0, size - values.shape[1]), (0, 0)])


def of_class(name, **settings):
    return {"image_processor_type": f"{name}ImageProcessor", **settings}


FILES = {
    "a lone size": (
        {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": 32},
        resized(32, 32, BILINEAR) / 127.5 - 1,
    ),
    "the class's defaults": (
        of_class("ViT", size={"height": 20, "width": 24}),
        resized(20, 24, BILINEAR) / 127.5 - 1,
    ),
    "crop_pct": (
        {
            "feature_extractor_type": "ConvNextFeatureExtractor",
            "size": 28,
            "crop_pct": 0.875,
            "resample": 3,
            **IMAGENET,
        },
        standardized(resized(32, 47, BICUBIC)[2:30, 9:37]),
    ),
    "a large ConvNeXt": (
        of_class("ConvNext", size={"shortest_edge": 384}, crop_pct=0.875, **IMAGENET),
        standardized(resized(384, 384, BILINEAR)),
    ),
    "shorter side and crop": (
        of_class("Bit", size={"shortest_edge": 29}, crop_size={"height": 28, "width": 28}, **IMAGENET),
        standardized(resized(29, 43, BICUBIC)[:28, 7:35]),
    ),
    "square and crop": (
        of_class("DeiT", size=32, crop_size=28, **IMAGENET),
        standardized(resized(32, 32, BICUBIC)[2:30, 2:30]),
    ),
    "flipped channels": (
        of_class("MobileViT", size=32, crop_size=32),
        resized(32, 47, BILINEAR)[:, 7:39, ::-1] / 255,
    ),
    "include_top": (
        of_class("EfficientNet", size=28, resample=0, include_top=True, **IMAGENET),
        standardized(resized(28, 28, NEAREST)) / STD,
    ),
    "an offset": (
        of_class(
            "EfficientNet",
            size=28,
            rescale_factor=1 / 127.5,
            rescale_offset=True,
            do_normalize=False,
            include_top=False,
        ),
        resized(28, 28, NEAREST) / 127.5 - 1,
    ),
    "no normalizing": (
        of_class("RTDetr", size={"height": 32, "width": 32}, **IMAGENET),
        resized(32, 32, BILINEAR) / 255,
    ),
    "nothing at all": ({"do_resize": False, "do_rescale": False, "do_normalize": False}, np.asarray(PHOTO)),
    "two limits": (
        of_class(
            "Detr", size={"shortest_edge": 80, "longest_edge": 133}, do_pad=True, format="coco_detection"
        ),
        standardized(resized(80, 118, BILINEAR)),
    ),
    "max_size": (of_class("Detr", size=80, max_size=100), standardized(resized(67, 100, BILINEAR))),
    "multiples above": (
        of_class("Mask2Former", size={"shortest_edge": 70}),
        standardized(resized(96, 128, BILINEAR)),
    ),
    "multiples below": (of_class("GLPN", size_divisor=16), resized(48, 80, BILINEAR) / 255),
    "keep_aspect_ratio": (
        of_class(
            "DPT", size={"height": 42, "width": 42}, keep_aspect_ratio=True, ensure_multiple_of=14, **IMAGENET
        ),
        standardized(resized(42, 56, BICUBIC)),
    ),
    "pad_size": (
        of_class("Sam", size={"longest_edge": 64}, pad_size={"height": 64, "width": 64}),
        padded(standardized(resized(43, 64, BILINEAR)), 64),
    ),
    "timm": (
        {"architecture": "resnet18", "pretrained_cfg": TIMM | {"crop_pct": 0.875, "crop_mode": "center"}},
        standardized(resized(32, 47, BICUBIC)[2:30, 10:38]),
    ),
    "timm's squash": (
        {"pretrained_cfg": TIMM | {"crop_pct": 0.875, "crop_mode": "squash"}},
        standardized(resized(32, 32, BICUBIC)[2:30, 2:30]),
    ),
    "timm's border": (
        {"pretrained_cfg": TIMM | {"crop_pct": 1.0, "crop_mode": "border"}},
        standardized(
            np.asarray(ImageOps.expand(PHOTO.resize((28, 19), BICUBIC), (0, 4, 0, 5), (124, 116, 104)))
        ),
    ),
}


@pytest.fixture
def model(tmp_path):
    return save_model(
        tmp_path / "m.onnx",
        [make_node("Neg", ["x"], ["n"]), make_node("Neg", ["n"], ["y"])],
        {"x": [1, 3, "h", "w"]},
        ["y"],
    )


@pytest.fixture
def write(tmp_path):
    def written(settings, encoding="utf-8"):
        path = tmp_path / "a=b/preprocessor_config.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(settings, indent=2), encoding)
        return path

    return written


def assert_sees(engine, expected):
    np.testing.assert_allclose(engine.predict(PHOTO).outputs["y"][0].transpose(1, 2, 0), expected, atol=1e-4)


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_what_its_library_does(model, write, tmp_path, name):
    settings, expected = FILES[name]
    ingot.build(model, tmp_path / "m.ingot", recipe=(path := write(settings)), effort=0)
    assert_sees(ingot.load(tmp_path / "m.ingot"), expected)

    path.unlink()
    described = ingot.inspect(tmp_path / "m.ingot")
    assert (
        ingot.build(output=tmp_path / "again.ingot", **described["config"])["inputs"] == described["inputs"]
    )


@pytest.mark.parametrize("name", ["square and crop", "include_top", "two limits", "pad_size"])
def test_an_export_does_the_same(model, write, tmp_path, name):
    options = {"recipe": write(FILES[name][0]), "interpolation": "nearest-exact"}
    ingot.export(model, tmp_path / "e.onnx", with_recipe=True, source_size=(60, 89), **options)
    found = onnx_runtime(tmp_path / "e.onnx")({"x": np.asarray(PHOTO)})["y"]
    assert_sees(ingot.load(model, **options), found[0].transpose(1, 2, 0))


def test_options_override_a_file(model, write):
    path = write(FILES["crop_pct"][0], "utf-16")
    assert_sees(
        ingot.load(model, recipe=path.parent, resize="stretch", imgsz=20),
        standardized(resized(20, 20, BICUBIC)),
    )
    engine = ingot.load(model, recipe=path, crop_ratio=1, std=1, interpolation="antialias")
    assert_sees(engine, resized(28, 41, BILINEAR)[:, 6:34] / 255 - MEAN)


@pytest.mark.parametrize(
    ("settings", "message", "remedy"),
    [
        (
            of_class("ViT", size=32, resample=1),
            "resample asks for the filter 'lanczos'",
            {"interpolation": "bicubic"},
        ),
        (of_class("ViT", size=32, do_thumbnail=True), "does not follow do_thumbnail", {"resize": "stretch"}),
        (
            of_class("Llava", size={"height": 32, "width": 32}, do_pad=True, **IMAGENET),
            "do_pad",
            {"resize": "letterbox"},
        ),
        (
            of_class("Owlv2", size=32, **IMAGENET),
            "how a Owlv2ImageProcessor resizes",
            {"resize": "letterbox"},
        ),
        (of_class("CLIP", size=28, crop_size=32), "this crop_size", {"resize": "crop"}),
        ({"size": 36, "crop_size": 32, **IMAGENET}, "a square or the shorter side", {"resize": "crop"}),
        ({"size": 32, "do_normalize": True}, "no image_mean", {"mean": 0.5, "std": 0.5}),
        ({"size": 32, "do_rescale": False, **IMAGENET}, "write --scale 255", {"scale": 255}),
        ({"pretrained_cfg": TIMM | {"crop_mode": "border"}}, "crop_mode 'border'", {"resize": "letterbox"}),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(model, write, settings, message, remedy):
    with pytest.raises(ingot.OptionError, match=message):
        ingot.load(model, recipe=write(settings))
    assert ingot.load(model, recipe=write(settings), **remedy).inputs[0].shape[2] in (28, 32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architectures": ["ViTModel"], "image_size": 224}, "does not describe preprocessing"),
        ([1, 2], "does not describe preprocessing"),
        (of_class("ViT", size=-3), "size must be in whole pixels"),
        (of_class("ViT", size={"height": 8}), "size must be a height together with a width"),
        (of_class("ViT", size=8, image_mean=[1, 2]), "image_mean must be 1 or 3 numbers"),
        (of_class("ViT", size=8, do_rescale="no"), "do_rescale must be true or false"),
    ],
)
def test_a_faulty_file_is_named(model, write, settings, message):
    with pytest.raises(ingot.IngotError, match=f"preprocessor_config.json: .*{message}"):
        ingot.load(model, recipe=write(settings))


def test_a_size_that_follows_the_picture_needs_a_free_input(model, write):
    with pytest.raises(ingot.OptionError, match=r"config\.json lets the size follow.*--resize letterbox"):
        ingot.load(model, recipe=write(FILES["two limits"][0]), imgsz=64)
