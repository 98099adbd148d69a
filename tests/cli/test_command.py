"""The command as a whole: help, usage errors, bad files, config files, signals and the terminal."""

import ctypes
import json
import os
import pty
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.support import COMMANDS, ROOT, flags_of, random_array, save_model


@pytest.fixture
def model(tmp_path):
    nodes = [make_node("Conv", ["x", "w"], ["c"], pads=[1] * 4), make_node("Relu", ["c"], ["y"])]
    weights = {"w": random_array(16, 16, 3, 3)}
    return save_model(tmp_path / "m.onnx", nodes, {"x": ["batch", 16, 12, 12]}, ["y"], weights)


@pytest.fixture
def engine(command, model, tmp_path):
    command("build", model, "-o", tmp_path / "m.ingot", "--effort", 0)
    return tmp_path / "m.ingot"


def report(command, *arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def start(*arguments, **options):
    return subprocess.Popen([Path(os.environ["INGOT_COMMAND"]).resolve(), *map(str, arguments)], **options)


# ---- Help and usage ----


def test_overview_and_version(command):
    assert all(name in command("--help").stdout for name in COMMANDS)
    assert command("--version").stdout == f"ingot {report(command, 'doctor')['version']}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_and_the_manual_has_every_option(command, name):
    text = command(name, "--help").stdout
    assert text == command("help", name).stdout
    assert f"Examples:\n  ingot {name}" in text
    assert max(map(len, text.splitlines())) <= 100
    flags = flags_of(text)
    assert "--json" in flags
    assert flags <= set(re.findall(r"--[\w-]+", (ROOT / "docs/command.md").read_text()))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("bild", "no command 'bild'"),
        ("build", "name the model"),
        ("build m.onnx extra", "one argument too many"),
        ("build m.onnx --efort 1", "did you mean --effort"),
        ("build m.onnx --timing_cache=c", "did you mean --timing-cache"),
        ("build m.onnx --conf 0.5", "another command"),
        ("build m.onnx --effort", "missing argument"),
        ("build m.onnx --effort 4", "from 0 to 3"),
        ("build m.onnx --threads 1.5", "whole number"),
        ("build m.onnx --workspace 3Q", "512K"),
        ("build m.onnx --device tpu", "takes cpu"),
        ("build m.onnx --precision fp64", "takes fp32"),
        ("build m.onnx --tactics=-nonesuch", "nonesuch"),
        ("build m.onnx --shape 1xx3", "1x3x640x640"),
        ("build m.onnx --std 0", "above 0"),
        ("build m.onnx -o m.onnx", "would replace"),
        ("run m.onnx", "name images"),
        ("run m.onnx a.png --conf nan", "from 0 to 1"),
        ("run m.onnx a.png --input x.npy", "not both"),
        ("run m.ingot a.png --mean 0.5", "already built"),
        ("run m.ingot x.npy --batch 2", "already built"),
        ("bench", "name the engine"),
    ],
)
def test_wrong_usage(command, engine, line, message):
    process = command(*line.split(), status=2, cwd=engine.parent)
    assert message in process.stderr
    assert (process.stdout, process.stderr.count("\n")) == ("", 1)


# ---- Bad files ----


@pytest.mark.parametrize("fault", ["missing", "cut", "text", "operator", "shape", "memory"])
def test_a_failed_build_leaves_the_output_alone(command, model, engine, fault):
    before, options = engine.read_bytes(), []
    if fault == "missing":
        model.unlink()
    elif fault == "cut":
        model.write_bytes(model.read_bytes()[:2000])
    elif fault == "text":
        model.write_text("<!DOCTYPE html><html></html>")
    elif fault == "operator":
        proto = onnx.load(model)
        proto.graph.node[1].op_type = "Frobnicate"
        onnx.save(proto, model)
    else:
        options = {"shape": ["--shape", "1x16x13x12"], "memory": ["--max-memory", "1M", "--batch", 4096]}[
            fault
        ]
    process = command("build", model, "-o", engine, *options, status=1)
    assert "m.onnx" in process.stderr
    assert process.stdout == ""
    assert engine.read_bytes() == before
    assert {path.name for path in engine.parent.iterdir()} <= {"m.onnx", "m.ingot"}


def test_the_output_is_checked_before_the_model_is_read(command, model, tmp_path):
    assert "folder" in command("build", "absent.onnx", "-o", tmp_path, status=1).stderr
    assert "cannot write" in command("build", "absent.onnx", "-o", model / "e.ingot", status=1).stderr
    (tmp_path / "link.ingot").symlink_to(model)
    assert "would replace" in command("build", model, "-o", tmp_path / "link.ingot", status=2).stderr


def test_default_output_and_new_folders(command, model, tmp_path):
    assert report(command, "build", model, "--effort", 0, cwd=tmp_path)["engine"] == "m.ingot"
    command("build", model, "--effort", 0, "-o", "a/b/no-extension", cwd=tmp_path)
    assert (tmp_path / "a/b/no-extension").read_bytes() == (tmp_path / "m.ingot").read_bytes()
    assert report(command, "inspect", tmp_path / "a/b/no-extension")["outputs"][0]["name"] == "y"


@pytest.mark.parametrize("tool", ["inspect", "bench"])
@pytest.mark.parametrize("damage", ["empty", "cut", "first byte", "middle byte"])
def test_damaged_engines(command, engine, tool, damage):
    content = bytearray(engine.read_bytes())
    if damage.endswith("byte"):
        content[0 if damage == "first byte" else len(content) // 2] ^= 1
    else:
        del content[0 if damage == "empty" else -1 :]
    engine.write_bytes(content)
    process = command(tool, engine, status=1)
    assert "m.ingot" in process.stderr
    assert (process.stdout, process.stderr.count("\n")) == ("", 1)


def test_hostile_names_stay_text(command, tmp_path):
    """Both the file's name and the names within it hold an escape sequence and a byte that is not UTF-8."""
    name = 'a\x1b[2J"\\\n\x9b@@'
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", [name], ["y"], name=name)], {name: [2]}, ["y"])
    path = os.fsencode(tmp_path) + b"/caf\xe9\x1b[31m.onnx"
    Path(os.fsdecode(path)).write_bytes(model.read_bytes().replace(b"@@", b"\xff\xc3"))
    for arguments in (["build", "--effort", "0"], ["inspect"], ["bench", "--iterations", "1", "--layers"]):
        for extra in ([], ["--json"]):
            process = command(*arguments, path, *extra, cwd=tmp_path)
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", process.stdout + process.stderr)
    engine = path.replace(b".onnx", b".ingot")
    assert report(command, "inspect", engine)["inputs"][0]["name"] == name.replace("@", "\ufffd")


# ---- Config files ----


def test_the_config_rebuilds_the_same_engine(command, tmp_path):
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["y"])]
    save_model(tmp_path / "m.onnx", nodes, {"x": ["n", 3, "h", "w"]}, ["y"])
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    options = (
        "--imgsz 16x24 --batch 1,2,4 --resize x=crop --crop-ratio 0.875 --mean 0.485,0.456,0.406 --std 0.25"
    )
    options += " --task classify --names names.txt --effort 0 --threads 1 --workspace 64K --tactics=-all"
    command("build", "m.onnx", "-o", "a.ingot", *options.split(), cwd=tmp_path)
    config = report(command, "inspect", tmp_path / "a.ingot")["config"]
    assert json.dumps(config) in command("inspect", tmp_path / "a.ingot").stdout
    (tmp_path / "c.json").write_text(json.dumps(config))
    command("build", "--config", "c.json", "-o", "b.ingot", cwd=tmp_path)
    assert (tmp_path / "a.ingot").read_bytes() == (tmp_path / "b.ingot").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "shape",
    [
        "2x16x12x12",
        "x=2x16x12x12",
        [2, 16, 12, 12],
        ["2", "16", 12, "?"],
        {"x": [2, None, -1, 12]},
        ["x=(2, 16, 12, 12)"],
    ],
)
def test_config_values_in_every_form(command, model, tmp_path, encoding, shape):
    config = {"shape": shape, "max-shape": {"x": "5x?x?x?"}, "effort": None, "layers": True}
    (tmp_path / "c.json").write_bytes(json.dumps(config, indent=2).replace("\n", "\r\n").encode(encoding))
    [port] = report(command, "inspect", model, "--config", tmp_path / "c.json")["inputs"]
    assert (port["opt_shape"], port["max_shape"]) == ([2, 16, 12, 12], [5, 16, 12, 12])


def test_explicit_options_win_over_the_config(command, model, tmp_path):
    (tmp_path / "c.json").write_text('{"batch": [1, 2, 3]}')
    [port] = report(command, "inspect", model, "--batch", 7, "--config", tmp_path / "c.json")["inputs"]
    assert port["shape"] == [7, 16, 12, 12]


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ('{"batch": 1,\n}', 1, "line 2"),
        ('{"batch": 1, "batch": 2}', 1, "duplicate"),
        ('{"tactics": "a\\u0000b"}', 1, "NUL"),
        ("[1]", 2, "JSON object"),
        ('{"bacth": 1}', 2, "did you mean --batch"),
        ('{"batch": {"x": 1}}', 2, "--batch"),
        ('{"threads": true}', 2, "--threads"),
        ('{"config": "c.json"}', 2, "another"),
    ],
)
def test_bad_config(command, model, tmp_path, text, status, message):
    (tmp_path / "c.json").write_text(text)
    error = command("inspect", model, "--config", tmp_path / "c.json", status=status).stderr
    assert "c.json" in error
    assert message in error


# ---- Tuning ----


def test_the_timing_cache_spares_a_second_build_its_timings(command, model, tmp_path):
    line = [
        "build",
        model,
        "-o",
        tmp_path / "e.ingot",
        "--effort",
        1,
        "--timing-cache",
        tmp_path / "new/cache",
    ]
    first = report(command, *line)
    tactics = [layer["tactic"] for layer in report(command, "inspect", tmp_path / "e.ingot")["layers"]]
    second = report(command, *line)
    assert first["cached_count"] == second["timed_count"] == 0
    assert first["timed_count"] == second["cached_count"] > 0
    assert [
        layer["tactic"] for layer in report(command, "inspect", tmp_path / "e.ingot")["layers"]
    ] == tactics


def test_inspect_marks_reference_kernels(command, model):
    assert report(command, "inspect", model)["plain_layer_count"] == 0
    assert "(!)" not in command("inspect", model).stdout
    layers = report(command, "inspect", model, "--tactics", "-all")["layers"]
    [convolution] = [layer for layer in layers if layer["op"] == "Conv"]
    assert (convolution["plain"], convolution["precision"]) == (True, "fp32")
    assert convolution["mflop"] == pytest.approx(2 * 16 * 16 * 9 * 12 * 12 / 1e6, rel=0.01)
    assert "(!)" in command("inspect", model, "--tactics", "-all").stdout


# ---- bench and doctor ----


def test_bench_keys_and_their_arithmetic(command, engine, model):
    line = [
        "bench",
        engine,
        model,
        "--iterations",
        21,
        "--streams",
        2,
        "--threads",
        2,
        "--batch",
        3,
        "--layers",
    ]
    output = command(*line, "--json").stdout
    assert not re.search(r"\d{10}", output.replace(str(engine.parent), ""))
    results = [json.loads(row) for row in output.splitlines()]
    assert [result["engine"] for result in results] == [str(engine), str(model)]
    for result in results:
        assert (result["batch"], result["threads"], result["iterations"]) == (3, 2, 21)
        assert result["device"]
        assert all(
            result[key] > 0 for key in ["fps", "cpu_ms_per_frame", "cores_used", "peak_rss_mb", "load_ms"]
        )
        latency = result["latency_ms"]
        ranked = [latency[key] for key in ["min", "p50", "p90", "p95", "p99", "max"]]
        assert ranked == sorted(ranked)
        assert 0 < latency["min"] <= latency["mean"] <= latency["max"]
        assert [stream["stream_id"] for stream in result["streams"]] == [0, 1]
        assert sum(stream["frames"] for stream in result["streams"]) == 63
        assert sum(stream["fps"] for stream in result["streams"]) == pytest.approx(result["fps"], rel=1e-4)
        assert sum(layer["time_percent"] for layer in result["layers"]) == pytest.approx(100, rel=1e-4)
        layer = max(result["layers"], key=lambda layer: layer["mflop"])
        assert layer["gflop_per_s"] == pytest.approx(layer["mflop"] / layer["time_ms"], rel=1e-4)
        assert layer["peak_percent"] == pytest.approx(
            100 * layer["gflop_per_s"] / result["peak_gflop_per_s"], rel=1e-4
        )
    assert "GFLOP/s" in command(*line).stdout


def test_bench_on_given_tensors(command, engine, tmp_path):
    np.save(tmp_path / "x.npy", random_array(5, 16, 12, 12))
    result = report(command, "bench", engine, "--input", tmp_path / "x.npy", "--seconds", 0.01, "--warmup", 0)
    assert (result["batch"], result["input_shapes"]) == (5, [[5, 16, 12, 12]])


def test_doctor(command, isa):
    result = report(command, "doctor", "--python", sys.executable)
    assert result["instruction_set"] == isa
    assert {isa, "portable"} <= set(result["instruction_sets"])
    assert 1 <= result["cores"] <= len(os.sched_getaffinity(0))
    assert {"JPEG", "PNG"} <= set(result["image_formats"])
    assert result["python"] == sys.version.split()[0]


@pytest.mark.parametrize(
    ("distribution", "record", "listed", "version"),
    [
        ("ultralytics", "INSTALLER", "pip", "8.3.1"),
        ("ultralytics_opencv_headless", "top_level.txt", "tests\nultralytics\n", "8.3.1"),
        ("ultralytics_opencv_headless", "RECORD", "ultralytics/__init__.py,,\n", "8.3.1"),
        ("ultralytics_thop", "top_level.txt", "thop\n", None),
    ],
)
def test_doctor_finds_whatever_provides_ultralytics(command, tmp_path, distribution, record, listed, version):
    venv.create(tmp_path, symlinks=True)
    [packages] = tmp_path.glob("lib/python*/site-packages")
    (packages / "ultralytics.py").write_text("raise SystemExit('it was imported')")
    info = packages / f"{distribution}-8.3.1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 8.3.1\n")
    (info / record).write_text(listed)
    result = report(command, "doctor", "--python", tmp_path / "bin/python")
    assert (result["python"], result["ultralytics"]) == (sys.version.split()[0], version)


def test_doctor_says_what_to_install(command, tmp_path):
    text = command("doctor", env={"PATH": str(tmp_path)}).stdout
    assert re.search("Python +not found", text)
    assert "pip install ultralytics" in text


# ---- The terminal and signals ----


def test_progress_shows_only_on_a_terminal_and_ctrl_c_cancels(command, engine):
    assert command("bench", engine, "--iterations", 3).stderr == ""
    ours, theirs = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": {**os.environ, "TERM": "xterm"}}
    with start("bench", engine, "--seconds", 60, "--streams", 2, **options) as process:
        os.close(theirs)
        shown = b""
        while b"timing [" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        while b"cancelled" not in shown:
            shown += os.read(ours, 1000)
        assert process.communicate()[0] == b""
    os.close(ours)
    assert process.returncode == -signal.SIGINT


def test_full_and_closed_standard_output(engine):
    with Path("/dev/full").open("wb") as full:
        process = start("inspect", engine, stdout=full, stderr=subprocess.PIPE)
    assert b"No space left" in process.communicate()[1]
    assert process.returncode == 1

    reader, writer = os.pipe()
    os.close(reader)
    process = start("inspect", engine, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 1)


def test_the_tools_take_null_for_options_and_monitor():
    library = ctypes.CDLL(os.environ["INGOT_LIBRARY"])
    library.ingot_tool_option.restype = ctypes.c_void_p
    assert library.ingot_tool_doctor(None, None) == 0
    assert [getattr(library, f"ingot_tool_{name}")(None, None) for name in COMMANDS[:-1]] == [1] * 8
    assert library.ingot_tool_option(b"build", ctypes.c_size_t(0))
    assert library.ingot_tool_option(None, ctypes.c_size_t(0)) is None
