"""What `ingot run` writes for each task: JSON, YOLO labels and COCO results; and input lists."""

import json

import cv2
import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.support import random_array, save_model

SIDE, ANCHORS = 32, 21
SIZE = np.array([128, 64])  # the image's width and height: four and two times the model's
BOX = [32, 20, 96, 44]


def fixed_head(path, extra, *more_outputs, metadata=None):
    """A YOLOv8 head that ignores its input, and finds one object of the second class, in BOX."""
    table = np.zeros((1, 6 + len(extra), ANCHORS), np.float32)
    table[0, :, 3] = [16, 16, 16, 12, 0, 0.75, *extra]
    weights = {f"w{i}": array for i, array in enumerate([table, *more_outputs])}
    nodes = [make_node("ReduceMin", ["x"], ["zero"], keepdims=0)]
    nodes += [make_node("Add", [name, "zero"], [f"{name}_out"]) for name in weights]
    metadata = {"stride": "32", "names": "{0: 'cat', 1: 'dog'}", **(metadata or {})}
    return save_model(
        path, nodes, {"x": [1, 3, SIDE, SIDE]}, [f"{n}_out" for n in weights], weights, metadata=metadata
    )


def run_every_way(command, model, task, picture=None):
    """The JSON line, the numbers on each line of the YOLO labels, and the COCO results."""
    folder = model.parent
    (picture or Image.new("RGB", tuple(SIZE))).save(folder / "0042.png")
    files = ["--save-labels", "labels", "--save-coco", "new/coco.json"]
    recipe = ["--resize", "stretch", "--scale", 255]
    process = command("run", model, "0042.png", "--task", task, *recipe, *files, "--json", cwd=folder)
    labels = [np.array(line.split(), float) for line in (folder / "labels/0042.txt").read_text().splitlines()]
    return json.loads(process.stdout), labels, json.loads((folder / "new/coco.json").read_text())


def from_run_lengths(mask):
    counts = mask["counts"]
    return np.repeat(np.arange(len(counts)) % 2, counts).reshape(mask["size"][::-1]).T


def from_polygon(numbers, size):
    corners = np.round(numbers.reshape(-1, 2) * size).astype(np.float32)
    width, height = size
    inside = [
        cv2.pointPolygonTest(corners, (x + 0.5, y + 0.501), False) > 0 for y, x in np.ndindex(height, width)
    ]
    return np.reshape(inside, (height, width))


def test_boxes(command, tmp_path):
    answer, [label], coco = run_every_way(command, fixed_head(tmp_path / "m.onnx", []), "detect")
    assert answer["detections"] == [{"class": 1, "label": "dog", "score": 0.75, "box": BOX}]
    assert label.tolist() == [1, 0.5, 0.5, 0.5, 0.375]
    assert coco == [
        {"image_id": 42, "file_name": "0042.png", "category_id": 1, "bbox": [32, 20, 64, 24], "score": 0.75}
    ]


def test_nothing_found_gives_empty_files(command, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "p.png")
    line = [
        "run",
        fixed_head(tmp_path / "m.onnx", []),
        "--task",
        "detect",
        "--scale",
        255,
        "--conf",
        0.9,
    ]
    command(*line, "p.png", "--save-labels", ".", "--save-coco", "c.json", cwd=tmp_path)
    assert ((tmp_path / "p.txt").read_text(), json.loads((tmp_path / "c.json").read_text())) == ("", [])
    assert "would replace" in command(*line, "p.png", "--save-coco", "p.png", status=2, cwd=tmp_path).stderr

    (tmp_path / "c.json").write_text("before")
    command(*line, "absent.png", "absent.jpg", "--save-coco", "c.json", "--force", status=1, cwd=tmp_path)
    assert (tmp_path / "c.json").read_text() == "before"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("size", [2, 3])
def test_keypoints(command, tmp_path, size):
    points = np.array([[10, 12, 0.5], [20, 18, 0.25]])[:, :size]
    model = fixed_head(tmp_path / "m.onnx", points.ravel(), metadata={"kpt_shape": f"[2, {size}]"})
    answer, [label], [item] = run_every_way(command, model, "pose")
    expected = [[40, 24, 0.5 if size == 3 else 1], [80, 36, 0.25 if size == 3 else 1]]
    assert answer["detections"][0]["keypoints"] == expected
    assert item["keypoints"] == expected[0] + expected[1]
    np.testing.assert_allclose(label, [1, 0.5, 0.5, 0.5, 0.375, *(points / [SIDE, SIDE, 1][:size]).flat])


def test_angles(command, tmp_path):
    model = fixed_head(tmp_path / "m.onnx", [0.5])
    answer, [label], [item] = run_every_way(command, model, "obb", Image.new("RGB", (64, 64)))
    [found] = answer["detections"]
    assert (found["box"], found["angle"]) == ([16, 20, 48, 44], 0.5)
    corners = np.roll(cv2.boxPoints(((32, 32), (32, 24), np.degrees(0.5))), -1, axis=0)
    np.testing.assert_allclose(label, [1, *corners.ravel() / 64], atol=1e-5)
    np.testing.assert_allclose(item["segmentation"], [corners.ravel()], atol=0.01)
    np.testing.assert_allclose(item["bbox"], [*corners.min(0), *np.ptp(corners, axis=0)], atol=0.01)


def test_masks(command, tmp_path):
    prototype = np.where(np.arange(8) < 4, 1, -1) * np.ones((1, 1, 8, 1))
    model = fixed_head(tmp_path / "m.onnx", [1], prototype.astype(np.float32))
    answer, [label], [item] = run_every_way(command, model, "segment")
    expected = np.zeros(SIZE[::-1])
    expected[20:44, 32:64] = 1
    np.testing.assert_array_equal(from_run_lengths(answer["detections"][0]["mask"]), expected)
    np.testing.assert_array_equal(from_run_lengths(item["segmentation"]), expected)
    np.testing.assert_array_equal(from_polygon(label[1:], SIZE), expected)
    assert len(label) == 1 + 4 * 2


@pytest.mark.parametrize("seed", range(4))
def test_outlines_enclose_every_part_and_no_hole(command, tmp_path, seed):
    """The model's scores are the picture's own channels, so a pixel's class is its colour."""
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, 16, 24]}, ["y"])
    classes = np.random.default_rng(seed).choice(3, (16, 24), p=[0.7, 0.25, 0.05])
    picture = Image.fromarray(np.eye(3, dtype=np.uint8)[classes] * 255)
    _, labels, coco = run_every_way(command, model, "semantic", picture)
    assert [label[0] for label in labels] == [item["category_id"] for item in coco] == [0, 1, 2]
    for label in labels:
        np.testing.assert_array_equal(from_polygon(label[1:], (24, 16)), classes == label[0])


@pytest.mark.parametrize(("number", "category"), [(0, 1), (10, 11), (11, 13), (24, 27), (60, 67), (79, 90)])
def test_cocos_own_classes_get_its_ids(command, tmp_path, number, category):
    table = np.zeros((1, 84, 100), np.float32)
    table[0, :4], table[0, 4 + number, 0] = 8, 0.9
    nodes = [make_node("ReduceMin", ["x"], ["zero"], keepdims=0), make_node("Add", ["w", "zero"], ["y"])]
    names = {"stride": "32", "names": str(dict(enumerate(["person", *"x" * 78, "toothbrush"])))}
    model = save_model(
        tmp_path / "m.onnx", nodes, {"x": [1, 3, SIDE, SIDE]}, ["y"], {"w": table}, metadata=names
    )
    assert [item["category_id"] for item in run_every_way(command, model, "detect")[2]] == [category]


# ---- Raw tensors and input lists ----

A, B = random_array(3, 1, 2, 3), np.arange(12, dtype=np.uint8).reshape(3, 4)


@pytest.fixture
def listed(tmp_path):
    """A model of two inputs, and three files for each in the folder that a list will be in."""
    (tmp_path / "lists/my data").mkdir(parents=True)
    for i in range(3):
        A[i].tofile(tmp_path / f"lists/my data/é {i}.raw")
        B[i].astype([np.uint8, np.float32, np.uint8][i]).tofile(tmp_path / f"lists/b{i}")
    nodes = [make_node("Neg", ["a"], ["../y"]), make_node("Identity", ["big b"], ["_._y"])]
    return save_model(tmp_path / "m.onnx", nodes, {"a": A[0], "big b": B[0]}, ["../y", "_._y"])


LINES = [f"a:=my data/é {i}.raw big b:=b{i}" for i in range(2)] + ['big b:="b2"\ta:=my data\\é 2.raw']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", " \r\n\r\n"])
def test_an_input_list(command, listed, tmp_path, encoding, ending):
    (tmp_path / "lists/l.txt").write_bytes(ending.join(LINES).encode(encoding))
    process = command(
        "run", listed, "--input-list", "lists/l.txt", "--output-dir", "out", "--json", cwd=tmp_path
    )
    for i, line in zip(range(3), process.stdout.splitlines(), strict=True):
        folder = tmp_path / json.loads(line)["saved"]
        assert folder == tmp_path / f"out/Result_{i}"
        np.testing.assert_array_equal(np.fromfile(folder / "_._y-2.raw", np.float32), -A[i].ravel())
        np.testing.assert_array_equal(np.fromfile(folder / "_._y.raw", np.float32), B[i])
    assert len(list((tmp_path / "out").rglob("*"))) == 9


def test_a_bad_file_keeps_the_numbers_of_the_rest(command, listed, tmp_path):
    (tmp_path / "lists/b1").write_bytes(b"12345")
    (tmp_path / "lists/l.txt").write_text("\n".join(["#layer", "%_._y", *LINES]))
    line = ["run", listed, "--input-list", "lists/l.txt", "--output-dir", "out"]
    assert "line 4: lists/b1: it has 5 bytes" in command(*line, status=1, cwd=tmp_path).stderr
    written = sorted(str(path.relative_to(tmp_path)) for path in (tmp_path / "out").rglob("*.raw"))
    assert written == ["out/Result_0/_._y.raw", "out/Result_2/_._y.raw"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "lists no inputs"),
        ("\na:=x", "line 2: input 'big b' is missing"),
        ("a:=x a:=y", "given twice"),
        ("c:=x", "'c' does not match"),
        ("a:=x b:=y", "'x b' does not end in"),
        ("a:= big b:=y", "name is missing"),
        ("x y z", "more files than inputs"),
        ("%z\nx y", "'z', which is not an output"),
    ],
)
def test_a_wrong_list_runs_nothing(command, listed, tmp_path, text, message):
    (tmp_path / "l.txt").write_text(text)
    assert message in command("run", listed, "--input-list", tmp_path / "l.txt", status=1).stderr


def test_a_list_of_images_and_results_that_would_replace_inputs(command, tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": [1, 3, 4, 4]}, ["y"])
    Image.new("RGB", (4, 4), (1, 2, 3)).save(tmp_path / "a b.png")
    (tmp_path / "l.txt").write_text("absent.png\na b.png\n")
    line = ["run", model, "--input-list", tmp_path / "l.txt", "--output-dir", tmp_path]
    command(*line, "--scale", 1, status=1)
    assert (
        np.fromfile(tmp_path / "Result_1/y.raw", np.float32).tolist() == np.repeat([-1, -2, -3], 16).tolist()
    )
    (tmp_path / "l.txt").write_text("Result_1/y.raw\n" * 2)
    assert "would replace" in command(*line, status=2).stderr


def test_the_size_of_a_raw_file_settles_one_free_axis(command, tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": ["n", 2, 3]}, ["y"])
    A.tofile(tmp_path / "a.raw")
    command("run", model, tmp_path / "a.raw", "--save", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), -A[:, 0], strict=True)
    A.ravel()[:-1].tofile(tmp_path / "a.raw")
    assert "it has 68 bytes" in command("run", model, tmp_path / "a.raw", status=1).stderr


def test_the_size_of_a_raw_file_cannot_settle_two_free_axes(command, tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": ["h", "w"]}, ["y"])
    np.zeros(7, np.float32).tofile(tmp_path / "a.raw")
    assert "give a .npy file" in command("run", model, tmp_path / "a.raw", status=1).stderr
