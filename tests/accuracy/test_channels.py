"""Channels and samples count apart in `verify`. NumPy measures noise that is planted in recorded outputs."""

import json
from collections.abc import Callable

import numpy as np
import pytest
from numpy.typing import NDArray
from onnx.helper import make_node

from tests.support import random_array, save_model

Array = NDArray[np.float32]
COUNT = 16

# One sample's shape, and the axis of its channels.
LAYOUTS = {
    "nchw": ((1, 5, 9, 9), 1),
    "nhwc": ((1, 9, 9, 5), 3),
    "nhwc, oblong": ((1, 6, 9, 8), 3),
    "one row": ((1, 5), 1),
    "rows": ((30, 5), 1),
    "columns": ((5, 30), 0),
    "vector": ((5,), 0),
    "yolo": ((1, 84, 200), 1),
    "yolo, transposed": ((1, 200, 84), 2),
    "few anchors": ((1, 84, 20), 1),
    "anchors on a grid": ((1, 3, 4, 4, 6), 4),
}


def boxes_and_scores(shape: tuple[int, ...], axis: int, count: int = COUNT) -> Array:
    """Four channels of pixels, and then scores. Channels come first, and then samples."""
    rest = [size for i, size in enumerate(shape) if i != axis]
    values = np.random.default_rng(0).uniform(0, 1, (shape[axis], count, *rest))
    values[:4] *= 640
    return values.astype(np.float32)


def with_noise(channels: Array, share: float) -> Array:
    deviations = channels.std(axis=tuple(range(1, channels.ndim)), keepdims=True)
    return np.asarray(channels + share * deviations * random_array(*channels.shape, seed=7), np.float32)


@pytest.fixture
def compare(command, tmp_path) -> Callable[..., dict]:
    """The output's row from `verify`, for a model that returns its input and counts as `quantized` or not."""

    def run(actual: Array, expected: Array, axis: int, status: int, *options, quantized: bool = True) -> dict:
        np.save(tmp_path / "x.npy", samples := np.moveaxis(expected, 0, axis + 1))
        np.save(tmp_path / "y.npy", np.moveaxis(actual, 0, axis + 1))
        nodes = [make_node("Identity", ["x"], ["y"])]
        if quantized:
            nodes = [
                make_node("QuantizeLinear", ["x", "huge"], ["q"]),
                make_node("DequantizeLinear", ["q", "huge"], ["zero"]),
                make_node("Add", ["x", "zero"], ["y"]),
            ]
        model = save_model(tmp_path / "m.onnx", nodes, {"x": samples[0]}, ["y"], {"huge": np.float32(1e9)})
        data = ["--data", tmp_path / "x.npy", "--outputs", tmp_path / "y.npy", *options]
        return json.loads(command("verify", model, *data, "--json", status=status).stdout)["outputs"][0]

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_noisy_score_is_seen_beside_pixels(compare, layout):
    shape, axis = LAYOUTS[layout]
    expected = boxes_and_scores(shape, axis)
    actual = with_noise(expected, 0.02)
    assert compare(actual, expected, axis, 0)["channel_noise"] < 0.04
    actual[-1] = expected[-1] + 0.2 * np.sign(random_array(*expected[-1].shape))
    found = compare(actual, expected, axis, 3)
    assert (found["noise"] < 0.02, found["noisiest_channel"]) == (True, len(expected) - 1)
    assert 0.2 / np.sqrt(np.mean(expected[-1] ** 2)) < found["channel_noise"] < 0.2 / expected[-1].std()
    assert f"channel {len(expected) - 1} of axis {axis}" in found["problem"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("count", [1, COUNT])
def test_one_wrong_score_is_seen_in_float_too(compare, layout, count):
    shape, axis = LAYOUTS[layout]
    expected = boxes_and_scores(shape, axis, count)
    compare(expected * np.float32(1 + 1e-5), expected, axis, 0, quantized=False)
    actual = expected.copy()
    actual[-1] += 0.1
    assert compare(actual, expected, axis, 3, quantized=False)["error"] >= 0.1


@pytest.mark.parametrize("shape", [(3, COUNT, 1, 9, 9), (3, COUNT, 1), (64, COUNT, 1)])
def test_an_offset_hides_no_noise(compare, shape):
    expected = random_array(*shape) + np.float32(3200)
    actual = with_noise(expected, 0.4)
    found = compare(actual, expected, 1, 3)
    axes = tuple(range(1, len(shape))) if shape[0] == 3 else None
    shares = np.sqrt(np.mean((actual - expected) ** 2, axis=axes) / np.float64(expected).var(axis=axes))
    assert found["channel_noise"] == pytest.approx(np.max(shares), rel=0.01)


@pytest.mark.parametrize("count", [3, 40])
def test_a_channel_in_finer_units_counts_in_its_own(compare, count):
    expected = random_array(count, COUNT, 1, 9, 9)
    expected[1] *= 0.003
    actual = with_noise(expected, 0.02)
    compare(actual, expected, 1, 0)
    actual[1] = with_noise(expected, 0.4)[1]
    found = compare(actual, expected, 1, 3)
    assert (found["noisiest_channel"], found["channel_noise"]) == (1, pytest.approx(0.4, rel=0.1))


def idle_scores() -> tuple[Array, Array]:
    expected = boxes_and_scores((1, 84, 200), 1)
    expected[4:] *= 1e-6
    return expected, np.concatenate([with_noise(expected, 0.02)[:4], 3 * expected[4:]])


def constant_and_silenced() -> tuple[Array, Array]:
    before = random_array(6, COUNT, 1, 9, 9)
    before[1] -= 3.2
    before[2] -= 9
    expected, actual = np.maximum(before, 0), np.maximum(with_noise(before, 0.05), 0)
    expected[3], actual[3] = 5, 5.01
    return expected, actual


def logits(count: int) -> tuple[Array, Array]:
    expected = random_array(1000, count, 1) * np.random.default_rng(0).uniform(0.5, 4, (1000, 1, 1))
    return np.float32(expected), np.float32(expected + 0.2 * random_array(1000, count, 1, seed=1))


def a_still_scene() -> tuple[Array, Array]:
    expected = random_array(128, 1, 1) + 0.001 * random_array(128, COUNT, 1, seed=1)
    return expected, expected + 0.05 * random_array(128, COUNT, 1, seed=2)


def a_steady_feature() -> tuple[Array, Array]:
    expected = random_array(500, COUNT, 1)
    expected[7] = 0.4 + 0.03 * expected[7]
    return expected, expected + 0.07 * random_array(500, COUNT, 1, seed=1)


def sigmoid_trained_logits() -> tuple[Array, Array]:
    """Far below zero. They shift together in each sample, and one peak is clipped."""
    expected = 1.4 * random_array(1000, COUNT, 1) - 10
    expected[5, 3] = 8
    actual = expected + 0.3 * random_array(1, COUNT, 1, seed=1)
    actual[5, 3] = 4
    return expected, actual


HARMLESS = {
    "logits with an offset": sigmoid_trained_logits,
    "an embedding with a steady feature": a_steady_feature,
    "scores of 1e-6": idle_scores,
    "constant and silenced": constant_and_silenced,
    "logits of one sample": lambda: logits(1),
    "logits of three": lambda: logits(3),
    "logits of many": lambda: logits(64),
    "an embedding of a still scene": a_still_scene,
}


@pytest.mark.parametrize("case", HARMLESS)
def test_weak_channels_do_not_fail_a_good_engine(compare, case):
    expected, actual = HARMLESS[case]()
    assert compare(actual, expected, 1, 0)["channel_noise"] < 0.11


@pytest.mark.parametrize("shape", [(1, 5, 50), (1, 84, 200)])
def test_one_ruined_sample_is_seen_among_a_hundred(compare, shape):
    expected = boxes_and_scores(shape, 1, 100)
    actual = with_noise(expected, 0.01)
    actual[4:, 37] = expected[4:, 38]
    found = compare(actual, expected, 1, 3, "--max-error", 100)
    assert (found["channel_noise"] < 0.2, found["noisiest_sample"]) == (True, 37)
    assert "sample 37" in found["problem"]


def probabilities(classes: int, count: int, batch: int = 1) -> tuple[Array, Array]:
    """From logits with the little noise of a good INT8 classifier. The first sample is a toss-up."""
    expected = 5 * random_array(classes, count, batch)
    expected[:2, 0] = 30
    actual = expected + 0.15 * random_array(classes, count, batch, seed=1)
    actual[:2, 0] = [[30.3], [29.7]]
    sides = np.exp(np.float64([expected, actual]))
    expected, actual = np.float32(sides / sides.sum(axis=1, keepdims=True))
    return expected, actual


def objects(classes: int) -> tuple[Array, Array]:
    """Scores at 200 places. The first class is common, and the last has one doubtful object."""
    expected = np.full((classes, COUNT, 1, 200), 1e-4, np.float32)
    expected[0, ..., :10], expected[1, :4, :, :10], expected[-1, 3, 0, 50:53] = 0.9, 0.8, 0.15
    actual = expected * (1 + 0.03 * random_array(*expected.shape))
    actual[-1, 3, 0, 50:53] = 0.3
    return expected, actual


CLASS_SCORES = {
    "5 probabilities": lambda: probabilities(5, 8),
    "1000 probabilities": lambda: probabilities(1000, 8),
    "1000 probabilities of many": lambda: probabilities(1000, 200),
    "1000 probabilities in batches": lambda: probabilities(1000, 8, 4),
    "3 kinds of object": lambda: objects(3),
    "80 kinds of object": lambda: objects(80),
}


@pytest.mark.parametrize("case", CLASS_SCORES)
def test_a_class_that_hardly_appears_is_measured_with_the_others(compare, case):
    expected, actual = CLASS_SCORES[case]()
    found = compare(actual, expected, 1, 0, "--min-cosine", 0)
    assert found["channel_noise"] == pytest.approx(found["noise"], rel=0.2)


@pytest.mark.parametrize("classes", [3, 80])
def test_a_class_that_is_lost_is_seen(compare, classes):
    expected, actual = objects(classes)
    actual[1] *= 0.3
    found = compare(actual, expected, 1, 3, "--min-cosine", 0, "--max-error", 1)
    assert (found["noisiest_channel"], found["channel_noise"]) == (1, pytest.approx(0.7, rel=0.05))


def test_a_certain_answer_that_changes_is_seen_among_many(compare):
    expected, actual = probabilities(1000, 200)
    expected[:, 37, 0], actual[:, 37, 0] = np.eye(2, 1000)
    found = compare(actual, expected, 1, 3, "--min-cosine", 0, "--max-error", 1)
    assert (found["noisiest_sample"], found["sample_noise"]) == (37, pytest.approx(0.5**0.5, rel=0.01))
