"""The kernel calls of a whole search, from the real driver and engine run on counts alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bench.model.trips import KernelRun, dedup_run, expand_run, merge_run
from cayley_pallas.engines.history import History
from cayley_pallas.engines.interface import KeySet
from cayley_pallas.engines.pallas.engine import PallasEngine
from cayley_pallas.engines.pallas.ladder import Rung
from cayley_pallas.engines.pallas.one_chip import KernelCalls
from cayley_pallas.graphs.actions import PermutationAction


class Call(NamedTuple):
    """One jitted function: the fused step if it has several kernels."""

    rung: Rung
    kernels: list[KernelRun]


@dataclass(frozen=True, eq=False)
class _Sized(KeySet):
    """A key set that has only a size. `planes` is the rung that holds it, if any."""

    still_seen: int = 0  # how many visited states may yet be among its keys


class CountingCalls(KernelCalls):
    """Records calls instead of making them.

    Layer sizes do not say how large a partial result is, so it takes the most that it can be.
    """

    def __init__(self, action: PermutationAction) -> None:
        self.calls: list[Call] = []
        self.resized: dict[tuple[KeySet, Rung], None] = {}
        self.next_size = self.seen_size = 0
        self._action = action

    def piece(self, frontier: KeySet, visited: KeySet, tiles: range, rung: Rung) -> KeySet:
        kernels = [
            expand_run(tiles, self._action, rung.config),
            merge_run(len(tiles)),
            dedup_run(len(tiles), rung.tiles_of(visited.count)),
        ]
        self._record(rung, kernels, frontier, visited)
        candidates = min(
            len(tiles) * rung.config.tile_keys, frontier.count * self._action.generators
        )
        return self._at_most(candidates, self.seen_size - visited.count, rung)

    def subtract(self, keys: KeySet, visited: KeySet, rung: Rung) -> KeySet:
        assert isinstance(keys, _Sized)
        self._record_pass(keys, visited, rung)
        return self._at_most(keys.count, keys.still_seen - visited.count, rung)

    def union(self, first: KeySet, second: KeySet, rung: Rung) -> KeySet:
        self._record_pass(first, second, rung)
        return self._at_most(first.count + second.count, 0, rung)

    def _at_most(self, count: int, still_seen: int, rung: Rung) -> KeySet:
        return _Sized(rung, min(count, self.next_size + still_seen), still_seen)

    def _record_pass(self, first: KeySet, second: KeySet, rung: Rung) -> None:
        run = dedup_run(rung.tiles_of(first.count), rung.tiles_of(second.count))
        self._record(rung, [run], first, second)

    def _record(self, rung: Rung, kernels: list[KernelRun], *inputs: KeySet) -> None:
        self.calls.append(Call(rung, kernels))
        self.resized.update({(keys, rung): None for keys in inputs if keys.planes != rung})


def count_search(
    action: PermutationAction, ladder: list[Rung], layer_sizes: Sequence[int], completed: bool
) -> CountingCalls:
    """Takes the steps of a search of an inverse-closed graph with these layer sizes."""
    counting = CountingCalls(action)
    engine, history = PallasEngine(action, ladder, counting), History(1)
    layer: KeySet = _Sized(None, layer_sizes[0])
    for depth, size in enumerate([*layer_sizes[1:], *[0] * completed]):
        history.add(layer, depth, engine)
        counting.next_size = size
        counting.seen_size = sum(keys.count for keys in history.seen())
        layer = _Sized(engine.step(layer, history.seen()).planes, size)
    return counting
