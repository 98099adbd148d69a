"""What it means for outputs to match a reference's. The tests and the benchmarks share it.

Float: the largest error in each output channel is under 1e-3 of that channel's range over all the test
inputs (2e-2 for float16). One range for the whole tensor would not do: a detector's output mixes boxes of
0-640 with scores of 0-1, and wrong scores would pass.

The floor: a channel that hardly varies, such as the score of a class that never appears, counts as having
a range of 1% of its own magnitude, or 1% of the whole output's (capped at 1) if that is more.

A NaN matches nothing, since two broken runs would agree on it.

Quantized: two correct runtimes round differently, and later layers amplify that. So the error may be twice
that of a yardstick, another correct run of the same model, or one output step.

Ranked: a model that ends in TopK may put rows whose scores nearly tie in either order. Such rows are paired
one to one with the reference's first, and then all of them must match as above.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Mapping[str, Array]  # the outputs for one test input

FLOAT_TOLERANCE = 1e-3
HALF_TOLERANCE = 2e-2
RANGE_FLOOR = 0.01


def channel_axis(shape: Sequence[int]) -> int:
    """Axis 1, unless the shape looks channels-last: [batch, anchors, values] or [batch, size, size, few]."""
    if len(shape) == 3 and shape[2] < shape[1]:
        return 2
    if len(shape) == 4 and shape[3] <= 4 < min(shape[1:3]):
        return 3
    return 1


def _by_channel(runs: Sequence[Run], name: str) -> Array:
    """One output of all runs as [channels, values]. Without a steady channel count, it is one channel."""
    arrays = [np.asarray(run[name], np.float64) for run in runs]
    axis = channel_axis(arrays[0].shape)
    if all(a.ndim > 1 and a.size for a in arrays) and len({a.shape[axis] for a in arrays}) == 1:
        rows = np.hstack([np.moveaxis(a, axis, 0).reshape(a.shape[axis], -1) for a in arrays])
        if rows.shape[1] > 1:  # a single value has no range
            return rows
    return np.concatenate([a.ravel() for a in arrays])[np.newaxis]


def _errors(actual: Array, expected: Array) -> Array:
    """Absolute differences: 0 for the same infinity, and infinite for a NaN."""
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(np.abs(actual - expected), nan=np.inf, posinf=np.inf)
    return np.where(actual == expected, 0.0, errors)


def _ranges(expected: Array) -> Array:
    finite = np.isfinite(expected)
    high = expected.max(axis=1, where=finite, initial=-np.inf)
    low = expected.min(axis=1, where=finite, initial=np.inf)
    magnitude = np.abs(expected).max(axis=1, where=finite, initial=0.0)
    floor = RANGE_FLOOR * np.maximum(magnitude, min(1.0, magnitude.max()) or 1.0)
    return np.asarray(np.maximum(high - low, floor))


def _form_problems(actual: Sequence[Run], expected: Sequence[Run]) -> Iterator[str]:
    if not expected:
        yield "there is nothing to compare"
    for got, wanted in zip(actual, expected, strict=True):
        if list(got) != list(wanted):
            yield f"the outputs are {list(got)}, not {list(wanted)}"
            continue
        for name, a in got.items():
            b = wanted[name]
            if (a.dtype, a.shape) != (b.dtype, b.shape):
                yield f"'{name}' is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"


def float_mismatches(
    actual: Sequence[Run], expected: Sequence[Run], tolerance: float = FLOAT_TOLERANCE
) -> list[str]:
    """Why `actual` does not match `expected`; empty if it does. Integer outputs must be equal."""
    if problems := list(_form_problems(actual, expected)):
        return problems
    for name, first in expected[0].items():
        if first.dtype.kind != "f":
            if not all(np.array_equal(a[name], b[name]) for a, b in zip(actual, expected, strict=True)):
                problems.append(f"'{name}' is {first.dtype} and differs")
            continue
        wanted = _by_channel(expected, name)
        errors = _errors(_by_channel(actual, name), wanted).max(axis=1, initial=0.0)
        shares = errors / _ranges(wanted)
        worst = int(shares.argmax())
        if shares[worst] >= tolerance:
            problems.append(
                f"'{name}', channel {worst}: an error of {errors[worst]:.3g} is {shares[worst]:.3g} of its "
                f"range, and the limit is {tolerance:g}"
            )
    return problems


def _pair_ties(actual: Array, expected: Array, limits: Array) -> Array:
    """Reorders [rows, values] among rows that tie in the column that `expected` is sorted by."""
    steps = np.diff(expected, axis=0)
    keys = np.flatnonzero(((steps <= 0).all(axis=0) | (steps >= 0).all(axis=0)) & steps.any(axis=0))
    if not keys.size:
        return actual
    ties = (np.abs(expected[:, np.newaxis, keys] - expected[:, keys]) < limits[keys]).all(axis=2)
    order = np.arange(len(actual))
    for row in range(len(order)):
        places = row + np.flatnonzero(ties[row, order[row:]])
        if places.size:
            best = places[(_errors(actual[order[places]], expected[row]) / limits).max(axis=1).argmin()]
            order[[row, best]] = order[[best, row]]
    return actual[order]


def with_ties_paired(
    actual: Sequence[Run], expected: Sequence[Run], name: str, tolerance: float
) -> list[Run]:
    """`actual`, with near-ties in the order of `expected` in an output that is [batch, rows, values]."""
    arrays = [run[name] for run in expected]
    if any(_form_problems(actual, expected)) or not all(a.size and a.ndim == 3 for a in arrays):
        return list(actual)
    if any(a.dtype.kind != "f" or channel_axis(a.shape) != 2 for a in arrays):
        return list(actual)
    limits = tolerance * _ranges(_by_channel(expected, name))
    return [
        {**run, name: np.stack([_pair_ties(a, b, limits) for a, b in zip(run[name], wanted, strict=True)])}
        for run, wanted in zip(actual, arrays, strict=True)
    ]


def _relative_errors(actual: Sequence[Run], expected: Sequence[Run], name: str) -> Array:
    wanted = _by_channel(expected, name)
    return np.asarray(_errors(_by_channel(actual, name), wanted) / _ranges(wanted)[:, np.newaxis])


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def quantized_mismatches(
    actual: Sequence[Run],
    expected: Sequence[Run],
    yardsticks: Sequence[Sequence[Run]],
    steps: Mapping[str, float],
) -> list[str]:
    """The same for a quantized model. `steps` has the scale of each output that is itself quantized.

    An error here is a root mean square. The largest would not do: it is often over half of a channel's range
    in a correct run, and twice that lets anything pass.
    """
    if problems := list(_form_problems(actual, expected)):
        return problems
    for name in expected[0]:
        errors = _relative_errors(actual, expected, name)
        ours = _root_mean_square(errors)
        limit = 2 * max(_root_mean_square(_relative_errors(runs, expected, name)) for runs in yardsticks)
        largest = _errors(_by_channel(actual, name), _by_channel(expected, name)).max()
        within_a_step = largest <= steps.get(name, 0.0) * (1 + FLOAT_TOLERANCE)
        if not (ours <= limit or within_a_step or errors.max() < FLOAT_TOLERANCE):
            problems.append(
                f"'{name}': the error is {ours:.3g} of a channel's range, and the limit is {limit:.3g}"
            )
    return problems
