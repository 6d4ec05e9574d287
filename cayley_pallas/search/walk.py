"""The moving part of one search: its engine, its newest layer, and what that must subtract."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from cayley_pallas.engines.bounded import BoundedEngine
from cayley_pallas.engines.history import History, Run
from cayley_pallas.engines.interface import KeySet, key_set
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.space import search_space
from cayley_pallas.runtime.budget import Budget
from cayley_pallas.search.metrics import MeteredEngine, Stopwatch, checks_made
from cayley_pallas.selfcheck.steps import StepChecker
from cayley_pallas.selfcheck.total import TotalChecker


class Walk:
    """`position` is all that a later process needs to go on: some runs, then the newest layer.

    It is replaced in one assignment, so it is whole wherever an interrupt falls.
    """

    def __init__(
        self, graph: Graph, starts: np.ndarray, engine: str, budget: Budget, devices: Any = None
    ) -> None:
        self.stopwatch = Stopwatch()
        self.graph, self.budget = graph, budget
        self.devices: Any = None
        self.in_lockstep = False
        why_cpu = "the CPU was asked for"
        if devices is not None:
            from cayley_pallas.runtime.jax_devices import (
                hidden_accelerator,
                select_devices,
                spans_hosts,
            )

            self.devices = select_devices(devices)
            self.in_lockstep = spans_hosts(self.devices)
            if devices == "all" and self.devices[0].platform == "cpu":
                why_cpu = hidden_accelerator() or "JAX found no accelerator"
        self.space = space = search_space(graph, starts)
        self.first = key_set(keys.sorted_unique(space.keys_of(starts)))
        self._checker = checker = StepChecker(graph, space.packing, self.first)
        # From several starts, nothing cheap says how many states there are.
        single = self.first.count == 1
        self._total = TotalChecker(graph, space.packing, starts[0]) if single else None
        self.engine = BoundedEngine(
            engine,
            space.action,
            self.first,
            budget,
            checker,
            self.devices,
            self.in_lockstep,
            why_cpu,
        )
        self.meter = MeteredEngine(self.engine, space.action, checker)
        self.position: tuple[Run, ...] = (Run(self.first, 0, 0),)
        self._states = self.first.count
        self._left: list[weakref.ref[KeySet]] = []  # sets that have left the history

    @property
    def newest(self) -> KeySet:
        return self.position[-1].keys

    @property
    def depth(self) -> int:
        return self.position[-1].last_depth

    def resume(self, position: Sequence[Run], states: int) -> None:
        self.position, self._states = tuple(position), states

    def advance(self) -> KeySet:
        """Returns the next layer, and moves to it unless it is empty.

        Raises:
            SelfCheckError: The layer is wrong, or the total is. The walk has not moved.
        """
        depth = self._checker.depth = self.depth + 1
        history = History(self.space.steps_to_undo, self.position[:-1])
        history.add(self.newest, depth - 1, self.meter)
        self._move_to(history.needed_at(depth - 1))  # Let go of what has been merged.
        self._release()
        new = self.meter.step(self.newest, history.seen())
        self.check_total(new.count)
        if new.count:
            self._move_to([*history.needed_at(depth), Run(new, depth, depth)])
            self._states += new.count
        return new

    def check_total(self, new_states: int) -> None:
        """With no new states, the search is complete."""
        if self._total:
            self._total.check(self._states, new_states, self.depth)

    def checks(self) -> dict[str, Any]:
        total = (self._total.confirmed_by, self._total.seconds) if self._total else (None, 0.0)
        return checks_made(self._checker, *total)

    def close(self) -> None:
        """Frees the devices of the layers that users still hold. The walk cannot go on."""
        self._move_to([])
        self._release()

    def _move_to(self, position: Sequence[Run]) -> None:
        staying = {run.keys for run in position}
        self._left += [weakref.ref(run.keys) for run in self.position if run.keys not in staying]
        self.position = tuple(position)

    def _release(self) -> None:
        while self._left:
            if (keys := self._left.pop()()) is not None:
                self.engine.release(keys)
