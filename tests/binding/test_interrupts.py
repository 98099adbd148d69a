"""Ctrl-C ends a call. Those here would take minutes or hours, so a test that ends has shown that."""

import contextlib
import faulthandler
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import save_model
from tests.support.endless import ENDLESS_NODES, LARGE, SMALL, SMALL_ANSWERS, save_endless

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(autouse=True)
def _never_hang():
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def model(tmp_path):
    return save_endless(tmp_path / "m.onnx")


@contextlib.contextmanager
def ctrl_c(raising=KeyboardInterrupt, match=None):
    timer = threading.Timer(0.15, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    with pytest.raises(raising, match=match):  # noqa: PT012
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


@contextlib.contextmanager
def handled_by(handler):
    previous = signal.signal(signal.SIGINT, handler)
    yield
    signal.signal(signal.SIGINT, previous)


def assert_usable(engine, answer=1):
    np.testing.assert_array_equal(engine.run(SMALL)["y"], answer * SMALL)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", ENDLESS_NODES)
def test_a_run_ends_and_the_engine_goes_on(tmp_path, kind, threads):
    with ingot.load(save_endless(tmp_path / "m.onnx", kind), threads=threads) as engine:
        with ctrl_c():
            engine.run(LARGE)
        assert_usable(engine, SMALL_ANSWERS[kind])


def ones(*shape):
    return np.ones(shape, np.float32)


LONG_NODES = {
    "Conv": (["x", "x"], {"pads": [60] * 6}, (1, 1, 100, 100, 100), {}),
    "ConvTranspose": (["x", "x"], {}, (1, 1, 1000, 1000), {}),
    "Einsum": (["x"] * 3, {"equation": "ab,bc,cd->ad"}, (1000, 1000), {}),
    "LRN": (["x"], {"size": 1_000_001}, (1, 1_000_000, 1, 1), {}),
    "NonMaxSuppression": (
        ["x", "s", "most"],
        {},
        (1, 500_000, 4),
        {"s": ones(1, 1, 500_000), "most": [10**6]},
    ),
}


@pytest.mark.parametrize("op", LONG_NODES)
def test_reference_kernels_and_shape_rules_end(tmp_path, op):
    inputs, attributes, shape, weights = LONG_NODES[op]
    path = save_model(
        tmp_path / "m.onnx", [make_node(op, inputs, ["y"], **attributes)], {"x": shape}, ["y"], weights
    )
    with ingot.load(path) as engine, ctrl_c():
        engine.run(ones(*shape))


def test_predict_ends(model):
    with ingot.load(model, shape="x=1x1x2000x2000", resize="stretch", scale=255) as engine, ctrl_c():
        engine.predict(np.zeros((8, 8, 3), np.uint8))


def test_load_ends(tmp_path):
    """To batch calls, it tries a batch."""
    path = save_endless(tmp_path / "m.onnx", shape=("batch", 1, 2000, 2000))
    with ctrl_c():
        ingot.load(path, max_batch=2)


def test_a_wait_for_a_future_ends_that_call_alone(model):
    with ingot.load(model) as engine:
        endless, short = engine.submit(LARGE), engine.submit(SMALL)
        with ctrl_c():
            endless.result()
        assert isinstance(endless.exception(), ingot.CancelledError)
        np.testing.assert_array_equal(short.result()["y"], SMALL)


def test_a_call_that_waits_to_be_batched_ends(tmp_path):
    path = save_endless(tmp_path / "m.onnx", shape=("batch", 1, 4, 4))
    with ingot.load(path, max_batch=2, batch_wait_ms=3_600_000) as engine:
        with ctrl_c():
            engine.run(SMALL)
        for future in [engine.submit(SMALL), engine.submit(SMALL)]:
            np.testing.assert_array_equal(future.result()["y"], SMALL)


def test_waits_for_room_for_a_stream_and_for_closing_end(model):
    engine = ingot.load(model, queue_size=1)
    futures = [engine.submit(LARGE), engine.submit(LARGE)]
    for wait in (engine.submit, engine.run):
        with ctrl_c():
            wait(SMALL)
    assert not any(future.done() for future in futures)
    with ctrl_c():
        engine.close()
    assert [type(future.exception(0)) for future in futures] == [ingot.CancelledError] * 2


def test_other_threads_are_left_alone(model):
    with ThreadPoolExecutor(1) as other:
        with pytest.raises(KeyboardInterrupt), ingot.load(model, threads=2, streams=2) as engine:  # noqa: PT012
            theirs = other.submit(engine.run, LARGE)
            with ctrl_c():
                engine.run(LARGE)
            assert_usable(engine)
            assert not theirs.done()
            raise KeyboardInterrupt
        assert isinstance(theirs.exception(), ingot.CancelledError)


def test_a_handler_of_the_programs_own_decides(model):
    """It may return, and then the call goes on. It may use the engine whose only stream that call holds."""
    turns = []

    def handler(*_):
        assert_usable(engine)
        turns.append(threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]))
        if len(turns) == 1:
            return turns[0].start()
        engine.close()
        raise SystemExit("the second")

    engine = ingot.load(model)
    with handled_by(handler):
        with ctrl_c(SystemExit, "the second"):
            engine.run(LARGE)
        assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("tool", ["build", "calibrate", "verify", "bench"])
def test_the_tools_end(tmp_path, tool):
    model = save_endless(tmp_path / "m.onnx", "a fast kernel", LARGE.shape)
    np.save(data := tmp_path / "x.npy", np.concatenate([LARGE, 2 * LARGE] * 2))
    with warnings.catch_warnings(), ctrl_c():
        warnings.simplefilter("ignore", ingot.IngotWarning)
        {
            "build": lambda: ingot.build(model, tmp_path / "m.ingot"),
            "calibrate": lambda: ingot.build(model, tmp_path / "m.ingot", precision="int8", calib=data),
            "verify": lambda: ingot.verify(model, model, data=data),
            "bench": lambda: ingot.bench(model, threads=2, streams=2),
        }[tool]()
    assert not (tmp_path / "m.ingot").exists()


PROGRAM = """
import signal, sys, threading, numpy
importer = threading.Thread(target=__import__, args=["ingot"])
importer.start(), importer.join()
import ingot
engine, x = ingot.load(sys.argv[1]), numpy.ones((1, 1, 2000, 2000), "f")
futures = [engine.submit(x), engine.submit(x)]
threading.Timer(0.15, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
engine.run(x)
"""


def test_a_program_ends_with_calls_pending_wherever_it_imported_ingot(model, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ingot.__path__[0] + "/..")
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM, model], capture_output=True, timeout=60, check=False
    )
    assert process.returncode == -signal.SIGINT, process.stderr
