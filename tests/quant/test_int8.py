"""The quantizer and its accuracy check, with ONNX Runtime on the float model as the oracle."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

import ingot
from tests.support import assert_matches, onnx_runtime, random_array
from tests.support.int8 import (
    Net,
    chain,
    classifier,
    detector,
    float_outputs,
    layer_norm_of_large_values,
    outputs,
    pixels,
    prepared,
    quantize,
    save,
    snr_db,
)

X, UNSEEN = random_array(64, 3, 16, 16), random_array(8, 3, 16, 16, seed=1)
FRAMES = pixels(64)
CLASSIFY = ["--task", "classify", "--scale", 255]


@pytest.fixture
def model(tmp_path):
    return chain(tmp_path / "m.onnx")


@pytest.fixture
def calib(tmp_path):
    return save(tmp_path / "x.npy", X)


@pytest.fixture
def detect(tmp_path):
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    return ["--task", "detect", "--head", "yolov8", "--scale", 255, "--names", tmp_path / "names.txt"]


@pytest.fixture
def frames(tmp_path):
    return save(tmp_path / "frames.npy", FRAMES)


def engine_outputs(engine, samples):
    with ingot.load(engine, threads=1) as loaded:
        return outputs(loaded.run, samples)


def engine_snr(engine, model, samples=UNSEEN):
    return snr_db(engine_outputs(engine, samples), float_outputs(model, samples))


def reasons(report):
    return {layer["name"]: layer["reason"] for layer in report["layers"] if layer["reason"]}


def precisions(engine):
    """The precision of each convolution and matmul that the plan really runs."""
    layers = ingot.inspect(engine)["layers"]
    return [layer["precision"] for layer in layers if layer["op"].endswith(("Conv", "Gemm", "MatMul"))]


# ---- The model ----


def test_inserted_nodes_are_named_after_their_tensors(model, calib, tmp_path):
    options = {"precision": "int8", "calib": calib, "effort": 0}
    ingot.build(model, tmp_path / "m.ingot", **options)
    for described in ingot.inspect(tmp_path / "m.ingot"), ingot.inspect(model, **options):
        names = [name for layer in described["layers"] for name in (layer["name"], *layer["nodes"])]
        assert any(name.endswith("_quantized") for name in names)
        assert [name for name in names if not name or name.startswith("ingot_")] == []


@pytest.mark.parametrize("method", ["auto", "minmax", "percentile", "mse", "entropy"])
def test_each_method_keeps_the_signal(command, model, calib, method):
    built = quantize(command, model, calib, "--calib-method", method)
    assert (built.report["calib_method"], precisions(built.engine)) == (method, ["int8"] * 5)
    assert engine_snr(built.engine, model) > 28


def test_the_export_is_qdq_that_onnx_runtime_runs(command, model, calib, tmp_path, integer_isa):
    engine = quantize(command, model, calib).engine
    ingot.export(engine, path := tmp_path / "qdq.onnx")
    onnx.checker.check_model(qdq := onnx.load(path), full_check=True)
    assert {node.op_type for node in qdq.graph.node} == {"Conv", "Relu", "QuantizeLinear", "DequantizeLinear"}
    assert path.stat().st_size < 0.5 * model.stat().st_size
    assert engine_snr(engine, path) > engine_snr(engine, model) + 6


def test_threads_and_names_do_not_change_the_model(model, calib, tmp_path):
    source = onnx.load(model)
    for node in source.graph.node:
        node.name = ""
    onnx.save(source, erased := tmp_path / "erased.onnx")
    for threads, path in enumerate([model, erased], 1):
        ingot.build(
            path, tmp_path / f"{threads}.ingot", precision="int8", calib=calib, effort=0, threads=threads
        )
    np.testing.assert_array_equal(*(engine_outputs(tmp_path / f"{i}.ingot", UNSEEN) for i in (1, 2)))


def test_channels_of_unequal_strength_are_equalized(command, calib, tmp_path):
    net, strengths = Net(), np.float32(np.geomspace(1, 50, 16))
    x = net.add("Relu", net.add("Conv", "x", random_array(16, 3, 3, 3) * strengths.reshape(-1, 1, 1, 1)))
    x = net.add("Conv", x, random_array(16, 1, 3, 3, seed=1) / strengths.reshape(-1, 1, 1, 1), group=16)
    net.conv(net.add("Relu", x), 16, 16, output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]})
    built = quantize(command, model, calib, "--min-snr", 0)
    assert engine_snr(built.engine, model) > 28


def test_rounded_weights_beat_the_nearest_integers(command, tmp_path):
    """Inputs that are correlated and off centre let rounding errors be offset, in weights and in the bias."""
    net, weights = Net(), random_array(64, 64)
    net.add("Gemm", "x", weights, np.zeros(64, np.float32), transB=1, output="y")
    samples = random_array(300, 4, seed=1) @ random_array(4, 64, seed=2) + 3
    model = net.save(tmp_path / "m.onnx", {"x": [1, 64]})
    ingot.export(quantize(command, model, save(tmp_path / "x.npy", samples)).engine, tmp_path / "qdq.onnx")
    graph = onnx.load(tmp_path / "qdq.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    gemm = next(node for node in graph.node if node.op_type == "Gemm")
    integers, scales = (
        constants[name] for name in next(n for n in graph.node if gemm.input[1] in n.output).input[:2]
    )
    scales = scales[:, np.newaxis]
    np.testing.assert_allclose(scales, np.abs(weights).max(axis=1, keepdims=True) / 127, rtol=1e-6)
    exact = samples @ weights.T
    ours = snr_db(samples @ (integers * scales).T + constants[gemm.input[2]], exact)
    assert ours > snr_db(samples @ (np.rint(weights / scales) * scales).T, exact) + 6


@pytest.mark.parametrize("decodes", [False, True])
def test_scores_survive_beside_boxes_without_any_names(command, frames, detect, tmp_path, decodes):
    model = detector(tmp_path / "m.onnx")
    built = quantize(command, model, frames, *(detect if decodes else ["--scale", 255]))
    unseen = prepared(pixels(8, seed=1))
    errors = np.abs(engine_outputs(built.engine, unseen) - float_outputs(model, unseen))
    assert precisions(built.engine) == ["int8"] * 4
    assert errors[:, 0, 4:].max() < 0.05
    assert errors[:, 0, :4].max() < 0.5


def test_one_high_logit_in_ten_thousand_is_not_clipped(command, tmp_path):
    net = Net()
    x = net.add("Relu", net.add("Conv", "x", np.full((32, 1, 1, 1), 1, np.float32)))
    x = net.add("Conv", x, np.full((1, 32, 1, 1), 1 / 32, np.float32), np.float32([-10]))
    net.conv(net.add("Sigmoid", x, output="y"), 1, 1, output="z")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 1, 100, 100]}, ["y", "z"])
    samples = random_array(24, 1, 100, 100)
    samples[np.arange(24), 0, np.arange(24), 50] = 14
    engine = quantize(command, model, save(tmp_path / "x.npy", samples[:20])).engine
    peaks = engine_outputs(engine, samples[20:]).max(axis=(1, 2, 3, 4))
    np.testing.assert_allclose(peaks, 1 / (1 + np.exp(-4)), atol=0.005)


def test_small_layers_among_float_operators_stay_float(command, tmp_path):
    net, x = Net(), "x"
    for _ in range(5):
        x = net.add("Softmax", net.conv(x, 8, 8, 1, gain=8), axis=1)
    model = net.save(tmp_path / "m.onnx", {"x": [1, 8, 16, 16]}, [x])
    built = quantize(command, model, save(tmp_path / "x.npy", random_array(20, 8, 16, 16)))
    steps = [[layer["tactic"] for layer in ingot.inspect(path)["layers"]] for path in (built.engine, model)]
    assert steps[0] == steps[1]
    assert "it is faster in float" in reasons(built.report).values()
    assert "100% of the arithmetic" in built.stderr


def test_a_float16_model_keeps_its_ports(command, calib, tmp_path):
    net = Net()
    x = net.add("Relu", net.add("Conv", "x", random_array(16, 3, 3, 3, dtype=np.float16)))
    net.add("Conv", x, random_array(16, 16, 3, 3, dtype=np.float16), output="y")
    model = net.save(tmp_path / "m.onnx", {"x": np.float16(X[:1])})
    engine = quantize(command, model, calib).engine
    assert precisions(engine) == ["int8"] * 2
    assert engine_outputs(engine, np.float16(UNSEEN)).dtype == np.float16
    assert engine_snr(engine, model, np.float16(UNSEEN)) > 30


# ---- The accuracy check ----


def held_out(samples):
    return samples[3::4]


def test_the_reported_snr_is_that_of_the_worst_channel_on_the_held_out_samples(command, model, calib):
    built = quantize(command, model, calib)
    check = built.report["gate"]
    assert (check["measure"], check["sample_count"], check["limit"]) == ("snr_db", 16, 20)
    sides = engine_outputs(built.engine, held_out(X)), float_outputs(model, held_out(X))
    noise, expected = (np.moveaxis(side, 2, 0).reshape(8, -1) for side in (sides[0] - sides[1], sides[1]))
    variance, offset = expected.var(axis=1), expected.mean(axis=1) ** 2
    snrs = 10 * np.log10(
        (variance + np.minimum(offset, 4 * variance**2 / offset)) / np.mean(noise**2, axis=1)
    )
    assert (check["value"], check["channel"]) == (pytest.approx(snrs.min(), abs=0.02), snrs.argmin())
    assert check["interval"][0] < check["value"] < check["interval"][1]


def test_a_limit_that_cannot_apply_is_warned_of(command, model, calib):
    assert "--max-loss is not used" in quantize(command, model, calib, "--max-loss", 0).stderr


def test_held_out_samples_do_not_calibrate(command, model, tmp_path):
    samples = X.copy()
    held_out(samples)[:] *= 10
    built = quantize(command, model, save(tmp_path / "x.npy", samples), status=3)
    assert "--min-snr" in built.stderr


def test_class_drift_is_hellingers_distance(command, frames, tmp_path):
    model, samples = classifier(tmp_path / "m.onnx"), held_out(prepared(FRAMES))
    built = quantize(command, model, frames, *CLASSIFY)
    sides = np.exp(np.float64([engine_outputs(built.engine, samples), float_outputs(model, samples)]))
    roots = np.sqrt(sides / sides.sum(axis=-1, keepdims=True))
    assert built.report["gate"]["measure"] == "class_drift_points"
    assert built.report["gate"]["value"] == pytest.approx(
        50 * np.sum((roots[0] - roots[1]) ** 2) / 16, rel=0.02
    )


def test_scores_that_sink_are_counted_and_warned_of(command, detect, tmp_path):
    """Held-out pictures are brighter than any other, so clipping lowers their scores."""
    net = Net()
    x = net.add("Relu", net.add("Conv", "x", np.full((32, 3, 2, 2), 1 / 12, np.float32), strides=[2, 2]))
    x = net.add("Conv", x, np.full((2, 32, 1, 1), 1 / 4, np.float32), np.float32([-4.001, -20]))
    scores = net.add("Sigmoid", net.add("Reshape", x, np.int64([1, 2, 64])))
    boxes = np.float32([[*np.mgrid[1:16:2, 1:16:2].reshape(2, 64), *np.full((2, 64), 2)]])
    net.add("Concat", boxes, scores, axis=1, output="y")
    model, samples = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]}), FRAMES // 3
    held_out(samples)[:] = held_out(FRAMES)
    calib = save(tmp_path / "x.npy", samples)
    check = quantize(command, model, calib, *detect).report["gate"]
    assert check["boxes_over_50"]["int8"] == pytest.approx(check["boxes_over_50"]["float"], rel=0.03)
    built = quantize(command, model, calib, *detect, "--max-loss", 100)
    expected = float_outputs(model, prepared(held_out(samples)))[:, 0, 4]
    for key, threshold in [("boxes_over_25", 0.25), ("boxes_over_50", 0.5)]:
        assert built.report["gate"][key] == {"float": np.sum(expected > threshold), "int8": 0}
        assert f"0 boxes over {threshold}" in built.stderr


def test_a_sensitive_layer_goes_back_to_float(command, calib, tmp_path, integer_isa):
    """It takes a small difference of large values, which the integer layer before it must not blur."""
    net = Net()
    x = net.silu(net.conv("x", 3, 16, bias=300, name="first"))
    weights = random_array(16, 16, 1, 1) / 4
    x = net.add("Conv", x, weights, -300 * weights.sum(axis=(1, 2, 3)), name="touchy")
    net.conv(net.silu(net.conv(net.silu(x), 16, 16, name="third")), 16, 16, name="last", output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]})
    assert engine_snr(quantize(command, model, calib, "--min-snr", -10).engine, model) < 15
    built = quantize(command, model, calib)
    assert reasons(built.report) == {"touchy": "the accuracy limit needs it"}
    assert precisions(built.engine) == ["int8", "fp32", "int8", "int8"]
    assert engine_snr(built.engine, model) > 20


@pytest.mark.parametrize("options", [["--min-snr", 90], ["--keep-float", "conv[12]"]])
def test_over_a_quarter_in_float_gives_no_engine(command, model, calib, options):
    model.with_suffix(".ingot").write_text("the old engine")
    built = quantize(command, model, calib, *options, "--force", status=3)
    assert "quarter" in built.stderr
    assert built.engine.read_text() == "the old engine"


@pytest.mark.parametrize("patterns", [["conv0", "conv4"], ["conv0,conv4"], ["conv[04]"], ["nv0", "nv4"]])
def test_keep_float(command, model, calib, patterns):
    built = quantize(command, model, calib, *(f"--keep-float={pattern}" for pattern in patterns))
    assert reasons(built.report) == dict.fromkeys(["conv0", "conv4"], "--keep-float names it")
    assert precisions(built.engine) == ["fp32", "int8", "int8", "int8", "fp32"]


def test_keep_float_must_match(command, model, calib):
    assert "matches no node" in quantize(command, model, calib, "--keep-float", "head", status=2).stderr


def test_labels_give_true_accuracy(command, tmp_path):
    model, folder = classifier(tmp_path / "m.onnx"), tmp_path / "pictures"
    labels = float_outputs(model, prepared(FRAMES)).argmax(axis=2).ravel()
    labels[1::8] = (labels[1::8] + 1) % 10
    folder.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(folder / f"{number}.png")
    (tmp_path / "labels.txt").write_text("".join(f"{i}.png {label}\n" for i, label in enumerate(labels)))
    built = quantize(command, model, folder, *CLASSIFY, "--labels", tmp_path / "labels.txt", "--max-loss", 7)
    right = engine_outputs(built.engine, prepared(FRAMES)).argmax(axis=2).ravel() == labels
    check = built.report["gate"]
    assert (check["measure"], check["sample_count"], check["limit"]) == ("top1_loss_points", 32, 7)
    assert check["accuracy_percent"] == pytest.approx(
        {"float": 75, "int8": 100 * right[1::2].mean()}, abs=0.01
    )
    assert "too few to be sure" in built.stderr


# ---- Advice ----


def test_advice_is_the_same_everywhere(command, model, calib, tmp_path):
    stages = set()
    options = {"precision": "int8", "calib": calib, "keep_float": "conv4", "effort": 0}
    engine = tmp_path / "m.ingot"
    report = ingot.build(model, engine, progress=lambda stage, *_: stages.add(stage), **options)["int8"]
    assert {"checking data", "calibrating, pass 1", "checking accuracy"} <= stages
    assert ingot.inspect(engine)["int8"] == report
    assert sum(layer["arithmetic_percent"] for layer in report["layers"]) == pytest.approx(100, abs=0.1)
    noisiest = min(report["layers"][:4], key=lambda layer: layer["snr_db"])["name"]
    assert f"--keep-float '{noisiest}'" in report["advice"][0]
    text = command("inspect", engine).stdout
    assert all(part in text for part in ["95% interval", "--keep-float names it", *report["advice"]])
    command("bench", engine, "--iterations", 2, "--report", tmp_path / "r.html")
    assert "--keep-float names it" in (tmp_path / "r.html").read_text()


# ---- verify ----


def verify(command, engine, model, data, status):
    return json.loads(
        command("verify", engine, model, "--data", data, "--samples", 8, "--json", status=status).stdout
    )


@pytest.mark.parametrize(
    ("factor", "status", "words"), [(1, 0, None), (0.55, 3, "--max-drift"), (0.7, 3, "--min-agreement")]
)
def test_verify_fails_a_detector_whose_scores_sank(command, frames, detect, tmp_path, factor, status, words):
    engine = quantize(command, detector(tmp_path / "built.onnx", factor, 16), frames, *detect).engine
    result = verify(command, engine, detector(tmp_path / "m.onnx", extent=16), frames, status)
    assert (result["outputs"][0]["problem"] is None, result["max_error"]) == (status == 0, None)
    assert words in result["agreement"]["problem"] if words else result["agreement"]["percent"] > 90


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (0.75, 3)])
def test_verify_fails_tensors_of_the_wrong_scale(command, model, calib, tmp_path, factor, status):
    source = onnx.load(model)
    for tensor in source.graph.initializer[-2:]:
        scaled = onnx.numpy_helper.to_array(tensor) * np.float32(factor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(scaled, tensor.name))
    onnx.save(source, tmp_path / "built.onnx")
    result = verify(command, quantize(command, tmp_path / "built.onnx", calib).engine, model, calib, status)
    assert result["outputs"][0]["noise"] == pytest.approx(1 - factor, abs=0.04)


# ---- fp16 ----


def test_fp16_on_a_cpu_stores_fp16_weights_and_says_so(command, model, tmp_path):
    process = command("build", model, "-o", tmp_path / "m.ingot", "--precision", "fp16", "--effort", 0)
    assert "computed in float32" in process.stderr
    assert (tmp_path / "m.ingot").stat().st_size < 0.6 * model.stat().st_size
    assert precisions(tmp_path / "m.ingot") == ["fp32"] * 5
    assert 55 < engine_snr(tmp_path / "m.ingot", model) < 90
    command("verify", tmp_path / "m.ingot", model, "--data", save(tmp_path / "x.npy", UNSEEN))


@pytest.mark.parametrize("size", [1e6, 1e-8])
def test_fp16_spares_weights_beyond_its_range(tmp_path, size):
    net = Net()
    net.add("Conv", "x", random_array(16, 3, 3, 3) * np.float32(size), output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]})
    ingot.build(model, tmp_path / "m.ingot", precision="fp16", effort=0)
    assert engine_snr(tmp_path / "m.ingot", model) > 100


def test_fp16_does_not_overflow_in_a_spelled_out_layer_norm(tmp_path):
    model, inputs = layer_norm_of_large_values(tmp_path / "m.onnx")
    ingot.build(model, tmp_path / "m.ingot", precision="fp16", effort=0)
    assert_matches(ingot.load(tmp_path / "m.ingot").run(inputs), onnx_runtime(model)(inputs), 2e-2)
