"""Reading ONNX: old opsets, functions, subgraphs, side files and bad files, against ONNX Runtime."""

import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

import ingot
from tests.support import assert_matches, make_model, onnx_runtime, random_array
from tests.support.onnx_forms import (
    NESTED_IF,
    OLD_FORMS,
    STATISTICS,
    X,
    floats,
    function,
    one_node,
    parse,
)


def stored_model(engine, folder):
    """Unpacks an engine's model as docs/engine-format.md describes, and returns its path."""
    data = engine.read_bytes()
    folder.mkdir(exist_ok=True)
    for i in range(struct.unpack_from("<I", data, 12)[0]):
        name, _, offset, size, _ = struct.unpack_from("<12sIQQQ", data, 40 + 40 * i)
        (folder / name.rstrip(b"\0").decode()).write_bytes(data[offset : offset + size])
    return (folder / "model").rename(folder / "model.onnx")


def runner_for_stored(path):
    model = onnx.load(path)
    if all(each.op_type != "RoiAlign" for each in model.graph.node):
        return onnx_runtime(path)
    evaluator = ReferenceEvaluator(model)  # ONNX Runtime has no RoiAlign after opset 21
    return lambda inputs: dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


@pytest.fixture
def build(tmp_path):
    """Builds an engine from a model or its path."""

    def run(model):
        if isinstance(model, onnx.ModelProto):
            (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
            model = tmp_path / "m.onnx"
        ingot.build(model, tmp_path / "m.ingot", effort=0)
        return tmp_path / "m.ingot"

    return run


@pytest.fixture
def check(build, tmp_path):
    """The engine, and ONNX Runtime on the model stored in it, give what ONNX Runtime gives for the source."""

    def run(model, *inputs, oracle=None):
        expected = list(map(onnx_runtime(oracle or model), inputs))
        path = build(model)
        with ingot.load(path, threads=1) as engine:
            actual = [engine.run(one) for one in inputs]
        assert list(actual[0]) == list(expected[0])
        assert_matches(actual, expected)
        stored = stored_model(path, tmp_path / "stored")
        onnx.checker.check_model(stored, full_check=True)
        assert_matches(list(map(runner_for_stored(stored), inputs)), expected)

    return run


# ---- Old opsets ----


@pytest.mark.parametrize(("op", "opset", "constants", "attributes"), OLD_FORMS)
def test_old_forms(check, op, opset, constants, attributes):
    check(one_node(op, opset, *constants, **attributes), {"x": X})


@pytest.mark.parametrize("attributes", [{}, {"axes": [2]}])
def test_old_squeeze(check, attributes):
    x = random_array(1, 3, 1, 2)
    check(one_node("Squeeze", 11, x=x, **attributes), {"x": x})


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_old_float_attributes_take_the_type_of_the_data(check, dtype):
    x = X.astype(dtype)
    check(one_node("Pad", 10, x=x, pads=[0, 0, 1, 2, 0, 0, 2, 0], value=1.5), {"x": x})
    newer = one_node("Clip", 13, dtype(-0.5), dtype(0.25), x=x)
    check(one_node("Clip", 10, x=x, min=-0.5, max=0.25), {"x": x}, oracle=newer)


def test_old_resize_with_scales_that_are_computed(check):
    text = """g (float[2,4,5,6] x) => (float[?,?,?,?] y) <float[4] inverse = {1, 1, 1.5, 0.6}> {
        scales = Reciprocal(inverse)
        y = Resize(x, scales) }"""
    check(parse(text, 10), {"x": X})


def test_old_training_mode_is_refused(build):
    with pytest.raises(ingot.UnsupportedError, match=r"BatchNormalization.*training mode"):
        build(one_node("BatchNormalization", 9, *STATISTICS, outputs=5))


def test_onnx_runtimes_own_names_for_standard_operators(check):
    text = """g (float[2,4,5,6] x) => (float[2,4,5,6] y) <float s = {0.03125}, uint8 z = {128}> {
        q = com.microsoft.QuantizeLinear(x, s, z)
        d = com.microsoft.DequantizeLinear(q, s, z)
        y = com.microsoft.Gelu(d) }"""
    model = parse(text, 12)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    check(model, {"x": X})


def test_an_unknown_ir_version_runs_and_an_unknown_opset_is_refused(check):
    known, model = (one_node("ReduceMean", 18, np.array([2, 3])) for _ in range(2))
    model.ir_version = 99
    check(model, {"x": X}, oracle=known)
    model.opset_import[0].version = 99
    with pytest.raises(ingot.UnsupportedError, match=r"opset 99 is newer.*opset_version=\d+ or less"):
        check(model, {"x": X}, oracle=known)


@pytest.mark.parametrize(
    ("op", "attributes", "opset"),
    [("Flatten", {}, 24), ("SpaceToDepth", {"blocksize": 2, "mode": "CRD"}, 28)],
)
def test_only_an_operator_that_needs_it_raises_the_stored_opset(build, tmp_path, op, attributes, opset):
    stored = stored_model(
        build(one_node(op, 29, x=random_array(1, 2, 4, 4), **attributes)), tmp_path / "stored"
    )
    onnx.checker.check_model(stored, full_check=True)
    assert onnx.load(stored).opset_import[0].version == opset


# ---- Tensors, inputs and outputs ----


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_every_way_to_store_numbers(check, dtype, raw):
    array = np.array([[0, 1, -2], [100, -128, 30000]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    model = make_model([node("Concat", ["x", "w"], ["y"], axis=0)], {"x": array}, ["y"], {"w": array})
    model.graph.initializer[0].CopyFrom(
        helper.make_tensor("w", code, array.shape, array.tobytes() if raw else array, raw=raw)
    )
    check(model, {"x": array})


def test_constant_nodes(check):
    text = """g (float[2] x) => (float[2] y, int64[2] n) {
        a = Constant<value_float = 1.5>()
        b = Constant<value_floats = [2.0, 3.0]>()
        c = Constant<value = float[2] {4, 5}>()
        i = Constant<value_int = -7>()
        j = Constant<value_ints = [8, 9]>()
        y = Sum(x, a, b, c)
        n = Add(i, j) }"""
    check(parse(text), {"x": floats(1, 2)})


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(check, indices):
    x = random_array(2, 3)
    dense, sparse = (one_node("Add", 18, floats([0, 7, 0], [0, 0, 8]), x=x) for _ in range(2))
    parts = numpy_helper.from_array(floats(7, 8), "c0"), numpy_helper.from_array(np.array(indices))
    del sparse.graph.initializer[:]
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    check(sparse, {"x": x}, oracle=dense)


def test_initializers_listed_as_inputs_are_constants(check):
    model = parse("g (float[2] w, float[2] x) => (float[2] y) <float[2] w = {3, 4}> { y = Mul(x, w) }")
    check(model, {"x": floats(1, 2)})


@pytest.mark.parametrize("size", [-1, 0])
def test_sizes_that_exporters_write_for_free(check, size):
    free, model = (parse("g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }") for _ in range(2))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = size
    check(model, {"x": random_array(1, 3)}, {"x": random_array(5, 3)}, oracle=free)


def test_outputs_keep_their_names_order_types_and_shapes(check):
    text = """g (float[2,3] x) => (int64[2,1] "30", float[2,3] "4", bool[2,3] "100", float16[2,3] "2",
                                   float[2,3] x, float[2] w, float[2,3] same) <float[2] w = {3, 4}> {
        "4" = Relu(x)
        "2" = Cast<to = 10>("4")
        "100" = Greater("4", x)
        "30" = ArgMax<axis = 1>(x)
        same = Identity("4") }"""
    check(parse(text), {"x": random_array(2, 3)})


def test_unsorted_nodes_and_trailing_empty_operands(check):
    text = """g (float[2,4,5,6] x) => (float[2,4,4,5] y) {
        y = Mul(b, k)
        b = MaxPool<kernel_shape = [2, 2]>(a)
        a = Clip(x, k)
        k = Constant<value_float = 0.5>() }"""
    plain, model = parse(text), parse(text)
    model.graph.node[1].output.append("")
    model.graph.node[2].input.append("")
    check(model, {"x": X}, oracle=plain)


def test_attention_block_with_five_dimensions_and_a_constant_token(check):
    text = """g (float[2,3,8] x) => (float[2,4,8] y)
        <int64[3] batch = {2, 1, 8}, int64[5] heads = {2, 4, 3, 2, 4}, int64[3] merged = {2, 4, 8},
         int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
        tokens = Expand(token, batch)
        all = Concat<axis = 1>(tokens, x)
        projected = MatMul(all, w)
        split = Reshape(projected, heads)
        qkv = Transpose<perm = [2, 0, 3, 1, 4]>(split)
        q = Gather(qkv, zero)  k = Gather(qkv, one)  v = Gather(qkv, two)
        kt = Transpose<perm = [0, 1, 3, 2]>(k)
        scores = MatMul(q, kt)
        weights = Softmax<axis = 3>(scores)
        mixed = MatMul(weights, v)
        ordered = Transpose<perm = [0, 2, 1, 3]>(mixed)
        flat = Reshape(ordered, merged)
        y = Erf(flat) }"""
    model = parse(text, 12)
    for name, array in {"token": random_array(1, 1, 8), "w": random_array(8, 24, seed=1) / 4}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    check(model, {"x": random_array(2, 3, 8, seed=2)})


# ---- Functions and subgraphs ----

VECTOR = {"x": random_array(6)}
FLAGS = [VECTOR | {"a": np.array(a), "b": np.array(b)} for a in (False, True) for b in (False, True)]


def test_functions_with_attributes_defaults_and_optional_inputs(check):
    text = "g (float[6] x) => (float[6] y) <float top = {0.1}> {"
    text += "t = local.Outer<slope = 0.5>(x, top)  u = local.Outer(x)  y = Sub(t, u) }"
    text += function(
        "Outer <slope> (x, top) => (y) { t = local.Inner<leak: float = @slope>(x)  y = Clip(t, , top) }"
    )
    text += function("""Inner <leak: float = 0.25> (x) => (y) {
        k = Constant<value_float: float = @leak>()
        t = LeakyRelu<alpha: float = @leak>(x)
        y = Mul(t, k) }""")
    spelled_out = """g (float[6] x) => (float[6] y)
        <float top = {0.1}, float half = {0.5}, float quarter = {0.25}> {
        a = LeakyRelu<alpha = 0.5>(x)  b = Mul(a, half)  t = Clip(b, , top)
        c = LeakyRelu<alpha = 0.25>(x)  u = Mul(c, quarter)
        y = Sub(t, u) }"""
    check(parse(text), VECTOR, oracle=parse(spelled_out))


def test_a_function_has_its_own_opset(check):
    text = "g (float[2,4,5,6] x) => (float[2,4,5,6] y) { y = local.Old(x) }"
    text += function("Old (x) => (y0) { y0 = Softmax(x) }", opset=11)
    oracle = parse("g (float[2,4,5,6] x) => (float[2,4,5,6] y) { y = Softmax(x) }", 11)
    check(parse(text), {"x": X}, oracle=oracle)


def test_a_function_returns_its_input_a_constant_and_one_value_twice(check):
    head = "g (float[6] x) => (float[6] a, float b, float[6] c, float[6] d, float[6] e)"
    text = head + "{ a, b, c, d, e = local.Many(x) }"
    text += function(
        "Many (x) => (x, k, r, r, s) { k = Constant<value_float = 2.0>()  r = Relu(x)  s = Neg(r) }"
    )
    oracle = (
        head + "{ a = Identity(x)  b = Constant<value_float = 2.0>()  c = Relu(x)  d = Relu(x)  e = Neg(c) }"
    )
    check(parse(text), VECTOR, oracle=parse(oracle))


def test_overloads_are_told_apart(check):
    text = "g (float[6] x) => (float[6] y) { t = local.F(x)  y = local.F(t) }"
    model = parse(text + function("F (x) => (y) { y = Relu(x) }") + function("F (x) => (y) { y = Neg(x) }"))
    model.functions[1].overload = model.graph.node[1].overload = "other"
    check(model, VECTOR)


def test_branches_read_values_from_any_enclosing_graph(check):
    head = "g (float[6] x, bool a, bool b) => (float[6] y)"
    oracle = parse(f"{head} {{ late = Sin(x)  {NESTED_IF} }}")
    check(parse(f"{head} {{ {NESTED_IF}  late = Sin(x) }}"), *FLAGS, oracle=oracle)


def test_branches_inside_a_function_inside_a_branch(check):
    text = """g (float[6] x, bool a, bool b) => (float[6] y) {
        y = If(b) <then_branch = p () => (float[6] r) { r = local.Choose(x, a, b) },
                   else_branch = q () => (float[6] r) { s = Cos(x)  r = local.Choose(s, a, a) }> }"""
    check(parse(text + function(f"Choose (x, a, b) => (y) {{ late = Sin(x)  {NESTED_IF} }}")), *FLAGS)


def test_calls_nest_up_to_the_limit(check, build):
    def chain(depth):
        text = "g (float[6] x) => (float[6] y) { t = local.F16(x)  y = local.F1(t) }"
        text += "".join(function(f"F{i} (x) => (y) {{ y = local.F{i + 1}(x) }}") for i in range(1, depth))
        return parse(text + function(f"F{depth} (x) => (y) {{ y = Sin(x) }}"))

    check(chain(32), VECTOR, oracle=parse("g (float[6] x) => (float[6] y) { t = Sin(x)  y = Sin(t) }"))
    with pytest.raises(ingot.UnsupportedError, match="more than 32 deep"):
        build(chain(33))


def test_functions_that_never_end_are_refused(build):
    text = "g (float[6] x) => (float[6] y) { y = local.F0(x) }"
    with pytest.raises(ingot.UnsupportedError, match="more than 32 deep"):
        build(parse(text + function("F0 (x) => (y) { y = local.F0(x) }")))
    for i in range(30):
        text += function(f"F{i} (x) => (y) {{ t = local.F{i + 1}(x)  y = local.F{i + 1}(t) }}")
    with pytest.raises(ingot.UnsupportedError, match="more than 1000000 nodes"):
        build(parse(text + function("F30 (x) => (y) { y = Relu(x) }")))


# ---- Side files ----

WEIGHTS = random_array(2, 4, 5, 6, seed=1)
INLINE = one_node("Mul", 18, WEIGHTS)


def save_with_side_file(path, location, offset=0):
    model = one_node("Mul", 18, WEIGHTS)
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=str(location))
    weight.external_data.add(key="offset", value=str(offset))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("offset", [0, 3])
def test_a_side_file_is_found_from_any_folder(check, tmp_path, monkeypatch, offset):
    path = save_with_side_file(tmp_path / "model/m.onnx", "data/w.bin", offset)
    (tmp_path / "model/data").mkdir()
    (tmp_path / "model/data/w.bin").write_bytes(b"\xff" * offset + WEIGHTS.tobytes())
    for folder in (tmp_path, path.parent, path.parent / "data"):
        monkeypatch.chdir(folder)
        check(os.path.relpath(path), {"x": X}, oracle=INLINE)


def test_a_hub_cache_links_both_files_to_blobs(check, tmp_path):
    save_with_side_file(tmp_path / "blobs/aa", "m.onnx_data")
    (tmp_path / "blobs/bb").write_bytes(WEIGHTS.tobytes())
    snapshot = tmp_path / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "m.onnx").symlink_to("../../../blobs/aa")
    (snapshot / "m.onnx_data").symlink_to("../../../blobs/bb")
    check(snapshot / "m.onnx", {"x": X}, oracle=INLINE)


def test_a_missing_or_short_side_file_is_named_with_the_sizes(build, tmp_path):
    path = save_with_side_file(tmp_path / "m.onnx", "w.bin")
    with pytest.raises(ingot.IngotError, match=r"w\.bin.*960 bytes"):
        build(path)
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes()[:-1])
    with pytest.raises(ingot.FileFormatError, match=r"w\.bin is too short.*959 bytes.*960"):
        build(path)
    with pytest.raises(ingot.FileFormatError, match="too short"):
        build(save_with_side_file(path, "w.bin", 2**64 - 1))


def test_a_side_file_must_be_a_file_in_the_models_folder(build, tmp_path):
    outside, path = tmp_path / "model.bin", tmp_path / "model/m.onnx"
    outside.write_bytes(WEIGHTS.tobytes())
    path.parent.mkdir()
    (path.parent / "link").symlink_to(outside)
    (path.parent / "up").symlink_to("..")
    for location in ("../model.bin", "./a/../../model.bin", outside, "link", "up/model.bin"):
        with pytest.raises(ingot.FileFormatError, match="outside the model's folder"):
            build(save_with_side_file(path, location))
    os.mkfifo(path.parent / "pipe")
    with pytest.raises(ingot.FileFormatError, match="not a regular file"):
        build(save_with_side_file(path, "pipe"))


# ---- Refusals ----


def test_all_unsupported_nodes_are_listed_at_once(build):
    text = """g (float[6] x, bool a) => (float[6] y) {
        ["first"] p = Det(x)
        ["second"] q = Det(p)
        ["odd"] r = Relu<novel = 1>(q)
        ["narrow"] s = Cast<to = 16>(r)
        ["internal"] t = ingot.FusedConv(s, s)
        y = If(a) <then_branch = u () => (float[6] v) { ["hidden"] v = local.Plugin(t) },
                   else_branch = u () => (float[6] v) { v = Relu(t) }> }"""
    with pytest.raises(ingot.UnsupportedError) as raised:
        build(parse(text))
    for words in (
        "m.onnx: 6 nodes are not supported",
        "Det (2 nodes: 'first', 'second')",
        "Relu (1 node: 'odd'): the attribute 'novel'",
        "Cast (1 node: 'narrow'): the element type bfloat16",
        "ingot.FusedConv (1 node: 'internal')",
        "local.Plugin (1 node: 'hidden')",
    ):
        assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }", "input 'x'.*bfloat16"),
        ("(seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }", "input 'x'.*sequence"),
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", "SequenceConstruct"),
        ('(float[2] x) => (float y) <string w = {"1"}> { y = Cast<to = 1>(w) }', "initializer 'w'.*string"),
        ("(float[1,1,1,1,1,1,1,1,1] x) => (float y) { y = Relu(x) }", "9 dimensions; the limit is 8"),
    ],
)
def test_unsupported_types_are_named(build, text, words):
    with pytest.raises(ingot.UnsupportedError, match=words):
        build(parse("g " + text))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{ t = Add(x, y)  y = Relu(t) }", "cycle"),
        ("{ y = Relu(x)  y = Neg(x) }", "'y' is defined twice"),
        ("{ y = Add(x, typo) }", "nothing defines the tensor 'typo'"),
        ("{ t = Relu(x) }", "nothing defines the tensor 'y'"),
        ("{ y = Add(x) }", "input 1 is missing"),
        ("<float[3] w = {1, 2}> { y = Add(x, w) }", "initializer 'w': it has 2 elements"),
        ("{ y = If(x) <then_branch = b () => (float[2] t) { t = Neg(x) }> }", "no else_branch"),
    ],
)
def test_malformed_graphs_are_explained(build, body, words):
    with pytest.raises(ingot.FileFormatError, match=words):
        build(parse("g (float[2] x) => (float[2] y) " + body))


def zip_archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    return stream.getvalue()


def with_length(layout, header):
    text = json.dumps(header).encode()
    return struct.pack(layout, len(text)) + text + bytes(16)


STRANGERS = {
    "empty": b"",
    "PyTorch checkpoint": zip_archive(),
    "pickle": pickle.dumps({"weights": [1.0]}, protocol=2),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html><body>Not Found</body></html>",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(32),
    "an image": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
    "safetensors": with_length("<Q", {"w": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}}),
    "TensorRT plan": b"ftrt" + bytes(32),
    "Ultralytics": with_length("<I", {"task": "detect"}),
    "cut off": INLINE.SerializeToString()[:500],
}


@pytest.mark.parametrize("words", STRANGERS)
def test_a_file_that_is_no_model_is_told_what_it_is(build, tmp_path, words):
    (tmp_path / "m.onnx").write_bytes(STRANGERS[words])
    with pytest.raises(ingot.FileFormatError, match=rf"m\.onnx: .*{words}"):
        build(tmp_path / "m.onnx")
