"""What a build makes of its options and of a model's metadata: shapes, recipes, names, and .pt files."""

import json
import sys

import numpy as np
import pytest
from onnx.helper import make_node

from tests.support import random_array, save_model

FREE = ["batch", 3, "height", "width"]


def identities(path, inputs, **options):
    nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in inputs]
    return save_model(path / "m.onnx", nodes, inputs, [f"{name}_out" for name in inputs], **options)


def classifier(path, **options):
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["y"])]
    return save_model(path / "m.onnx", nodes, {"x": FREE}, ["y"], **options)


@pytest.fixture
def built(command, tmp_path):
    """Builds a model, and returns what `inspect` reads back from the engine file."""

    def build(model, *options):
        command("build", model, "-o", tmp_path / "m.ingot", "--effort", 0, *options)
        return json.loads(command("inspect", tmp_path / "m.ingot", "--json").stdout)

    return build


def range_of(port):
    return " ".join(
        "x".join(str(size).replace("None", "?") for size in port[f"{bound}_shape"])
        for bound in ["min", "opt", "max"]
    )


# ---- Shapes ----


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "1x3x1x1 1x3x224x224 ?x3x?x?"),
        ("--shape 2x3x8x9", "2x3x8x9 2x3x8x9 2x3x8x9"),
        ("--shape x=?x3x8x?", "1x3x8x1 1x3x8x224 ?x3x8x?"),
        ("--imgsz 48", "1x3x48x48 1x3x48x48 ?x3x48x48"),
        ("--imgsz 32x48 --batch 4", "4x3x32x48 4x3x32x48 4x3x32x48"),
        ("--imgsz 8 --batch 2,6", "2x3x8x8 6x3x8x8 6x3x8x8"),
        ("--imgsz 8 --batch 1,4,8", "1x3x8x8 4x3x8x8 8x3x8x8"),
        ("--imgsz 8 --max-shape 2x3x16x32", "1x3x8x8 1x3x8x8 2x3x16x32"),
        ("--max-shape 2x3x16x320", "1x3x1x1 1x3x16x224 2x3x16x320"),
        ("--min-shape 0x3x4x300", "0x3x4x300 1x3x224x300 ?x3x?x?"),
    ],
)
def test_shape_ranges(built, tmp_path, options, expected):
    [port] = built(identities(tmp_path, {"x": FREE}), *options.split())["inputs"]
    assert range_of(port) == expected
    assert port["shape"] == [
        a if a == b else None for a, b in zip(port["min_shape"], port["max_shape"], strict=True)
    ]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--shape 1x4x8x8", 1, "fixed at ?x3x8x?"),
        ("--max-shape 1x3x9x9", 1, "--max-shape asks for 9 on axis 2"),
        ("--imgsz 16", 1, "--imgsz asks for 16"),
        ("--shape 3x8x8", 1, "has 3 axes"),
        ("--shape y=1x3x8x8", 2, "no input 'y'; the model has 'x'"),
        ("--shape 1x3x8x8 --batch 2", 2, "--shape and --batch disagree"),
        ("--batch 4,2,8", 2, "must rise"),
        ("--batch 8,4", 2, "must rise"),
        ("--shape 1x3x8x8 --max-shape 1x3x8x7", 2, "must rise"),
        ("--min-shape 3x3x8x8 --max-shape 2x3x8x8", 2, "must rise"),
        ("--batch 1,2,3,4", 2, "MIN,OPT,MAX"),
        ("--shape 2000000000x3x8x2000000000", 1, "input 'x'"),
    ],
)
def test_shape_errors(command, tmp_path, options, status, message):
    model = identities(tmp_path, {"x": ["n", 3, 8, "w"]})
    assert message in command("build", model, *options.split(), status=status, cwd=tmp_path).stderr


def test_several_inputs(command, built, tmp_path):
    inputs = {"image": ["batch", "h", "w", 3], "state": ["batch", 5], "points": ["count", 2], "scale": [2]}
    model = identities(tmp_path, inputs)
    ranges = [range_of(port) for port in built(model, "--batch", "1,2", "--imgsz", "4x6")["inputs"]]
    assert ranges == ["1x4x6x3 2x4x6x3 2x4x6x3", "1x5 2x5 2x5", "1x2 1x2 ?x2", "2 2 2"]
    assert built(model, "--shape", "state=7x5")["inputs"][0]["shape"] == [7, None, None, 3]
    assert "say which input" in command("inspect", model, "--shape", "7x5", status=2).stderr


def test_one_name_for_every_free_size_ties_nothing(built, tmp_path):
    model = identities(tmp_path, {"x": ["dynamic", 3, "dynamic", "dynamic"]})
    assert built(model, "--batch", 1)["inputs"][0]["shape"] == [1, 3, None, None]
    assert built(model, "--imgsz", "9x11")["inputs"][0]["shape"] == [None, 3, 9, 11]


def test_an_input_of_unknown_rank_takes_it_from_the_options(command, built, tmp_path):
    model = identities(tmp_path, {"x": None})
    assert "give --shape x=" in command("build", model, status=1, cwd=tmp_path).stderr
    assert built(model, "--shape", "?x3x?x?", "--imgsz", 8)["inputs"][0]["shape"] == [None, 3, 8, 8]


def test_a_guess_that_fails_says_what_to_give_and_does_not_stop_a_run(command, tmp_path):
    nodes = [make_node("Flatten", ["x"], ["f"]), make_node("MatMul", ["f", "w"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": FREE}, ["y"], {"w": random_array(3 * 5 * 5, 2)})
    error = command("build", model, status=1, cwd=tmp_path).stderr
    assert "1x3x224x224 was a guess" in error
    assert "--shape" in error
    assert "--shape" in command("inspect", model).stderr
    np.save(tmp_path / "x.npy", random_array(1, 3, 5, 5))
    assert "1x2" in command("run", model, tmp_path / "x.npy").stdout


def test_sizes_outside_the_range(command, built, tmp_path):
    built(identities(tmp_path, {"x": ["n", 4]}), "--batch", "2,3,5")
    assert "takes 2 to 5" in command("bench", tmp_path / "m.ingot", "--batch", 6, status=1).stderr
    np.save(tmp_path / "x.npy", random_array(6, 4))
    assert "5x4" in command("run", tmp_path / "m.ingot", tmp_path / "x.npy", status=1).stderr


def test_a_size_that_the_build_fixed_points_to_the_build(command, built, tmp_path):
    built(identities(tmp_path, {"x": FREE}), "--imgsz", 8)
    assert "`ingot build`" in command("bench", tmp_path / "m.ingot", "--imgsz", 16, status=1).stderr


def test_each_item_of_a_yolo_batch_gets_the_bits_it_gets_alone(command, data, tmp_path):
    engine, model = tmp_path / "y.ingot", data / "models/yolo11n_dynamic.onnx"
    assert "stride, 32; use 512" in command("build", model, "-o", engine, "--imgsz", 500, status=1).stderr
    command("build", model, "-o", engine, "--imgsz", 480, "--batch", "1,4,8", "--effort", 1)

    def run(images, status=0):
        np.save(tmp_path / "x.npy", images)
        command("run", engine, tmp_path / "x.npy", "--save", tmp_path / "y.npy", status=status)
        return np.load(tmp_path / "y.npy")

    images = np.random.default_rng(0).random((9, 3, 480, 480), np.float32)
    alone = np.concatenate([run(image[None]) for image in images[:8]])
    assert len({item.tobytes() for item in alone}) == 8
    for batch in range(2, 9):
        assert run(images[:batch]).tobytes() == alone[:batch].tobytes()
    run(images, status=1)


# ---- Recipes ----


def test_unknown_preprocessing_gets_no_recipe(built, tmp_path):
    result = built(classifier(tmp_path))
    assert (result["inputs"][0]["recipe"], result["task"]) == (None, "none")


def test_recipe_options_reach_images_and_prefixes_win(built, tmp_path):
    inputs = {
        "a": [1, 3, 8, 8],
        "b": np.zeros((1, 8, 8, 1), np.uint8),
        "grid": [1, 8, 8, 2],
        "history": [1, 8, 6],
    }
    options = "--scale a=1 --mean a=1,2,3 --mean 0 --resize letterbox --resize b=CROP"
    options += " --pad-align a=top-left --model-color a=bgr"
    a, b, *rest = (port["recipe"] for port in built(identities(tmp_path, inputs), *options.split())["inputs"])
    expected = {
        "mean": [1, 2, 3],
        "resize": "letterbox",
        "pad_align": "top-left",
        "model_color": "bgr",
        "scale": 1,
    }
    assert a.items() >= expected.items()
    expected = {"resize": "crop", "interpolation": "antialias", "model_color": "gray", "model_layout": "nhwc"}
    assert b.items() >= expected.items()
    assert (b["mean"][0], b["scale"], rest) == (0, 1, [None, None])


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([1, 3, 8, 8], "--mean 1,2", "mean"),
        ([1, 3, 8, 8], "--model-color gray --scale 255", "input 'x'"),
        ([1, 3, 8, 8], "--crop-ratio 0.9 --scale 255", "--resize crop"),
        ([1, 3, 8, 8], "--pad-value 0 --scale 255", "--resize letterbox"),
        ([1, 3, 8, 8], "--task detect --scale 255", "1x3x8x8"),
        ([1, 3, 8, 8], "--names absent.txt", "--task"),
        ([1, 10], "--mean 0.5", "image inputs"),
        ([1, 10], "--mean x=0.5", "input 'x'"),
    ],
)
def test_options_that_do_not_fit_the_model(command, tmp_path, shape, options, message):
    assert (
        message in command("inspect", identities(tmp_path, {"x": shape}), *options.split(), status=2).stderr
    )


# ---- Metadata and names ----


def ultralytics(names, task="classify"):
    return {"author": "Ultralytics", "task": task, "stride": "1", "imgsz": "[40, 56]", "names": names}


@pytest.mark.parametrize("spell", [repr, ascii, json.dumps])
def test_metadata_gives_size_task_recipe_and_names(built, tmp_path, spell):
    names = {2: "potter's wheel", 0: "a \"b\", 'c': {d}\\", 1: "猫\t\x07é\U0001f408"}
    result = built(classifier(tmp_path, metadata=ultralytics(spell(names))))
    assert (result["task"], result["names"]) == ("classify", [names[0], names[1], names[2]])
    assert result["inputs"][0]["opt_shape"] == [1, 3, 40, 56]
    assert result["inputs"][0]["recipe"]["resize"] == "crop"


@pytest.mark.parametrize("kind", [list, tuple])
def test_names_in_metadata_may_be_a_sequence(built, tmp_path, kind):
    names = ["(a): b # c", "C:\\new\\", "007\xa0\u200b"]
    assert built(classifier(tmp_path, metadata=ultralytics(repr(kind(names)))))["names"] == names


@pytest.mark.parametrize(
    "metadata", [ultralytics("{0: 'cut"), ultralytics("{0: 'a', 7: 'b'}"), ultralytics("['a']", "detect")]
)
def test_metadata_that_does_not_fit_is_a_warning(command, tmp_path, metadata):
    process = command("inspect", classifier(tmp_path, metadata=metadata), "--json")
    assert "warning" in process.stderr
    assert json.loads(process.stdout)["names"] == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.txt", "red, warm\nno\nblé".encode()),
        ("n.txt", "\ufeff red, warm \r\n\r\nno\r\nblé\r\n\r\n".encode()),
        ("n.names", "red, warm\rno\rblé\r".encode("utf-16")),
        ("n.txt", "\ufeffred, warm\r\nno\r\nblé".encode("utf-16-be")),
        ("n.txt", b"{0:'red, warm',\t1:\"no\",\r\n2:'bl\\xe9',}"),
        ("n.txt", "{0: 'red, warm',\n 1: 'no',\n 2: 'blé'}\n".encode()),
        ("n.json", b'["red, warm", "no", "bl\\u00e9"]'),
        ("n.JSON", '{"depth": 3, "id2label": {"2": "blé", "0": "red, warm", "1": "no"}}'.encode()),
        (
            "n.yaml",
            "path: x\nnames:\n  0: red, warm # first\n  1: no\n  2: blé\ndownload: |\n  a: b\n".encode(),
        ),
        ("n.yml", "\ufeffnc: 3\r\nnames: ['red, warm', no,\r\n  blé]\r\n".encode()),
    ],
)
def test_names_files(built, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    result = built(
        classifier(tmp_path), "--task", "classify", "--scale", 255, "--imgsz", 8, "--names", tmp_path / name
    )
    assert result["names"] == ["red, warm", "no", "blé"]


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("n.txt", b"a\nb\nbl\xe9\n", 1, "line 3 is not in UTF-8"),
        ("n.txt", b"\n \n", 1, "no class names"),
        ("n.txt", "a\nb\nc".encode("utf-16-le"), 1, "not a text file"),
        ("n.txt", b"{0: 'a', 1: 'b, 2: 'c'}", 1, "not a Python list or dict"),
        ("n.yaml", b"names:\n  0: a\n  1: b\n  1: c\n", 1, "line 4 gives a key twice"),
        ("n.txt", b"a\0b", 1, "not a text file"),
        ("n.txt", b"a\nb\n", 2, "1x3"),
        ("n.json", b'{"0": "a", "1": "b", "3": "c"}', 1, "class 2 has no name"),
        ("n.yaml", b"path: x\n", 1, "not a class number"),
        ("n.yaml", b"names: [a, b\n", 1, "is not YAML"),
    ],
)
def test_faulty_names_files(command, tmp_path, name, content, status, message):
    (tmp_path / name).write_bytes(content)
    line = [
        "build",
        classifier(tmp_path),
        "--effort",
        0,
        "--task",
        "classify",
        "--scale",
        255,
        "--imgsz",
        8,
        "--names",
        name,
    ]
    assert message in command(*line, status=status, cwd=tmp_path).stderr


# ---- .pt files ----


def test_a_pt_file_without_ultralytics(command, tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    for python in (bare, tmp_path / "absent"):
        error = command("build", "yolo11n.pt", "--python", python, status=1, cwd=tmp_path).stderr
        assert "pip install ultralytics" in error
    assert list(tmp_path.iterdir()) == [bare]


@pytest.mark.slow
def test_a_pt_file_is_exported_through_ultralytics(command, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    folder = tmp_path / "a b; $(c)"
    folder.mkdir()
    pytest.importorskip("ultralytics").YOLO("yolo11n.yaml").save(folder / "mine.pt")
    (folder / "mine.onnx").write_text("the user's own")

    line = ["build", "mine.pt", "--imgsz", 96, "--batch", "1,4,8", "--effort", 0, "--python", sys.executable]
    process = command(*line, "--json", cwd=folder)
    result = json.loads(process.stdout)
    assert (result["engine"], result["model"], result["task"]) == ("mine.ingot", "mine-2.onnx", "detect")
    assert range_of(result["inputs"][0]) == "1x3x96x96 4x3x96x96 8x3x96x96"
    assert "mine-2.onnx" in process.stderr
    assert (folder / "mine.onnx").read_text() == "the user's own"
    assert {path.name for path in folder.iterdir()} == {"mine.pt", "mine.onnx", "mine-2.onnx", "mine.ingot"}


def test_a_filter_may_name_methods_that_only_other_processors_have(built, integer_isa, tmp_path):
    tactics = "--tactics=-depthwise8,-winograd16,-direct16,-stem16"
    assert built(identities(tmp_path, {"x": [1, 3, 4, 4]}), tactics)["inputs"][0]["name"] == "x"
