"""Pairs of outputs, and whether they match in float32.

The oracle and `ingot verify` share no code, so both are held to these.
"""

import numpy as np


def detector_output():
    """Four rows of boxes from 0 to 640, then scores from 0 to 1, of which one is always 0."""
    values = np.random.default_rng(0).random((1, 10, 500), np.float32)
    values[:, :4] *= 640
    values[:, 6] = 0
    return values


def plus(error, channel=0):
    values = detector_output()
    values[0, channel, 7] += error
    return values


def channels_last(actual, expected, matches):
    return actual.transpose(0, 2, 1).copy(), expected.transpose(0, 2, 1).copy(), matches


RIGHT, TINY = detector_output(), np.float32(1e-12)

# For each, the actual output, the expected one, and the verdict.
VECTORS = {
    "equal": (RIGHT, RIGHT, True),
    "box within its range": (plus(0.5), RIGHT, True),
    "box beyond its range": (plus(0.7), RIGHT, False),
    "score within its range": (plus(0.0008, channel=5), RIGHT, True),
    "score beyond its range": (plus(0.0012, channel=5), RIGHT, False),
    "flat channel within the floor": (plus(5e-6, channel=6), RIGHT, True),
    "flat channel beyond the floor": (plus(2e-5, channel=6), RIGHT, False),
    "zeros for a tiny output": (RIGHT * 0, RIGHT * TINY, False),
    "tiny output beyond its range": (plus(0.7) * TINY, RIGHT * TINY, False),
    "actual NaN": (plus(np.nan), RIGHT, False),
    "expected NaN": (RIGHT, plus(np.nan), False),
    "NaN on both sides": (plus(np.nan), plus(np.nan), False),
    "actual infinity": (plus(np.inf), RIGHT, False),
    "expected infinity": (RIGHT, plus(np.inf), False),
    "the same infinity": (plus(np.inf), plus(np.inf), True),
    "opposite infinities": (plus(-np.inf), plus(np.inf), False),
}
VECTORS |= {f"{name}, channels last": channels_last(*vector) for name, vector in VECTORS.items()}
