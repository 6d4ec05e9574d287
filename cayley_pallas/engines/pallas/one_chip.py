"""The three calls into the kernels that a search is made of, each at one rung's shapes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.engines.pallas.ladder import Rung
from cayley_pallas.engines.pallas.tables import kernel_moves
from cayley_pallas.graphs.actions import Action
from cayley_pallas.graphs.keys import MIX, Mix
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.dedup import Outcome, combine
from cayley_pallas.kernels.probe import narrow
from cayley_pallas.kernels.step import step
from cayley_pallas.kernels.tiles import Tiled, count_of, tiled
from cayley_pallas.keysets.on_device import Placer


class KernelCalls:
    def __init__(self, action: Action, mix: Mix = MIX) -> None:
        self._moves = jax.device_put(kernel_moves(action))
        self._words, self._generators = action.words, action.generators
        self._mix = mix
        self._placer = Placer()

    def piece(self, frontier: KeySet, visited: KeySet, tiles: range, rung: Rung) -> KeySet:
        """The fused step on these candidate tiles."""

        def run(config: Config) -> Outcome:
            return step(
                self._on(rung, frontier),
                [self._on(rung, visited)],
                self._moves,
                *map(np.int32, (self._generators, tiles.start, len(tiles))),
                piece_tiles=rung.piece_tiles,
                out_tiles=rung.tiles,
                mix=self._mix,
                config=config,
            )

        return _exactly(run, rung.config)

    def subtract(self, keys: KeySet, visited: KeySet, rung: Rung) -> KeySet:
        first, second = self._on(rung, keys), self._on(rung, visited)
        if rung.should_probe(keys.count, visited.count):
            second = narrow(second, first, rung.config)
        return _exactly(partial(combine, first, second, np.False_, rung.tiles), rung.config)

    def union(self, first: KeySet, second: KeySet, rung: Rung) -> KeySet:
        """The count is always right, but the keys only if the rung holds that many."""
        both = self._on(rung, first), self._on(rung, second)
        return _exactly(partial(combine, *both, np.True_, rung.tiles), rung.config)

    def _on(self, rung: Rung, keys: KeySet) -> Tiled:
        planes = self._placer.place(keys, rung.config.shape(self._words, rung.tiles))
        return tiled(planes, keys.count, rung.config)


def _exactly(run: Callable[[Config], Outcome], config: Config) -> KeySet:
    """Runs with the cheap comparison of hashes, and again with whole keys if two collide."""
    outcome = run(config)
    if outcome.collided:
        del outcome
        outcome = run(replace(config, compare_all_words=True))
    return KeySet(outcome.result.keys, count_of(outcome.result.size, config))
