"""`ingot run` on tensors, images and folders."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.support import random_array, save_model

# ---- Tensors ----


@pytest.fixture
def pair(tmp_path):
    nodes = [make_node("Neg", ["a"], ["12"]), make_node("Neg", ["b=c"], ["head/3"])]
    inputs = {"a": ["n", 3, 4], "b=c": np.zeros(2, np.int32)}
    return save_model(tmp_path / "m.onnx", nodes, inputs, ["12", "head/3"])


A, B = random_array(2, 3, 4), np.array([7, -9], np.int32)
FORMS = {
    "plain": lambda array: array,
    "fortran": np.asfortranarray,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "wide": lambda array: array.astype(f">{array.dtype.kind}8", order="F"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("container", ["npy", "savez", "savez_compressed"])
def test_arrays_in_every_form(command, pair, tmp_path, form, container):
    a, b = FORMS[form](A), FORMS[form](B)
    if container == "npy":
        np.save(tmp_path / "a=.npy", a)
        with (tmp_path / "b.npy").open("wb") as file:
            np.lib.format.write_array(file, b, version=(2, 0))
        inputs = ["--input", "b=c=b.npy", "a=a=.npy"]
    else:
        getattr(np, container)(tmp_path / "in.npz", **{"b=c": b, "a": a})
        inputs = ["in.npz"]
    result = json.loads(command("run", pair, *inputs, "--save", "new/out.npz", "--json", cwd=tmp_path).stdout)
    with np.load(tmp_path / "new/out.npz") as saved:
        assert list(saved) == [output["name"] for output in result["outputs"]] == ["12", "head/3"]
        np.testing.assert_array_equal(saved["12"], -A, strict=True)
        np.testing.assert_array_equal(saved["head/3"], -B, strict=True)
    assert [result["outputs"][1][key] for key in ["type", "shape", "min", "mean", "max"]] == [
        "int32",
        [2],
        -7,
        1,
        9,
    ]


@pytest.mark.parametrize("shape", [(), (0, 2), (1,) * 8])
@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "uint16", "int64", "float16", "float32", "float64"]
)
def test_types_and_odd_shapes_pass_through(command, tmp_path, dtype, shape):
    x = np.ones(shape, dtype)
    model = save_model(tmp_path / "m.onnx", [make_node("Identity", ["x"], ["y"])], {"x": x}, ["y"])
    np.savez(tmp_path / "x.npz", x)
    command("run", model, tmp_path / "x.npz", "--shape", list(shape), "--save", tmp_path / "y.npz")
    with np.load(tmp_path / "y.npz") as saved:
        np.testing.assert_array_equal(saved["y"], x, strict=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": A}, "no key 'b=c'"),
        ({"a": np.array([{}], object), "b=c": B}, "pickled"),
        ({"a": A.astype(np.complex64), "b=c": B}, "'c8' is not supported"),
        ({"a": np.zeros(2, "f4,f4"), "b=c": B}, "records"),
        ({"a": A.astype(np.uint8), "b=c": B}, "takes float32"),
        ({"a": np.full(A.shape, 1e300), "b=c": B}, "does not fit"),
        ({"a": A, "b=c": np.array([1, 2**40])}, "does not fit"),
        ({"a": A.transpose(0, 2, 1), "b=c": B}, "2x4x3"),
    ],
)
def test_unsuitable_arrays_leave_the_saved_file_alone(command, pair, tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    (tmp_path / "out.npz").write_text("before")
    line = ["run", pair, "in.npz", "--save", "out.npz", "--force"]
    assert message in command(*line, status=1, cwd=tmp_path).stderr
    assert (tmp_path / "out.npz").read_text() == "before"


def test_damaged_array_files(command, pair, tmp_path):
    single, archive = io.BytesIO(), io.BytesIO()
    np.save(single, A)
    np.savez(archive, a=A)
    single, archive = single.getvalue(), archive.getvalue()
    contents = [single[:length] for length in (0, 5, 9, 40, len(single) - 1)]
    contents += [
        single.replace(b"(2, 3, 4)", shape) for shape in (b"(2, -3,4)", b"(9999999999999999999999,)")
    ]
    contents += [archive[:-30], archive.replace(A.tobytes()[:4], b"1234")]
    np.save(tmp_path / "b.npy", B)
    for content in contents:
        (tmp_path / "bad.npy").write_bytes(content)
        assert "bad.npy" in command("run", pair, "a=bad.npy", "b=c=b.npy", status=1, cwd=tmp_path).stderr
    with zipfile.ZipFile(tmp_path / "other.npz", "w") as other:
        other.writestr("data.pkl", "")
    assert "no NumPy arrays" in command("run", pair, tmp_path / "other.npz", status=1).stderr


def test_an_array_may_come_through_a_pipe(command, pair, tmp_path):
    np.save(tmp_path / "b.npy", B)
    np.save(array := io.BytesIO(), A)
    (tmp_path / "a.npy").symlink_to("/dev/stdin")
    source, sink = os.pipe()
    os.write(sink, array.getvalue())
    os.close(sink)
    with os.fdopen(source, "rb") as stdin:
        command("run", pair, "a=a.npy", "b=c=b.npy", "--save", "out.npz", cwd=tmp_path, stdin=stdin)
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_array_equal(saved["12"], -A)


def test_naming_inputs(command, pair, tmp_path):
    np.save(tmp_path / "a.npy", A[0])
    np.save(tmp_path / "b.npy", B)
    line = ["run", pair, "a=a.npy", "b=c=b.npy"]
    assert "1x3x4" in command(*line, cwd=tmp_path).stdout
    assert "twice" in command(*line, "a=a.npy", status=2, cwd=tmp_path).stderr
    assert "would replace" in command(*line, "--save", "./b.npy", status=2, cwd=tmp_path).stderr
    assert "use .npz" in command(*line, "--save", "y.npy", status=2, cwd=tmp_path).stderr
    assert "say which input" in command("run", pair, "a.npy", status=2, cwd=tmp_path).stderr
    assert "no input 'z'" in command("run", pair, "z=a.npy", status=2, cwd=tmp_path).stderr
    assert "input 'b=c' (int32 2) is missing" in command(*line[:3], status=2, cwd=tmp_path).stderr


# ---- Images ----


@pytest.fixture
def colours(command, tmp_path):
    """An engine that tells which colour a picture has most of."""
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["y"])]
    save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"])
    (tmp_path / "names.txt").write_text("red\nlime, or green\nblue\n")
    options = "--task classify --names names.txt --scale 25 --effort 0"
    command("build", "m.onnx", *options.split(), cwd=tmp_path)
    return tmp_path / "m.ingot"


def paint(path, colour):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (90, 60), colour).save(path)
    return path


def rows(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_a_folder_is_sorted_and_an_unreadable_image_is_skipped(command, colours, tmp_path):
    folder = tmp_path / "in"
    for name, colour in {"f10.PNG": "blue", "f2.jpg": "red", os.fsdecode(b"g\xe9.png"): "lime"}.items():
        paint(folder / name, colour)
    for name in ["f3.jpg", "notes.txt", "._f2.jpg"]:
        (folder / name).write_text("not a picture")
    (folder / "folder.png").mkdir()
    process = command("run", colours, folder, "--top-k", 1, "--json", status=1)
    found = [(Path(row["source"]).name, [c["class"] for c in row["classes"]]) for row in rows(process)]
    assert found == [("f2.jpg", [0]), ("f10.PNG", [2]), ("g\ufffd.png", [1])]
    assert "f3.jpg" in process.stderr
    assert "1 of 4" in process.stderr
    assert "no images" in command("run", colours, folder / "folder.png", status=1).stderr


def test_drawings_replace_neither_sources_nor_each_other(command, colours, tmp_path):
    sources = [
        paint(tmp_path / name, c)
        for name, c in {"a/p.png": "red", "b/p.png": "blue", "a/p-2.png": "lime"}.items()
    ]
    before = [path.read_bytes() for path in sources]
    (tmp_path / "link").symlink_to("a")
    for folder in ("new/out", "link"):
        drawings = [
            row["drawing"]
            for row in rows(command("run", colours, *sources, "--draw", tmp_path / folder, "--json"))
        ]
        assert [path.read_bytes() for path in sources] == before
        for source, drawing in zip(sources, drawings, strict=True):
            plain, drawn = np.asarray(Image.open(source)), np.asarray(Image.open(drawing))
            assert 0 < (plain != drawn).any(axis=2).mean() < 0.9


@pytest.mark.usefixtures("colours")
def test_labels_in_any_script_or_a_warning_of_what_to_install(command, tmp_path, monkeypatch):
    def draw(name):
        (tmp_path / "names.txt").write_text(f"{name}\nb\nc\n")
        options = "--task classify --names names.txt --scale 25 --top-k 1 --draw out"
        warnings = command("run", "m.onnx", *sources, *options.split(), cwd=tmp_path).stderr
        return warnings, Image.open(tmp_path / "out/a.png").tobytes()

    sources = [paint(tmp_path / name, "red") for name in ("a.png", "b.png")]
    drawn = {name: draw(name) for name in ["class 0", "猫", "犬", "кот", "قطة"]}
    assert len(set(drawn.values())) == len(drawn)
    assert not any("install" in warnings for warnings, _ in drawn.values())

    warnings, numbered = draw("\U0002fa1e")  # no character has this number
    assert warnings.count("fonts-noto-cjk") == 1
    assert numbered == drawn["class 0"][1]

    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    warnings, bare = draw("cat")
    assert warnings.count("fonts-dejavu-core") == len(warnings.splitlines()) == 1
    assert bare not in (numbered, Image.open(sources[0]).tobytes())


def test_classes_by_number_or_name(command, colours, tmp_path):
    line = ["run", colours, paint(tmp_path / "p.png", (250, 100, 0)), "--classes"]
    for classes, expected in {"2,0": [0, 2], "blue, 1": [1, 2], "lime, or green": [1]}.items():
        assert [c["class"] for c in rows(command(*line, classes, "--json"))[0]["classes"]] == expected
    assert "did you mean 'blue'" in command(*line, "blu", status=2).stderr
    assert "0 to 2" in command(*line, "3", status=2).stderr


def test_images_need_a_recipe_but_no_task(command, colours, tmp_path):
    line = ["run", colours.with_suffix(".onnx"), paint(tmp_path / "p.png", (10, 20, 30))]
    assert "--recipe imagenet" in command(*line, status=1).stderr
    command(*line, "--scale", 10, "--mean", "1,0,0", "--model-color", "bgr", "--save", tmp_path / "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), [[2, 2, 1]], rtol=1e-5)


def test_detections(command, data, tmp_path):
    photo = max(sorted((data / "coco/images").rglob("*.jpg"))[:10], key=lambda path: path.stat().st_size)
    line = ["run", data / "models/yolo11n_640.onnx", photo, "--conf", 0.02]
    [row] = rows(command(*line, "--json"))
    found = row["detections"]
    assert len(found) > 3
    assert set(found[0]) == {"class", "label", "score", "box"}
    assert found[0]["label"] == (data / "coco/classes.txt").read_text().splitlines()[found[0]["class"]]
    assert (row["width"], row["height"]) == Image.open(photo).size
    assert rows(command(*line, "--json", "--max-det", 2))[0]["detections"] == found[:2]
    assert len(rows(command(*line, "--json", "--iou", 1))[0]["detections"]) > len(found)
    assert found[0]["label"] in command(*line, "--draw", tmp_path).stdout
    assert Image.open(tmp_path / photo.name).size == Image.open(photo).size


@pytest.mark.parametrize("box", [(0, 0, 24, 16), (5, 0, 9, 16), (3, 4, 7, 9), (20, 10, 24, 16), (0, 0, 4, 4)])
def test_masks_are_coco_run_lengths(command, tmp_path, box):
    """The model's scores are the picture's own channels, so a pixel's class is its colour."""
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, 16, 24]}, ["y"])
    picture = Image.new("RGB", (24, 16), "red")
    picture.paste("blue", box)
    picture.save(tmp_path / "p.png")
    [row] = rows(command("run", model, tmp_path / "p.png", "--task", "semantic", "--scale", 1, "--json"))
    classes = np.asarray(picture).argmax(axis=2)
    assert {found["class"] for found in row["detections"]} == set(classes.flat)
    assert [found["box"] for found in row["detections"] if found["class"] == 2] == [list(box)]
    for found in row["detections"]:
        counts = found["mask"]["counts"]
        assert found["mask"]["size"] == [16, 24]
        assert all(counts[1:])
        mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(24, 16).T
        np.testing.assert_array_equal(mask, classes == found["class"])
