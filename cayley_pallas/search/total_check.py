"""Holds the number of states that a search finds against the number that group theory gives."""

import time
from typing import NoReturn

import numpy as np

from cayley_pallas.errors import WrongTotalError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.order import count_arrangements, count_within
from cayley_pallas.graphs.packing import Packing, PermutationPacking

# Effort is in products of permutations, of about a microsecond each.
_FREE_EFFORT = 3000
_CANDIDATES_PER_EFFORT = 30_000  # So the count takes at most a hundredth of the search's time.
_CANDIDATES_PER_STEP = 30_000  # what a step costs however small it is
# Less work than this does not pay for the group's order, unless something looks wrong.
_SMALL_SEARCH = 1 << 22
_FIRST_LOOK, _LOOKS_APART = 1 << 26, 8


class TotalChecker:
    """For a search from one state. A faulty search may never end, so it also looks on the way."""

    def __init__(self, graph: Graph, packing: Packing, start: np.ndarray) -> None:
        self._graph, self._packing, self._start = graph, packing, start
        self._exact: int | None = None
        self._next_look = _FIRST_LOOK
        self.confirmed_by: str | None = None
        self.seconds = 0.0

    def check(self, expanded: int, new: int, steps: int) -> None:
        """Raises WrongTotalError if there are too many states, or too few and none is new."""
        states, completed = expanded + new, not new
        work = expanded * len(self._graph.generators) + steps * _CANDIDATES_PER_STEP
        if completed or work >= self._next_look or self._contradicts(states, completed):
            started = time.perf_counter()
            self._look(states, work, completed)
            self.seconds += time.perf_counter() - started

    def _look(self, states: int, work: int, completed: bool) -> None:
        self._next_look = _LOOKS_APART * work
        if completed and work < _SMALL_SEARCH and self._fills_arrangements(states):
            self.confirmed_by = "arrangements"
            return
        if self._exact is None:
            effort = _FREE_EFFORT + work // _CANDIDATES_PER_EFFORT
            self._exact = count_within(self._graph, self._start, effort)
        if self._contradicts(states, completed):  # The quick count may be the one that is wrong.
            self._exact = count_within(self._graph, self._start, None)
        if self._contradicts(states, completed):
            self._fail(states, f"the order of the group gives {self._exact:,}")
        if completed and self._exact is not None:
            self.confirmed_by = "group order"
        elif self._exact is None and self._fills_arrangements(states) and completed:
            self.confirmed_by = "arrangements"

    def _contradicts(self, states: int, completed: bool) -> bool:
        if self._exact is None:
            return False
        return states != self._exact if completed else states > self._exact

    def _fills_arrangements(self, states: int) -> bool:
        if not isinstance(self._packing, PermutationPacking):
            return False
        arrangements = count_arrangements(self._packing.orbits, self._start)
        if states > arrangements:
            self._fail(states, f"its labels have only {arrangements:,} arrangements")
        return states == arrangements

    def _fail(self, states: int, truth: str) -> NoReturn:
        raise WrongTotalError(
            f"the self-check failed on the total: the search found {states:,} "
            f"state{'s' * (states != 1)}, but {truth}, so none of its layers can be trusted"
        )
