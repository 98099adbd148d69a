"""Starting inputs for tests/fuzz/fuzz_vendor.c: one successful use of each tool, and a few others."""

import json
import struct

INPUT, OUTPUT = {"name": "x", "shape": [1, 3, 6, 6]}, {"name": "y", "shape": [1, 12, 6, 6]}
PORTS = {"inputs": [INPUT | {"type": "float32"}], "outputs": [OUTPUT | {"type": "float32"}]}
QUANTIZED_PORTS = PORTS | {"outputs": [OUTPUT | {"type": "int8", "scales": [0.5]}], "on_cpu": ["Erf"]}
PLAN = b"ftrt" + struct.pack("<IQQ4B4x", 0, 0, 32, 10, 3, 0, 26)
SIDECAR = {
    "ingot_sidecar": 1,
    "model_hash": "0",
    "precision": "int8",
    "reference": "r.ingot",
    "inputs": [INPUT | {"device_name": "x", "opt_shape": [2, 3]}],
}
HORIZON_LOG = """hb_mapper, version 1.24.3
Node  ON  Subgraph  Type  Cosine Similarity
conv  BPU id(0) HzConv 0.99
| erf | CPU | -- | Erf | 1.0 |
Output  Cosine Similarity  L1 Distance
y  0.9991  0.02
FPS=120.5, latency = 8298.8 us"""
HORIZON_SCRIPT = (
    "calibration_parameters: &a\n  max_percentile: 0.9999\ncompiler_parameters: {jobs: 2, debug: yes}"
)
HORIZON_REPORT = {"summary": {"performance": {"latency (us)": 250.5, "FPS": 4000}}}
HAILO_LOG = "Dataflow Compiler v3.33.0\r\n\x1b[33mReducing optimization level to 0 (no GPU)\x1b[0m"
HAILO_SCRIPT = '# a\nnms_postprocess("nms.json", engine=cpu)\nmodel_optimization_flavor(optimization_level=1)'
HAILO_FILES = {
    "model.hef": "\1HEF",
    "layers.json": {
        "inputs": [{"name": "x", "device_name": "model/input_layer1"}],
        "outputs": [{"name": "y", "device_name": "model/conv1", "scales": [0.5], "zero_point": 3}],
    },
}
TRTEXEC_LOG = """[TensorRT v100300]
[I] Input binding for x with dimensions 4x3x6x6 is created.
[I] Throughput: 512.5 qps
[I] Latency: min = 1.5 ms, max = 3 ms, mean = 2 ms, median = 1.9 ms, percentile(99%) = 2.8 ms"""
LAYER = {"Name": "conv", "LayerType": "CaskConvolution", "Outputs": [{"Format/Datatype": "Row major FP16"}]}


def qnn_tensor(port):
    scale = {"scaleOffset": {"scale": 0.5, "offset": -128}}
    kind = "QNN_DATATYPE_UFIXED_POINT_8"
    return {
        "info": {"name": port["name"], "dimensions": port["shape"], "dataType": kind, "quantizeParams": scale}
    }


def tflite():
    """A model, a subgraph and a tensor: each a list of its fields' places, a table, and its vectors."""
    model = struct.pack("<5H2x2i", 10, 8, 0, 0, 4, 12, 4) + struct.pack("<2i", 1, 12)
    subgraph = struct.pack("<4H3i", 8, 12, 4, 8, 8, 8, 12) + struct.pack("<4i", 1, 20, 1, 0)
    tensor = struct.pack("<4H3i", 8, 12, 4, 8, 8, 8, 3) + struct.pack("<3i", 2, 1, 4)
    return struct.pack("<i4s", 20, b"TFL3") + model + subgraph + tensor


def uses():
    graph = {
        "info": {
            "graphName": "model",
            "graphInputs": [qnn_tensor(INPUT)],
            "graphOutputs": [qnn_tensor(OUTPUT)],
        }
    }
    context = {"context.bin": "1", "context_info.json": {"info": {"buildId": "v2.40.0", "graphs": [graph]}}}
    plan = {"model.engine": PLAN, "layers.json": {"Layers": [LAYER], "Bindings": ["x", "y"]}}
    compiled = {"log": HORIZON_LOG, "output/model.hbm": "1", "output/model.json": HORIZON_REPORT}
    yield "hailo", {"log": HAILO_LOG} | HAILO_FILES
    yield "hailo", {"log": HAILO_LOG, "script": HAILO_SCRIPT} | HAILO_FILES
    yield "hailo", {"log": HAILO_LOG + "\nUnsupportedOperationError", "failure": ""}
    yield "hb_mapper", {"log": HORIZON_LOG, "output/model.bin": "1", "script": HORIZON_SCRIPT}
    yield "hb_compile", compiled | {"ports.json": QUANTIZED_PORTS}
    yield (
        "hbdk4",
        {"subject": "1", "model.hbm": "1", "ports.json": QUANTIZED_PORTS, "perf.json": HORIZON_REPORT},
    )
    yield "trtexec", {"log": TRTEXEC_LOG} | plan
    yield "tensorrt", {"log": "module version: 10.3.0", "built.json": PORTS | {"dropped": ["a"]}} | plan
    provided = {"context.onnx": "1", "context_qnn.bin": "1", "compiled.json": PORTS}
    yield "qnn-provider", provided | {"log": "module version: 2.6.0", "script": {"a": 1}}
    yield "qnn-sdk", context | {"script": {"vtcm_mb": 4}}
    yield "bench-hef", {"subject": "\1HEF", "log": "(streaming) = 90.5\nLatency (hw) = 3.2 ms"}
    yield "bench-hef", {"subject": "\1HEF", "log": "HailoRT-CLI version 5.1.0\nFPS: 8\rFPS: 9.5"}
    yield "bench-plan", {"subject": PLAN, "sidecar": SIDECAR, "log": TRTEXEC_LOG}
    yield "bench-plan", {"subject": b'\x09\0\0\0{"a": 32}' + PLAN, "log": TRTEXEC_LOG}
    yield "bench-context", {"sidecar": SIDECAR, "log": "QNN SDK v2.40.0"}
    yield "bench-tflite", {"subject": tflite(), "log": "12 nodes delegated out of 15 nodes"}


def encoded(part):
    return part if isinstance(part, bytes) else (part if isinstance(part, str) else json.dumps(part)).encode()


def seeds():
    for name, parts in uses():
        yield b"\n== ".join([name.encode(), *(f"{key}\n".encode() + encoded(p) for key, p in parts.items())])
