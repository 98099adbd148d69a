"""ingot.ray on a real Ray, which runs on this machine's loopback address."""

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import save_model
from tests.support.images import as_pillow_shows, picture
from tests.support.ray_cluster import local_ray

ray = pytest.importorskip("ray")
predict = pytest.importorskip("ingot.ray").predict


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    with local_ray(cpus=3):
        yield


@pytest.fixture
def images(tmp_path):
    """Of several sizes, in colour, grey and with alpha. The first is black."""
    generator = np.random.default_rng(0)
    (tmp_path / "images").mkdir()
    for i in range(12):
        pixels = generator.integers(0, 1 + 20 * i, (20 + i, 40 - i, 3), np.uint8)
        Image.fromarray(pixels).convert(["RGB", "L", "RGBA"][i % 3]).save(tmp_path / f"images/{i:02}.png")
    return sorted(map(str, (tmp_path / "images").iterdir()))


@pytest.fixture
def model(tmp_path):
    """A YOLO head whose two scores follow the image's brightness."""
    boxes, scores = np.zeros((2, 1, 6, 84), np.float32)
    boxes[0, :4, :2] = [[20, 50], [30, 30], [10, 8], [20, 8]]
    scores[0, 4, 0], scores[0, 5, 1] = 2, 1
    nodes = [
        make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        make_node("Mul", ["scores", "mean"], ["scaled"]),
        make_node("Add", ["boxes", "scaled"], ["head"]),
    ]
    weights = {"boxes": boxes, "scores": scores}
    return save_model(tmp_path / "yolo.onnx", nodes, {"images": (1, 3, 64, 64)}, ["head"], weights)


@pytest.mark.slow
def test_a_pool_of_actors_finds_what_the_engine_finds_here(model, images):
    engine = ingot.load(model, task="detect", head="yolov8", scale=255)
    model.unlink()  # the engine itself travels
    dataset = ray.data.read_images(images, include_paths=True, override_num_blocks=2)
    rows = predict(engine, dataset, actors=2, batch_size=3, conf=0.2).take_all()
    assert sorted(row["path"] for row in rows) == images
    assert {len(row["detections"]) for row in rows} == {0, 1, 2}
    for row in rows:
        assert set(row) == {"path", "detections"}
        assert row["detections"] == [
            {"class": found.class_id, "label": found.label, "score": found.score, "box": list(found.box)}
            for found in engine.predict(row["path"], conf=0.2).detections
        ]


def test_paths_in_and_raw_outputs_out(model, images, tmp_path):
    ingot.build(model, tmp_path / "raw.ingot", scale=255, effort=0)
    dataset = ray.data.from_items([{"file": path} for path in images], override_num_blocks=1)
    rows = predict(tmp_path / "raw.ingot", dataset, column="file").take_all()
    engine = ingot.load(tmp_path / "raw.ingot")
    assert sorted(row["file"] for row in rows) == images
    for row in rows:
        np.testing.assert_array_equal(row["head"], engine.predict(row["file"]).outputs["head"])


@pytest.mark.slow
def test_palettes_inks_transparency_and_turns_survive(model, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    (tmp_path / "rare").mkdir()
    for name, mode in {"p.png": "P", "c.jpg": "CMYK", "a.png": "RGBA", "g.png": "L"}.items():
        picture(mode).save(tmp_path / "rare" / name)
    picture().save(tmp_path / "rare/turned.jpg", exif=exif)
    engine, folder = ingot.load(model, resize="letterbox", scale=255), str(tmp_path / "rare")
    for column, reader in {"image": ray.data.read_images, "bytes": ray.data.read_binary_files}.items():
        dataset = reader(folder, include_paths=True, override_num_blocks=1)
        rows = predict(engine, dataset, column=column, actors=1).take_all()
        assert len(rows) == 5
        for row in rows:
            np.testing.assert_array_equal(
                row["head"], engine.predict(as_pillow_shows(row["path"])).outputs["head"]
            )
    with pytest.raises(Exception, match=r"CMYK.*include_paths=True"):
        predict(engine, ray.data.read_images(folder, override_num_blocks=1), actors=1).take_all()
