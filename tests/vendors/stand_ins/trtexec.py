"""A stand-in for trtexec 8, 10 and 11. It refuses what NVIDIA's sources say that each refuses.

STAND_IN_VERSION is the number in its banner, and STAND_IN_FAULT a failure to play back."""

import json
import os
import re
import sys
from pathlib import Path

import onnx

VERSION = int(os.environ.get("STAND_IN_VERSION", "100300"))
RELEASE = (
    (VERSION // 1000, VERSION // 100 % 10) if VERSION < 10000 else (VERSION // 10000, VERSION // 100 % 100)
)
FAULT = os.environ.get("STAND_IN_FAULT")

FLAGS = {
    "onnx",
    "saveEngine",
    "loadEngine",
    "minShapes",
    "optShapes",
    "maxShapes",
    "shapes",
    "noTF32",
    "streams",
}
FLAGS |= {
    "timingCacheFile",
    "profilingVerbosity",
    "exportLayerInfo",
    "tacticSources",
    "iterations",
    "duration",
}
FLAGS |= {"useDLACore", "allowGPUFallback", "verbose"}
FLAGS |= {"memPoolSize"} if RELEASE >= (8, 4) else set()
FLAGS |= {"preview"} if RELEASE >= (8, 5) else set()
FLAGS |= {"skipInference", "infStreams", "builderOptimizationLevel"} if RELEASE >= (8, 6) else set()
FLAGS |= {"workspace", "buildOnly"} if RELEASE < (10, 0) else set()
FLAGS |= {"fp16", "int8"} if RELEASE < (11, 0) else {"includeDataTransfers", "noCudaGraph", "noSpinWait"}
SOURCES = {"EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS"}
SOURCES |= {"CUBLAS", "CUBLAS_LT", "CUDNN"} if RELEASE < (11, 0) else set()
PREVIEWS = {"fasterDynamicShapes0805"} if RELEASE < (10, 0) else {"aliasedPluginIO1003"}


def say(level, text):
    print(f"[01/02/2026-03:04:05] [{level}] {text}", file=sys.stdout if level == "I" else sys.stderr)


def require(condition, text):
    if not condition:
        say("E", text)
        print("&&&& FAILED TensorRT.trtexec")
        sys.exit(1)


def read_shapes(text):
    pairs = [re.fullmatch(r"('[^']+'|[^:]+):([0-9x]+)", item) for item in text.split(",") if item]
    require(all(pairs), f"Invalid shapes {text}")
    return {pair[1].strip("'"): [int(size) for size in pair[2].split("x")] for pair in pairs}


def check_switches(text, known):
    for item in filter(None, text.split(",")):
        require(item[0] in "+-" and item[1:] in known, f"Unknown tactic source or preview feature: {item}")


def layers_of(graph, options):
    is_half = "fp16" in options or any(
        tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer
    )
    is_int8 = any(node.op_type == "QuantizeLinear" for node in graph.node)
    form = "FP32" if FAULT == "float" else "Int8" if is_int8 else "FP16" if is_half else "FP32"
    tensors = [{"Name": "t", "Format/Datatype": f"Row major linear {form} format"}]
    layers = [
        {"Name": "{ForeignNode[a...y]}", "LayerType": "DLA" if "useDLACore" in options else "CaskConvolution"}
    ]
    layers += [{"Name": "copy", "LayerType": "Reformat"}]
    layers += [{"Name": "last_sigmoid", "LayerType": "PointWiseV2"}] if FAULT == "gpu" else []
    return [{**layer, "Inputs": tensors, "Outputs": tensors} for layer in layers]


def build(options):
    model = onnx.load(options["onnx"])
    onnx.checker.check_model(model, full_check=True)
    require(model.opset_import[0].version <= {8: 17, 10: 20, 11: 25}[RELEASE[0]], "Unsupported opset")
    free = {
        port.name
        for port in model.graph.input
        if any(not d.dim_value for d in port.type.tensor_type.shape.dim)
    }
    for flag in ("minShapes", "optShapes", "maxShapes"):
        named = set(read_shapes(options.get(flag, "")))
        require(named <= free, "Static model does not take explicit shapes")
        if named != free or FAULT == "override":
            say("W", "Dynamic dimensions required for input. Automatically overriding shape to: 1x3x1x1")
    has_qdq = any(node.op_type == "QuantizeLinear" for node in model.graph.node)
    require(
        not has_qdq or "int8" in options or RELEASE >= (11, 0), "Network has Q/DQ but int8 is not configured"
    )
    if "int8" in options and not has_qdq:
        say("W", "Calibrator is not being used. Users must provide dynamic range for all tensors")
    require(
        re.fullmatch(r"workspace:\d+", options.get("memPoolSize", "workspace:1")), "units differ by release"
    )
    require("useDLACore" not in options or RELEASE <= (10, 7), "DLA is not supported")
    check_switches(options.get("tacticSources", ""), SOURCES)
    check_switches(options.get("preview", ""), PREVIEWS)
    require(FAULT != "memory", "Error Code 2: OutOfMemory (no further information)")
    plan = b"ftrt" + bytes(20) + bytes([*RELEASE, 0, 26]) + bytes(100)
    Path(options["saveEngine"]).write_bytes({"empty": b"", "cut": plan[:10]}.get(FAULT, plan))
    ports = [port.name for port in (*model.graph.input, *model.graph.output)]
    info = {"Layers": layers_of(model.graph, options), "Bindings": ports[:-1] if FAULT == "output" else ports}
    Path(options["exportLayerInfo"]).write_text(json.dumps(info))


def run(options):
    require(Path(options["loadEngine"]).read_bytes()[:4] == b"ftrt", "Magic tag does not match")
    if FAULT == "ranges" and "shapes" not in options:
        say("W", "Dynamic dimensions required for input. Automatically overriding shape to: 1x3x1x1")
    for name, shape in read_shapes(options.get("shapes", "images:2x3x8x8")).items():
        say("I", f"Input binding for {name} with dimensions {'x'.join(map(str, shape))} is created.")
    say("I", "=== Performance summary ===")
    say("I", "Throughput: 250.5 qps")
    for label, least in (("H2D Latency", 0.1), ("Latency", 3), ("GPU Compute Time", 2), ("D2H Latency", 0.2)):
        figures = {
            "min": 0,
            "max": 6,
            "mean": 1,
            "median": 2,
            **{f"percentile({p}%)": 3 + i for i, p in enumerate((90, 95, 99))},
        }
        say("I", f"{label}: " + ", ".join(f"{key} = {least + more} ms" for key, more in figures.items()))


print(f"&&&& RUNNING TensorRT.trtexec [TensorRT v{VERSION}] # trtexec")
if sys.argv[1:] != ["--help"]:
    given = dict(argument.removeprefix("--").partition("=")[::2] for argument in sys.argv[1:])
    with Path(os.environ["STAND_IN_CALLS"]).open("a") as record:
        print(json.dumps(given), file=record)
    require(set(given) <= FLAGS, f"Unknown option: {set(given) - FLAGS}")
    (run if "loadEngine" in given else build)(given)
    print("&&&& PASSED TensorRT.trtexec")
