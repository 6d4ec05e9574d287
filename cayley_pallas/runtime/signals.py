"""Turns Ctrl-C and SIGTERM into an exception that can carry a search's finished layers."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from cayley_pallas.errors import SearchInterrupted


def _terminate(number: int, frame: Any) -> NoReturn:
    interrupt = SearchInterrupted("stopped by SIGTERM")
    interrupt.signal = number
    raise interrupt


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
