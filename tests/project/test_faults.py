"""What the system or a caller can do to Ingot at a bad moment. The C tests fail each allocation."""

import os
import resource
import signal
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
import soak
from tests.support import random_array, save_model
from tests.support.processes import STUBBORN_FAMILY, assert_family_ends, eventually
from tests.support.qdq import Builder
from tests.support.random_graphs import RandomGraph

COMMAND = os.environ["INGOT_COMMAND"]
X = random_array(1, 64, 4, 4)


def convolution(path, seed, outputs=64):
    weights = {"w": random_array(outputs, 64, 3, 3, seed=seed)}
    return save_model(path, [make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)], {"x": X}, ["y"], weights)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    """An engine, alone in its folder."""
    ingot.build(convolution(tmp_path / "old.onnx", 1), path := tmp_path / "out/m.ingot", effort=0)
    return path


# ---- A build that does not finish ----


@pytest.mark.parametrize("room", [0, 100, 100_000])
def test_no_room_for_the_file(command, old, tmp_path, room):
    before = contents(old.parent)
    np.save(tmp_path / "x.npy", X)
    model = convolution(tmp_path / "new.onnx", 2, outputs=2000)
    for line in (
        ["build", model, "--effort=0", "-o"],
        ["export", model, "-o"],
        ["run", model, "x.npy", "--save"],
    ):
        target = old if line[0] == "build" else old.with_suffix(".onnx" if line[0] == "export" else ".npz")
        process = command(
            *line,
            target,
            status=1,
            cwd=tmp_path,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        assert f"cannot write {target}" in process.stderr
        assert contents(old.parent) == before


def test_a_full_disk(old, tmp_path):
    """The disk is a small tmpfs in a namespace of the test's own."""
    script = 'mount -t tmpfs -o size=256k none disk || exit 77; cp "$1" disk; "$2" build "$3" --effort 0'
    script += ' -o disk/m.ingot; echo $?; cmp "$1" disk/m.ingot; ls -A disk'
    (tmp_path / "disk").mkdir()
    line = ["unshare", "-rm", "sh", "-c", script, "sh", old, COMMAND, convolution(tmp_path / "new.onnx", 2)]
    process = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    if process.returncode == 77 or process.stderr.startswith("unshare:"):
        pytest.skip("this user cannot mount a file system")
    assert process.stdout.split() == ["1", "m.ingot"]
    assert "disk/m.ingot: No space left on device" in process.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_a_child_works(old, tmp_path, number):
    """The exporter ignores SIGTERM, and has a child of its own."""
    before = old.read_bytes()
    exporter = tmp_path / "python"
    exporter.write_text(f"#!{sys.executable}\nimport sys; sys.argv[1:] = 'pids', 'stay'\n{STUBBORN_FAMILY}")
    exporter.chmod(0o755)
    with subprocess.Popen(
        [COMMAND, "build", "m.pt", "-o", old, "--python", exporter], cwd=tmp_path
    ) as process:
        eventually((tmp_path / "pids").exists)
        process.send_signal(number)
    assert process.returncode == -number
    assert_family_ends(tmp_path / "pids")
    assert old.read_bytes() == before
    assert number == signal.SIGKILL or list(old.parent.iterdir()) == [old]


def test_ctrl_c_while_tuning(old, tmp_path):
    """The model comes through a pipe, so the build has begun when the signal is sent."""
    before = contents(old.parent)
    os.mkfifo(pipe := tmp_path / "pipe.onnx")
    model = convolution(tmp_path / "new.onnx", 2, outputs=2000).read_bytes()
    with subprocess.Popen([COMMAND, "build", pipe, "-o", old, "--effort=3"]) as process:
        pipe.write_bytes(model)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert contents(old.parent) == before


def test_a_kill_in_the_middle_of_writing(old, tmp_path):
    """SIGXFSZ kills a process at the very write that passes its limit."""
    before = old.read_bytes()
    script = """import resource, signal, sys, ingot
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
ingot.build(sys.argv[1], sys.argv[2], effort=0)"""
    model = convolution(tmp_path / "new.onnx", 2)
    assert (
        subprocess.run([sys.executable, "-c", script, model, old], check=False).returncode == -signal.SIGXFSZ
    )
    assert old.read_bytes() == before
    assert [path.stat().st_size for path in old.parent.glob(".ingot-*.tmp")] == [100_000]


# ---- An engine in use ----


def test_the_file_of_an_engine_in_use_may_change(tmp_path):
    """Each new shape makes a plan, which needs the weights again."""
    path = soak.build(tmp_path)
    with ingot.load(path) as engine:
        expected = [soak.answer(engine, seed) for seed in range(3)]
    with ingot.load(path) as engine:
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
        assert soak.answer(engine, 0) == expected[0]
        os.truncate(path, 0)
        assert soak.answer(engine, 1) == expected[1]
        ingot.build(convolution(tmp_path / "new.onnx", 2), path, effort=0)
        assert soak.answer(engine, 2) == expected[2]


def test_a_load_during_rebuilds_gets_one_engine_or_the_other(old, tmp_path):
    models = [tmp_path / "old.onnx", convolution(tmp_path / "new.onnx", 2)]
    answers = {ingot.load(model).run(X)["y"].tobytes() for model in models}
    builder = threading.Thread(target=lambda: [ingot.build(model, old, effort=0) for model in models * 10])
    builder.start()
    while builder.is_alive():
        assert ingot.load(old).run(X)["y"].tobytes() in answers


def quantized(path, seed):
    builder = Builder(seed, signed=False)
    y = builder.block(builder.rounded(builder.conv(builder.rounded("x"), 3, 8)), 8)
    save_model(path, builder.nodes, inputs := {"x": random_array(1, 3, 6, 10)}, [y], builder.weights)
    return inputs


def floating(path, seed):
    onnx.save((graph := RandomGraph(seed)).model(6), path)
    return graph.inputs


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("write", [floating, quantized])
def test_values_that_are_not_finite_leave_no_trace(tmp_path, write):
    """A stale NaN in the arena would spoil the next run even if it were only multiplied by zero."""
    for seed in range(40):
        inputs = write(tmp_path / "m.onnx", seed)
        with ingot.load(tmp_path / "m.onnx", threads=1) as engine:
            expected = engine.run(inputs)
            for value in (np.nan, np.inf, -np.inf, 3e38):
                engine.run({name: np.full_like(array, value) for name, array in inputs.items()})
                for name, array in engine.run(inputs).items():
                    np.testing.assert_array_equal(array, expected[name], err_msg=f"seed {seed}, {value}")


def test_nan_stays_in_its_own_item_of_a_batch(tmp_path):
    x = random_array(3, 3, 17, 19)
    with ingot.load(soak.build(tmp_path)) as engine:
        expected = engine.run(x)["y"]
        x[1] = np.nan
        np.testing.assert_array_equal(engine.run(x)["y"][::2], expected[::2])


FORKING = """
import os, sys, threading, ingot, soak, numpy as np
engine = ingot.load(sys.argv[1], threads=2, queue_size=4)
expected, x, done = soak.answer(engine, 1), np.zeros((1, 3, 8, 8), np.float32), []
held, go = threading.Event(), threading.Event()
engine.submit(x, callback=lambda _: (held.set(), go.wait()))
held.wait()
pending = engine.submit(x, callback=done.append)
if os.fork() == 0:
    for call in (lambda: engine.run(x), lambda: engine.submit(x), engine.stats, pending.result):
        try: call()
        except ingot.UnsupportedError as error: print("fork" in str(error))
    engine.close()
    print(soak.answer(ingot.load(sys.argv[1], threads=2), 1) == expected, done)
    sys.exit()
print(os.wait()[1])
go.set()
print(pending.result()["y"].shape, soak.answer(engine, 1) == expected)
"""


def test_a_forked_child_gets_errors_and_can_load_again(tmp_path):
    """At the fork, the engine's worker is held in a callback and another call waits behind it."""
    line = [sys.executable, "-c", FORKING, soak.build(tmp_path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run(line, capture_output=True, text=True, check=True, timeout=300, env=environment)
    assert process.stdout.splitlines() == [*["True"] * 4, "True []", "0", "(1, 5, 8, 8) True"]


def test_the_soak_notices_growth_and_changed_answers(tmp_path):
    flat = [soak.Sample(80, 6, 14)] * 4
    assert soak.complaints(flat, 0) == []
    assert len(soak.complaints([*flat, soak.Sample(90, 7, 15)], 1)) == 4
    run = soak.Soak(soak.build(tmp_path), rate=1e6)
    run.expected[1] = b""
    assert [run.call(number) for number in range(6)] == [False, False, True, False, False, False]


# ---- Names ----


def test_names_lead_no_write_out_of_the_output_folder(command, tmp_path):
    names = ["../up", "../../../up", f"{tmp_path}/absolute", "..", ".", "a/../../b", "..\\up", "n" * 300]
    nodes = [make_node("Relu", ["x"], [name]) for name in names]
    save_model(tmp_path / "m.onnx", nodes, {"x": [2]}, names)
    (tmp_path / "x.raw").write_bytes(bytes(8))
    (tmp_path / "list.txt").write_text("x.raw\n")
    sources = ["...png", "..png", "-o.png", "n" * 251 + ".png"]
    for name in sources:
        Image.new("RGB", (4, 4)).save(tmp_path / name, "PNG")
    soak.build(tmp_path)
    before = set(tmp_path.rglob("*"))
    out = tmp_path / "a/b/c/out"
    command("run", "m.onnx", "--input-list", "list.txt", "--output-dir", out, cwd=tmp_path)
    assert len(list((out / "Result_0").iterdir())) == len(names)
    command("run", "soak.ingot", *(f"./{name}" for name in sources), "--draw", out, cwd=tmp_path)
    written = {path for path in set(tmp_path.rglob("*")) - before if path.is_file()}
    assert {path.parent for path in written} == {out, out / "Result_0"}
    assert len(written) == len(names) + len(sources)
