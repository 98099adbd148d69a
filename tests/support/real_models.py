"""The trained models of the test data, and photographs prepared as each one takes them."""

from dataclasses import dataclass

import numpy as np
import onnx
import skimage.data
from PIL import Image

import resnet50

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
SYMMETRIC = {"mean": (0.5,), "std": (0.5,)}
PIXELS = {"std": (1 / 255,)}
PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket")


@dataclass
class Case:
    """How a model takes a photograph: its first input's shape, and (pixel / 255 - mean) / std."""

    shape: tuple[int, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    channels_last: bool = False


MAIN_MODELS = {
    "yolo11n_640": Case((1, 3, 640, 640)),
    "yolo11n_dynamic": Case((2, 3, 352, 480)),
    "mobilenetv2": Case((1, 3, 224, 224), **IMAGENET),
    "yolox_nano": Case((1, 3, 416, 416), **PIXELS),
    "nanodet_m_320": Case((1, 3, 320, 320), **IMAGENET),
    "resnet50": Case((1, 3, 224, 224), **IMAGENET),
    "resnet50_random": Case((1, 3, 224, 224), **IMAGENET),
}
OTHER_MODELS = {
    "action_transformer": Case((1, 3, 3, 128, 192), **IMAGENET),
    "action_transformer_dynamo": Case((2, 3, 3, 128, 192), **IMAGENET),
    "mobilenetv2_qdq": Case((1, 3, 224, 224), **IMAGENET),
    "ppocr_v2_rec": Case((1, 3, 32, 200), **SYMMETRIC),
    "ppocr_v3_det": Case((1, 3, 320, 480), **IMAGENET),
    "selfie_segmentation": Case((1, 3, 256, 256), channels_last=True),
    "six_camera_bev": Case((6, 3, 256, 704), **IMAGENET),
    "six_camera_bev_qdq": Case((6, 3, 256, 704), **IMAGENET),
    "squeezenet_fp16": Case((1, 3, 224, 224), **PIXELS),
    "super_resolution": Case((1, 1, 224, 224)),
    "ultraface_rfb_320": Case((1, 3, 240, 320), **SYMMETRIC),
    "yolo11n_dynq_320": Case((1, 3, 320, 320)),
    "yolov5n_fp16": Case((1, 3, 640, 640)),
    "yolov8n_qdq_640": Case((1, 3, 640, 640)),
    "yunet_n_dynamic": Case((1, 3, 256, 320), **PIXELS),
}
MODELS = MAIN_MODELS | OTHER_MODELS


def photograph(index, case):
    """As [channels, height, width]. The last one is a page of text, for the models that read."""
    channels, height, width = case.shape[-3:]
    names = (*PHOTOGRAPHS, "page")
    image = Image.fromarray(getattr(skimage.data, names[index % len(names)])())
    pixels = np.atleast_3d(image.convert("RGB" if channels == 3 else "L").resize((width, height)))
    return ((pixels / 255 - case.mean) / case.std).transpose(2, 0, 1)


def make_inputs(graph, case, index):
    """Photographs for the first input, and values from -1 to 1 for any other."""
    weights = {weight.name for weight in graph.initializer}
    first, *others = (value for value in graph.input if value.name not in weights)
    pictures = [photograph(index + item, case) for item in range(np.prod(case.shape[:-3]))]
    images = np.reshape(pictures, case.shape)
    images = np.moveaxis(images, 1, -1) if case.channels_last else images
    dtype = onnx.helper.tensor_dtype_to_np_dtype(first.type.tensor_type.elem_type)
    inputs = {first.name: np.ascontiguousarray(images, dtype)}
    for value in others:
        shape = [dim.dim_value or case.shape[0] for dim in value.type.tensor_type.shape.dim]
        inputs[value.name] = np.random.default_rng(index).uniform(-1, 1, shape).astype(np.float32)
    return inputs


# For the tests that compile each layer, which a smaller input makes quicker.
CASES = MODELS | {"yolo11n_dynamic": Case((1, 3, 160, 224))}


def find_model(name, request, folder):
    if name != "resnet50_random":
        return request.getfixturevalue("data") / "models" / f"{name}.onnx"
    onnx.save(resnet50.make_model(resnet50.random_weights()), folder / "resnet50.onnx")
    return folder / "resnet50.onnx"


def inputs_for(path, case, count=3):
    graph = onnx.load(path, load_external_data=False).graph
    return [make_inputs(graph, case, index) for index in range(count)]
