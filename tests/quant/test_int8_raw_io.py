"""Models that are quantized already: their scales stay, and --raw-io exposes their integers."""

import numpy as np
import pytest

import ingot
from tests.support import onnx_runtime, random_array, save_model
from tests.support.int8 import Net, chain, pixels, quantize, save, snr_db

X, SIDE = random_array(1, 3, 8, 8), random_array(1, 4)


def qdq_model(path, dtype=np.int8, zero=3):
    """`x` and `y` are quantized, and `side` and `plain` are not. Scales are powers of two: sums are exact."""
    net = Net()

    def rounded(x, scale, **output):
        params = np.float32(scale), dtype(zero)
        return net.add("DequantizeLinear", net.add("QuantizeLinear", x, *params), *params, **output)

    integers = np.random.default_rng(0).integers(-127, 128, (8, 3, 3, 3), np.int8)
    weights = net.add("DequantizeLinear", integers, np.float32(2**-9))
    rounded(net.add("Conv", rounded("x", 2**-5), weights), 2**-4, output="y")
    net.add("Tanh", "side", name="squash", output="plain")
    return save_model(path, net.nodes, {"x": X, "side": SIDE}, ["y", "plain"], net.weights, opset=21)


def build(model, **options):
    ingot.build(model, model.with_suffix(".ingot"), effort=0, **options)
    return model.with_suffix(".ingot")


@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, 3), (np.uint8, 120), (np.int16, -9), (np.uint16, 999)])
def test_raw_ports_give_the_same_numbers(command, tmp_path, dtype, zero):
    model = qdq_model(tmp_path / "m.onnx", dtype, zero)
    integers = np.clip(np.rint(X * 32) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    with ingot.load(path := build(model, raw_io=True)) as engine:
        ports = [(port.dtype, port.quantization) for port in (*engine.inputs, *engine.outputs)]
        actual = engine.run({"x": integers, "side": SIDE})["y"]
    assert ports == [(dtype, (2**-5, zero)), (np.float32, None), (dtype, (2**-4, zero)), (np.float32, None)]
    np.testing.assert_array_equal(
        (np.float32(actual) - zero) / 16, onnx_runtime(model)({"x": X, "side": SIDE})["y"]
    )
    assert "0.03125" in command("inspect", path).stdout
    command("verify", path, model, "--data", save(tmp_path / "x.npz", {"x": integers, "side": SIDE}))
    floats = save(tmp_path / "x.npz", {"x": X, "side": SIDE})
    assert "convert and scale" in command("verify", path, model, "--data", floats, status=1).stderr
    ingot.export(path, tmp_path / "raw.onnx")
    np.testing.assert_array_equal(
        onnx_runtime(tmp_path / "raw.onnx")({"x": integers, "side": SIDE})["y"], actual
    )


def test_only_the_named_ports_are_raw(tmp_path):
    engine = ingot.load(build(qdq_model(tmp_path / "m.onnx"), raw_io="y"))
    assert [port.dtype for port in (engine.inputs[0], engine.outputs[0])] == [np.float32, np.int8]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("side", "'squash' (Tanh) reads it as float"),
        ("plain", "computes it"),
        ("z", "no input or output 'z'"),
    ],
)
def test_a_named_port_that_cannot_be_raw_says_why(command, tmp_path, name, why):
    line = ["build", qdq_model(tmp_path / "m.onnx"), "-o", tmp_path / "m.ingot", f"--raw-io=x,{name}"]
    assert why in command(*line, status=2).stderr


def test_a_quantized_model_keeps_its_scales(command, tmp_path):
    model, inputs = qdq_model(tmp_path / "m.onnx"), {"x": X, "side": SIDE}
    built = quantize(command, model, save(tmp_path / "x.npz", {"x": X * 9, "side": SIDE}))
    assert "keeps its scales" in built.stderr
    np.testing.assert_array_equal(ingot.load(built.engine).run(inputs)["y"], onnx_runtime(model)(inputs)["y"])


def test_a_recipe_absorbs_its_inputs_quantization(command, tmp_path):
    model, frames = chain(tmp_path / "m.onnx"), pixels(20)
    recipe = ["--mean", 0.5, "--std", 0.25, "--pixel-format", "rgb"]
    engine = quantize(command, model, save(tmp_path / "x.npy", frames), *recipe).engine
    assert "QuantizeLinear" not in [layer["op"] for layer in ingot.inspect(engine)["layers"]]
    expected = onnx_runtime(model)({"x": np.float32(frames[:1].transpose(0, 3, 1, 2) / 255 - 0.5) * 4})
    assert snr_db(ingot.load(engine).run(frames[:1])["y"], expected["y"]) > 28
    command("verify", engine, model, "--data", tmp_path / "x.npy")
