"""Runs Horizon's quantized model on the bundle's samples, and reads the scales for --raw-io.

Runs in the bundle, in Horizon's environment, after hb_mapper or hb_compile. request.json says what to do.
"""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from named_arrays import save_arrays

Json = dict[str, Any]


def split_planes(frames: Any) -> tuple[Any, Any]:
    """NV12 frames, which are stored as N x H/2 x W x 3, as N x H x W x 1 and N x H/2 x W/2 x 2."""
    count, height, width = len(frames), 2 * frames.shape[1], frames.shape[2]
    luma, chroma = np.split(frames.reshape(count, -1), [height * width], axis=1)
    return luma.reshape(count, height, width, 1), chroma.reshape(count, height // 2, width // 2, 2)


def feed_frames(name: str, pixel_format: str, frames: Any, is_nash: bool) -> Json:
    """hb_mapper's simulator starts after the chip has unpacked a frame and subtracted 128."""
    if is_nash and pixel_format == "gray":
        return {f"{name}_y": frames}
    if pixel_format == "nv12":
        luma, chroma = split_planes(frames)
        if is_nash:
            return {f"{name}_y": luma, f"{name}_uv": chroma}
        frames = np.concatenate([luma, chroma.repeat(2, axis=1).repeat(2, axis=2)], axis=3)
    return {name: (frames.astype(np.int16) - 128).astype(np.int8)}


def in_layout(x: Any, shape: list[Any]) -> Any:
    """The simulator takes some frames in the model's own layout, although the chip takes them as NHWC."""
    is_turned = x.ndim == 4 and list(x.shape[1:]) != list(shape[1:])
    return np.ascontiguousarray(x.transpose(0, 3, 1, 2)) if is_turned else x


def open_simulator(path: str) -> Any:
    if path.endswith(".bc"):
        return importlib.import_module("horizon_tc_ui.hb_runtime").HBRuntime(path)
    return importlib.import_module("horizon_tc_ui").HB_ONNXRuntime(model_file=path)


def simulate(request: Json) -> None:
    try:
        session = open_simulator(request["model"])
    except ImportError as error:
        print(f"no simulator: {error}")
        return
    wanted = [port["name"] for port in request["outputs"]]
    if sorted(session.output_names) != sorted(wanted):
        sys.exit(f"the compiled model returns {list(session.output_names)}, not {wanted}")
    scales = read_scales(request["model"])["outputs"] if request["raw_io"] else []
    Path("simulated").mkdir(exist_ok=True)
    for sample in range(request["samples"]):
        tensors = np.load(f"samples/{sample}.npz")
        feed: Json = {}
        for port in request["inputs"]:
            name, x = port["name"], tensors[port["name"]]
            if port["format"]:
                frames = np.load(port["frames"], mmap_mode="r")[sample * len(x) :][: len(x)]
                feed |= feed_frames(name, port["format"], np.array(frames), request["model"].endswith(".bc"))
            else:
                feed[name] = x
        shapes = dict(zip(session.input_names, session.input_shapes, strict=True))
        feed = {name: in_layout(x, shapes[name]) for name, x in feed.items()}
        outputs = dict(zip(wanted, session.run(wanted, feed), strict=True))
        for port in scales:
            outputs[port["name"]] = to_real(outputs[port["name"]], port)
        save_arrays(f"simulated/{sample}.npz", outputs)


def to_real(y: Any, port: Json) -> Any:
    """The simulator's model may still have the Dequantize that the compiled one lacks."""
    if y.dtype.kind == "f" or not port["scales"]:
        return y
    return np.moveaxis(
        np.moveaxis(y, port["axis"], -1) * np.array(port["scales"], np.float32), -1, port["axis"]
    )


def scales_in_onnx(path: str) -> Json:
    onnx = importlib.import_module("onnx")
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}

    def describe(name: str, node: Any, integers: str) -> Json:
        scales = constants[node.input[1]].ravel().tolist()
        kind = onnx.helper.tensor_dtype_to_np_dtype(types[integers]).name
        return {
            "name": name,
            "type": kind,
            "scales": scales[:1] if len(set(scales)) == 1 else scales,
            "axis": 1,
        }

    inputs, outputs = ({value.name for value in values} for values in (graph.input, graph.output))
    return {
        "inputs": [
            describe(node.input[0], node, node.output[0])
            for node in graph.node
            if node.op_type == "HzQuantize" and node.input[0] in inputs
        ],
        "outputs": [
            describe(node.output[0], node, node.input[0])
            for node in graph.node
            if node.op_type == "HzDequantize" and node.output[0] in outputs
        ],
    }


def read_scales(path: str) -> Json:
    if not path.endswith(".bc"):
        return scales_in_onnx(path)
    qat = importlib.import_module("horizon_qat")
    function = importlib.import_module("hbdk4.compiler").load(path)[0]
    function.remove_io_op(op_types=["Quantize", "Dequantize"])
    ports: Json = qat.describe_ports(function)
    return ports


def main() -> None:
    request = json.loads(Path("request.json").read_text("utf-8"))
    if request["raw_io"]:
        Path("ports.json").write_text(json.dumps(read_scales(request["model"]), indent=2))
    if request["samples"]:
        simulate(request)


if __name__ == "__main__":
    main()
