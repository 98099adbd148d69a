"""Writes the figures of bench/records into docs/performance.md, its chart and the README.

In a page, all between `<!-- figures: NAME -->` and `<!-- end -->` is replaced by that benchmark's tables.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean

import records
from chart import chart, times_of
from records import ROOT, Record
from tables import Cell, Row, markdown, shown

PAGES = [ROOT / "README.md", ROOT / "docs/performance.md"]
CHART = ROOT / "docs/speed.svg"
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def grouped(rows: Iterable[Row], key: Callable[[Row], Cell]) -> dict[Cell, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def speedups(rows: list[Row]) -> str:
    """One cell for a model's rows, which differ in their threads."""
    mark = " (outputs differ)" if any(row.get("Outputs differ") for row in rows) else ""
    return ", ".join(shown(row["Speed-up"]) for row in rows) + mark


def headline() -> str:
    rows: list[Row] = []
    for record in records.read("race"):
        for precision, races in grouped(record.rows, lambda row: row["Precision"]).items():
            cells = {str(model): speedups(r) for model, r in grouped(races, lambda row: row["Model"]).items()}
            rows.append({"Machine": record.machine, "Precision": precision, **cells})
    return markdown(rows)


def by_model(races: list[Row]) -> str:
    """A long race with a row for each model. The dynamo exporter's NAME_dynamo shares the row of NAME."""
    rows: list[Row] = []
    files = grouped(races, lambda row: row["Model"])
    for model, own in files.items():
        if not str(model).endswith("_dynamo"):
            row: Row = {"Model": model, "Ingot, ms": own[0]["Ingot, ms"], "Speed-up": speedups(own)}
            dynamo = files.get(f"{model}_dynamo")
            rows.append(row | {"From the dynamo exporter": speedups(dynamo)} if dynamo else row)
    means = [
        f"{geometric_mean(float(row['Speed-up']) for row in same):.2f} on {threads}"
        for threads, same in grouped(races, lambda row: row["Threads"]).items()
    ]
    return f"{markdown(rows)}\n\nThe geometric mean of the speed-ups is {' and '.join(means)} threads."


def without_empty_columns(rows: list[Row]) -> str:
    used = {key for row in rows for key, cell in row.items() if cell != ""}
    return markdown({key: cell for key, cell in row.items() if key in used} for row in rows)


LAYOUTS = {"model_set": by_model, "other_models": by_model}


def section(name: str, record: Record) -> str:
    setting = "; ".join(filter(None, [f"Commit {record.commit}", record.setting]))
    tables = LAYOUTS.get(name, without_empty_columns)(record.rows)
    return f"**{record.machine}.** {setting}.\n\n```\n{record.command}\n```\n\n{tables}"


def figures(name: str) -> str:
    if name == "headline":
        return headline()
    return "\n\n".join(section(name, record) for record in records.read(name)) or "Not measured yet."


def rendered() -> dict[Path, str]:
    """What each file should hold. The chart shows the first machine whose race has times."""
    texts = {
        page: BLOCK.sub(lambda block: f"{block[1]}\n{figures(block[2])}\n\n{block[3]}", page.read_text())
        for page in PAGES
    }
    timed = next(record for record in records.read("race") if times_of(record.rows[0]))
    return texts | {CHART: chart(timed.rows, timed.machine)}


def main() -> None:
    for path, text in rendered().items():
        path.write_text(text)


if __name__ == "__main__":
    main()
