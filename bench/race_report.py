"""The race's results as a Markdown table, and as a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from peers import PEERS

Times = dict[str, float]  # milliseconds, by runtime

COLOURS = {"ingot": "#d9730d", "onnxruntime": "#8b98a9", "openvino": "#4a6fa5"}


@dataclass
class Row:
    model: str
    precision: str
    threads: int
    shapes: dict[str, tuple[int, ...]]
    latency_ms: Times
    speedup: float  # over the faster peer
    process_speedups: list[float]
    peak_percent: float  # Ingot's rate, counted as for direct convolution, against the cores' measured peak
    mismatches: dict[str, list[str]]  # by runtime, against ONNX Runtime without its optimizations


def title(runtime: str) -> str:
    return PEERS[runtime].title if runtime in PEERS else "Ingot"


def milliseconds(ms: float) -> str:
    return f"{ms:.1f}" if ms >= 10 else f"{ms:.3g}"


def table_line(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def table_header(runtimes: Sequence[str]) -> str:
    times = [f"{title(name)}, ms" for name in runtimes]
    titles = table_line("Model", "Precision", "Threads", *times, "Against the faster peer", "Share of peak")
    return titles + "\n" + table_line("---", "---", *["---:"] * (len(runtimes) + 3))


def time_cell(row: Row, name: str) -> str:
    if name not in row.latency_ms:
        return "fails"
    ms = row.latency_ms[name]
    cell = f"**{milliseconds(ms)}**" if ms == min(row.latency_ms.values()) else milliseconds(ms)
    return f"{cell} (outputs differ)" if row.mismatches[name] else cell


def table_row(row: Row, runtimes: Sequence[str]) -> str:
    times = [time_cell(row, name) for name in runtimes]
    return table_line(
        row.model,
        row.precision.upper(),
        row.threads,
        *times,
        f"{row.speedup:.2f}x",
        f"{row.peak_percent:.0f}%",
    )


def summary(rows: Sequence[Row]) -> str:
    speedups = [row.speedup for row in rows]
    return f"Geometric mean {geometric_mean(speedups):.2f}x, lowest {min(speedups):.2f}x."


def chart(rows: Sequence[Row], runtimes: Sequence[str]) -> str:
    """An SVG picture with a group of bars for each row. The slowest of a group has the full length."""
    left, length, bar, top = 250, 400, 13, 44
    group = bar * (len(runtimes) + 1)
    width, height = left + length + 130, top + group * len(rows)

    def box(x: float, y: float, size: float, runtime: str) -> str:
        return f'<rect x="{x}" y="{y}" width="{size:.0f}" height="{bar - 2}" fill="{COLOURS[runtime]}"/>'

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y + bar - 3:.0f}"{style}>{escape(words)}</text>'

    parts = [text(12, 14, "Time for one inference; shorter is better")]
    for i, name in enumerate(runtimes):
        parts += [box(left + 120 * i, 14, bar, name), text(left + 120 * i + bar + 5, 14, title(name))]
    for i, row in enumerate(rows):
        y, slowest = top + i * group, max(row.latency_ms.values())
        middle = y + bar * (len(runtimes) - 1) / 2
        label = f"{row.model}, {row.precision.upper()}, {row.threads} thread{'s' * (row.threads > 1)}"
        parts.append(text(left - 10, middle, label, ' text-anchor="end"'))
        parts.append(text(width - 12, middle, f"{row.speedup:.2f}x", ' text-anchor="end" font-weight="bold"'))
        for name, ms in row.latency_ms.items():
            size, at = length * ms / slowest, y + bar * runtimes.index(name)
            parts += [box(left, at, size, name), text(left + size + 5, at, f"{milliseconds(ms)} ms")]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="11" fill="#222">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
