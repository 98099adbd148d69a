"""Cutting, splitting and layouts, against ONNX Runtime on the model as it was."""

import json

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, onnx_runtime, random_array, save_model


def residual_model(path, shape=("batch", 3, "height", "width"), dtype=np.float32):
    """x -> a -> b -> c; y = (c + a) * gain. The last node has a name that is not ASCII."""
    nodes = [
        make_node("Conv", ["x", "w1"], ["a"], "stem", strides=[2, 2], pads=[1, 1, 1, 1]),
        make_node("Relu", ["a"], ["b"], "act"),
        make_node("Conv", ["b", "w2"], ["raw"], "mix"),
        make_node("BatchNormalization", ["raw", "k", "k", "k", "k"], ["c"], "norm"),
        make_node("Add", ["c", "a"], ["sum"], "skip"),
        make_node("Mul", ["sum", "gain"], ["y"], "échelle"),
    ]
    weights = {"w1": random_array(4, 3, 3, 3), "w2": random_array(4, 4, 1, 1), "k": np.arange(1, 5)}
    x = shape if dtype == np.float32 else np.zeros(shape, dtype)
    inputs = {"x": x, "gain": np.ones(1, dtype)}
    weights = {name: array.astype(dtype) for name, array in weights.items()}
    return save_model(path, nodes, inputs, ["y"], weights, metadata={"owner": "me"})


def inner_values(path, inputs, names):
    model = onnx.load(path)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    return onnx_runtime(model)(inputs)


def ports(listed):
    return {port.name: port.shape for port in listed}


def exported(source, folder, **options):
    path = folder / "exported.onnx"
    ingot.export(source, path, **options)
    onnx.checker.check_model(path, full_check=True)
    return path


@pytest.fixture
def model(tmp_path):
    return residual_model(tmp_path / "m.onnx")


INPUTS = {"x": random_array(2, 3, 10, 14), "gain": np.float32([1.5])}


@pytest.mark.parametrize("end", ["raw,a", ["mix", "stem"], "raw, stem,raw"])
def test_an_end_gives_inner_values_even_those_that_folding_would_remove(model, tmp_path, end):
    inner = inner_values(model, INPUTS, ["raw", "a"])
    expected = {"raw": inner["raw"], "a": inner["a"]}
    engine = ingot.load(model, end=end)
    assert ports(engine.inputs) == {"x": (-1, 3, -1, -1)}
    assert list(ports(engine.outputs).items()) == [("raw", (-1, 4, -1, -1)), ("a", (-1, 4, -1, -1))]
    assert_matches(engine.run(INPUTS["x"]), expected)
    path = exported(model, tmp_path, end=end)
    assert_matches(onnx_runtime(path)({"x": INPUTS["x"]}), expected)
    written = onnx.load(path)
    assert written.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert {entry.key: entry.value for entry in written.metadata_props} == {"owner": "me"}


@pytest.mark.parametrize(("start", "names"), [("a", "a"), ("act", "a"), ("b,a", "b a"), ("skip", "c a")])
def test_a_start_replaces_the_inputs_before_it(model, tmp_path, start, names):
    inner = inner_values(model, INPUTS, names.split())
    inputs = {name: inner[name] for name in names.split()} | {"gain": INPUTS["gain"]}
    engine = ingot.load(model, start=start)
    assert [port.name for port in engine.inputs] == list(inputs)
    assert engine.inputs[0].shape == (-1, 4, -1, -1)
    assert_matches(engine.run(inputs), {"y": inner["y"]})
    assert_matches(onnx_runtime(exported(model, tmp_path, start=start))(inputs), {"y": inner["y"]})


def test_fixed_sizes_and_float16_are_kept_at_a_cut(tmp_path):
    model = residual_model(tmp_path / "m.onnx", (1, 3, 8, 6), np.float16)
    engine = ingot.load(model, start="b", end="c")
    for port in engine.inputs + engine.outputs:
        assert (port.dtype, port.shape) == (np.float16, (1, 4, 4, 3))
    assert engine.run(np.ones((1, 4, 4, 3), np.float16))["c"].dtype == np.float16
    exported(model, tmp_path, start="b", end="c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "b"}, "output 'y' depends on what the cut removes.*cross it: 'a'$"),
        ({"start": "c", "end": "b"}, "output 'b' does not come after the start"),
        ({"start": "a,sum", "end": "b"}, "no output depends on the start 'sum'"),
        ({"end": "nrom"}, "no tensor or node 'nrom'; the nearest names are 'norm'"),
        ({"end": "a,"}, "no tensor or node ''"),
        ({"start": "w1"}, "'w1' is a constant"),
        ({"split": "x"}, "INPUT:AXIS"),
        ({"split": "x:0.5"}, "INPUT:AXIS"),
        ({"split": "z:0"}, "no input 'z'; the model has 'x', 'gain'"),
        ({"split": "x:4"}, "no axis 4"),
        ({"split": "x:0"}, "number of parts free"),
        ({"layout": {"gain": "nhwc"}}, "3 or 4 axes"),
        ({"layout": {"z": "nhwc"}}, "no input 'z'"),
        ({"start": "a", "layout": "nhwc"}, "for image inputs"),
        ({"layout": "nchw", "pixel_format": "rgb", "scale": 255}, "channels last"),
    ],
)
def test_a_wrong_edit_is_explained(model, options, message):
    with pytest.raises(ingot.OptionError, match=message):
        ingot.load(model, **options)


def test_a_cut_removes_unsupported_operators(tmp_path):
    nodes = [
        make_node("Decode", ["x"], ["a"], domain="vendor"),
        make_node("Relu", ["a"], ["b"]),
        make_node("Neg", ["x"], ["n"]),
        make_node("SplitToSequence", ["n"], ["list"]),
    ]
    info = onnx.helper.make_tensor_value_info
    outputs = [info("b", 6, [None, 3]), onnx.helper.make_tensor_sequence_value_info("list", 1, None)]
    graph = onnx.helper.make_graph(nodes, "g", [info("x", 1, [2, 3])], outputs)
    graph.value_info.append(info("a", 6, ["n", 3]))
    path = tmp_path / "m.onnx"
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)

    for options in ({}, {"end": "b"}):
        with pytest.raises(ingot.UnsupportedError, match=r"(?s)vendor\.Decode.*--end or --start"):
            ingot.load(path, **options)
    x = random_array(2, 3)
    np.testing.assert_array_equal(ingot.load(path, end="n").run(x)["n"], -x)
    engine = ingot.load(path, start="a", end="b")
    assert (engine.inputs[0].dtype, engine.inputs[0].shape) == (np.int32, (-1, 3))
    np.testing.assert_array_equal(engine.run(np.int32([[-1, 0, 2]]))["b"], [[0, 0, 2]])


def test_a_cut_where_sizes_depend_on_data(tmp_path):
    nodes = [
        make_node("NonZero", ["x"], ["where"]),
        make_node("Transpose", ["where"], ["rows"]),
        make_node("Neg", ["rows"], ["y"]),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": (2, 3)}, ["y"])
    x = np.float32([[0, 1, 0], [2, 0, 3]])
    rows = onnx_runtime(exported(model, tmp_path, end="rows"))({"x": x})["rows"]
    np.testing.assert_array_equal(rows, np.argwhere(x))
    np.testing.assert_array_equal(ingot.load(model, start="rows").run(rows)["y"], -rows)


def test_a_node_that_the_reader_respells_is_cut_whole(tmp_path):
    nodes = [make_node("Neg", ["x"], ["a"]), make_node("Softmax", ["a"], ["b"], "soft", axis=1)]
    model = save_model(
        tmp_path / "m.onnx", [*nodes, make_node("Neg", ["b"], ["y"])], {"x": (2, 3, 4)}, ["y"], opset=11
    )
    x = random_array(2, 3, 4)
    outputs = ingot.load(model, start="soft", end="soft").run({"a": -x})
    assert_matches(outputs, {"b": -onnx_runtime(model)({"x": x})["y"]})


@pytest.mark.parametrize(
    ("shape", "axis", "part"),
    [((3, 3, 4, 5), 0, (1, 3, 4, 5)), ((2, 3, 3, 4, 5), 1, (2, 3, 4, 5)), ((4, 3), -1, (4, 1))],
)
def test_a_split_gives_parts_in_order_and_in_place(tmp_path, shape, axis, part):
    nodes = [make_node("Sum", ["first", "x:0", "last"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, {"first": shape, "x:0": shape, "last": (1,)}, ["y"])
    whole = {"first": random_array(*shape), "x:0": random_array(*shape, seed=1), "last": random_array(1)}
    parts = {f"x:0_{i}": piece.reshape(part) for i, piece in enumerate(np.split(whole["x:0"], 3, axis))}
    inputs = {"first": whole["first"], **parts, "last": whole["last"]}
    engine = ingot.load(model, split=f"x:0:{axis}")
    assert list(ports(engine.inputs).items()) == [(name, array.shape) for name, array in inputs.items()]
    expected = onnx_runtime(model)(whole)
    assert_matches(engine.run(inputs), expected)
    assert_matches(onnx_runtime(exported(model, tmp_path, split=f"x:0:{axis}"))(inputs), expected)


def test_options_that_name_a_split_input_apply_to_each_part(command, tmp_path):
    model = residual_model(tmp_path / "m.onnx", (3, 3, 8, 8))
    options = ["--split", "x:0", "--pixel-format", "x_1=bgr", "--pixel-format", "x=nv12", "--effort", 0]
    command("build", model, "-o", tmp_path / "a.ingot", "--scale", 255, *options)
    first = ingot.inspect(tmp_path / "a.ingot")
    assert [each.get("pixel_format") for each in first["inputs"]] == ["nv12", "bgr", "nv12", None]

    (tmp_path / "config.json").write_text(json.dumps(first["config"]))
    command("build", "--config", tmp_path / "config.json", "-o", tmp_path / "b.ingot")
    assert ingot.inspect(tmp_path / "b.ingot")["inputs"] == first["inputs"]


def test_a_layout_changes_what_the_caller_supplies(model, tmp_path):
    expected = onnx_runtime(model)(INPUTS)
    turned = INPUTS | {"x": INPUTS["x"].transpose(0, 2, 3, 1).copy()}
    engine = ingot.load(model, layout="nhwc")
    assert ports(engine.inputs) == {"x": (-1, -1, -1, 3), "gain": (1,)}
    assert_matches(engine.run(turned), expected)
    assert_matches(ingot.load(model, layout="nchw").run(INPUTS), expected)
    path = exported(model, tmp_path, layout="nhwc")
    assert_matches(onnx_runtime(path)(turned), expected)
    assert_matches(ingot.load(path, layout="nchw", model_layout="nhwc", imgsz="10x14").run(INPUTS), expected)


def test_an_export_never_overwrites_what_it_reads(command, model):
    before = model.read_bytes()
    assert "would replace" in command("export", model, "-o", model, "--end", "a", status=2).stderr
    assert "-o" in command("export", model, status=2).stderr
    assert model.read_bytes() == before


def test_an_export_has_the_oldest_opset_that_it_can(tmp_path):
    nodes = [make_node("RoiAlign", ["x", "boxes", "index"], ["y"], output_height=2, output_width=2)]
    weights = {"boxes": np.float32([[0, 1, 5, 4]]), "index": np.int64([0])}
    model = save_model(tmp_path / "m.onnx", nodes, {"x": (1, 2, 6, 6)}, ["y"], weights)
    inputs = {"x": random_array(1, 2, 6, 6)}
    assert_matches(onnx_runtime(exported(model, tmp_path))(inputs), onnx_runtime(model)(inputs))

    nodes.append(make_node("Swish", ["y"], ["z"]))
    model = save_model(tmp_path / "m.onnx", nodes, {"x": (1, 2, 6, 6)}, ["z"], weights, opset=24)
    with pytest.warns(ingot.IngotWarning, match="RoiAlign"):
        assert onnx.load(exported(model, tmp_path)).opset_import[0].version == 24


@pytest.mark.parametrize("name", ["yolo11n_640", "yolo11n_dynamic"])
def test_a_yolo_that_is_cut_at_its_head_still_decodes(data, name):
    model = data / f"models/{name}.onnx"
    image = sorted((data / "coco").rglob("*.jpg"))[0]
    ends = [f"/model.23/cv{part}.{level}/cv{part}.{level}.2/Conv" for level in range(3) for part in (2, 3)]
    expected = ingot.load(model).predict(image, conf=0.05).detections
    engine = ingot.load(model, end=ends, layout="nhwc")
    actual = engine.predict(image, conf=0.05).detections
    assert [port.shape[1] for port in engine.outputs] == [64, 80] * 3
    assert len(expected) >= 3
    assert [each.label for each in actual] == [each.label for each in expected]
    np.testing.assert_allclose([each.box for each in actual], [each.box for each in expected], atol=0.05)
