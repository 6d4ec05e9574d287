"""The moving part of one search: its engine, its newest layer, and what that must subtract."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cayley_pallas.engines.bounded import BoundedEngine
from cayley_pallas.engines.budget import Budget
from cayley_pallas.engines.interface import KeySet, key_set
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.space import search_space
from cayley_pallas.search.history import History, Run
from cayley_pallas.search.metrics import MeteredEngine, Stopwatch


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
        if devices is not None:
            from cayley_pallas.engines.devices import select_devices, spans_hosts

            self.devices = select_devices(devices)
            self.in_lockstep = spans_hosts(self.devices)
        self.space = space = search_space(graph, starts)
        self.first = key_set(keys.sorted_unique(space.keys_of(starts)))
        self.engine = BoundedEngine(
            engine, space.action, self.first, budget, self.devices, self.in_lockstep
        )
        self.meter = MeteredEngine(self.engine, space.action)
        self.position: tuple[Run, ...] = (Run(self.first, 0, 0),)

    @property
    def newest(self) -> KeySet:
        return self.position[-1].keys

    @property
    def depth(self) -> int:
        return self.position[-1].last_depth

    def resume(self, position: Sequence[Run]) -> None:
        self.position = tuple(position)

    def advance(self) -> KeySet:
        """Returns the next layer, and moves to it unless it is empty."""
        depth = self.meter.depth = self.depth + 1
        history = History(self.space.steps_to_undo, self.position[:-1])
        history.add(self.newest, depth - 1, self.meter)
        self.position = tuple(history.needed_at(depth - 1))  # Let go of what has been merged.
        new = self.meter.step(self.newest, history.seen())
        if new.count:
            self.position = (*history.needed_at(depth), Run(new, depth, depth))
        return new
