"""What starting costs: the time from a file to the first result, and the peak memory that five runs add.

Each figure is the median over fresh processes, in which the runtimes take turns. Libraries are imported
before the clock starts.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import onnxruntime

import ingot
from oracle import Run, session_runner
from race import positive, random_inputs
from race_report import table_line

LATER_RUNS = 4  # a runtime may settle on its buffers only after the first


def memory_mb(field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert found
    return int(found[1]) / 1024


def first_result(path: Path, inputs: Run, threads: int) -> tuple[float, float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before_mb, start = memory_mb("VmRSS"), time.perf_counter()
    run = ingot.load(path, threads=threads).run if path.suffix == ".ingot" else session_runner(path, options)
    run(inputs)
    first_ms = (time.perf_counter() - start) * 1000
    for _ in range(LATER_RUNS):
        run(inputs)
    return first_ms, memory_mb("VmHWM") - before_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--processes", type=positive, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        engine, start = Path(folder, "model.ingot"), time.perf_counter()
        ingot.build(options.model, engine, threads=options.threads)
        print(f"The build took {time.perf_counter() - start:.1f} s.\n")
        inputs = random_inputs(ingot.load(engine))[0]
        samples: dict[Path, list[tuple[float, float]]] = {engine: [], options.model: []}
        for _ in range(options.processes):
            for path, figures in samples.items():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    figures.append(fresh.submit(first_result, path, inputs, options.threads).result())
    print(table_line("", "Ingot", "ONNX Runtime", "Ratio"), table_line("---", *["---:"] * 3), sep="\n")
    for i, name in enumerate(["Load to first result, ms", "Peak memory added, MB"]):
        ours, theirs = (median(figure[i] for figure in figures) for figures in samples.values())
        print(table_line(name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}"))


if __name__ == "__main__":
    main()
