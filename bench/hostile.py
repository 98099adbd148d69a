"""Small files that ask for too much. Each function writes one and gives Ingot's arguments for it."""

import struct
import zipfile
import zlib
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Arguments = list[str | Path]
HEAD = '<ir_version: 8, opset_import: ["": 17, "local": 1]>'
PETABYTE = [1 << 24, 1 << 24]  # of float32


def parse(text: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(HEAD + text)


def build(folder: Path, model: onnx.ModelProto | bytes) -> Arguments:
    (folder / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return ["build", folder / "model.onnx", "-o", folder / "model.ingot"]


def adding(weight: TensorProto | None = None) -> onnx.ModelProto:
    model = parse("g (float[1] x) => (float y) { y = Add(x, w) }")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    model.graph.initializer.extend([weight] if weight else [])
    return model


def petabyte_weight(folder: Path) -> Arguments:
    return build(folder, adding(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=PETABYTE)))


def petabyte_sparse_weight(folder: Path) -> Arguments:
    model = adding()
    parts = numpy_helper.from_array(np.ones(1, np.float32), "w"), numpy_helper.from_array(np.array([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, PETABYTE))
    return build(folder, model)


def petabyte_input(folder: Path) -> Arguments:
    return build(folder, parse(f"g (float{PETABYTE} x) => (float{PETABYTE} y) {{ y = Relu(x) }}"))


def petabyte_activation(folder: Path) -> Arguments:
    text = "g (float[1,1] x) => (float y) <int64[2] s = {16777216, 16777216}>"
    return build(folder, parse(text + "{ t = Tile(x, s)  e = Exp(t)  y = ReduceSum<keepdims = 0>(e) }"))


def huge_constant(folder: Path) -> Arguments:
    text = "g (float x) => (float y) <int64[2] s = {1000000, 1000000}>"
    return build(
        folder, parse(text + "{ c = ConstantOfShape(s) m = ReduceSum<keepdims = 0>(c) y = Add(x, m) }")
    )


def doubling_constant(folder: Path) -> Arguments:
    body = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(44))
    return build(
        folder, parse(f"g (float x) => (float[n] y) <float[1] c0 = {{1}}> {{ {body} y = Add(x, c44) }}")
    )


def constant_that_explodes_late(folder: Path) -> Arguments:
    """The first two constants fit."""
    text = """g (float x) => (float[a,b] y) <float first = {0}, float last = {1e8}, float step = {1},
        int64[2] s = {1000, 1}> { r = Range(first, last, step) c = Sin(r) e = Expand(c, s) y = Add(x, e) }"""
    return build(folder, parse(text))


def field(number: int, contents: bytes) -> bytes:
    """Protocol Buffers' own library refuses to nest as deep as is needed here."""
    size, length = len(contents), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + contents


def deep_branches(folder: Path) -> Arguments:
    model = parse("g (bool x) => (bool y) { y = Not(x) }")
    graph = model.graph.SerializeToString()
    branch = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH).SerializeToString()
    node = helper.make_node("If", ["x"], ["y"]).SerializeToString()
    for _ in range(10_000):
        graph = field(1, node + field(5, branch + field(6, graph)))
    model.graph.ClearField("node")
    graph += model.graph.SerializeToString()
    model.ClearField("graph")
    return build(folder, model.SerializeToString() + field(7, graph))


def with_functions(folder: Path, bodies: list[str]) -> Arguments:
    head = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    functions = "".join(f"{head} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies))
    return build(folder, parse("g (float[1] x) => (float[1] y) { y = local.F0(x) }" + functions))


def recursive_function(folder: Path) -> Arguments:
    return with_functions(folder, ["y = local.F0(x)"])


def doubling_functions(folder: Path) -> Arguments:
    calls = [f"t = local.F{i}(x)  y = local.F{i}(t)" for i in range(1, 31)]
    return with_functions(folder, [*calls, "y = Relu(x)"])


def cycle(folder: Path) -> Arguments:
    return build(folder, parse("g (float[1] x) => (float[1] y) { t = Add(x, y)  y = Relu(t) }"))


def many_inputs(folder: Path) -> Arguments:
    inputs = ", ".join(f"float x{i}" for i in range(100_000))
    return build(folder, parse(f"g ({inputs}) => (float y) {{ y = Relu(x0) }}"))


def side_file_outside(folder: Path) -> Arguments:
    (folder / "inner").mkdir()
    (folder / "other").write_bytes(bytes(4))
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="../other")
    return build(folder / "inner", adding(weight))


# ---- Files for a harmless model ----


def run(folder: Path, *arguments: str | Path) -> Arguments:
    text = "g (float[N, 3, 4, 4] x) => (float[1,3] y) { p = GlobalAveragePool(x)  y = Flatten(p) }"
    return ["run", build(folder, parse(text))[1], "--task=classify", "--scale=255", *arguments]


def deflated_zeros(head: bytes, mebibytes: int) -> bytes:
    """After a full flush, the same bytes always deflate alike."""
    deflater = zlib.compressobj(9, wbits=-15)
    start = deflater.compress(head) + deflater.flush(zlib.Z_FULL_FLUSH)
    block = deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    return start + block * mebibytes + deflater.flush()


def png_bomb(folder: Path) -> Arguments:
    """40,000 pixels square, of one bit each."""
    chunks = [
        b"IHDR" + struct.pack(">IIB4x", 40_000, 40_000, 1),
        b"IDATx\xda" + deflated_zeros(b"", 191),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    (folder / "bomb.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return run(folder, folder / "bomb.png")


def jpeg_bomb(folder: Path) -> Arguments:
    """Progressive, so that the decoder would hold all coefficients itself."""
    frame = b"\xff\xc2" + struct.pack(">HBHHB3B", 11, 8, 65_000, 65_000, 1, 1, 0x11, 0)
    tables, scan = b"\xff\xdb\0\x43\0" + b"\1" * 64, b"\xff\xda\0\x08\1\1\0\0\0\0"
    (folder / "bomb.jpg").write_bytes(b"\xff\xd8" + tables + frame + scan + bytes(64) + b"\xff\xd9")
    return run(folder, folder / "bomb.jpg")


def npz_of_zeros(folder: Path, batch: int, mebibytes: int) -> Arguments:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({batch}, 3, 4, 4)}}".ljust(118).encode()
    with zipfile.ZipFile(folder / "bomb.npz", "w") as archive:
        archive.writestr("x.npy", deflated_zeros(b"\x93NUMPY\1\0v\0" + header, mebibytes))
    contents = bytearray((folder / "bomb.npz").read_bytes())
    for method in (
        8,
        contents.rindex(b"PK\1\2") + 10,
    ):  # it was stored as it is, and is now declared deflated
        struct.pack_into("<H", contents, method, zipfile.ZIP_DEFLATED)
        struct.pack_into("<I", contents, method + 14, 128 + (mebibytes << 20))
    (folder / "bomb.npz").write_bytes(contents)
    return run(folder, "--input", folder / "bomb.npz")


def npz_bomb(folder: Path) -> Arguments:
    return npz_of_zeros(folder, (3999 << 18) // 48, 3999)


def npz_bomb_behind_a_small_array(folder: Path) -> Arguments:
    return npz_of_zeros(folder, 1, 800)


def with_file(folder: Path, option: str, name: str, text: str) -> Arguments:
    (folder / name).write_text(text)
    return ["inspect", *run(folder, option, folder / name)[1:]]


def deep_json(folder: Path) -> Arguments:
    return with_file(folder, "--config", "deep.json", "[" * 1_000_000)


def deep_yaml(folder: Path) -> Arguments:
    return with_file(folder, "--names", "deep.yaml", "names: " + "[" * 1_000_000)


def yaml_aliases(folder: Path) -> Arguments:
    keys = [*(f"k{i}" for i in range(40)), "names"]
    lines = [f"{key}: &{key} [*{last}, *{last}]" for last, key in pairwise(keys)]
    return with_file(folder, "--names", "aliases.yaml", "\n".join(["k0: &k0 [a, b]", *lines]))


# Each with words that its refusal must have.
CASES: dict[Callable[[Path], Arguments], str] = {
    petabyte_weight: "'w'",
    petabyte_sparse_weight: "--max-memory",
    petabyte_input: "--max-memory",
    petabyte_activation: "--max-memory",
    huge_constant: "--max-memory",
    doubling_constant: "--max-memory",
    constant_that_explodes_late: "--max-memory",
    deep_branches: "more than 32 deep",
    recursive_function: "more than 32 deep",
    doubling_functions: "more than 1000000 nodes",
    cycle: "cycle",
    many_inputs: "more than 4096 inputs",
    side_file_outside: "outside the model's folder",
    png_bomb: "200 megapixels",
    jpeg_bomb: "200 megapixels",
    npz_bomb: "--max-memory",
    npz_bomb_behind_a_small_array: "bytes follow the array",
    deep_json: "depth",
    deep_yaml: "more than 32 deep",
    yaml_aliases: "aliases.yaml",
}
