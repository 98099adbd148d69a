"""TensorRT 8, 10 and 11, through stand-ins for trtexec and the Python package."""

import json
import struct
import sys

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.support import assert_matches, onnx_runtime, random_array, save_model
from tests.support.vendors import (
    STAND_INS,
    assert_obeys_tensorrt_qdq,
    calls,
    clamped_qdq,
    conv,
    environment,
    half_weight_share,
    install_stand_in,
    result_of,
    save_samples,
    small_network,
)

PLAN = b"ftrt" + bytes(20) + bytes([10, 3, 0, 26]) + bytes(100)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return install_stand_in(tmp_path_factory.mktemp("tensorrt"), "trtexec.py", "trtexec")


@pytest.fixture
def build(command, tools, tmp_path):
    def run(model, *options, status=0, target="tensorrt", **settings):
        line = [
            "build",
            model,
            "--target",
            target,
            "--toolchain",
            tools,
            "-o",
            tmp_path / "m.engine",
            "--json",
        ]
        return command(*line, *options, status=status, env=environment(tmp_path, **settings))

    return run


@pytest.fixture
def network(tmp_path):
    return small_network(tmp_path / "m.onnx", batch="n", name="x:0")


@pytest.mark.parametrize(
    ("version", "expected", "dropped"),
    [
        (8201, {"fp16": "", "buildOnly": "", "workspace": "4096"}, ["fasterDynamicShapes0805", "--effort"]),
        (8601, {"fp16": "", "preview": "+fasterDynamicShapes0805", "memPoolSize": "workspace:4096"}, []),
        (
            100300,
            {"tacticSources": "+CUBLAS,+CUBLAS_LT,+CUDNN", "builderOptimizationLevel": "5"},
            ["fasterDynamic"],
        ),
        (110100, {"skipInference": "", "noTF32": ""}, ["CUBLAS", "CUBLAS_LT", "CUDNN", "fasterDynamic"]),
    ],
)
def test_each_release_gets_its_own_flags(build, network, tmp_path, version, expected, dropped):
    options = ["--batch", "1,4,8", "--workspace", "4G", "--tactics", "+7", "--no-tf32", "--effort", 3]
    process = build(network, *options, "--preview", "+fasterDynamicShapes0805", version=version)
    (call,) = calls(tmp_path)
    assert call.items() >= expected.items()
    assert [call[f"{bound}Shapes"] for bound in ("min", "opt", "max")] == [
        f"'x:0':{n}x3x16x16" for n in (1, 4, 8)
    ]
    warnings = [line for line in process.stderr.splitlines() if "dropped" in line]
    assert len(warnings) == len(dropped)
    assert all(any(name in line for line in warnings) for name in dropped)
    assert (tmp_path / "m.engine.fp16.onnx").exists() == (version > 110000)


@pytest.mark.slow
def test_a_free_batch_without_a_range_is_fixed_in_the_model(build, network, tmp_path):
    assert result_of(build(network))["runtime"].startswith("TensorRT 10.3.0.26")
    assert "optShapes" not in calls(tmp_path)[0]


@pytest.mark.slow
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "options", "complaint"),
    [
        ("override", [], "fixed a free size at 1"),
        ("memory", [], "OutOfMemory"),
        ("empty", [], "missing or empty"),
        ("cut", [], "cut short"),
        ("output", [], "has no output 'y'"),
        ("float", ["--strict"], "no layer of the engine is in fp16"),
        ("gpu", ["--strict", "--dla-core", 1], "'last_sigmoid' (PointWiseV2)"),
        (None, ["--vendor-arg", "build=--int8"], "made up ranges"),
    ],
)
def test_a_silent_failure_is_caught(build, network, tmp_path, fault, options, complaint):
    assert complaint in build(network, *options, status=1, fault=fault).stderr
    assert not (tmp_path / "m.engine").exists()


@pytest.mark.slow
@pytest.mark.slow
def test_the_dla_is_used_where_the_release_has_it(build, network, tmp_path):
    findings = result_of(build(network, "--dla-core", 1, fault="gpu"))["findings"]
    assert [(found["node"], found["fate"]) for found in findings] == [("last_sigmoid", "gpu")]
    build(network, "--dla-core", 1, "--no-gpu-fallback")
    assert "--dla-core 1, so that is dropped" in build(network, "--dla-core", 1, version=110000).stderr
    assert [("useDLACore" in call, "allowGPUFallback" in call) for call in calls(tmp_path)] == [
        (True, True),
        (True, False),
        (False, False),
    ]
    build(network, "--dla-core", 1, "--no-gpu-fallback", version=110000, status=1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--precision", "int8"], "needs samples to calibrate with"),
        (["--tactics", "+winograd"], "TensorRT has CUBLAS"),
        (["--tactics", "+64"], "TensorRT has CUBLAS"),
        (["--no-gpu-fallback"], "needs --dla-core"),
        (["--max-loss", 1], "is for --precision int8"),
    ],
)
def test_wrong_usage(build, network, options, complaint):
    assert complaint in build(network, *options, status=2).stderr


@pytest.mark.slow
def test_rtx_is_never_a_fallback_and_a_named_release_is_kept_to(build, network):
    assert "pip install tensorrt-rtx" in build(network, target="tensorrt-rtx", status=1).stderr
    assert "asks for TensorRT 8" in build(network, target="tensorrt:8", status=2).stderr


@pytest.mark.parametrize("version", [8601, 110100])
def test_int8_obeys_the_qdq_rules(build, network, tmp_path, version):
    samples = save_samples(tmp_path / "samples.npy")
    build(network, "--precision", "int8", "--calib", samples, version=version)
    quantized, x = tmp_path / "m.engine.qdq.onnx", {"x:0": np.load(samples)[:1]}
    assert_obeys_tensorrt_qdq(quantized)
    assert_matches(onnx_runtime(quantized)(x), onnx_runtime(network)(x), 0.1)
    has_int8_weights = any(
        t.data_type == onnx.TensorProto.INT8 and len(t.dims) == 4
        for t in onnx.load(quantized).graph.initializer
    )
    assert has_int8_weights == (version > 100000)


@pytest.mark.slow
def test_an_imported_qdq_model_is_mended_without_changing_a_number(build, tmp_path):
    model, x = clamped_qdq(tmp_path / "m.onnx", np.uint8(128)), {"x": random_array(1, 4, 8, 8)}
    assert result_of(build(model))["precision"] == "int8"
    assert_obeys_tensorrt_qdq(tmp_path / "m.engine.qdq.onnx")
    np.testing.assert_array_equal(
        onnx_runtime(tmp_path / "m.engine.qdq.onnx")(x)["y"], onnx_runtime(model)(x)["y"]
    )


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"zero_point": np.int8(3)}, "zero point is not 0"),
        ({"zero_point": np.uint8(0)}, "not int8"),
        ({"weight_axis": 1}, "not along the output channels"),
        ({"scale": 0}, "not positive"),
    ],
)
def test_qdq_that_tensorrt_would_misread_is_rejected(command, tmp_path, form, reason):
    model = clamped_qdq(tmp_path / "m.onnx", **form)
    assert reason in command("inspect", model, "--target", "tensorrt-rtx", status=1).stdout


@pytest.mark.slow
def test_float16_in_the_graph_leaves_out_what_would_overflow(build, tmp_path):
    weights = {"two": np.float32(2)}
    nodes = [
        conv("a", "x", 3, 16, weights, gain=300),
        make_node("Pow", ["a", "two"], ["squares"]),
        make_node("Mul", ["a", "a"], ["products"]),
        make_node("Add", ["squares", "products"], ["sum"]),
        make_node("ReduceMean", ["sum"], ["variance"], axes=[1]),
        make_node("Sqrt", ["variance"], ["deviation"]),
        make_node("Div", ["a", "deviation"], ["normal"]),
        conv("y", "normal", 16, 4, weights),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"], weights)
    build(model, version=110100)
    half, x = tmp_path / "m.engine.fp16.onnx", {"x": random_array(1, 3, 8, 8)}
    assert half_weight_share(half) > 0.99
    graph = onnx.shape_inference.infer_shapes(onnx.load(half)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    narrow = [node.op_type for node in graph.node if types.get(node.output[0]) == onnx.TensorProto.FLOAT16]
    assert set(narrow) == {"Conv", "Cast"}
    assert_matches(onnx_runtime(half)(x), onnx_runtime(model)(x), 2e-2)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "flags", "sources"), [("8.6.1", ["FP16"], 5), ("11.1.0.5", [], 2)])
def test_the_python_package_keeps_the_default_tactics(command, network, tmp_path, version, flags, sources):
    (tmp_path / "tensorrt.py").write_text((STAND_INS / "tensorrt.py").read_text())
    line = [
        "build",
        network,
        "--target",
        "tensorrt",
        "--route",
        "python",
        "--python",
        sys.executable,
        "--no-tf32",
    ]
    line += [
        "--tactics",
        "+CUBLAS,+cublas_lt,CUDNN",
        "--batch",
        "1,4,8",
        "--workspace",
        512,
        "--timing-cache",
        "t.cache",
    ]
    (tmp_path / "t.cache").write_bytes(b"earlier;")
    command(*line, cwd=tmp_path, env=environment(tmp_path, version=version) | {"PYTHONPATH": str(tmp_path)})
    (call,) = calls(tmp_path)
    assert (call["flags"], len(call["sources"]), call["workspace"]) == (flags, sources, 512 << 20)
    assert call["profile"] == {"x:0": [[n, 3, 16, 16] for n in (1, 4, 8)]}
    assert (tmp_path / "t.cache").read_bytes() == b"earlier;timed;"
    assert (tmp_path / "m.engine").exists()


def with_prefix(path, metadata):
    text = json.dumps(metadata).encode()
    path.write_bytes(struct.pack("<i", len(text)) + text + PLAN)
    return path


def test_inspect_reads_a_plans_version_and_ultralytics_prefix(command, tmp_path):
    plan = with_prefix(tmp_path / "y.engine", {"task": "detect", "imgsz": [640, 640]})
    result = result_of(command("inspect", plan, "--json"))
    assert (result["version"], result["ultralytics"]["task"]) == ("10.3.0.26", "detect")
    assert "[640, 640]" in command("inspect", plan).stdout
    plan.write_bytes(PLAN)
    assert result_of(command("inspect", plan, "--json"))["ultralytics"] is None


@pytest.mark.slow
def test_bench_counts_frames_and_times_the_copies(command, tools, tmp_path):
    line = ["bench", with_prefix(tmp_path / "y.engine", {}), "--target", "tensorrt", "--toolchain", tools]
    options = ["--shape", "images=4x3x8x8", "--streams", 2, "--json"]
    result = result_of(command(*line, *options, env=environment(tmp_path, version=110100)))
    assert (result["batch"], result["fps"]) == (4, 1002)
    assert result["latency_ms"] == {"min": 3, "mean": 4, "p50": 5, "p90": 6, "p95": 7, "p99": 8, "max": 9}
    assert calls(tmp_path)[0].keys() >= {"includeDataTransfers", "noCudaGraph", "infStreams"}
    assert "501.0 frames/s" in command(*line, env=environment(tmp_path)).stdout
    assert "--shape" in command(*line, env=environment(tmp_path, fault="ranges"), status=2).stderr


@pytest.mark.slow
@pytest.mark.slow
def test_bench_takes_its_shapes_from_the_sidecar(command, build, tools, network, tmp_path):
    build(network, "--batch", "1,4,8")
    line = ["bench", tmp_path / "m.engine", "--target", "tensorrt", "--toolchain", tools, "--json"]
    assert result_of(command(*line, env=environment(tmp_path)))["batch"] == 4
    assert result_of(command(*line, "--batch", 8, env=environment(tmp_path)))["batch"] == 8
