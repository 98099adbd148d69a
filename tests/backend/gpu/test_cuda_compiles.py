"""The real NVRTC compiles the kernels for four generations of GPU, which needs none of them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import gpu_networks
from tests.support.gpu import thorough
from tests.support.real_models import CASES, find_model, inputs_for

COMPILER = Path(os.environ["INGOT_LIBRARY"]).resolve().parent / "tests/compile_for_cuda"
CAPABILITIES = [89, *(pytest.param(other, marks=pytest.mark.slow) for other in (75, 87, 90))]

pytestmark = pytest.mark.skipif(not COMPILER.exists(), reason="this build has no CUDA: install its toolkit")


def compile_kernels(path, capability, precision, tactics="default", **options):
    line = [COMPILER, path, json.dumps(options), str(capability), precision, tactics]
    process = subprocess.run(line, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    kernels = [json.loads(text) for text in process.stdout.splitlines()]
    for kernel in kernels:
        name, log, ptx = kernel["name"], kernel["log"], kernel["ptx"]
        assert f"for 'sm_{capability}'" in log
        assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log, log
        assert not re.search(r"\.f64\b", ptx), f"{name} computes in double precision"
        assert ("mma.sync" in ptx) == ("ldmatrix" in ptx) == (name == "gemm_mma"), name
    return kernels


def check_kernels(*arguments):
    """Returns the kernels' names."""
    return [kernel["name"] for kernel in compile_kernels(*arguments)]


def kind_of(kernel):
    """What decides a kernel's code, apart from sizes and a chain's formula."""
    source = kernel["source"]
    operands = re.findall(r" X\((\w+), TYPE_(?!none)(\w+)", source)
    activation = re.findall(r"#define ACTIVATE\(x\) (\w+)", source)
    return kernel["name"], *activation, *(" ".join(each) for each in operands if each[0] != "bias")


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_gemms_use_the_tensor_cores(capability, precision, tmp_path):
    path = gpu_networks.gemms(tmp_path / "m.onnx", quantized=precision == "int8")
    assert check_kernels(path, capability, "fp16").count("gemm_mma") >= 2


@thorough
@pytest.mark.parametrize(("precision", "capability"), [("fp16", 90), ("int8", 75), ("fp32", 87)])
def test_every_tactic_compiles(precision, capability, tmp_path):
    path = gpu_networks.gemms(tmp_path / "m.onnx", quantized=precision == "int8")
    names = check_kernels(path, capability, "fp16" if precision == "fp16" else "fp32", "all")
    assert names.count("gemm_tiled") == 3 * 7


@thorough
def test_the_epilogue_for_nvidias_libraries_compiles(tmp_path):
    assert "epilogue" in check_kernels(gpu_networks.residual_block(tmp_path / "m.onnx"), 89, "fp16", "all")


def kinds_in_model(name, capability, request, folder):
    path = find_model(name, request, folder)
    shape = [f"{key}={'x'.join(map(str, x.shape))}" for key, x in inputs_for(path, CASES[name], 1)[0].items()]
    return set(map(kind_of, compile_kernels(path, capability, "fp16", shape=shape)))


@pytest.fixture(scope="module", params=CAPABILITIES)
def capability(request):
    return request.param


@pytest.fixture(scope="module")
def kinds_at_hand(capability, request, tmp_path_factory):
    """Those of the two models that need no test data."""
    folder = tmp_path_factory.mktemp("models")
    medley = compile_kernels(gpu_networks.medley(folder / "medley.onnx"), capability, "fp16")
    return kinds_in_model("resnet50_random", capability, request, folder) | set(map(kind_of, medley))


@pytest.mark.slow
def test_the_kernels_of_resnet50_and_the_medley_compile(kinds_at_hand):
    names = {"gemm_mma", "depthwise", "pooling", "resize", "gridsample", "statistics", "map", "transpose"}
    assert names | {"preprocess", "stall"} <= {kind[0] for kind in kinds_at_hand}


@pytest.mark.slow
@thorough
@pytest.mark.parametrize("name", ["yolo11n_640", "mobilenetv2", "action_transformer", "six_camera_bev"])
def test_a_models_kernels_compile_and_are_of_no_other_kind(
    name, capability, kinds_at_hand, request, tmp_path
):
    assert kinds_in_model(name, capability, request, tmp_path) <= kinds_at_hand
