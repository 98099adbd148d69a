"""Runs one engine for a long time on several streams with changing shapes, and watches the process.

The exit status is 1 if an answer changes, or if memory, descriptors or threads keep growing.
"""

import contextlib
import ctypes
import hashlib
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

import ingot
from harness import process_status
from records import Report, parser_for
from tables import Row

STREAMS = 4
PROBES = 96  # calls that come back again and again; the plan cache holds far fewer shapes
PERIODS = 10
MOST_GROWTH_MB = 4

MODEL = """<ir_version: 8, opset_import: ["": 17]>
g (float[n,3,h,w] x) => (float[n,5,h,w] y) {
    a = Conv<pads = [1,1,1,1]>(x, stem)  b = Relu(a)
    c = MaxPool<kernel_shape = [2,2], strides = [2,2]>(b)
    d = Conv<pads = [1,1,1,1]>(c, inner)  e = Add(c, d)
    size = Shape(b)  f = Resize<mode = "linear">(e, , , size)
    both = Concat<axis = 1>(b, f)  y = Conv(both, head) }"""
WEIGHTS = {"stem": (16, 3, 3, 3), "inner": (16, 16, 3, 3), "head": (5, 32, 1, 1)}


class Sample(NamedTuple):
    resident_mb: float
    descriptors: int
    threads: int


def allocated_mb() -> float:
    """What is in use by glibc's count. The resident size also has what it keeps of freed blocks."""
    report = ctypes.CDLL(None).mallinfo2
    report.restype = type("Counts", (ctypes.Structure,), {"_fields_": [("items", ctypes.c_size_t * 10)]})
    counts, mapped, in_heaps = report().items, 4, 7
    return float(counts[mapped] + counts[in_heaps]) / 2**20


def sample() -> Sample:
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    return Sample(process_status("VmRSS") / 1024, descriptors, process_status("Threads"))


def build(folder: Path) -> Path:
    model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(numpy_helper.from_array(random.random(shape, np.float32) - 0.5, name))
    onnx.save(model, folder / "soak.onnx")
    ingot.build(folder / "soak.onnx", folder / "soak.ingot", effort=0, shape="1x3x32x32",
                min_shape="1x3x2x2", max_shape="4x3x96x96", task="semantic", scale=255)  # fmt: skip
    return folder / "soak.ingot"


def answer(engine: ingot.Engine, seed: int) -> bytes:
    """A digest of the answer to a call whose kind, shape and data the seed decides."""
    random = np.random.default_rng(seed)
    batch, height, width = random.integers([1, 2, 2], [5, 97, 97])
    if seed % 3 == 0:
        frame = random.integers(0, 256, (3 * height, 4 * width), np.uint8)
        found = [engine.submit_frame(frame, pixel_format="nv12").result().class_map]
    else:
        x = random.random((batch, 3, height, width), np.float32)
        futures = [engine.submit(x + i) for i in range(STREAMS if seed % 3 == 1 else 0)]
        found = [engine.run(x)["y"], *(future.result()["y"] for future in futures)]
    # Hashed where they lie: copies would fill this thread's heap with memory that is not Ingot's.
    return b"".join(hashlib.sha256(np.ascontiguousarray(array).data).digest() for array in found)


class Soak:
    def __init__(self, path: Path, rate: float) -> None:
        self.path, self.rate = path, rate
        self.engine = ingot.load(path, streams=STREAMS, threads=STREAMS)
        self.expected = [answer(self.engine, seed) for seed in range(PROBES)]
        self.calls = self.changed = 0

    def differs(self, probe: int) -> bool:
        return answer(self.engine, probe) != self.expected[probe]

    def call(self, number: int) -> bool:
        """Every other call has a shape of its own. Now and then one is refused, or loads another engine."""
        if number % 50 == 1:
            with contextlib.suppress(ingot.InputError):
                self.engine.run(np.zeros((1, 3, 1, 200), np.float32))
        if number % 500 == 1:
            with ingot.load(self.path, streams=2, threads=2) as other:
                answer(other, number)
        if number % 2:
            answer(self.engine, number)
        return number % 2 == 0 and self.differs(number // 2 % PROBES)

    def run(self, callers: ThreadPoolExecutor, seconds: float) -> None:
        """Calls come in bursts, so that they overlap at any rate."""
        burst, end = 4 * STREAMS, time.monotonic() + seconds
        while (start := time.monotonic()) < end:
            self.changed += sum(callers.map(self.call, range(self.calls, self.calls + burst)))
            self.calls += burst
            time.sleep(max(0, start + burst / self.rate - time.monotonic()))


def peaks(samples: list[Sample]) -> list[Sample]:
    """Of the first half of the run, and of the second."""
    middle = len(samples) // 2
    return [Sample._make(map(max, *part)) for part in (samples[:middle], samples[middle:])]


def complaints(samples: list[Sample], changed: int) -> list[str]:
    """The first half may still be filling caches, so the second half is held against its peak."""
    early, late = peaks(samples)
    checks = {
        f"{changed} answers changed": changed > 0,
        "memory grows": late.resident_mb > early.resident_mb + MOST_GROWTH_MB,
        "descriptors grow": late.descriptors > early.descriptors,
        "threads grow": late.threads > early.threads,
    }
    return [text for text, failed in checks.items() if failed]


def summary(calls: int, samples: list[Sample], allocated: list[float], problems: list[str]) -> Row:
    return {
        "MALLOC_ARENA_MAX": os.environ.get("MALLOC_ARENA_MAX", "unset"),
        "Calls": calls,
        "Peak resident MiB of each half": ", ".join(f"{peak.resident_mb:.0f}" for peak in peaks(samples)),
        "Allocated MiB": f"{min(allocated):.0f} to {max(allocated):.0f}",
        "Descriptors": samples[-1].descriptors,
        "Threads": samples[-1].threads,
        "Result": "; ".join(problems) or "passes",
    }


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=50, help="calls a second, at most")
    options, progress, report = parser.parse_args(), Report(), Report()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2 * STREAMS) as callers:
        soak, samples, allocated = Soak(build(Path(folder)), options.rate), [], []
        for _ in range(PERIODS):
            soak.run(callers, 60 * options.minutes / PERIODS)
            samples.append(now := sample())
            allocated.append(allocated_mb())
            memory = {"Resident MiB": now.resident_mb, "Allocated MiB": allocated[-1]}
            progress.add(
                {"Calls": soak.calls, **memory, "Descriptors": now.descriptors, "Threads": now.threads}
            )
        problems = complaints(samples, soak.changed + sum(map(soak.differs, range(PROBES))))
    print(
        "\nCalls on each stream:", *(stream["inferences"] for stream in soak.engine.stats()["streams"]), "\n"
    )
    report.add(summary(soak.calls, samples, allocated, problems))
    report.finish(options.record)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
