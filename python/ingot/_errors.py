"""One exception for each ingot_status."""

import ctypes
from collections.abc import Sequence
from typing import Any


def redact(text: str) -> str:
    """The text with each URL in it reduced to what is safe to show, as in Ingot's messages and results."""
    from ._native import library  # that module needs this one

    encoded = text.encode(errors="backslashreplace")
    copy = ctypes.create_string_buffer(2 * len(encoded) + 16)
    library.ingot_redact(encoded, copy, len(copy))
    return copy.value.decode()


class IngotError(Exception):
    """The base of every error that Ingot raises."""

    report: dict[str, Any] | None = None
    """What a tool had found when it failed, such as the figures that missed a limit."""

    reports: Sequence[dict[str, Any]] = ()
    """All of that, from a tool that gives several results; `report` is the last."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact(part) if isinstance(part, str) else part for part in args))


class OptionError(IngotError, ValueError):
    """An option or argument is misspelt, out of range or contradicts another."""


class InputError(IngotError, ValueError):
    """A tensor or frame does not suit the engine."""


class FileFormatError(IngotError, ValueError):
    """A model, engine or image is malformed or damaged."""


class UnsupportedError(IngotError):
    """The request is valid, but beyond what Ingot can do."""


class SystemCallError(IngotError, OSError):
    """The operating system refused something, such as opening a file."""


class OutOfMemoryError(IngotError, MemoryError):
    """Memory ran out, or the work would pass the memory limit."""


class CancelledError(IngotError):
    """The work was stopped on request."""


class LimitMissedError(IngotError):
    """An accuracy or speed limit was not met."""


class InternalError(IngotError):
    """A fault in Ingot itself."""


class QueueFullError(IngotError):
    """A submitted call was refused by a full queue, or dropped for a newer one."""


class IngotWarning(UserWarning):
    """Something that the library worked around, and that the caller should know."""


ERROR_OF_STATUS: dict[int, type[IngotError]] = {
    1: OptionError,
    2: InputError,
    3: FileFormatError,
    4: UnsupportedError,
    5: SystemCallError,
    6: OutOfMemoryError,
    7: CancelledError,
    8: LimitMissedError,
    9: InternalError,
    10: QueueFullError,
}
