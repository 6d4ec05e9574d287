"""Turns Ctrl-C and SIGTERM into an exception that can carry a search's finished layers."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from cayley_pallas.errors import SearchInterrupted
from cayley_pallas.runtime.forks import CAN_FORK

_forking = threading.local()


def _terminate(number: int, frame: Any) -> NoReturn:
    interrupt = SearchInterrupted("stopped by SIGTERM")
    interrupt.signal = number
    raise interrupt


def _before_fork() -> None:
    """Holds SIGTERM back, as Python drops a handled signal that reaches a child this early."""
    _forking.mask = None
    if signal.getsignal(signal.SIGTERM) is _terminate:
        _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    if _forking.mask is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _in_child() -> None:
    """A worker has no layers to save, so SIGTERM just ends it."""
    if signal.getsignal(signal.SIGTERM) is _terminate:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _after_fork()


if CAN_FORK:
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)


@contextmanager
def interruptible() -> Iterator[None]:
    """Handles SIGTERM only where it would have killed the process: a program's handler stays."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    try:
        if ours:
            signal.signal(signal.SIGTERM, _terminate)
        yield
    except SearchInterrupted:
        raise
    except KeyboardInterrupt as error:
        raise SearchInterrupted("stopped by Ctrl-C").with_traceback(error.__traceback__) from None
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
