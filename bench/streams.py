"""What serving cameras costs: throughput on several streams, CPU for each frame at a slow pace, and at rest.

Every runtime lives in a process of its own, is driven from Python on the same tensor, and takes turns with
the others. A figure is the median over the rounds, and a ratio is the median of the rounds' own ratios.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import ingot
from oracle import Run
from peers import PEERS, compile_with_openvino
from pictures import random_inputs
from records import Report, parser_for
from tables import spread

SETTLE_S = 0.3  # for one runtime's threads to stop spinning before the next one's turn

Measure = Callable[[float], float]  # gives a figure, in about so many seconds
Start = Callable[[], Measure]


def rate(step: Callable[[], object], finish: Callable[[], object], seconds: float) -> float:
    """Steps a second. The clock runs until `finish` has waited for those that were only started."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        step()
        count += 1
    finish()
    return count / (time.perf_counter() - start)


def ingot_alone(engine: Path, inputs: Run) -> Measure:
    return partial(rate, partial(ingot.load(engine, threads=1).run, inputs), lambda: None)


def ingot_streams(path: Path, inputs: Run, streams: int) -> Measure:
    engine = ingot.load(path, threads=streams, streams=streams, queue_size=streams)
    latest: deque[Future[ingot.Outputs]] = deque(maxlen=2 * streams)
    return partial(
        rate, lambda: latest.append(engine.submit(inputs, copy=False)), lambda: [f.result() for f in latest]
    )


def openvino_throughput(model: Path, inputs: Run, threads: int) -> Measure:
    compiled = compile_with_openvino(model, inputs, threads, "THROUGHPUT")
    import openvino

    queue = openvino.AsyncInferQueue(compiled)
    return partial(rate, lambda: queue.start_async(inputs, share_inputs=True), queue.wait_all)


def paced(runtime: str, path: Path, inputs: Run, threads: int, fps: float) -> Measure:
    """Milliseconds of the process's CPU time for each frame, with what it spends until the next one."""
    run = (
        ingot.load(path, threads=threads).run
        if runtime == "ingot"
        else PEERS[runtime].start(path, inputs, threads)
    )

    def measure(seconds: float) -> float:
        frames, start, cpu_start = max(round(seconds * fps), 1), time.perf_counter(), time.process_time()
        for frame in range(1, frames + 1):
            run(inputs)
            time.sleep(max(start + frame / fps - time.perf_counter(), 0))
        return (time.process_time() - cpu_start) * 1000 / frames

    return measure


def idle(path: Path, inputs: Run, streams: int) -> Measure:
    """Percent of a core, from the moment that a burst of calls has ended, with all threads started."""
    engine = ingot.load(path, threads=2 * streams, streams=streams)

    def measure(seconds: float) -> float:
        for future in [engine.submit(inputs, copy=False) for _ in range(2 * streams)]:
            future.result()
        cpu_start = time.process_time()
        time.sleep(seconds)
        return (time.process_time() - cpu_start) / seconds * 100

    return measure


def serve(start: Start, connection: Connection) -> None:
    measure = start()
    with suppress(EOFError):
        while True:
            connection.send(measure(connection.recv()))


def launch(start: Start) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=serve, args=(start, theirs), daemon=True).start()
    return ours


def take_turn(team: Sequence[Connection], seconds: float) -> float:
    """The sum of the figures of processes that run at the same time."""
    time.sleep(SETTLE_S)
    for connection in team:
        connection.send(seconds)
    return sum(float(connection.recv()) for connection in team)


def compare(
    title: str, unit: str, starts: dict[str, list[Start]], report: Report, options: argparse.Namespace
) -> None:
    """Adds a table, with the first entry's ratio to each of the others."""
    teams = {name: [launch(start) for start in team] for name, team in starts.items()}
    for team in teams.values():
        take_turn(team, options.seconds / 4)
    rounds = [
        {name: take_turn(team, options.seconds) for name, team in teams.items()}
        for _ in range(options.rounds)
    ]
    first = next(iter(teams))
    for name, team in teams.items():
        ratio = spread(figures[first] / figures[name] for figures in rounds) if name != first else ""
        report.add(
            {title: name, unit: median(figures[name] for figures in rounds), "The first over this": ratio}
        )
        for connection in team:
            connection.close()


def engine_for(threads: int, folder: Path, options: argparse.Namespace) -> Path:
    path = folder / f"{options.model.stem}-{threads}.ingot"
    if not path.exists():
        ingot.build(options.model, path, threads=threads)
    return path


def benchmark(folder: Path, report: Report, options: argparse.Namespace) -> None:
    model, cores = options.model, options.cores
    engines = {threads: engine_for(threads, folder, options) for threads in (1, cores)}
    inputs = random_inputs(ingot.load(engines[1]))[0]
    if "throughput" in options.parts:
        teams: dict[str, list[Start]] = {
            f"Ingot, {cores} streams of 1 thread": [partial(ingot_streams, engines[1], inputs, cores)],
            f"Ingot, {cores} processes of 1 thread": [partial(ingot_alone, engines[1], inputs)] * cores,
            "OpenVINO, throughput mode": [partial(openvino_throughput, model, inputs, cores)],
        }
        compare("Back to back", "Frames/s", teams, report, options)
    for threads, engine in engines.items() if "paced" in options.parts else ():
        runtimes = {"Ingot": ("ingot", engine)} | {peer.title: (name, model) for name, peer in PEERS.items()}
        teams = {
            title: [partial(paced, runtime, path, inputs, threads, options.fps)]
            for title, (runtime, path) in runtimes.items()
        }
        title = f"At {options.fps:g} frames/s on {threads} thread{'s' * (threads > 1)}"
        compare(title, "CPU ms a frame", teams, report, options)
    if "idle" in options.parts:
        percent = take_turn(
            [launch(partial(idle, engines[1], inputs, cores))], options.rounds * options.seconds
        )
        report.add({"Idle": f"Ingot, {cores} streams of 2 threads", "Share of a core, %": percent})


def main() -> None:
    parser = parser_for(__doc__)
    parser.formatter_class = argparse.ArgumentDefaultsHelpFormatter
    parts = ["throughput", "paced", "idle"]
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="what to measure")
    parser.add_argument("--cores", type=int, default=2, help="streams, processes and the peers' threads")
    parser.add_argument("--fps", type=float, default=5, help="the slow pace")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each runtime")
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn")
    parser.add_argument("--engines", type=Path, help="a folder that keeps the tuned engines between runs")
    options, report = parser.parse_args(), Report()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's threads would spin on the runtimes' account
    with tempfile.TemporaryDirectory() as folder:
        benchmark(options.engines or Path(folder), report, options)
    report.finish(options.record, *PEERS)


if __name__ == "__main__":
    main()
