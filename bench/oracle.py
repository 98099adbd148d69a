"""The tests' oracle, for the benchmarks. They run as scripts, without the checkout on their path."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.oracle.matching import HALF_TOLERANCE, Array, Run, float_mismatches
from tests.oracle.reference import Reference, Runner, onnx_runtime, session_runner

__all__ = [
    "HALF_TOLERANCE",
    "Array",
    "Reference",
    "Run",
    "Runner",
    "float_mismatches",
    "onnx_runtime",
    "session_runner",
]
