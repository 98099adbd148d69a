"""Stands in for `hb_compile` and, for runs without the real one, `hb_mapper makertbin`."""

import json
import sys
from pathlib import Path

import numpy as np
from acting import FAULT, require, shape_of

KEYS = {
    "model_parameters": "onnx_model march working_dir output_model_file_prefix remove_node_type node_info",
    "input_parameters": "input_name input_shape input_type_train input_layout_train input_type_rt "
    "input_space_and_range mean_value scale_value",
    "calibration_parameters": "cal_data_dir calibration_type max_percentile per_channel",
    "compiler_parameters": "compile_mode optimize_level jobs debug core_num advice",
}
OWN_KEYS = {True: ["extra_params"], False: ["norm_type", "input_layout_rt", "cal_data_type"]}


def read_inputs(config, is_nash):
    """The settings for each input. hb_mapper ignores a mean and scale without a norm_type."""
    settings = config["input_parameters"] | {"cal_data_dir": config["calibration_parameters"]["cal_data_dir"]}
    columns = [text.split(";") for text in settings.values()]
    inputs = [dict(zip(settings, row, strict=True)) for row in zip(*columns, strict=True)]
    for port in inputs:
        is_image = port["input_type_rt"] != "featuremap"
        require(is_image or port.get("mean_value", "None") == "None", "no mean on a featuremap")
        applies = is_image and (is_nash or port.get("norm_type") == "data_mean_and_scale")
        port["mean"] = [float(x) for x in port["mean_value"].split()] if applies else [0]
        port["scale"] = [float(x) for x in port["scale_value"].split()] if applies else [1]
    return inputs


def check_data(port, shape, is_nash):
    """The two tools want data that differs by the whole mean and scale."""
    files = sorted(Path(port["cal_data_dir"]).iterdir())
    require(files, "Wrong cal_dir num given")
    data = np.stack([np.load(f) if is_nash else np.fromfile(f, np.float32).reshape(shape) for f in files])
    require(data.dtype == np.float32 and list(data.shape[1:]) == shape, "cannot reshape array")
    if port["input_type_rt"] != "featuremap":
        last = np.moveaxis(data, 2, -1) if port["input_layout_train"] == "NCHW" else data
        pixels = last / port["scale"] + port["mean"] if is_nash else last
        require(pixels.min() > -0.01 and 100 < pixels.max() < 255.01, "the data is of the other tool's kind")


def print_tables(graph, is_nash):
    def row(*cells):
        print(" | " + " | ".join(cells) + " |" if is_nash else "  ".join(cells), file=sys.stderr)

    cosine = "0.512345" if FAULT == "low_cosine" else "0.999684"
    if is_nash:
        row(
            "Node", "NodeType", "ON", "Threshold", "Calibrated Cosine", "Quantized Cosine", "Output Data Type"
        )
    else:
        row("Node", "ON", "Subgraph", "Type", "Cosine Similarity", "Threshold", "DataType")
    for node in graph.node:
        place = "CPU" if node.op_type == "LRN" or (FAULT == "cpu" and node.op_type == "Relu") else "BPU"
        row(
            node.name,
            *([node.op_type, place, "--"] if is_nash else [place, "--", node.op_type]),
            "0.99",
            "--",
            "int8",
        )
    row(
        *(
            ["TensorName", "Calibrated Cosine", "Quantized Cosine"]
            if is_nash
            else ["Output", "Cosine Similarity", "L1 Distance"]
        )
    )
    for value in graph.output:
        row(value.name, *(["0.999999", cosine] if is_nash else [cosine, "0.000533"]))


def build(path, is_nash):
    import onnx
    import yaml

    config = yaml.safe_load(Path(path).read_text())
    for section, settings in config.items():
        require(set(settings) <= {*KEYS[section].split(), *OWN_KEYS[is_nash]}, f"unknown key in {settings}")
    general, compiler = config["model_parameters"], config["compiler_parameters"]
    require(general["march"].startswith("nash") == is_nash, "wrong march")
    require(compiler["optimize_level"] in ["O0", "O1", "O2", "O3"][: 3 if is_nash else 4], "wrong level")
    model = onnx.load(general["onnx_model"])
    require(model.opset_import[0].version <= (19 if is_nash else 11), "the maximum supported version is 11")
    require(model.ir_version <= 9, "greater than the maximum supported ir version of 9")
    inputs = read_inputs(config, is_nash)
    for port, value in zip(inputs, model.graph.input, strict=True):
        require(
            (port["input_name"], port["input_shape"]) == (value.name, "x".join(map(str, shape_of(value)))),
            "wrong input",
        )
        check_data(port, shape_of(value), is_nash)
    require(FAULT != "setuptools", "ModuleNotFoundError: No module named 'pkg_resources'")
    print_tables(model.graph, is_nash)

    folder = Path(general["working_dir"])
    folder.mkdir()
    prefix = f"{folder}/{general['output_model_file_prefix']}"
    ports = {
        key: [{"name": v.name, "shape": shape_of(v)} for v in values]
        for key, values in [("inputs", model.graph.input), ("outputs", model.graph.output)]
    }
    quantized = {"onnx": general["onnx_model"], "settings": inputs, **ports}
    Path(f"{prefix}_quantized_model.{'bc' if is_nash else 'onnx'}").write_text(json.dumps(quantized))
    Path(f"{prefix}.{'hbm' if is_nash else 'bin'}").write_bytes(b"compiled")
    if is_nash:
        Path(f"{prefix}.json").write_text(
            '{"summary": {"performance": {"FPS": 250.0, "latency (us)": 4000.0}}}'
        )
        Path(f"{prefix}.html").write_text("<html></html>")
    else:
        print("\033[92mINFO\033[0m FPS=250.00, latency = 4000.0 us, DDR = 104037888 bytes", file=sys.stderr)


def main(is_nash):
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print("hb_compile, version 3.3.11" if is_nash else "hb_mapper, version 1.24.3")
        return
    path = arguments[1 if is_nash else 2]
    require(
        arguments == (["-c", path] if is_nash else ["makertbin", "--config", path, "--model-type", "onnx"]),
        "usage",
    )
    build(path, is_nash)


if __name__ == "__main__":
    main(is_nash=True)
