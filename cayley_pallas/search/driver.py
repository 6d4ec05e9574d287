"""One search, by any method: it takes each next layer, measures it, and checks the total."""

import logging
import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cayley_pallas.errors import (
    CheckpointError,
    CpuOnlyError,
    InputError,
    NoBitmapError,
    check_choice,
)
from cayley_pallas.graphs.counting import count_within, most_states
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.space import LayerKeys, SearchSpace, search_space
from cayley_pallas.methods.classes.bases import BaseSearch
from cayley_pallas.methods.classes.search import ClassSearch
from cayley_pallas.methods.protocol import (
    Context,
    CountedLayer,
    Demand,
    Method,
    Saved,
    StepReport,
    context_for,
)
from cayley_pallas.methods.sorted.search import SortedSearch
from cayley_pallas.methods.table import GENERAL, METHODS, method_names, start_method
from cayley_pallas.runtime.resources import ASKED_FOR, resources_for
from cayley_pallas.runtime.timing import Stopwatch
from cayley_pallas.search.bases import Bases
from cayley_pallas.search.forecast import Forecast
from cayley_pallas.search.last_layers import LastLayers
from cayley_pallas.search.metrics import StepMetrics, add_step, step_metrics
from cayley_pallas.search.outlook import Outlook
from cayley_pallas.search.reducer import SYMMETRY_NAMES, Reducer
from cayley_pallas.search.switch import Switch
from cayley_pallas.selfcheck.total import TotalChecker, check_order
from cayley_pallas.sets.keys.keyset import key_set

_logger = logging.getLogger(__name__)
_GAIN_OF_A_BITMAP = 300  # at most, over the sorted method
_TINY, _QUICK_COUNT = 1 << 17, 20_000  # words of candidates; products of permutations
_Counted = list[tuple[CountedLayer, StepReport]]


def start_search(
    graph: Graph,
    starts: np.ndarray,
    demand: Demand,
    method: str,
    engine: str,
    memory_limit: Any = None,
    devices: Any = None,
    symmetry: str = "none",
) -> "Driver":
    """`starts` is a checked batch of states. The options are those of `bfs`."""
    stopwatch = Stopwatch()
    check_choice("method", method, method_names())
    check_choice("symmetry", symmetry, SYMMETRY_NAMES)
    resources = resources_for(engine, memory_limit, devices)
    context = context_for(search_space(graph, starts), starts, demand, resources)
    if resources.in_lockstep:
        options = np.frombuffer(repr((demand, method, engine, symmetry)).encode(), np.uint8)
        resources.hosts.check_alike([graph.generators], "generators")
        resources.hosts.check_alike([context.first.to_numpy()], "start states")
        resources.hosts.check_alike([options], "options")
    return Driver(context, method, stopwatch, symmetry)


class Driver:
    """`method` is a name, or a method at layer 0 of this context.

    Attributes:
        sizes: The states of each layer so far.
        classes: The classes of each, or its states if the search is not modulo symmetry.
        reason: For the method.
    """

    def __init__(
        self,
        context: Context,
        method: str | Method,
        stopwatch: Stopwatch | None = None,
        symmetry: str = "none",
    ) -> None:
        self.stopwatch = stopwatch or Stopwatch()
        self.context, self.space, self.resources = context, context.space, context.resources
        self._states = context.first.count
        self.sizes, self.steps = [self._states], list[StepMetrics]()
        self.reason, self._is_auto = ASKED_FOR, method == "auto"
        self._switch = Switch(context) if self._is_auto else None
        name = method if isinstance(method, str) else method.name
        self.reducer, self._outlook = Reducer(context, symmetry, name), Outlook(context)
        self._last_layers, self._counted = LastLayers(context, self.reducer), _Counted()
        self.classes, self._keys, self._bases = [self._states], self._states, Bases(context)
        self.method: Method
        if reduced := self.reducer.start():
            self.method, self._switch, self.classes = reduced, None, [reduced.first.classes.count]
            self.reason = "only the sorted method counts classes" if self._is_auto else ASKED_FOR
        else:
            self.method = self._started(method) if isinstance(method, str) else method
        self._newest: list[LayerKeys] = [context.first]
        # From several starts, nothing cheap says how many states there are.
        is_one = self._states == 1
        self._total = TotalChecker(self.space, context.start, context.audit) if is_one else None
        self._spilled_bytes, self._is_at_last = 0, False

    @property
    def depth(self) -> int:
        return len(self.sizes) - 1

    @property
    def may_switch(self) -> bool:
        return self._switch is not None and self._switch.is_open

    def classes_at(self, depth: int) -> int | None:
        """None unless they were asked for."""
        if not self.reducer.is_named:
            return None
        return (self.classes if self.reducer.space else self.sizes)[depth]

    def take_newest(self) -> LayerKeys:
        """Layer 0, or the layer that a checkpoint ends with. It is not held here any more."""
        return self._newest.pop()

    def resume(self, saved: Saved, completed: bool, may_switch: bool) -> None:
        """`may_switch` is that of the search that was cut short, which this one then carries on."""
        is_auto, writer = self._is_auto, saved.writer.name
        wanted = writer if is_auto else self.method.name
        reason = f"the checkpoint is of the {writer} method"
        is_own = wanted == writer and saved.writer is not ClassSearch
        resumer = saved.writer if is_own else METHODS[wanted].load()
        try:
            resumed = self.reducer.resume(saved) or resumer.resume(self.context, saved)
        except NoBitmapError as error:
            # Memory that happens to be in use must not cost a long search its bitmap.
            if not (self.resources.budget.chosen or isinstance(error, CpuOnlyError)):
                raise CheckpointError(
                    f"the checkpoint cannot be resumed, because {error.cause}; free some memory, "
                    f'choose another engine, or go on for good with method="{GENERAL}"'
                ) from None
            if not is_auto:
                raise
            reason = f"no bitmap, because {error.cause}"
            _logger.warning("Turning the checkpoint into keys for good: %s.", reason)
            resumed = METHODS[GENERAL].load().resume(self.context, saved)
        self.method, self._newest = resumed.method, [resumed.newest]
        self._bases = Bases(self.context)
        self.sizes, self._states = list(saved.sizes), sum(saved.sizes)
        self.classes = self.classes if self.reducer.space else list(saved.sizes)
        self._keys = sum(self.classes)
        self._is_at_last = completed or resumed.is_complete
        if is_auto and not (may_switch and self._switch):
            self._switch, self.reason = None, reason
        if self.method.name != GENERAL:
            self.reducer.leave_to(self.method.name)

    def advance(self, is_read: bool = False) -> LayerKeys:
        """The next layer, which is empty once the search is complete.

        Args:
            is_read: Whether the caller has read the states of the layer before.

        Raises:
            SelfCheckError: The layer is wrong, or the total is. The search has not moved.
        """
        depth = self.depth + 1
        new: LayerKeys
        classes = None
        if self._is_at_last:
            new, size = key_set(np.zeros((self.space.words, 0), np.uint32)), 0
        else:
            stopwatch = Stopwatch()
            new, report = self._next_layer(is_read)
            size, classes = new.count, report.classes
            spilled = self.context.spiller.spilled_bytes - self._spilled_bytes
            self._spilled_bytes += spilled
            compiled, seconds = stopwatch.read()
            step = step_metrics(
                depth,
                self.method.name,
                report,
                size,
                seconds + compiled.rent,
                compiled.seconds,
                spilled,
            )
            _logger.info(
                "Layer %(depth)d: %(new_states)d states in %(run_seconds).3g s on %(engine)s "
                "(%(reason)s)",
                step,
            )
            add_step(self.steps, step, self.resources.budget.limit)
        if isinstance(self.method, BaseSearch):
            check_order(self.method.space, self._states + size, not size, self.context.audit)
        elif self._total:
            self._total.check(self._states, size, depth - 1, self._keys)
        if size:
            if not isinstance(new, CountedLayer):
                self.method.move_on(new)
            self.classes.append(classes or size)
            self.sizes.append(size)
            self._states, self._keys = self._states + size, self._keys + self.classes[-1]
        return new

    def _next_layer(self, is_read: bool) -> tuple[LayerKeys, StepReport]:
        forecast = Forecast(self.sizes, self._states)
        if not self._counted and not self._ends_uncompiled(forecast):
            self.reducer.look(forecast, self.method, is_read)
            if self._switch:
                self._switch.layers_are_read = is_read
                self._switch_if_it_pays(self._switch, forecast)
            self._reduce_if_it_pays(forecast)
            if isinstance(self.method, SortedSearch) and self.reducer.gain == 1 and not is_read:
                self._restart(self._bases.search_that_pays(forecast))
            if self.method.name == GENERAL:
                self._counted = self._last_layers.count_if_it_pays(forecast)
        if self._counted:
            return self._counted.pop(0)
        if self.method.may_outgrow_memory:
            self._outlook.look(forecast, self.may_switch, self._folded)
        return self.method.next_layer()

    def _ends_uncompiled(self, forecast: Forecast) -> bool:
        """Then no better way could save what its code takes to load."""
        method, demand = self.method, self.context.demand
        if not (isinstance(method, SortedSearch) and method.ends_uncompiled(forecast.sizes[-1])):
            return False
        done = forecast.found - forecast.sizes[-1]
        if method.ends_uncompiled(forecast.most_states(demand.last_depth, demand.largest) - done):
            return True
        is_tiny = forecast.found * self.space.action.generators * self.space.words < _TINY
        return is_tiny or method.ends_uncompiled(self._most_states - done)

    @cached_property
    def _most_states(self) -> float:
        graph, start = self.space.graph, self.context.start
        most = count_within(graph, start, _QUICK_COUNT) or most_states(graph, start)
        return min(most * self.sizes[0], 1 << 62) if most else math.inf

    @property
    def _folded(self) -> SearchSpace | None:
        return self.method.space if isinstance(self.method, ClassSearch | BaseSearch) else None

    def _started(self, wanted: str) -> Method:
        if wanted in ("auto", GENERAL) and (search := self._bases.start()):
            self.reason = self._switch.reason if self._switch else self.reason
            return search
        if not self._switch:
            return start_method(wanted, self.context)
        try:
            self.reason = self._switch.reason
            return start_method(GENERAL, self.context)
        except InputError as refusal:  # by a named engine, which may take it by another method
            for name in {*method_names()} - {"auto", GENERAL}:
                with suppress(InputError):
                    method = start_method(name, self.context)
                    self._switch, self.reason = None, f"no {GENERAL} search, because {refusal}"
                    self.reducer.leave_to(name)
                    return method
            raise

    def _switch_if_it_pays(self, switch: Switch, forecast: Forecast) -> None:
        if self.reducer.gain > _GAIN_OF_A_BITMAP:
            self.reason = "a bitmap would be no quicker than a search modulo symmetry"
            self._switch = None if self.reducer.space else switch
            return
        switch.device_bytes, switch.gain = self.method.device_bytes, self.reducer.gain
        if isinstance(self.method, BaseSearch):
            switch.take_short_keys(self.method.space.words, self.method.space.chain.order)
        better, self.reason = switch.method_that_pays(forecast), switch.reason
        if better:
            _logger.info("Starting again: %s.", self.reason)
            self.method.close()
            self.method, self._switch = better, None
            self.reducer.leave_to(better.name)
        elif switch.refused:
            self._outlook.look_without_bitmap(forecast, *switch.refused, self._folded)
            switch.refused = None

    def _reduce_if_it_pays(self, forecast: Forecast) -> None:
        if reduced := self.reducer.search_that_pays(forecast):
            _logger.info("Starting again: %s.", self.reducer.facts["symmetry_reason"])
            self._restart(reduced)

    def _restart(self, search: ClassSearch | BaseSearch | None) -> None:
        if search:
            classes = [layer.classes.count for layer in search.catch_up(self.sizes)]
            before, self.method, self.classes = self.method, search, classes
            self._keys = sum(classes)
            before.close()
