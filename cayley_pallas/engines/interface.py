"""What the driver asks of an engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

_FETCH_WHOLE_WORDS = 1 << 25


@dataclass(frozen=True, eq=False)
class KeySet:
    """Distinct keys in ascending order: the one form that every engine takes and gives.

    `planes` is one of:

    - A uint32 NumPy or JAX array with one leading entry for each word. Read in row-major
      order, a plane starts with that word of the `count` keys; the rest is padding, and may
      hold anything.
    - `spill.Blocks`, in host memory or on disk, which `to_numpy` reads whole.
    - In the subclass that is spread over devices, something of its own.

    The keys never change, but between two operations `move_to` may replace `planes`.
    """

    planes: Any
    count: int

    def to_numpy(self) -> np.ndarray:
        """(words, count) uint32 on the host. It may be a view, so do not write to it."""
        planes = self.planes
        on_device = hasattr(planes, "shape") and not isinstance(planes, np.ndarray)
        if on_device and planes.size > _FETCH_WHOLE_WORDS:
            # Leave most of the padding on the device; few sizes mean few compilations.
            slab = math.prod(planes.shape[2:])
            planes = planes[
                :, : 1 << (max(self.count, _FETCH_WHOLE_WORDS // 8) // slab).bit_length()
            ]
        return np.asarray(planes).reshape(len(planes), -1)[:, : self.count]

    def move_to(self, planes: Any) -> None:
        """Takes the same keys in another place, and frees the old place whoever holds the set."""
        object.__setattr__(self, "planes", planes)
        for reference in _copy_caches.valuerefs():  # A snapshot: other threads may add to it.
            if copies := reference():
                copies.pop(self, None)


_copy_caches: WeakValueDictionary[int, WeakKeyDictionary[KeySet, Any]] = WeakValueDictionary()


def copy_cache() -> WeakKeyDictionary[KeySet, Any]:
    """A place for copies of sets. A copy is dropped when its set is, or moves."""
    copies: WeakKeyDictionary[KeySet, Any] = WeakKeyDictionary()
    _copy_caches[id(copies)] = copies
    return copies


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


class Checker(Protocol):
    """Raises SelfCheckError if what the named engine has made is wrong."""

    def check_step(
        self, frontier: KeySet, seen: Sequence[KeySet], new: KeySet, engine: str
    ) -> None: ...

    def check_merge(self, parts: Sequence[KeySet], whole: KeySet, engine: str) -> None: ...


class Choice(NamedTuple):
    name: str
    reason: str
    engine: Engine


@runtime_checkable
class ChoosingEngine(Engine, Protocol):
    """An "auto" engine. `choice` is set before the chosen engine is built or run."""

    choice: Choice
