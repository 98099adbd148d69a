"""The two promises of docs/contributing.md: old files still load, and no public name goes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ingot
from tests.compatibility.public_names import PROMISED, promised_names, public_names
from tests.support import assert_matches

pytestmark = pytest.mark.filterwarnings("error::ingot.IngotWarning")


@pytest.fixture(params=sorted(PROMISED.parent.glob("format-*")), ids=lambda folder: folder.name)
def expected(request, tmp_path, monkeypatch):
    """Frames, and ONNX Runtime's outputs for them. The test runs in a copy of the kept folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "kept"))
    return dict(np.load("expected.npz"))


def outputs_of(path, frames):
    """Through the engine's recipe. Its decoder and names must find the best score in them."""
    with ingot.load(path) as engine:
        results = [engine.predict(frame, conf=0, max_det=1) for frame in frames]
    for result in results:
        scores, [found] = result.outputs["y"][0, 4:].max(axis=1), result.detections
        assert (found.label, found.score) == (["cat", "dog"][scores.argmax()], scores.max())
    return np.stack([result.outputs["y"] for result in results])


def assert_float_answers(path, expected):
    assert_matches(
        [{"y": y} for y in outputs_of(path, expected["frames"])], [{"y": y} for y in expected["fp32"]]
    )


def test_a_kept_float_engine_gives_its_answers_on_any_processor(expected, isa):
    """It was tuned for one of these instruction sets at most."""
    assert_float_answers("fp32.ingot", expected)


def test_a_kept_int8_engine_keeps_its_roundings(expected, integer_isa):
    """A few ties may fall the other way. Other scales, or none, would add as much noise as quantizing did."""
    noise, noise_of_quantizing = (
        np.square(outputs - expected["int8"]).mean(axis=(0, 1, 3))
        for outputs in (outputs_of("int8.ingot", expected["frames"]), expected["fp32"])
    )
    np.testing.assert_array_less(noise, noise_of_quantizing / 4)
    layers = ingot.inspect("int8.ingot")["layers"]
    assert {layer["precision"] for layer in layers if "Conv" in layer["op"]} == {"int8"}


def test_a_kept_engine_takes_frames_as_tensors(expected):
    with ingot.load("fp32.ingot") as engine:
        assert [(port.name, port.dtype, port.shape) for port in engine.inputs] == [
            ("x", np.uint8, (16, 16, 3))
        ]
        assert_matches(engine.run(expected["frames"][0]), {"y": expected["fp32"][0]})


def test_a_kept_config_builds_the_same_engine(command, expected):
    assert command("build", "--config", "config.json", "-o", "new.ingot").stderr == ""
    assert_float_answers("new.ingot", expected)
    assert ingot.inspect("new.ingot")["inputs"] == ingot.inspect("fp32.ingot")["inputs"]


def test_a_kept_timing_cache_is_read_and_loses_nothing(expected, monkeypatch):
    cache = Path("timing-cache.json")
    old = json.loads(cache.read_text())["choices"]
    monkeypatch.setenv("INGOT_ISA", "portable")  # so that there are timings to add
    ingot.build("model.onnx", "new.ingot", effort=1, timing_cache=cache)
    new = json.loads(cache.read_text())["choices"]
    assert 0 < len(old) < len(new)
    assert [choice for choice in old if choice not in new] == []


def test_todays_format_has_kept_files(tmp_path):
    ingot.build(PROMISED.parent / "format-1/model.onnx", tmp_path / "m.ingot", effort=0)
    version = int.from_bytes((tmp_path / "m.ingot").read_bytes()[8:12], "little")
    assert (PROMISED.parent / f"format-{version}").is_dir()


def test_public_names_only_grow(tmp_path):
    promised = promised_names()
    assert {name.split()[0] for name in promised} >= {"libingot", "struct", "python", "flag", "json"}
    assert sorted(promised - public_names(tmp_path)) == [], "users depend on these; bring them back"
