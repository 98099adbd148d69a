"""Small models and data under the names that the docs' examples use.

A picture is a grid of 8x8 cells, in which a red square is a person, a green one a car and a blue one a dog.
"""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx

import ingot
from tests.support import onnx_runtime, random_array
from tests.support.detectors import constant_model
from tests.support.int8 import Net
from tests.support.vendors import as_tensor, install_qairt

NAMES = ["person", "car", "dog"]
STREET = {"person": 9, "dog": 45}  # the cell of each object
SIZE, STRIDES = 128, (8, 16, 32)


def paint(objects, seed=0):
    """In BGR, at twice the detector's size."""
    cells = np.full((64, 3), 120.0)
    for name, cell in objects.items():
        cells[cell] = 25 + 205 * np.eye(3)[NAMES.index(name), ::-1]
    picture = cells.reshape(8, 8, 3).repeat(32, 0).repeat(32, 1)
    return np.uint8(picture + np.random.default_rng(seed).uniform(-20, 20, picture.shape))


def yolo11(path):
    """With the head, node names and metadata of an Ultralytics export. Its middle level finds the squares."""
    net = Net()

    def pooling_conv(x, mixing, size):
        weights = np.multiply.outer(mixing, np.full((size, size), size**-2.0))
        return net.add("Relu", net.add("Conv", x, np.float32(weights), strides=[size] * 2))

    x, levels = pooling_conv("images", np.tile(1.5 * np.eye(3) - 0.5, (4, 1)), 4), []
    half_a_cell = np.tile(np.float32([4, 4, *[-4] * 14]), 4)
    for level, stride in enumerate(STRIDES):
        x = pooling_conv(x, np.eye(12), 2)
        votes = np.tile(np.eye(3, dtype=np.float32), (1, 4))[..., None, None] * (3 if stride == 16 else 0.1)
        heads = {2: (random_array(64, 12, 1, 1) / 500, half_a_cell), 3: (votes, np.full(3, -6, np.float32))}
        parts = [
            net.add("Conv", x, *weights, name=f"/model.23/cv{n}.{level}/cv{n}.{level}.2/Conv")
            for n, weights in heads.items()
        ]
        levels.append(net.add("Reshape", net.add("Concat", *parts, axis=1), np.int64([1, 67, -1])))
    rows = net.add("Concat", *levels, axis=2)

    def part(tensor, start, end):
        return net.add("Slice", tensor, *np.int64([[start], [end], [1]]))

    cells = np.float32(
        [(x + 0.5, y + 0.5, s) for s in STRIDES for y, x in np.ndindex(SIZE // s, SIZE // s)]
    ).T
    bins = net.add(
        "Transpose", net.add("Reshape", part(rows, 0, 64), np.int64([1, 4, 16, -1])), perm=[0, 2, 1, 3]
    )
    means = net.add(
        "Conv", net.add("Softmax", bins, axis=1), np.arange(16, dtype=np.float32).reshape(1, 16, 1, 1)
    )
    sides = net.add("Reshape", means, np.int64([1, 4, -1]))
    first, second = (
        net.add("Sub", cells[None, :2], part(sides, 0, 2)),
        net.add("Add", cells[None, :2], part(sides, 2, 4)),
    )
    centre = net.add("Div", net.add("Add", first, second), np.float32(2))
    boxes = net.add("Mul", net.add("Concat", centre, net.add("Sub", second, first), axis=1), cells[2])
    net.add("Concat", boxes, net.add("Sigmoid", part(rows, 64, 67)), axis=1, output="output0")

    model = onnx.load(net.save(path, {"images": [1, 3, SIZE, SIZE]}, ["output0"]))
    metadata = {"task": "detect", "stride": 32, "imgsz": [SIZE] * 2, "names": dict(enumerate(NAMES))}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)


def backbone(path, name="x", shape=("batch", 3, "height", "width")):
    net = Net()
    x = net.add("Relu", net.conv(name, 3, 8, strides=[4, 4]))
    net.conv(x, 8, 8, 1, output="y")
    return net.save(path, {name: list(shape)})


def colour_classifier(path):
    """Its class is the strongest of red, green and blue."""
    net = Net()
    x = net.add("Conv", "x", np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1) * 50)
    net.add("Flatten", net.add("GlobalAveragePool", x), output="y")
    net.save(path, {"x": ["batch", 3, 224, 224]})


def fixed_answers(path, *outputs, size=16, **metadata):
    """Gives these for any picture, with as much metadata as tells an Ultralytics export's head."""
    stock = {"author": "Ultralytics", "task": path.stem, **metadata} if metadata else None
    constant_model(path, *map(np.float32, outputs), size=(size, size), metadata=stock)


def yolox(path):
    """With the three layers and the table of an export that leaves out the last step. It sees one car."""
    net, levels = Net(), []
    for stride in STRIDES:
        cells = net.add("AveragePool", "x", kernel_shape=[stride] * 2, strides=[stride] * 2)
        sure = 9 if stride == 32 else -9
        box, objectness, scores = (
            net.add("Conv", cells, np.zeros((len(bias), 3, 1, 1), np.float32), np.float32(bias))
            for bias in ([0.5, 0.5, 0, 0], [sure], [-9, 9, -9])
        )
        level = net.add("Concat", box, net.add("Sigmoid", objectness), net.add("Sigmoid", scores), axis=1)
        levels.append(net.add("Reshape", level, np.int64([1, 8, -1])))
    net.add("Transpose", net.add("Concat", *levels, axis=2), perm=[0, 2, 1], output="y")
    net.save(path, {"x": [1, 3, 32, 32]})


def birds_eye(path, quantized=False):
    net = Net()

    def rounded(x, output=None):
        scale = np.float32(1 / 32), np.uint8(128)
        return net.add("DequantizeLinear", net.add("QuantizeLinear", x, *scale), *scale, output=output)

    features = net.add("Relu", net.conv(rounded("img") if quantized else "img", 3, 8, strides=[2, 2]))
    ground = net.add("ReduceSum", net.add("GridSample", features, "grid"), np.int64([0]))
    heat = net.conv(ground, 8, 4, output=None if quantized else "y")
    if quantized:
        rounded(heat, "y")
    net.save(path, {"img": [6, 3, 16, 24], "grid": [6, 8, 8, 2]})


def pair(path, first, second):
    net = Net()
    net.add("Add", first, second, output="boxes")
    net.add("Mul", first, second, output="scores")
    net.add("Sub", first, second, output="other")
    net.save(path, {first: [1, 4], second: [1, 4]}, ["boxes", "scores", "other"])


def write_models():
    yolo11(Path("yolo11n.onnx"))
    for name in ("resnet50", "mobilenetv2"):
        colour_classifier(Path(f"{name}.onnx"))
    for name in ("ocr", "text"):
        backbone(Path(f"{name}.onnx"))
    for name in ("bev", "six_camera_bev", "six_camera_bev_qdq"):
        birds_eye(Path(f"{name}.onnx"), quantized="qdq" in name)
    pair(Path("model.onnx"), "image", "mask")

    yolox(Path("yolox_nano.onnx"))
    row = [2, 2, 12, 12, 0.9, 0]  # of an end-to-end head
    fixed_answers(Path("obb.onnx"), [[[*row, 1]] * 30], end2end=True)
    pose = np.tile([7, 7, 10, 10, 0.9, *[1] * 51], (1, 84, 1)).transpose(0, 2, 1)
    fixed_answers(Path("pose.onnx"), pose, size=64, end2end=False, kpt_shape=[17, 3])
    fixed_answers(Path("segment.onnx"), [[row + [1] * 8] * 30], np.ones((1, 8, 4, 4)), end2end=True)
    fixed_answers(Path("semantic.onnx"), random_array(1, 3, 16, 16))

    inputs = [{"name": "img", "shape": [6, 3, 256, 704]}, {"name": "grid", "shape": [6, 64, 64, 2]}]
    outputs = [{"name": "heat", "shape": [1, 10, 64, 64]}]
    Path("qat.bc").write_text(
        json.dumps({"inputs": inputs, "outputs": outputs})
    )  # as hbdk4's stand-in reads it


def write_pictures():
    for folder in ("photos", "coco/labels/val", "imagenet/val"):
        Path(folder).mkdir(parents=True)
    cv2.imwrite("street.jpg", paint(STREET))
    images, objects = [], []
    for number in range(32):
        cells = np.random.default_rng(number).permutation(64)[:3].tolist()
        cv2.imwrite(f"photos/{number}.jpg", paint(dict(zip(NAMES, cells, strict=True)), number))
        corners = [(cell % 8 * 32, cell // 8 * 32) for cell in cells]
        lines = (f"{i} {(x + 16) / 256} {(y + 16) / 256} 0.125 0.125\n" for i, (x, y) in enumerate(corners))
        Path(f"coco/labels/val/{number}.txt").write_text("".join(lines))
        images.append({"id": number, "file_name": f"{number}.jpg", "height": 256, "width": 256})
        objects += [
            {"image_id": number, "category_id": i, "bbox": [*at, 32, 32]} for i, at in enumerate(corners)
        ]
        colour = np.full((8, 8, 3), 40 + number) + 150 * np.eye(3)[number % 3, ::-1]
        cv2.imwrite(f"imagenet/val/{number}.png", np.uint8(colour))
    categories = [{"id": i, "name": name} for i, name in enumerate(NAMES)]
    Path("instances_val2017.json").write_text(
        json.dumps({"images": images, "categories": categories, "annotations": objects})
    )
    Path("imagenet/val.txt").write_text("".join(f"{number}.png {number % 3}\n" for number in range(32)))
    for folder in ("val2017", "coco/images/val"):
        shutil.copytree("photos", folder)

    for name in ("gate.mp4", "yard.mp4", "drive.mp4", "clip.mp4", "camera.avi"):
        video = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"mp4v"), 30, (256, 256))
        for cell in range(4):
            video.write(paint({"car": cell}))
        video.release()


def write_tensors():
    """With the detector's outputs for the photographs, as training code and a device would record them."""
    np.save("x.npy", random_array(1, 4))
    np.save("m.npy", random_array(1, 4, seed=1))
    np.save("grid.npy", np.tanh(random_array(6, 8, 8, 2)))
    run = onnx_runtime(Path("yolo11n.onnx"))
    inputs = [as_tensor(cv2.resize(cv2.imread(f"photos/{number}.jpg"), (SIZE, SIZE))) for number in range(32)]
    outputs = [run({"images": x})["output0"] for x in inputs]
    np.savez("from_training.npz", output0=np.concatenate(outputs))
    for number in range(2):
        inputs[number].tofile(f"{number}.raw")
        Path(f"from_device/Result_{number}").mkdir(parents=True)
        outputs[number].tofile(f"from_device/Result_{number}/output0.raw")
    Path("list.txt").write_text("0.raw\n1.raw\n")


def write_all():
    """Into the working folder."""
    write_models()
    write_pictures()
    write_tensors()
    for name in ("names.txt", "classes.txt"):
        Path(name).write_text("\n".join(NAMES))
    install_qairt(Path("qnn").resolve())
    ingot.build("yolo11n.onnx", "yolo11n.ingot", effort=0)
    ingot.build("resnet50.onnx", "resnet50.ingot", effort=0, task="classify", scale=255)
    shutil.copy("yolo11n.ingot", "y.ingot")
