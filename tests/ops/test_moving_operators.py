"""Operators that move, select or make elements, in the corners that ONNX's own cases leave out."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import ingot
from tests.support import make_model, onnx_runtime, random_array

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)
TYPES = [np.float32, np.float64, np.int64, np.int32, np.uint8]
TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def counting(*shape, dtype=np.float32):
    """Every element tells where it came from."""
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def random_tensor(rng, least=1):
    return counting(*rng.integers(least, 6, rng.integers(1, 5)), dtype=TYPES[rng.integers(len(TYPES))])


def onnx_reference(model):
    """For where ONNX Runtime refuses a case, or departs from the specification."""
    evaluator = ReferenceEvaluator(model)
    return lambda inputs: dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


def one_node(op, *operands, fed=1, outputs=1, opset=21, **attributes):
    """A model and its inputs: the first `fed` operands. The others are weights, or None if left out."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    arrays = {name: np.asarray(operand) for name, operand in zip(names, operands, strict=True) if name}
    inputs = {name: arrays.pop(name) for name in names[:fed] if name}
    results = [f"y{i}" for i in range(outputs)]
    node = make_node(op, names, results, name="subject", **attributes)
    return make_model([node], inputs, results, arrays, opset=opset), inputs


@pytest.fixture
def load(tmp_path):
    def load_model(model):
        onnx.save(model, tmp_path / "model.onnx")
        return ingot.load(tmp_path / "model.onnx", threads=1)

    return load_model


@pytest.fixture
def check(load):
    """check(op, *operands, **attributes) compares one node with the oracle, by default exactly."""

    def check_node(op, *operands, oracle=onnx_runtime, tolerance=0, **options):
        model, inputs = one_node(op, *operands, **options)
        with load(model) as engine:
            actual = engine.run(inputs)
        case = f"{op} {options} of {np.shape(operands[0])} and {operands[1:]}"
        for name, wanted in oracle(model)(inputs).items():
            assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), case
            if tolerance:
                np.testing.assert_allclose(actual[name], wanted, rtol=0, atol=tolerance, err_msg=case)
            else:
                np.testing.assert_array_equal(actual[name], wanted, err_msg=case)

    return check_node


@pytest.fixture
def rng():
    return np.random.default_rng(1)


# ---- Resize ----


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn", "tf_crop_and_resize"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_2x2_to_5x5(check, transform, rounding):
    options = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    roi = floats(0, 0, 0.25, -0.5, 1, 1, 1, 1.5)
    operands = counting(1, 1, 2, 2), roi, floats(), ints(1, 1, 5, 5)
    if transform == "tf_half_pixel_for_nn":
        check("Resize", *operands, opset=11, **options)
    else:
        check("Resize", *operands, **options)
        check("Resize", *operands[:2], None, operands[3], oracle=onnx_reference, **options)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolating_2x2_to_5x5(check, transform, mode):
    options = {"coordinate_transformation_mode": transform, "mode": mode, "tolerance": 1e-5}
    for oracle in (onnx_runtime, onnx_reference):
        check("Resize", counting(1, 1, 2, 2), None, None, ints(1, 1, 5, 5), oracle=oracle, **options)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_pixels_at_ties(check, rng, transform, rounding):
    options = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    for _ in range(8):
        x = counting(1, 2, *rng.integers(1, 45, 2))
        check("Resize", x, None, None, ints(1, 2, *rng.integers(1, 70, 2)), **options)
        scales = rng.choice([0.3, 0.5, 0.6, 0.7, 1.2, 1.5, 2, 3], 2)
        check("Resize", counting(1, 2, *rng.integers(5, 45, 2)), None, floats(1, 1, *scales), **options)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_random_interpolation(check, rng, mode, transform):
    options = {"mode": mode, "coordinate_transformation_mode": transform, "tolerance": 1e-4}
    for seed in range(8):
        x = random_array(2, 3, *rng.integers(4, 20, 2), seed=seed)
        check("Resize", x, None, None, ints(2, 3, *rng.integers(1, 30, 2)), **options)
        check("Resize", x, None, floats(1, 1, *rng.uniform(0.3, 3, 2)), oracle=onnx_reference, **options)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_resize_on_any_axes_with_antialiasing(check, rng, mode, policy):
    for seed in range(8):
        x = random_array(*rng.integers(5, 12, 4), seed=seed).astype(np.float32 if seed % 2 else np.float64)
        options = {"antialias": seed // 2 % 2, "exclude_outside": seed // 4, "cubic_coeff_a": -0.5}
        options |= {"mode": mode, "keep_aspect_ratio_policy": policy, "axes": rng.permutation(4)[:2].tolist()}
        sizes = rng.integers(3, 14, 2)
        check("Resize", x, None, None, sizes, oracle=onnx_reference, tolerance=1e-4, **options)


def test_resize_rounds_and_saturates_integers(check):
    x = np.array([[[[0, 255, 0, 255, 250, 3]]]], np.uint8)
    check("Resize", x, None, None, ints(1, 1, 1, 17), mode="cubic", oracle=onnx_reference)


def test_a_crop_fed_at_run_time(check):
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    operands = random_array(1, 2, 6, 7), floats(0, 0, -0.3, 0.9, 1, 1, 1.2, 0.1), None, ints(1, 2, 9, 4)
    check("Resize", *operands, fed=2, mode="linear", tolerance=1e-5, **options)


# ---- Seeded random cases ----


def test_random_slices(check, rng):
    bounds = [*range(-7, 8), INT64_MIN, INT64_MAX - 1]
    for case in range(150):
        x = random_tensor(rng, least=int(case % 10 > 0))
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)] - x.ndim * (case % 2)
        starts, ends = rng.choice(bounds, (2, len(axes)))
        if case % 3 == 0:
            starts, ends = rng.integers(0, 2, len(axes)), np.full(len(axes), INT64_MAX)
        steps = rng.choice([1, 2, 3, INT64_MAX] if case % 3 == 0 else [1, 2, -1, -2, -9], len(axes))
        check("Slice", x, starts, ends, axes, steps, fed=5 if case % 4 == 0 else 1)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_largest_end_is_open_in_a_backward_slice_too(check, dtype):
    check("Slice", counting(2, 5), *np.array([[-1], [np.iinfo(dtype).max], [1], [-2]], dtype))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_random_pads(check, rng, mode):
    for case in range(40):
        x = counting(*rng.integers(5, 8, rng.integers(1, 5)), dtype=TYPES[case % len(TYPES)])
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
        pads = rng.integers(-1, 3 if mode == "reflect" else 9, 2 * len(axes))
        check("Pad", x, pads, x.dtype.type(9), axes, mode=mode, oracle=onnx_reference)
        check("Pad", x, np.abs(pads), x.dtype.type(9), axes, mode=mode)


def test_random_gathers(check, rng):
    for case in range(50):
        x = random_tensor(rng)
        axis = int(rng.integers(x.ndim))
        length, index_type = x.shape[axis], [np.int32, np.int64][case % 2]
        indices = rng.integers(-length, length, rng.integers(1, 4, rng.integers(3)), index_type)
        check("Gather", x, indices, axis=axis - x.ndim, fed=1 + case % 2)

        shape = [rng.integers(1, 8 if i == axis else size + 1) for i, size in enumerate(x.shape)]
        check("GatherElements", x, rng.integers(-length, length, shape, index_type), axis=axis, fed=2)

        sizes = ints(*x.shape[axis : rng.integers(axis, x.ndim) + 1])
        tuples = rng.integers(-sizes, sizes, (*x.shape[:axis], 3, len(sizes)))
        check("GatherND", x, tuples, batch_dims=axis, fed=2)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_random_scatters(check, rng, reduction):
    for case in range(12):
        x = counting(*rng.integers(1, 6, rng.integers(1, 5)), dtype=[np.float32, np.int64][case % 2])
        axis = int(rng.integers(x.ndim))
        indices = rng.integers(-x.shape[axis], x.shape[axis], [rng.integers(1, size + 1) for size in x.shape])
        updates = rng.integers(-3, 9, indices.shape).astype(x.dtype)
        check("ScatterElements", x, indices, updates, axis=axis, reduction=reduction, fed=3)

        tuples = rng.integers(0, x.shape[: axis + 1], (4, axis + 1))
        updates = rng.integers(-3, 9, (4, *x.shape[axis + 1 :])).astype(x.dtype)
        check("ScatterND", x, tuples, updates, reduction=reduction, fed=3)


def test_random_rearrangements(check, rng):
    for case in range(30):
        x = random_tensor(rng, least=int(case % 5 > 0))
        axis = int(rng.integers(x.ndim))
        check("Transpose", x, perm=rng.permutation(x.ndim).tolist())
        check("Tile", x, rng.integers(1, 4, x.ndim))
        check("Expand", x, ints(2, *(3 if size == 1 else 1 for size in x.shape)))
        check("Concat", x, x.take([], axis), np.flip(x).copy(), axis=axis, fed=3)
        first = rng.integers(x.shape[axis] + 1)
        parts = ints(first, 0, x.shape[axis] - first)
        check("Split", x, parts, axis=axis, outputs=3, oracle=onnx_reference)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_keeps_ties_in_order(check, rng, largest):
    for case in range(20):
        x = rng.integers(-3, 3, rng.integers(1, 40, 3)).astype([np.float32, np.int64, np.float64][case % 3])
        k = rng.integers(x.shape[case % 2] + 1)
        check("TopK", x, ints(k), axis=case % 2, largest=largest, outputs=2)


def test_top_k_of_signed_zeros_and_infinities(check):
    check("TopK", floats(-0.0, -np.inf, 0.0, np.inf, -0.0, -1e-30), ints(6), outputs=2)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample_inside_and_outside(check, rng, mode, padding, align):
    options = {"mode": mode, "padding_mode": padding, "align_corners": align, "fed": 2, "tolerance": 1e-4}
    grid = rng.uniform(-3.5, 3.5, (2, 70, 61, 2)).astype(np.float32)
    grid[0, :20] = np.round(grid[0, :20] * 8) / 8  # on pixels, and halfway between them
    check("GridSample", random_array(2, 3, 4, 9), grid, **options)
    if mode != "cubic":
        grid = rng.uniform(-1.5, 1.5, (2, 3, 4, 5, 3)).astype(np.float32)
        check("GridSample", random_array(2, 3, 4, 5, 6), grid, **options)


def test_grid_sample_far_outside(load):
    grid = floats(np.nan, 0, np.inf, 0, -np.inf, 0, 3e38, 0).reshape(1, 1, 4, 2)
    for padding, expected in {"zeros": [0, 0, 0, 0], "border": [1, 3, 1, 3]}.items():
        model, inputs = one_node("GridSample", counting(1, 1, 1, 3), grid, padding_mode=padding, fed=2)
        assert load(model).run(inputs)["y0"].ravel().tolist() == expected


@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
def test_roi_align_of_any_box(check, rng, transform):
    boxes = rng.uniform(-12, 40, (40, 4)).astype(np.float32)
    boxes[:, 2:] = boxes[:, :2] + rng.choice([0, 0.4, 7.3, 90], (40, 2))
    for mode, ratio in itertools.product(["avg", "max"], [0, 1, 3]):
        options = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": transform}
        options |= {"output_height": 3, "output_width": 4, "spatial_scale": 0.5, "tolerance": 1e-4}
        check("RoiAlign", random_array(2, 3, 11, 14), boxes, rng.integers(2, size=40), fed=3, **options)


def test_ranges(check):
    check("Range", *floats(0, 1, 0.125), fed=3)
    check("Range", *ints(5, 5, 1), fed=3)
    check("Range", *np.array([9, -4, -3], np.int32), fed=3)


def test_a_range_over_all_of_int64(load):
    model, inputs = one_node("Range", *ints(INT64_MIN, INT64_MAX, INT64_MAX), fed=3)
    assert load(model).run(inputs)["y0"].tolist() == [INT64_MIN, -1, INT64_MAX - 1]


# ---- Bad operands ----

X = counting(2, 3, 4)
IMAGE = counting(1, 1, 2, 2)
REFUSALS = [
    ("Reshape", (X, ints(5, 5)), {}, "2x3x4 cannot be reshaped to 5x5$"),
    ("Reshape", (X, ints(-1, 5)), {}, r"2x3x4 cannot be reshaped to \?x5$"),
    ("Reshape", (X, ints(2, 6)), {}, "2x3x4 cannot be reshaped to 2x6$"),
    ("Reshape", (X, ints(-1, -1)), {}, "more than one -1"),
    ("Reshape", (X, ints(2**40, 2**40)), {}, "past the limit"),
    ("Squeeze", (X, ints(1)), {}, "axis 1 of 2x3x4"),
    ("Unsqueeze", (X, ints(0, 0)), {}, "given twice"),
    ("Unsqueeze", (X, ints(*range(6))), {}, "the limit is 8"),
    ("Dropout", (X, np.float32(0.5), np.True_), {}, "training_mode"),
    ("Transpose", (X,), {"perm": [0, 1, 1]}, "perm"),
    ("Concat", (X, counting(2, 4, 4)), {"axis": 0}, "2x3x4 and float32 2x4x4"),
    ("Split", (X, ints(INT64_MAX, INT64_MAX, 4)), {"outputs": 3}, "do not add up"),
    ("Slice", (X, ints(0), ints(1), ints(0), ints(0)), {}, "step"),
    ("Slice", (X, ints(0, 0), ints(1)), {}, "differ in length"),
    ("Expand", (X, ints(5)), {}, "2x3x4 and 5"),
    ("Tile", (X, ints(1, 1, INT64_MAX)), {}, "cannot be repeated"),
    ("Pad", (X, ints(0, 0, INT64_MAX, 0, 0, INT64_MAX)), {}, "past the limit"),
    ("Pad", (X, ints(0, 0, -5, 0, 0, 0)), {}, "crops more"),
    ("Pad", (X, ints(0, 0, -4, 0, 0, 1)), {"mode": "edge"}, "no elements"),
    ("Pad", (X, ints(0, 0, 0, 0, 0, 0)), {"mode": "mirror"}, "'mode'.*'mirror'"),
    ("DepthToSpace", (IMAGE,), {"blocksize": 2}, "1x1x2x2"),
    ("Col2Im", (X, ints(5, 5), ints(1, 3)), {}, "2x3x4"),
    ("Gather", (X, ints(0, -4)), {"axis": 1, "fed": 2}, "index -4 is out of range for axis 1 of 2x3x4"),
    ("GatherElements", (X, np.zeros((2, 4, 4), np.int64)), {}, "2x4x4"),
    ("GatherND", (X, ints(1, 3)), {"fed": 2}, "index 3 is out of range"),
    ("ScatterND", (X, ints(1), X), {}, "3x4, not 2x3x4"),
    ("ScatterElements", (floats(1), ints(INT64_MIN), floats(1)), {"fed": 3}, "out of range"),
    ("TopK", (X, ints(5)), {"outputs": 2}, "5 elements"),
    ("Range", floats(0, np.nan, 1), {"fed": 3}, "nan"),
    ("Range", ints(0, 5, 0), {"fed": 3}, "'delta' is 0"),
    ("Resize", (IMAGE, None, floats(1, 1, np.nan, 1)), {}, "nan"),
    ("Resize", (IMAGE, None, floats(1, 1, np.inf, 1)), {}, "inf"),
    ("Resize", (IMAGE, None, floats(2, 2)), {}, "2 entries for 4 axes"),
    ("Resize", (IMAGE, None, floats(1, 1, 2, 2), ints(1, 1, 4, 4)), {}, "exactly one"),
    ("GridSample", (IMAGE, counting(1, 2, 2, 3)), {}, "1x2x2x3"),
    ("RoiAlign", (IMAGE, floats(0, 0, 1, 1)[None], ints(1)), {}, "batch index 1"),
    ("RoiAlign", (IMAGE, floats(0, 0, 1e30, 1)[None], ints(0)), {}, "too long"),
    ("NonMaxSuppression", (X, X), {"fed": 2}, "2x3x4"),
]


@pytest.mark.parametrize(("op", "operands", "options", "message"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_bad_operands_are_refused(load, op, operands, options, message):
    model, inputs = one_node(op, *operands, **options)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")  # one past the limits would be refused first
    with pytest.raises(ingot.IngotError, match=f"subject.*{message}"):
        load(model).run(inputs)


@pytest.mark.parametrize("target", [ints(8, 20), ints(8, -1)], ids=["whole", "with -1"])
def test_a_reshape_to_a_fixed_batch_is_explained(tmp_path, target):
    node = make_node("Reshape", ["x", "target"], ["y"], name="flatten")
    onnx.save(make_model([node], {"x": ["batch", 5, 4]}, ["y"], {"target": target}), tmp_path / "m.onnx")
    with pytest.raises(ingot.InputError, match=r"'flatten'.*3x5x4.*fixed at 8.*export the model again"):
        ingot.load(tmp_path / "m.onnx", batch=[1, 8]).run({"x": counting(3, 5, 4)})
