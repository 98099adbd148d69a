"""Fast kernels, reference kernels and ONNX Runtime agree on random graphs.

INGOT_RANDOM_GRAPHS=5000 tries more of them.
"""

import os

import numpy as np
import onnx
import pytest

import ingot
from tests.oracle.matching import float_mismatches
from tests.support import onnx_runtime
from tests.support.random_graphs import RandomGraph

GRAPH_COUNT = int(os.environ.get("INGOT_RANDOM_GRAPHS", "150"))
MAX_LAYERS = 12
# Besides the oracle's limit for each channel: of an output's largest magnitude, or of 1 if that is more.
TOLERANCE = 2e-4
ROUNDING_NOISE = 1e-5  # an output that is smaller, such as the mean of a normalized map, has no true range


def selected(runs, names):
    return [{name: run[name] for name in names} for run in runs]


def differences(path, seed, layer_count):
    """How Ingot's results for the first layers of a graph differ from ONNX Runtime's."""
    graph = RandomGraph(seed)
    onnx.save(graph.model(layer_count), path)
    inputs = [{name: array + 1 for name, array in graph.inputs.items()}, graph.inputs]
    expected = list(map(onnx_runtime(path), inputs))
    telling = [name for name, wanted in expected[-1].items() if np.abs(wanted).max() > ROUNDING_NOISE]
    problems = []
    for options in ({"tactics": "-all", "threads": 1}, {"threads": 1 + seed % 3}, {"tactics": "-batched"}):
        with ingot.load(path, **options) as engine:
            actual = list(map(engine.run, inputs))  # the first leaves stale data behind
        assert [array.shape for array in actual[-1].values()] == [
            array.shape for array in expected[-1].values()
        ], seed
        found = float_mismatches(*(selected(runs, telling) for runs in (actual, expected))) or [
            f"'{name}' is off by {error:.3g}"
            for name, wanted in expected[-1].items()
            if not (error := np.abs(actual[-1][name] - wanted).max())
            <= TOLERANCE * max(np.abs(wanted).max(), 1)
        ]
        problems += [f"{options}: {problem}" for problem in found]
    return problems


@pytest.mark.usefixtures("isa")
def test_random_graphs_match(tmp_path):
    path = tmp_path / "model.onnx"
    for seed in range(GRAPH_COUNT):
        if not differences(path, seed, 1 + seed % MAX_LAYERS):
            continue
        problems = next(filter(None, (differences(path, seed, n) for n in range(1, MAX_LAYERS + 1))), None)
        nodes = "\n".join(map(onnx.printer.to_text, onnx.load(path).graph.node))
        pytest.fail(f"seed {seed}: {problems}, at the shortest in\n{nodes}")
