"""Made-up inputs for the benchmarks."""

from collections.abc import Sequence

import numpy as np

import ingot
from oracle import Array, Run

TEST_INPUTS = 4


def picture(shape: Sequence[int], generator: np.random.Generator) -> Array:
    """Smooth waves plus noise, from 0 to 1: a network answers all pure noise much the same."""
    values = np.asarray(generator.random(shape))
    for axis in np.indices(shape, sparse=True):
        values = values + np.sin(axis * generator.uniform(0.02, 0.4) + generator.uniform(0, 6))
    return np.asarray((values - values.min()) / (np.ptp(values) or 1.0))


def random_input(port: ingot.Port, generator: np.random.Generator) -> Array:
    values = picture(port.opt_shape or (), generator)
    scaled = values if port.dtype.kind == "f" else np.rint(values * (255 if port.dtype == np.uint8 else 1))
    return np.asarray(scaled, port.dtype)


def random_inputs(engine: ingot.Engine) -> list[Run]:
    generator = np.random.default_rng(0)
    return [{port.name: random_input(port, generator) for port in engine.inputs} for _ in range(TEST_INPUTS)]
