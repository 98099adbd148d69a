"""The runtimes that Ingot is raced against, each set up for its lowest latency on fixed shapes."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from oracle import Run, Runner, session_runner
from peer_quantizers import quantize_for_onnx_runtime, quantize_for_openvino


def _onnx_runtime(model: Path, example: Run, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    for value in onnx.load(model, load_external_data=False).graph.input:
        sizes = example[value.name].shape if value.name in example else ()
        for dim, size in zip(value.type.tensor_type.shape.dim, sizes, strict=False):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, size)
    return session_runner(model, options)


def compile_with_openvino(model: Path, example: Run, threads: int, hint: str) -> Any:
    # Importing OpenVINO reports usage, and so does its opt-out command. Without this module it does not.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in example.items()})
    settings = {
        "PERFORMANCE_HINT": hint,
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    return core.compile_model(network, "CPU", settings)


def _openvino(model: Path, example: Run, threads: int) -> Runner:
    compiled = compile_with_openvino(model, example, threads, "LATENCY")
    request = compiled.create_infer_request()
    if model.suffix == ".xml":
        names = [output.any_name for output in compiled.outputs]
    else:  # a tensor may have several names
        names = [value.name for value in onnx.load(model, load_external_data=False).graph.output]
    return lambda inputs: dict(zip(names, request.infer(inputs, share_inputs=True).to_tuple(), strict=True))


class Peer(NamedTuple):
    title: str
    start: Callable[[Path, Run, int], Runner]  # from the model, an example of its inputs, and the threads
    quantize: Callable[[Path, Sequence[Run], Path], Path]  # from the model, samples, and a folder to write in


# By the name of the distribution.
PEERS = {
    "onnxruntime": Peer("ONNX Runtime", _onnx_runtime, quantize_for_onnx_runtime),
    "openvino": Peer("OpenVINO", _openvino, quantize_for_openvino),
}
