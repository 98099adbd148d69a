"""The race's rows as an SVG bar chart."""

from collections.abc import Sequence
from html import escape

from tables import Row, shown

COLOURS = {"Ingot": "#d9730d", "ONNX Runtime": "#8b98a9", "OpenVINO": "#4a6fa5"}


def times_of(row: Row) -> dict[str, float]:
    """In milliseconds, for each runtime that ran."""
    cells = {name: row.get(f"{name}, ms", "") for name in COLOURS}
    return {name: ms for name, ms in cells.items() if not isinstance(ms, str)}


def chart(rows: Sequence[Row], machine: str) -> str:
    """A group of bars for each row. The slowest of a group has the full length."""
    runtimes = [name for name in COLOURS if any(name in times_of(row) for row in rows)]
    left, length, bar, top = 250, 400, 13, 62
    group = bar * (len(runtimes) + 1)
    width, height = left + length + 130, top + group * len(rows)

    def box(x: float, y: float, size: float, runtime: str) -> str:
        return f'<rect x="{x}" y="{y}" width="{size:.0f}" height="{bar - 2}" fill="{COLOURS[runtime]}"/>'

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y + bar - 3:.0f}"{style}>{escape(words)}</text>'

    parts = [text(12, 12, f"Latency on {machine}; shorter is better", ' font-weight="bold"')]
    for i, name in enumerate(runtimes):
        parts += [box(left + 120 * i, 36, bar, name), text(left + 120 * i + bar + 5, 36, name)]
    for i, row in enumerate(rows):
        y, times = top + i * group, times_of(row)
        middle = y + bar * (len(runtimes) - 1) / 2
        label = f"{row['Model']}, {row['Precision']}, {row['Threads']} thread{'s' * (row['Threads'] != 1)}"
        speedup = f"{shown(row['Speed-up'])}x"
        parts.append(text(left - 10, middle, label, ' text-anchor="end"'))
        parts.append(text(width - 12, middle, speedup, ' text-anchor="end" font-weight="bold"'))
        for name, ms in times.items():
            size, at = length * ms / max(times.values()), y + bar * runtimes.index(name)
            parts += [box(left, at, size, name), text(left + size + 5, at, f"{shown(ms)} ms")]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="11" fill="#222">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
