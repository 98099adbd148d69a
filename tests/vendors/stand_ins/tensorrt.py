"""A stand-in for as much of TensorRT's Python package as a build uses. It notes the configuration."""

import json
import os
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import onnx

__version__ = os.environ["STAND_IN_VERSION"]
MAJOR = int(__version__.split(".")[0])

OLD_SOURCES = ["CUBLAS", "CUBLAS_LT", "CUDNN"] if MAJOR < 11 else []
TacticSource = IntEnum("TacticSource", [*OLD_SOURCES, "EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS"], start=0)
BuilderFlag = IntEnum("BuilderFlag", ["TF32", "GPU_FALLBACK", *(["FP16", "INT8"] if MAJOR < 11 else [])])
NetworkDefinitionCreationFlag = SimpleNamespace(**({"EXPLICIT_BATCH": 0} if MAJOR < 11 else {}))
ProfilingVerbosity = SimpleNamespace(DETAILED=2)
MemoryPoolType = SimpleNamespace(WORKSPACE=0)
LayerInformationFormat = SimpleNamespace(JSON=1)


class Logger:
    INFO = 3

    def __init__(self, level):
        self.level = level


class Config:
    def __init__(self):
        self.flags, self.profile = {BuilderFlag.TF32}, {}
        self.sources = 1 << TacticSource.EDGE_MASK_CONVOLUTIONS | 1 << TacticSource.JIT_CONVOLUTIONS
        self.set_flag, self.clear_flag = self.flags.add, self.flags.discard
        self.workspace, self.timings = None, b""

    def get_tactic_sources(self):
        return self.sources

    def set_tactic_sources(self, mask):
        self.sources = mask

    def set_memory_pool_limit(self, _pool, size):
        self.workspace = size

    def add_optimization_profile(self, profile):
        self.profile = profile

    def create_timing_cache(self, contents):
        return contents

    def set_timing_cache(self, timings, _ignore_mismatch):
        self.timings = timings
        return True

    def get_timing_cache(self):
        return SimpleNamespace(serialize=lambda: self.timings + b"timed;")


class Profile(dict):
    def set_shape(self, name, least, usual, most):
        self[name] = [least, usual, most]


class OnnxParser:
    def __init__(self, network, _logger):
        self.network = network

    def parse_from_file(self, path):
        graph = onnx.load(path).graph
        for side, ports in (("input", graph.input), ("output", graph.output)):
            shapes = [[size.dim_value or -1 for size in port.type.tensor_type.shape.dim] for port in ports]
            tensors = [
                SimpleNamespace(name=port.name, shape=shape)
                for port, shape in zip(ports, shapes, strict=True)
            ]
            setattr(self.network, f"num_{side}s", len(tensors))
            setattr(self.network, f"get_{side}", tensors.__getitem__)
        return True


class Builder:
    create_builder_config, create_optimization_profile = Config, Profile

    def __init__(self, logger):
        self.logger = logger

    def create_network(self, flags):
        assert flags == (1 if MAJOR < 10 else 0), "ONNX needs an explicit batch"
        return SimpleNamespace()

    def build_serialized_network(self, _network, config):
        noted = {
            "flags": sorted(flag.name for flag in config.flags),
            "sources": [source.name for source in TacticSource if config.sources >> source & 1],
            "workspace": config.workspace,
            "profile": config.profile,
        }
        Path(os.environ["STAND_IN_CALLS"]).write_text(json.dumps(noted))
        return b"ftrt" + bytes(20) + bytes([MAJOR, 0, 0, 1]) + bytes(100)


class Runtime(Builder):
    def deserialize_cuda_engine(self, _plan):
        layers = json.dumps({"Layers": [{"Name": "a", "Outputs": [{"Format/Datatype": "Half"}]}]})
        return SimpleNamespace(
            create_engine_inspector=lambda: SimpleNamespace(get_engine_information=lambda _: layers)
        )
