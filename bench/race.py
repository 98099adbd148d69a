"""Races Ingot against ONNX Runtime and OpenVINO on ONNX models, and prints a Markdown table.

Ingot is tuned for each thread count. The runtimes take turns within one process, so that a machine's
changing speed hits all alike, with a pause so that one's spinning threads do not slow the next. A time is
the median over all runs, and a ratio is the median over fresh processes. The exit status is 1 if a model
fails, or if Ingot's outputs do not match ONNX Runtime's.

A file NAME.json beside NAME.onnx holds further options for ingot build, such as shapes or a recipe.

In INT8 each runtime runs its own quantizer's model. The peers calibrate on made-up pictures, which does not
change their speed. Ingot is checked against its own exported model.
"""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import itertools
import json
import math
import multiprocessing
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx

import ingot
from oracle import Array, Reference, Run, Runner
from peers import PEERS
from pictures import picture
from race_report import Row, Times, chart, summary, table_header, table_row

TEST_INPUTS = 4
WARM_UP_RUNS = 3
WARM_UP_SHARE = 0.2  # of a turn whose time is limited


def random_input(port: ingot.Port, generator: np.random.Generator) -> Array:
    values = picture(port.opt_shape or (), generator)
    scaled = values if port.dtype.kind == "f" else np.rint(values * (255 if port.dtype == np.uint8 else 1))
    return np.asarray(scaled, port.dtype)


def random_inputs(engine: ingot.Engine) -> list[Run]:
    generator = np.random.default_rng(0)
    return [{port.name: random_input(port, generator) for port in engine.inputs} for _ in range(TEST_INPUTS)]


def time_runs(run: Runner, inputs: Run, count: int, seconds: float) -> list[float]:
    """The times of `count` runs, or of as many as start within `seconds`, but of at least one."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or (len(times) < count and time.perf_counter() < deadline):
        start = time.perf_counter()
        run(inputs)
        times.append((time.perf_counter() - start) * 1000)
    return times


def time_in_turns(runners: dict[str, Runner], inputs: Run, options: argparse.Namespace) -> Times:
    samples: dict[str, list[float]] = {name: [] for name in runners}
    turn = options.seconds / (options.processes * options.rounds * len(runners))
    for _ in range(options.rounds):
        for name, run in runners.items():
            time.sleep(options.pause)
            time_runs(run, inputs, WARM_UP_RUNS, turn * WARM_UP_SHARE)
            samples[name] += time_runs(
                run, inputs, -(-options.runs // options.rounds), turn * (1 - WARM_UP_SHARE)
            )
    return {name: median(times) for name, times in samples.items()}


def heat(
    models: dict[str, Path], engine: Path, threads: int, inputs: list[Run], options: argparse.Namespace
) -> tuple[Times, dict[str, list[Run]]]:
    """One process's times, and each runtime's outputs. A peer that cannot load the model sits out."""
    runners: dict[str, Runner] = {"ingot": ingot.load(engine, threads=threads).run}
    for name, model in models.items():
        try:
            runners[name] = PEERS[name].start(model, inputs[0], threads)
        except Exception as error:  # the peers' errors have no common class
            print(f"{PEERS[name].title} cannot run {model}: {error}", file=sys.stderr)
    if len(runners) == 1:
        raise RuntimeError("no peer can run it")
    outputs: dict[str, list[Run]] = {name: [dict(run(x)) for x in inputs] for name, run in runners.items()}
    return time_in_turns(runners, inputs[0], options), outputs


def shapes_for(model: Path, shapes: list[str]) -> list[str]:
    """Those NAME=SHAPE that name an input of this model."""
    names = {value.name for value in onnx.load(model, load_external_data=False).graph.input}
    return [shape for shape in shapes if shape.rpartition("=")[0] in names]


def build_engine(model: Path, engine: Path, options: argparse.Namespace, **settings: Any) -> None:
    config = model.with_suffix(".json")
    shapes = options.shape and shapes_for(model, options.shape)
    ingot.build(model, engine, shape=shapes or None, config=config if config.exists() else None, **settings)


@dataclass
class Field:
    """The models that meet in one precision."""

    name: str
    precision: str
    own: Path
    peers: dict[str, Path]


def quantize(model: Path, folder: Path, options: argparse.Namespace) -> Field:
    engine, exported = folder / "int8.ingot", folder / "ingot.onnx"
    build_engine(model, engine, options, precision="int8", calib=options.calib, effort=0)
    ingot.export(engine, exported)
    inputs = random_inputs(ingot.load(engine))
    shapes = [f"{name}={'x'.join(map(str, array.shape))}" for name, array in inputs[0].items()]
    exported.with_suffix(".json").write_text(json.dumps({"shape": shapes}))  # the export may leave sizes free
    with contextlib.redirect_stdout(sys.stderr):
        peers = {name: PEERS[name].quantize(model, inputs, folder) for name in options.peers}
    return Field(model.stem, "int8", exported, peers)


def ms_at_peak(engine: Path, threads: int, precision: str) -> float:
    """By the best of a few measurements of one core, since noise only ever lowers a peak."""
    benches = [ingot.bench(engine, threads=1, layers=True, iterations=1, warmup=0)[0] for _ in range(3)]
    key = "peak_int8_gop_per_s" if precision == "int8" else "peak_gflop_per_s"
    peak = max(bench.get(key) or bench["peak_gflop_per_s"] for bench in benches)
    return float(sum(layer["mflop"] for layer in benches[0]["layers"]) / peak / threads)


def race(field: Field, threads: int, folder: Path, options: argparse.Namespace) -> Row:
    engine, heats = folder / "model.ingot", []
    build_engine(field.own, engine, options, threads=threads, effort=options.effort)
    inputs = random_inputs(ingot.load(engine))
    reference = Reference(field.own, inputs)
    for _ in range(options.processes):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            times, outputs = fresh.submit(heat, field.peers, engine, threads, inputs, options).result()
        heats.append(times)
    speedups = [min(ms for name, ms in times.items() if name != "ingot") / times["ingot"] for times in heats]
    latency_ms = {name: median(times[name] for times in heats) for name in heats[0]}
    return Row(
        model=field.name,
        precision=field.precision,
        threads=threads,
        shapes={name: array.shape for name, array in inputs[0].items()},
        latency_ms=latency_ms,
        speedup=median(speedups),
        process_speedups=speedups,
        peak_percent=100 * ms_at_peak(engine, threads, field.precision) / latency_ms["ingot"],
        mismatches={
            name: reference.mismatches(runs) if field.peers.get(name, field.own) == field.own else []
            for name, runs in outputs.items()
        },
    )


def races(model: Path, precision: str, options: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        if precision == "int8":
            field = quantize(model, Path(folder), options)
        else:
            field = Field(model.stem, precision, model, dict.fromkeys(options.peers, model))
        for threads in options.threads:
            yield race(field, threads, Path(folder), options)


def describe_setting(peers: list[str]) -> dict[str, Any]:
    processor = re.search(r"^model name\s*:\s*(.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "processor": processor[1] if processor else platform.machine(),
        "isa": ingot.doctor()["instruction_set"],
        "cores": len(os.sched_getaffinity(0)),
        "versions": {"Ingot": ingot.__version__}
        | {PEERS[name].title: importlib.metadata.version(name) for name in peers},
    }


def print_footer(rows: list[Row], options: argparse.Namespace) -> None:
    setting = describe_setting(options.peers)
    versions = ", ".join(f"{title} {version}" for title, version in setting["versions"].items())
    limit = f" (at most {options.seconds:g} s a row)" if options.seconds < math.inf else ""
    print(
        f"\n{summary(rows)} {setting['processor']} ({setting['isa']}), {setting['cores']} cores; "
        f"{versions}. Medians of {options.runs} runs in {options.rounds} alternating rounds, "
        f"over {options.processes} processes{limit}."
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def peer_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in PEERS or not importlib.util.find_spec(name):
            raise argparse.ArgumentTypeError(
                f"'{name}' is not an installed peer; the peers are {', '.join(PEERS)}"
            )
    return names


def positives(text: str) -> list[int]:
    return [positive(part) for part in text.split(",")]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.onnx", help="or a folder of them")
    add("--threads", type=positives, default="1,2", metavar="N,...", help="thread counts (default: 1,2)")
    add("--runs", type=positive, default=50, help="timed runs of each runtime in a process (default: 50)")
    add("--rounds", type=positive, default=5, help="turns that those runs are split into (default: 5)")
    add("--processes", type=positive, default=3, help="fresh processes for each row (default: 3)")
    add("--seconds", type=float, default=math.inf, help="make fewer runs to keep a row within this")
    add("--pause", type=float, default=0.3, metavar="SECONDS", help="before each turn (default: 0.3)")
    add("--peers", type=peer_names, default=",".join(PEERS), metavar="NAME,...", help="default: %(default)s")
    add("--shape", action="append", default=[], metavar="NAME=1x3x640x640", help="for models with this input")
    add("--effort", type=int, choices=range(4), help="of Ingot's tuning (default: as for ingot build)")
    add("--calib", type=Path, metavar="PATH", help="race in INT8 too, with this data for Ingot; needs NNCF")
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the table")
    add("--json", action="store_true", help="print an object for each row instead of the table")
    options = parser.parse_args()
    options.models = [model for path in options.models for model in sorted(path.glob("*.onnx")) or [path]]
    for model in options.models:
        if not model.is_file():
            parser.error(f"{model} is neither a file nor a folder with .onnx files")
    for shape in options.shape:
        if not any(shapes_for(model, [shape]) for model in options.models):
            parser.error(f"--shape {shape} names no input of these models")
    return options


def main() -> int:
    options = parse_options()
    runtimes, rows, failed = ["ingot", *options.peers], [], False
    if not options.json:
        print(table_header(runtimes))
    for precision, model in itertools.product(
        ["fp32", "int8"] if options.calib else ["fp32"], options.models
    ):
        try:
            for row in races(model, precision, options):
                rows.append(row)
                for problem in row.mismatches["ingot"]:
                    print(f"{model}: Ingot does not match ONNX Runtime: {problem}", file=sys.stderr)
                    failed = True
                line = json.dumps(asdict(row) | describe_setting(options.peers)) if options.json else None
                print(line or table_row(row, runtimes), flush=True)
        except Exception as error:  # from any runtime; the other models still run
            print(f"{model}: {error}", file=sys.stderr)
            failed = True
    if rows and not options.json:
        print_footer(rows, options)
    if options.chart:
        options.chart.write_text(chart(rows, runtimes))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
