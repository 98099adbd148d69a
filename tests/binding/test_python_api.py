"""The Python package: arrays in and out, lifetimes, threads, errors and warnings."""

import gc
import os
import re
import signal
import subprocess
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import assert_matches, make_model, onnx_runtime, random_array, save_model

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def relu(tmp_path):
    return save_model(tmp_path / "relu.onnx", [make_node("Relu", ["x"], ["y"])], {"x": (1, 3, 4, 5)}, ["y"])


@pytest.fixture
def two_ports(tmp_path):
    nodes = [make_node("Sub", ["a", "b"], ["9"]), make_node("ArgMax", ["a"], ["1"], axis=1)]
    return save_model(tmp_path / "two.onnx", nodes, {"a": (2, 3), "b": (2, 3)}, ["9", "1"])


@pytest.fixture
def convolutions(tmp_path):
    """Layers of different sizes, so that each has to be tuned."""
    sizes = [16, 24, 32, 40, 48, 56, 64]
    nodes = [make_node("Conv", [f"x{i}", f"w{i}"], [f"x{i + 1}"], pads=[1] * 4) for i in range(6)]
    weights = {f"w{i}": random_array(sizes[i + 1], sizes[i], 3, 3, seed=i) / 16 for i in range(6)}
    return save_model(tmp_path / "convolutions.onnx", nodes, {"x0": (1, 16, 64, 64)}, ["x6"], weights)


@pytest.fixture
def colour_classifier(tmp_path):
    """Its logits are the means of the red, green and blue samples."""
    nodes = [make_node("GlobalAveragePool", ["x"], ["means"]), make_node("Flatten", ["means"], ["y"])]
    model = save_model(tmp_path / "colours.onnx", nodes, {"x": (1, 3, 8, 8)}, ["y"])
    (tmp_path / "names.txt").write_text("\n".join(COLOURS))
    with ingot.load(model, task="classify", names=tmp_path / "names.txt", scale=255) as engine:
        yield engine


@pytest.fixture
def detector(tmp_path):
    """A YOLO head that always sees a cat and, less surely, a dog."""
    head = np.zeros((1, 6, 84), np.float32)
    head[0, :, 0] = [20, 30, 10, 20, 0.9, 0]  # centre, size and a score for each class
    head[0, :, 1] = [50, 50, 8, 8, 0, 0.3]
    nodes = [
        make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        make_node("Min", ["mean", "zero"], ["nothing"]),
        make_node("Add", ["head", "nothing"], ["output0"]),
    ]
    weights = {"head": head, "zero": np.float32(0)}
    model = save_model(tmp_path / "yolo.onnx", nodes, {"images": (1, 3, 64, 64)}, ["output0"], weights)
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    ingot.build(
        model,
        tmp_path / "yolo.ingot",
        head="yolov8",
        names=tmp_path / "names.txt",
        resize="letterbox",
        scale=255,
    )
    return tmp_path / "yolo.ingot"


def picture(height=30, width=44):
    """Mostly green, and different at every pixel."""
    return np.random.default_rng(0).integers((0, 128, 0), (64, 256, 128), (height, width, 3), np.uint8)


# ---- Building and loading ----


def test_build_then_load_and_run(convolutions, tmp_path):
    stages = []
    path = tmp_path / "new folder/é.ingot"
    report = ingot.build(convolutions, path, effort=np.int64(1), progress=lambda *step: stages.append(step))
    assert report["engine"] == str(path)
    assert stages
    assert all(done <= total for _, done, total in stages)
    inputs = {"x0": random_array(1, 16, 64, 64)}
    with ingot.load(path, threads=2, streams=1) as engine:
        assert_matches(engine.run(inputs), onnx_runtime(convolutions)(inputs))


def test_a_file_name_need_not_be_utf8(relu, tmp_path):
    path = os.fsencode(tmp_path) + b"/\xff.ingot"
    ingot.build(relu, path, effort=0)
    assert ingot.load(os.fsdecode(path)).inputs[0].name == "x"


def test_ports_and_inspect_describe_the_model(two_ports):
    engine = ingot.load(two_ports)
    assert [(p.name, p.dtype, p.shape) for p in engine.inputs] == [(n, np.float32, (2, 3)) for n in "ab"]
    assert [(p.name, p.dtype, p.shape) for p in engine.outputs] == [
        ("9", np.float32, (2, 3)),
        ("1", np.int64, (2, 1)),
    ]
    assert engine.task is None
    assert [port["name"] for port in ingot.inspect(two_ports)["outputs"]] == ["9", "1"]


def test_keywords_reach_the_compiler(tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": ("n", 4)}, ["y"])
    port = ingot.load(model, batch=(1, 2, 8), threads=None).inputs[0]
    assert (port.shape, port.min_shape, port.opt_shape, port.max_shape) == ((-1, 4), (1, 4), (2, 4), (8, 4))
    assert ingot.load(model, shape={"x": (5, 4)}).inputs[0].shape == (5, 4)


@pytest.mark.parametrize("options", [{"efort": 1}, {"effort": 9}, {"effort": object()}, {"effort": np.nan}])
def test_a_bad_option_is_named(relu, tmp_path, options):
    with pytest.raises(ingot.OptionError, match=next(iter(options))):
        ingot.build(relu, tmp_path / "out.ingot", **options)
    assert not (tmp_path / "out.ingot").exists()


def test_each_kind_of_failure_has_its_exception(relu, tmp_path):
    with pytest.raises(ingot.SystemCallError, match=r"absent\.onnx"):
        ingot.load(tmp_path / "absent.onnx")
    with pytest.raises(ingot.OptionError, match="null character"):
        ingot.load(f"{relu}\0")
    relu.write_bytes(relu.read_bytes()[:20])
    with pytest.raises(ingot.FileFormatError, match=r"relu\.onnx"):
        ingot.load(relu)
    unknown = save_model(tmp_path / "m.onnx", [make_node("Frobnicate", ["x"], ["y"])], {"x": (1,)}, ["y"])
    with pytest.raises(ingot.UnsupportedError, match="Frobnicate"):
        ingot.build(unknown, tmp_path / "out.ingot")


def test_the_librarys_warnings_are_pythons(tmp_path):
    onnx.save(make_model([make_node("Relu", ["x"], ["y"])], {"x": (1,)}, ["y"]), tmp_path / "m.onnx")
    with pytest.warns(ingot.IngotWarning, match="changes nothing") as caught:
        ingot.build(tmp_path / "m.onnx", tmp_path / "m.ingot", raw_io=True)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(ingot.IngotWarning, match="changes nothing"):
            ingot.load(tmp_path / "m.onnx", raw_io=True)


def test_ctrl_c_stops_a_build_and_keeps_the_old_file(convolutions, tmp_path):
    output = tmp_path / "engines/out.ingot"
    output.parent.mkdir()
    output.write_text("old")
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        ingot.build(
            convolutions, output, effort=3, force=True, progress=lambda *_: signal.raise_signal(signal.SIGINT)
        )
    assert threading.active_count() == threads
    assert [path.read_bytes() for path in output.parent.iterdir()] == [b"old"]


# ---- Tensors ----


def test_outputs_come_in_the_models_order(two_ports):
    a, b = random_array(2, 3), random_array(2, 3, seed=1)
    outputs = ingot.load(two_ports).run({"b": b, "a": a})
    assert list(outputs) == ["9", "1"]
    np.testing.assert_array_equal(outputs["9"], a - b)
    np.testing.assert_array_equal(outputs["1"][:, 0], a.argmax(axis=1))
    assert outputs.latency_ms > 0
    assert outputs.stream_id == 0


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x[0],
        lambda x: x.tolist(),
        lambda x: x.astype(np.float64),
        lambda x: x.astype(">f4"),
        lambda x: np.repeat(x, 2, axis=3)[..., ::2],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        np.asfortranarray,
        misaligned,
    ],
    ids=["no batch", "list", "float64", "big-endian", "strided", "read-only", "fortran", "misaligned"],
)
def test_an_array_may_come_in_any_form(relu, form):
    x = random_array(1, 3, 4, 5)
    np.testing.assert_array_equal(ingot.load(relu).run(form(x))["y"], np.maximum(x, 0))


def test_scalars_and_empty_arrays(tmp_path):
    nodes = [make_node("Neg", ["x"], ["y"]), make_node("NonZero", ["flags"], ["where"])]
    inputs = {"x": np.float32(2), "flags": np.zeros(3, bool)}
    outputs = ingot.load(save_model(tmp_path / "m.onnx", nodes, inputs, ["y", "where"])).run(inputs)
    assert (outputs["y"].shape, outputs["y"], outputs["where"].shape) == ((), -2, (1, 0))


def test_suitable_arrays_are_not_copied(tmp_path):
    x = random_array(1024, 1024)
    engine = ingot.load(save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": x}, ["y"]))

    def numpy_bytes(array):
        tracemalloc.start()
        engine.run(array)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert numpy_bytes(x) < x.nbytes / 10
    assert numpy_bytes(x.T) >= x.nbytes


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": random_array(2, 3)}, "'b' is missing"),
        ({"a": random_array(2, 3), "c": random_array(2, 3)}, "no input 'c'"),
        (random_array(2, 3), "pass a dict"),
        (
            {"a": random_array(2, 3), "b": np.zeros((2, 3), np.uint8)},
            "'b' takes float32, but was given uint8",
        ),
        ({"a": random_array(2, 3), "b": random_array(3, 2)}, "'b'"),
        ({"a": random_array(2, 3), "b": random_array(*[1] * 9)}, "9 axes"),
        ({"a": random_array(2, 3), "b": [[1.0], [1.0, 2.0]]}, "not an array"),
    ],
)
def test_unsuitable_inputs_are_explained(two_ports, inputs, message):
    with pytest.raises(ingot.InputError, match=message):
        ingot.load(two_ports).run(inputs)


# ---- Lifetimes and threads ----


def test_outputs_outlive_later_runs_and_the_engine(relu):
    x = random_array(1, 3, 4, 5)
    with ingot.load(relu) as engine:
        kept = engine.run(x)["y"][0, 1:]
        gc.collect()
        for seed in range(1, 20):
            engine.run(random_array(*x.shape, seed=seed))
    with pytest.raises(ingot.IngotError, match="closed"):
        engine.run(x)
    engine.close()
    np.testing.assert_array_equal(kept, np.maximum(x, 0)[0, 1:])


def test_each_thread_gets_its_own_answer_until_another_closes_the_engine(convolutions):
    engine = ingot.load(convolutions, threads=2, streams=2)
    inputs = [random_array(1, 16, 64, 64, seed=seed) for seed in range(4)]
    expected = [engine.run(x)["x6"] for x in inputs]
    finished_runs = threading.Semaphore(0)

    def run_until_closed(x, y):
        while True:
            np.testing.assert_array_equal(engine.run(x)["x6"], y)
            finished_runs.release()

    with ThreadPoolExecutor(len(inputs)) as pool, engine:
        futures = [pool.submit(run_until_closed, *pair) for pair in zip(inputs, expected, strict=True)]
        assert all(finished_runs.acquire(timeout=60) for _ in range(20))
    assert {str(future.exception()) for future in futures} == {"the engine is closed; load it again"}


def test_the_gil_is_released_while_the_library_works(colour_classifier, tmp_path):
    """The library waits on a pipe that only this Python thread can fill."""
    Image.fromarray(picture()).save(tmp_path / "picture.png")
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(colour_classifier.predict, tmp_path / "pipe")
        (tmp_path / "pipe").write_bytes((tmp_path / "picture.png").read_bytes())
        assert result.result().classes[0].label == "green"


# ---- Frames ----


def test_a_classifier_gives_classes_and_its_raw_outputs(colour_classifier):
    result = colour_classifier.predict(np.full((20, 10, 3), (51, 0, 255), np.uint8), top_k=2)
    assert [(c.class_id, c.label) for c in result.classes] == [(2, "blue"), (0, "red")]
    assert result.detections == []
    np.testing.assert_allclose(result.outputs["y"], [[0.2, 0, 1]], atol=1e-5)


def test_every_form_of_a_picture_gives_the_same_answer(colour_classifier, tmp_path):
    rgb = picture()
    Image.fromarray(rgb).save(tmp_path / "picture.png")
    forms = {
        "path": (tmp_path / "picture.png", "rgb"),
        "text": (str(tmp_path / "picture.png"), "bgr"),
        "pillow": (Image.fromarray(rgb).convert("RGBA"), "bgr"),
        "list": ([rgb], "rgb"),
        "bgr": (rgb[..., ::-1].copy(), "bgr"),
        "reversed view": (rgb[..., ::-1], "bgr"),
        "rgba": (np.dstack([rgb, rgb[..., 0]]), "rgba"),
        "row pitch": (np.pad(rgb, ((2, 2), (3, 8), (0, 0)))[2:-2, 3:-8], "rgb"),
        "negative pitch": (rgb[::-1].copy()[::-1], "rgb"),
    }
    expected = colour_classifier.predict(rgb).outputs["y"]
    for name, (frame, pixel_format) in forms.items():
        actual = colour_classifier.predict(frame, pixel_format=pixel_format).outputs["y"]
        np.testing.assert_allclose(actual, expected, atol=1e-6, err_msg=name)


def test_grey_pictures(colour_classifier):
    grey = np.full((6, 6), 51, np.uint8)
    for frame in (grey, grey[..., np.newaxis], Image.fromarray(grey), Image.fromarray(grey * np.uint16(257))):
        np.testing.assert_allclose(
            colour_classifier.predict(frame, pixel_format="gray").outputs["y"], 0.2, atol=1e-5
        )


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize("pixel_format", ["nv12", "nv21", "i420", "yuyv", "yuv444"])
def test_yuv_arrays(colour_classifier, pixel_format, gap):
    y, u, v = Image.new("RGB", (1, 1), (200, 100, 50)).convert("YCbCr").getpixel((0, 0))
    samples, shape = {
        "nv12": ([y] * 96 + [u, v] * 24, (12, 12)),
        "nv21": ([y] * 96 + [v, u] * 24, (12, 12)),
        "i420": ([y] * 96 + [u] * 24 + [v] * 24, (12, 12)),
        "yuyv": ([y, u, y, v] * 48, (8, 12, 2)),
        "yuv444": ([y, u, v] * 96, (8, 12, 3)),
    }[pixel_format]
    frame = np.zeros((shape[0], 12 + gap, *shape[2:]), np.uint8)[:, :12]
    frame[...] = np.reshape(samples, shape)
    result = colour_classifier.predict(frame, pixel_format=pixel_format, color="bt601-full")
    np.testing.assert_allclose(result.outputs["y"][0] * 255, (200, 100, 50), atol=3)  # Pillow rounds down


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (picture().astype(np.float32), {}, ingot.InputError, "uint8"),
        (picture().transpose(2, 0, 1), {}, ingot.InputError, "height, width, 3"),
        (picture()[:0], {}, ingot.InputError, "0x44"),
        (picture(31)[..., 0], {"pixel_format": "nv12"}, ingot.InputError, "even"),
        (None, {}, ingot.InputError, "NoneType"),
        (picture(), {"pixel_format": "rbg"}, ingot.OptionError, "rbg"),
        (picture(), {"color": "bt2020"}, ingot.OptionError, "bt2020"),
        (picture(), {"top_k": 2**32 + 1}, ingot.OptionError, "top_k"),
        (picture(), {"conf": "high"}, ingot.OptionError, "conf"),
        (picture(), {"classes": ["red"]}, ingot.OptionError, "classes"),
        ("absent.jpg", {}, ingot.SystemCallError, "absent.jpg"),
        (__file__, {}, ingot.FileFormatError, "test_python_api"),
    ],
)
def test_unsuitable_frames_are_explained(colour_classifier, frame, options, error, message):
    with pytest.raises(error, match=message):
        colour_classifier.predict(frame, **options)


def test_a_detector_gives_boxes_in_the_frames_pixels(detector):
    frame = picture(128, 128)
    with ingot.load(detector) as engine:
        cat, dog = engine.predict(frame).detections
        assert engine.task == "detect"
        assert engine.predict(frame, conf=0.4).detections == [cat]
        assert engine.predict(frame, max_det=1).detections == [cat]
        assert engine.predict(frame, classes=[1]).detections == [dog]
        assert engine.predict(frame, classes=[]).detections == []
    assert cat == ingot.Detection(0, "cat", pytest.approx(0.9), (30, 40, 50, 80))


def test_the_c_example(detector, tmp_path):
    program = Path(os.environ["INGOT_LIBRARY"]).resolve().parent / "examples/detect"
    Image.fromarray(picture(128, 128)).save(tmp_path / "picture.png")

    def run(image):
        process = subprocess.run(
            [program, detector, tmp_path / image], capture_output=True, text=True, check=False
        )
        return process.returncode, process.stdout, process.stderr

    assert run("picture.png") == (0, "cat 0.90 at 30 40 50 80\n", "")
    status, _, message = run("absent.png")
    assert status == 1
    assert "absent.png" in message


def test_the_c_example_with_several_cameras(detector, tmp_path):
    Image.fromarray(picture()).save(tmp_path / "frame.png")
    program = Path(os.environ["INGOT_LIBRARY"]).parent / "examples/cameras"
    printed = subprocess.check_output([program, detector, *[tmp_path / "frame.png"] * 3], text=True)
    counts = [list(map(int, re.findall(r"\d+", line))) for line in printed.splitlines()[:-1]]
    assert [(camera, objects, frames + lost) for camera, objects, frames, lost in counts] == [
        (camera, 2 * counts[camera][2], 30) for camera in range(3)
    ]


@pytest.mark.slow
def test_max_memory_lasts_as_long_as_the_engine(tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Relu", ["x"], ["y"])], {"x": ["n"]}, ["y"])
    large = np.zeros(80 << 18, np.float32)
    gc.collect()  # what earlier tests left counts too
    tight, loose = ingot.load(model, max_memory="64M"), ingot.load(model, max_memory="1G")
    with tight:
        assert tight.run(large[:9])["y"].shape == (9,)
        with pytest.raises(ingot.OutOfMemoryError, match="limit of 64 MiB"):
            loose.run(large)
    with loose:
        assert loose.run(large)["y"].shape == large.shape
