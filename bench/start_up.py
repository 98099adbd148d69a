"""What starting costs: the time from a file to the first result, and the peak memory that five runs add.

Each figure is the median over fresh processes, in which the runtimes take turns. Libraries are imported
before the clock starts.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import ingot
from harness import in_fresh_process, positive, process_status
from oracle import Run, session_runner
from pictures import random_inputs
from records import Report, parser_for

LATER_RUNS = 4  # a runtime may settle on its buffers only after the first


def first_result(path: Path, inputs: Run, threads: int) -> tuple[float, float]:
    import onnxruntime  # after oracle, which turns its usage reports off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before_kb, start = process_status("VmRSS"), time.perf_counter()
    run = ingot.load(path, threads=threads).run if path.suffix == ".ingot" else session_runner(path, options)
    run(inputs)
    first_ms = (time.perf_counter() - start) * 1000
    for _ in range(LATER_RUNS):
        run(inputs)
    return first_ms, (process_status("VmHWM") - before_kb) / 1024


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--processes", type=positive, default=7)
    options, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as folder:
        engine, start = Path(folder, "model.ingot"), time.perf_counter()
        ingot.build(options.model, engine, threads=options.threads)
        build_s = time.perf_counter() - start
        report.add({"Cost": "Build, s", "Ingot": build_s, "ONNX Runtime": "", "Ratio": ""})
        inputs = random_inputs(ingot.load(engine))[0]
        samples: dict[Path, list[tuple[float, float]]] = {engine: [], options.model: []}
        for _ in range(options.processes):
            for path, figures in samples.items():
                figures.append(in_fresh_process(first_result, path, inputs, options.threads))
    for i, name in enumerate(["Load to first result, ms", "Peak memory added, MiB"]):
        ours, theirs = (median(figure[i] for figure in figures) for figures in samples.values())
        report.add(
            {"Cost": name, "Ingot": round(ours), "ONNX Runtime": round(theirs), "Ratio": ours / theirs}
        )
    report.finish(options.record, "onnxruntime")


if __name__ == "__main__":
    main()
