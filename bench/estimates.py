"""Holds `ingot inspect --estimate` against `ingot bench`, in alternating rounds."""

from pathlib import Path
from statistics import median

import ingot
from records import Report, parser_for


def compare(model: Path, threads: int, rounds: int) -> tuple[float, float]:
    """The estimate and the median latency in milliseconds, each as the median of the rounds."""
    estimates, latencies = [], []
    for _ in range(rounds):
        estimates.append(ingot.inspect(model, estimate=True, threads=threads)["estimate_ms"])
        latencies.append(ingot.bench(model, threads=threads, seconds=0.3, warmup=2)[0]["latency_ms"]["p50"])
    return median(estimates), median(latencies)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="ONNX models or engines")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    options, report = parser.parse_args(), Report()
    for model in options.models:
        for threads in options.threads:
            estimate, latency = compare(model, threads, options.rounds)
            times = {"Estimate, ms": estimate, "Measured, ms": latency}
            error = round(100 * (estimate / latency - 1))
            report.add({"Model": model.stem, "Threads": threads, **times, "Error, %": error})
    report.finish(options.record)


if __name__ == "__main__":
    main()
