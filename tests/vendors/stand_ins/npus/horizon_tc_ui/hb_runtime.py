"""Stands in for Horizon's simulators: what the YAML says of each input, and then the model in float."""

import json
from pathlib import Path

import numpy as np
from acting import join_planes, run_model, yuv_to_rgb


class HBRuntime:
    def __init__(self, model_file):
        self.model = json.loads(Path(model_file).read_text())
        self.output_names = [port["name"] for port in self.model["outputs"]]
        self.is_nash = model_file.endswith(".bc")
        shapes = {name: shape for port in self.model["settings"] for name, shape in self.planes(port).items()}
        self.input_names, self.input_shapes = list(shapes), list(shapes.values())

    def keeps_layout(self, port):
        return not self.is_nash and port["input_type_rt"] != "nv12" and port["input_layout_train"] == "NCHW"

    def planes(self, port):
        name, kind, shape = port["input_name"], port["input_type_rt"], port["input_shape"].split("x")
        shape = [int(size) for size in shape]
        if kind == "featuremap" or self.keeps_layout(port):
            return {name: shape}
        _, height, width, channels = (
            shape if port["input_layout_train"] == "NHWC" else np.take(shape, [0, 2, 3, 1])
        )
        if not self.is_nash or kind not in ("nv12", "gray"):
            return {name: [1, height, width, channels]}
        chroma = {f"{name}_uv": [1, height // 2, width // 2, 2]} if kind == "nv12" else {}
        return {f"{name}_y": [1, height, width, 1], **chroma}

    def pixels(self, port, feed):
        name, kind = port["input_name"], port["input_type_rt"]
        if self.is_nash and kind in ("nv12", "gray"):
            assert feed[f"{name}_y"].dtype == np.uint8
            return feed[f"{name}_y"] if kind == "gray" else join_planes(feed[f"{name}_y"], feed[f"{name}_uv"])
        assert feed[name].dtype == np.int8
        x = feed[name].astype(np.float32) + 128
        return x.transpose(0, 2, 3, 1) if self.keeps_layout(port) else x

    def prepare(self, port, feed):
        kind = port["input_type_rt"]
        if kind == "featuremap":
            return feed[port["input_name"]]
        x = self.pixels(port, feed)
        if kind in ("nv12", "yuv444"):
            x, kind = yuv_to_rgb(x, full=port["input_space_and_range"] == "regular"), "rgb"
        x = ((x if kind == port["input_type_train"] else x[..., ::-1]) - np.array(port["mean"])) * port[
            "scale"
        ]
        return x.transpose(0, 3, 1, 2) if port["input_layout_train"] == "NCHW" else x

    def run(self, names, feed):
        outputs = run_model(
            self.model["onnx"],
            {port["input_name"]: self.prepare(port, feed) for port in self.model["settings"]},
        )
        return [outputs[name] for name in names]
