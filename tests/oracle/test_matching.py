"""The comparison that the other tests rest on has to notice wrong answers."""

import numpy as np
import pytest
from onnx.helper import make_node

from tests.oracle.matching import float_mismatches, quantized_mismatches
from tests.oracle.reference import Reference
from tests.oracle.vectors import VECTORS, detector_output
from tests.support import save_model


def matches(actual, expected):
    return not float_mismatches([{"y": actual}], [{"y": expected}])


@pytest.mark.parametrize("name", VECTORS)
def test_the_shared_vectors(name):
    actual, expected, verdict = VECTORS[name]
    assert matches(actual, expected) == verdict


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
