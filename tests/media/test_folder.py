"""A folder accounts for every file, and a file's content decides what it is."""

import json
import os
import shutil
import subprocess
from collections import Counter

import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import save_model

RED, LIME, BLUE = (Image.new("RGB", (32, 32), colour) for colour in ("red", "lime", "blue"))


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """It tells which primary colour a picture has most of."""
    folder = tmp_path_factory.mktemp("engine")
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["f"])]
    model = save_model(
        folder / "m.onnx", [*nodes, make_node("Softmax", ["f"], ["y"])], {"x": [1, 3, 8, 8]}, ["y"]
    )
    (folder / "names.txt").write_text("red\nlime\nblue\n")
    ingot.build(model, folder / "m.ingot", task="classify", scale=255, names=folder / "names.txt", effort=0)
    return folder / "m.ingot"


@pytest.fixture
def photos(tmp_path):
    """Six green pictures, under names that mislead, and much else."""
    folder = tmp_path / "photos"
    for name in ("lime/day2", ".thumbnails", "labels"):
        (folder / name).mkdir(parents=True)
    kinds = {
        "a.jpg": "GIF",
        "b.HEIC": "AVIF",
        "c.jp2": "JPEG2000",
        "d": "QOI",
        "day2/e.mp4": "PNG",
        "f.pcx": "PCX",
    }
    for name, kind in kinds.items():
        LIME.save(folder / "lime" / name, kind)
    RED.save(folder / ".thumbnails/a.png")
    (folder / "._a.jpg").write_bytes(b"\0\5\x16\7" + bytes(99))
    (folder / "notes.pdf").write_bytes(b"%PDF-1.4\0")
    for i in range(20):
        (folder / f"labels/{i}.txt").write_text("BMW\nP1\n")
    os.mkfifo(folder / "pipe.png")
    (folder / "latest").symlink_to("lime/day2")
    (folder / "lime/day2/up").symlink_to("../..")
    return folder


def assert_accounted_for(messages):
    [line] = [line for line in messages.splitlines() if "left out" in line]
    assert "6 files taken, and 26 left out" in line
    for name in ("._a.jpg", ".thumbnails/", "notes.pdf", "pipe.png", "latest/", "day2/up/", "17 more .txt"):
        assert name in line
    assert len(line) < 400


def winners(process):
    rows = map(json.loads, process.stdout.splitlines())
    return [(row["source"], row.get("frame"), row["classes"][0]["label"]) for row in rows]


def test_run(command, engine, photos):
    process = command("run", engine, ".", "--json", cwd=photos)
    names = ["a.jpg", "b.HEIC", "c.jp2", "d", "f.pcx", "day2/e.mp4"]
    assert winners(process) == [(f"./lime/{name}", None, "lime") for name in names]
    assert_accounted_for(process.stderr)


def test_eval(command, engine, photos):
    process = command("eval", engine, "--images", photos, "--json")
    result = json.loads(process.stdout)
    assert (result["image_count"], result["top1_percent"]) == (6, 100)
    assert_accounted_for(process.stderr)


def test_samples(command, engine, photos):
    (photos / "lime/d").rename(photos / "d")  # one that lies directly in it must not hide those below
    process = command("verify", engine, engine.with_suffix(".onnx"), "--data", photos, "--json")
    assert json.loads(process.stdout)["sample_count"] == 6
    assert_accounted_for(process.stderr)


def test_a_second_run_does_not_take_the_drawings_of_the_first(command, engine, photos):
    runs = [command("run", engine, photos, "--draw", photos / "out", "--json") for _ in range(2)]
    assert winners(runs[0]) == winners(runs[1])


def test_videos_and_animations_give_every_frame_whatever_their_names(command, engine, tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")
    for name, kind in {"a.jpg": "GIF", "b.avif": "AVIF"}.items():
        RED.save(tmp_path / name, kind, save_all=True, append_images=[LIME, BLUE], duration=100)
    for name, kind in {"c.dat": "h264", "d.png": "mp4"}.items():
        line = f"ffmpeg -v error -f gif -i a.jpg -pix_fmt yuv420p -f {kind} {name}"
        subprocess.run(line.split(), cwd=tmp_path, check=True)
    process = command("run", engine, tmp_path, "--json")
    assert Counter(row[1:] for row in winners(process)) == {(0, "red"): 4, (1, "lime"): 4, (2, "blue"): 4}
    assert process.stderr == ""


@pytest.mark.parametrize("kind", ["WEBP", "PNG", "TIFF", "GIF", "AVIF"])
def test_frames_and_pages_that_are_left_out_are_counted(command, engine, tmp_path, kind):
    path, message = tmp_path / "a", "/a: only the first of its 3 frames or pages"
    RED.save(path, kind, save_all=True, append_images=[LIME, BLUE])
    with pytest.warns(UserWarning, match=message):
        assert ingot.load(engine).predict(path).classes[0].label == "red"
    if kind not in ("GIF", "AVIF"):
        assert message in command("run", engine, path).stderr
