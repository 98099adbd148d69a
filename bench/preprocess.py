"""Times an NV12 frame's way into a letterboxed 640x640 input, in Ingot and in OpenCV, on one thread.

Ingot's time is a whole `predict` on a model that only slices one pixel off its input. The two take turns,
and each time is the least of its runs. The exit status is 1 if their inputs differ.
"""

import ctypes
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

import ingot
from records import Report, parser_for

SIDE = 640
RUNS = 200
FRAME_SIZES = [(1080, 1920), (1200, 1600)]  # a whole ratio needs no blending, so one of each kind


def load_engine(corner: int) -> ingot.Engine:
    """An engine that returns the top left `corner` pixels of its input."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        corner (float[1, 3, {SIDE}, {SIDE}] x) => (float[1, 3, {corner}, {corner}] y)
        <int64[4] starts = {{0, 0, 0, 0}}, int64[4] ends = {{1, 3, {corner}, {corner}}}>
        {{ y = Slice(x, starts, ends) }}""")
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder) / "corner.onnx")
        return ingot.load(Path(folder) / "corner.onnx", resize="letterbox", scale=255, threads=1)


def by_opencv(frame: NDArray[Any], canvas: NDArray[Any]) -> NDArray[Any]:
    """Resizes a landscape frame straight into a canvas that is padded already."""
    rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
    height = round(rgb.shape[0] * SIDE / rgb.shape[1])
    top = (SIDE - height) // 2
    cv2.resize(rgb, (SIDE, height), dst=canvas[top : top + height])
    return np.asarray(cv2.dnn.blobFromImage(canvas, 1 / 255))


def time_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def keep_freed_memory() -> None:
    """Whether glibc hands OpenCV's images back to the system is chance, and page faults treble its time."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def main() -> int:
    options, report = parser_for(__doc__).parse_args(), Report()
    keep_freed_memory()
    cv2.setNumThreads(1)
    whole, timed = load_engine(SIDE), load_engine(1)
    for height, width in FRAME_SIZES:
        frame = np.random.default_rng(0).integers(0, 256, (height * 3 // 2, width), np.uint8)
        ours = partial(timed.predict, frame, pixel_format="nv12")
        theirs = partial(by_opencv, frame, np.full((SIDE, SIDE, 3), 114, np.uint8))
        if not np.allclose(whole.predict(frame, pixel_format="nv12").outputs["y"], theirs(), atol=1e-6):
            print(f"the inputs differ for {height}x{width}", file=sys.stderr)
            return 1
        ours_ms, theirs_ms = np.min([(time_ms(ours), time_ms(theirs)) for _ in range(RUNS)], axis=0)
        times = {"Ingot, ms": ours_ms, "OpenCV, ms": theirs_ms, "Speed-up": theirs_ms / ours_ms}
        report.add({"NV12 frame": f"{height}x{width}", **times})
    report.finish(options.record, "cv2")
    return 0


if __name__ == "__main__":
    sys.exit(main())
