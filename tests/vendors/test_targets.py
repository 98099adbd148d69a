"""The pipeline that all vendors share, through the stand-in for Qualcomm's SDK."""

import json
import os
import struct
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.helper import make_node

import ingot
from tests.support import assert_matches, onnx_runtime, random_array, save_model
from tests.support.vendors import (
    QAIRT_COMPILERS,
    QAIRT_SYSTEM,
    calls,
    clamped_qdq,
    conv,
    environment,
    install_qairt,
    result_of,
    save_samples,
    small_network,
    small_yolo,
)


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return install_qairt(tmp_path_factory.mktemp("qairt"))


@pytest.fixture
def build(command, sdk, tmp_path):
    """build(model, options...) is for qnn:sm8650, and writes out/m.bin."""

    def run(model, *options, status=0, target="qnn:sm8650", **settings):
        line = [
            "build",
            model,
            "--target",
            target,
            "--toolchain",
            sdk,
            "-o",
            tmp_path / "out/m.bin",
            "--json",
        ]
        return command(*line, *options, status=status, env=environment(tmp_path, **settings))

    return run


@pytest.fixture
def network(tmp_path):
    return small_network(tmp_path / "m.onnx")


@pytest.fixture
def calib(tmp_path):
    return ["--calib", save_samples(tmp_path / "samples.npy")]


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


# ---- A whole build ----


def test_a_build_leaves_the_file_and_its_records_and_no_work_folder(build, network, calib, tmp_path):
    process = build(network, *calib)
    result = result_of(process)
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"m.bin" + end for end in ("", ".json", ".log", ".dlc", ".qdq.onnx", ".reference.ingot")}
    assert [call["program"] for call in calls(tmp_path)] == [*QAIRT_COMPILERS, "qnn-net-run"]
    assert (result["quantizer"], result["accuracy_options"][0]) == ("Ingot's", "24 samples")
    assert result["simulation"]["outputs"][0]["cosine"] > 0.999
    assert result["outputs"][0]["quantization"] == {"scale": 0.25, "zero_point": 3}
    assert "2.42.0" in result["runtime"]
    assert result["tool"]["tested"] is False
    assert "stand-in" in process.stderr
    assert len(set(process.stderr.splitlines())) == len(process.stderr.splitlines())
    assert json.loads((tmp_path / "out/m.bin.json").read_text())["outputs"] == result["outputs"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "status", "complaint"),
    [
        ("scale", 3, "255 times the expected magnitude"),
        ("noise", 3, "has a cosine of"),
        ("native", 1, "1024 bytes, where 1x4x16x16 in float32 has 4096"),
        ("layout", 1, "input 'x' is no longer 1x3x16x16"),
        ("output", 1, "has no output 'y'"),
        ("graph", 1, "settings for 'model' were not applied"),
    ],
)
def test_a_silent_failure_is_caught_and_the_earlier_file_stays(
    build, network, tmp_path, fault, status, complaint
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/m.bin").write_text("earlier")
    assert complaint in build(network, "--precision", "fp16", "--force", status=status, fault=fault).stderr
    assert (tmp_path / "out/m.bin").read_text() == "earlier"
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"m.bin", "m.bin.bundle"}


@pytest.mark.slow
def test_a_missing_tool_says_where_to_get_it_and_its_bundle_runs_elsewhere(command, sdk, network, tmp_path):
    (tmp_path / "empty").mkdir()
    options = [
        "--target",
        "qnn:sm8650",
        "--precision",
        "fp16",
        "--route",
        "sdk",
        "--toolchain",
        tmp_path / "empty",
    ]
    error = command("build", network, *options, "-o", tmp_path / "m.bin", status=1).stderr
    assert "download Qualcomm's AI Runtime" in error
    moved = (tmp_path / "m.bin.bundle").rename(tmp_path / "else where")
    paths = {
        "PATH": f"{sdk / 'bin' / QAIRT_SYSTEM}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(sdk / "lib" / QAIRT_SYSTEM),
    }
    subprocess.run([moved / "run.sh"], env=environment(tmp_path) | paths, check=True)
    assert json.loads((moved / "context.bin.json").read_text())["compiled"] is False
    assert not (tmp_path / "m.bin.json").exists()
    assert (moved / "results/Result_0/y.raw").stat().st_size == 4 * 4 * 16 * 16


@pytest.mark.slow
def test_a_vendor_argument_stays_one_argument_here_and_in_the_script(build, sdk, network, tmp_path):
    text = "it's $(touch gone) `x`; *\nnext"
    options = ["--precision", "fp16", "--samples", "0", f"--vendor-arg=convert=--float_bitwidth={text}"]
    build(network, *options, "--keep-work")
    paths = {"PATH": f"{sdk / 'bin' / QAIRT_SYSTEM}:{os.environ['PATH']}"}
    subprocess.run([tmp_path / "out/m.bin.bundle/run.sh"], env=environment(tmp_path) | paths, check=True)
    assert [call["float_bitwidth"] for call in calls(tmp_path) if "float_bitwidth" in call] == [text, text]


def test_odd_names_reach_the_runner_and_those_that_it_would_confuse_are_refused(build, tmp_path):
    def model(*names):
        nodes = [make_node("Sub", list(names), ["y"])]
        return save_model(tmp_path / "m.onnx", nodes, {name: [1, 4] for name in names}, ["y"])

    result = result_of(build(model("#left eye", "right\neye.0"), "--precision", "fp16"))
    assert result["simulation"]["outputs"][0]["cosine"] > 0.999
    assert "'a.0' and 'a_0'" in build(model("a.0", "a_0"), "--precision", "fp16", status=1).stderr


def test_a_failing_tool_is_quoted(build, network):
    error = build(network, "--precision", "fp16", "--vendor-arg", "compile=--what", status=1).stderr
    assert "exited with status 2 in `compile`" in error
    assert "unrecognized arguments: --what" in error


def test_a_vendor_script_reaches_the_config(build, network, tmp_path):
    (tmp_path / "htp.json").write_text('{"vtcm_mb": 8, "graph_names": ["mine"]}')
    build(
        network,
        "--precision",
        "fp16",
        "--prepare-only",
        "--effort",
        3,
        "--vendor-script",
        tmp_path / "htp.json",
    )
    config = json.loads((tmp_path / "out/m.bin.bundle/htp.json").read_text())
    assert config["graphs"] == [{"vtcm_mb": 8, "O": 3, "graph_names": ["model"]}]
    assert not (tmp_path / "calls.jsonl").exists()


def test_only_an_earlier_bundle_is_replaced(build, network, tmp_path):
    options = ["--precision", "fp16", "--prepare-only"]
    bundle = tmp_path / "out/m.bin.bundle"
    build(network, *options)
    assert "which it would replace" in build(bundle / "model.onnx", *options, status=2).stderr
    (bundle / "stale").touch()
    build(network, *options, "--vendor-arg", "no stage", status=2)
    assert list(bundle.parent.iterdir()) == [bundle]
    assert (bundle / "stale").exists()
    build(network, *options)
    assert not (bundle / "stale").exists()
    (bundle / ".ingot-bundle").unlink()
    assert "is in the way" in build(network, *options, status=2).stderr
    assert (bundle / "model.onnx").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--target", "acme"], "there is no vendor 'acme'"),
        (["--target", "qnn"], "name the chip, as in qnn:sm8650"),
        (["--target", "qnn:sm1"], "it has sm8650"),
        (["--target", "qnn:sm8650"], "needs samples to calibrate with"),
        (["--target", "qnn:sm8650", "--precision", "fp32"], "qnn computes in fp16 or int8"),
        (["--target", "qnn:qcs6490", "--precision", "fp16"], "qcs6490 has no floating point"),
        (["--target", "qnn:sm8650", "--dla-core", "0"], "--dla-core does not apply"),
        (["--target", "qnn:sm8650", "--route", "x"], "there is onnxruntime or sdk"),
        (
            ["--target", "qnn:sm8650", "--precision", "fp16", "--vendor-arg", "x=1"],
            "one of: compile, simulate",
        ),
        (["--target", "qnn:sm8650", "--toolchain", "absent"], "absent is not a folder"),
        (["--target", "qnn:sm8650", "-o", "m.onnx"], "would replace m.onnx"),
        (["--prepare-only"], "--prepare-only needs --target"),
    ],
)
def test_wrong_usage_is_explained_and_leaves_nothing(command, network, tmp_path, options, complaint):
    assert complaint in command("build", network.name, *options, status=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [network]


def test_doctor_lists_the_tools(command, sdk):
    tools = {
        tool["name"]: tool
        for tool in result_of(command("doctor", "--toolchain", sdk, "--json"))["vendor_tools"]
    }
    assert tools["qnn-net-run"]["version"] == "2.42.0.251225135753"
    assert tools["trtexec"]["path"] is None
    assert "pip install onnxruntime-qnn" in command("doctor", "--toolchain", sdk).stdout


# ---- Checking and legalizing ----


def test_rejected_nodes_are_listed_together_before_any_tool_runs(command, build, tmp_path):
    nodes = [make_node("Hardmax", ["x"], ["a"], "first"), make_node("Softsign", ["a"], ["y"], "second")]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 4]}, ["y"])
    findings = result_of(command("inspect", model, "--target", "qnn:sm8650", "--json", status=1))["findings"]
    assert [(found["node"], found["fate"]) for found in findings] == [
        ("first", "rejected"),
        ("second", "rejected"),
    ]
    assert "'second' (Softsign)" in build(model, "--precision", "fp16", status=1).stderr
    assert not (tmp_path / "calls.jsonl").exists()


def test_a_shape_that_depends_on_data_is_named(command, tmp_path):
    nodes = [make_node("Relu", ["x"], ["a"]), make_node("NonZero", ["a"], ["y"], "find")]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 4]}, ["y"])
    assert "find" in command("inspect", model, "--target", "qnn:sm8650", status=1).stdout
    command("inspect", model, "--target", "qnn:sm8650", "--end", "a")


def test_a_free_batch_is_fixed_and_other_sizes_are_asked_for(build, tmp_path):
    options = ["--precision", "fp16", "--prepare-only"]
    model = small_network(tmp_path / "m.onnx", batch="n")
    assert result_of(build(model, *options))["inputs"][0]["shape"] == [1, 3, 16, 16]
    assert "compiles for one shape" in build(model, *options, "--batch", "1,4", status=2).stderr
    model = save_model(model, [make_node("Relu", ["x"], ["y"])], {"x": [1, 3, "h", "w"]}, ["y"])
    assert "give --shape or --imgsz" in build(model, *options, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "axis"), [([2, 3, 8, 6], 0), ([1, 2, 3, 8, 6], 1), ([1, 2, 3, 8, 6], -4)])
def test_the_proof_covers_splits_and_layouts(build, tmp_path, shape, axis):
    weights = {"frames": np.int64([2, 3, 8, 6])}
    nodes = [make_node("Reshape", ["x", "frames"], ["a"]), conv("y", "a", 3, 4, weights)]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": shape}, ["y"], weights)
    result = result_of(
        build(model, "--precision", "fp16", "--split", f"x:{axis}", "--layout", "nhwc", "--samples", 1)
    )
    assert [port["shape"] for port in result["inputs"]] == [[1, 8, 6, 3]] * 2
    assert result["proof_error"] < 1e-4


def test_data_for_a_whole_input_calibrates_its_parts(build, tmp_path):
    weights = {}
    model = save_model(
        tmp_path / "m.onnx", [conv("y", "x", 3, 4, weights)], {"x": [2, 3, 8, 6]}, ["y"], weights
    )
    np.save(calib := tmp_path / "x.npy", random_array(8, 2, 3, 8, 6))
    result = result_of(build(model, "--split", "x:0", "--calib", f"x={calib}", "--prepare-only"))
    assert "8 samples" in result["accuracy_options"]


def test_scores_that_round_to_zero_in_float16_pass_the_proof(build, tmp_path):
    nodes = [make_node("Sub", ["x", "offset"], ["logits"]), make_node("Sigmoid", ["logits"], ["y"])]
    inputs = {"x": np.zeros((1, 4, 8, 8), np.float16)}
    model = save_model(tmp_path / "m.onnx", nodes, inputs, ["y"], {"offset": np.float16(24)})
    assert result_of(build(model, "--precision", "fp16", "--prepare-only"))["proof_error"] < 1e-6


def test_a_head_that_decodes_differently_fails_the_proof(build, tmp_path):
    model = small_yolo(tmp_path / "y.onnx", cell_centre=0)
    assert "--end output0" in build(model, "--precision", "fp16", status=1).stderr
    result = result_of(build(model, "--precision", "fp16", "--end", "output0", "--prepare-only"))
    assert [port["name"] for port in result["outputs"]] == ["output0"]


@pytest.mark.parametrize(("zero_point", "top"), [(np.int8(0), 6), (np.uint8(128), 12.7)])
def test_a_clip_that_the_range_does_not_do_is_spelled_out(build, tmp_path, zero_point, top):
    model = clamped_qdq(tmp_path / "m.onnx", zero_point, top=top)
    assert result_of(build(model, "--prepare-only"))["quantizer"] == "the model's own"
    final, x = tmp_path / "out/m.bin.bundle/qnn.onnx", {"x": random_array(1, 4, 8, 8)}
    assert "Clip" not in operators(final)
    np.testing.assert_array_equal(onnx_runtime(final)(x)["y"], onnx_runtime(model)(x)["y"])


def test_dropping_scales_needs_the_flag_and_restores_an_erased_relu(build, tmp_path):
    weights = {"scale": np.float32(0.01), "zero": np.uint8(0)}
    nodes = [
        conv("a", "x", 3, 4, weights),
        make_node("QuantizeLinear", ["a", "scale", "zero"], ["q"]),
        make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"], weights)
    assert "--drop-scales" in build(model, "--precision", "fp16", status=2).stderr
    build(model, "--precision", "fp16", "--drop-scales", "--prepare-only")
    assert operators(tmp_path / "out/m.bin.bundle/qnn.onnx") == ["Conv", "Relu"]
    assert "which qcs6490 lacks" in build(model, target="qnn:qcs6490", status=1).stderr


def test_a_chip_without_float_gets_every_operand_as_integers(build, network, calib, tmp_path):
    build(network, *calib, "--prepare-only", "--keep-float", "f", target="qnn:qcs6490")
    final = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "out/m.bin.bundle/qnn.onnx"))
    types = {value.name: value.type.tensor_type.elem_type for value in final.graph.value_info}
    producers = {node.output[0]: node for node in final.graph.node}
    widths = {}
    for node in final.graph.node:
        if "QuantizeLinear" not in node.op_type and "DequantizeLinear" not in node.op_type:
            assert {producers[name].op_type for name in node.input} == {"DequantizeLinear"}
            readers = [other for other in final.graph.node if node.output[0] in other.input]
            assert [reader.op_type for reader in readers] == ["QuantizeLinear"]
            widths[node.name] = {types[producers[node.input[0]].input[0]], types[readers[0].output[0]]}
    assert (widths["a"], widths["f"]) == ({onnx.TensorProto.UINT8}, {onnx.TensorProto.UINT16})
    x = {"x": np.load(calib[1])[:1]}
    assert_matches(onnx_runtime(final)(x), onnx_runtime(network)(x), 0.1)


# ---- The sidecar ----


def test_the_sidecar_decodes_and_verifies_a_cut_yolo(command, build, tmp_path):
    model = small_yolo(tmp_path / "y.onnx")
    result = result_of(build(model, "--precision", "fp16"))
    assert [port["name"] for port in result["outputs"]] == ["p8.box", "p8.class", "p16.box", "p16.class"]
    sidecar = tmp_path / "out/m.bin.json"
    frame = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    x = frame.transpose(2, 0, 1)[None] / np.float32(255)
    outputs = onnx_runtime(onnx.load(tmp_path / "out/m.bin"))({"images": x})

    with ingot.load(model) as engine:
        expected = engine.predict(frame).detections
    found = ingot.decode(list(outputs.values()), (32, 32), sidecar=sidecar).detections
    assert len(expected) > 3
    assert [each.label for each in found] == [each.label for each in expected]
    np.testing.assert_allclose([each.box for each in found], [each.box for each in expected], atol=0.01)

    quantized = [np.clip(np.rint(array / 0.25) + 3, 0, 255).astype(np.uint8) for array in outputs.values()]
    reals = [(array - np.float32(3)) / 4 for array in quantized]
    scores = [
        [each.score for each in ingot.decode(arrays, (32, 32), sidecar=sidecar).detections]
        for arrays in (quantized, reals)
    ]
    assert scores[0] == pytest.approx(scores[1])

    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "right.npz", **outputs)
    np.savez(tmp_path / "wrong.npz", **{name: -array for name, array in outputs.items()})
    data = ["--data", tmp_path / "x.npy"]
    command("verify", sidecar, model, *data, "--outputs", tmp_path / "right.npz")
    command("verify", sidecar, *data, "--outputs", tmp_path / "wrong.npz", status=3)
    assert "--outputs" in command("verify", sidecar, *data, status=2).stderr
    other = small_network(tmp_path / "other.onnx")
    assert (
        "another file"
        in command("verify", sidecar, other, *data, "--outputs", tmp_path / "right.npz", status=1).stderr
    )


# ---- Qualcomm's runners ----


@pytest.mark.slow
def test_bench_runs_anyones_context_binary_with_its_library_paths(command, sdk, network, tmp_path):
    context = network.rename(tmp_path / "a context.bin")
    line = ["bench", context, "--target", "qnn", "--toolchain", sdk, "--iterations", 10, "--json"]
    result = result_of(command(*line, env=environment(tmp_path, frame_s=0.3)))
    assert result["fps"] * result["latency_ms"]["mean"] == pytest.approx(1000, 1e-4)
    assert result["cores_used"] == pytest.approx(
        result["cpu_ms_per_frame"] / result["latency_ms"]["mean"], 1e-4
    )
    last = calls(tmp_path)[-1]
    assert last["retrieve_context"] == str(context)
    assert (sdk / "lib/hexagon-v75/unsigned").samefile(last["ADSP_LIBRARY_PATH"].split(";")[0])


def tflite_bytes():
    """A FlatBuffer with one subgraph, whose one input is uint8 1x4x5x3."""
    parts = [
        struct.pack("<I4s", 20, b"TFL3"),
        struct.pack("<6H", 10, 8, 0, 0, 4, 0) + struct.pack("<iI", 12, 4),  # the model, at 20
        struct.pack("<II", 1, 12),  # its subgraphs
        struct.pack("<4H", 8, 12, 4, 8) + struct.pack("<iII", 8, 16, 4),  # the subgraph, at 44
        struct.pack("<Ii", 1, 0) + struct.pack("<II", 1, 12),  # its inputs and its tensors
        struct.pack("<4H", 8, 12, 4, 8) + struct.pack("<iII", 8, 8, 3),  # the tensor, at 80
        struct.pack("<5i", 4, 1, 4, 5, 3),
    ]
    return b"".join(parts)


@pytest.mark.slow
def test_bench_reports_what_the_delegate_leaves_to_the_cpu(command, sdk, tmp_path):
    model = tmp_path / "m.tflite"
    model.write_bytes(tflite_bytes())
    line = ["bench", model, "--target", "qnn", "--toolchain", sdk, "--iterations", 5, "--json"]
    settings = environment(tmp_path, frame_s=0.3, input_bytes=60, fault="float")
    process = command(*line, "--strict", env=settings, status=1)
    assert [(found["node"], found["fate"]) for found in result_of(process)["findings"]] == [
        ("3 of 12 nodes", "cpu")
    ]
    for length in range(0, len(tflite_bytes()), 9):
        model.write_bytes(tflite_bytes()[:length])
        assert "m.tflite" in command(*line, env=settings, status=1).stderr


def test_an_option_may_name_a_part_that_the_target_splits_off(command, tmp_path):
    relu = helper.make_node("Relu", ["x"], ["y"])
    model = save_model(tmp_path / "m.onnx", [relu], {"x": [2, 3, 8, 8]}, ["y"])
    process = command("inspect", model, "--target", "hailo:hailo8", "--mean", "x_1=0.5", "--json")
    recipes = {port["name"]: port["recipe"] for port in json.loads(process.stdout)["inputs"]}
    assert recipes["x_0"] is None
    assert recipes["x_1"]["mean"] == [0.5] * 3
