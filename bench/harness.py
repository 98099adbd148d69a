"""What the benchmarks share: argument types, a fresh process, and the kernel's figures for this one."""

import argparse
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

COMMAND = os.environ.get("INGOT_COMMAND", str(Path(__file__).resolve().parents[1] / "build/ingot"))

Result = TypeVar("Result")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def positives(text: str) -> list[int]:
    return [positive(part) for part in text.split(",")]


def config_beside(model: Path) -> Path | None:
    """NAME.json beside NAME.onnx holds further options for ingot build, such as shapes or a recipe."""
    config = model.with_suffix(".json")
    return config if config.exists() else None


def in_fresh_process(work: Callable[..., Result], *arguments: object) -> Result:
    """Spawned, so that it inherits no threads, heap or peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def process_status(field: str) -> int:
    """A number from /proc/self/status. Sizes are in KiB."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0])
