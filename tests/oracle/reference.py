"""ONNX Runtime as the reference, and the rule of matching.py that suits each kind of model."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from tests.oracle.matching import (
    FLOAT_TOLERANCE,
    HALF_TOLERANCE,
    Run,
    float_mismatches,
    quantized_mismatches,
    with_ties_paired,
)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # reads the environment on import

Runner = Callable[[Run], Run]  # from inputs by name to outputs by name


def session_runner(model: Path | onnx.ModelProto, options: onnxruntime.SessionOptions) -> Runner:
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def onnx_runtime(model: Path | onnx.ModelProto, *, optimize: bool = False) -> Runner:
    """Runs the model on one thread, and node by node as it is written unless told to optimize."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # or without VNNI, its sums saturate
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return session_runner(model, options)


def _is_quantized(graph: onnx.GraphProto) -> bool:
    return any(node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear") for node in graph.node)


def _is_half(graph: onnx.GraphProto) -> bool:
    types = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)]
    return onnx.TensorProto.FLOAT16 in types + [weight.data_type for weight in graph.initializer]


def _ranked_outputs(graph: onnx.GraphProto) -> list[str]:
    """The outputs that depend on a TopK."""
    ranked: set[str] = set()
    for node in graph.node:
        if node.op_type == "TopK" or not ranked.isdisjoint(node.input):
            ranked.update(filter(None, node.output))
    return [value.name for value in graph.output if value.name in ranked]


def _output_steps(graph: onnx.GraphProto, folder: Path) -> dict[str, float]:
    """The scale of each output that comes straight from a DequantizeLinear."""
    outputs = {value.name for value in graph.output}
    weights = {weight.name: weight for weight in graph.initializer}
    return {
        node.output[0]: float(np.max(onnx.numpy_helper.to_array(weights[node.input[1]], str(folder))))
        for node in graph.node
        if node.op_type == "DequantizeLinear" and node.output[0] in outputs and node.input[1] in weights
    }


def _with_nudged_scales(path: Path) -> onnx.ModelProto:
    """The model with each constant scale moved to the next float, which is all that a rounding does."""
    model = onnx.load(path)
    scaling = ("QuantizeLinear", "DequantizeLinear", "Mul")
    scales = {name for node in model.graph.node if node.op_type in scaling for name in node.input}
    for weight in model.graph.initializer:
        if weight.name in scales and weight.data_type == onnx.TensorProto.FLOAT:
            nudged = np.nextafter(onnx.numpy_helper.to_array(weight), np.float32(np.inf))
            weight.CopyFrom(onnx.numpy_helper.from_array(np.asarray(nudged), weight.name))
    return model


class Reference:
    """ONNX Runtime's answers to some inputs, to hold other answers against."""

    def __init__(self, model: Path, inputs: Sequence[Run]) -> None:
        graph = onnx.load(model, load_external_data=False).graph
        self.expected = list(map(onnx_runtime(model), inputs))
        self._tolerance = HALF_TOLERANCE if _is_half(graph) else FLOAT_TOLERANCE
        self._steps = _output_steps(graph, model.parent)
        self._ranked = _ranked_outputs(graph)
        self._yardsticks = []
        if _is_quantized(graph):
            # Where optimizing changes no arithmetic, its error is 0 and says nothing about rounding.
            runners = onnx_runtime(model, optimize=True), onnx_runtime(_with_nudged_scales(model))
            self._yardsticks = [list(map(runner, inputs)) for runner in runners]

    def mismatches(self, actual: Sequence[Run]) -> list[str]:
        """Why `actual`, which has the outputs for each input, does not match; empty if it does."""
        if self._yardsticks:
            return quantized_mismatches(actual, self.expected, self._yardsticks, self._steps)
        for name in self._ranked:
            actual = with_ties_paired(actual, self.expected, name, self._tolerance)
        return float_mismatches(actual, self.expected, self._tolerance)
