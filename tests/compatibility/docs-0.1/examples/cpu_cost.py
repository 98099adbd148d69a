"""What one camera costs the processor, with Ingot and with ONNX Runtime.

`ingot.measure` runs this file again for each runtime, and counts all of that process's time, with what its
threads spend waiting for the next frame. The model's inputs must be floats of fixed sizes.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np


def open_ingot(model: Path) -> Callable[[], object]:
    import ingot

    engine = ingot.load(model.with_suffix(".ingot").name)
    return partial(engine.run, {port.name: np.ones(port.shape, port.dtype) for port in engine.inputs})


def open_onnxruntime(model: Path) -> Callable[[], object]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    inputs = {port.name: np.ones(port.shape, np.float32) for port in session.get_inputs()}
    return partial(session.run, None, inputs)


# Each imports its own package, so that neither process pays for the other's.
RUNTIMES = {"ingot": open_ingot, "onnxruntime": open_onnxruntime}


def watch(infer: Callable[[], object], frames: int, fps: float) -> None:
    start = time.monotonic()
    for frame in range(frames):
        time.sleep(max(0, start + frame / fps - time.monotonic()))
        infer()


def compare(model: Path, frames: int, fps: float) -> None:
    import ingot

    ingot.build(model, model.with_suffix(".ingot").name)
    print(f"{'':12} {'CPU ms a frame':>15} {'frames/s':>9} {'peak MiB':>9}")
    for runtime in RUNTIMES:
        line = [sys.executable, __file__, str(model), f"--fps={fps}", "--frames={frames}", "--only", runtime]
        [cost] = ingot.measure(line, frames=frames, separate_startup=True)
        steady = cost["steady"]  # without Python's start and the loading of the model
        print(
            f"{runtime:12} {steady['cpu_ms_per_frame']:15.2f} {steady['fps']:9.1f} {cost['peak_rss_mb']:9.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--fps", type=float, default=15)
    parser.add_argument("--only", choices=RUNTIMES, help="feed this runtime, and measure nothing")
    options = parser.parse_args()
    if options.only:
        watch(RUNTIMES[options.only](options.model), options.frames, options.fps)
    else:
        compare(options.model, options.frames, options.fps)


if __name__ == "__main__":
    main()
