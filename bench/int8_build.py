"""Times an INT8 build against NNCF's quantization of the same model on the same photographs.

The two take turns, each in a fresh process. Ingot's time is the whole command at --effort 0: decoding the
pictures, calibrating, the accuracy check and writing the engine. NNCF's starts once it is imported and has
its tensors, and has no accuracy check. The model must be an Ultralytics export, so that it needs no recipe.
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from harness import COMMAND, in_fresh_process, positive
from oracle import Array
from peer_quantizers import import_nncf, quantize_for_openvino
from records import Report, parser_for

COLUMNS = ["Time, s", "Processor time, s", "Peak memory, MiB"]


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
    build = ["build", model, "-o", folder / "m.ingot", "--precision=int8", "--calib", photos, "--effort=0"]
    cost = json.loads(output_of("measure", "--frames=1", "--json", "--", COMMAND, *build).splitlines()[-1])
    return Cost(cost["wall_ms"] / 1000, cost["cpu_ms_per_frame"] / 1000, cost["peak_rss_mb"])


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
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("photos", type=Path, metavar="FOLDER")
    parser.add_argument("--rounds", type=positive, default=3, help="(default: 3)")
    options = parser.parse_args()
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.rounds):
            ours.append(cost_of_ingot(options.model, options.photos, Path(folder)))
            theirs.append(in_fresh_process(cost_of_nncf, options.model, options.photos, Path(folder)))
    report = Report()
    for name, costs in [("Ingot", ours), ("NNCF", theirs)]:
        medians = map(median, zip(*costs, strict=True))
        report.add({"Quantizer": name, **dict(zip(COLUMNS, medians, strict=True))})
    report.finish(options.record, "nncf")


if __name__ == "__main__":
    main()
