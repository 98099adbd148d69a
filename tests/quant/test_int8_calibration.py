"""The forms of calibration data, and the checks on it. Equal data in any form must give an equal model."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import ingot
from tests.support import random_array
from tests.support.int8 import Net, chain, pixels, prepared, quantize, save

FRAMES = pixels(20)
RECIPE = ["--mean", 0.5, "--std", 0.25]


@pytest.fixture
def model(tmp_path):
    return chain(tmp_path / "m.onnx")


def exported(process):
    ingot.export(process.engine, path := process.engine.with_name("exported.onnx"))
    return path.read_bytes()


def sample_count(process):
    return process.report["sample_count"] + process.report["gate"]["sample_count"]


def write_pictures(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.png")
    return folder


def write_files(folder, samples, suffix):
    folder.mkdir(parents=True)
    for number, sample in enumerate(samples):
        path = folder / f"{number}.{suffix}"
        sample.tofile(path) if suffix == "raw" else np.save(path, sample)
    return folder


def write_list(folder, lines):
    (folder / "list.txt").write_text("".join(f"{line}\n" for line in lines))
    return folder / "list.txt"


# ---- One input ----

X = random_array(20, 3, 16, 16)
TENSOR_FORMS = {
    "stacked": lambda at: save(at / "a.npy", X[:, np.newaxis]),
    "float64": lambda at: save(at / "a.npy", np.float64(X)),
    "fortran": lambda at: save(at / "a.npy", np.asfortranarray(X)),
    "nhwc": lambda at: save(at / "a.npy", X.transpose(0, 2, 3, 1)),
    "npz": lambda at: save(at / "a.npz", {"other": X[:1], "x": X}),
    "lone key": lambda at: save(at / "a.npz", {"arr_0": X}),
    "named": lambda at: f"x={save(at / 'a.npy', X)}",
    "folder": lambda at: write_files(at / "arrays", X, "npy"),
    "list": lambda at: write_list(write_files(at / "raw", X, "raw"), (f"x:={i}.raw" for i in range(20))),
}


@pytest.mark.parametrize("form", TENSOR_FORMS)
def test_forms_of_tensors(command, model, tmp_path, form):
    expected = exported(quantize(command, model, save(tmp_path / "x.npy", X)))
    process = quantize(command, model, TENSOR_FORMS[form](tmp_path))
    assert exported(process) == expected
    assert ("transposed from NHWC" in process.stderr) == (form == "nhwc")


PIXEL_FORMS = {
    "uint8": lambda at: save(at / "a.npy", FRAMES),
    "planar": lambda at: save(at / "a.npy", FRAMES.transpose(0, 3, 1, 2)),
    "floats of 0-255": lambda at: save(at / "a.npy", np.float32(FRAMES)),
    "list": lambda at: write_list(at / "pictures", (f"{i}.png" for i in range(20))),
}


@pytest.mark.parametrize("form", PIXEL_FORMS)
def test_pixels_go_through_the_recipe(command, model, tmp_path, form):
    expected = exported(quantize(command, model, write_pictures(tmp_path / "pictures", FRAMES), *RECIPE))
    assert exported(quantize(command, model, PIXEL_FORMS[form](tmp_path), *RECIPE)) == expected


def test_a_video(command, model, tmp_path):
    cv2 = pytest.importorskip("cv2")
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (32, 32))
    for frame in pixels(20, size=32):
        video.write(frame)
    video.release()
    assert sample_count(quantize(command, model, tmp_path / "v.avi", *RECIPE)) == 20


def test_an_unreadable_picture_is_named_once_and_skipped(command, model, tmp_path):
    folder = write_pictures(tmp_path / "pictures", FRAMES)
    (folder / "7.png").write_text("nothing")
    process = quantize(command, model, folder, *RECIPE)
    assert (process.stderr.count("7.png"), sample_count(process)) == (1, 19)


def test_nothing_stale_is_reused(command, model, tmp_path):
    folder = write_pictures(tmp_path / "pictures", FRAMES // 4)
    first = exported(quantize(command, model, folder, *RECIPE))
    shutil.rmtree(folder)
    second = exported(quantize(command, model, write_pictures(folder, FRAMES), *RECIPE))
    fresh = quantize(
        command, chain(write_pictures(tmp_path / "new", FRAMES) / "m.onnx"), tmp_path / "new", *RECIPE
    )
    assert first != second == exported(fresh)


@pytest.mark.parametrize("shape", [(60, 3, 16, 16), (10, 6, 3, 16, 16)])
def test_a_fixed_batch_is_one_sample(command, tmp_path, shape):
    model = chain(tmp_path / "m.onnx", (6, 3, 16, 16))
    assert sample_count(quantize(command, model, save(tmp_path / "x.npy", random_array(*shape)))) == 10


def test_samples_may_differ_in_size(command, tmp_path):
    model = chain(tmp_path / "m.onnx", ("n", 3, "h", "w"))
    samples = [random_array(3, 12 + i % 3, 20 - i % 2, seed=i) for i in range(20)]
    assert quantize(command, model, write_files(tmp_path / "x", samples, "npy")).report["gate"]["value"] > 25


def test_an_ambiguous_layout_is_asked_about(command, tmp_path):
    model = chain(tmp_path / "m.onnx", (1, 3, "h", "w"))
    samples = save(tmp_path / "x.npy", random_array(20, 3, 16, 3))
    assert "ambiguous" in quantize(command, model, samples, status=1).stderr
    assert sample_count(quantize(command, model, samples, "--shape", "1x3x16x3")) == 20


def with_one(value):
    spoilt = X.copy()
    spoilt[13, 1, 2, 3] = value
    return spoilt


FAULTS = {
    "0-1 floats": (prepared(FRAMES), RECIPE, 1, "the range is 0-1"),
    "0-1 bytes": (FRAMES // 128, RECIPE, 1, "scaled to the range 0-1 already"),
    "beyond the recipe": (X * 1000, RECIPE, 1, "the recipe of input 'x' gives -2 to 2"),
    "bytes without a recipe": (FRAMES, [], 2, "unscaled"),
    "copies": (FRAMES[[*range(16)] * 4], RECIPE, 0, "only 16 of the 64 samples are distinct"),
    "one": (FRAMES[[0] * 64], RECIPE, 1, "leaves none to check"),
    "black": (FRAMES * 0, RECIPE, 1, "all black"),
    "mostly black": (FRAMES * np.uint8(np.arange(20) < 5).reshape(-1, 1, 1, 1), RECIPE, 0, "15 of the 20"),
    "nan": (with_one(np.nan), [], 1, "sample 13 for input 'x' holds NaN"),
    "infinity": (with_one(-np.inf), [], 1, "holds an infinity"),
    "shape": (X[:, :, :15], [], 1, "20x3x15x16"),
    "empty": (X[:0], [], 1, "no usable sample"),
    "few": (X[:5], [], 0, "too few"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_data_is_named(command, model, tmp_path, fault):
    array, options, status, words = FAULTS[fault]
    process = quantize(command, model, save(tmp_path / "x.npy", array), *options, status=status)
    assert words in process.stderr
    assert process.engine.exists() == (status == 0)


def test_good_data_gets_no_warning(command, model, tmp_path):
    assert quantize(command, model, save(tmp_path / "x.npy", pixels(64)), *RECIPE).stderr == ""


def test_wrong_usage(command, model, tmp_path):
    pictures = write_pictures(tmp_path / "pictures", FRAMES[:1])
    (tmp_path / "empty").mkdir()
    assert "has no recipe" in quantize(command, model, pictures, status=2).stderr
    assert "no input 'z'" in quantize(command, model, f"z={pictures}", status=2).stderr
    assert "no file or folder" in quantize(command, model, tmp_path / "absent", status=1).stderr
    assert "has no images" in quantize(command, model, tmp_path / "empty", status=1).stderr
    line = ["build", model, "-o", tmp_path / "m.ingot"]
    assert "--calib" in command(*line, "--precision", "int8", status=2).stderr
    assert "--precision int8" in command(*line, "--calib", pictures, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("form", ["pictures", "array"])
def test_memory_does_not_grow_with_the_samples(command, tmp_path, form):
    model, peaks = chain(tmp_path / "m.onnx", (1, 3, 48, 48)), []
    for count in (10, 1000):
        frames = pixels(count, size=48)
        if form == "pictures":
            calib = write_pictures(tmp_path / str(count), frames)
        else:
            calib = save(tmp_path / f"{count}.npz", {"x": prepared(frames)})
        line = [os.environ["INGOT_COMMAND"], "build", model]
        line += ["--precision", "int8", "--calib", calib, "--scale", 255, "--effort", 0, "--threads", 1]
        measured = command("measure", "--frames", 1, "--json", "--", *line, "-o", tmp_path / "m.ingot")
        peaks.append(json.loads(measured.stdout.splitlines()[-1])["peak_rss_mb"])
    assert peaks[1] < peaks[0] + 4  # the samples are 26 MiB


# ---- Several inputs ----

A, B = random_array(20, 3, 8, 8), 5 * random_array(20, 3, 8, 8, seed=1)


@pytest.fixture
def pair(tmp_path):
    net = Net()
    both = net.add("Concat", net.conv("left", 3, 8), net.conv("in/right", 3, 8), axis=1)
    net.conv(net.add("Relu", both), 16, 8, output="y")
    return net.save(tmp_path / "m.onnx", {"left": [1, 3, 8, 8], "in/right": [1, 3, 8, 8]})


def two_folders(at):
    write_files(at / "both/left", A, "npy")
    return write_files(at / "both/in_right", B, "raw").parent


PAIR_FORMS = {
    "reordered": lambda at: [save(at / "a.npz", {"in/right": B, "left": A})],
    "hailo": lambda at: [save(at / "a.npz", {"net/input_layer10": B, "net/input_layer2": A})],
    "named": lambda at: [f"in/right={save(at / 'b.npy', B)}", "--calib", f"left={save(at / 'a.npy', A)}"],
    "folders": lambda at: [two_folders(at)],
    "list": lambda at: [
        write_list(two_folders(at), (f"in/right:=in_right/{i}.raw left:=left/{i}.npy" for i in range(20)))
    ],
}


@pytest.mark.parametrize("form", PAIR_FORMS)
def test_forms_for_several_inputs(command, pair, tmp_path, form):
    swapped = exported(quantize(command, pair, save(tmp_path / "x.npz", {"left": B, "in/right": A})))
    expected = exported(quantize(command, pair, save(tmp_path / "x.npz", {"left": A, "in/right": B})))
    process = quantize(command, pair, *PAIR_FORMS[form](tmp_path))
    assert exported(process) == expected != swapped
    assert ("'net/input_layer10' feeds input 'in/right'" in process.stderr) == (form == "hailo")


@pytest.mark.parametrize(
    ("arrays", "status", "words"),
    [
        ({"left": A}, 1, "no key 'in/right'"),
        ({"left": A, "right": B}, 1, "no key 'in/right'"),
        ({"left": A[:12], "in/right": B}, 1, "20 samples for 'in/right', but 12 for 'left'"),
        ({"left": A[:1], "in/right": B}, 0, "input 'left' has one sample"),
    ],
)
def test_keys_and_counts(command, pair, tmp_path, arrays, status, words):
    assert words in quantize(command, pair, save(tmp_path / "x.npz", arrays), status=status).stderr
