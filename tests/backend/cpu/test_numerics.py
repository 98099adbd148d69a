"""Numbers that are hard on the fast kernels."""

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import random_array, save_model


def run(tmp_path, nodes, x, weights=None):
    with ingot.load(save_model(tmp_path / "model.onnx", nodes, {"x": x}, ["y"], weights)) as engine:
        return engine.run({"x": x})["y"]


def test_a_mean_of_many_short_runs_keeps_its_late_terms(tmp_path):
    nodes = [
        make_node("Slice", ["x", "zero", "two", "one"], ["some"]),
        make_node("ReduceMean", ["some"], ["y"]),
    ]
    weights = {"zero": np.array([0]), "one": np.array([1]), "two": np.array([2])}
    mean = run(tmp_path, nodes, np.full((1_000_000, 3), 0.1, np.float32), weights)
    np.testing.assert_allclose(mean, 0.1, rtol=1e-5)


def test_a_pooling_window_of_nan_stays_nan(tmp_path):
    x = np.ones((1, 70, 4, 4), np.float32)
    x[..., :2, :2] = np.nan
    y = run(tmp_path, [make_node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], strides=[2, 2])], x)
    np.testing.assert_array_equal(y, x[..., ::2, ::2])


@pytest.mark.parametrize("kernel", [3, 5])
def test_a_convolution_that_counts_a_mask_is_exact(tmp_path, kernel):
    """A partial convolution divides by this count, so a hole must give 0 and not a rounding error."""
    mask = np.ones((1, 64, 40, 40), np.float32)
    mask[..., 7:22, 9:25] = 0
    ones = np.ones((64, 64, kernel, kernel), np.float32)
    counts = run(tmp_path, [make_node("Conv", ["x", "ones"], ["y"])], mask, {"ones": ones})
    windows = np.lib.stride_tricks.sliding_window_view(mask[0, 0], (kernel, kernel))
    np.testing.assert_array_equal(counts, np.broadcast_to(64 * windows.sum((2, 3)), counts.shape))


def test_a_matmul_of_whole_numbers_is_exact(tmp_path):
    x, w = (np.random.default_rng(0).integers(1, 9, shape) for shape in [(1, 64, 256), (256, 256)])
    nodes = [make_node("MatMul", ["x", "w"], ["y"])]
    np.testing.assert_array_equal(run(tmp_path, nodes, x.astype("f"), {"w": w.astype("f")}), x @ w)


def test_a_method_that_fails_its_check_is_not_used_at_other_sizes(tmp_path):
    """Filters that sum to zero, on a large offset: all that is left of float32 is its rounding."""
    filters = np.round(4 * random_array(32, 32, 3, 3)) / 2
    filters[:, :, 1, 1] -= filters.sum((2, 3))
    nodes = [
        make_node("Add", ["x", "offset"], ["raised"]),
        make_node("Abs", ["raised"], ["positive"]),
        make_node("Conv", ["positive", "filters"], ["y"]),
    ]
    weights = {"offset": np.float32(1e5), "filters": filters}
    model = save_model(tmp_path / "model.onnx", nodes, {"x": [1, 32, "height", "width"]}, ["y"], weights)
    engine = tmp_path / "model.ingot"
    options = {"shape": "x=1x32x18x18", "max_shape": "x=1x32x32x32", "tactics": "-all,+winograd4"}
    for _ in range(2):  # the timing cache must not hide the failure from the second build
        with pytest.warns(ingot.IngotWarning, match="winograd4.* is not used") as warnings:
            ingot.build(model, engine, effort=1, timing_cache=tmp_path / "cache.json", **options)
        assert len(warnings) == 1
        for shape in ["x=1x32x18x18", "x=1x32x22x26"]:
            layers = ingot.inspect(engine, shape=shape)["layers"]
            assert [layer["tactic"] for layer in layers if layer["op"] == "Conv"] == ["plain"]


def test_paired_gemms_keep_rows_of_any_size(tmp_path):
    sizes = np.float32([0, 1e-30, 1e-20, 1, 1e20, 1e30])[:, None]
    x, w = random_array(1, 6, 96) * sizes, random_array(96, 40, seed=1)
    model = save_model(
        tmp_path / "m.onnx", [make_node("MatMul", ["x", "w"], ["y"])], {"x": x.shape}, ["y"], {"w": w}
    )
    ingot.build(model, engine := tmp_path / "m.ingot", effort=0, tactics="-matmul")
    assert ingot.inspect(engine)["layers"][0]["tactic"].startswith("pairedmatmul")
    errors = np.abs(ingot.load(engine).run(x)["y"] - x.astype(float) @ w)
    assert (errors <= 1e-4 * sizes).all()
