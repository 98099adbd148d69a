"""Every layer's tactic is checked on that layer's own numbers, wherever the choice came from."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import random_array, save_model
from tests.support.instruction_sets import force_instruction_set

LARGE_OFFSET = 6e4
X = random_array(1, 32, 20, 20, seed=9)


def filters(seed, kernel=3):
    """They sum to zero, so on a large offset little is left of float32 but its rounding."""
    weights = random_array(32, 32, kernel, kernel, seed=seed) / 17
    return weights - weights.mean((1, 2, 3), keepdims=True)


def save(path, offsets, kernel=3):
    """Convolutions of one shape and even one name, each on its own offset."""
    nodes, weights = [], {}
    for i, offset in enumerate(offsets):
        nodes += [
            make_node("Add", ["x", f"offset{i}"], [f"raised{i}"]),
            make_node("Abs", [f"raised{i}"], [f"positive{i}"]),
            make_node("Conv", [f"positive{i}", f"filters{i}"], [f"y{i}"], "conv"),
        ]
        weights |= {f"offset{i}": np.float32(offset), f"filters{i}": filters(i, kernel)}
    return save_model(path, nodes, {"x": [1, 32, "h", "w"]}, [f"y{i}" for i in range(len(offsets))], weights)


def assert_exact(engine, offsets, x=X):
    outputs = ingot.load(engine).run(x)
    for i, offset in enumerate(offsets):
        windows = np.lib.stride_tricks.sliding_window_view(np.abs(x + np.float32(offset)), (3, 3), (2, 3))
        true = np.einsum("nchwij,mcij->nmhw", windows.astype(float), filters(i).astype(float))
        np.testing.assert_allclose(outputs[f"y{i}"], true, atol=1e-4, rtol=0)


def convolutions(engine, **options):
    return [layer for layer in ingot.inspect(engine, **options)["layers"] if layer["op"] == "Conv"]


def build(model, **options):
    shapes = {"shape": "x=1x32x20x20", "min_shape": "x=1x32x8x8", "max_shape": "x=1x32x32x32"}
    return ingot.build(model, model.with_suffix(".ingot"), **{"effort": 1} | shapes | options)


@pytest.mark.parametrize("effort", [0, 1])
def test_a_choice_from_another_models_cache_is_checked(tmp_path, effort):
    cache = tmp_path / "cache.json"
    build(save(tmp_path / "usual.onnx", [0.5]), timing_cache=cache)
    timings = json.loads(cache.read_text())
    with pytest.warns(ingot.IngotWarning, match="node 'conv'.* is not used"):
        built = build(save(tmp_path / "m.onnx", [LARGE_OFFSET]), timing_cache=cache, effort=effort)
    assert (built["timed_count"], json.loads(cache.read_text())) == (0, timings)
    assert_exact(tmp_path / "m.ingot", [LARGE_OFFSET])


def test_layers_of_one_shape_are_checked_apart_for_any_size_and_processor(tmp_path, monkeypatch):
    offsets, engine = [0.5, LARGE_OFFSET, 1.5], tmp_path / "m.ingot"
    with pytest.warns(ingot.IngotWarning, match="is not used"):
        build(save(tmp_path / "m.onnx", offsets))
    assert [layer["plain"] for layer in convolutions(engine)] == [False, True, False]
    assert_exact(engine, offsets)
    assert_exact(engine, offsets, X[..., :13, :17].copy())
    force_instruction_set("portable", monkeypatch)
    assert_exact(engine, offsets)


@pytest.mark.parametrize("kernel", [3, 5])
def test_an_untuned_engine_does_not_pair_filters_that_cancel(tmp_path, kernel):
    """Paired tiles would lose ten times what an ordinary sum does."""
    path = save(tmp_path / "m.onnx", [LARGE_OFFSET], kernel)
    [layer] = convolutions(path, shape="x=1x32x20x20", tactics="-all,+paired,+direct")
    assert layer["tactic"].startswith("direct")


def test_another_file_in_place_of_the_cache_is_refused_and_kept(tmp_path):
    notes = tmp_path / "notes.json"
    notes.write_text('{"a": 1}')
    with pytest.raises(
        ingot.FileFormatError, match=r"notes.json: this is not a timing cache.* another file$"
    ):
        ingot.build(save(tmp_path / "m.onnx", [0.5]), tmp_path / "m.ingot", timing_cache=notes)
    assert notes.read_text() == '{"a": 1}'
