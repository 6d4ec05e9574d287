"""One search, by any method: it takes each next layer, measures it, and checks the total."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from cayley_pallas.engines.sorted_search import SortedSearch
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.keys import sorted_unique
from cayley_pallas.graphs.space import search_space
from cayley_pallas.keysets.keyset import KeySet, key_set
from cayley_pallas.keysets.layer_keys import LayerKeys
from cayley_pallas.keysets.spiller import Spiller
from cayley_pallas.method import Method, Span
from cayley_pallas.runtime.resources import resources_for
from cayley_pallas.runtime.timing import Stopwatch
from cayley_pallas.search.metrics import StepMetrics, step_metrics
from cayley_pallas.selfcheck.audit import Audit
from cayley_pallas.selfcheck.total import TotalChecker

_logger = logging.getLogger(__name__)


class Driver:
    """`starts` is a checked batch of states. The options are those of `bfs`."""

    def __init__(
        self,
        graph: Graph,
        starts: np.ndarray,
        engine: str,
        memory_limit: Any = None,
        devices: Any = None,
    ) -> None:
        self.stopwatch = Stopwatch()
        self.resources = resources_for(engine, memory_limit, devices)
        self.space = space = search_space(graph, starts)
        self.first = key_set(sorted_unique(space.keys_of(starts)))
        self.spiller = Spiller(space.words, self.resources.budget)
        self.audit = Audit()
        self.method: Method = SortedSearch(
            space, self.first, self.resources, self.spiller, self.audit
        )
        self.steps: list[StepMetrics] = []
        # From several starts, nothing cheap says how many states there are.
        self._total = TotalChecker(space, starts[0], self.audit) if self.first.count == 1 else None
        self._states, self._spilled_bytes, self._is_at_last = self.first.count, 0, False

    @property
    def newest(self) -> LayerKeys:
        return self.method.position[-1].keys

    @property
    def depth(self) -> int:
        return self.method.position[-1].last_depth

    def resume(self, position: Sequence[Span[KeySet]], states: int, completed: bool) -> None:
        self.method.resume(position)
        self._states, self._is_at_last = states, completed

    def advance(self) -> LayerKeys:
        """The next layer, which is empty once the search is complete.

        Raises:
            SelfCheckError: The layer is wrong, or the total is. The search has not moved.
        """
        depth = self.depth + 1
        new: LayerKeys
        if self._is_at_last:
            new = key_set(np.zeros((self.space.words, 0), np.uint32))
        else:
            stopwatch = Stopwatch()
            new, report = self.method.next_layer()
            spilled = self.spiller.spilled_bytes - self._spilled_bytes
            self._spilled_bytes += spilled
            self.steps.append(step_metrics(depth, report, new.count, spilled, stopwatch))
            _logger.info(
                "Layer %(depth)d: %(new_states)d states in %(run_seconds).3g s on %(engine)s "
                "(%(reason)s)",
                self.steps[-1],
            )
        if self._total:
            self._total.check(self._states, new.count, depth - 1)
        if new.count:
            self.method.move_on(new)
            self._states += new.count
        return new
