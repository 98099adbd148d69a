"""The first promise: the options, values, result keys and Python names of docs-0.1/names.yaml still work."""

import builtins
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml

import ingot
import ingot.backend
from tests.compatibility.stand_ins import SIZE
from tests.support import flags_of

NAMES = yaml.safe_load((Path(__file__).with_name("docs-0.1") / "names.yaml").read_text())


@pytest.mark.parametrize("name", NAMES["options"])
def test_options(command, name):
    options = NAMES["options"][name].split()
    if name in NAMES["commands_that_take_models"].split():
        options += NAMES["options_for_models"].split()
    assert {f"--{option}" for option in options} <= flags_of(command(name, "--help").stdout)


@pytest.mark.parametrize("option", NAMES["values"])
def test_values(users_files, option):
    for value in NAMES["values"][option].split():
        with ingot.load(users_files / "yolo11n.onnx", **{option: value}) as engine:
            assert engine.outputs[0].name == "output0"


@pytest.mark.parametrize("method", NAMES["calib_methods"].split())
def test_calibration_methods(users_files, method):
    options = {"precision": "int8", "calib": users_files / "photos", "calib_method": method, "max_loss": 100}
    with pytest.warns(ingot.IngotWarning, match="too few"):
        assert ingot.inspect(users_files / "yolo11n.onnx", **options)["int8"]["calib_method"] == method


@pytest.mark.parametrize("target", NAMES["targets"].split())
def test_targets(command, users_files, target):
    result = json.loads(command("inspect", users_files / "yolo11n.onnx", "--target", target, "--json").stdout)
    assert result["target"] == target


def objects_at(value, path):
    """Lists on the way stand for their items."""
    if isinstance(value, list):
        return [found for item in value for found in objects_at(item, path)]
    return objects_at(value[path[0]], path[1:]) if path else [value]


def test_result_keys(shell):
    for line, paths in NAMES["results"].items():
        result = json.loads(shell(line))
        for path, keys in paths.items():
            objects = objects_at(result, path.split(".") if path != "." else [])
            assert objects, f"{line}: nothing is in {path}"
            assert {key for each in objects for key in keys.split() if key not in each} == set(), (
                f"{line}: {path}"
            )


def missing_from(thing, kind):
    return [name for name in NAMES["python"][kind].split() if not hasattr(thing, name)]


def test_python_objects(users_files):
    assert missing_from(ingot, "functions") == []
    load_options = {
        "threads": 2,
        "streams": 2,
        "queue_size": 4,
        "max_batch": 1,
        "batch_wait_ms": 0,
        "max_memory": "1G",
    }
    with ingot.load(users_files / "yolo11n.ingot", **load_options) as engine:
        assert missing_from(engine, "engine") == missing_from(engine.inputs[0], "input") == []
        thresholds = {
            "conf": 0.3,
            "iou": 0.5,
            "max_det": 9,
            "top_k": 1,
            "multi_label": True,
            "class_agnostic": True,
        }
        result = engine.predict(users_files / "street.jpg", classes=[2], color="bt709-full", **thresholds)
        [dog] = result.detections
        assert missing_from(result, "result") == missing_from(dog, "detection") == []
        assert set(NAMES["python"]["stats"].split()) <= set(engine.stats())

        x, y, called = np.zeros((3, SIZE, SIZE), np.float32), np.empty((1, 7, 336), np.float32), []
        future = engine.submit(x, out={"output0": y}, copy=False, callback=called.append)
        assert np.shares_memory(future.result()["output0"], y)
        engine.close(cancel=True)
    assert called == [future]
    assert ingot.backend.prepare(onnx.load(users_files / "yolo11n.onnx")).run([x[None]])[0].shape == y.shape


def test_python_results_of_other_tasks(users_files):
    def predict(task):
        with ingot.load(users_files / f"{task}.onnx", task=task, scale=255) as engine:
            return engine.predict(np.zeros((*engine.inputs[0].shape[2:], 3), np.uint8))

    mask, point = predict("segment").detections[0].mask, predict("pose").detections[0].keypoints[0]
    assert (mask.top, mask.left, mask.pixels.sum(), mask.in_frame(16, 16).shape) == (2, 2, 100, (16, 16))
    assert (point.x, point.y, point.score, predict("obb").detections[0].angle) == (1, 1, 1, 1)
    assert predict("semantic").class_map.shape == (16, 16)


def test_python_tools_take_their_operands_by_position(shell):
    stages = []
    built = ingot.build(
        "yolo11n.onnx", "new.ingot", progress=lambda stage, done, total: stages.append(stage), effort=1
    )
    assert (built["engine"], bool(stages)) == ("new.ingot", True)
    assert ingot.export("new.ingot", "new.onnx", with_recipe=True)["model"] == "new.onnx"
    assert ingot.verify("new.ingot", "yolo11n.onnx", data="street.jpg")["passed"]
    assert ingot.eval("new.ingot", "val2017", "instances_val2017.json")["map50_percent"] == 100
    assert len(ingot.bench("new.ingot", "y.ingot", iterations=1)) == 2
    with pytest.raises(ingot.IngotError) as caught:
        ingot.measure(["false"], frames=1, idle_seconds=0)
    assert caught.value.reports[0]["exit_status"] == 1
    with pytest.raises(ingot.LimitMissedError) as caught:
        ingot.verify("new.ingot", "yolo11n.onnx", data="list.txt", outputs="from_device", max_error=1e-30)
    assert not caught.value.report["passed"]


@pytest.mark.parametrize(("name", "base"), NAMES["python"]["errors"].items())
def test_python_errors(name, base):
    assert {ingot.IngotError, getattr(builtins, base)} <= set(getattr(ingot, name).__mro__)
