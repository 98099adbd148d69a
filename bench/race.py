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
import importlib.util
import itertools
import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import onnx

import ingot
from chart import chart
from harness import config_beside, in_fresh_process, positive, positives
from oracle import Reference, Run, Runner
from peers import PEERS
from pictures import random_inputs
from records import Report, parser_for, this_machine
from tables import Row

Times = dict[str, float]  # milliseconds, by runtime

WARM_UP_RUNS = 3
WARM_UP_SHARE = 0.2  # of a turn whose time is limited


@dataclass
class Outcome:
    """One model's race on one thread count, as --json prints it."""

    model: str
    precision: str
    threads: int
    shapes: dict[str, tuple[int, ...]]
    latency_ms: Times
    speedup: float  # over the faster peer
    process_speedups: list[float]
    peak_percent: float  # Ingot's rate, counted as for direct convolution, against the cores' measured peak
    mismatches: dict[str, list[str]]  # by runtime, against ONNX Runtime without its optimizations

    def row(self, peers: list[str]) -> Row:
        titles = {"ingot": "Ingot"} | {name: PEERS[name].title for name in peers}
        return {
            "Model": self.model,
            "Precision": self.precision.upper(),
            "Threads": self.threads,
            **{f"{title}, ms": self.latency_ms.get(name, "fails") for name, title in titles.items()},
            "Speed-up": self.speedup,
            "Share of peak, %": round(self.peak_percent),
            "Outputs differ": ", ".join(titles[name] for name, found in self.mismatches.items() if found),
        }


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
    shapes = options.shape and shapes_for(model, options.shape)
    ingot.build(model, engine, shape=shapes or None, config=config_beside(model), **settings)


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


def race(field: Field, threads: int, folder: Path, options: argparse.Namespace) -> Outcome:
    engine, heats = folder / "model.ingot", []
    build_engine(field.own, engine, options, threads=threads, effort=options.effort)
    inputs = random_inputs(ingot.load(engine))
    reference = Reference(field.own, inputs)
    for _ in range(options.processes):
        times, outputs = in_fresh_process(heat, field.peers, engine, threads, inputs, options)
        heats.append(times)
    speedups = [min(ms for name, ms in times.items() if name != "ingot") / times["ingot"] for times in heats]
    latency_ms = {name: median(times[name] for times in heats) for name in heats[0]}
    return Outcome(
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


def precision_of(model: Path) -> str:
    nodes = onnx.load(model, load_external_data=False).graph.node
    return "int8" if any(node.op_type.endswith("QuantizeLinear") for node in nodes) else "fp32"


def races(model: Path, quantizing: bool, options: argparse.Namespace) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        if quantizing:
            field = quantize(model, Path(folder), options)
        else:
            field = Field(model.stem, precision_of(model), model, dict.fromkeys(options.peers, model))
        for threads in options.threads:
            yield race(field, threads, Path(folder), options)


def peer_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in PEERS or not importlib.util.find_spec(name):
            raise argparse.ArgumentTypeError(
                f"'{name}' is not an installed peer; the peers are {', '.join(PEERS)}"
            )
    return names


def parse_options() -> argparse.Namespace:
    parser = parser_for(__doc__)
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
    report, machine, failed, differed = Report(quiet=options.json), this_machine(), False, False
    for quantizing, model in itertools.product([False, True] if options.calib else [False], options.models):
        try:
            for outcome in races(model, quantizing, options):
                for problem in outcome.mismatches["ingot"]:
                    print(f"{model}: Ingot does not match ONNX Runtime: {problem}", file=sys.stderr)
                    differed = True
                report.add(outcome.row(options.peers))
                if options.json:
                    print(json.dumps(asdict(outcome) | {"machine": machine}), flush=True)
        except Exception as error:  # from any runtime; the other models still run
            print(f"{model}: {error}", file=sys.stderr)
            failed = True
    if report.rows and not options.json:
        speedups = [float(row["Speed-up"]) for row in report.rows]
        print(f"\nGeometric mean {geometric_mean(speedups):.2f}x, lowest {min(speedups):.2f}x.")
    report.finish(None if failed else options.record, *options.peers)  # a record has every model
    if options.chart:
        options.chart.write_text(chart(report.rows, machine))
    return int(failed or differed)


if __name__ == "__main__":
    sys.exit(main())
