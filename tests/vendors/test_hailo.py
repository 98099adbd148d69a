"""--target hailo: the rewritten graph against ONNX Runtime, and the commands against stand-ins."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ingot
from tests.support import assert_matches, onnx_runtime, random_array
from tests.support.npus import (
    RECIPE,
    STAND_INS,
    Build,
    make_toolchain,
    read_pictures,
    shapes_of,
    write_camera_model,
    write_model,
    write_pictures,
)

sys.path.append(str(STAND_INS))
from hailo import rejections


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    return make_toolchain(tmp_path_factory.mktemp("hailo"))


@pytest.fixture
def build(command, toolchain, tmp_path):
    pictures = write_pictures(tmp_path / "pictures")

    def run(*options, model=None, calib=pictures, chip="hailo8", status=0):
        model = model or write_camera_model(tmp_path / "camera.onnx")
        given = [
            "--target",
            f"hailo:{chip}",
            "--toolchain",
            toolchain,
            *(["--calib", calib] if calib else []),
        ]
        return Build(command, tmp_path / "out/net.hef", model, *given, *options, status=status)

    return run


def feed_for(bundle_model, source_feed, constants):
    """The source's inputs as the bundle takes them, by the rules of docs/vendors.md."""
    feed = {}
    for name, shape in shapes_of(bundle_model.graph.input).items():
        whole, _, part = name.rpartition("_")
        x = constants[name] if name in constants else source_feed.get(name)
        if x is None:
            x = source_feed[whole].reshape(-1, 1, *source_feed[whole].shape[-3:])[int(part)]
        turned = x.ndim == 4 and name not in constants and list(x.shape) != shape
        feed[name] = (x.transpose(0, 2, 3, 1) if turned else x).reshape(shape)
    return feed


def prepare_and_compare(build, model, tmp_path, shapes=None):
    """Gives the bundle once ONNX Runtime finds it equal to the source, on data of its own."""
    shapes = shapes or shapes_of(onnx.load(model).graph.input)
    np.savez(tmp_path / "data.npz", **{name: random_array(3, *shape) for name, shape in shapes.items()})
    made = build("--prepare-only", model=model, calib=tmp_path / "data.npz")
    saved = made.bundle / "constants.npz"
    feed = {name: random_array(*shape, seed=7 + i) for i, (name, shape) in enumerate(shapes.items())}
    expected = onnx_runtime(model)(feed)
    actual = onnx_runtime(made.model())(
        feed_for(made.model(), feed, dict(np.load(saved)) if saved.exists() else {})
    )
    assert_matches({name: y.reshape(expected[name].shape) for name, y in actual.items()}, expected)
    return made


# ---- The graph ----

SEQUENCE = """(float[1,2,3,8,12] frames, float[1,5,6] history) => (float[1,3] action)
    <int64[4] batch = {2,3,8,12}, int64[3] row = {1,2,16}, int64[5] packed = {1,8,3,2,8},
     int64[3] merged = {1,8,16},
     int64 q = {0}, int64 k = {1}, int64 v = {2}, int64 last = {7}, float factor = {0.35}> {
    a = Reshape(frames, batch)
    b = Conv<strides=[4,4], pads=[1,1,1,1]>(a, w0)
    c = Relu(b)
    d = Flatten(c)
    e = Gemm<transB=1>(d, w1, b1)
    f = Reshape(e, row)
    g = MatMul(history, w2)
    tokens = Concat<axis=1>(f, g, token)
    h = Add(tokens, position)
    n = LayerNormalization(h, gamma, beta)
    qkv = MatMul(n, w3)
    p = Reshape(qkv, packed)
    t = Transpose<perm=[2,0,3,1,4]>(p)
    queries = Gather(t, q)
    keys = Gather(t, k)
    values = Gather(t, v)
    turned = Transpose<perm=[0,1,3,2]>(keys)
    scores = MatMul(queries, turned)
    scaled = Mul(scores, factor)
    masked = Add(scaled, mask)
    weights = Softmax(masked)
    mixed = MatMul(weights, values)
    back = Transpose<perm=[0,2,1,3]>(mixed)
    joined = Reshape(back, merged)
    sum = Add(joined, h)
    chosen = Gather<axis=1>(sum, last)
    action = Gemm(chosen, w4)
}"""
SEQUENCE_WEIGHTS = {
    "w0": (4, 3, 3, 3),
    "w1": (16, 24),
    "b1": (16,),
    "w2": (6, 16),
    "token": (1, 1, 16),
    "position": (1, 8, 16),
    "gamma": (16,),
    "beta": (16,),
    "w3": (16, 48),
    "mask": (2, 8, 8),
    "w4": (16, 3),
}

GRAPHS = {
    "patches with a class token": (
        """(float[1,3,8,12] x) => (float[1,8] y) <int64[3] flat = {1,8,6}> {
        a = Conv<strides=[4,4]>(x, w0)
        b = Reshape(a, flat)
        c = Transpose<perm=[0,2,1]>(b)
        d = Concat<axis=1>(token, c)
        e = MatMul(d, w1)
        f = Softmax(e)
        y = ReduceMean<axes=[1], keepdims=0>(f) }""",
        {"w0": (8, 3, 4, 4), "token": (1, 1, 8), "w1": (8, 8)},
    ),
    "channels last in the middle": (
        """(float[1,4,6,5] x) => (float[1,4,6,5] y) {
        a = Transpose<perm=[0,2,3,1]>(x)
        b = LayerNormalization(a, gamma)
        c = MatMul(b, w)
        d = Mul(c, gamma)
        e = Transpose<perm=[0,3,1,2]>(d)
        y = Add(e, x) }""",
        {"gamma": (4,), "w": (4, 4)},
    ),
    "a norm that is spelled out": (
        """(float[1,5,8] x) => (float[1,5,8] y) {
        mean = ReduceMean<axes=[-1]>(x)
        centred = Sub(x, mean)
        square = Mul(centred, centred)
        variance = ReduceMean<axes=[-1]>(square)
        deviation = Sqrt(variance)
        y = Div(centred, deviation) }""",
        {},
    ),
    "a gate through a matrix": (
        """(float[1,6,4,5] x) => (float[1,6,4,5] y) <int64[4] column = {1,6,1,1}> {
        a = ReduceMean<axes=[2,3], keepdims=0>(x)
        b = Gemm<alpha=0.5, beta=2.0>(a, w, bias)
        c = Sigmoid(b)
        d = Reshape(c, column)
        y = Mul(d, x) }""",
        {"w": (6, 6), "bias": (6,)},
    ),
    "attention over a map": (
        """(float[1,24,4,5] x) => (float[1,8,4,5] y)
        <int64[4] heads = {1,2,12,20}, int64[3] sizes = {4,4,4}, int64[4] map = {1,8,4,5}> {
        a = Reshape(x, heads)
        q, k, v = Split<axis=2>(a, sizes)
        qt = Transpose<perm=[0,1,3,2]>(q)
        s = MatMul(qt, k)
        p = Softmax(s)
        pt = Transpose<perm=[0,1,3,2]>(p)
        o = MatMul(v, pt)
        m = Reshape(o, map)
        y = Conv(m, w) }""",
        {"w": (8, 8, 1, 1)},
    ),
    "cameras that are resized and joined": (
        """(float[3,3,4,6] x) => (float[1,2,8,12] y)
        <int64[4] size = {3,2,8,12}, int64[4] stacked = {1,6,8,12}> {
        a = Conv(x, w0)
        b = Resize<mode="linear">(a, "", "", size)
        c = Reshape(b, stacked)
        y = Conv(c, w1) }""",
        {"w0": (2, 3, 1, 1), "w1": (2, 6, 1, 1)},
    ),
    "constant coordinates": (
        """(float[1,3,4,6] x) => (float[1,2,4,6] y) {
        a = Concat<axis=1>(x, grid)
        y = Conv(a, w) }""",
        {"grid": (1, 2, 4, 6), "w": (2, 5, 1, 1)},
    ),
    "a maximum over the map": (
        "(float[1,3,4,6] x) => (float[1,3,1,1] y) { y = ReduceMax<axes=[2,3]>(x) }",
        {},
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_become_feature_maps(build, tmp_path, name):
    text, weights = GRAPHS[name]
    made = prepare_and_compare(build, write_model(tmp_path / "model.onnx", text, **weights), tmp_path)
    assert rejections(made.model()) == []
    assert made.result["findings"] == []


def test_each_output_ends_at_a_node_of_its_own(build, tmp_path):
    text = """(float[1,3,16,24] x) => (float[1,1,16,24] y, float[1,3,16,24] z) <int64[2] sizes = {1,3}> {
        a = Conv(x, w)
        y, z = Split<axis=1>(a, sizes) }"""
    made = prepare_and_compare(build, write_model(tmp_path / "model.onnx", text, w=(4, 3, 1, 1)), tmp_path)
    assert (
        len({port["node"] for port in json.loads((made.bundle / "request.json").read_text())["outputs"]}) == 2
    )
    text = """(float[1,3,16,24] x) => (float[1,3,16,24] y, float[1,16,24,3] z) {
        y = Relu(x)
        z = Transpose<perm=[0,2,3,1]>(y) }"""
    assert "both 'y' and 'z'" in build(*RECIPE, model=write_model(tmp_path / "m.onnx", text), status=1).errors


@pytest.mark.slow
def test_a_shuffle_that_has_no_other_form_stays_and_is_listed(build, tmp_path):
    text = """(float[1,80,2,3] x) => (float[1,2,2,3] y)
        <int64[5] groups = {1,2,40,2,3}, int64[4] map = {1,80,2,3}> {
        a = Reshape(x, groups)
        [shuffle] b = Transpose<perm=[0,2,1,3,4]>(a)
        c = Reshape(b, map)
        y = Conv(c, w) }"""
    made = prepare_and_compare(build, write_model(tmp_path / "model.onnx", text, w=(2, 80, 1, 1)), tmp_path)
    assert {"node": "shuffle", "fate": "doubtful"}.items() <= made.result["findings"][1].items()
    assert (
        "Hailo rejects a Reshape or Transpose"
        in build(model=tmp_path / "model.onnx", calib=tmp_path / "data.npz", status=1).errors
    )


def test_all_rejected_nodes_are_listed_before_any_tool_runs(build, tmp_path):
    text = """(float[1,3,16,24] x) => (float[1,3,16,2] y, float[1,3,16,24] z)
        <int64[1] k = {2}, float m = {3}> {
        [best] y, where = TopK(x, k)
        [rest] z = Mod<fmod=1>(x, m) }"""
    made = build(*RECIPE, model=write_model(tmp_path / "model.onnx", text), status=1)
    assert "'best' (TopK)" in made.errors
    assert "'rest' (Mod)" in made.errors
    assert not made.bundle.exists()


@pytest.mark.parametrize("name", ["action_transformer", "action_transformer_dynamo"])
def test_the_action_transformer_becomes_five_inputs(build, data, tmp_path, name):
    shapes = {"frames": [1, 3, 3, 128, 192], "action_history": [1, 8, 6]}
    made = prepare_and_compare(build, data / f"models/{name}.onnx", tmp_path, shapes)
    frames = {f"frames_{i}": [1, 128, 192, 3] for i in range(3)}
    assert shapes_of(made.model().graph.input) == frames | {
        "action_history": [1, 1, 8, 6],
        "token": [1, 1, 1, 96],
    }
    assert rejections(made.model()) == []
    assert sum(node.op_type == "Softmax" for node in made.model().graph.node) == 2 * 4


def test_yolo11_is_cut_at_its_six_convolutions_and_still_decodes(build, data, tmp_path):
    model, picture = data / "models/yolo11n_640.onnx", sorted((data / "coco/images/val").iterdir())[0]
    made = build("--prepare-only", "--samples", "0", model=model, calib=picture)
    ends = {port["node"] for port in json.loads((made.bundle / "request.json").read_text())["outputs"]}
    assert ends == {f"/model.23/cv{c}.{i}/cv{c}.{i}.2/Conv" for c in (2, 3) for i in range(3)}
    assert rejections(made.model()) == []
    (reference,) = made.bundle.glob("*reference.ingot")
    with ingot.load(model) as source, ingot.load(reference) as cut:
        expected, actual = (engine.predict(picture).detections for engine in (source, cut))
    assert len(expected) > 1
    np.testing.assert_allclose([found.box for found in actual], [found.box for found in expected], atol=0.1)


# ---- The commands ----


def test_a_build_leaves_the_hef_the_archive_and_the_layers_names(build, tmp_path):
    made = build(*RECIPE)
    made.assert_simulates_the_model()
    assert made.output.read_bytes().startswith(b"\x01HEF")
    assert made.beside(".har").read_bytes() == (made.bundle / "optimized.har").read_bytes()
    names = {port["name"]: port["device_name"] for port in made.result["inputs"] + made.result["outputs"]}
    assert names == {"image": "model/input_layer1", "near": "model/conv42", "far": "model/conv41"}
    assert made.result["outputs"][0]["shape"] == [1, 16, 24, 4]
    assert made.result["runtime"] == "HailoRT 4.x"
    assert "only a stand-in" in made.errors
    np.testing.assert_array_equal(
        np.load(made.bundle / "calibration.npy"), read_pictures(tmp_path / "pictures")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "kind", "quantization"),
    [
        ("", "uint16", {"scale": 2**-10, "zero_point": 32768}),
        ("8_bits", "uint8", {"scale": 2**-4, "zero_point": 128}),
        ("odd_scales", "float32", None),
        ("no_scales", "float32", None),
    ],
)
def test_the_sidecar_has_the_scales_that_the_emulator_bears_out(
    build, monkeypatch, fault, kind, quantization
):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    outputs = json.loads(build(*RECIPE, "--samples", 1).beside(".json").read_text())["outputs"]
    assert [(port["type"], port.get("quantization")) for port in outputs] == [(kind, quantization)] * 2


@pytest.mark.slow
def test_an_output_may_be_named_like_an_argument_of_numpys(build, tmp_path):
    text = "(float[1,3,16,24] image) => (float[1,4,16,24] file) { file = Conv(image, w) }"
    build(*RECIPE, model=write_model(tmp_path / "m.onnx", text, w=(4, 3, 1, 1))).assert_simulates_the_model()


@pytest.mark.slow
def test_a_bundle_of_several_inputs_compiles_from_its_script(
    build, command, toolchain, tmp_path, monkeypatch
):
    monkeypatch.setenv("STAND_IN_VERSION", "5.3.0")
    model = write_model(tmp_path / "model.onnx", SEQUENCE, **SEQUENCE_WEIGHTS)
    assert (
        rejections(
            prepare_and_compare(lambda *a, **k: build(*a, chip="hailo10h", **k), model, tmp_path).model()
        )
        == []
    )
    frames = np.random.default_rng(0).integers(0, 256, (4, 2, 8, 12, 3), np.uint8)
    np.savez(tmp_path / "data.npz", frames=frames, history=random_array(4, 5, 6))
    options = [*RECIPE, "--mean", "frames_1=0.1"]
    made = build(
        *options,
        "--split",
        "frames:1",
        "--samples",
        "4",
        model=model,
        calib=tmp_path / "data.npz",
        chip="hailo10h",
    )
    made.assert_simulates_the_model()
    token, calibration = (
        np.load(made.beside(".constants.npz"))["token"],
        np.load(made.bundle / "calibration.npz"),
    )
    layers = {port["name"]: port["device_name"] for port in made.result["inputs"]}
    np.testing.assert_array_equal(
        token.ravel(), onnx.numpy_helper.to_array(onnx.load(model).graph.initializer[-7]).ravel()
    )
    np.testing.assert_array_equal(calibration[layers["token"]], token.repeat(4, axis=0))
    np.testing.assert_array_equal(calibration[layers["frames_1"]], frames[:, 1])

    given = ["--data", tmp_path / "data.npz", "--data", f"token={made.beside('.constants.npz')}"]
    with ingot.load(made.beside(".reference.ingot")) as reference:
        samples = [dict(np.load(path)) for path in sorted((made.bundle / "samples").iterdir())]
        np.savez(
            tmp_path / "device.npz", action=np.concatenate([reference.run(x)["action"] for x in samples])
        )
    command("verify", made.beside(".json"), *given, "--outputs", tmp_path / "device.npz")

    (made.bundle / "model.hef").unlink()
    subprocess.run(
        [made.bundle / "run.sh"],
        env={"PATH": f"{toolchain}:/usr/bin:/bin", "STAND_IN_VERSION": "5.3.0"},
        check=True,
    )
    assert (made.bundle / "model.hef").is_file()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "--pixel-format nv12 --source-size 32x48",
        "--pixel-format yuyv --color bt601-full --model-color bgr",
        "--pixel-format bgr",
        "--pixel-format rgba --scale 1 --mean 120,100,80 --std 50,70,60",
    ],
)
def test_the_chip_undoes_the_cameras_format(build, options):
    build(*RECIPE, *options.split()).assert_simulates_the_model()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("truncate", 1, "truncated the model: it ended at ['stem']"),
        ("disconnect", 1, "no output depends on the input 'image'"),
        ("unscaled", 1, "scaled twice"),
        ("too_large", 3, "255 times the expected magnitude"),
        ("junk", 1, "is not a HEF file"),
    ],
)
def test_silent_failures_are_caught(build, monkeypatch, fault, status, message):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    made = build(*RECIPE, "--samples", int(fault == "too_large"), status=status)
    assert message in made.errors
    assert not made.output.exists()


@pytest.mark.slow
def test_a_reduced_level_is_reported_and_fails_a_strict_build(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "no_gpu")
    made = build(*RECIPE, "--samples", "0")
    assert "Hailo did less than it was asked to" in made.errors
    assert "fine-tunes only with 1024 samples" in made.errors
    assert made.result["accuracy_options"][-1] == "reduced by Hailo to optimization_level=0"
    assert "--strict" in build(*RECIPE, "--samples", "0", "--strict", status=1).errors


@pytest.mark.slow
def test_a_missing_emulator_leaves_no_unchecked_file(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "no_simulator")
    assert "add --samples 0" in build(*RECIPE, status=1).errors
    assert build(*RECIPE, "--samples", "0").result["simulation"] is None


@pytest.mark.slow
def test_suppression_in_the_users_script_is_warned_of(build, tmp_path):
    (tmp_path / "my nms.json").write_text("{}")
    script = tmp_path / "mine.alls"
    script.write_bytes(
        b"\xef\xbb\xbf# no normalization(...)\r\nmodel_optimization_flavor(optimization_level=4)\r\n"
        b'nms_postprocess("my nms.json", meta_arch=yolov8)'
    )
    made = build(*RECIPE, "--vendor-script", script)
    assert "fixes its thresholds in the HEF" in made.errors
    assert (made.bundle / "matched.alls").read_text().count("model_optimization_flavor") == 1
    assert made.result["simulation"] is None


@pytest.mark.parametrize(
    ("effort", "lines"),
    [(0, ["optimization_level=0,", "compiler_optimization_level=0"]), (3, ["optimization_level=1,", "=max"])],
)
def test_effort_sets_the_levels(build, effort, lines):
    script = (build(*RECIPE, "--prepare-only", "--effort", effort).bundle / "model.alls").read_text()
    assert all(line in script for line in lines)


@pytest.mark.parametrize(("pixels", "shape"), [("nv12", [1, 48, 48]), (None, [1, 32, 48, 3])])
def test_the_sidecar_has_the_shape_of_the_frames(build, pixels, shape):
    options = ["--source-size", "32x48", *(["--pixel-format", pixels] if pixels else [])]
    port = build(*RECIPE, "--prepare-only", *options).result["inputs"][0]
    assert (port["shape"], port["model_shape"]) == (shape, [1, 3, 16, 24])


@pytest.mark.parametrize(
    ("feature", "stays"), [("globals, gpu_policy=auto", True), ("calibration, batch_size=2", False)]
)
def test_only_the_users_calibration_line_replaces_ingots(build, tmp_path, feature, stays):
    (tmp_path / "mine.alls").write_text(f"model_optimization_config({feature})\n")
    made = build(*RECIPE, "--prepare-only", "--vendor-script", tmp_path / "mine.alls")
    assert ("calibset_size=4" in (made.bundle / "model.alls").read_text()) == stays


def test_what_would_go_wrong_is_refused(build, tmp_path):
    (tmp_path / "twice.alls").write_text("n = normalization ([0, 0, 0], [255, 255, 255])\n")
    assert (
        "on top of the recipe" in build(*RECIPE, "--vendor-script", tmp_path / "twice.alls", status=2).errors
    )
    assert "give --calib" in build(*RECIPE, calib=None, status=2).errors
    assert "needs a Dataflow Compiler 5.x" in build(*RECIPE, chip="hailo15h", status=1).errors
    assert (
        "not pad or crop"
        in build(
            *RECIPE, "--resize", "letterbox", "--pixel-format", "rgb", "--source-size", "30x30", status=2
        ).errors
    )
    assert "does not convert i420" in build(*RECIPE, "--pixel-format", "i420", status=2).errors
    odd = write_camera_model(tmp_path / "odd.onnx", size="15,24")
    assert "even" in build(*RECIPE, "--pixel-format", "nv12", model=odd, status=2).errors
    batched = write_camera_model(tmp_path / "batched.onnx", batch="n")
    assert "one sample at a time" in build(*RECIPE, "--batch", "2", model=batched, status=1).errors


# ---- On the device ----


def test_bench_reads_both_generations_of_hailortcli(command, toolchain, tmp_path, monkeypatch):
    hef = tmp_path / "net.hef"
    hef.write_bytes(b"\x01HEF")

    def bench(*options, status=0):
        return command(
            "bench", hef, "--target", "hailo", "--toolchain", toolchain, "--json", *options, status=status
        )

    result = json.loads(bench("--batch", "4", "--seconds", "1.5").stdout)
    assert (result["fps"], result["batch"], result["latency_ms"]) == (400, 4, {"mean": 6.5})
    monkeypatch.setenv("STAND_IN_VERSION", "5.2.0")
    assert json.loads(bench().stdout)["fps"] == 100
    assert "ignores it" in bench("--batch", "4", status=2).stderr
    monkeypatch.setenv("STAND_IN_FAULT", "no_device")
    assert "Failed to create vdevice" in bench(status=1).stderr
