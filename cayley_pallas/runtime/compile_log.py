"""Running totals of this process's compilation. A step's share is the difference around it."""

import threading
from typing import NamedTuple


class CompileTotals(NamedTuple):
    seconds: float = 0.0  # compiling, or loading what was compiled before
    cache_hits: int = 0
    cache_misses: int = 0

    def since(self, earlier: "CompileTotals") -> "CompileTotals":
        return CompileTotals(
            self.seconds - earlier.seconds,
            self.cache_hits - earlier.cache_hits,
            self.cache_misses - earlier.cache_misses,
        )


_totals = CompileTotals()
_lock = threading.Lock()


def totals() -> CompileTotals:
    return _totals


def record(*, seconds: float = 0.0, cache_hits: int = 0, cache_misses: int = 0) -> None:
    global _totals
    with _lock:
        _totals = CompileTotals(
            _totals.seconds + seconds,
            _totals.cache_hits + cache_hits,
            _totals.cache_misses + cache_misses,
        )
