"""Times an INT8 build against NNCF's quantization of the same model on the same photographs.

The two take turns, each in a fresh process. Ingot's time is the whole command at --effort 0: decoding the
pictures, calibrating, the accuracy gate and writing the engine. NNCF's starts once it is imported and has its
tensors, and has no accuracy check. The model must be an Ultralytics export, so that it needs no recipe.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from oracle import Array
from peer_quantizers import import_nncf, quantize_for_openvino

COMMAND = os.environ.get("INGOT_COMMAND", str(Path(__file__).resolve().parents[1] / "build/ingot"))


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def letterboxed(path: Path, height: int, width: int) -> Array:
    picture = ImageOps.pad(Image.open(path).convert("RGB"), (width, height), color=(114, 114, 114))
    return np.asarray(picture, np.float32).transpose(2, 0, 1)[np.newaxis].copy() / np.float32(255)


def output_of(*line: object) -> str:
    return subprocess.run([COMMAND, *map(str, line)], stdout=subprocess.PIPE, text=True, check=True).stdout


def cost_of_ingot(model: Path, photos: Path, folder: Path) -> Cost:
    build = [
        "build",
        model,
        "-o",
        folder / "m.ingot",
        "--precision",
        "int8",
        "--calib",
        photos,
        "--effort",
        0,
    ]
    start = time.perf_counter()
    cost = json.loads(output_of("measure", "--frames", 1, "--json", "--", COMMAND, *build).splitlines()[-1])
    return Cost(time.perf_counter() - start, cost["cpu_ms_per_frame"] / 1000, cost["peak_rss_mb"])


def cost_of_nncf(model: Path, photos: Path, folder: Path) -> Cost:
    port = json.loads(output_of("inspect", model, "--json"))["inputs"][0]
    samples = [{port["name"]: letterboxed(path, *port["opt_shape"][2:])} for path in sorted(photos.iterdir())]
    import_nncf()
    start, cpu_start = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(sys.stderr):
        quantize_for_openvino(model, samples, folder)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Cost(time.perf_counter() - start, time.process_time() - cpu_start, peak_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("photos", type=Path, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3, help="(default: 3)")
    options = parser.parse_args()
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(max(options.rounds, 1)):
            ours.append(cost_of_ingot(options.model, options.photos, Path(folder)))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                theirs.append(
                    fresh.submit(cost_of_nncf, options.model, options.photos, Path(folder)).result()
                )
    print("| | Time, s | Processor time, s | Peak memory, MiB |\n| --- | ---: | ---: | ---: |")
    for name, costs in [("Ingot", ours), ("NNCF", theirs)]:
        print("| {} | {:.1f} | {:.1f} | {:.0f} |".format(name, *map(median, zip(*costs, strict=True))))
    ratio = median(a.seconds / b.seconds for a, b in zip(ours, theirs, strict=True))
    print(f"\nIngot takes {ratio:.2f} of NNCF's time.")


if __name__ == "__main__":
    main()
