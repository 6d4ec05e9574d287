"""Whether NumPy may go on doing the work of compiled code. Nothing here loads Numba.

The rule is that of ski rental, over a whole process: it may until it has cost a fair part of what
loading the code would, or compiling it if it is not in the cache.
"""

import math
import sys
from dataclasses import dataclass
from functools import cache

from cayley_pallas.runtime import rates, timing
from cayley_pallas.runtime.cache import code_folder


@dataclass
class _Account:
    seconds: float = 0.0


_paid = _Account()


def can_pay(seconds: float) -> bool:
    """For so many more seconds of NumPy."""
    total = _paid.seconds + seconds
    if total <= rates.RENT_FOR_LOADING and "numba" not in sys.modules:
        return True
    return total <= rates.RENT_FOR_COMPILING and not _is_cached()


def pay(seconds: float) -> None:
    """What NumPy has taken beyond the time of compiled code."""
    _paid.seconds += seconds
    timing.record(rent=seconds)


def buy() -> None:
    """The code is loaded, or about to be."""
    _paid.seconds = math.inf


@cache
def _is_cached() -> bool:
    return any(code_folder().glob("dedup.deduplicate-*"))
