"""Submitting, batching, statistics and pickling in Python. The queue has its own tests, in C."""

import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, onnx_runtime, random_array, save_model

AN_HOUR_MS = 3_600_000


@pytest.fixture
def model(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w"], ["features"], pads=[1] * 4),
        make_node("GlobalAveragePool", ["features"], ["means"]),
        make_node("Flatten", ["means"], ["logits"]),
    ]
    weights = {"w": random_array(8, 3, 3, 3)}
    return save_model(tmp_path / "m.onnx", nodes, {"x": ("n", 3, 16, 16)}, ["logits", "features"], weights)


def sample(seed):
    return random_array(1, 3, 16, 16, seed=seed)


def frame(seed):
    return np.random.default_rng(seed).integers(0, 256, (20 + seed, 31, 3), np.uint8)


def assert_same(outputs, expected):
    assert list(outputs) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(outputs[name], array, strict=True)


def python(code, *arguments, **options):
    line = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.run(
        line, capture_output=True, text=True, timeout=120, env=environment, check=False, **options
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


# ---- Submitting ----


def test_on_eight_streams_each_caller_gets_its_own_answer(model):
    with ingot.load(model, threads=8, streams=8) as engine, ThreadPoolExecutor(4) as pool:
        futures = list(pool.map(lambda seed: engine.submit(sample(seed)), range(64)))
    assert all(isinstance(future, Future) and future.done() for future in futures)
    reference = onnx_runtime(model)
    assert_matches([f.result() for f in futures], [reference({"x": sample(seed)}) for seed in range(64)])
    assert {future.result().stream_id for future in futures} <= set(range(8))


@contextmanager
def stalled(engine):
    """Keeps the only worker in a callback. Its free stream counts as one more place in the queue."""
    entered, released = threading.Event(), threading.Event()
    engine.submit(sample(0), callback=lambda _: (entered.set(), released.wait()))
    assert entered.wait(60)
    try:
        yield
    finally:
        released.set()


def test_submit_copies_unless_told_not_to(model):
    engine = ingot.load(model, scale=255, queue_size=8)
    x, pixels = sample(1), frame(1)
    with stalled(engine):
        futures = [engine.submit(x), engine.submit(x, copy=False), engine.submit_frame(pixels)]
        assert not futures[0].cancel()
        x[:], pixels[:] = sample(2), 0
        del x, pixels
        gc.collect()
    assert_same(futures[0].result(), engine.run(sample(1)))
    assert_same(futures[1].result(), engine.run(sample(2)))
    assert_same(futures[2].result().outputs, engine.predict(frame(1)).outputs)


def test_a_full_queue_fails_or_drops_as_told(model):
    with ingot.load(model, queue_size=1, when_full="fail") as engine, stalled(engine):
        engine.submit(sample(1)), engine.submit(sample(2))
        with pytest.raises(ingot.QueueFullError, match="queue_size is 1"):
            engine.submit(sample(3))
    assert (engine.stats()["frames"], engine.stats()["dropped"]) == (3, 1)

    with ingot.load(model, queue_size=1, when_full="drop-oldest") as engine, stalled(engine):
        futures = [engine.submit(sample(seed)) for seed in range(5)]
    assert [isinstance(f.exception(), ingot.QueueFullError) for f in futures] == [True] * 3 + [False] * 2


def test_leaving_by_an_exception_cancels_what_waits(model):
    engine = ingot.load(model, batch_wait_ms=AN_HOUR_MS)
    future = engine.submit(sample(0))
    with pytest.raises(ZeroDivisionError), engine:
        raise ZeroDivisionError
    assert isinstance(future.exception(0), ingot.CancelledError)
    with pytest.raises(ingot.CancelledError, match="closed"):
        engine.submit(sample(0))


def test_a_bad_input_is_refused_at_once(model):
    with pytest.raises(ingot.InputError, match="must have the shape"):
        ingot.load(model).submit(random_array(1, 3, 5, 5))


def test_calls_outlive_their_engines_name_and_finish_before_python_does(model):
    code = """if True:
        import os, sys, numpy, ingot
        for wait_ms in (0, 3e6):
            ingot.load(sys.argv[1], batch_wait_ms=wait_ms).submit(
                numpy.zeros((3, 16, 16)), callback=lambda done: os.write(1, b"%d " % len(done.result())))
    """
    assert python(code, model) == "2 2 "


@pytest.mark.parametrize("options", [{}, {"batch_wait_ms": AN_HOUR_MS, "max_batch": 2}])
def test_outputs_go_into_the_callers_buffers(model, options):
    buffers = np.full((4, 1, 8, 16, 16), np.nan, np.float32)
    with ingot.load(model, **options) as engine:
        futures = [engine.submit(sample(i), out={"features": buffers[i]}) for i in (1, 2)]
    for i, future in enumerate(futures, 1):
        assert np.shares_memory(future.result()["features"], buffers[i])
        assert_same(future.result(), ingot.load(model).run(sample(i)))
    assert np.isnan(buffers[[0, 3]]).all()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"logits": np.zeros((1, 8))}, "'logits': its buffer must be float32 1x8, not float64 1x8"),
        ({"logits": np.zeros((8, 1), np.float32)}, "not float32 8x1"),
        ({"logits": np.zeros((1, 8), ">f4")}, "has no type"),
        ({"logits": np.zeros((1, 16), np.float32)[:, ::2]}, "contiguous"),
        ({"logits": np.frombuffer(bytes(32), np.float32)}, "writable"),
        ({"scores": np.zeros((1, 8), np.float32)}, "no output 'scores'"),
        (np.zeros((1, 8), np.float32), "dict of buffers"),
    ],
)
def test_unsuitable_buffers_are_explained(model, out, message):
    with pytest.raises(ingot.InputError, match=message):
        ingot.load(model).run(sample(0), out=out)


# ---- Batching ----


@pytest.mark.parametrize("batch", [(1, 4), 4, (2, 4)])
def test_frames_of_any_size_get_in_a_batch_what_they_get_alone(model, batch):
    options = {"batch": batch, "resize": "letterbox", "scale": 255, "task": "classify", "end": "logits"}
    with ingot.load(model, batch_wait_ms=AN_HOUR_MS, **options) as engine:
        futures = [engine.submit_frame(frame(i), top_k=i + 1) for i in range(7)]
    assert (engine.stats()["inferences"], engine.stats()["frames"]) == (2, 7)
    alone = ingot.load(model, **options)
    for i, future in enumerate(futures):
        expected = alone.predict(frame(i), top_k=i + 1)
        assert_same(future.result().outputs, expected.outputs)
        assert future.result().classes == expected.classes


def test_blocking_calls_are_batched_and_only_like_shapes_together(tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": ("n", "w")}, ["y"])
    inputs = [random_array(1, 5 + i % 2, seed=i) for i in range(6)]
    with ingot.load(model, max_batch=3, batch_wait_ms=AN_HOUR_MS) as engine, ThreadPoolExecutor(6) as pool:
        for x, outputs in zip(inputs, pool.map(engine.run, inputs), strict=True):
            np.testing.assert_array_equal(outputs["y"], -x)
    assert engine.stats()["mean_batch"] == 3


MIXING = {
    "sums the samples": [
        make_node("ReduceMean", ["x"], ["m"], axes=[0]),
        make_node("Add", ["x", "m"], ["y"]),
    ],
    "normalizes over them": [make_node("Softmax", ["x"], ["y"], axis=0)],
    "divides by their number": [
        make_node("Shape", ["x"], ["n"], end=1),
        make_node("Cast", ["n"], ["count"], to=1),
        make_node("Div", ["x", "count"], ["y"]),
    ],
    "depends on data": [make_node("NonZero", ["x"], ["y"])],
}


@pytest.mark.parametrize("nodes", MIXING.values(), ids=list(MIXING))
def test_a_model_whose_answers_would_change_is_not_batched(tmp_path, nodes):
    model = save_model(tmp_path / "m.onnx", nodes, {"x": ("n", 3, 16, 16)}, ["y"])
    with pytest.warns(ingot.IngotWarning, match="one by one"):
        engine = ingot.load(model, batch_wait_ms=AN_HOUR_MS)
    futures = [engine.submit(sample(seed)) for seed in range(3)]
    reference = onnx_runtime(model)
    assert_matches([f.result(60) for f in futures], [reference({"x": sample(seed)}) for seed in range(3)])


def test_a_batch_that_is_safe_only_at_the_tuned_size_is_broken_up_at_others(tmp_path):
    """Each sample is multiplied by the batch's size to the power of (width - 4)."""
    nodes = [
        make_node("Shape", ["x"], ["shape"]),
        make_node("Cast", ["shape"], ["sizes"], to=1),
        make_node("Split", ["sizes"], ["n", "w"]),
        make_node("Sub", ["w", "four"], ["power"]),
        make_node("Pow", ["n", "power"], ["factor"]),
        make_node("Mul", ["x", "factor"], ["y"]),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": ("n", "w")}, ["y"], {"four": np.float32(4)})
    engine = ingot.load(model, min_shape=(1, 1), shape=(1, 4), max_shape=(3, 9), batch_wait_ms=AN_HOUR_MS)
    inputs = [random_array(1, 4 + i // 3, seed=i) for i in range(6)]

    def run_all():
        with engine:
            return [engine.submit(x) for x in inputs]

    with pytest.warns(ingot.IngotWarning, match="batches of 3x5"):
        futures = run_all()
    for x, future in zip(inputs, futures, strict=True):
        np.testing.assert_array_equal(future.result()["y"], x)
    assert engine.stats()["inferences"] == 1 + 3


def test_batching_needs_an_engine_with_a_batch(model):
    with pytest.raises(ingot.OptionError, match="--batch 1,4"):
        ingot.load(model, batch=1, max_batch=4)


# ---- Statistics ----


def assert_latencies(figures, results):
    times = [result.latency_ms for result in results]
    expected = {f"p{percent}": np.percentile(times, percent) for percent in (50, 90, 95, 99)}
    assert figures == pytest.approx(
        expected | {"min": min(times), "mean": np.mean(times), "max": max(times)}, rel=0.01
    )


@pytest.mark.parametrize("calls", [1, 2, 7, 2000])
def test_statistics_agree_with_numpy(model, calls):
    with ingot.load(model, threads=2, streams=2) as engine:
        engine.run(sample(0))
        engine.reset_stats()
        assert engine.stats()["frames"] == engine.stats()["latency_ms"]["p99"] == 0
        futures = [engine.submit(np.zeros((1 + i % 3, 3, 16, 16), np.float32)) for i in range(calls)]
    results, stats = [future.result() for future in futures], engine.stats()
    frames = sum(len(result["logits"]) for result in results)
    assert (stats["inferences"], stats["frames"], stats["mean_batch"]) == (calls, frames, frames / calls)
    assert 0 < stats["queued_ms"] < stats["latency_ms"]["mean"]
    assert 0 < stats["fps"] <= 1.000001 * frames * 1000 / stats["latency_ms"]["max"]
    assert_latencies(stats["latency_ms"], results)
    for stream in stats["streams"]:
        own = [result for result in results if result.stream_id == stream["stream_id"]]
        assert stream["inferences"] == len(own)
        if own:
            assert_latencies(stream["latency_ms"], own)


# ---- Pickling ----


def test_a_pickle_holds_the_engine_and_how_it_was_loaded(model):
    engine = ingot.load(model, resize="letterbox", scale=255, threads=3, streams=3)
    expected = engine.predict(frame(0)).outputs
    model.unlink()
    copy = pickle.loads(pickle.dumps(engine))
    assert (len(copy.stats()["streams"]), copy.stats()["frames"]) == (3, 0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(pool.submit(engine.predict, frame(0)).result().outputs, expected)
    engine.close()
    assert_same(copy.predict(frame(0)).outputs, expected)
    with pytest.raises(ingot.CancelledError, match="closed"):
        pickle.dumps(engine)


# ---- Cores ----


def test_threads_sleep_between_frames(model):
    """Eight threads that spun for only a millisecond after each of five frames would use 40 ms."""
    code = """if True:
        import sys, time, numpy, ingot
        engine, x, idle = ingot.load(sys.argv[1], threads=8), numpy.zeros((8, 3, 16, 16)), []
        for _ in range(5):
            engine.submit(x).result()
            start = time.process_time()
            time.sleep(0.2)
            idle.append(time.process_time() - start)
        print(sorted(idle)[2] * 1000)
    """
    assert float(python(code, model)) < 1


def test_with_one_core_granted_no_thread_is_started(model):
    code = """if True:
        import os, sys, numpy, ingot
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        before = len(os.listdir("/proc/self/task"))
        for threads in (None, 3):
            engine = ingot.load(sys.argv[1], threads=threads)
            engine.run(numpy.zeros((8, 3, 16, 16)))
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert python(code, model).split() == ["0", "2"]


@pytest.mark.parametrize("threads", [1, 4])
def test_denormal_weights_are_flushed_and_the_callers_mode_is_kept(tmp_path, threads):
    """The slow path of a processor is for denormal operands, and with them the sums would be near 1e-8."""
    weights = {"w": np.full((32, 32, 3, 3), 1e-40, np.float32)}
    model = save_model(
        tmp_path / "m.onnx", [make_node("Conv", ["x", "w"], ["y"])], {"x": (1, 32, 64, 64)}, ["y"], weights
    )
    engine, x = ingot.load(model, threads=threads), np.full((1, 32, 64, 64), 1e30, np.float32)
    in_callback = Future()
    submitted = engine.submit(x, callback=lambda _: in_callback.set_result(weights["w"].sum()))
    assert not engine.run(x)["y"].any()
    assert not submitted.result()["y"].any()
    assert weights["w"].sum() == in_callback.result(60) > 0
