"""Where `ingot run` puts each source's results, its COCO ids, and what becomes of an earlier run's files."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from tests.support.results import contents, film, gauge_model, labelled_width, paint, width_for


@pytest.fixture(scope="module")
def engine(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    command("build", gauge_model(folder / "m.onnx"), "--effort", 0, cwd=folder)
    return folder / "m.ingot"


@pytest.fixture(scope="module")
def _video(command):
    if not json.loads(command("doctor", "--json").stdout)["video"]:
        pytest.skip("this build has no video")


@pytest.fixture
def run(command, engine, tmp_path):
    return lambda line, **options: command("run", engine, *line.split(), cwd=tmp_path, **options)


def coco_ids(run, tmp_path, sources):
    run(sources + " --save-coco c.json")
    return [(item["file_name"], item["image_id"]) for item in json.loads((tmp_path / "c.json").read_text())]


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        ("a/1.png b/2.png", {"a/1.png": "1", "b/2.png": "2"}),
        ("a/1.png ./b/1.png c/2.png", {"a/1.png": "a/1", "b/1.png": "b/1", "c/2.png": "2"}),
        ("a b/", {"a/1.png": "a/1", "a/2.png": "a/2", "b/1.png": "b/1"}),
        ("x/a/im x/b/im", {"x/a/im/1.png": "a/im/1", "x/b/im/1.png": "b/im/1"}),
        ("cam1 cam10", {"cam1/1.png": "cam1/1", "cam10/1.png": "cam10/1"}),
        ("1.png a/../a/1.png", {"1.png": "1", "a/1.png": "a/1"}),
        ("a", {"a/1.bmp": "1.bmp", "a/1.png": "1.png", "a/2.png": "2"}),
        ("a", {"a/1.png": "1", "a/x/1.png": "x/1", "a/y/z/1.png": "y/z/1"}),
    ],
)
def test_each_source_has_results_of_its_own_in_any_order(run, tmp_path, given, labels):
    levels = {source: 40 + 60 * i for i, source in enumerate(labels)}
    for source, level in levels.items():
        paint(tmp_path / source, level)
    for order in (given.split(), given.split()[::-1]):
        run(" ".join(order) + " --save-labels L --draw D")
        assert set(contents(tmp_path / "L")) == {stem + ".txt" for stem in labels.values()}
        assert len(contents(tmp_path / "D")) == len(labels)
        for source, stem in labels.items():
            assert labelled_width(tmp_path / f"L/{stem}.txt") == pytest.approx(
                width_for(levels[source]), abs=1e-3
            )
            with Image.open(tmp_path / "D" / (stem.removesuffix(".png") + ".png")) as drawing:
                assert drawing.getpixel((31, 31)) == (levels[source],) * 3


def test_coco_ids_are_the_files_numbers_unless_two_are_equal(run, tmp_path):
    expected = {
        "a/000000000139.jpg": 139,
        "a/001.jpg": "a/001.jpg",
        "a/1.jpg": "a/1.jpg",
        "a/1.png": "a/1.png",
        "a/street.jpg": "street",
        "b/0.jpg": 0,
        "b/1.jpg": "b/1.jpg",
    }
    for name in expected:
        paint(tmp_path / name)
    assert dict(coco_ids(run, tmp_path, "a b")) == expected
    assert coco_ids(run, tmp_path, "a/001.jpg") == [("a/001.jpg", 1)]


def test_coco_ids_of_a_file_given_twice_and_of_names_that_are_not_utf8(run, tmp_path):
    for name in (b"a/\xe8.png", b"a/\xe9.png", b"1.png"):
        paint(tmp_path / os.fsdecode(name))
    assert len({image_id for _, image_id in coco_ids(run, tmp_path, "a 1.png 1.png")}) == 4


@pytest.mark.usefixtures("_video")
def test_coco_ids_of_frames(run, tmp_path):
    film(tmp_path / "gate.mp4", 2), film(tmp_path / "yard.mp4", 2), paint(tmp_path / "1.png")
    assert coco_ids(run, tmp_path, "gate.mp4") == [("gate.mp4", 0), ("gate.mp4", 1)]
    frames = {(name, f"{name}/{frame}") for name in ("gate.mp4", "yard.mp4") for frame in range(2)}
    assert set(coco_ids(run, tmp_path, "gate.mp4 yard.mp4")) == frames
    assert {image_id for _, image_id in coco_ids(run, tmp_path, "gate.mp4 1.png")} == {
        1,
        "gate.mp4/0",
        "gate.mp4/1",
    }


@pytest.mark.usefixtures("_video")
def test_a_video_beside_a_folder_of_its_frames(run, tmp_path):
    film(tmp_path / "in/gate.mp4", 1), paint(tmp_path / "in/gate/000000.png")
    run("in --save-labels L")
    assert set(contents(tmp_path / "L")) == {"gate.mp4/000000.txt", "gate/000000.txt"}


@pytest.mark.usefixtures("_video")
def test_a_shorter_video_leaves_no_frames_of_a_longer_one(run, tmp_path):
    film(tmp_path / "a/gate.mp4", 5), film(tmp_path / "gate.mp4", 2, 200)
    run("a/gate.mp4 --save-labels L")
    (tmp_path / "L/gate/classes.txt").write_text("bar\n")
    run("gate.mp4 --save-labels L")
    assert set(contents(tmp_path / "L/gate")) == {"000000.txt", "000001.txt", "classes.txt"}

    run("a/gate.mp4 --save-labels L")
    (tmp_path / "L/gate/000004.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    before = contents(tmp_path / "L")
    assert "000004.txt has been changed" in run("gate.mp4 --save-labels L", status=2).stderr
    assert contents(tmp_path / "L") == before
    run("gate.mp4 --save-labels L --force")
    assert set(contents(tmp_path / "L/gate")) == {"000000.txt", "000001.txt", "classes.txt"}


def test_no_result_of_an_earlier_run_stays_or_fills_a_gap(run, tmp_path):
    for number in range(5):
        paint(tmp_path / f"in/{number}.png", 50 * number)
    run("in --output-dir out")
    before = contents(tmp_path / "out")
    run("absent.png --output-dir out", status=1)
    assert contents(tmp_path / "out") == before

    run("in/4.png absent.png in/3.png --output-dir out", status=1)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"Result_0", "Result_2"}
    assert np.fromfile(tmp_path / "out/Result_0/y.raw", np.float32)[2] == pytest.approx(
        width_for(200), abs=1e-3
    )

    (tmp_path / "out/Result_7").mkdir()
    (tmp_path / "out/Result_7/y.raw").write_text("from a device")
    assert "Result_7/y.raw" in run("in/4.png --output-dir out", status=2).stderr
    assert len(contents(tmp_path / "out")) == 3


@pytest.mark.parametrize(
    ("draw", "drawings"), [("p", {"x.png", "y-2.png"}), ("p/out", {"out/x.png", "out/y.png"})]
)
def test_drawings_among_the_sources_are_not_drawn_on_again(run, tmp_path, draw, drawings):
    paint(tmp_path / "p/x.bmp"), paint(tmp_path / "p/y.png")
    sources = contents(tmp_path / "p")
    run(f"p --draw {draw}")
    first = contents(tmp_path / "p")
    process = run(f"p --draw {draw} --json")
    assert [json.loads(line)["source"] for line in process.stdout.splitlines()] == ["p/x.bmp", "p/y.png"]
    assert "left out 2" in process.stderr
    assert contents(tmp_path / "p") == first == sources | {name: first[name] for name in drawings}

    named = min(drawings)
    assert "earlier --draw" in run(f"p/{named} --draw {draw}").stderr
    assert contents(tmp_path / "p")[named] == first[named]


def test_a_drawing_does_not_take_the_place_of_another_picture(run, tmp_path):
    paint(tmp_path / "p/x.bmp"), paint(tmp_path / "p/x.png", 200)
    before = contents(tmp_path)
    assert "p/x.png exists" in run("p/x.bmp --draw p", status=2).stderr
    assert contents(tmp_path) == before
