"""Submitted calls as futures, which the library's threads complete."""

import atexit
import itertools
import os
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from . import _abi
from ._errors import UnsupportedError
from ._interrupts import on_main_thread, raised
from ._native import Handle, check, error_of, library
from ._requests import Request

Answer = TypeVar("Answer")


class _Call(Future[Answer]):
    """Ctrl-C during a wait for it ends the call, as it ends a blocking one."""

    ticket = 0

    def result(self, timeout: float | None = None) -> Answer:
        try:
            return super().result(timeout)
        except KeyboardInterrupt:
            _cancel(self.ticket)
            raise

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        except KeyboardInterrupt:
            _cancel(self.ticket)
            raise


class _Pending(NamedTuple):
    future: Future[Any]
    read: Callable[[Handle, Request], object]
    request: Request
    engine: Handle


_pending: dict[int, _Pending] = {}
_tickets = itertools.count(1)
_engines_with_threads: weakref.WeakSet[Handle] = weakref.WeakSet()


def _cancel(ticket: int) -> None:
    if call := _pending.get(ticket):
        library.ingot_cancel(call.engine.pointer, ticket)
        check(0)


def _complete(ticket: int, status: int, pointer: int | None) -> None:
    """A dropped or cancelled call may end on the main thread, where Ctrl-C can arrive at any line."""
    call = _pending[ticket]
    del _pending[ticket]
    try:
        _deliver(call, status, pointer)
    except BaseException as interruption:
        if not on_main_thread():
            raise
        raised[0] = interruption
        if not call.future.done():
            _deliver(call, status, pointer)


def _deliver(call: _Pending, status: int, pointer: int | None) -> None:
    error = error_of(status) if status else None  # before anything else replaces this thread's message
    result = Handle(library.ingot_result_free)
    result.pointer.value = pointer
    try:
        answer = None if error else call.read(result, call.request)
    except Exception as failure:
        call.future.set_exception(failure)
    else:
        if error:
            call.future.set_exception(error)
        else:
            call.future.set_result(answer)


_callback = _abi.Callback(_complete)


def submit(
    engine: Handle,
    request: Request,
    read: Callable[[Handle, Request], Answer],
    callback: Callable[[Future[Answer]], object] | None,
) -> Future[Answer]:
    future: _Call[Answer] = _Call()
    future.set_running_or_notify_cancel()  # the library may be using its buffers, so `cancel` must refuse
    if callback:
        future.add_done_callback(callback)
    ticket = future.ticket = next(_tickets)
    _pending[ticket] = _Pending(future, read, request, engine)
    _engines_with_threads.add(engine)
    status = library.ingot_submit(engine.pointer, request.struct, _callback, ticket)
    if status:
        del _pending[ticket]
    check(status)
    return future


def close_engine(engine: Handle, closing: int) -> None:
    library.ingot_engine_close(engine.pointer, closing)
    check(0)


def _abandon_all() -> None:
    """After a fork, no thread is left to complete a future. Its callbacks are the parent's to run."""
    for call in _pending.values():
        Future.__init__(call.future)
        call.future.set_exception(UnsupportedError("this call was submitted before the process forked"))
    _pending.clear()


os.register_at_fork(after_in_child=_abandon_all)


@atexit.register
def _finish_all() -> None:
    """A thread of the library must not call into an interpreter that is shutting down."""
    engines = list(_engines_with_threads)
    uncaught = getattr(sys, "last_value", None)
    try:
        for engine in [] if isinstance(uncaught, KeyboardInterrupt) else engines:
            close_engine(engine, _abi.CLOSE_DRAIN)
    finally:  # Ctrl-C has ended the program, or this wait
        for engine in engines:
            library.ingot_engine_close(engine.pointer, _abi.CLOSE_ABORT)
