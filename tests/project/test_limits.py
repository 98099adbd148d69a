"""Files that ask for too much are refused before much is spent on them. bench/limits.py times the same."""

import pytest

import growing
import hostile
import ingot
import limits
from tests.support import assert_matches, onnx_runtime, random_array


@pytest.mark.parametrize("case", hostile.CASES)
def test_refusal(case):
    cost = limits.refusal(case)
    assert cost.status in (1, 2)
    assert hostile.CASES[case] in cost.message
    assert cost.peak_mb < 100


@pytest.mark.parametrize("name", growing.CASES)
def test_work_below_the_limits_is_done(name):
    cost = limits.growth(growing.CASES[name], 200)
    assert (cost.status, cost.message) == (0, "")


def test_an_arena_with_more_gaps_than_are_tracked(tmp_path):
    path, inputs = growing.long_lived_values(tmp_path, 1600)[1], {"v0": random_array(1, 4, 2, 2)}
    assert_matches(ingot.load(path).run(inputs), onnx_runtime(path)(inputs))
