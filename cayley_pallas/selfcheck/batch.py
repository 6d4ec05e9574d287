"""The self-checks of graphs that `bfs_many` runs together.

A full check takes as long as a small graph's search in a batch, so only some graphs get one.
"""

import time
from collections.abc import Sequence

from cayley_pallas.engines.interface import KeySet, key_set
from cayley_pallas.errors import WrongTotalError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import Packing
from cayley_pallas.graphs.setups import Setup
from cayley_pallas.groups.order import Arrangements
from cayley_pallas.selfcheck.steps import StepChecker
from cayley_pallas.selfcheck.total import BY_ARRANGEMENTS, TotalChecker, cheap_arrangements, fills

CHECKED_ONE_IN = 32
_ALWAYS_FROM_CANDIDATES = 1 << 20


class BatchedStepChecker(StepChecker):
    """For one search of a batch, whose history stays on the device. It keeps its own copy."""

    def __init__(self, graph: Graph, setup: Setup) -> None:
        super().__init__(graph, setup.packing, first := key_set(setup.start[:, None]))
        self._seen, self._steps_to_undo = [first], setup.steps_to_undo
        self.passed_by_step: list[list[str]] = []

    def check_next(self, layer: KeySet) -> None:
        self.check_step(self._seen[0], self._seen, layer, "xla")
        self.passed_by_step.append(self.passed)
        self._seen = [key_set(layer.to_numpy().copy()), *self._seen[: self._steps_to_undo]]
        self.depth += 1


class BatchedTotals:
    """Every total is held against the arrangements, which graphs of one packing share."""

    def __init__(self, graphs: Sequence[Graph], setups: Sequence[Setup]) -> None:
        self._graphs, self._setups = graphs, setups
        self._arrangements: dict[Packing, Arrangements | None] = {}

    def check(self, index: int, states: int, engine: str) -> tuple[str | None, float]:
        """What confirms the total of a completed search, and the seconds that this took."""
        started = time.perf_counter()
        try:
            return self._confirmed_by(index, states, engine), time.perf_counter() - started
        except WrongTotalError as error:
            raise WrongTotalError(f"graphs[{index}]: {error}") from None

    def _confirmed_by(self, index: int, states: int, engine: str) -> str | None:
        graph, packing = self._graphs[index], self._setups[index].packing
        is_large = states * len(graph.generators) >= _ALWAYS_FROM_CANDIDATES
        if engine != "cpu" or is_large or index % CHECKED_ONE_IN == 0:
            total = TotalChecker(graph, packing, graph.central_state)
            total.check(states, new=0, steps=0)
            return total.confirmed_by
        if packing not in self._arrangements:
            self._arrangements[packing] = cheap_arrangements(packing, graph.central_state)
        return BY_ARRANGEMENTS if fills(self._arrangements[packing], states, True) else None
