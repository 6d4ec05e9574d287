"""What the driver asks of an engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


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
        return np.asarray(self.planes).reshape(len(self.planes), -1)[:, : self.count]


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
