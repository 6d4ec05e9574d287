"""Stopwatches and deadlines that leave out compiling, of which the process keeps a total."""

import importlib
import math
import operator
import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple


class CompileTotals(NamedTuple):
    seconds: float = 0.0  # compiling, or loading what was compiled before
    cache_hits: int = 0
    cache_misses: int = 0
    rent: float = 0.0  # seconds that NumPy has lost in place of code that is not yet loaded

    def since(self, earlier: "CompileTotals") -> "CompileTotals":
        return CompileTotals(*map(operator.sub, self, earlier))


_totals = CompileTotals()
_lock = threading.Lock()


def totals() -> CompileTotals:
    return _totals


def record(
    *, seconds: float = 0.0, cache_hits: int = 0, cache_misses: int = 0, rent: float = 0.0
) -> None:
    global _totals
    more = seconds, cache_hits, cache_misses, rent
    with _lock:
        _totals = CompileTotals(*map(operator.add, _totals, more))


class Stopwatch:
    """Splits the time since it was made into compiling, with its rent, and the rest."""

    def __init__(self) -> None:
        self._compiled, self._started = totals(), time.perf_counter()

    def read(self) -> tuple[CompileTotals, float]:
        seconds = time.perf_counter() - self._started
        compiled = totals().since(self._compiled)
        if compiled.seconds > seconds:  # Another thread began compiling before this began.
            compiled = compiled._replace(seconds=seconds)
        rent = min(compiled.rent, seconds - compiled.seconds)
        return compiled._replace(rent=rent), seconds - compiled.seconds - rent


def import_as_compiling(module: str) -> None:
    """Importing a compiler would take most of a short time limit."""
    if module not in sys.modules:
        stopwatch = Stopwatch()
        importlib.import_module(module)
        record(seconds=stopwatch.read()[1])


class Deadline:
    """A time limit that starts now. Compiling does not count. None is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._stopwatch, self._seconds = Stopwatch(), math.inf if seconds is None else seconds

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._seconds - self._stopwatch.read()[1])

    @property
    def has_passed(self) -> bool:
        return not self.seconds_left

    def share(self, fraction: float) -> "Deadline":
        """For a part of the work, which may take this much of the time that is left."""
        return Deadline(fraction * self.seconds_left)


def annotation(name: str, step: int) -> AbstractContextManager[Any]:
    """Marks a step for XProf. Unless JAX is loaded, its profiler cannot be running."""
    profiler = getattr(sys.modules.get("jax"), "profiler", None)
    return profiler.StepTraceAnnotation(name, step_num=step) if profiler else nullcontext()
