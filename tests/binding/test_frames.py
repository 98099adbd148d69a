"""What `predict` takes a frame to be."""

import base64
import io

import cv2
import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import save_model

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


@pytest.fixture
def load(tmp_path):
    def loaded(names="x", **options):
        nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in names]
        inputs, outputs = dict.fromkeys(names, (1, 48, 64, 3)), [f"{name}_out" for name in names]
        return ingot.load(save_model(tmp_path / "m.onnx", nodes, inputs, outputs), scale=1, **options)

    return loaded


def seen(result):
    return result.outputs["x_out"][0]


def encoded(form):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, form)
    return file.getvalue()


def test_an_array_is_in_the_engines_format(load):
    engine, bgr = load(pixel_format="bgr"), RGB[..., ::-1]
    np.testing.assert_array_equal(seen(engine.predict(bgr)), RGB)
    np.testing.assert_array_equal(seen(engine.submit_frame(bgr).result()), RGB)
    np.testing.assert_array_equal(seen(engine.predict(RGB, pixel_format="rgb")), RGB)

    i420 = cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420)
    found = seen(load(pixel_format="i420").predict(i420))
    np.testing.assert_allclose(found, cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420), atol=1)


def test_each_input_has_its_own_format(load):
    engine = load("xz", pixel_format={"z": "bgr"})
    assert [port.pixel_format for port in engine.inputs] == ["rgb", "bgr"]
    for pixels in engine.predict([RGB, RGB[..., ::-1]]).outputs.values():
        np.testing.assert_array_equal(pixels[0], RGB)


@pytest.mark.parametrize("pixel_format", ["bgr", "nv12"])
def test_files_and_pillow_images_know_their_own(load, tmp_path, pixel_format):
    engine = load(pixel_format=pixel_format)
    (path := tmp_path / "é.png").write_bytes(encoded("PNG"))
    for picture in (Image.fromarray(RGB), path, bytes(path)):
        np.testing.assert_array_equal(seen(engine.predict(picture)), RGB)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP"])
def test_a_files_bytes_are_decoded(load, form, kind):
    contents = encoded(form)
    np.testing.assert_array_equal(seen(load().predict(kind(contents))), Image.open(io.BytesIO(contents)))


def test_no_error_quotes_a_whole_file_or_array(load):
    engine, jpeg = load(), encoded("JPEG")
    calls = [
        lambda: engine.predict(b""),
        lambda: engine.predict(jpeg[:200]),
        lambda: engine.predict(jpeg[9:]),
        lambda: engine.predict(base64.b64encode(encoded("PNG")).decode()),
        lambda: engine.predict(RGB.tolist()),
        lambda: engine.predict(RGB, conf=RGB.tolist()),
        lambda: engine.predict(RGB, classes=RGB.tolist()),
        lambda: engine.predict(RGB, pixel_format=RGB),
        lambda: engine.run(jpeg),
        lambda: engine.save(jpeg),
        lambda: ingot.load(jpeg),
        lambda: ingot.inspect(jpeg),
    ]
    for call in calls:
        with pytest.raises(ingot.IngotError) as failure:
            call()
        assert len(str(failure.value)) < 250
