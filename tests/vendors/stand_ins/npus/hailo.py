"""Stands in for `hailo parser`, `optimize` and `compiler`."""

import argparse
import ast
import io
import json
import os
import re
import sys
import tarfile
from pathlib import Path

import numpy as np
from acting import FAULT, join_planes, require, shape_of, yuv_to_rgb

VERSION = os.environ.get("STAND_IN_VERSION", "3.33.0")
ARCHITECTURES = {
    "3": ["hailo8", "hailo8l", "hailo8r"],
    "5": ["hailo10h", "hailo10p", "hailo15h", "hailo15m", "hailo15l"],
}
SETTINGS = [
    "model_optimization_flavor",
    "model_optimization_config",
    "performance_param",
    "quantization_param",
]


def rejections(model):
    """The nodes that users report the parser to reject. It is lenient only to changes of layout."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {value.name: shape_of(value) for value in [*graph.input, *graph.value_info, *graph.output]}
    readers = {name: node.op_type for node in graph.node for name in node.input}
    constants = {tensor.name for tensor in graph.initializer}

    def is_rejected(node):
        shape, attributes = shapes[node.output[0]], {a.name: list(a.ints) or a.i for a in node.attribute}
        if node.op_type == "Transpose":
            transposes_keys = attributes["perm"] == [0, 1, 3, 2] and readers[node.output[0]] == "MatMul"
            return attributes["perm"] not in ([0, 2, 3, 1], [0, 3, 1, 2]) and not transposes_keys
        if node.op_type == "Reshape":
            return len(shape) != 4 or shapes[node.input[0]][:2] != shape[:2]
        if node.op_type == "ReduceMax":
            return attributes["axes"] != [1] or not attributes.get("keepdims", 1)
        if node.op_type == "Concat" and constants & set(node.input):
            return True
        others = ("Flatten", "Squeeze", "Unsqueeze", "TopK", "GatherElements", "Mod", "QuantizeLinear")
        return len(shape) > 4 or 0 in shape or shape[0] != 1 or node.op_type in others

    return [f"{node.op_type} {node.name}" for node in graph.node if is_rejected(node)]


def write_archive(path, network, members, state=None):
    """As in a real one, an earlier graph lies beside the main one."""
    name = network["name"]
    metadata = {"sdk_version": VERSION, "hn": f"{name}.hn", "state": state}
    members |= {f"{name}.fp.hn": b'{"layers": {}}', f"{name}.hn": json.dumps(network).encode()}
    members[f"{name}.metadata.json"] = json.dumps(metadata).encode()
    with tarfile.open(path, "w") as archive:
        for member, content in members.items():
            info = tarfile.TarInfo(member)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def read_archive(path):
    with tarfile.open(path) as archive:
        members = {name: archive.extractfile(name).read() for name in archive.getnames()}
    metadata = json.loads(next(content for name, content in members.items() if "metadata" in name))
    return json.loads(members[metadata["hn"]]), members, metadata["state"]


def parse(args):
    import onnx

    model = onnx.load(args.model)
    require(model.opset_import[0].version == 11, "opset 11 is the cautious choice")
    rejected = rejections(model)
    require(not rejected, f"UnsupportedShuffleLayerError in op {rejected}")
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = {value.name: shape_of(value) for value in [*graph.input, *graph.value_info, *graph.output]}
    nodes, formats = {node.name: node for node in graph.node}, dict(f.split("=") for f in args.input_format)
    require(len(nodes) == len(graph.node), "two nodes have one name")
    require(args.start_node_names == [value.name for value in graph.input] == list(formats), "inputs differ")
    require(set(args.end_node_names) <= set(nodes), "an end node is not in the model")

    def nhwc(shape, layout):
        require(len(shape) == 4, f"{shape} has not four axes")
        return [[-1, *(shape[1:] if layout == "NHWC" else [*shape[2:], shape[1]])]]

    net, layers = args.net_name, {}
    for number, name in enumerate(reversed(args.start_node_names), 1):  # the order is the parser's own affair
        layers[f"{net}/input_layer{number}"] = {
            "type": "input_layer",
            "input": [],
            "original_names": [name],
            "output_shapes": nhwc(shapes[name], formats[name]),
            "format": formats[name],
        }
    inputs, order = list(layers), []
    ends = [graph.node[0].name] * len(args.end_node_names) if FAULT == "truncate" else args.end_node_names
    for number, name in enumerate(reversed(ends), 1):
        node, layer = nodes[name], f"{net}/conv{40 + number}"
        layout = "NHWC" if node.op_type in ("Softmax", "MatMul") else "NCHW"
        layers[layer] = {
            "type": "conv",
            "input": inputs,
            "original_names": [name],
            "value": node.output[0],
            "format": layout,
        }
        output = {
            "type": "output_layer",
            "input": [layer],
            "output_shapes": nhwc(shapes[node.output[0]], layout),
        }
        layers[f"{net}/output_layer{number}"] = output
        order.append(layer)
    print("[info] End nodes mapped from original model:", ", ".join(f"'{name}'" for name in ends))
    network = {"name": net, "net_params": {"output_layers_order": order}, "layers": layers}
    write_archive(args.har_path, network, {"source.onnx": model.SerializeToString()})


def input_commands(script, layer, input_count):
    """Those for one input, in the order that they run, which is the reverse of the script's."""
    commands = []
    for line in script.splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        call = ast.parse(line.strip()).body[0].value
        if call.func.id in [*SETTINGS, "nms_postprocess"]:
            continue
        require(call.func.id in ("normalization", "input_conversion", "resize"), f"unknown command: {line}")
        aimed = re.search(r"\binput_layer\d+", line)
        require(aimed or input_count == 1, f"which input is meant by {line}?")
        if not aimed or layer.endswith("/" + aimed[0]):
            commands.insert(0, call)
    return commands


def unpack(x, conversion):
    if conversion == "nv12_to_hailo_yuv":
        count, half, width, _ = x.shape
        luma, chroma = np.split(x.reshape(count, -1), [2 * half * width], axis=1)
        return join_planes(luma.reshape(count, 2 * half, width, 1), chroma.reshape(count, half, -1, 2))
    if conversion == "yuy2_to_hailo_yuv":
        return np.stack(
            [x[..., 0], x[:, :, 0::2, 1].repeat(2, axis=2), x[:, :, 1::2, 1].repeat(2, axis=2)], -1
        )
    if conversion in ("yuv_to_rgb", "yuv_full_range_to_rgb"):
        return yuv_to_rgb(x, full="full" in conversion)
    return {"bgr_to_rgb": x[..., ::-1], "tf_rgbx_to_hailo_rgb": x[..., :3]}[conversion]


def preprocess(x, commands, shape):
    for call in commands:
        if call.func.id == "normalization":
            x = (x - np.array(ast.literal_eval(call.args[0]))) / ast.literal_eval(call.args[1])
        elif call.func.id == "resize":
            require(list(x.shape[1:3]) == ast.literal_eval(call.keywords[0].value), "not the source's size")
            rows, columns = (
                ((np.arange(shape[i]) + 0.5) * x.shape[i] / shape[i]).astype(int) for i in (1, 2)
            )
            x = x[:, rows][:, :, columns]
        else:
            x = unpack(x, call.args[-1].id)
    require(list(x.shape[1:]) == shape[1:], f"data of {x.shape} does not suit the network's {shape}")
    return x


def output_grid():
    """The zero point and scale of every output. The stand-in does not calibrate."""
    return (128, 2.0**-4) if FAULT == "8_bits" else (32768, 2.0**-10)


def quantized_parameters(network):
    (zero_point, scale), parameters = output_grid(), {}
    for layer in network["net_params"]["output_layers_order"]:
        parameters[f"{layer}/qp_out:0"] = np.float32(
            [zero_point, scale * (3 if FAULT == "odd_scales" else 1)]
        )
        parameters[f"{layer}/limvals_out:0"] = np.float32([-zero_point, zero_point - 1]) * scale
    np.savez(stream := io.BytesIO(), **parameters)
    return {} if FAULT == "no_scales" else {f"{network['name']}.q.npz": stream.getvalue()}


def optimize(args):
    network, members, _ = read_archive(args.har)
    layers, script = network["layers"], Path(args.model_script).read_text()
    inputs = [name for name in layers if layers[name]["type"] == "input_layer"]
    data = np.load(args.calib_set_path)
    data = {inputs[0]: data} if len(inputs) == 1 else dict(data)
    require(sorted(data) == sorted(inputs), f"the keys should be {inputs}")
    require(len({len(x) for x in data.values()}) == 1, "unequal numbers of samples")
    for name, x in data.items():
        require(x.dtype in (np.uint8, np.float32), "float32 or uint8")
        preprocess(x, input_commands(script, name, len(inputs)), layers[name]["output_shapes"][0])
        if x.max() <= 1 or FAULT == "unscaled":
            print("[warning] The calibration set seems to not be normalized")
    for path in re.findall(r'nms_postprocess\("(.*?)"', script):
        json.loads(Path(path).read_text())
    if FAULT == "no_gpu" or "optimization_level" not in script:
        print("[warning] Reducing optimization level to 0 because there's no available GPU")
    if FAULT == "disconnect":
        for name in network["net_params"]["output_layers_order"]:
            layers[name]["input"] = inputs[1:]
    members |= {"script.alls": script.encode()} | quantized_parameters(network)
    write_archive(args.output_har_path, network, members, "quantized_model")


def compile_archive(args):
    network, _, state = read_archive(args.har)
    require(state == "quantized_model", "optimize it first")
    Path(args.output_dir, f"{network['name']}.hef").write_bytes(
        b"junk" if FAULT == "junk" else b"\x01HEF" + bytes(60)
    )


def main():
    if sys.argv[1:] == ["--version"]:
        label = "Hailo DFC Version: " if VERSION.startswith("5") else "Hailo Dataflow Compiler v"
        print(f"[info] Current Time: 10:20:30, 01/02/26\nHailoRT v4.23.0\n{label}{VERSION}")
        return
    main_parser = argparse.ArgumentParser(allow_abbrev=False)
    stages = main_parser.add_subparsers(required=True)
    for name, act, positional, required in [
        ("parser", parse, ["format", "model"], ["--net-name", "--har-path"]),
        ("optimize", optimize, ["har"], ["--calib-set-path", "--model-script", "--output-har-path"]),
        ("compiler", compile_archive, ["har"], ["--output-dir"]),
    ]:
        stage = stages.add_parser(name, allow_abbrev=False)
        stage.set_defaults(act=act)
        stage.add_argument("--hw-arch", choices=ARCHITECTURES[VERSION[0]], required=True)
        for argument in positional + required:
            stage.add_argument(argument, **({"required": True} if argument in required else {}))
    for argument in ("--start-node-names", "--end-node-names", "--input-format"):
        stages.choices["parser"].add_argument(argument, nargs="+", required=True)
    for argument in ("--disable-onnx-simplifier", "-y"):
        stages.choices["parser"].add_argument(argument, action="store_true", required=True)
    args = main_parser.parse_args()
    args.act(args)


if __name__ == "__main__":
    main()
