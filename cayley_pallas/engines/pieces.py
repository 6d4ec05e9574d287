"""The engine for many devices: what `pallas` and `xla` have in common there.

Every decision follows from counts that all hosts have, so that all make the same calls.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.keysets.shards import ShardedKeySet, Shards, Splitter


class StepPlan(NamedTuple):
    sizes: Any  # the shapes of the step, which only the calls understand
    fused: Shards | None  # the visited set that each piece subtracts by itself
    work: int  # of the fullest device, in the calls' own unit
    piece: int  # how much of it to take at a time


class ShardCalls(Protocol):
    """Operations on all shards at once."""

    def plan(self, frontier: Shards, seen: Sequence[Shards]) -> StepPlan: ...

    def piece(
        self, frontier: Shards, visited: Shards | None, work: range, sizes: Any
    ) -> Shards | None:
        """The new neighbours from this much of each device's work.

        None if a device would be sent more than it has room for. One unit always fits.
        """
        ...

    def subtract(self, keys: Shards, visited: Shards, sizes: Any) -> Shards: ...

    def union(self, first: Shards, second: Shards, sizes: Any = None) -> Shards: ...


class ShardedEngine:
    def __init__(self, calls: ShardCalls, splitter: Splitter) -> None:
        self._calls = calls
        self._splitter = splitter

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        split = self._splitter.split
        return _key_set(step_shards(self._calls, split(frontier), [*map(split, seen)]))

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        return _key_set(self._calls.union(*map(self._splitter.split, (first, second))))


def step_shards(calls: ShardCalls, frontier: Shards, seen: Sequence[Shards]) -> Shards:
    sizes, fused, work, piece = calls.plan(frontier, seen)
    found: Shards | None = None
    done = 0
    while done < work:
        due = range(done, min(done + piece, work))
        new = calls.piece(frontier, fused, due, sizes)
        if new is None:  # The hashes are skewed. What remains is likely to be so too.
            assert len(due) > 1
            piece = -(-len(due) // 2)
            continue
        for shards in seen:
            if shards is not fused and new.fullest:
                new = calls.subtract(new, shards, sizes)
        found = new if found is None else calls.union(found, new, sizes)
        del new  # The next piece needs its memory.
        done = due.stop
    assert found is not None
    return found


def _key_set(shards: Shards) -> KeySet:
    return ShardedKeySet(shards, sum(shards.counts))
