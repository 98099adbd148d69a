"""Stand-ins for the programs of Qualcomm's SDK, with the options and files that its documents give.

Its DLC and its context binary are the ONNX model, which ONNX Runtime runs.
STAND_IN_FAULT is a failure to play back."""

import argparse
import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

PROGRAM = Path(sys.argv[0]).name
FAULT = os.environ.get("STAND_IN_FAULT")
SOCS = {43: "v73", 57: "v75", 60: "v73", 69: "v79", 87: "v81", 93: "v68"}


def parse(*required, optional=()):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in (*required, *optional):
        parser.add_argument(f"--{name}", required=name in required)
    given = parser.parse_args()
    paths = {key: os.environ.get(key, "") for key in ("LD_LIBRARY_PATH", "ADSP_LIBRARY_PATH")}
    with Path(os.environ["STAND_IN_CALLS"]).open("a") as record:
        print(json.dumps({"program": PROGRAM, **vars(given), **paths}), file=record)
    return given


def load_library(name):
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    assert any((Path(folder) / name).exists() for folder in folders), f"cannot open {name}"


def renamed(name):
    return re.sub(r"\W", "_", name)


def open_context(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(Path(path).read_bytes(), options)


def convert():
    given = parse("input_network", "output_path", optional=["float_bitwidth"])
    Path(given.output_path).write_bytes(Path(given.input_network).read_bytes())


def generate():
    given = parse("backend", "model", "dlc_path", "binary_file", "output_dir", "config_file")
    extensions = json.loads(Path(given.config_file).read_text())["backend_extensions"]
    for library in (given.backend, given.model, extensions["shared_library_path"]):
        load_library(library)
    config = json.loads(Path(extensions["config_file_path"]).read_text())
    assert config["graphs"][0]["graph_names"] == [Path(given.dlc_path).stem]
    assert SOCS[config["devices"][0]["soc_id"]] == config["devices"][0]["dsp_arch"]
    (Path(given.output_dir) / f"{given.binary_file}.bin").write_bytes(Path(given.dlc_path).read_bytes())


def describe_port(port):
    shape = [port.shape[i] for i in (0, 2, 3, 1)] if FAULT == "layout" else port.shape
    scale = {"scaleOffset": {"scale": 0.25, "offset": -3}}
    kind = "QNN_DATATYPE_UFIXED_POINT_8"
    return {
        "info": {"name": renamed(port.name), "dimensions": shape, "dataType": kind, "quantizeParams": scale}
    }


def describe():
    given = parse("context_binary", "json_file")
    session = open_context(given.context_binary)
    graph = {
        "graphName": "other" if FAULT == "graph" else "model",
        "graphInputs": [describe_port(port) for port in session.get_inputs()],
        "graphOutputs": [describe_port(port) for port in session.get_outputs()][FAULT == "output" :],
    }
    Path(given.json_file).write_text(
        json.dumps({"info": {"buildId": "v2.42.0.251225", "graphs": [{"info": graph}]}})
    )


def run_context():
    given = parse(
        "backend",
        "retrieve_context",
        "input_list",
        "output_dir",
        optional=["keep_num_outputs", "perf_profile"],
    )
    load_library(given.backend)
    session = open_context(given.retrieve_context)
    for number, line in enumerate(Path(given.input_list).read_text().splitlines()):
        assert line[0] not in "#%", "that starts a header"
        entries = [entry.rpartition(":=") for entry in line.split(" ")]
        files = {renamed(name): path for name, _, path in entries}
        feeds = {
            port.name: np.fromfile(files.get("") or files[renamed(port.name)], np.float32).reshape(port.shape)
            for port in session.get_inputs()
        }
        folder = Path(given.output_dir) / f"Result_{number}"
        folder.mkdir(parents=True, exist_ok=True)
        for port, array in zip(session.get_outputs(), session.run(None, feeds), strict=True):
            spoilt = {
                "scale": array * 255,
                "noise": np.flip(array) - array.mean(),
                "native": array.astype(np.uint8),
            }
            spoilt.get(FAULT, array).tofile(folder / f"{renamed(port.name)}.raw")
        time.sleep(float(os.environ.get("STAND_IN_FRAME_S", "0")))


def run_delegate():
    given = parse("model", "input", "output", "backend")
    assert given.backend == "htp"
    count = 9 if FAULT == "float" else 12
    print(f"INFO: TfLiteQnnDelegate delegate: {count} nodes delegated out of 12 nodes with 1 partitions.")
    for line in Path(given.input).read_text().splitlines():
        assert Path(line).stat().st_size == int(os.environ["STAND_IN_INPUT_BYTES"])
        time.sleep(float(os.environ["STAND_IN_FRAME_S"]))


PROGRAMS = {
    "qairt-converter": convert,
    "qnn-context-binary-generator": generate,
    "qnn-context-binary-utility": describe,
    "qnn-net-run": run_context,
    "qtld-net-run": run_delegate,
}
if sys.argv[1:] == ["--version"]:
    print("QNN SDK v2.42.0.251225135753_193295", file=sys.stderr)
else:
    PROGRAMS[PROGRAM]()
