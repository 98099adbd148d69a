"""The accuracy check on labelled objects, and the drift of masks, keypoints and oriented boxes."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.support import onnx_runtime
from tests.support.int8 import Net, float_outputs, pixels, prepared, quantize, save

FRAMES = pixels(32, size=32)
EXTRAS = {"detect": 0, "segment": 2, "pose": 3, "obb": 1}  # rows after the box and the score


def head(path, task):
    """One class, on a grid of 4x4 cells of 8 pixels."""
    net, rows = Net(), np.int64([1, -1, 16])
    fine = net.silu(net.conv("x", 3, 16, gain=3, strides=[4, 4]))
    x = net.silu(net.conv(fine, 16, 16, gain=1.5, strides=[2, 2]))
    centres = np.float32(np.mgrid[4:32:8, 4:32:8].reshape(2, 16)[::-1])

    def part(count, offset, **settings):
        values = net.add("Reshape", net.conv(x, 16, count, 1, **settings), rows)
        return net.add("Add", values, np.float32(offset))

    parts = [part(4, [*centres, [7] * 16, [5] * 16], gain=0.5), net.add("Sigmoid", part(1, 0, gain=2))]
    if task == "pose":
        parts += [part(2, centres), net.add("Sigmoid", part(1, 2))]
    elif EXTRAS[task]:
        parts.append(part(EXTRAS[task], 0.5))
    outputs = [net.add("Concat", *parts, axis=1, output="y")]
    if task == "segment":
        outputs.append(net.conv(fine, 16, 2, output="prototypes"))
    return net.save(path, {"x": [1, 3, 32, 32]}, outputs)


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.txt").write_text("thing\n")
    return ["--names", tmp_path / "names.txt"]


# ---- Labels ----


def write_data_set(folder, model):
    """The labels are the float model's surest boxes, a little off."""
    tables = float_outputs(model, prepared(FRAMES))[:, 0]
    for kind in ("images", "labels", "held_out"):
        (folder / kind).mkdir()
    for number, (frame, table) in enumerate(zip(FRAMES, tables, strict=True)):
        for kind in ("images", "held_out")[: 1 + number % 2]:
            Image.fromarray(frame).save(folder / kind / f"{number}.png")
        boxes = (table[:4, np.argsort(table[4])[-4:]].T + np.float32([0.4, 0, 0, 0])) / 32
        np.savetxt(folder / f"labels/{number}.txt", np.c_[np.zeros(4), boxes], "%g")


@pytest.mark.parametrize("task", ["detect", "segment", "pose"])
def test_the_accuracy_check_has_the_map_that_eval_finds_on_the_held_out_images(
    command, names, tmp_path, task
):
    model, described = head(tmp_path / "m.onnx", task), ["--task", task, "--scale", 255, *names]
    write_data_set(tmp_path, model)
    labels = ["--labels", tmp_path / "labels"]
    built = quantize(command, model, tmp_path / "images", *described, *labels, "--max-loss", 10)

    def score(*engine):
        line = ["eval", *engine, "--images", tmp_path / "held_out", *labels, "--json"]
        return json.loads(command(*line).stdout)["map50_95_percent"]

    check, before, after = built.report["gate"], score(model, *described), score(built.engine)
    assert 10 < before < 100
    assert (check["measure"], check["sample_count"]) == ("map_loss_points", 16)
    assert check["accuracy_percent"] == pytest.approx({"float": before, "int8": after}, abs=0.01)
    assert check["interval"][0] <= check["value"] <= check["interval"][1]


def test_images_that_calibrate_are_not_scored_by_any_path(command, names, tmp_path):
    """The folder `x` has the input's name, so --calib reaches the images by another path than --images."""
    model = head(tmp_path / "m.onnx", "detect")
    write_data_set(tmp_path, model)
    (tmp_path / "x").symlink_to("images")
    given = ["--images", tmp_path / "images", "--labels", tmp_path / "labels", "--max-loss", 100]
    built = quantize(command, model, tmp_path, "--task", "detect", "--scale", 255, *names, *given)
    assert built.report["gate"]["sample_count"] == 8
    assert "give 200 in --images" in built.stderr


# ---- Drift ----


@pytest.mark.parametrize("task", ["segment", "pose", "obb"])
def test_the_accuracy_check_has_the_drift_that_verify_finds(command, names, tmp_path, task):
    model, calib = head(tmp_path / "m.onnx", task), save(tmp_path / "x.npy", FRAMES)
    built = quantize(command, model, calib, "--task", task, "--scale", 255, *names)
    held_out = save(tmp_path / "held_out.npy", prepared(FRAMES[3::4]))
    found = json.loads(command("verify", built.engine, model, "--data", held_out, "--json").stdout)
    assert built.report["gate"]["measure"] == "box_drift_points"
    assert 0 < built.report["gate"]["value"] == pytest.approx(found["agreement"]["drift_points"], rel=0.01)


def lack_of_overlap_when_turned(angle):
    """Hellinger's distance between the Gaussians of a box of 16x8 and of the same box, turned."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    first = np.diag([16.0**2, 8.0**2])
    return np.sqrt(1 - np.sqrt(np.linalg.det(first) / np.linalg.det((first + turn @ first @ turn.T) / 2)))


@pytest.mark.parametrize(
    ("task", "extras", "changed", "lack"),
    [
        ("detect", [], {0: 20}, 1 - 12 / 20),
        ("segment", [1, 0], {5: 0, 6: 1}, 1 / 2),
        ("pose", [16, 16, 0.9], {5: 18}, 2 * 2 / np.sqrt(16 * 8)),
        ("obb", [0], {5: 0.5}, lack_of_overlap_when_turned(0.5)),
    ],
)
def test_drift_is_the_squared_lack_of_overlap(command, names, tmp_path, task, extras, changed, lack):
    """One box of 16x8, from a model without a recipe. One prototype covers everything, the other its left."""
    net, table = Net(), np.zeros((1, 5 + len(extras), 21), np.float32)
    table[0, :, 0] = [16, 16, 16, 8, 0.9, *extras]
    prototypes = np.ones((1, 2, 8, 8), np.float32)
    prototypes[0, 1, :, 4:] = -1
    zero = net.add("ReduceMax", "x", keepdims=0)
    outputs = [net.add("Add", zero, table, output="y")]
    if task == "segment":
        outputs.append(net.add("Add", zero, prototypes, output="prototypes"))
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 32, 32]}, outputs)
    x = np.zeros((1, 3, 32, 32), np.float32)
    device = dict(onnx_runtime(model)({"x": x}))
    device["y"][0, list(changed), 0] = list(changed.values())
    data = ["--data", save(tmp_path / "x.npy", x), "--outputs", save(tmp_path / "device.npz", device)]
    found = json.loads(
        command("verify", model, "--task", task, "--head=yolov8", *names, *data, "--json", status=3).stdout
    )
    assert found["agreement"]["drift_points"] == pytest.approx(100 * lack**2, rel=0.01)
