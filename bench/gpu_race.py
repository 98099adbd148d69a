"""Times Ingot in FP16 on an NVIDIA GPU against PyTorch, and against TensorRT if that is installed.

PyTorch runs with cuDNN's benchmark mode, in FP16, channels last, as one CUDA graph. For all three, the input
and the outputs stay on the device, and a run ends when the host knows that it has. The exit status is 1 if
outputs do not match, and 3 if Ingot misses --min-ratio.
"""

import argparse
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

import ingot
from oracle import HALF_TOLERANCE, Run, float_mismatches, onnx_runtime
from pictures import picture
from records import Report, parser_for
from torch_graph import folded, translate

Runner = Callable[[], Sequence[Tensor]]  # runs on the input that it was made for, and waits
FREE_SIZE = 640
ROUNDS = 5
PEER_MODULES = [name for name in ("torch", "tensorrt") if importlib.util.find_spec(name)]
PEER_NOISE = 0.05  # a peer that is further from the reference than this is not running the model


def start_ingot(path: Path, images: Tensor, expected: Run, options: argparse.Namespace) -> Runner:
    with tempfile.TemporaryDirectory() as folder:
        engine_path = Path(folder, "model.ingot")
        shape = {onnx.load(path, load_external_data=False).graph.input[0].name: tuple(images.shape)}
        settings = {"effort": options.effort, "tactics": options.tactics, "precision": "fp16"}
        ingot.build(path, engine_path, device=options.device, shape=shape, strict=True, **settings)
        engine = ingot.load(engine_path)
    buffers = {
        name: torch.from_numpy(np.zeros_like(array)).to(images.device) for name, array in expected.items()
    }

    def run() -> Sequence[Tensor]:
        engine.run(images, out=buffers)
        return list(buffers.values())

    return run


def as_graph(work: Callable[[], Sequence[Tensor]]) -> Runner:
    """The first runs, on a side stream, let the libraries choose their kernels and allocate."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = work()

    def run() -> Sequence[Tensor]:
        graph.replay()
        torch.cuda.synchronize()
        return outputs

    run.__dict__["work"] = work  # it holds the weights, which the graph only points to
    return run


def start_pytorch(model: onnx.ModelProto, images: Tensor) -> Runner:
    torch.backends.cudnn.benchmark = True
    network = translate(model, str(images.device), torch.float16)
    fp16_images = images.half().contiguous(memory_format=torch.channels_last)
    return as_graph(lambda: network(fp16_images))


def start_tensorrt(model: onnx.ModelProto, images: Tensor) -> Runner:
    """For TensorRT 10."""
    import tensorrt

    logger = tensorrt.Logger(tensorrt.Logger.ERROR)
    builder = tensorrt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    config.set_flag(tensorrt.BuilderFlag.FP16)
    parser = tensorrt.OnnxParser(network, logger)
    if not parser.parse(model.SerializeToString()):
        raise NotImplementedError(parser.get_error(0).desc())
    engine = tensorrt.Runtime(logger).deserialize_cuda_engine(
        builder.build_serialized_network(network, config)
    )
    context = engine.create_execution_context()
    context.set_tensor_address(model.graph.input[0].name, images.data_ptr())
    outputs = []
    for value in model.graph.output:
        outputs.append(torch.empty(tuple(context.get_tensor_shape(value.name)), device=images.device))
        context.set_tensor_address(value.name, outputs[-1].data_ptr())

    def work() -> Sequence[Tensor]:
        context.execute_async_v3(torch.cuda.current_stream().cuda_stream)
        return outputs

    return as_graph(work)


def median_times_ms(runners: dict[str, Runner], runs: int) -> dict[str, float]:
    """The runners take turns."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            for index in range(-3, runs // ROUNDS):
                start = time.perf_counter()
                run()
                if index >= 0:
                    times[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def mismatches(runners: dict[str, Runner], expected: Run) -> list[str]:
    """Ingot is held to FP16's limit. A peer, which keeps nothing in float32, only has to be near."""
    problems = []
    for name, run in runners.items():
        actual = {key: tensor.float().cpu().numpy() for key, tensor in zip(expected, run(), strict=True)}
        if name == "Ingot":
            problems += [f"Ingot: {text}" for text in float_mismatches([actual], [expected], HALF_TOLERANCE)]
        elif not all(
            np.linalg.norm(actual[k] - x) <= PEER_NOISE * np.linalg.norm(x) for k, x in expected.items()
        ):
            problems.append(f"{name} gives other outputs than ONNX Runtime")
    return problems


def race(path: Path, report: Report, options: argparse.Namespace) -> int:
    dims = onnx.load(path, load_external_data=False).graph.input[0].type.tensor_type.shape.dim
    shape = [dims[0].dim_value or options.batch, *(dim.dim_value or FREE_SIZE for dim in dims[1:])]
    generator = np.random.default_rng(0)
    pixels = np.stack([picture(tuple(shape[1:]), generator) for _ in range(shape[0])]).astype(np.float32)
    model = folded(path, shape)
    expected = onnx_runtime(model)({model.graph.input[0].name: pixels})
    images = torch.from_numpy(pixels).to(options.device)
    runners = {"Ingot": start_ingot(path, images, expected, options), "PyTorch": start_pytorch(model, images)}
    if "tensorrt" in PEER_MODULES:
        runners["TensorRT"] = start_tensorrt(model, images)
    times = median_times_ms(runners, options.runs)
    speedups = {f"Speed-up over {name}": ms / times["Ingot"] for name, ms in times.items() if name != "Ingot"}
    latencies = {f"{name}, ms": ms for name, ms in times.items()}
    report.add({"Model": path.stem, "Shape": "x".join(map(str, shape)), **latencies, **speedups})
    problems = mismatches(runners, expected)
    for problem in problems:
        print(f"{path}: {problem}", file=sys.stderr)
    return 1 if problems else 3 if times["PyTorch"] < options.min_ratio * times["Ingot"] else 0


def main() -> int:
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("models", type=Path, nargs="+", help=f"ONNX files with one image input; a free size is {FREE_SIZE}")
    add("--device", default="cuda:0")
    add("--batch", type=int, default=1, help="where the model leaves it free")
    add("--runs", type=int, default=500)
    add("--effort", type=int, default=2)
    add("--tactics", default="+cudnn,+cublaslt")
    add("--min-ratio", type=float, default=0, help="how many times as fast as PyTorch Ingot must be")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(
            1, "PyTorch finds no CUDA device; check nvidia-smi, and that PyTorch was built for CUDA\n"
        )
    torch.cuda.set_device(options.device)
    report = Report()
    statuses = {race(path, report, options) for path in options.models}
    report.finish(None if 1 in statuses else options.record, *PEER_MODULES, gpu=torch.cuda.get_device_name())
    return 1 if 1 in statuses else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
