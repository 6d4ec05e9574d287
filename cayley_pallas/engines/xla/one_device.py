"""The `xla` engine: the plain jnp reference, on JAX's default device."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.errors import EntryOverflowError, OutOfMemoryError
from cayley_pallas.graphs.actions import Action, MatrixAction
from cayley_pallas.graphs.keys import MIX, Mix
from cayley_pallas.graphs.packing import WORD_BITS
from cayley_pallas.keysets.on_device import Placer, default_device, memory_bytes
from cayley_pallas.reference import dedup
from cayley_pallas.reference.hashing import unhash_words
from cayley_pallas.reference.matrix import IntegerMatrices, matrix_moves
from cayley_pallas.reference.permute import Permutations
from cayley_pallas.reference.step import step

_SMALLEST_CAPACITY = 64
# Sorting pays for its padding, so above this size the ladder's steps shrink from 4x to 2x.
_FINE_LADDER_FROM = 1 << 16
LARGEST_CAPACITY = 1 << 29  # Three such arrays are sorted together, with int32 ranks.
# A sort holds several copies of its keys, and the layers need room too.
_MEMORY_OVER_CANDIDATES = 16
# A binary search for one key costs about as much as sorting this many.
_KEYS_PER_PROBE = 64


def capacity_for(count: int) -> int:
    capacity = _SMALLEST_CAPACITY
    while capacity < count:
        capacity *= 4 if capacity < _FINE_LADDER_FROM else 2
    return capacity


def most_candidates(words: int, memory_bytes: int) -> int:
    return min(memory_bytes // (4 * (words + 1) * _MEMORY_OVER_CANDIDATES), LARGEST_CAPACITY)


def plan_subtraction(keys: int, visited: int) -> tuple[Callable[..., dedup.Counted], int, int]:
    """How to subtract sets of these sizes: the function, and the capacity that it wants of each."""
    few, many = capacity_for(keys), capacity_for(visited)
    if few * _KEYS_PER_PROBE <= many:
        return dedup.subtract_by_search, few, many
    return dedup.subtract, max(few, many), max(few, many)


def padded_generators(count: int) -> int:
    """Rounds up to 1, 2, 3, 4, 6, 8, 12, ..., so that similar graphs share a compilation."""
    unit = 1 << max(0, count.bit_length() - 2)
    return -(-count // unit) * unit


def reference_moves(action: Action, generators: int | None = None) -> Any:
    """The `reference.step.Moves` of an action, padded with zeros to `generators`."""
    generators = generators or action.generators
    if isinstance(action, MatrixAction):
        matrices = np.pad(action.matrices, ((0, generators - action.generators), (0, 0), (0, 0)))
        return matrix_moves(matrices, action.columns, action.modulo, action.bits)
    target, *columns = action.terms.astype(np.int64)
    owner = np.repeat(np.arange(action.generators), np.diff(action.starts))
    group = owner * action.words + target
    slot = np.arange(len(group)) - np.searchsorted(group, group)
    # Every term fills at least one bit of its target word.
    tables = np.zeros((3, generators, action.words, WORD_BITS), np.uint32)
    tables[:, owner, target, slot] = columns
    return Permutations(*map(jax.device_put, tables))


@partial(jax.jit, static_argnames="mix")
def _overflows(moves: IntegerMatrices, frontier: dedup.Counted, mix: Mix) -> jax.Array:
    return (moves.overflows(unhash_words(frontier.keys, mix)) & frontier.real()).any()


class XlaEngine:
    def __init__(
        self,
        action: Action,
        max_candidates: int | None = None,
        mix: Mix = MIX,
        most_bytes: int | None = None,
    ) -> None:
        table_size = padded_generators(action.generators)
        self._moves = reference_moves(action, table_size)
        self._words, self._generators = action.words, np.int32(action.generators)
        self._largest = LARGEST_CAPACITY
        if most_bytes is not None:
            self._largest = max(_SMALLEST_CAPACITY, most_candidates(action.words, most_bytes))
        if max_candidates is None:
            max_candidates = min(
                most_candidates(action.words, memory_bytes(default_device())), self._largest
            )
        self._piece_capacity = 1 << (max(1, max_candidates // table_size).bit_length() - 1)
        self._mix = mix
        self._placer = Placer()

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        # Two sets of about the frontier's size go into the step's own sort.
        capacity = capacity_for(frontier.count)
        fused = [keys for keys in seen if capacity_for(keys.count) <= 4 * capacity][:2]
        capacity = capacity_for(max(keys.count for keys in (frontier, *fused)))
        whole = self._on(frontier, capacity)
        visited = [self._on(keys, capacity) for keys in fused]
        visited += [whole._replace(size=np.int32(0))] * (2 - len(fused))

        found: KeySet | None = None
        width = min(capacity, self._piece_capacity)
        for start in range(0, frontier.count, width):
            piece = whole
            if width < capacity:
                part = jax.lax.dynamic_slice_in_dim(whole.keys, np.int32(start), width, axis=1)
                piece = dedup.Counted(part, np.int32(min(width, frontier.count - start)))
            if isinstance(self._moves, IntegerMatrices) and _overflows(
                self._moves, piece, self._mix
            ):
                raise EntryOverflowError()
            new = _key_set(step(piece, visited, self._moves, self._generators, self._mix))
            found = new if found is None else self.union(found, new)
        assert found is not None
        for keys in seen:
            if keys not in fused and found.count:
                found = self._subtract(found, keys)
        return found

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        capacity = capacity_for(max(first.count, second.count))
        return _key_set(dedup.union(self._on(first, capacity), self._on(second, capacity)))

    def _subtract(self, keys: KeySet, visited: KeySet) -> KeySet:
        subtract, first, second = plan_subtraction(keys.count, visited.count)
        return _key_set(subtract(self._on(keys, first), self._on(visited, second)))

    def _on(self, keys: KeySet, capacity: int) -> dedup.Counted:
        if capacity > self._largest:
            raise OutOfMemoryError(
                f"the xla engine holds sets of up to {self._largest:,} states on a device, "
                f"and this one has {keys.count:,}"
            )
        return dedup.Counted(
            self._placer.place(keys, (self._words, capacity)), np.int32(keys.count)
        )


def _key_set(result: dedup.Counted) -> KeySet:
    return KeySet(result.keys, int(result.size))
