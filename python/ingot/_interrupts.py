"""Ctrl-C during a call to the library.

Python runs signal handlers only on the main thread, and only between its own instructions. So a long call on
that thread asks Python now and then whether to go on, which lets the handlers run. If one raises, the call is
cancelled, and the exception waits here until the call has returned: it cannot cross C.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Generator

from . import _abi

raised: list[BaseException | None] = [None]
"""What a handler has raised inside the main thread's current call."""


def _answers() -> Generator[int, object, None]:
    """A function would meet the exception before its first line. A generator resumes inside the `try`."""
    while True:
        try:
            while True:
                yield 0
        except GeneratorExit:
            raise
        except BaseException as error:
            raised[0] = error
            yield 1


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Watch:
    """Keeps the main thread's cancel callback."""

    def __init__(self, set_callback: Callable[[object, None], None]) -> None:
        self._set_callback = set_callback
        if on_main_thread():
            self.start()
        else:
            self._starter = _abi.CancelledCallback(self.start)
            ctypes.pythonapi.Py_AddPendingCall(self._starter, None)  # the main thread runs it
        os.register_at_fork(after_in_child=self.start)

    def start(self, _context: object = None) -> int:
        answers = _answers()
        next(answers)
        callback = _abi.CancelledCallback(answers.send)
        self._set_callback(callback, None)
        self._callback = callback
        return 0

    def stop(self) -> None:
        self._set_callback(_abi.CancelledCallback(), None)

    def raise_pending(self) -> None:
        if raised[0] and on_main_thread():
            self.start()
            try:
                raise raised[0]
            finally:
                raised[0] = None
