"""The same file gives the same tensor in every command. NumPy says what that tensor is."""

import json
from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import random_array, save_model
from tests.support.int8 import save

X, Z = random_array(3, 3, 4, 6), random_array(1, 5, seed=1)
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 4, 6, 3), np.uint8)
PLANES = np.float32(PIXELS.transpose(0, 3, 1, 2))
IMAGE = [1, 3, 4, 6]
LARGE = np.array([[2**62 + 1, 7]])


@dataclass
class Case:
    inputs: dict  # of a model that returns them all
    stored: object  # an array, or a mapping of them
    expected: list
    options: dict = field(default_factory=dict)
    suffix: str = "npy"


CASES = {
    "as it is": Case({"x": IMAGE}, X[:1], [X[:1]]),
    "no batch axis": Case({"x": IMAGE}, X[0], [X[:1]]),
    "stacked": Case({"x": IMAGE}, X[:1, None], [X[:1]]),
    "fixed batch": Case({"x": X}, X, [X]),
    "free shape": Case({"x": ["h", "w"]}, X[0, 0], [X[0, 0]]),
    "nhwc": Case({"x": IMAGE}, X[:1].transpose(0, 2, 3, 1), [X[:1]]),
    "nchw": Case({"x": [1, 4, 6, 3]}, X[:1], [X[:1].transpose(0, 2, 3, 1)]),
    "float64": Case({"x": IMAGE}, np.float64(X[:1]), [X[:1]]),
    "large integers": Case({"x": LARGE}, np.uint64(LARGE), [LARGE]),
    "integers for booleans": Case({"x": np.zeros(2, bool)}, np.uint8([0, 1]), [np.array([False, True])]),
    "booleans for integers": Case({"x": LARGE}, np.array([[True, False]]), [np.int64([[1, 0]])]),
    "grey without its channel": Case({"x": [1, 4, 6]}, X[0, 0], [X[0, :1]], {"scale": 1}),
    "raw": Case({"x": IMAGE}, X[:1], [X[:1]], suffix="raw"),
    "raw float32": Case(
        {"x": np.zeros((1, 2), np.int8)}, np.float32([3, -4]), [np.int8([[3, -4]])], {}, "raw"
    ),
    "pixels": Case({"x": IMAGE}, PIXELS, [PLANES], {"scale": 1}),
    "planar pixels": Case({"x": IMAGE}, np.uint8(PLANES), [PLANES], {"scale": 1}),
    "frames": Case({"x": IMAGE}, PIXELS[0], [PLANES[:, ::-1]], {"scale": 1, "pixel_format": "bgr"}),
    "grey frames": Case(
        {"x": [1, 1, 4, 6]}, PIXELS[0, ..., :1], [PLANES[:, :1]], {"scale": 1, "pixel_format": "gray"}
    ),
    "keys": Case({"x": IMAGE, "z": Z}, {"z": Z, "x": X[:1]}, [X[:1], Z], suffix="npz"),
    "hailo's keys": Case(
        {"x": IMAGE, "z": Z}, {"n/input_layer10": Z, "n/input_layer2": X[:1]}, [X[:1], Z], suffix="npz"
    ),
    "split": Case({"x": X}, X, [X], {"split": "x:0"}),
    "split before a batch": Case({"x": X[:, None]}, X[:, None], [X[:, None]], {"split": "x:0"}),
    "split, by key": Case(
        {"x": X[None], "z": Z}, {"x": X[None], "z": Z}, [X[None], Z], {"split": "x:1"}, "npz"
    ),
}


def build(folder, inputs, **options):
    nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in inputs]
    model = save_model(folder / "m.onnx", nodes, inputs, [f"{name}_out" for name in inputs])
    ingot.build(model, folder / "m.ingot", effort=0, **options)
    return folder / "m.ingot"


def store(path, stored):
    stored.tofile(path) if path.suffix == ".raw" else save(path, stored)
    return path


def outputs_of_run(command, engine, *sources):
    command("run", engine, *sources, "--save", engine.with_name("out.npz"))
    with np.load(engine.with_name("out.npz")) as saved:
        return list(saved.values())


@pytest.mark.parametrize("name", CASES)
def test_every_command_reads_the_same_tensor(command, tmp_path, name):
    case = CASES[name]
    engine = build(tmp_path, case.inputs, **case.options)
    file = store(tmp_path / f"in.{case.suffix}", case.stored)
    expected = {f"{name}_out": array for name, array in zip(case.inputs, case.expected, strict=True)}
    reference = ["--reference", save(tmp_path / "expected.npz", expected), "--max-error", 1e-9]

    ways = [["--input", "--data", file]]
    if "split" not in case.options:  # a list names each part
        (tmp_path / "list.txt").write_text(" ".join([file.name] * len(case.inputs)))
        ways.append(["--input-list", "--data", tmp_path / "list.txt"])
    for run_flag, verify_flag, path in ways:
        for actual, wanted in zip(
            outputs_of_run(command, engine, run_flag, path), case.expected, strict=True
        ):
            np.testing.assert_array_equal(actual, wanted, strict=True)
        verified = command("verify", engine, verify_flag, path, *reference, "--json")
        assert json.loads(verified.stdout)["sample_count"] == 1

    [timed] = ingot.bench(engine, input=file, iterations=1, warmup=0, threads=1)
    if not {"split", "pixel_format"} & set(case.options):
        assert timed["input_shapes"] == [list(array.shape) for array in case.expected]


def test_a_free_batch_is_one_call_for_run_and_for_a_line_of_a_list(command, tmp_path):
    engine = build(tmp_path, {"x": ["n", 3, 4, 6]}, batch=[1, 1, 4])
    file = save(tmp_path / "x.npy", X.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(outputs_of_run(command, engine, file)[0], X, strict=True)
    (tmp_path / "list.txt").write_text("x.npy\nx.npy\n")
    command("run", engine, "--input-list", tmp_path / "list.txt", "--output-dir", tmp_path / "out")
    model = tmp_path / "m.onnx"
    assert (
        ingot.verify(engine, model, data=tmp_path / "list.txt", outputs=tmp_path / "out")["sample_count"] == 2
    )
    assert ingot.verify(engine, model, data=file)["sample_count"] == 3
    assert "wider range" in command("run", engine, save(file, np.tile(X, (2, 1, 1, 1))), status=1).stderr
    assert "not one sample" in command("run", engine, save(file, X[:, None]), status=1).stderr


def test_several_archives_may_each_hold_some_inputs(command, tmp_path):
    engine = build(tmp_path, {"x": IMAGE, "z": Z})
    files = [save(tmp_path / "z.npz", {"z": Z, "spare": Z}), save(tmp_path / "x.npz", {"x": X[:1]})]
    np.testing.assert_array_equal(outputs_of_run(command, engine, *files)[1], Z)
    assert "'spare' is not used" in command("run", engine, *files).stderr
    assert ingot.verify(engine, tmp_path / "m.onnx", data=files)["passed"]


def test_a_later_file_is_not_transposed_in_silence(command, tmp_path):
    engine = build(tmp_path, {"x": IMAGE})
    for number, array in enumerate([X[0], X[1].transpose(1, 2, 0), X[2].transpose(1, 2, 0)]):
        save(tmp_path / f"{number}.npy", array)
    (tmp_path / "list.txt").write_text("0.npy\n1.npy\n2.npy\n")
    for line in (["run", engine, "--input-list"], ["verify", engine, tmp_path / "m.onnx", "--data"]):
        [note] = command(*line, tmp_path / "list.txt").stderr.splitlines()
        assert "1.npy is transposed from NHWC" in note


GREY = {"x": [1, 1, 4, 6]}
REFUSALS = {
    "is uint8, but input 'x' takes float32": Case({"x": IMAGE}, np.uint8(PLANES), []),
    "is float32, but input 'x' takes int64": Case({"x": LARGE}, np.float32([[1, 2]]), []),
    "2, which does not fit in bool": Case({"x": np.zeros(2, bool)}, np.uint8([0, 2]), []),
    "0.5, which does not fit": Case({"x": np.zeros(2, np.int8)}, np.float32([1, 0.5]), [], suffix="raw"),
    "one colour picture or three grey ones": Case(GREY, np.uint8(PLANES[0]), [], {"scale": 1}),
    "4x6x3, which looks like rgb": Case(GREY, PIXELS[0], [], {"scale": 255, "pixel_format": "gray"}),
    "for the 3 parts of input 'x'": Case({"x": X}, X[:2], [], {"split": "x:0"}),
    "give an array for each part": Case({"x": [3, "n", 3, 4, 6]}, np.stack([X] * 3), [], {"split": "x:0"}),
    "does not say how it holds the parts": Case({"x": X}, X, [], {"split": "x:0"}, "raw"),
    "say which input": Case({"x": Z, "z": Z}, Z, [], suffix="raw"),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_every_command_refuses_the_same_files(command, tmp_path, words):
    case = REFUSALS[words]
    engine = build(tmp_path, case.inputs, **case.options)
    file = store(tmp_path / f"in.{case.suffix}", case.stored)
    for line in (
        ["run", engine, "--input"],
        ["bench", engine, "--input"],
        ["verify", engine, tmp_path / "m.onnx", "--data"],
    ):
        process = command(*line, file, status=None)
        assert process.returncode in {1, 2}
        assert words in process.stderr
