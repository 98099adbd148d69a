"""The benchmark runs and reports honestly. Nothing here depends on how fast anything is."""

import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx.helper import make_node

import race
from tests.support import random_array, save_model

QUICK = [
    "--runs",
    "2",
    "--rounds",
    "2",
    "--processes",
    "1",
    "--pause",
    "0",
    "--effort",
    "0",
    "--threads",
    "1",
]


@pytest.fixture
def model(tmp_path):
    nodes = [make_node("Conv", ["x", "w"], ["y"])]
    return save_model(
        tmp_path / "tiny.onnx", nodes, {"x": ("n", 3, "h", "w")}, ["y"], {"w": random_array(8, 3, 3, 3)}
    )


@pytest.fixture
def run_race(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["race.py", *QUICK, "--shape", "x=1x3x20x24", *map(str, arguments)])
        return race.main(), *capsys.readouterr()

    return run


def test_json_has_every_runtime_and_the_ratio(run_race, model):
    status, output, errors = run_race(model, "--json")
    assert status == 0, errors
    row = json.loads(output)
    times = row["latency_ms"]
    assert row["shapes"] == {"x": [1, 3, 20, 24]}
    assert row["mismatches"] == {"ingot": [], "onnxruntime": [], "openvino": []}
    assert row["speedup"] == pytest.approx(min(times["onnxruntime"], times["openvino"]) / times["ingot"])


@pytest.mark.slow
def test_a_wrong_answer_fails_the_race(run_race, model, monkeypatch):
    reference = race.Reference
    monkeypatch.setattr(race, "Reference", lambda path, inputs: reference(path, inputs[::-1]))
    status, output, errors = run_race(model, "--peers", "onnxruntime")
    assert status == 1
    assert output.startswith("| Model | Precision | Threads | Ingot, ms | ONNX Runtime, ms |")
    assert output.splitlines()[2].endswith("| Ingot, ONNX Runtime |")
    assert "does not match" in errors


@pytest.mark.slow
def test_int8_has_its_own_row_and_the_chart_shows_both(run_race, model, tmp_path):
    np.save(calib := tmp_path / "calib.npy", random_array(40, 3, 20, 24))
    renamed, chart = model.rename(model.with_name("<a&b>.onnx")), tmp_path / "chart.svg"
    status, output, errors = run_race(
        renamed, "--json", "--peers", "onnxruntime", "--calib", calib, "--chart", chart
    )
    assert status == 0, errors
    assert [json.loads(line)["precision"] for line in output.splitlines()] == ["fp32", "int8"]
    assert {"<a&b>, FP32, 1 thread", "<a&b>, INT8, 1 thread"} <= set(
        ElementTree.parse(chart).getroot().itertext()
    )


@pytest.mark.slow
def test_a_folder_gives_a_row_for_each_model(run_race, model):
    model.with_name("again.onnx").write_bytes(model.read_bytes())
    status, output, errors = run_race(model.parent, "--json", "--peers", "onnxruntime")
    assert status == 0, errors
    assert [json.loads(line)["model"] for line in output.splitlines()] == ["again", "tiny"]


@pytest.mark.parametrize(("seconds", "runs"), [(0, 1), (float("inf"), 5)])
def test_a_time_limit_leaves_at_least_one_run(seconds, runs):
    assert len(race.time_runs(dict, {}, 5, seconds)) == runs
