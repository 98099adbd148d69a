"""Stands in for Hailo's emulator: the model script's commands, the model in float, and then rounding."""

import contextlib
import enum

import numpy as np
import onnx
from acting import FAULT, run_model
from hailo import input_commands, output_grid, preprocess, read_archive

if FAULT == "no_simulator":
    raise ImportError("played back")

InferenceContext = enum.Enum("InferenceContext", ["SDK_NATIVE", "SDK_QUANTIZED"])


class ClientRunner:
    def __init__(self, har):
        self.network, self.members, _ = read_archive(har)

    def infer_context(self, kind):
        return contextlib.nullcontext(kind)

    def infer(self, context, dataset):
        assert context == InferenceContext.SDK_QUANTIZED
        layers, feed = self.network["layers"], {}
        inputs = [name for name in layers if layers[name]["type"] == "input_layer"]
        for name in inputs:
            commands = input_commands(self.members["script.alls"].decode(), name, len(inputs))
            x = dataset if len(inputs) == 1 else dataset[name]
            x = preprocess(x, commands, layers[name]["output_shapes"][0])
            feed[layers[name]["original_names"][0]] = (
                x if layers[name]["format"] == "NHWC" else x.transpose(0, 3, 1, 2)
            )
        ends = [layers[name] for name in self.network["net_params"]["output_layers_order"]]
        model = onnx.load_from_string(self.members["source.onnx"])
        del model.graph.output[:]
        model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(end["value"]) for end in ends)
        results = [
            run_model(model.SerializeToString(), {name: x[i : i + 1] for name, x in feed.items()})
            for i in range(len(x))
        ]
        outputs = [
            [
                y[end["value"]][0] if end["format"] == "NHWC" else y[end["value"]][0].transpose(1, 2, 0)
                for y in results
            ]
            for end in ends
        ]
        _, scale = output_grid()
        outputs = [np.rint(np.stack(y) / scale) * scale for y in outputs]
        return outputs if len(outputs) > 1 else outputs[0]
