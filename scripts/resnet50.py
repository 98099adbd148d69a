"""Fetches microsoft/resnet-50 from the Hugging Face hub and writes it as ONNX, without PyTorch.

The graph is the standard, unfused one, with a free batch. It takes RGB normalized with ImageNet's mean and
deviation, and returns 1,000 logits. Exit status 3 means that the hub is out of reach.
"""

import argparse
import json
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
import huggingface_hub as hub  # reads the environment on import

REPOSITORY = "microsoft/resnet-50"
STAGES = ((3, 256), (4, 512), (6, 1024), (3, 2048))  # blocks, and their output channels
CLASSES = 1000
HUB_OUT_OF_REACH = 3

WeightSource = Callable[[str, tuple[int, ...]], NDArray[np.float32]]  # from a name and a shape


class HubError(Exception):
    """The hub is out of reach, and the cache lacks the file."""


def fetch(name: str) -> Path:
    """A file of the model, in the hub's usual cache."""
    cached = hub.try_to_load_from_cache(REPOSITORY, name)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # One try, so that no network means a prompt answer: a download retries for a long time.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, name), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hub.hf_hub_download(REPOSITORY, name))
    except Exception as error:  # the classes depend on which HTTP client this version of the package uses
        raise HubError(f"cannot fetch {REPOSITORY} from the Hugging Face hub: {error}") from error


def trained_weights() -> WeightSource:
    weights = load_file(fetch("model.safetensors"))
    return lambda name, shape: weights[name].reshape(shape)


def random_weights() -> WeightSource:
    """Scaled so that activations neither vanish nor grow from block to block."""
    generator = np.random.default_rng(0)

    def draw(name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
        if len(shape) > 1:
            values = generator.normal(0, math.prod(shape[1:]) ** -0.5, shape)
        elif name.endswith(("weight", "running_var")):
            values = generator.uniform(0.6, 1.2, shape)
        else:
            values = generator.normal(0, 0.1, shape)
        return values.astype(np.float32)

    return draw


def class_names() -> list[str]:
    """The first of each class's synonyms."""
    labels = json.loads(fetch("config.json").read_text(encoding="utf-8"))["id2label"]
    return [labels[str(index)].split(",")[0] for index in range(CLASSES)]


class Network:
    """Collects nodes and weights. A node and its output share a name, which follows the checkpoint's."""

    def __init__(self, source: WeightSource) -> None:
        self.source = source
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def weight(self, name: str, *shape: int) -> str:
        self.weights.append(numpy_helper.from_array(self.source(name, shape), name))
        return name

    def node(self, operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv_norm(self, name: str, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        kernel = self.weight(f"{name}.convolution.weight", outputs, inputs, size, size)
        x = self.node("Conv", f"{name}.convolution", x, kernel, **window(size, stride))
        parts = ("weight", "bias", "running_mean", "running_var")
        norm = [self.weight(f"{name}.normalization.{part}", outputs) for part in parts]
        return self.node("BatchNormalization", f"{name}.normalization", x, *norm)

    def relu(self, x: str) -> str:
        return self.node("Relu", f"{x}.relu", x)

    def bottleneck(self, name: str, x: str, inputs: int, outputs: int, stride: int) -> str:
        narrow = outputs // 4
        y = self.relu(self.conv_norm(f"{name}.layer.0", x, inputs, narrow, 1))
        y = self.relu(self.conv_norm(f"{name}.layer.1", y, narrow, narrow, 3, stride))
        y = self.conv_norm(f"{name}.layer.2", y, narrow, outputs, 1)
        if inputs != outputs:
            x = self.conv_norm(f"{name}.shortcut", x, inputs, outputs, 1, stride)
        return self.relu(self.node("Add", f"{name}.sum", y, x))


def window(size: int, stride: int) -> dict[str, list[int]]:
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}


def make_model(source: WeightSource) -> onnx.ModelProto:
    net, channels = Network(source), 64
    x = net.relu(net.conv_norm("resnet.embedder.embedder", "images", 3, channels, 7, 2))
    x = net.node("MaxPool", "resnet.embedder.pooler", x, **window(3, 2))
    for stage, (blocks, outputs) in enumerate(STAGES):
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            x = net.bottleneck(f"resnet.encoder.stages.{stage}.layers.{block}", x, channels, outputs, stride)
            channels = outputs
    x = net.node("Flatten", "classifier.0", net.node("GlobalAveragePool", "resnet.pooler", x))
    weight, bias = (
        net.weight("classifier.1.weight", CLASSES, channels),
        net.weight("classifier.1.bias", CLASSES),
    )
    net.node("Gemm", "logits", x, weight, bias, transB=1)

    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(net.nodes, "resnet50", [images], [logits], net.weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--names", type=Path, help="also write the class names here, one a line")
    source.add_argument("--random", action="store_true", help="use random weights, and no network")
    arguments = parser.parse_args()
    try:
        names = class_names() if arguments.names else []
        model = make_model(random_weights() if arguments.random else trained_weights())
    except HubError as error:
        print(error, file=sys.stderr)
        return HUB_OUT_OF_REACH
    onnx.save(model, arguments.output)
    if arguments.names:
        arguments.names.write_text("\n".join(names) + "\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
