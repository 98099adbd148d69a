"""The type of a start that the model does not declare."""

import numpy as np
import pytest
from onnx import TensorProto, helper, save

import ingot
from tests.support import make_model


def load_from_a(path, nodes, weights):
    model = make_model(nodes, {"a": [2]}, ["y"], weights)
    model.graph.ClearField("value_info")
    model.graph.input[0].name = "x"
    model.graph.output[0].CopyFrom(helper.make_empty_tensor_value_info("y"))
    model.graph.node.insert(0, helper.make_node("Decode", ["x"], ["a"], domain="vendor"))
    save(model, path)
    return ingot.load(path, start="a", shape="a=2")


@pytest.mark.parametrize(("dtype", "halves"), [(np.int64, [3, 0]), (np.float32, [3.5, 0])])
def test_the_readers_of_a_start_tell_its_type(tmp_path, dtype, halves):
    nodes = [helper.make_node("Relu", ["a"], ["b"]), helper.make_node("Div", ["b", "two"], ["y"])]
    engine = load_from_a(tmp_path / "m.onnx", nodes, {"two": dtype(2)})
    np.testing.assert_array_equal(engine.run(dtype([7, -7]))["y"], dtype(halves), strict=True)


def test_a_start_of_any_type_is_refused(tmp_path):
    with pytest.raises(ingot.OptionError, match="read 'a' tell its type; start at a later tensor"):
        load_from_a(tmp_path / "m.onnx", [helper.make_node("Cast", ["a"], ["y"], to=TensorProto.FLOAT)], {})
