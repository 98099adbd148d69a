"""Fast kernels, plain kernels and ONNX Runtime agree on random graphs.

INGOT_RANDOM_GRAPHS=5000 tries more of them.
"""

import os

import numpy as np
import onnx
import pytest

import ingot
from tests.support import onnx_runtime
from tests.support.random_graphs import RandomGraph

GRAPH_COUNT = int(os.environ.get("INGOT_RANDOM_GRAPHS", "150"))
MAX_LAYERS = 12
TOLERANCE = 2e-4  # of an output's largest magnitude, or of 1 if that is more


def differences(path, seed, layer_count):
    """How Ingot's results for the first layers of a graph differ from ONNX Runtime's."""
    graph = RandomGraph(seed)
    onnx.save(graph.model(layer_count), path)
    expected = onnx_runtime(path)(graph.inputs)
    problems = []
    for options in ({"tactics": "-all", "threads": 1}, {"threads": 1 + seed % 3}, {"tactics": "-batched"}):
        with ingot.load(path, **options) as engine:
            engine.run({name: array + 1 for name, array in graph.inputs.items()})  # leaves stale data behind
            actual = engine.run(graph.inputs)
        for name, wanted in expected.items():
            if actual[name].shape != wanted.shape:
                problems.append(f"{options}: {name} has shape {actual[name].shape}, not {wanted.shape}")
            elif not (error := np.abs(actual[name] - wanted).max()) <= TOLERANCE * max(
                np.abs(wanted).max(), 1
            ):
                problems.append(f"{options}: {name} is off by {error:.3g}")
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
