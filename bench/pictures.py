"""Made-up inputs for the benchmarks."""

from collections.abc import Sequence

import numpy as np

from oracle import Array


def picture(shape: Sequence[int], generator: np.random.Generator) -> Array:
    """Smooth waves plus noise, from 0 to 1: a network answers all pure noise much the same."""
    values = np.asarray(generator.random(shape))
    for axis in np.indices(shape, sparse=True):
        values = values + np.sin(axis * generator.uniform(0.02, 0.4) + generator.uniform(0, 6))
    return np.asarray((values - values.min()) / (np.ptp(values) or 1.0))
