"""Each peer's own INT8 quantizer, with a detector's box decoding left in float, as their users do by hand."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from oracle import Run

MIN_LAYER_WEIGHTS = 64  # a YOLO head's decoding has a convolution with 16


def tail_nodes(graph: onnx.GraphProto) -> list[str]:
    """The names of the nodes that come after every real layer."""
    sizes = {weight.name: np.prod(weight.dims) for weight in graph.initializer}
    before_layers: set[str] = set()
    tail = []
    for node in reversed(graph.node):
        weighted = (
            node.op_type in ("Conv", "Gemm", "MatMul") and sizes.get(node.input[1], 0) >= MIN_LAYER_WEIGHTS
        )
        if weighted or not before_layers.isdisjoint(node.output):
            before_layers.update(node.input)
        elif node.name and node.op_type != "Constant":
            tail.append(node.name)
    return tail


def quantize_for_onnx_runtime(model: Path, samples: Sequence[Run], folder: Path) -> Path:
    from onnxruntime import quantization

    class Reader:
        remaining = iter(samples)

        def get_next(self) -> Run | None:
            return next(self.remaining, None)

    prepared, result = folder / "prepared.onnx", folder / "onnxruntime.onnx"
    source = onnx.load(model)
    if any(opset.domain == "" and opset.version < 13 for opset in source.opset_import):
        source = onnx.version_converter.convert_version(source, 13)  # for a scale for each channel
    onnx.save(source, result)
    quantization.quant_pre_process(result, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(
        prepared,
        result,
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=tail_nodes(onnx.load(prepared).graph),
    )
    return result


def import_nncf() -> Any:
    os.environ["NNCF_CI"] = "1"  # no usage reports
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import nncf

    nncf.set_log_level(logging.ERROR)
    return nncf


def quantize_for_openvino(model: Path, samples: Sequence[Run], folder: Path) -> Path:
    nncf = import_nncf()
    import openvino

    network = openvino.Core().read_model(model)
    network.reshape({name: list(array.shape) for name, array in samples[0].items()})
    tail = set(tail_nodes(onnx.load(model).graph)) & {op.friendly_name for op in network.get_ops()}
    network = nncf.quantize(
        network,
        nncf.Dataset(samples),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(samples),
        ignored_scope=nncf.IgnoredScope(names=sorted(tail), validate=False),
    )
    openvino.save_model(network, result := folder / "openvino.xml", compress_to_fp16=False)
    return result
