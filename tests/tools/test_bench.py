"""`ingot bench` and estimates. Nothing here needs the machine to be fast, or quiet."""

import json
import re

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import random_array, save_model

BRIEF = {"iterations": 6, "warmup": 1, "threads": 1}


@pytest.fixture
def engine(tmp_path):
    """A classifier with a recipe and a free batch."""
    nodes = [
        make_node("Conv", ["x", "w"], ["c"], pads=[1] * 4),
        make_node("GlobalAveragePool", ["c"], ["p"]),
        make_node("Flatten", ["p"], ["y"]),
    ]
    model = save_model(
        tmp_path / "m.onnx", nodes, {"x": ["n", 3, 32, 32]}, ["y"], {"w": random_array(16, 3, 3, 3)}
    )
    ingot.build(model, tmp_path / "m.ingot", effort=0, task="classify", scale=255)
    return tmp_path / "m.ingot"


def setting(result):
    return result["batch"], result["threads"], len(result["streams"])


def spans(trace, name):
    return [event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == name]


def test_lists_sweep_and_each_engine_has_one_best(command, engine):
    model = engine.with_suffix(".onnx")
    results = ingot.bench(engine, model, **BRIEF | {"threads": [1, 2], "streams": "1,2", "batches": [1, 3]})
    for own in (results[:8], results[8:]):
        assert list(map(setting, own)) == [(b, t, s) for b in (1, 3) for t in (1, 2) for s in (1, 2)]
        assert [result for result in own if result["best"]] == [max(own, key=lambda result: result["fps"])]
    for result in results:
        assert result["frames"] == 6 * result["batch"]
        assert result["fps"] == pytest.approx(1e3 * result["frames"] / result["wall_ms"], rel=1e-4)
        cpu_ms = result["user_ms"] + result["system_ms"]
        assert result["cpu_ms_per_frame"] == pytest.approx(cpu_ms / result["frames"], rel=1e-4)

    lines = command("bench", engine, model, "--iterations", 2, "--streams", "1,2").stdout.splitlines()
    assert [line.split()[0] for line in lines[-7:-2]] == ["engine", *[str(engine)] * 2, *[str(model)] * 2]
    assert re.match(f"Best for {re.escape(str(model))}: batch 1, .* streams?, at", lines[-1])


def test_a_sweep_keeps_what_it_measured_before_a_failure(engine):
    ingot.build(engine.with_suffix(".onnx"), engine, effort=0, batch="1,2")
    with pytest.raises(ingot.InputError, match="takes 1 to 2") as failure:
        ingot.bench(engine, batches=[2, 3], **BRIEF)
    assert [(result["batch"], result["best"]) for result in failure.value.reports] == [(2, False)]


@pytest.mark.parametrize(("fps", "batch", "calls"), [(30, 1, 15), (1, 1, 2), (30, 3, 5)])
def test_a_paced_run_takes_its_throughput_from_wall_time(engine, tmp_path, fps, batch, calls):
    [result] = ingot.bench(
        engine, fps=fps, batch=batch, iterations=calls, threads=1, trace=tmp_path / "t.json"
    )
    assert (result["camera_fps"], result["frames"]) == (fps, calls * batch)
    assert result["fps"] <= fps  # though a call takes microseconds
    assert result["keeps_pace"] or result["fps"] < 0.97 * fps
    assert result["cores_used"] < 0.1
    due_ms = [call["ts"] / 1e3 - call["args"]["queued_ms"] for call in spans(tmp_path / "t.json", "call")]
    np.testing.assert_allclose(np.diff(due_ms), 1e3 * batch / fps, atol=0.1)


def test_latency_counts_from_when_a_frame_was_due(engine, tmp_path):
    """All frames are due within 0.2 ms, so the last has waited for all the others."""
    [result] = ingot.bench(engine, fps=1e6, iterations=200, threads=1, trace=tmp_path / "t.json")
    calls = spans(tmp_path / "t.json", "call")
    assert not result["keeps_pace"]
    assert result["latency_ms"]["max"] >= sum(call["dur"] for call in calls) / 1e3 - 0.3
    latencies = [call["args"]["latency_ms"] for call in calls]
    expected = {f"p{p}": np.percentile(latencies, p) for p in (50, 90, 95, 99)}
    expected |= {"min": min(latencies), "mean": np.mean(latencies), "max": max(latencies)}
    assert result["latency_ms"] == pytest.approx(expected, rel=0.01)


def test_frames_are_timed_in_stages_and_together(command, engine, tmp_path):
    Image.new("RGB", (90, 50)).save(tmp_path / "a.png")
    Image.new("RGB", (20, 20)).save(tmp_path / "b.jpg")
    [real] = ingot.bench(engine, input=tmp_path, layers=True, **BRIEF)
    [sample] = ingot.bench(engine, stages=True, source_size=(40, 60), **BRIEF)
    assert (real["source_size"], sample["source_size"]) == ([50, 90], [40, 60])
    [named] = ingot.bench(engine, stages=True, source_size={"x": (40, 60)}, **BRIEF)
    assert named["source_size"] == [40, 60]
    for result in (real, sample):
        means = [result["stages_ms"][stage]["mean"] for stage in ("preprocess", "inference", "decode")]
        assert min(means) > 0
        assert sum(means) <= result["latency_ms"]["mean"]
    assert "stages_ms" not in ingot.bench(engine, **BRIEF)[0]
    assert re.search("preprocess +min", command("bench", engine, "--stages", "--iterations", 1).stdout)


def test_frames_are_batched_by_the_engine(command, engine, tmp_path):
    trace = tmp_path / "t.json"
    results = ingot.bench(engine, stages=True, batches=[1, 3], streams=3, conf=0.5, trace=trace, **BRIEF)
    assert [(result["frames"], result["input_shapes"][0][0]) for result in results] == [(6, 1), (18, 3)]
    means = [stage["mean"] for stage in results[1]["stages_ms"].values()]
    assert min(means) > 0
    assert sum(means) <= results[1]["latency_ms"]["mean"]
    assert len(spans(trace, "inference")) == 12

    nodes = [make_node("Softmax", ["x"], ["y"], axis=0)]
    mixing = save_model(tmp_path / "mixing.onnx", nodes, {"x": ["n", 3, 8, 8]}, ["y"])
    line = ["bench", mixing, "--scale", 255, "--stages", "--batches", 2]
    assert "cannot run as a batch" in command(*line, status=1).stderr


def test_a_missing_engine_is_found_before_any_is_timed(command, engine):
    process = command("bench", engine, "missing.ingot", status=1)
    assert (process.stdout, "missing.ingot" in process.stderr) == ("", True)


def test_the_trace_nests_and_agrees_with_the_results(engine, tmp_path):
    trace = tmp_path / "new/t.json"
    results = ingot.bench(
        engine, stages=True, streams=[1, 2], threads=2, iterations=40, layers=True, trace=trace
    )
    events = json.loads(trace.read_text())["traceEvents"]
    assert len(spans(trace, "process_name")) == 2
    assert [len(spans(trace, name)) for name in ("call", "preprocess", "inference", "decode")] == [80] * 4
    assert spans(trace, "resident")[-1]["args"]["MiB"] > 0
    layers = [event for event in events if "tactic" in event.get("args", {})]
    assert [event["args"] for event in layers] == results[0]["layers"] + results[1]["layers"]
    open_until = {}
    for event in (event for event in events if event["ph"] == "X"):
        ends = [end for end in open_until.get(event["tid"], []) if end > event["ts"]]
        assert event["dur"] >= 0
        assert all(event["ts"] + event["dur"] <= end for end in ends)
        open_until[event["tid"]] = [*ends, event["ts"] + event["dur"]]


def scaled(result, factor, **changes):
    """As if every time had been `factor` times as long."""
    times = {
        "fps": result["fps"] / factor,
        "cpu_ms_per_frame": result["cpu_ms_per_frame"] * factor,
        "latency_ms": {key: value * factor for key, value in result["latency_ms"].items()},
    }
    return result | times | {"noise_percent": 0} | changes


def test_a_baseline_fails_only_a_regression_beyond_the_noise(command, engine, tmp_path):
    [result] = ingot.bench(engine, **BRIEF)
    old = tmp_path / "old.json"

    def compare(text, *more, status=0):
        old.write_text(text)
        line = ["bench", engine, "--iterations", 6, "--threads", 1, "--baseline", old, *more]
        return command(*line, status=status)

    fast, slow = scaled(result, 1e-7), scaled(result, 1e7)
    process = compare(json.dumps(fast), "--report", tmp_path / "r.html", status=3)
    assert "REGRESSION" in process.stdout
    assert "A regression" in (tmp_path / "r.html").read_text()
    assert "passed" in compare(json.dumps([slow], indent=2)).stdout
    assert "so noisy" in compare(json.dumps(fast | {"noise_percent": 1e18})).stderr
    for key in ("fps", "cpu_ms_per_frame", "latency_ms"):
        compare(json.dumps(slow | {key: fast[key]}), status=3)

    lines = [slow, fast | {"threads": 5}, fast | {"engine": "other.ingot"}]
    found = json.loads(compare("\r\n".join(map(json.dumps, lines)), "--json", "--max-slowdown", 900).stdout)
    assert (found["baseline"]["regressed"], found["baseline"]["allowed_percent"]) == (False, 900)
    compare(json.dumps(fast | {"engine": "renamed.ingot"}), status=3)
    assert "nothing to compare" in compare(json.dumps(slow), engine.with_suffix(".onnx")).stderr

    assert "nothing was compared" in compare(json.dumps(slow | {"batch": 2}), status=1).stderr
    for text in ("", "{}", "m.ingot on a CPU", json.dumps(slow)[:-9]):
        assert "old.json is not what" in compare(text, status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--batch 1 --batches 1,2", "either"),
        ("--input x.npy --batches 1,2", "--batches"),
        ("--conf 0.5", "is for decoding"),
        ("--stages --input x.npy", "no tensors"),
        ("--streams 1,,2", "--streams"),
        ("--fps 0", "--fps"),
        ("--max-slowdown 3", "needs --baseline"),
        ("--report m.onnx", "ends in .html"),
        ("--trace old.json --baseline old.json", "would replace"),
        ("--trace same --report same", "would replace"),
    ],
)
def test_mistakes_are_named(command, engine, line, message):
    assert message in command("bench", engine, *line.split(), cwd=engine.parent, status=2).stderr


def test_a_failed_run_leaves_an_old_report_and_trace_alone(command, engine, tmp_path):
    for name in ("r.html", "t.json"):
        (tmp_path / name).write_text("old")
    line = ["--iterations", 1, "--report", "r.html", "--trace", "t.json"]
    command("bench", engine, "absent.ingot", *line, cwd=tmp_path, status=1)
    assert {path.name for path in tmp_path.iterdir()} == {"m.ingot", "m.onnx", "r.html", "t.json"}
    assert [(tmp_path / name).read_text() for name in ("r.html", "t.json")] == ["old", "old"]


def test_an_estimate_follows_the_arithmetic_and_the_measured_peak(command, tmp_path, isa):
    nodes = [make_node("Conv", ["x", "w"], ["c"]), make_node("Softmax", ["c"], ["y"], axis=1)]
    model = save_model(
        tmp_path / "m.onnx", nodes, {"x": ["n", 256, 24, 24]}, ["y"], {"w": random_array(256, 256, 1, 1)}
    )
    for batch in (1, 4):
        result = ingot.inspect(model, estimate=True, threads=1, batch=batch, tactics="-paired")
        assert result["estimate_ms"] == pytest.approx(
            sum(x["estimate_ms"] for x in result["layers"]), rel=1e-4
        )
        assert all(layer["estimate_ms"] > 0 for layer in result["layers"])
        [conv] = [layer for layer in result["layers"] if layer["op"] == "Conv"]
        arithmetic_ms = conv["mflop"] / result["peak_gflop_per_s"]
        assert (
            arithmetic_ms
            <= conv["estimate_ms"]
            <= 2 * arithmetic_ms + 2 * conv["traffic_mb"] / result["bandwidth_gb_per_s"]
        )
    assert "est. ms" in command("inspect", model, "--estimate").stdout
    assert "estimate_ms" not in ingot.inspect(model)


@pytest.mark.parametrize("quantized", [False, True])
def test_an_estimate_counts_a_batch_of_single_pixels_once(tmp_path, quantized):
    """Such a batch runs as one row of pixels, and so do the rows of an INT8 MatMul."""
    batch = 256
    if quantized:
        nodes = [
            make_node("QuantizeLinear", ["x", "scale"], ["q"]),
            make_node("DequantizeLinear", ["q", "scale"], ["d"]),
            make_node("DequantizeLinear", ["w", "scale"], ["v"]),
            make_node("MatMul", ["d", "v"], ["y"]),
        ]
        shape = [batch, 256]
        constants = {"w": (random_array(256, 256) * 20).astype(np.int8), "scale": np.array(0.05, np.float32)}
    else:
        nodes = [make_node("Conv", ["x", "w"], ["y"])]
        shape, constants = [batch, 256, 1, 1], {"w": random_array(256, 256, 1, 1)}
    model = save_model(tmp_path / "m.onnx", nodes, {"x": shape}, ["y"], constants)
    result = ingot.inspect(model, estimate=True, threads=1, tactics="-itemwise,-paired")
    layer = max(result["layers"], key=lambda layer: layer["mflop"])
    assert layer["tactic"].startswith("direct")
    arithmetic_ms = layer["mflop"] / result["peak_int8_gop_per_s" if quantized else "peak_gflop_per_s"]
    assert layer["estimate_ms"] < batch**0.5 * arithmetic_ms  # halfway, in ratio, to counting it twice
