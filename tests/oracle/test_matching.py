"""The comparison that the other tests rest on has to notice wrong answers."""

import numpy as np
import pytest
from onnx.helper import make_node

from tests.oracle.matching import float_mismatches, quantized_mismatches
from tests.oracle.reference import Reference
from tests.support import save_model


def detector_output():
    """Four rows of boxes from 0 to 640, then scores from 0 to 1."""
    values = np.random.default_rng(0).random((1, 10, 500), np.float32)
    values[:, :4] *= 640
    return values


def matches(actual, expected):
    return not float_mismatches([{"y": actual}], [{"y": expected}])


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
@pytest.mark.parametrize(
    ("channel", "error", "passes"), [(0, 0.5, True), (0, 0.7, False), (5, 0.0008, True), (5, 0.0012, False)]
)
def test_each_channel_is_held_to_its_own_range(axes, channel, error, passes):
    expected, actual = detector_output(), detector_output()
    actual[0, channel, 7] += error
    assert matches(actual.transpose(axes), expected.transpose(axes)) == passes


@pytest.mark.parametrize(("error", "passes"), [(5e-6, True), (2e-5, False)])
def test_a_flat_channel_has_the_floor_for_its_range(error, passes):
    expected = detector_output()
    expected[:, 6] = 0
    assert matches(expected + np.float32(error) * (expected == 0), expected) == passes


def test_the_floor_does_not_hide_a_tiny_output():
    tiny = detector_output() * np.float32(1e-12)
    assert not matches(np.zeros_like(tiny), tiny)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_special_values_must_be_the_same(special):
    plain, odd = detector_output(), detector_output()
    odd[0, 0, 0] = special
    assert matches(odd, odd)
    assert not matches(odd, plain)
    assert not matches(plain, odd)


def test_names_order_types_shapes_and_integers_must_be_the_same():
    y = detector_output()
    assert float_mismatches([{"b": y, "a": y}], [{"a": y, "b": y}])
    assert float_mismatches([], [])
    assert not matches(y.astype(np.float64), y)
    assert not matches(y[0], y)
    assert not matches(np.array([0, 100_001]), np.array([0, 100_000]))
    assert matches(y[:, :0], y[:, :0])


@pytest.mark.parametrize(("error", "step", "passes"), [(1.5, 0, True), (2.5, 0, False), (2.5, 0.03, True)])
def test_a_quantized_model_may_be_twice_as_far_off_as_the_peer_or_one_step(error, step, passes):
    expected = detector_output()
    actual, exact, peer = ([{"y": expected + np.float32(0.01 * factor)}] for factor in (error, 0, 1))
    assert (not quantized_mismatches(actual, exact, [exact, peer], {"y": step})) == passes


@pytest.mark.parametrize(
    ("ranked", "order", "accepted"),
    [
        (True, [0, 1, 2, 3, 4], True),
        (True, [0, 3, 1, 2, 4], True),
        (True, [1, 0, 2, 3, 4], False),  # no tie
        (True, [0, 1, 1, 3, 4], False),  # a row is lost
        (False, [0, 2, 1, 3, 4], False),
    ],
)
def test_only_rows_that_tie_in_a_top_k_may_swap(tmp_path, ranked, order, accepted):
    nodes = [
        make_node("TopK", ["scores", "k"], ["best", "places"], axis=1),
        make_node("Concat", ["boxes", "best" if ranked else "scores"], ["y"], axis=2),
    ]
    inputs = {
        "boxes": np.float32([300, 20, 640, 100, 50]).reshape(1, 5, 1),
        "scores": np.float32([0.9, 0.500002, 0.500001, 0.5, 0.1]).reshape(1, 5, 1),
    }
    reference = Reference(save_model(tmp_path / "top.onnx", nodes, inputs, ["y"], {"k": [5]}), [inputs])
    assert (not reference.mismatches([{"y": reference.expected[0]["y"][:, order]}])) == accepted
