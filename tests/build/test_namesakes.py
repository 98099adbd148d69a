"""Inputs whose axes have the same names as a picture's."""

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import onnx_runtime, random_array, save_model

PICTURE = ["batch", 3, "height", "width"]
SIZED = [{"imgsz": "32x48"}, {"shape": "src=1x3x32x48"}]


def recurrent(path, channels, joins="Add"):
    """A state at half the picture's size. An Add also takes one that is to be broadcast."""
    nodes = [
        make_node("Conv", ["src", "w"], ["features"], strides=[2, 2]),
        make_node(joins, ["features", "state"], ["y"], **({"axis": 1} if joins == "Concat" else {})),
    ]
    inputs = {"src": PICTURE, "state": ["batch", channels, "height", "width"]}
    return save_model(path, nodes, inputs, ["y"], {"w": random_array(4, 3, 2, 2)})


@pytest.mark.parametrize("options", SIZED)
@pytest.mark.parametrize(
    ("channels", "joins", "states"),
    [
        ("channels", "Add", [(1, 1, 1, 1), (1, 4, 16, 24)]),
        (4, "Add", [(1, 4, 1, 1), (1, 4, 16, 24)]),
        (4, "Concat", [(1, 4, 16, 24)]),
    ],
)
def test_a_state_is_left_free(tmp_path, options, channels, joins, states):
    model = recurrent(tmp_path / "m.onnx", channels, joins)
    ingot.build(model, tmp_path / "m.ingot", effort=0, **options)
    engine = ingot.load(tmp_path / "m.ingot")
    assert [port.shape[2:] for port in engine.inputs] == [(32, 48), (-1, -1)]
    for shape in states:
        inputs = {"src": random_array(1, 3, 32, 48), "state": random_array(*shape)}
        np.testing.assert_allclose(engine.run(inputs)["y"], onnx_runtime(model)(inputs)["y"], atol=1e-5)


def test_a_state_gets_no_recipe(tmp_path):
    described = ingot.inspect(recurrent(tmp_path / "m.onnx", "channels"), imgsz=32, scale=255)
    assert [port["recipe"] is None for port in described["inputs"]] == [False, True]


@pytest.mark.parametrize("options", SIZED)
@pytest.mark.parametrize("channels", [2, 3])
def test_an_input_that_the_graph_ties_to_the_picture_gets_its_size(tmp_path, options, channels):
    nodes = [make_node("Concat", ["src", "other"], ["y"], axis=1)]
    inputs = {"src": PICTURE, "other": ["batch", channels, "height", "width"]}
    engine = ingot.load(save_model(tmp_path / "m.onnx", nodes, inputs, ["y"]), **options)
    assert engine.inputs[1].shape[2:] == (32, 48)
