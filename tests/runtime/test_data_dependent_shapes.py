"""Shapes that depend on data feed later nodes. One engine meets many sizes, and earlier ones again."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, make_model, onnx_runtime, random_array


@pytest.fixture
def check(tmp_path):
    def check_model(model, cases):
        onnx.save(model, tmp_path / "model.onnx")
        expected = list(map(onnx_runtime(model), cases))
        assert len({tuple(y.shape for y in outputs.values()) for outputs in expected}) > 1
        with ingot.load(tmp_path / "model.onnx", threads=2) as engine:
            for _ in range(2):
                assert_matches([engine.run(inputs) for inputs in cases], expected)

    return check_model


def test_denormal_numbers_count_as_nonzero(check):
    x = np.array([0, 1e-41, 1, 0], np.float32)
    check(make_model([make_node("NonZero", ["x"], ["y"])], {"x": x}, ["y"]), [{"x": x}, {"x": x * 0}])


def test_nonzero_then_gather_then_arithmetic(check):
    nodes = [
        make_node("Greater", ["x", "limit"], ["mask"]),
        make_node("NonZero", ["mask"], ["coordinates"]),
        make_node("Transpose", ["coordinates"], ["tuples"]),
        make_node("GatherND", ["x", "tuples"], ["picked"]),
        make_node("Gather", ["coordinates", "zero"], ["rows"]),
        make_node("Gather", ["x", "rows"], ["whole_rows"]),
        make_node("Mul", ["picked", "picked"], ["squares"]),
        make_node("Add", ["whole_rows", "limit"], ["shifted"]),
    ]
    x = random_array(6, 5)
    model = make_model(
        nodes, {"x": x}, ["squares", "shifted"], {"limit": np.float32(0.5), "zero": np.int64(0)}
    )
    same_count = [{"x": x}, {"x": x[::-1].copy()}]
    check(
        model,
        [*same_count, {"x": x - 9}, {"x": x + 9}, *({"x": random_array(6, 5, seed=i)} for i in range(20))],
    )


def test_one_choice_after_another(check):
    nodes = [
        make_node("Greater", ["x", "low"], ["above"]),
        make_node("Compress", ["x", "above"], ["some"]),
        make_node("Less", ["some", "high"], ["below"]),
        make_node("Compress", ["some", "below"], ["fewer"]),
        make_node("Concat", ["fewer", "x", "some"], ["y"], axis=0),
    ]
    model = make_model(nodes, {"x": [12]}, ["y"], {"low": np.float32(-0.5), "high": np.float32(0.5)})
    check(model, [{"x": random_array(12, seed=i)} for i in range(30)] + [{"x": np.full(12, -1, np.float32)}])


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_then_gather(check, centred):
    operands = ["boxes", "scores", "most", "overlap", "least"]
    nodes = [
        make_node("NonMaxSuppression", operands, ["kept"], center_point_box=centred),
        make_node("Gather", ["kept", "image_and_box"], ["tuples"], axis=1),
        make_node("GatherND", ["boxes", "tuples"], ["picked"]),
        make_node("Mul", ["picked", "overlap"], ["scaled"]),
    ]
    weights = {"most": np.array([9]), "overlap": np.float32([0.3]), "least": np.float32([0.6])}
    weights["image_and_box"] = np.array([0, 2])
    model = make_model(nodes, {"boxes": [2, 50, 4], "scores": [2, 3, 50]}, ["kept", "scaled"], weights)
    rng = np.random.default_rng(0)
    cases = [
        {"boxes": rng.random((2, 50, 4), np.float32), "scores": rng.random((2, 3, 50), np.float32) * top}
        for top in [1, 0.7, 0.5, 0.62, 1, 0.65]
    ]
    check(model, cases)


def test_a_reshape_fed_at_run_time(check):
    nodes = [
        make_node("Relu", ["x"], ["positive"]),
        make_node("Reshape", ["positive", "target"], ["image"]),
        make_node("Conv", ["image", "w"], ["y"], pads=[1, 1, 1, 1]),
    ]
    inputs = {"x": [72], "target": np.zeros(4, np.int64)}
    model = make_model(nodes, inputs, ["y"], {"w": random_array(4, 2, 3, 3)})
    targets = [[1, 2, 6, 6], [1, 2, 4, 9], [3, 2, -1, 4], [1, 2, 9, 4], [1, 2, 6, 6]]
    check(model, [{"x": random_array(72, seed=i), "target": np.array(t)} for i, t in enumerate(targets)])


def test_if_on_a_run_time_condition(check):
    def branch(node):
        output = helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, None)
        return helper.make_graph([node], "branch", [], [output])

    branches = {
        "then_branch": branch(make_node("Concat", ["x", "x"], ["doubled"], axis=1)),
        "else_branch": branch(make_node("Neg", ["x"], ["negated"])),
    }
    nodes = [
        make_node("ReduceSum", ["x"], ["total"], keepdims=0),
        make_node("Greater", ["total", "zero"], ["positive"]),
        make_node("If", ["positive"], ["chosen"], **branches),
        make_node("Sigmoid", ["chosen"], ["y"]),
    ]
    model = make_model(nodes, {"x": [2, 3]}, ["y"], {"zero": np.float32(0)})
    check(model, [{"x": random_array(2, 3, seed=i)} for i in range(10)])


@pytest.mark.parametrize("declared", [True, False])
def test_a_task_for_a_model_whose_input_decides_a_shape(command, tmp_path, declared):
    """A build has no data, so the decoder has only the declared outputs to go by."""
    inputs = {"x": [6], "target": np.zeros(2, np.int64)}
    model = make_model([make_node("Reshape", ["x", "target"], ["y"])], inputs, ["y"])
    model.graph.output[0].ClearField("type")
    if declared:
        model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 6]))
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    process = command("inspect", path, "--task", "classify", status=0 if declared else 2)
    assert "classify" in process.stdout if declared else "do not fit the task" in process.stderr
    with ingot.load(path) as engine:
        assert engine.outputs[0].dtype == (np.float32 if declared else np.void)
        y = engine.run({"x": random_array(6), "target": np.array([1, 6])})["y"]
    np.testing.assert_array_equal(y, random_array(6)[None], strict=True)


@pytest.mark.parametrize("width", [6, 5])
def test_an_export_with_suppression_and_free_sizes_is_decoded(tmp_path, width):
    nodes = [
        make_node("ReduceMax", ["x"], ["brightest"], keepdims=0),
        make_node("Greater", ["brightest", "limits"], ["kept"]),
        make_node("Compress", ["table", "kept"], ["y"], axis=1),
    ]
    table = np.float32([[[1, 2, 30, 20, 0.9, 1], [0, 0, 9, 9, 0.8, 0]]])[..., :width]
    metadata = {"task": "detect", "stride": "32", "imgsz": "[32, 32]", "names": "{0: 'cat', 1: 'dog'}"}
    metadata["args"] = "{'dynamic': True, 'nms': True}"
    weights = {"table": table, "limits": np.float32([0.5, 2])}
    model = make_model(nodes, {"x": ["batch", 3, "h", "w"]}, ["y"], weights, metadata=metadata)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, list("abc")))
    onnx.save(model, tmp_path / "model.onnx")
    ingot.build(tmp_path / "model.onnx", tmp_path / "model.ingot", effort=0)
    white = np.full((32, 32, 3), 255, np.uint8)
    with ingot.load(tmp_path / "model.ingot") as engine:
        if width == 6:
            [found] = engine.predict(white).detections
            assert (found.label, tuple(found.box)) == ("dog", (1, 2, 30, 20))
        else:
            with pytest.raises(ingot.InputError, match="do not fit the task"):
                engine.predict(white)
