"""All of tf1rl's signal handlers are installed here, so that no child process inherits one.

A signal is never ignored, only handled: ``exec`` resets a handler, but would keep ``SIG_IGN``. A fork keeps both, so
there the earlier handlers are put back.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

STOP_SIGNALS: list[signal.Signals] = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]

_replaced: list[dict[int, Any]] = []  # the handlers that each open context has replaced, the outermost first
_forking = threading.local()


@contextlib.contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[dict[int, Any]]:
    """Within the context, the signals that ask a process to stop call ``handler``. It gives the earlier handlers."""
    earlier: dict[int, Any] = {}
    _replaced.append(earlier)
    try:
        if threading.current_thread() is threading.main_thread():  # only it may handle signals
            for number in STOP_SIGNALS:
                current = signal.getsignal(number)
                if current is not None and not (number.name == "SIGHUP" and current == signal.SIG_IGN):  # as by nohup
                    earlier[number] = current
                    signal.signal(number, handler)
        yield earlier
    finally:
        _install(earlier)
        _replaced[:] = [handlers for handlers in _replaced if handlers is not earlier]


@contextlib.contextmanager
def left_to_others() -> Iterator[None]:
    """For a process that another one stops. A console or a cluster signals all processes of a job at once."""
    with handled_by(_do_nothing) as earlier:
        if sys.platform != "win32":
            for number in earlier:
                signal.siginterrupt(number, False)  # a simulator's C code may not expect EINTR
        yield


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Around a library that installs handlers of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in STOP_SIGNALS if is_main}
    try:
        yield
    finally:
        _install({number: handler for number, handler in handlers.items() if handler is not None})


def reset_for_children() -> None:
    """In a process that a library has set up, as Ray does with Ctrl-C blocked and its own handler for SIGTERM."""
    if sys.platform != "win32":
        signal.signal(signal.SIGINT, _do_nothing)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        _replaced.insert(0, {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL})


def signal_main_thread(number: int) -> None:
    """Only a signal to the main thread itself ends a system call that it waits in."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    elif (thread := threading.main_thread().ident) is not None:
        signal.pthread_kill(thread, number)


def _do_nothing(number: int, frame: FrameType | None) -> None:
    pass


def _install(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _block() -> None:
    """Python drops a signal that reaches a child before its hooks have run, as one from a quick ``terminate`` does."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def _unblock() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _restore_in_child() -> None:
    while _replaced:
        _install(_replaced.pop())
    _unblock()


if sys.platform != "win32":
    os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_restore_in_child)
