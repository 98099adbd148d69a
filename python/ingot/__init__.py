"""Compile ONNX vision models and run them on tensors, images and camera frames."""

from ._decode import decode
from ._engine import Engine, load
from ._errors import (
    CancelledError,
    FileFormatError,
    IngotError,
    IngotWarning,
    InputError,
    InternalError,
    LimitMissedError,
    OptionError,
    OutOfMemoryError,
    QueueFullError,
    SystemCallError,
    UnsupportedError,
    redact,
)
from ._native import library as _library
from ._results import Classification, Detection, Keypoint, Mask, Outputs, Result
from ._tensors import Port
from ._tools import bench, build, doctor, eval, export, inspect, measure, verify

__version__: str = _library.ingot_version().decode()

__all__ = [
    "CancelledError",
    "Classification",
    "Detection",
    "Engine",
    "FileFormatError",
    "IngotError",
    "IngotWarning",
    "InputError",
    "InternalError",
    "Keypoint",
    "LimitMissedError",
    "Mask",
    "OptionError",
    "OutOfMemoryError",
    "Outputs",
    "Port",
    "QueueFullError",
    "Result",
    "SystemCallError",
    "UnsupportedError",
    "bench",
    "build",
    "decode",
    "doctor",
    "eval",
    "export",
    "inspect",
    "load",
    "measure",
    "redact",
    "verify",
]
