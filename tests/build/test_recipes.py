"""A build never assumes a normalization or a size."""

import contextlib
import json
import re

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import save_model

IMAGENET = "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
IN_PIXELS = "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FRAME = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
FREE = [1, 3, "h", "w"]


def copier(folder, shape=(1, 3, 4, 6)):
    return save_model(folder / "m.onnx", [make_node("Identity", ["x"], ["y"])], {"x": shape}, ["y"])


def classifier(folder, shape=(1, 3, 4, 6)):
    nodes = [
        make_node("Cast", ["x"], ["c"], to=1),
        make_node("GlobalAveragePool", ["c"], ["p"]),
        make_node("Flatten", ["p"], ["f"]),
        make_node("Softmax", ["f"], ["y"]),
    ]
    return save_model(folder / "m.onnx", nodes, {"x": shape}, ["y"])


def keywords(line):
    return {name.replace("-", "_"): value for name, value in re.findall(r"--([\w-]+) (\S+)", line)}


def seen(engine, frame=FRAME):
    return engine.predict(frame).outputs["y"][0].transpose(1, 2, 0)


@pytest.mark.parametrize(
    "line",
    ["--resize letterbox", "--color bt709-full", "--model-color bgr", "--mean 0 --std 1", "--task classify"],
)
@pytest.mark.parametrize("tool", ["build --effort 0", "build --target tensorrt --prepare-only"])
def test_an_unstated_normalization_is_refused_with_the_words_to_add(command, tmp_path, tool, line):
    arguments = [*tool.split(), classifier(tmp_path), *line.split()]
    error = command(*arguments, status=2, cwd=tmp_path).stderr
    assert "--recipe imagenet|unit|signed|raw" in error
    assert "--scale 255" in error
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_an_export_assumes_none_either(tmp_path):
    with pytest.raises(ingot.OptionError, match="--scale 255"):
        ingot.export(copier(tmp_path), tmp_path / "out.onnx", with_recipe=True, pixel_format="rgb")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--recipe imagenet", (FRAME / 255 - MEAN) / STD),
        ("--recipe imagenet --model-color bgr", ((FRAME / 255 - MEAN) / STD)[..., ::-1]),
        ("--recipe imagenet --std 1", FRAME / 255 - MEAN),
        ("--recipe unit", FRAME / 255),
        ("--recipe Signed", FRAME / 127.5 - 1),
        ("--recipe x=raw", FRAME),
        ("--scale 255", FRAME / 255),
        ("--scale 127.5 --mean 1", FRAME / 127.5 - 1),
        ("--scale 1 --mean 104,117,123", FRAME - np.array([104, 117, 123])),
        ("--mean 0.5", FRAME / 255 - 0.5),
        ("--std 0.25", FRAME / 255 * 4),
        (IMAGENET, (FRAME / 255 - MEAN) / STD),
        ("--scale 1 --mean 127.5 --std 0.125", FRAME * 8.0 - 1020),
        ("--mean 0.5 --std 0.00048828125 --scale 256", FRAME * 8.0 - 1024),
    ],
)
def test_a_stated_normalization(tmp_path, line, expected):
    np.testing.assert_allclose(seen(ingot.load(copier(tmp_path), **keywords(line))), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (IN_PIXELS, (FRAME / 255 - MEAN) / STD),
        (f"--scale 255 {IN_PIXELS}", (FRAME / 255 - MEAN) / STD),
        (f"--scale 1 {IMAGENET}", (FRAME / 255 - MEAN) / STD),
        ("--mean 104,117,123", FRAME - np.array([104, 117, 123])),
        ("--mean 127.5 --std 127.5", FRAME / 127.5 - 1),
        ("--scale 1 --mean 0.5 --std 0.5", FRAME / 127.5 - 1),
        ("--std 255", FRAME / 255),
        ("--scale 0.0039", FRAME / 255),
        ("--scale 65535", FRAME / 255),
        ("--scale 4095 --mean 0.5 --std 0.5", FRAME / 127.5 - 1),
        (f"--scale 0.00392156862 {IMAGENET}", (FRAME / 255 - MEAN) / STD),
        ("--scale 0.007843 --mean 127.5", FRAME / 127.5 - 1),
        ("--scale 0.0078125 --mean 1", FRAME / 128 - 1),
        ("--scale 127.5 --mean -1", FRAME / 127.5 - 1),
        ("--mean 0.485,0.456,0.406 --std 4.36681,4.46429,4.44444", (FRAME / 255 - MEAN) / STD),
        ("--mean 123.675,116.28,103.53 --std 0.229,0.224,0.225", (FRAME / 255 - MEAN) / STD),
        ("--mean 0.485,0.456,0.406 --std 58.395,57.12,57.375", (FRAME / 255 - MEAN) / STD),
        ("--mean 123.675,116.28,103.53 --std 0.0171248,0.017507,0.0174292", (FRAME / 255 - MEAN) / STD),
        ("--scale 1 --std 0.003921", FRAME / 255),
    ],
)
def test_a_mix_of_units_is_refused_with_the_spelling_that_was_meant(tmp_path, line, expected):
    with pytest.raises(ingot.OptionError, match="cannot be meant; write --scale") as refusal:
        ingot.load(copier(tmp_path), **keywords(line))
    meant = keywords(str(refusal.value).partition("; write")[2])
    np.testing.assert_allclose(seen(ingot.load(copier(tmp_path), **meant)), expected, atol=1e-4)


def test_an_input_of_bytes_takes_pixels_as_they_are(tmp_path):
    like = np.zeros((1, 3, 4, 6), np.uint8)
    np.testing.assert_array_equal(seen(ingot.load(copier(tmp_path, like), resize="stretch")), FRAME)
    [best, *_] = ingot.load(classifier(tmp_path, like), task="classify").predict(FRAME).classes
    assert best.class_id == FRAME.mean(axis=(0, 1)).argmax()


def test_a_task_on_the_callers_own_tensors(tmp_path):
    model = classifier(tmp_path)
    with pytest.raises(ingot.OptionError, match="--recipe none"):
        ingot.load(model, task="classify")
    engine = ingot.load(model, task="classify", recipe="none")
    assert engine.task == "classify"
    np.testing.assert_allclose(engine.run(np.ones((1, 3, 4, 6), np.float32))["y"], [[1 / 3] * 3], atol=1e-6)
    with pytest.raises(ingot.OptionError, match="--recipe none leaves no recipe"):
        ingot.load(model, recipe="none", resize="crop")


def test_a_preset_for_one_input_wins_over_shared_numbers(tmp_path):
    nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in "abc"]
    model = save_model(
        tmp_path / "m.onnx", nodes, dict.fromkeys("abc", (1, 3, 4, 6)), [f"{name}_out" for name in "abc"]
    )
    a, b, c = (
        port["recipe"] for port in ingot.inspect(model, mean=0.5, recipe={"b": "raw", "c": "none"})["inputs"]
    )
    assert (a["scale"], a["mean"], b["scale"], b["mean"], c) == (255, [0.5] * 3, 1, [0] * 3, None)


@pytest.mark.parametrize(
    ("shape", "options"), [(FREE, {}), ([1, 3, 48, "w"], {}), (FREE, {"max_shape": "1x3x640x640"})]
)
def test_a_free_size_is_stated_or_follows_the_picture(tmp_path, shape, options):
    with pytest.raises(ingot.OptionError, match=r"--imgsz 224.*--resize fit"):
        ingot.load(copier(tmp_path, shape), scale=255, **options)


@pytest.mark.parametrize(
    ("shape", "line", "message"),
    [
        ([1, 3, 8, 8], "--resize fit", "fixes it at 1x3x8x8"),
        (FREE, "--resize fit --imgsz 64", "fixes it at 1x3x64x64"),
        (FREE, "--imgsz 64 --multiple 32", "need --resize fit"),
        (FREE, "--imgsz 64 --rounding up", "--rounding needs"),
        (FREE, "--resize fit --shorter-side 90 --longer-side 80", "above --longer-side"),
        (FREE, "--resize fit --longer-side 20 --multiple 32", "at least the --multiple"),
        (FREE, "--resize fit --closer-side 20 --longer-side 32", "in place of"),
        (FREE, "--recipe imagnet", "takes imagenet, unit"),
    ],
)
def test_options_that_cannot_apply(tmp_path, shape, line, message):
    with pytest.raises(ingot.OptionError, match=message):
        ingot.load(copier(tmp_path, shape), scale=255, **keywords(line))


@pytest.mark.parametrize("options", [{}, {"multiple": 4}, {"longer_side": 100}, {"max_shape": "1x3x64x64"}])
def test_a_fit_needs_the_models_stride(tmp_path, options):
    nodes = [
        make_node("MaxPool", ["x"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        make_node("Resize", ["small", "", "scales"], ["large"]),
        make_node("Add", ["x", "large"], ["y"]),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": FREE}, ["y"], {"scales": np.float32([1, 1, 8, 8])})
    with pytest.raises(ingot.OptionError, match=r"add --multiple 8$"):
        ingot.load(model, scale=1, resize="fit", **options)
    engine = ingot.load(model, scale=1, resize="fit", **options | {"multiple": 8})
    assert (seen(engine, np.ones((37, 53, 3), np.uint8)) == 2).all()


# ---- Configs ----


def build_from(config, folder, **options):
    (folder / "config.json").write_text(json.dumps(config))
    ingot.build(None, folder / "e.ingot", config=folder / "config.json", **options)
    return ingot.inspect(folder / "e.ingot")


@pytest.mark.parametrize(
    ("shape", "recorded", "scale", "opt_shape"),
    [
        ([1, 3, 4, 6], {"resize": "crop", "crop_ratio": "0.9", "task": "classify"}, 255, [1, 3, 4, 6]),
        ([1, 3, 4, 6], {"model_layout": "nchw"}, 255, [1, 3, 4, 6]),
        ([1, 3, 4, 6], {"task": "classify"}, None, [1, 3, 4, 6]),
        (["n", 3, "h", "w"], {"batch": "1,2", "pixel_format": "bgr"}, 255, [2, 3, 224, 224]),
    ],
)
def test_a_config_of_the_first_release_keeps_its_meaning(tmp_path, shape, recorded, scale, opt_shape):
    """These are as that release wrote them. The new engine's config states what they left out."""
    with pytest.warns(match="release 0.1 read it: --scale 255") if scale else contextlib.nullcontext():
        built = build_from({"model": str(classifier(tmp_path, shape)), **recorded, "effort": 0}, tmp_path)
    [port] = built["inputs"]
    assert (port["recipe"] and port["recipe"]["scale"], port.get("model_shape", port["opt_shape"])) == (
        scale,
        opt_shape,
    )
    assert ingot.build(output=tmp_path / "again.ingot", **built["config"])["inputs"] == built["inputs"]


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ({"task": "classify", "resize": "crop"}, {}),
        ({"resize": "crop", "crop_ratio": 0.9}, {}),
        ({"effort": 0}, {"resize": "crop"}),
    ],
)
def test_any_other_config_states_its_normalization(tmp_path, config, options):
    with pytest.raises(ingot.OptionError, match="--scale 255"):
        build_from({"model": str(classifier(tmp_path)), **config}, tmp_path, **options)


def test_a_models_layout_alone_makes_no_recipe(tmp_path):
    ingot.build(copier(tmp_path), tmp_path / "first.ingot", model_layout="nchw", effort=0)
    first = ingot.inspect(tmp_path / "first.ingot")
    assert first["inputs"][0]["recipe"] is None
    assert build_from(first["config"], tmp_path)["inputs"] == first["inputs"]
