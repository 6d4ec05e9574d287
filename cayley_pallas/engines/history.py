"""The visited states that a step must subtract."""

from collections.abc import Sequence
from dataclasses import dataclass

from cayley_pallas.engines.interface import Engine, KeySet

# Merging runs this small costs less than handing them to every later step one by one.
_SMALL_RUN = 1024
# A run leaves the window only as a whole, so it may span only this share of it.
_RUNS_IN_WINDOW = 4


@dataclass(frozen=True)
class Run:
    keys: KeySet
    first_depth: int
    last_depth: int


class History:
    """The layers that a neighbour of the newest layer can lie in, merged into a few runs.

    Runs grow geometrically with age, so a key is merged a logarithmic number of times.
    """

    def __init__(self, steps_to_undo: int | None, runs: Sequence[Run] = ()) -> None:
        self._steps_to_undo = steps_to_undo
        self._runs: list[Run] = list(runs)

    def add(self, layer: KeySet, depth: int, engine: Engine) -> None:
        runs = self._runs = self.needed_at(depth)
        while len(runs) > 1 and self._should_merge(*runs[-2:]):
            older, newer = runs[-2:]
            merged = engine.union(older.keys, newer.keys)
            runs[-2:] = [Run(merged, older.first_depth, newer.last_depth)]
        runs.append(Run(layer, depth, depth))

    def needed_at(self, depth: int) -> list[Run]:
        """The runs so far, oldest first, that a neighbour of layer `depth` can lie in."""
        oldest = 0 if self._steps_to_undo is None else depth - self._steps_to_undo
        return [run for run in self._runs if run.last_depth >= oldest]

    def seen(self) -> list[KeySet]:
        """Disjoint key sets, newest first. The first is the newest layer itself."""
        return [run.keys for run in reversed(self._runs)]

    def _should_merge(self, older: Run, newer: Run) -> bool:
        span = newer.last_depth - older.first_depth + 1
        if self._steps_to_undo is not None and span * _RUNS_IN_WINDOW > self._steps_to_undo:
            return False
        return older.keys.count < max(2 * newer.keys.count, _SMALL_RUN)
