"""The calls of the `pallas` engine on many devices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from cayley_pallas.engines.pallas.ladder import MOST_SEEN, Rung, crowded
from cayley_pallas.engines.pallas.sharded_sizes import (
    fitting_rungs,
    plan_step,
    sharded_ladder,
    slot_tiles,
    workspace_tiles,
)
from cayley_pallas.engines.pallas.tables import kernel_moves
from cayley_pallas.engines.pieces import StepPlan
from cayley_pallas.graphs.actions import Action
from cayley_pallas.graphs.keys import MIX, Mix
from cayley_pallas.kernels.dedup import Outcome, combine
from cayley_pallas.kernels.launch import scalar_array
from cayley_pallas.kernels.probe import narrow
from cayley_pallas.kernels.sharded_step import sharded_step
from cayley_pallas.kernels.tiles import Tiled
from cayley_pallas.keysets.shards import (
    AXIS,
    SPLIT,
    WHOLE,
    Shards,
    Splitter,
    lowest_hashes,
    on_each_device,
    replicated,
)
from cayley_pallas.runtime.jax_devices import Devices

# Keys are split. Their sizes, a row for each device, are whole, so that every host has them.
_SET = Tiled(SPLIT, WHOLE)  # type: ignore[arg-type]
_Reported = tuple[jax.Array, jax.Array]


def _own(keys: Tiled) -> Tiled:
    return Tiled(keys.keys, keys.size[lax.axis_index(AXIS)])


def _reported(outcome: Outcome, overflowed: Any = False) -> _Reported:
    """The keys, and every device's (tiles, keys left over, collided, overflowed)."""
    report = scalar_array(*outcome.result.size, outcome.collided, overflowed)
    return outcome.result.keys, lax.all_gather(report, AXIS)


@partial(jax.jit, static_argnames=("rung", "mix", "devices"))
def step_on_shards(
    frontier: Tiled,
    visited: Tiled,
    moves: Any,
    counts: Any,
    *,
    rung: Rung,
    mix: Mix,
    devices: Devices,
) -> _Reported:
    """`counts` holds the number of generators, the first candidate tile, and how many to take."""

    def on_one(frontier: Tiled, visited: Tiled, moves: Any, counts: jax.Array) -> _Reported:
        outcome, overflowed = sharded_step(
            _own(frontier),
            _own(visited),
            moves,
            *counts,
            axis=AXIS,
            lowest_hashes=lowest_hashes(len(devices)),
            piece_tiles=workspace_tiles(rung),
            slot_tiles=slot_tiles(rung, len(devices)),
            out_tiles=rung.tiles,
            mix=mix,
            config=rung.config,
        )
        return _reported(outcome, overflowed)

    run = on_each_device(on_one, devices, (_SET, _SET, WHOLE, WHOLE), (SPLIT, WHOLE))
    return run(frontier, visited, moves, counts)


@partial(jax.jit, static_argnames=("rung", "devices"))
def combine_on_shards(
    first: Tiled, second: Tiled, keep_second: Any, *, rung: Rung, devices: Devices
) -> _Reported:
    def on_one(first: Tiled, second: Tiled, keep_second: jax.Array) -> _Reported:
        return _reported(combine(_own(first), _own(second), keep_second, rung.tiles, rung.config))

    run = on_each_device(on_one, devices, (_SET, _SET, WHOLE), (SPLIT, WHOLE))
    return run(first, second, keep_second)


@partial(jax.jit, static_argnames=("rung", "devices"))
def narrow_on_shards(run: Tiled, few: Tiled, *, rung: Rung, devices: Devices) -> Tiled:
    def on_one(run: Tiled, few: Tiled) -> Tiled:
        keys, size = narrow(_own(run), _own(few), rung.config)
        return Tiled(keys, lax.all_gather(size, AXIS))

    return on_each_device(on_one, devices, (_SET, _SET), _SET)(run, few)


class PallasShardCalls:
    def __init__(
        self, action: Action, splitter: Splitter, ladder: list[Rung], mix: Mix = MIX
    ) -> None:
        self._devices = splitter.devices
        self._moves = replicated(kernel_moves(action), self._devices)
        self._words, self._generators = action.words, action.generators
        self._splitter = splitter
        self._one_chip_ladder = ladder
        self._ladder = sharded_ladder(ladder, len(self._devices))
        self._mix = mix

    def plan(self, frontier: Shards, seen: Sequence[Shards]) -> StepPlan:
        if len(seen) > MOST_SEEN:  # For good: the sets will outlive this step.
            self._ladder = sharded_ladder(crowded(self._one_chip_ladder), len(self._devices))
        return plan_step(self._ladder, self._generators, frontier, seen)

    def piece(
        self, frontier: Shards, visited: Shards | None, work: range, rung: Rung
    ) -> Shards | None:
        keys = self._on(rung, frontier)
        old = self._on(rung, visited) if visited else keys._replace(size=0 * keys.size)
        counts = np.array([self._generators, work.start, len(work)], np.int32)
        return self._exactly(
            partial(step_on_shards, keys, old, self._moves, counts, mix=self._mix), rung
        )

    def subtract(self, keys: Shards, visited: Shards, rung: Rung) -> Shards:
        first, second = self._on(rung, keys), self._on(rung, visited)
        if rung.should_probe(keys.fullest, visited.fullest):
            part = narrow_on_shards(second, first, rung=rung, devices=self._devices)
            # Sizes from the host, as in every other call, so that one compilation serves all.
            second = part._replace(size=np.asarray(part.size))
        return self._combine(first, second, rung, keep_second=False)

    def union(self, first: Shards, second: Shards, rung: Rung | None = None) -> Shards:
        needed = [first, second]
        while True:
            if rung is None or not all(rung.holds(shards.fullest) for shards in needed):
                rung = fitting_rungs(self._ladder, *needed)[0]
            result = self._combine(
                self._on(rung, first), self._on(rung, second), rung, keep_second=True
            )
            if rung.holds(result.fullest):
                return result
            needed = [replace(result, array=None)]  # The counts are right, but keys are missing.
            del result

    def _combine(self, first: Tiled, second: Tiled, rung: Rung, *, keep_second: bool) -> Shards:
        run = partial(combine_on_shards, first, second, np.bool_(keep_second))
        result = self._exactly(run, rung)
        assert result is not None
        return result

    def _exactly(self, run: Callable[..., _Reported], rung: Rung) -> Shards | None:
        """Compares only hashes, and runs again with whole keys if two collide on any device."""
        keys, report = run(rung=rung, devices=self._devices)
        tiles, left_over, collided, overflowed = np.asarray(report, np.int64).T
        if overflowed.any():
            return None
        if collided.any():
            del keys
            config = replace(rung.config, compare_all_words=True)
            return self._exactly(run, replace(rung, config=config))
        counts = tiles * rung.config.tile_keys + left_over
        return Shards(self._devices, keys, tuple(counts.tolist()))

    def _on(self, rung: Rung, shards: Shards) -> Tiled:
        array = self._splitter.place(shards, rung.config.shape(self._words, rung.tiles))
        sizes = [divmod(count, rung.config.tile_keys) for count in shards.counts]
        return Tiled(array, np.array(sizes, np.int32))
