"""Benchmarks leave records, and the pages show exactly what the records hold."""

import re
import sys

import pytest

import estimates
import records
import render
import results
from tests.support import ROOT


@pytest.mark.parametrize("path", [*render.PAGES, render.CHART], ids=lambda path: path.name)
def test_the_file_is_up_to_date(path):
    assert path.read_text() == render.rendered()[path], "run bench/render.py; see docs/benchmarks.md"


def test_every_benchmark_and_record_has_a_place_on_the_page():
    places = {name for _, name, _ in render.BLOCK.findall((ROOT / "docs/performance.md").read_text())}
    assert places == set(results.BENCHMARKS)
    assert {path.stem for path in records.paths_of("*")} <= places


def test_a_record_has_what_was_printed_and_no_local_path(tmp_path, monkeypatch, capsys):
    model = ROOT / "tests/compatibility/format-1/model.onnx"
    line = ["estimates.py", str(model), "--record", "estimates", "--threads", "1", "--rounds", "1"]
    monkeypatch.setattr(sys, "argv", line)
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    monkeypatch.setattr(records, "this_commit", lambda: "abc1234")
    estimates.main()
    (record,) = records.read("estimates")
    assert record.command == "bench/estimates.py model.onnx --threads 1 --rounds 1"
    printed, page = capsys.readouterr().out, render.figures("estimates")
    assert page.startswith(f"**{records.this_machine()}.** Commit abc1234.")
    assert re.findall(r"^\|.*", page, re.MULTILINE) == printed.splitlines()[:3]


def test_a_benchmark_gets_the_inputs_that_it_names_with_their_configs(tmp_path):
    (model := tmp_path / "mine.onnx").write_text("a model")
    (folder := tmp_path / "inputs").mkdir()
    sources = {"MobileNetV2.onnx": model, "coco-val": tmp_path / "absent"}
    results.lay_out(results.Benchmark("race.py MobileNetV2.onnx"), sources, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["MobileNetV2.json", "MobileNetV2.onnx"]
    assert (folder / "MobileNetV2.onnx").read_text() == "a model"
    with pytest.raises(FileNotFoundError, match="--input coco-val=PATH"):
        results.lay_out(results.Benchmark("race.py coco-val"), sources, folder)
