"""The sorted step in NumPy, so that a small search need not wait for Numba to load or compile."""

import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cayley_pallas.graphs import keys
from cayley_pallas.graphs.space import Neighbours, SearchSpace
from cayley_pallas.runtime import rates
from cayley_pallas.runtime.native import rent
from cayley_pallas.sets.keys.keyset import KeySet, key_set

_COPIES, _MOST_BYTES = 5, 1 << 28  # of a step's candidates


class UncompiledEngine:
    """A `SortedEngine`, for the operations that it `takes`."""

    def __init__(self, space: SearchSpace, memory_bytes: int) -> None:
        self._space, self._key_bytes = space, 4 * _COPIES * space.words
        self._most_keys = min(memory_bytes, _MOST_BYTES) // self._key_bytes
        self.working_bytes = 0

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._space)

    def seconds(self, candidates: float) -> float:
        """What NumPy is expected to take."""
        words, entries = self._space.words, self._space.graph.central_state.size
        each = rates.SORTED["numpy"].per_candidate(words)
        return candidates * (each + rates.NUMPY_ENTRY_SECONDS * entries)

    def takes(self, candidates: int) -> bool:
        return candidates <= self._most_keys and rent.can_pay(self.seconds(candidates))

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        started, neighbours = time.perf_counter(), self._neighbours
        candidates = np.hstack([*map(neighbours, frontier.chunks(neighbours.chunk))])
        new = keys.sorted_unique(candidates)
        for old in seen:
            new = new.compress(~old.contains(new), axis=1)
        return self._paid_for(new, candidates.shape[1], started)

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        started, both = time.perf_counter(), np.hstack([first.to_numpy(), second.to_numpy()])
        return self._paid_for(keys.sorted_unique(both), both.shape[1], started)

    def _paid_for(self, result: np.ndarray, handled: int, started: float) -> KeySet:
        compiled = rates.SORTED["cpu"]
        self.working_bytes = handled * self._key_bytes
        expected = compiled.fixed + handled * compiled.per_candidate(self._space.words)
        rent.pay(max(0.0, time.perf_counter() - started - expected))
        return key_set(result)
