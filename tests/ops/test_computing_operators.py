"""The operators that compute, where ONNX's conformance cases leave gaps: against ONNX Runtime or NumPy."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import ingot
import ingot.backend
from tests.support import make_model, onnx_runtime, random_array

INT64 = np.iinfo(np.int64)


def floats(*shape):
    return random_array(*shape, seed=[len(shape), *shape])


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def one_node(op, operands, outputs=1, **attributes):
    """A model whose first operand is its input and whose others are weights. None leaves one out."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    arrays = {name: np.asarray(operand) for name, operand in zip(names, operands, strict=True) if name}
    inputs = {"x0": arrays.pop("x0")}
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    return make_model([node], inputs, node.output, arrays, opset=23), inputs


def run(op, *operands, **attributes):
    return ingot.backend.run_model(*one_node(op, operands, **attributes))[0]


def check(op, *operands, **attributes):
    model, inputs = one_node(op, operands, **attributes)
    actual = ingot.backend.run_model(model, inputs)
    for name, expected in onnx_runtime(model)(inputs).items():
        if expected.dtype.kind == "f":
            floor = 2e-5 * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(actual[name], expected, rtol=1e-4, atol=floor, strict=True)
        else:
            np.testing.assert_array_equal(actual[name], expected, strict=True)


def random_window(seed):
    """A generator, the spatial sizes of an input, and the attributes of a window that fits in it."""
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    kernel = rng.integers(1, 5, rank)
    dilations = rng.integers(1, 3, rank)
    sizes = (kernel - 1) * dilations + 1 + rng.integers(0, (150, 20, 6)[rank - 1], rank)
    window = {"kernel_shape": kernel, "strides": rng.integers(1, 4, rank), "dilations": dilations}
    window["pads"] = rng.integers(0, np.tile(kernel, 2))
    return rng, sizes.tolist(), {name: values.tolist() for name, values in window.items()}


# ---- Convolution and pooling ----


@pytest.mark.parametrize("seed", range(24))
def test_convolutions_of_any_geometry(seed):
    rng, sizes, window = random_window(seed)
    group, inputs, filters = rng.integers(1, 6, 3).tolist()
    x, w = floats(2, group * inputs, *sizes), floats(group * filters, inputs, *window["kernel_shape"])
    check("Conv", x, w, floats(group * filters), group=group, **window)

    w = floats(group * inputs, filters, *window["kernel_shape"])
    extra = rng.integers(0, window["strides"]).tolist()
    check("ConvTranspose", x, w, floats(group * filters), group=group, output_padding=extra, **window)


@pytest.mark.parametrize("seed", range(12))
def test_integer_convolutions_are_exact(seed):
    _, sizes, window = random_window(seed)
    x, w = integers(np.uint8, 2, 6, *sizes), integers(np.uint8, 9, 2, *window["kernel_shape"])
    check("ConvInteger", x, w, np.uint8(100), np.uint8(131), group=3, **window)

    # With powers of two, no order of multiplying the scales decides a tie.
    x_operands = x, np.float32(2**-6), np.uint8(100)
    w_operands = w, np.arange(1, 10, dtype=np.float32) / 1024, np.uint8([131] * 9)
    bias = np.arange(-4000, 5000, 1000, np.int32)
    check("QLinearConv", *x_operands, *w_operands, np.float32(2**-5), np.uint8(120), bias, group=3, **window)


def test_the_largest_integer_products_do_not_saturate():
    x, w = np.full((1, 2049, 3, 3), 255, np.uint8), np.full((260, 2049, 1, 1), 127, np.int8)
    assert np.unique(run("ConvInteger", x, w)).tolist() == [255 * 127 * 2049]


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("strides", [(1, 1), (2, 3)])
def test_automatic_padding(auto_pad, strides):
    x, window = floats(1, 3, 9, 10), {"kernel_shape": (4, 3), "strides": strides, "auto_pad": auto_pad}
    check("Conv", x, floats(5, 3, 4, 3), **window)
    check("ConvTranspose", x, floats(3, 2, 4, 3), **window)
    check("MaxPool", x, **window)
    check("AveragePool", x, count_include_pad=1, **window)


@pytest.mark.parametrize("seed", range(24))
def test_pools_of_any_geometry(seed):
    _, sizes, window = random_window(seed)
    x, ceil_mode, flag = floats(2, 3, *sizes), seed % 2, seed // 2 % 2
    check("MaxPool", x, outputs=2, ceil_mode=ceil_mode, storage_order=flag, **window)
    if ceil_mode and flag:
        del window["dilations"]  # refused if such a window overhangs
    check("AveragePool", x, ceil_mode=ceil_mode, count_include_pad=flag, **window)


def test_ceil_mode_adds_no_window_that_starts_in_the_padding():
    x = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    pooled = run("MaxPool", x, kernel_shape=(2, 2), strides=(2, 2), pads=(1, 1, 1, 1), ceil_mode=1)
    assert pooled.tolist() == [[[[0, 2, 4], [10, 12, 14], [20, 22, 24]]]]


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool"])
def test_a_pool_a_little_larger_than_its_input(op):
    check(op, floats(2, 20, 2, 9), kernel_shape=(3, 2), strides=(3, 2))
    check(op, floats(1, 3, 4, 4), kernel_shape=(7, 7), strides=(7, 7), pads=(1, 0, 0, 1))
    with pytest.raises(ingot.InputError, match="does not fit"):
        run(op, floats(1, 3, 2, 9), kernel_shape=(3, 2))


def test_a_huge_window_costs_no_more_than_its_input():
    x = floats(1, 1, 4, 4)
    pooled = run("MaxPool", x, kernel_shape=(2**29, 2**29), auto_pad="SAME_UPPER")
    np.testing.assert_array_equal(pooled, np.full_like(x, x.max()))


def test_deformable_convolution_with_groups():
    x, w, offsets, mask = floats(2, 6, 9, 8), floats(9, 2, 3, 2), floats(2, 24, 5, 8), floats(2, 12, 5, 8)
    window = {"strides": (2, 1), "dilations": (1, 2), "pads": (1, 1, 1, 1)}
    check("DeformConv", x, w, 2 * offsets, floats(9), mask, group=3, offset_group=2, **window)


# ---- Matmuls ----


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((257, 65), (65, 129)),
        ((5,), (2, 5, 3)),
        ((2, 1, 3, 5), (4, 5, 1)),
        ((2, 3, 5), (5,)),
        ((3, 0), (0, 4)),
    ],
)
def test_matmuls(a, b):
    check("MatMul", floats(*a), floats(*b))


def test_integer_matmuls_with_a_zero_point_for_each_row_and_column():
    a, b = integers(np.uint8, 2, 70, 300), integers(np.int8, 300, 67)
    a_zero, b_zero = integers(np.uint8, 2, 70, 1), integers(np.int8, 67)
    expected = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    np.testing.assert_array_equal(run("MatMulInteger", a, b, a_zero, b_zero), expected, strict=True)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bmchw,bnmc->bmhwn", [(2, 3, 4, 5, 6), (2, 7, 3, 4)]),
        ("bqc, bchw -> bqhw", [(1, 5, 3), (1, 3, 20, 30)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij,jB,a", [(3, 3, 4), (4, 2), (5,)]),
        ("ij,->", [(3, 4), ()]),
    ],
)
def test_einsum(equation, shapes):
    operands = [floats(*shape).astype(np.float64) for shape in shapes]
    np.testing.assert_allclose(
        run("Einsum", *operands, equation=equation), np.einsum(equation, *operands), strict=True
    )


def test_attention_over_many_queries():
    q, k, v, mask = floats(2, 4, 70, 8), floats(2, 2, 130, 8), floats(2, 2, 130, 5), floats(2, 1, 70, 130)
    check("Attention", q, k, v, mask)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("flag", [0, 1])
def test_recurrent_layers_on_sequences_of_unequal_length(direction, flag):
    count = 2 if direction == "bidirectional" else 1
    x, lengths, state = floats(6, 3, 4), np.int32([6, 2, 0]), floats(count, 3, 5)
    options = {"hidden_size": 5, "direction": direction, "clip": 2.5}

    def weights(gates):
        return floats(count, gates * 5, 4), floats(count, gates * 5, 5), floats(count, gates * 10)

    check(
        "LSTM",
        x,
        *weights(4),
        lengths,
        state,
        -state,
        floats(count, 15),
        outputs=3,
        input_forget=flag,
        **options,
    )
    options |= {"activations": ["HardSigmoid", "LeakyRelu"] * count}
    options |= {"activation_alpha": [0.3, 0.1] * count, "activation_beta": [0.4] * count}
    check("GRU", x, *weights(3), lengths, state, outputs=2, linear_before_reset=flag, **options)


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_layers_as_exported(op, gates):
    weights = floats(2, gates * 19, 4), floats(2, gates * 19, 19) / 4, floats(2, gates * 38)
    options = {"outputs": 3} if op == "LSTM" else {"outputs": 2, "linear_before_reset": 1}
    check(
        op,
        floats(6, 3, 4),
        *weights,
        None,
        floats(2, 3, 19),
        hidden_size=19,
        direction="bidirectional",
        **options,
    )


# ---- Elements, reductions and normalization ----


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 3, 300), (3, 1)),
        ((4, 1, 5, 1), (3, 1, 2)),
        ((), (700,)),
        ((2, 0, 3), (3,)),
        ((2,) * 8, (2, 1) * 4),
    ],
)
def test_broadcasting(a, b):
    x, y = floats(*a), floats(*b)
    np.testing.assert_array_equal(run("Div", x, y), x / y, strict=True)
    np.testing.assert_array_equal(run("Where", x > 0, y, x), np.where(x > 0, y, x), strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers_stay_exact_and_wrap(dtype):
    a, b = integers(dtype, 3, 50), integers(dtype, 50) | dtype(1)
    functions = {"Add": np.add, "Mul": np.multiply, "Mod": np.mod, "Max": np.maximum, "Less": np.less}
    for op, function in functions.items():
        np.testing.assert_array_equal(run(op, a, b), function(a, b), strict=True)
    np.testing.assert_array_equal(run("Pow", a, dtype(3)), a * a * a, strict=True)
    np.testing.assert_array_equal(run("MatMul", a, b), a @ b, strict=True)
    np.testing.assert_array_equal(run("ReduceMin", a, [1], keepdims=0), a.min(1), strict=True)
    np.testing.assert_array_equal(run("ReduceSum", a, [0], keepdims=0), a.sum(0, dtype), strict=True)
    np.testing.assert_array_equal(run("CumSum", a, 1), a.cumsum(1, dtype), strict=True)
    np.testing.assert_array_equal(run("ArgMax", a, keepdims=0), a.argmax(0), strict=True)
    np.testing.assert_array_equal(run("Cast", a, to=TensorProto.DOUBLE), a.astype(np.float64), strict=True)


def test_integer_division_does_not_trap():
    a, b = [INT64.min, 7, -7], [-1, 0, 2]
    assert run("Div", a, b).tolist() == [INT64.min, 0, -3]
    assert run("Mod", a, b).tolist() == [0, 0, 1]
    assert run("Mod", a, b, fmod=1).tolist() == [0, 0, -1]


def test_activations_keep_their_limits_far_from_zero():
    x = np.float32([-1e4, 1e4])
    for op in ("Softplus", "Mish", "Gelu", "HardSwish"):
        assert run(op, x).tolist() == [0, 1e4]
    assert run("Softmax", x).tolist() == [0, 1]
    assert run("ReduceLogSumExp", x).tolist() == [1e4]


@pytest.mark.parametrize("op", ["ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceSumSquare"])
@pytest.mark.parametrize("axes", [[0], [-1], [0, 2], [1, 3], [1, 2]])
def test_reductions(op, axes):
    check(op, floats(2, 3, 4, 300), axes)


def test_normalizations():
    x, scale, bias = 3 + floats(2, 6, 17, 19), floats(6), -floats(6)
    check("BatchNormalization", x, scale, bias, scale, bias * bias)
    check("InstanceNormalization", x, scale, bias)
    check("GroupNormalization", x, scale, bias, num_groups=3)
    check("LayerNormalization", x, floats(17, 19), axis=2, outputs=3)
    check("LRN", x, size=5, alpha=0.5)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((), {}),
        ((7,), {}),
        ((300,), {"axis": -1}),
        ((2, 3, 300), {"block_size": 3}),
        ((2, 7, 5), {"block_size": 64, "axis": 2}),
    ],
)
def test_quantization_at_each_granularity(dtype, shape, options):
    scale, zero = np.abs(floats(*shape)) / 50, integers(dtype, *shape)
    check("QuantizeLinear", floats(2, 7, 300), scale, zero, **options)
    check("DequantizeLinear", integers(dtype, 2, 7, 300), scale, zero, **options)


# ---- Bad operands ----

IMAGE, FILTERS, MATRIX = floats(1, 4, 5, 5), floats(2, 4, 3, 3), floats(2, 3)
BYTES = integers(np.uint8, 2, 3)
HEADS, SEQUENCE = floats(1, 2, 3, 4), (floats(2, 1, 3), floats(1, 8, 3), floats(1, 8, 2))

REFUSALS = [
    ("Add", [MATRIX, floats(2)], {}, "2x3 and 2"),
    ("Add", [MATRIX, BYTES], {}, "float32 and uint8"),
    ("Sqrt", [BYTES], {}, "uint8"),
    ("Clip", [MATRIX, floats(3)], {}, "one element"),
    ("Gelu", [MATRIX], {"approximate": "fast"}, "fast"),
    ("Conv", [IMAGE, FILTERS], {"group": 2}, "1x4x5x5.*2x4x3x3"),
    ("Conv", [IMAGE, FILTERS], {"group": 0}, "group"),
    ("Conv", [IMAGE, FILTERS], {"strides": (0, 1)}, "strides"),
    ("Conv", [IMAGE, FILTERS], {"dilations": (3, 1)}, "1x4x5x5.*does not fit"),
    ("Conv", [IMAGE, FILTERS], {"dilations": (2**62, 1)}, "dilations"),
    ("Conv", [IMAGE, FILTERS], {"pads": (1, 1)}, "pads"),
    ("Conv", [IMAGE, FILTERS], {"pads": (2**30,) * 4}, "limit"),
    ("Conv", [IMAGE, FILTERS], {"kernel_shape": (2, 2)}, "kernel_shape"),
    ("Conv", [IMAGE, FILTERS, floats(3)], {}, "shape 3"),
    ("ConvTranspose", [IMAGE, FILTERS], {}, "1x4x5x5.*2x4x3x3"),
    ("ConvTranspose", [IMAGE, floats(4, 1, 1, 1)], {"pads": (3,) * 4}, "pads"),
    ("DeformConv", [IMAGE, FILTERS, floats(1, 9, 3, 3)], {}, "1x18x3x3"),
    ("MaxPool", [IMAGE], {}, "kernel_shape"),
    ("MaxPool", [IMAGE], {"kernel_shape": (2, 2), "pads": (2,) * 4}, "pads"),
    ("MaxUnpool", [floats(1, 1, 1), [[[2]]]], {"kernel_shape": (2,)}, "index 2"),
    ("MatMul", [MATRIX, MATRIX], {}, "2x3 and 2x3"),
    ("MatMulInteger", [BYTES, BYTES.T, BYTES[0]], {}, "shape 3"),
    ("Gemm", [MATRIX, MATRIX, floats(3)], {"transB": 1}, "2x2"),
    ("Einsum", [MATRIX, MATRIX], {"equation": "ij,jk"}, "2x3"),
    ("Einsum", [MATRIX], {"equation": "ij->ik"}, "ij->ik"),
    ("Einsum", [MATRIX], {"equation": "ij,jk"}, "one term"),
    ("Einsum", [floats(2000)] * 5, {"equation": "a,b,c,d,e->"}, "limit"),
    ("ReduceSum", [MATRIX, [2]], {}, "axis 2"),
    ("CumSum", [MATRIX, 5], {}, "axis 5"),
    ("GroupNormalization", [IMAGE, floats(4), floats(4)], {"num_groups": 3}, "num_groups"),
    ("InstanceNormalization", [IMAGE, floats(4), floats(3)], {}, "shape 3"),
    ("LayerNormalization", [MATRIX, floats(2)], {}, "2x3"),
    ("QuantizeLinear", [MATRIX, floats(2)], {}, "shape 2"),
    ("Attention", [HEADS, HEADS, floats(1, 2, 5, 4)], {}, "1x2x5x4"),
    ("Attention", [HEADS, HEADS, HEADS, floats(3, 4)], {}, "3x4"),
    ("RotaryEmbedding", [HEADS, floats(5, 2), floats(5, 2), [[0, 1, 5]]], {}, "position 5"),
    ("LSTM", [*SEQUENCE, None, np.int32([3])], {"hidden_size": 2}, "sequence_lens"),
    ("GRU", SEQUENCE, {"hidden_size": 2}, "1x6x3"),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "reason"), REFUSALS)
def test_bad_operands_are_refused_with_the_reason(op, operands, attributes, reason):
    node = helper.make_node(
        op, ["" if x is None else f"x{i}" for i, x in enumerate(operands)], ["y"], **attributes
    )
    with pytest.raises(ingot.IngotError, match=f"{op}.*{reason}"):
        ingot.backend.run_node(node, [x for x in operands if x is not None], opset_version=23)


def test_float64_is_rounded_to_float16_once():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = np.append((halves[:-1] + halves[1:]) / 2, 65520)
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-300, 1e300, np.inf]])
    x = np.concatenate([x, -x])
    with np.errstate(over="ignore"):
        assert run("Cast", x, to=TensorProto.FLOAT16).tobytes() == x.astype(np.float16).tobytes()
