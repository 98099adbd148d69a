"""Whole models on a GPU, with no layer on the CPU, against the CPU back end and ONNX Runtime.

PoCL takes a while to compile each layer, so only a quick subset runs unless INGOT_GPU_TESTS is "all".
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from tests.oracle.matching import FLOAT_TOLERANCE, HALF_TOLERANCE, float_mismatches, quantized_mismatches
from tests.oracle.reference import Reference
from tests.support import assert_matches, onnx_runtime
from tests.support.gpu import DEVICE, needs_gpu, thorough
from tests.support.gpu_networks import Network
from tests.support.int8 import layer_norm_of_large_values
from tests.support.real_models import CASES, Case, find_model, inputs_for, photograph

pytestmark = needs_gpu


def shapes_of(inputs):
    return {name: array.shape for name, array in inputs[0].items()}


def load_on_gpu(path, inputs, **options):
    return ingot.load(path, device=DEVICE, strict=True, no_tf32=True, shape=shapes_of(inputs), **options)


def check(outputs, path, inputs, precision):
    reference = Reference(path, inputs)
    with ingot.load(path, shape=shapes_of(inputs)) as engine:
        on_cpu = [engine.run(x) for x in inputs]
    tolerance = HALF_TOLERANCE if precision == "fp16" else FLOAT_TOLERANCE

    def against_cpu(actual):
        if precision == "int8":
            return quantized_mismatches(actual, on_cpu, [reference.expected], {})
        return float_mismatches(actual, on_cpu, tolerance)

    def against_onnx_runtime(actual):
        if precision == "int8":
            return reference.mismatches(actual)
        return float_mismatches(actual, reference.expected, tolerance)

    for mismatches in against_cpu, against_onnx_runtime:
        assert mismatches(outputs) == []
        assert mismatches(outputs[1:] + outputs[:1]), "another input's outputs pass too"


def quantized(path, case, folder):
    samples = np.stack([photograph(index, case) for index in range(5)]).astype(np.float32)
    np.save(folder / "samples.npy", samples)
    engine = folder / "int8.ingot"
    options = {"calib": folder / "samples.npy", "max_loss": 100, "min_snr": -200, "effort": 0}
    ingot.build(path, engine, precision="int8", imgsz=case.shape[2:], **options)
    ingot.export(engine, folder / "int8.onnx")
    return folder / "int8.onnx"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "resnet50_random",
        *(
            pytest.param(name, marks=thorough)
            for name in ["yolo11n_dynamic", "mobilenetv2", "action_transformer", "six_camera_bev"]
        ),
    ],
)
def test_a_model_matches(name, request, tmp_path):
    path = find_model(name, request, tmp_path)
    inputs = inputs_for(path, CASES[name], count=2)
    with load_on_gpu(path, inputs, precision="fp32") as engine:
        check([engine.run(x) for x in inputs], path, inputs, "fp32")


@pytest.mark.slow
@pytest.mark.parametrize("recognizable", [True, False])
def test_fp16_does_not_overflow_in_a_spelled_out_layer_norm(tmp_path, recognizable):
    path, inputs = layer_norm_of_large_values(tmp_path / "m.onnx", recognizable)
    with load_on_gpu(path, [inputs], precision="fp16") as engine:
        assert_matches(engine.run(inputs), onnx_runtime(path)(inputs), HALF_TOLERANCE)


def test_verify_compares_the_layers_that_the_gpu_computes(tmp_path):
    """The CPU has no such tactic, and would refuse to stand in."""
    n = Network(x=(1, 8, 4, 5))
    path = n.save(tmp_path / "m.onnx", n.op("Conv", "x", np.ones((8, 8, 1, 1), np.float32)))
    np.save(data := tmp_path / "x.npy", np.ones((1, 8, 4, 5), np.float32))
    found = ingot.verify(path, data=data, device=DEVICE, tactics="+tiled", layers=True)
    assert [layer["noise"] for layer in found["layers"]] == [0]
    assert found["max_error"] == HALF_TOLERANCE


@pytest.mark.slow
def test_fp16_keeps_the_digits_of_depthwise_weights(tmp_path):
    """An edge filter on a flat picture. Float16 holds the picture exactly, and would round 1.0004 to 1."""
    n = Network(x=(1, 8, 4, 5))
    copy = n.op("Conv", "x", np.eye(8, dtype=np.float32).reshape(8, 8, 1, 1))
    edges = n.op("Conv", copy, np.tile(np.float32([1.0004, -1]), (8, 1, 1, 1)), group=8)
    path, inputs = n.save(tmp_path / "m.onnx", edges), {"x": np.full((1, 8, 4, 5), 1024, np.float32)}
    with load_on_gpu(path, [inputs], precision="fp16") as engine:
        assert_matches(engine.run(inputs), onnx_runtime(path)(inputs), HALF_TOLERANCE)


@pytest.mark.slow
@thorough
@pytest.mark.filterwarnings("ignore")  # of too few samples to calibrate with
@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("name", ["mobilenetv2", pytest.param("yolo11n_dynamic", marks=pytest.mark.lengthy)])
def test_batches_on_several_streams_match(name, precision, request, tmp_path):
    path = find_model(name, request, tmp_path)
    case = CASES[name]
    inputs = inputs_for(path, Case((2, *case.shape[1:]), case.mean, case.std), count=4)
    if precision == "int8":
        path = quantized(path, case, tmp_path)
    with load_on_gpu(path, inputs, precision=precision, streams=3) as engine, ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(engine.run, inputs))
    assert len({output.stream_id for output in outputs}) > 1
    check(outputs, path, inputs, precision)
