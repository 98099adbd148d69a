"""Raw files give the values that NumPy wrote, or a question."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

import ingot
from tests.support import onnx_runtime, random_array, save_model

VALUES = np.array([[1, 2, 3, 100], [0, 5, 7, 8]])
NOISE = np.random.default_rng(0).normal(size=(16, 4))


def engine_for(folder, dtype, shape):
    """It returns its input."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [[helper.make_tensor_value_info(name, kind, shape)] for name in "xy"]
    graph = helper.make_graph([make_node("Identity", ["x"], ["y"])], "g", *ports)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    ingot.build(folder / "m.onnx", folder / "m.ingot", effort=0)
    return folder / "m.ingot"


def read(command, engine, stored, *options):
    stored.tofile(engine.with_name("x.raw"))
    command("run", engine, engine.with_name("x.raw"), "--save", engine.with_name("y.npy"), *options)
    return np.load(engine.with_name("y.npy"))


def assert_asks(command, engine, stored):
    stored.tofile(file := engine.with_name("x.raw"))
    engine.with_name("list.txt").write_text("x.raw\n")
    for line in (
        ["run", engine, file],
        ["run", engine, "--input-list", engine.with_name("list.txt")],
        ["bench", engine, "--input", file],
        ["verify", engine, engine.with_suffix(".onnx"), "--data", file],
    ):
        assert "add --raw-type float32 or --raw-type native" in command(*line, status=1).stderr


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("int32", [2, 4]), ("int32", ["n", 4]), ("float16", [2, "n"]), ("uint8", ["n", 4]), ("int64", ["n", 4])],
)
def test_float32_that_fits_both_ways(command, tmp_path, dtype, shape):
    engine = engine_for(tmp_path, dtype, shape)
    assert_asks(command, engine, np.float32(VALUES))
    for stored, stated in [(np.float32(VALUES), "float32"), (VALUES.astype(dtype), "native")]:
        found = read(command, engine, stored, "--raw-type", stated)
        np.testing.assert_array_equal(found, VALUES.astype(dtype), strict=True)
        verified = ingot.verify(engine, tmp_path / "m.onnx", data=tmp_path / "x.raw", raw_type=stated)
        assert verified["sample_count"] == 1


def test_fractions_are_not_taken_for_integers(command, tmp_path):
    assert_asks(command, engine_for(tmp_path, "int32", [2, 4]), np.float32(VALUES / 7))


@pytest.mark.parametrize(
    ("dtype", "shape", "stored"),
    [
        ("int32", [2, 4], np.int32(VALUES - 4)),
        ("int32", [2, 4], np.zeros((2, 4), np.float32)),
        ("int64", ["n", 4], VALUES),
        ("uint8", ["n", 4], np.random.default_rng(0).integers(0, 256, (16, 4), np.uint8)),
        ("uint8", [2, 4], np.float32(VALUES)),
        ("float16", [2, 4], np.float32(VALUES)),
        ("float16", [2, 4], np.float16(VALUES)),
        ("float32", ["n", 4], np.float32(VALUES)),
        ("float32", [1, "n"], np.float32([[0, 1, 2, 3]])),
        ("float32", ["n", 10], np.eye(10, dtype="f")[[3, 7]]),
        ("float32", ["n", 4], np.float32(np.exp(-200 * NOISE**2))),
        ("float32", ["n", 4], np.float32(np.where(NOISE < 0, np.nan, NOISE))),
        ("float32", ["n", 4], np.float32([[0, 0, -1e10, -1e10]] * 2)),
        ("float32", [2, 4], np.float32([[0, 1, 0, 1]] * 2)),
        ("float32", ["n", 4], np.float32([[0, 0, -np.inf, np.finfo("f").min]] * 2)),
        ("float16", [1, "n"], np.float16([[1, 2, 3]])),
    ],
)
def test_one_reading_needs_no_option(command, tmp_path, dtype, shape, stored):
    found = read(command, engine_for(tmp_path, dtype, shape), stored)
    np.testing.assert_array_equal(found, stored.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("shape", "stored"),
    [
        (["n", 4], NOISE),
        (["n", 4], np.float64(np.float32(NOISE))),
        (["n", 4], np.float64(VALUES)),
        (["n", 4], VALUES),
        (["n", 5], np.c_[(NOISE * 100).round(), NOISE[:, 0]]),
        ([2, 4], np.int32(VALUES)),
    ],
)
def test_another_type_is_not_read_as_float32(command, tmp_path, shape, stored):
    engine = engine_for(tmp_path, "float32", shape)
    stored.tofile(file := tmp_path / "x.raw")
    kind = "float64" if stored.dtype == float else "integers"
    assert f"look like {kind}" in command("run", engine, file, status=1).stderr
    assert read(command, engine, stored, "--raw-type", "float32").tobytes() == stored.tobytes()


def test_integers_that_float32_cannot_hold(command, tmp_path):
    engine, large = engine_for(tmp_path, "int64", [1, 2]), np.int64([[2**24 + 1, 2**60 + 1]])
    np.save(tmp_path / "x.npy", large)
    line = ["run", engine, tmp_path / "x.npy", "--output-dir", tmp_path / "out"]
    assert "cannot hold 16777217; add --raw-type native" in command(*line, status=2).stderr
    command(*line, "--raw-type", "native")
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out/Result_0/y.raw", np.int64), large[0])


@pytest.mark.parametrize("stored", ["float32", "int32"])
def test_a_devices_int32_outputs(tmp_path, stored):
    nodes = [make_node("Cast", ["x"], ["y"], to=TensorProto.INT32)]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [2, 4]}, ["y"])
    np.save(tmp_path / "x.npy", np.float32(VALUES))
    (tmp_path / "out/Result_0").mkdir(parents=True)
    VALUES.astype(stored).tofile(tmp_path / "out/Result_0/y.raw")
    assert ingot.verify(model, data=tmp_path / "x.npy", outputs=tmp_path / "out")["passed"]


def test_calibration_data(command, tmp_path):
    nodes = [
        make_node("Cast", ["x"], ["real"], to=TensorProto.FLOAT),
        make_node("Conv", ["real", "w"], ["y"]),
    ]
    inputs, weights = {"x": np.zeros((1, 4, 8, 8), np.int32)}, {"w": random_array(8, 4, 3, 3)}
    model = save_model(tmp_path / "m.onnx", nodes, inputs, ["y"], weights)
    (tmp_path / "calib").mkdir()
    for number, sample in enumerate(np.random.default_rng(0).integers(0, 100, (20, 4, 8, 8))):
        np.float32(sample).tofile(tmp_path / f"calib/{number}.raw")
    line = ["build", model, "--precision", "int8", "--calib", tmp_path / "calib", "--effort", 0]
    assert "add --raw-type float32" in command(*line, status=1, cwd=tmp_path).stderr
    command(*line, "--raw-type", "float32", cwd=tmp_path)
    with ingot.load(tmp_path / "m.ingot") as engine:
        x = {"x": np.int32(sample[None])}
        expected = onnx_runtime(model)(x)["y"]
        assert np.linalg.norm(engine.run(x)["y"] - expected) < 0.05 * np.linalg.norm(expected)
