"""An input whose size follows the picture's."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import save_model


def noise(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize(
    ("shape", "options", "sizes"),
    [
        (("h", "w"), {}, {(37, 53): (37, 53), (1, 1): (1, 1)}),
        (("h", "w"), {"shorter_side": 80, "longer_side": 133}, {(48, 64): (80, 106), (90, 30): (133, 44)}),
        (("h", "w"), {"longer_side": 96, "multiple": 32}, {(48, 64): (64, 96), (2, 300): (32, 96)}),
        (("h", "w"), {"shorter_side": 60, "multiple": 32}, {(48, 96): (32, 64)}),
        (("h", "w"), {"multiple": 32, "rounding": "up"}, {(33, 64): (64, 64)}),
        (("h", "w"), {"closer_side": 40}, {(80, 160): (40, 80), (10, 20): (20, 40)}),
        (
            ("h", "w"),
            {"min_shape": "1x3x16x16", "max_shape": "1x3x64x64"},
            {(4, 8): (16, 32), (100, 200): (32, 64)},
        ),
        ((48, "w"), {"max_shape": "1x3x48x320"}, {(24, 50): (48, 100), (10, 100): (48, 320)}),
        ((48, "w"), {"longer_side": 320}, {(24, 50): (48, 100), (10, 100): (48, 320)}),
    ],
)
def test_each_picture_gets_its_own_size(tmp_path, shape, options, sizes):
    model = save_model(
        tmp_path / "m.onnx", [make_node("Identity", ["x"], ["y"])], {"x": [1, 3, *shape]}, ["y"]
    )
    ingot.build(model, tmp_path / "m.ingot", resize="fit", recipe="raw", effort=0, **options)
    engine = ingot.load(tmp_path / "m.ingot")
    for size, (height, width) in sizes.items():
        expected = Image.fromarray(noise(*size)).resize((width, height), Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(
            engine.predict(noise(*size)).outputs["y"][0].transpose(1, 2, 0), expected
        )


@pytest.mark.parametrize(("size", "box"), [((200, 400), (40, 80, 120, 160)), ((50, 25), (5, 10, 15, 20))])
def test_boxes_come_back_in_the_pictures_pixels(tmp_path, size, box):
    """The longer side becomes 100: in an engine, in `decode`, and through a sidecar's range."""
    rows = np.zeros((1, 300, 6), np.float32)
    rows[0, 0] = [10, 20, 30, 40, 0.9, 0]
    nodes = [make_node("ReduceMax", ["x"], ["zero"], keepdims=0), make_node("Add", ["rows", "zero"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, "h", "w"]}, ["y"], {"rows": rows})
    described = {"task": "detect", "head": "end-to-end", "resize": "fit", "scale": 255}
    result = ingot.load(model, longer_side=100, **described).predict(np.zeros((*size, 3), np.uint8))

    vendor = {"target": "tensorrt", "prepare_only": True, "max_shape": "1x3x100x100", "shorter_side": 90}
    ingot.build(model, tmp_path / "m.engine", **vendor, **described)
    [sidecar] = tmp_path.glob("*.bundle/model.engine.json")
    assert json.loads(sidecar.read_text())["decoding"]["max_imgsz"] == [100, 100]
    for found in (
        result,
        ingot.decode([rows], size, longer_side=100, **described),
        ingot.decode([rows], size, sidecar=sidecar),
    ):
        assert [each.box for each in found.detections] == [pytest.approx(box)]
