"""What the driver asks of an engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

_FETCH_WHOLE_WORDS = 1 << 25


@dataclass(frozen=True, eq=False)
class KeySet:
    """Distinct keys in ascending order: the one form that every engine takes and gives.

    `planes` is a uint32 NumPy or JAX array with one leading entry for each word. Read in
    row-major order, a plane starts with that word of the `count` keys; the rest is
    padding, and may hold anything.
    """

    planes: Any
    count: int

    def to_numpy(self) -> np.ndarray:
        """(words, count) uint32 on the host. It may be a view, so do not write to it."""
        planes = self.planes
        if not isinstance(planes, np.ndarray) and planes.size > _FETCH_WHOLE_WORDS:
            # Leave most of the padding on the device; few sizes mean few compilations.
            slab = math.prod(planes.shape[2:])
            planes = planes[
                :, : 1 << (max(self.count, _FETCH_WHOLE_WORDS // 8) // slab).bit_length()
            ]
        return np.asarray(planes).reshape(len(planes), -1)[:, : self.count]


def key_set(keys: np.ndarray) -> KeySet:
    """Wraps (words, count) keys that are in layer order."""
    return KeySet(keys, keys.shape[1])


class Engine(Protocol):
    """Set operations for one action. An engine accepts the key sets of any other."""

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        """The neighbours of a non-empty `frontier` that are in none of `seen`."""
        ...

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        """The keys that are in either set."""
        ...
