"""Rows of figures as Markdown tables."""

from collections.abc import Iterable
from itertools import groupby
from statistics import median

Cell = str | int | float
Row = dict[str, Cell]  # by the column's heading, which ends in the unit: "Ingot, ms"


def shown(cell: Cell) -> str:
    """A float gets about three digits, which is more than any timing is good for."""
    if isinstance(cell, str):
        return cell.replace("|", "\\|")
    if isinstance(cell, int):
        return f"{cell:,}"
    size = abs(cell)
    return format(cell, ",.0f" if size >= 100 else ".1f" if size >= 10 else ".2f" if size >= 0.1 else ".2g")


def spread(ratios: Iterable[float]) -> str:
    """The median, and the range."""
    ordered = sorted(ratios)
    return f"{median(ordered):.2f} ({ordered[0]:.2f} to {ordered[-1]:.2f})"


def line(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(map(shown, cells)) + " |"


def header(row: Row) -> str:
    alignments = ["---" if isinstance(cell, str) else "--:" for cell in row.values()]
    return f"{line(row)}\n|{'|'.join(alignments)}|"


def markdown(rows: Iterable[Row]) -> str:
    """A table for each run of rows that have the same columns."""
    tables = [list(run) for _, run in groupby(rows, key=list)]
    return "\n\n".join("\n".join([header(t[0]), *(line(row.values()) for row in t)]) for t in tables)
