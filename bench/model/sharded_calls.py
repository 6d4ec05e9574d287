"""The calls of a sharded search, from the real plan and loop of pieces run on counts alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench.model.searches import Search
from cayley_pallas.engines.pallas.ladder import Rung
from cayley_pallas.engines.pallas.sharded_sizes import (
    fitting_rungs,
    plan_step,
    sharded_ladder,
    workspace_tiles,
)
from cayley_pallas.engines.pieces import StepPlan, step_shards
from cayley_pallas.keysets.shards import Shards


class Piece(NamedTuple):
    """One sharded step, on the chip that has the most to do."""

    rung: Rung
    tiles: range
    run_tiles: int  # the length to which every range is padded
    visited_tiles: int
    overflowed: bool


@dataclass(frozen=True, eq=False)
class _Sized(Shards):
    """Shards that have only a size. `array` is the rung that holds them, if any."""

    still_seen: int = 0  # how many visited states may yet be among a shard's keys


def fullest_share(count: int, chips: int) -> int:
    """About the most keys that any chip owns, if hashes are uniform."""
    fair = count / chips
    return min(count, math.ceil(fair + math.sqrt(2 * fair * math.log(chips))))


def longest_range(
    tiles: int,
    padded_tiles: int,
    padding: int,
    tile_keys: int,
    chips: int,
    random: np.random.Generator,
) -> int:
    """Draws every chip's candidates, and returns the most tiles that one peer's range spans.

    Each of `padded_tiles` tiles holds `padding` copies of one key, which all go the same way.
    """
    fair = np.full(chips, 1 / chips)
    keys = random.multinomial(tiles * tile_keys - padded_tiles * padding, fair, chips)
    keys += padding * random.multinomial(padded_tiles, fair, chips)
    ends = keys.cumsum(axis=1)
    spans = (ends - 1) // tile_keys - (ends - keys) // tile_keys + 1
    return int(spans[keys > 0].max())


class CountingShardCalls:
    """Records calls instead of making them. A partial result is as large as it can be."""

    def __init__(self, generators: int, ladder: list[Rung], chips: int) -> None:
        self.pieces: list[Piece] = []
        self.passes: list[tuple[int, int]] = []  # the tiles of two sets that are combined
        self.resized: dict[tuple[Shards, Rung], None] = {}
        self.next_size = self.seen_size = 0
        self._generators, self._chips = generators, chips
        self._ladder = sharded_ladder(ladder, chips)
        self._random = np.random.default_rng(0)

    def sized(self, fullest: int, rung: Rung | None = None, still_seen: int = 0) -> Shards:
        return _Sized((), rung, (fullest,) * self._chips, still_seen)

    def plan(self, frontier: Shards, seen: Sequence[Shards]) -> StepPlan:
        return plan_step(self._ladder, self._generators, frontier, seen)

    def piece(
        self, frontier: Shards, visited: Shards | None, work: range, rung: Rung
    ) -> Shards | None:
        tile_keys, old = rung.config.tile_keys, visited.fullest if visited else 0
        first_padded = (rung.tiles_of(frontier.fullest) - 1) * self._generators
        padded = max(0, work.stop - max(work.start, first_padded))
        padding = -frontier.fullest % tile_keys
        run_tiles = longest_range(len(work), padded, padding, tile_keys, self._chips, self._random)
        overflowed = self._chips * run_tiles > workspace_tiles(rung)
        self.pieces.append(Piece(rung, work, run_tiles, rung.tiles_of(old), overflowed))
        self._place(rung, frontier, visited or frontier)
        candidates = min(len(work) * tile_keys, frontier.fullest * self._generators)
        return None if overflowed else self._at_most(candidates, self.seen_size - old, rung)

    def subtract(self, keys: Shards, visited: Shards, rung: Rung) -> Shards:
        assert isinstance(keys, _Sized)
        self._record_pass(keys, visited, rung)
        return self._at_most(keys.fullest, keys.still_seen - visited.fullest, rung)

    def union(self, first: Shards, second: Shards, rung: Rung | None = None) -> Shards:
        result = self._at_most(first.fullest + second.fullest, 0, None)
        if rung is None or not rung.holds(result.fullest):
            if rung:
                self._record_pass(first, second, rung)  # The attempt that did not fit.
            rung = fitting_rungs(self._ladder, result)[0]
        self._record_pass(first, second, rung)
        return self.sized(result.fullest, rung)

    def _at_most(self, count: int, still_seen: int, rung: Rung | None) -> Shards:
        return self.sized(min(count, self.next_size + still_seen), rung, still_seen)

    def _record_pass(self, first: Shards, second: Shards, rung: Rung) -> None:
        self.passes.append((rung.tiles_of(first.fullest), rung.tiles_of(second.fullest)))
        self._place(rung, first, second)

    def _place(self, rung: Rung, *inputs: Shards) -> None:
        self.resized.update({(shards, rung): None for shards in inputs if shards.array != rung})


def count_sharded_search(search: Search, ladder: list[Rung], chips: int) -> CountingShardCalls:
    """Takes the steps of an inverse-closed graph. Raises OutOfMemoryError as the engine would."""
    counting = CountingShardCalls(search.action.generators, ladder, chips)
    first, *later = (fullest_share(size, chips) for size in search.layer_sizes)
    seen = [counting.sized(first)]
    for size in [*later, *[0] * search.completed]:
        counting.next_size, counting.seen_size = size, sum(shards.fullest for shards in seen)
        seen = [counting.sized(size, step_shards(counting, seen[0], seen).array), seen[0]]
    return counting
