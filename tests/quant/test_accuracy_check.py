"""What the accuracy check cannot be kept from seeing, and which samples give its figures.

ONNX Runtime on the float model is the oracle.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ingot
from tests.support import random_array
from tests.support.int8 import (
    Net,
    chain,
    classifier,
    float_outputs,
    outputs,
    pixels,
    prepared,
    quantize,
    save,
    snr_db,
)

X, UNSEEN = random_array(64, 8, 8, 8), random_array(32, 8, 8, 8, seed=1)
FRAMES = pixels(64)
CLASSIFY = ["--task", "classify", "--scale", 255]


def engine_outputs(engine: Path, samples: np.ndarray) -> np.ndarray:
    with ingot.load(engine, threads=1) as loaded:
        return outputs(loaded.run, samples)


def exported(engine: Path) -> bytes:
    ingot.export(engine, path := engine.with_name("exported.onnx"))
    return path.read_bytes()


def float_layers(report: dict) -> list[str]:
    return [layer["name"] for layer in report["layers"] if layer["reason"] == "the accuracy limit needs it"]


# ---- Channels ----

ENDINGS = {
    "nchw": lambda net, x: (x, 1),
    "nhwc": lambda net, x: (net.add("Transpose", x, perm=[0, 2, 3, 1]), 3),
    "yolo": lambda net, x: (net.add("Reshape", x, np.int64([0, 0, 64])), 1),
    "transposed": lambda net, x: (
        net.add("Transpose", net.add("Reshape", x, np.int64([0, 0, 64])), perm=[0, 2, 1]),
        2,
    ),
    "one row": lambda net, x: (
        net.add("Flatten", net.add("MaxPool", x, kernel_shape=[1, 1], strides=[8, 8])),
        1,
    ),
}


def mixed_head(path: Path, ending: str, count: int) -> tuple[Path, int]:
    """The last channel reads features that are a hundredth as strong as those that the others read."""
    net = Net()
    strengths = np.float32([100] * 32 + [1] * 32).reshape(-1, 1, 1, 1)
    x = net.silu(net.add("Conv", "x", random_array(64, 8, 5, 5) / 14 * strengths, pads=[2] * 4))
    weights = random_array(count, 64, 1, 1, seed=1) / 4
    weights[-1, :32] = 0
    y, axis = ENDINGS[ending](net, net.add("Conv", x, weights, name="head"))
    net.add("Identity", y, output="y")
    return net.save(path, {"x": [1, 8, 8, 8]}), axis


def channel_snr(engine: Path, model: Path, samples: np.ndarray, axis: int) -> float:
    sides = engine_outputs(engine, samples), float_outputs(model, samples)
    return snr_db(*(np.take(side, -1, axis + 1) for side in sides))


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_ruined_channel_is_reported_and_repaired(command, tmp_path, ending, count):
    (model, axis), calib = mixed_head(tmp_path / "m.onnx", ending, count), save(tmp_path / "x.npy", X)
    lax = quantize(command, model, calib, "--min-snr", -30)
    check = lax.report["gate"]
    assert snr_db(engine_outputs(lax.engine, UNSEEN), float_outputs(model, UNSEEN)) > 28
    assert (check["channel"], check["axis"], check["value"] < 10) == (count - 1, axis, True)
    held_out = X[check["held_out"]["calib"]]
    assert check["value"] == pytest.approx(channel_snr(lax.engine, model, held_out, axis), abs=0.5)
    refusal = command("verify", lax.engine, model, "--data", calib, "--samples", 16, status=3)
    assert f"channel {count - 1} of axis {axis}" in refusal.stderr or "--max-error" in refusal.stderr

    built = quantize(command, model, calib)
    assert float_layers(built.report) == ["head"]
    assert channel_snr(built.engine, model, UNSEEN, axis) > 20
    command("verify", built.engine, model, "--data", calib, "--samples", 16)


def test_noise_behind_an_offset_is_refused_if_it_cannot_be_repaired(command, tmp_path):
    """One saturated pixel, in a channel that nothing reads, makes the steps of the only layer coarse."""
    net, weights, samples = Net(), random_array(3, 8, 3, 3) / 8, X.copy()
    weights[:, 0], samples[:, 0, 0, 0] = 0, 400
    net.add("Conv", "x", weights, np.float32([320] * 3), output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 8, 8, 8]})
    built = quantize(command, model, save(tmp_path / "x.npy", samples), status=3)
    assert "dB in 'y', channel" in built.stderr
    assert not built.engine.exists()


@pytest.mark.parametrize("joined", [True, False])
def test_scores_that_are_all_but_zero_cost_no_float_layer(command, tmp_path, joined):
    net = Net()
    x = net.silu(net.conv("x", 8, 32))
    boxes = net.conv(x, 32, 4, 1, gain=100, output="boxes")
    scores = net.add("Sigmoid", net.conv(x, 32, 80, 1, gain=8, bias=-60), output="scores")
    names = [net.add("Concat", boxes, scores, axis=1, output="y")] if joined else [boxes, scores]
    model = net.save(tmp_path / "m.onnx", {"x": [1, 8, 8, 8]}, names)
    assert float_layers(quantize(command, model, save(tmp_path / "x.npy", X)).report) == []


# ---- Samples ----


def test_one_ruined_sample_is_seen_among_many(command, tmp_path):
    """Four samples are hardly over one step of the first layer, and then normalized."""
    net, samples = Net(), random_array(256, 64)
    samples[100:104] *= 0.016
    x = net.add("Gemm", "x", random_array(64, 64) / 8)
    net.add("LpNormalization", x, output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 64]})
    built = quantize(command, model, save(tmp_path / "x.npy", samples), status=3)
    assert "on sample 100 of --calib" in built.stderr


def test_nan_from_the_float_model_is_an_error(command, tmp_path):
    net = Net()
    net.add("Log", net.conv("x", 8, 8), output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 8, 8, 8]})
    assert "itself gives NaN" in quantize(command, model, save(tmp_path / "x.npy", X), status=1).stderr


@pytest.mark.parametrize("count", [2, 3, 7, 64])
def test_held_out_samples_change_the_figure_and_nothing_else(command, tmp_path, count):
    model, _ = mixed_head(tmp_path / "m.onnx", "nchw", 3)
    first = quantize(command, model, save(tmp_path / "x.npy", X[:count]))
    kept, held_out = exported(first.engine), first.report["gate"]["held_out"]["calib"]
    assert float_layers(first.report) == ["head"]
    assert len(held_out) == first.report["gate"]["sample_count"] == count - first.report["sample_count"]
    assert f"samples {held_out[0]}" in command("inspect", first.engine).stdout
    samples = X[:count].copy()
    samples[held_out] = 0.7 * UNSEEN[: len(held_out)]
    second = quantize(command, model, save(tmp_path / "x.npy", samples))
    assert exported(second.engine) == kept
    assert second.report["gate"]["value"] != first.report["gate"]["value"]


def test_samples_that_miss_the_limit_are_not_those_that_report_on_the_repair(command, tmp_path):
    """Only the samples that are held out at first have values that clip."""
    model, samples = chain(tmp_path / "m.onnx"), random_array(64, 3, 16, 16)
    samples[3::4] *= 3
    check = quantize(command, model, save(tmp_path / "x.npy", samples)).report["gate"]
    assert check["held_out"]["calib"] == list(range(2, 64, 4))
    engine = model.with_suffix(".ingot")
    assert snr_db(engine_outputs(engine, samples[3::4]), float_outputs(model, samples[3::4])) > 20


def test_a_copy_of_a_calibration_sample_is_not_held_out(command, tmp_path):
    samples = random_array(16, 3, 16, 16).repeat(4, axis=0)
    report = quantize(command, chain(tmp_path / "m.onnx"), save(tmp_path / "x.npy", samples)).report
    assert (report["gate"]["held_out"]["calib"], report["sample_count"]) == ([12, 28, 44, 60], 48)


# ---- Labels ----


def write_pictures(folder: Path, frames: np.ndarray) -> Path:
    folder.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number:02}.png")
    return folder


def labelled(folder: Path, model: Path, shift: int = 0) -> list:
    """FRAMES, labelled with the float model's own answers, or with classes that are `shift` further on."""
    answers = float_outputs(model, prepared(FRAMES)).argmax(axis=2).ravel()
    labels = folder / "labels.txt"
    labels.write_text("".join(f"{i:02}.png {(answer + shift) % 10}\n" for i, answer in enumerate(answers)))
    return ["--images", write_pictures(folder / "labelled", FRAMES), "--labels", labels]


@pytest.mark.parametrize("shift", [0, 3])
def test_no_labels_pass_a_model_that_disagrees_with_float(command, tmp_path, shift):
    """Calibration sees only dark pictures, so real ones are clipped."""
    model, dark = classifier(tmp_path / "m.onnx"), write_pictures(tmp_path / "dark", pixels(32, 1) // 16)
    built = quantize(command, model, dark, *CLASSIFY, *labelled(tmp_path, model, shift), status=3)
    assert "a drift in class probabilities" in built.stderr
    assert "of --images" in built.stderr
    assert ("or the recipe are wrong" in built.stderr) == bool(shift)


@pytest.mark.parametrize("shift", [0, 3])
def test_labels_add_a_check_unless_float_only_guesses_on_them(command, tmp_path, shift):
    model, calib = classifier(tmp_path / "m.onnx"), write_pictures(tmp_path / "calib", pixels(64, 1))
    built = quantize(command, model, calib, *CLASSIFY, *labelled(tmp_path, model, shift))
    check = built.report["gate"]
    measures = ["top1_loss_points", "class_drift_points", "snr_db", "sample_snr_db"]
    assert [found["measure"] for found in check["checks"]] == measures[bool(shift) :]
    assert check["accuracy_percent"] == ({"float": 0, "int8": None} if shift else {"float": 100, "int8": 100})
    assert ("or the recipe are wrong" in built.stderr) == bool(shift)
    assert len(check["held_out"]["images"]) == 32
    assert check["limit"] == (2 if shift else 100 * 2 / 32)


def test_labels_refuse_a_loss_that_the_drift_does_not_show(command, tmp_path):
    """The classes' weights differ by far less than a step, so the probabilities are all but even."""
    net, weights = Net(), random_array(1, 16, 3, 3) / 12 + 1e-5 * random_array(10, 16, 3, 3, seed=1)
    x = net.add("Conv", net.conv("x", 3, 16), weights)
    net.add("Flatten", net.add("GlobalAveragePool", x), output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]})
    calib = write_pictures(tmp_path / "calib", pixels(64, 1))
    assert quantize(command, model, calib, *CLASSIFY).report["gate"]["value"] < 0.01
    built = quantize(command, model, calib, *CLASSIFY, *labelled(tmp_path, model), status=3)
    assert "a loss in top-1" in built.stderr


def test_a_labelled_copy_of_a_calibration_picture_is_not_held_out(command, tmp_path):
    model = classifier(tmp_path / "m.onnx")
    given = labelled(tmp_path, model)
    shutil.copytree(tmp_path / "labelled", tmp_path / "calib")
    held_out = quantize(command, model, tmp_path / "calib", *CLASSIFY, *given).report["gate"]["held_out"]
    assert held_out["images"] == [f"{number:02}.png" for number in held_out["calib"]]


def test_every_picture_of_a_fixed_batch_counts(command, tmp_path):
    model = classifier(tmp_path / "m.onnx", batch=4)
    built = quantize(command, model, save(tmp_path / "x.npy", FRAMES), *CLASSIFY)
    batches = prepared(FRAMES).reshape(16, 4, 3, 16, 16)[built.report["gate"]["held_out"]["calib"]]
    with ingot.load(built.engine) as engine, ingot.load(model) as exact:
        sides = np.exp(np.float64([[each.run(x)["y"] for x in batches] for each in (engine, exact)]))
    roots = np.sqrt(sides / sides.sum(axis=-1, keepdims=True))
    drift = 50 * np.sum((roots[0] - roots[1]) ** 2) / 16
    assert built.report["gate"]["value"] == pytest.approx(drift, rel=0.02)


# ---- What the drift does not show ----


def test_an_output_that_is_not_decoded_is_held_to_its_own_limit(command, tmp_path):
    """A classifier that also returns a map, which reads features a fortieth as strong as the others."""
    net, strengths = Net(), np.float32([40] * 32 + [1] * 32).reshape(-1, 1, 1, 1)
    x = net.add("Conv", "x", random_array(64, 3, 5, 5) / 2 * strengths, pads=[2] * 4)
    weights = random_array(4, 64, 1, 1, seed=1)
    weights[:, :32] = 0
    extra = net.add("Conv", x := net.silu(x), weights, name="extra", output="map")
    logits = net.add("Gemm", net.add("Flatten", net.add("GlobalAveragePool", x)), random_array(64, 10) / 800)
    net.add("Softmax", logits, output="y")
    model = net.save(tmp_path / "m.onnx", {"x": [1, 3, 16, 16]}, ["y", extra])
    calib, options = save(tmp_path / "x.npy", FRAMES), ["--task", "classify", "--scale", 255]
    lax = quantize(command, model, calib, *options, "--min-snr", 0)
    assert 6 < lax.report["gate"]["snr_db"] < 14
    data = ["--data", save(tmp_path / "unseen.npy", prepared(pixels(16, 1)))]
    assert "output 'map'" in command("verify", lax.engine, model, *data, status=3).stderr
    built = quantize(command, model, calib, *options)
    assert float_layers(built.report) == ["extra"]
    command("verify", built.engine, model, *data)


def test_scores_that_sink_just_under_a_threshold_fail_though_they_hardly_drift(command, tmp_path):
    """Half of the scores are 0.503, and their logits are less than half of a step over zero."""
    net = Net()
    x = net.add("Conv", "x", np.float32([1, 0, 0]).reshape(1, 3, 1, 1), np.float32([-0.002]))
    scores = net.add("Sigmoid", net.add("Reshape", x, np.int64([1, 1, 64])))
    boxes = np.float32([[*np.mgrid[0.5:8, 0.5:8].reshape(2, 64), *np.ones((2, 64))]])
    net.add("Concat", boxes, scores, axis=1, output="y")
    model, samples = net.save(tmp_path / "m.onnx", {"x": [1, 3, 8, 8]}), 3 * random_array(16, 3, 8, 8)
    samples[:, 0] = np.where(samples[:, 0] > 0, 3, 0.014)
    (names := tmp_path / "names.txt").write_text("thing\n")
    decoding = ["--task", "detect", "--head", "yolov8", "--names", names, "--recipe", "none"]
    options = [save(tmp_path / "x.npy", samples), *decoding]
    assert "in the number of boxes" in quantize(command, model, *options, status=3).stderr
    assert quantize(command, model, *options, "--max-loss", 100).report["gate"]["value"] < 0.01
