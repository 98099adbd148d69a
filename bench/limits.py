"""What a refusal costs past the limits, and how cost grows below them."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import growing
import hostile
from harness import COMMAND
from records import Report, parser_for
from tables import Row


class Cost(NamedTuple):
    status: int
    message: str
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost_of(write: Callable[[Path], hostile.Arguments], *options: str) -> Cost:
    """GNU time starts the command, because a child of this process would inherit its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "time.txt")
        timer: hostile.Arguments = ["time", "--quiet", "--format=%e %U %S %M", "--output", report]
        line = [*timer, COMMAND, *write(Path(folder)), *options]
        process = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        wall_s, user_s, system_s, peak_kb = map(float, report.read_text().split())
    return Cost(process.returncode, process.stderr.decode(), wall_s, user_s + system_s, peak_kb / 1024)


def refusal(case: Callable[[Path], hostile.Arguments]) -> Cost:
    return cost_of(case, "--max-memory=1G")


def refusal_row(case: Callable[[Path], hostile.Arguments]) -> Row:
    cost = refusal(case)
    if cost.status not in (1, 2) or hostile.CASES[case] not in cost.message:
        sys.exit(f"{case.__name__} is not refused as it should be: status {cost.status}, {cost.message}")
    name = case.__name__.replace("_", " ")
    return {"Refused": name, "Wall, s": cost.wall_s, "CPU, s": cost.cpu_s, "Peak, MiB": round(cost.peak_mb)}


def growth(case: Callable[[Path, int], hostile.Arguments], count: int) -> Cost:
    return cost_of(lambda folder: case(folder, count))


def growth_row(name: str, count: int) -> Row:
    few, many = growth(growing.CASES[name], count), growth(growing.CASES[name], 10 * count)
    if few.status or many.status:
        sys.exit(few.message or many.message)
    return {
        f"{count:,} and {10 * count:,} of": name.replace("_", " "),
        "CPU, s": f"{few.cpu_s:.2f}, {many.cpu_s:.2f}",
        "Ratio": round(many.cpu_s / max(few.cpu_s, 0.01)),
        "Peak, MiB": f"{few.peak_mb:.0f}, {many.peak_mb:.0f}",
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", help="by default all")
    parser.add_argument("--count", type=int, default=10_000, help="the smaller of the two sizes")
    options, report = parser.parse_args(), Report()
    for case in hostile.CASES:
        if not options.cases or case.__name__ in options.cases:
            report.add(refusal_row(case))
    for name in growing.CASES:
        if not options.cases or name in options.cases:
            report.add(growth_row(name, options.count))
    report.finish(options.record)


if __name__ == "__main__":
    main()
