"""INT8 with default settings, on real models and photographs."""

import numpy as np
import onnx
import pytest

import ingot
from tests.support import onnx_runtime, random_array
from tests.support.int8 import save, snr_db

IMAGENET = {"task": "classify", "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def anonymised(model, path):
    graph, names = (source := onnx.load(model)).graph, {"": ""}
    for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        value.name = names.setdefault(value.name, f"t{len(names)}")
    for node in graph.node:
        node.name = ""
        for side in (node.input, node.output):
            side[:] = [names.setdefault(name, f"t{len(names)}") for name in side]
    onnx.save(source, path)
    return path


def shuffled(images, folder, seed):
    folder.mkdir()
    for place, image in enumerate(np.random.default_rng(seed).permutation(sorted(images.iterdir()))):
        (folder / f"{place:03}{image.suffix}").symlink_to(image)
    return folder


def test_yolo11n_without_names(data, tmp_path):
    """By the mean of several builds: on 128 images, one build's mAP has a standard deviation of 0.5."""
    model, engine = anonymised(data / "models/yolo11n_640.onnx", tmp_path / "m.onnx"), tmp_path / "m.ingot"

    def scores(path):
        result = ingot.eval(path, data / "coco/images/val", data / "coco/labels/val")
        return result["map50_95_percent"], result["boxes_over_25"]

    builds = []
    for seed in range(8):
        calib = shuffled(data / "coco/images/calib", tmp_path / str(seed), seed)
        ingot.build(model, engine, precision="int8", calib=calib, effort=0)
        builds.append(scores(engine))
    (our_map, our_boxes), (exact_map, exact_boxes) = np.mean(builds, axis=0), scores(model)
    assert our_map >= exact_map - 0.4, builds
    assert our_boxes == pytest.approx(exact_boxes, rel=0.03), builds
    assert engine.stat().st_size < 0.3 * model.stat().st_size


def test_mobilenetv2(data, tmp_path):
    model, engine = data / "models/mobilenetv2.onnx", tmp_path / "m.ingot"
    ingot.build(model, engine, precision="int8", calib=data / "imagenet/calib", effort=0, **IMAGENET)
    ingot.build(model, tmp_path / "float.ingot", effort=0, **IMAGENET)
    answers = [
        [loaded.predict(image).classes[0].label for image in sorted((data / "imagenet/val").iterdir())]
        for loaded in map(ingot.load, (engine, tmp_path / "float.ingot"))
    ]
    assert np.mean(np.equal(*answers)) >= 0.95
    assert engine.stat().st_size < 0.3 * model.stat().st_size


def test_probabilities_need_no_float_layer_and_verify(data, tmp_path):
    """A few of these pictures lie between two classes, and most classes appear once or never."""
    model, engine = data / "models/squeezenet_fp16.onnx", tmp_path / "m.ingot"
    options = {"recipe": "raw", "model_color": "bgr", "effort": 0}
    for task in (None, "classify"):
        built = ingot.build(
            model, engine, precision="int8", calib=data / "imagenet/calib", task=task, **options
        )
        assert (built["int8"]["float_percent"], built["int8"]["gate"]["snr_db"] > 24) == (0, True)
        assert {check["tensor"] for check in built["int8"]["gate"]["checks"][-2:]} == {"softmaxout_1"}
    exact, pictures = ingot.load(model, **options), data / "imagenet/val"
    recorded = [exact.predict(picture).outputs["softmaxout_1"] for picture in sorted(pictures.iterdir())]
    report = ingot.verify(engine, data=pictures, reference=save(tmp_path / "y.npy", recorded))
    assert report["outputs"][0]["cosine"] < 0.95


def test_action_transformer(data, tmp_path):
    model, engine = data / "models/action_transformer.onnx", tmp_path / "m.ingot"
    ports = ingot.load(model).inputs
    arrays = {port.name: random_array(17, *port.opt_shape, seed=i) for i, port in enumerate(ports)}
    calib = save(tmp_path / "x.npz", {name: array[1:] for name, array in arrays.items()})
    with pytest.warns(match="too few"):
        report = ingot.build(model, engine, precision="int8", calib=calib, effort=0)["int8"]
    assert report["gate"]["value"] > 25
    unseen = {name: array[0] for name, array in arrays.items()}
    actual = ingot.load(engine).run(unseen)
    assert all(snr_db(actual[name], expected) > 25 for name, expected in onnx_runtime(model)(unseen).items())


def test_six_cameras_from_nv12_to_int8(data, tmp_path):
    model, engine = data / "models/six_camera_bev_qdq.onnx", tmp_path / "m.ingot"
    ingot.build(model, engine, split="img:0", pixel_format="nv12", scale=255, raw_io=True, effort=0)
    described = ingot.inspect(engine)
    assert [port["type"] for port in described["inputs"]] == ["uint8"] * 6 + ["float32"]
    assert {layer["precision"] for layer in described["layers"] if "Conv" in layer["op"]} == {"int8"}
    assert not any(layer["plain"] for layer in described["layers"] if "Conv" in layer["op"])
    loaded, random = ingot.load(engine), np.random.default_rng(0)
    inputs = {f"img_{i}": random.integers(16, 236, (384, 704), np.uint8) for i in range(6)}
    inputs["grid"] = np.float32(random.uniform(-1, 1, loaded.inputs[6].opt_shape))
    for output in loaded.run(inputs).values():
        assert output.dtype == np.int8
        assert len(np.unique(output)) > 10
