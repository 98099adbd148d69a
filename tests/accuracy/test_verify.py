"""`ingot verify`: its measures against NumPy's, and faults that are planted for it to find."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.oracle.matching import float_mismatches
from tests.support import onnx_runtime, random_array, save_model

X = random_array(4, 3, 8, 8)


def verify(command, *arguments, status=0):
    process = command("verify", *arguments, "--json", status=status)
    return json.loads(process.stdout) if process.stdout else process.stderr


def network(path, spoil=None):
    """Four convolutions with batch norm, then class scores and a second output."""
    nodes, weights, last = [], {}, "x"
    for i in range(4):
        weights[f"w{i}"] = random_array(8, 8 if i else 3, 3, 3, seed=i) / 6
        weights[f"b{i}"] = random_array(8, seed=10 + i) / 4
        weights[f"v{i}"] = 0.5 + np.abs(random_array(8, seed=20 + i))
        nodes += [
            make_node("Conv", [last, f"w{i}"], [f"c{i}"], f"conv{i}", pads=[1] * 4),
            make_node(
                "BatchNormalization", [f"c{i}", f"v{i}", f"b{i}", f"b{i}", f"v{i}"], [f"n{i}"], f"norm{i}"
            ),
            make_node("LeakyRelu", [f"n{i}"], [last := f"r{i}"], f"relu{i}"),
        ]
    nodes += [
        make_node("ReduceMean", [last], ["y"], axes=[2, 3], keepdims=0),
        make_node("Tanh", [last], ["head/z"]),
    ]
    if spoil is not None:
        weights[f"w{spoil}"][1, 2, 1, 1] += 0.25
    return save_model(path, nodes, {"x": [1, 3, 8, 8]}, ["y", "head/z"], weights)


@pytest.fixture
def model(tmp_path):
    return network(tmp_path / "m.onnx")


@pytest.fixture
def tensors(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "x.npy"


def build(model, **options):
    ingot.build(model, model.with_suffix(".ingot"), effort=0, **options)
    return model.with_suffix(".ingot")


def outputs_of(model, inputs=X):
    run = onnx_runtime(model)
    return [run({"x": x[np.newaxis]}) for x in inputs]


def save_joined(path, runs, join=np.concatenate):
    np.savez(path, **{name: join([run[name] for run in runs]) for name in runs[0]})
    return path


def save_results(folder, runs, suffix="raw"):
    for number, run in enumerate(runs):
        (folder / f"Result_{number}").mkdir(parents=True)
        for name, array in run.items():
            path = folder / f"Result_{number}/{name.replace('/', '_')}.{suffix}"
            array.tofile(path) if suffix == "raw" else np.save(path, array)
    return folder


# ---- An engine against its model ----


def test_a_right_engine_passes(command, model, tensors):
    engine = build(model)
    result = verify(command, engine, model, "--data", tensors)
    assert (result["passed"], result["sample_count"], result["max_error"]) == (True, 4, 1e-3)
    assert [(o["name"], o["problem"]) for o in result["outputs"]] == [("y", None), ("head/z", None)]
    assert ingot.verify(engine, model, data=tensors) == result
    text = command("verify", model, "--data", tensors, "--layers", "--samples", 1).stdout
    assert all(part in text for part in ["1 sample", "head/z", "conv3", "passed"])


@pytest.mark.parametrize("layer", [0, 2, 3])
def test_a_changed_weight_is_found_at_its_layer(command, model, tensors, tmp_path, layer):
    engine = build(network(tmp_path / "bad.onnx", spoil=layer))
    result = verify(command, engine, model, "--data", tensors, status=3)
    assert not result["passed"]
    assert result["layers"][0]["name"] == f"r{layer}"
    assert f"conv{layer}" in result["layers"][0]["nodes"]
    with pytest.raises(ingot.LimitMissedError, match="--max-error") as caught:
        ingot.verify(engine, model, data=tensors)
    assert caught.value.report == result
    verify(command, engine, model, "--data", tensors, "--max-error", 100, "--min-cosine", 0.5)
    verify(command, engine, model, "--data", tensors, "--max-error", 100, "--min-cosine", 0.999999, status=3)


@pytest.mark.slow
def test_layers_are_compared_in_groups_that_fit_the_memory(command, tmp_path):
    def chain(path, spoil):
        nodes = [
            make_node("Softmax", [f"v{i}"], [f"v{i + 1}"])
            if i % 2
            else make_node("Div", [f"v{i}", "other" if i == spoil else "k"], [f"v{i + 1}"])
            for i in range(61)
        ]
        return save_model(
            path, nodes, {"v0": [65536, 4]}, ["v61"], {"k": np.float32(0.2), "other": np.float32(0.4)}
        )

    np.save(tmp_path / "x.npy", random_array(65536, 4))
    models = chain(tmp_path / "bad.onnx", 58), chain(tmp_path / "good.onnx", None)
    result = verify(command, *models, "--data", tmp_path / "x.npy", "--max-memory", "40M", status=3)
    assert result["layers"][0]["name"] == "v59"


def test_layers_after_a_shape_that_depends_on_data(command, tmp_path):
    def picky(path, factor):
        nodes = [
            make_node("Relu", ["x"], ["positive"]),
            make_node("NonZero", ["positive"], ["places"]),
            make_node("Cast", ["places"], ["floats"], to=1),
            make_node("Pow", ["floats", "k"], ["raised"]),
            make_node("Sin", ["raised"], ["y"]),
        ]
        return save_model(path, nodes, {"x": [9]}, ["y"], {"k": np.float32(factor)})

    np.save(tmp_path / "x.npy", random_array(3, 9))
    good = picky(tmp_path / "good.onnx", 0.3)
    assert verify(command, good, "--data", tmp_path / "x.npy")["sample_count"] == 3
    result = verify(command, picky(tmp_path / "bad.onnx", 0.4), good, "--data", tmp_path / "x.npy", status=3)
    assert result["layers"][0]["name"] == "raised"


EDITS = {
    "start": ({"start": "r1"}, {"r1": random_array(2, 8, 8, 8)}),
    "end": ({"end": "r2,conv1"}, {"x": X}),
    "split": ({"split": "x:1"}, {f"x_{i}": X[:, i : i + 1] for i in range(3)}),
    "layout": ({"layout": "nhwc"}, {"x": X.transpose(0, 2, 3, 1)}),
    "frames": (
        {"pixel_format": "nv12", "mean": 0.5},
        {"x": np.random.default_rng(0).integers(0, 256, (3, 24, 20), np.uint8)},
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_engine_verifies_against_the_unedited_model(command, model, tmp_path, edit):
    options, arrays = EDITS[edit]
    np.savez(tmp_path / "in.npz", **arrays)
    result = verify(command, build(model, **options), model, "--data", tmp_path / "in.npz")
    assert result["sample_count"] == len(next(iter(arrays.values())))
    engine = build(network(tmp_path / "bad.onnx", spoil=2), **options)
    assert (
        verify(command, engine, model, "--data", tmp_path / "in.npz", status=3)["layers"][0]["name"] == "r2"
    )


@pytest.mark.parametrize("form", ["stacked", "named", "folder", "list"])
def test_forms_of_data(command, model, tmp_path, form):
    folder = tmp_path / "data"
    folder.mkdir()
    if form in {"stacked", "named"}:
        np.save(folder / "x.npy", X[:, np.newaxis].astype(np.float64))
        data = folder / "x.npy" if form == "stacked" else f"x={folder}/x.npy"
    elif form == "folder":
        for number, x in zip([1, 2, 10, 11], X, strict=True):
            np.savez(folder / f"{number}.npz", x=x)
        data = folder
    else:
        for number, x in enumerate(X):
            x.tofile(folder / f"nº {number}.raw")
        data = folder / "list.txt"
        data.write_text("".join(f"x:=nº {number}.raw\r\n" for number in range(4)))
    reference = save_joined(tmp_path / "ref.npz", outputs_of(model))
    assert verify(command, model, "--data", data, "--reference", reference)["sample_count"] == 4


def test_an_input_with_one_sample_goes_with_all(command, tmp_path):
    model = save_model(
        tmp_path / "m.onnx", [make_node("Add", ["a", "b"], ["y"])], {"a": [2, 3], "b": [1, 3]}, ["y"]
    )
    np.savez(tmp_path / "in.npz", b=random_array(1, 3), a=random_array(10, 3))
    assert verify(command, model, "--data", tmp_path / "in.npz")["sample_count"] == 5
    np.savez(tmp_path / "in.npz", b=random_array(2, 3), a=random_array(10, 3))
    assert "5 samples for 'a', but 2 for 'b'" in verify(
        command, model, "--data", tmp_path / "in.npz", status=1
    )


# ---- Outputs from elsewhere ----


@pytest.mark.parametrize("form", ["raw", "npy", "joined", "stacked", "files"])
def test_forms_of_outputs_and_swapped_samples(command, model, tensors, tmp_path, form):
    def save(path, runs):
        if form in {"raw", "npy"}:
            return save_results(path, runs, form)
        if form != "files":
            return save_joined(
                path.with_suffix(".npz"), runs, np.stack if form == "stacked" else np.concatenate
            )
        path.mkdir()
        for number, run in enumerate(runs):
            np.savez(
                path / f"{number}.npz", **{name: array[0].astype(np.float64) for name, array in run.items()}
            )
        return path

    runs, line = outputs_of(model), [model, "--data", tensors, "--outputs"]
    verify(command, *line, save(tmp_path / "right", runs), "--max-error", 1e-3)
    result = verify(command, *line, save(tmp_path / "swapped", [runs[i] for i in (0, 1, 3, 2)]), status=3)
    assert result["outputs"][1]["worst_sample"] in {2, 3}
    assert "only 3 samples" in verify(command, *line, save(tmp_path / "few", runs[:3]), status=1)
    assert "holds more" in verify(command, *line, save(tmp_path / "many", runs * 2), status=1)
    verify(command, *line, save(tmp_path / "more", runs * 2), "--samples", 3)


def test_the_measures_are_those_of_the_definition(command, model, tensors, tmp_path):
    runs = outputs_of(model)
    noisy = [
        {name: 1.5 * a + random_array(*a.shape, seed=i) / 9 for name, a in run.items()}
        for i, run in enumerate(runs)
    ]
    result = verify(
        command, model, "--data", tensors, "--outputs", save_results(tmp_path / "out", noisy), status=3
    )
    for output in result["outputs"]:
        got, wanted = ([{"o": run[output["name"]]} for run in side] for side in (noisy, runs))
        assert (
            f"channel {output['worst_channel']}:" in float_mismatches(got, wanted, output["error"] * 0.999)[0]
        )
        assert not float_mismatches(got, wanted, output["error"] * 1.001)
        a, b = (np.stack([run["o"].ravel() for run in side]) for side in (got, wanted))
        cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        assert output["cosine"] == pytest.approx(cosines.min(), abs=1e-5)
        assert output["magnitude"] == pytest.approx(np.linalg.norm(a) / np.linalg.norm(b), rel=1e-4)


def test_scaled_outputs_fail_though_their_cosine_is_one(command, model, tensors, tmp_path):
    halved = [{name: array / 2 for name, array in run.items()} for run in outputs_of(model)]
    result = verify(
        command, model, "--data", tensors, "--outputs", save_results(tmp_path / "out", halved), status=3
    )
    assert [result["outputs"][0][key] for key in ["cosine", "magnitude"]] == pytest.approx([1, 0.5], abs=1e-5)


@pytest.mark.parametrize(
    ("limit", "problem"),
    [
        (["--max-error", 0.01], "of a channel's range, where the limit is 0.01 (--max-error)"),
        (["--max-error", 100, "--max-noise", 0.4], "L2 error of 0.5, where the limit is 0.4 (--max-noise)"),
    ],
)
def test_a_mismatch_names_its_measure_limit_and_option(command, model, tensors, tmp_path, limit, problem):
    halved = [{name: array / 2 for name, array in run.items()} for run in outputs_of(model)]
    outputs = save_results(tmp_path / "out", halved)
    result = verify(command, model, "--data", tensors, "--outputs", outputs, *limit, status=3)
    assert problem in result["outputs"][0]["problem"]


@pytest.mark.parametrize("option", ["--outputs", "--reference"])
@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda a: np.where(a == a.max(), np.nan, a), "NaN"),
        (lambda a: np.where(a == a.max(), np.inf, a), "infinity"),
        (np.zeros_like, "all zeros"),
        (lambda a: a[:, :7], "shape"),
        (lambda a: a.reshape(1, 64, 8), "shape"),
    ],
)
def test_what_can_never_pass(command, model, tensors, tmp_path, option, spoil, problem):
    runs = outputs_of(model)
    runs[2]["head/z"] = spoil(runs[2]["head/z"])
    limits = ["--max-error", 1e30, "--min-cosine", -1]
    result = verify(
        command,
        model,
        "--data",
        tensors,
        option,
        save_results(tmp_path / "out", runs, "npy"),
        *limits,
        status=3,
    )
    assert result["outputs"][0]["problem"] is None
    assert problem in result["outputs"][1]["problem"]
    assert result["outputs"][1]["worst_sample"] == 2


@pytest.mark.parametrize(("value", "problem"), [(-1, "proves nothing"), (np.nan, "NaN")])
def test_agreeing_on_nothing_is_no_match(command, tmp_path, value, problem):
    nodes = [make_node("Abs", ["x"], ["size"]), make_node("Add", ["x", "size"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [4]}, ["y"])
    np.save(tmp_path / "x.npy", np.full(4, value, np.float32))
    assert problem in verify(command, model, "--data", tmp_path / "x.npy", status=3)["outputs"][0]["problem"]


def test_wrong_scores_are_not_hidden_by_boxes(command, tmp_path):
    rng = np.random.default_rng(0)
    head = np.float32(
        [*rng.uniform(0, 640, (2, 100)), *rng.uniform(20, 40, (2, 100)), *rng.uniform(0, 0.3, (2, 100))]
    )[np.newaxis]
    nodes = [make_node("ReduceMean", ["x"], ["mean"], keepdims=0), make_node("Add", ["head", "mean"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 640, 640]}, ["y"], {"head": head})
    Image.new("RGB", (64, 64)).save(tmp_path / "black.png")
    line = [
        build(model, head="yolov8", resize="letterbox", scale=255, names=["a", "b"]),
        model,
        "--data",
        tmp_path / "black.png",
    ]
    count = int((head[0, 4:].max(axis=0) > 0.25).sum())
    assert verify(command, *line)["agreement"] == {
        "of": "boxes",
        "percent": 100,
        "count": count,
        "expected_count": count,
        "drift_points": 0,
        "problem": None,
    }

    head[0, 5] = 0
    np.save(tmp_path / "y.npy", head)
    result = verify(command, *line, "--outputs", tmp_path / "y.npy", status=3)
    assert result["outputs"][0]["cosine"] > 0.9999
    assert result["outputs"][0]["worst_channel"] == 5
    assert result["agreement"]["count"] == (head[0, 4] > 0.25).sum()
    assert 0 < result["agreement"]["percent"] < 75


@pytest.mark.parametrize(("change", "status"), [(0.02, 0), (-0.8, 3)])
def test_a_quantized_model_may_be_a_step_out_but_not_lose_its_scores(command, tmp_path, change, status):
    nodes = [
        make_node("QuantizeLinear", ["x", "step"], ["q"]),
        make_node("DequantizeLinear", ["q", "step"], ["y"]),
    ]
    x = np.zeros((1, 3, 40), np.float32)
    x[0, 0], x[0, 1, 0], x[0, 2, 0] = 5, 0.8, 0.02
    model = save_model(tmp_path / "m.onnx", nodes, {"x": x}, ["y"], {"step": np.float32(0.02)})
    np.save(tmp_path / "x.npy", x)
    x[0, 1 if status else 2, 0] += change
    np.save(tmp_path / "y.npy", x)
    verify(command, model, "--data", tmp_path / "x.npy", "--outputs", tmp_path / "y.npy", status=status)


@pytest.mark.parametrize(("order", "status"), [([0, 2, 1, 3, 4], 0), ([1, 0, 2, 3, 4], 3)])
def test_only_rows_that_tie_may_change_places(command, tmp_path, order, status):
    rows = np.float32([[[5, 0.9], [100, 0.50001], [20, 0.5], [70, 0.3], [1, 0.1]]])
    model = save_model(tmp_path / "m.onnx", [make_node("Abs", ["x"], ["y"])], {"x": rows}, ["y"])
    np.save(tmp_path / "x.npy", rows)
    np.save(tmp_path / "y.npy", rows[:, order])
    verify(command, model, "--data", tmp_path / "x.npy", "--outputs", tmp_path / "y.npy", status=status)


# ---- Pictures ----


@pytest.fixture
def pictures(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8)
    (tmp_path / "pictures").mkdir()
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"pictures/{number}.png")
    return tmp_path / "pictures", pixels.transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("fault", "status"), [({}, 0), ({"mean": 0.4}, 3), ({"model_color": "bgr"}, 3), ({"std": 1}, 3)]
)
def test_the_training_codes_outputs_catch_a_wrong_recipe(command, model, pictures, tmp_path, fault, status):
    folder, pixels = pictures
    runs = outputs_of(model, np.float32((pixels / 255 - 0.5) / 0.25))
    reference = save_joined(tmp_path / "ref.npz", [{"y": run["y"]} for run in runs])
    engine = build(model, **{"end": "y", "task": "classify", "mean": 0.5, "std": 0.25} | fault)
    assert verify(command, engine, model, "--data", folder)["agreement"]["percent"] == 100
    process = command("verify", engine, "--data", folder, "--reference", reference, status=status)
    assert ("compare the recipe" in process.stderr) == bool(fault)


def test_an_unreadable_picture_is_named_and_skipped(command, model, pictures):
    (pictures[0] / "2.png").write_bytes(b"nothing")
    process = command("verify", model, "--mean", 0.5, "--data", pictures[0], "--json", status=1)
    assert "2.png" in process.stderr
    assert [json.loads(process.stdout)[key] for key in ["sample_count", "skipped_count"]] == [4, 1]


def test_wrong_usage(command, model, tensors, tmp_path):
    engine = build(model)
    assert "--data" in verify(command, engine, model, status=2)
    assert "--reference" in verify(command, engine, "--data", tensors, status=2)
    assert "is an engine" in verify(command, model, engine, "--data", tensors, status=2)
    other = save_model(tmp_path / "other.onnx", [make_node("Abs", ["x"], ["y"])], {"x": [1, 3, 8, 8]}, ["y"])
    assert "not the engine's source" in verify(command, engine, other, "--data", tensors, status=1)
    np.savez(tmp_path / "ref.npz", y=X)
    assert "no array 'head/z'" in verify(
        command, engine, "--data", tensors, "--reference", tmp_path / "ref.npz", status=1
    )


def test_a_detector_on_video(data):
    video = next((data / "video").iterdir())
    report = ingot.verify(data / "models/yolo11n_dynamic.onnx", data=video, samples=2, imgsz=160, layers=True)
    assert report["sample_count"] == 2
    assert len(report["layers"]) > 80
    assert max(layer["noise"] for layer in report["layers"]) < 1e-3
