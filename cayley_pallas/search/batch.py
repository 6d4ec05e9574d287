"""Many searches at once: a small graph for each core, or a batch of them in one step of a device.

Those that turn out large are then searched one by one.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Generic

from cayley_pallas.errors import InputError, NoBitmapError, WrongTotalError
from cayley_pallas.graphs.classes.bases import BaseSpace
from cayley_pallas.graphs.counting import most_states
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.setups import Setup, batches, setups_of
from cayley_pallas.graphs.space import LayerKeys, search_space
from cayley_pallas.methods.classes.layer import ClassLayer, Unfolder
from cayley_pallas.methods.sorted.costs import CostModel, StepSize
from cayley_pallas.methods.sorted.uncompiled import UncompiledEngine
from cayley_pallas.runtime.chooser import Choice, Chooser
from cayley_pallas.runtime.failures import is_out_of_memory
from cayley_pallas.runtime.native import rent
from cayley_pallas.runtime.resources import ASKED_FOR, Resources, budget_for
from cayley_pallas.runtime.timing import CompileTotals, Stopwatch, annotation
from cayley_pallas.search.driver import start_search
from cayley_pallas.search.findings import Result
from cayley_pallas.search.metrics import batched_steps, summarise
from cayley_pallas.search.recorder import Limits, Recorder
from cayley_pallas.search.reducer import UNREDUCED
from cayley_pallas.search.run import run_search
from cayley_pallas.search.switch import TOO_SMALL
from cayley_pallas.selfcheck.audit import Audit
from cayley_pallas.selfcheck.batch import CHECKED_ONE_IN, BatchedStepChecker, BatchedTotals
from cayley_pallas.sets.keys.keyset import KeySet, OnHost, key_set
from cayley_pallas.sets.keys.spiller import Spiller

_logger = logging.getLogger(__name__)
_ON_ONE_CORE = "a small graph is quickest on one core"
_SECONDS_FOR_A_SEARCH = 0.02  # however small, unless it is in a batch
_SAMPLE = 16  # graphs


class ManySearches(Generic[Result]):
    """The searches of one call. Each way to run them leaves alone those that do not suit it."""

    def __init__(
        self,
        graphs: list[Graph],
        limits: Limits,
        method: str,
        set_status: Callable[[str], None],
        kind: type[Result],
    ) -> None:
        self._graphs = graphs
        self._limits, self._method = limits, method
        self._set_status, self._kind = set_status, kind
        self._lock = threading.Lock()
        self._unclaimed = CompileTotals()  # goes to the next result, as it would in a loop
        # A stop condition may end a search at once, and would read whole states.
        largest = 0 if limits.stop_condition else limits.max_explored
        self.setups: list[Setup] = setups_of(graphs, limits.max_depth, largest)
        self._totals, self._budget = BatchedTotals(), budget_for(None)
        self._spiller = Spiller(0, self._budget)  # for layers of a base, once they are read
        self.results: dict[int, Result] = {}

    def run(self, engine: str) -> None:
        if self._method != "bitmap" and not (engine == "auto" and self._rents()):
            self.in_batches(engine)
        self.one_by_one(engine)

    def _rents(self) -> bool:
        """Whether NumPy would be done with them all before the code for a batch had loaded."""
        seconds = overhead = _SECONDS_FOR_A_SEARCH * len(self._graphs)
        for graph in self._graphs:
            if not rent.can_pay(seconds) or not (states := most_states(graph, graph.central_state)):
                return False
            engine = UncompiledEngine(search_space(graph, graph.central_state[None]), 0)
            seconds += engine.seconds(min(states, 1 << 62) * len(graph.names))
        if can_pay := rent.can_pay(seconds):
            rent.pay(overhead)
        return can_pay

    def in_batches(self, engine: str) -> None:
        chooser = Chooser(Resources(engine), has_kernel=False)
        for indices in batches(self.setups) if chooser.preferred.name == "xla" else ():
            name, reason = chooser.choose(partial(self.weigh, chooser, indices), lambda _: None)
            if name == "xla":
                self.on_device(self.unfinished(indices), reason, chooser)
        if engine in ("auto", "cpu"):
            self.across_cores(self.unfinished())

    def unfinished(self, indices: Sequence[int] = ()) -> list[int]:
        """Of these, or of all."""
        return [index for index in indices or range(len(self._graphs)) if index not in self.results]

    def across_cores(self, indices: list[int]) -> None:
        """Gives each core graphs of its own. Leaves those that turn out large."""
        if not indices:
            return
        from cayley_pallas.methods.sorted.cpu import whole
        from cayley_pallas.runtime.threads import thread_count

        stopwatch, setups = Stopwatch(), [self.setups[index] for index in indices]
        whole.load_code(setups)
        self._unclaimed = stopwatch.read()[0]

        def deliver(position: int, layers: list[OnHost], seconds: float) -> None:
            recorder = self._recorder(indices[position])
            for layer in self._as_states(setups[position], layers):
                recorder.add(layer)
                if recorder.reason:
                    break
            self._finish_batched(indices[position], recorder, seconds, "cpu", _ON_ONE_CORE)

        limits = self._limits
        threads = thread_count() if limits.stop_condition is None else 1
        whole.search_small(setups, limits.max_depth, limits.max_explored, threads, deliver)

    def on_device(self, indices: list[int], reason: str, chooser: Chooser) -> None:
        """Steps one batch together. Leaves the graphs that outgrow it, or that it fails on."""
        from cayley_pallas.methods.sorted.xla.batch import Batch

        stopwatch = Stopwatch()
        batch = None
        running = {position: self._recorder(index) for position, index in enumerate(indices)}
        layers: list[KeySet | None] = [key_set(self.setups[i].start[:, None]) for i in indices]
        finished = {}
        checkers = {
            index: BatchedStepChecker(self.setups[index]) for index in indices[::CHECKED_ONE_IN]
        }
        for depth in count(1):
            stopped = []
            for position, recorder in list(running.items()):
                if (layer := layers[position]) is not None:
                    recorder.add(layer)
                if layer is None or recorder.reason:
                    stopped.append(position)
                    del running[position]
                if recorder.reason:
                    finished[indices[position]] = recorder
            if not running:
                break
            self._set_status(f"{self._done()} | layer {depth} of {len(running):,} more")
            try:
                batch = batch or Batch([self.setups[index] for index in indices])
                with annotation("cayley_pallas.step_many", depth):
                    layers = batch.step(stopped)
                for position in running:
                    if indices[position] in checkers and (layer := layers[position]) is not None:
                        checkers[indices[position]].check_next(layer)
            except Exception as error:
                if not (is_out_of_memory(error) or chooser.fall_back("xla", error)):
                    raise
                _logger.warning(
                    "Searching %d graphs apart, as their batch failed: %s", len(running), error
                )
                break
        self._unclaimed, seconds = stopwatch.read()
        for index, recorder in finished.items():
            try:
                share = seconds / len(indices)
                self._finish_batched(index, recorder, share, "xla", reason, checkers.get(index))
            except WrongTotalError as error:
                if not chooser.fall_back("xla", error):
                    raise
                _logger.warning("Searching all of a batch's graphs apart, after this: %s", error)
                for each in indices:
                    self.results.pop(each, None)
                return

    def weigh(self, chooser: Chooser, indices: list[int], device: Choice) -> Choice:
        """The CPU searches a sample of the batch, to learn what the rest will cost."""
        from cayley_pallas.runtime.threads import thread_count

        sample, rest, on_cpu = indices[:_SAMPLE], indices[_SAMPLE:], Choice("cpu", _ON_ONE_CORE)
        if not rest:
            return on_cpu
        self.across_cores(sample)
        # A graph too large for one core fills the accelerator alone, and needs no batch.
        done = [self.results[index].metrics for index in sample if index in self.results]
        steps = [step for metrics in done for step in metrics["layers"]]
        if len(done) < len(sample) or not steps:
            return on_cpu
        core_seconds = sum(step["run_seconds"] for step in steps) * len(rest) / len(sample)
        # Every segment is as large as the largest, at every step.
        candidates = len(rest) * max(step["candidates"] for step in steps)
        visited = len(rest) * max(step["visited"] for step in steps)
        size = StepSize(self.setups[rest[0]].action.words, candidates, visited)
        depth = max(step["depth"] for step in steps)
        costs, runner = CostModel(), f"{device.name}/{chooser.platform}"
        seconds = depth * costs.run_seconds(runner, size) + costs.compile_seconds(runner, "batch")
        if chooser.start_seconds + seconds >= core_seconds / thread_count():
            return on_cpu
        return Choice(device.name, f"a batch of {len(rest):,} graphs pays for compiling")

    def one_by_one(self, engine: str) -> None:
        """Gives each graph the whole machine."""
        for index in self.unfinished():
            graph, depth = self._graphs[index], count()

            def report_layer(size: int, index: int = index, depth: Iterator[int] = depth) -> None:
                self._set_status(f"{self._done()} | graph {index}, layer {next(depth)}: {size:,}")

            start, demand = graph.central_state[None], self._limits.demand()
            try:
                driver = start_search(graph, start, demand, self._method, engine, symmetry="auto")
            except NoBitmapError as error:
                raise InputError(f"graphs[{index}]: {error}") from error
            self._finish(index, run_search(driver, self._limits, report_layer, self._kind))

    def _as_states(self, setup: Setup, layers: list[OnHost]) -> Iterable[LayerKeys]:
        if not isinstance(space := setup.space, BaseSpace):
            return layers
        whole = setup.whole
        spiller = self._spiller.for_words(whole.words)
        unfolder = Unfolder(space, whole, spiller, self._budget.work)
        return (ClassLayer(unfolder, KeySet(layer)) for layer in layers)

    def _recorder(self, index: int) -> Recorder:
        return Recorder(self.setups[index].whole, self._limits)

    def _finish_batched(
        self,
        index: int,
        recorder: Recorder,
        seconds: float,
        engine: str,
        reason: str,
        checker: BatchedStepChecker | None = None,
    ) -> None:
        sizes = [*recorder.sizes, 0] if recorder.reason == "completed" else recorder.sizes
        steps = batched_steps(sizes, self.setups[index], seconds, engine, reason)
        for step, passed in zip(steps, checker.passed_by_step if checker else (), strict=False):
            step["checks"] = passed
        audit = checker.audit if checker else Audit()
        if not sizes[-1]:
            self._totals.check(index, self.setups[index].space, sum(sizes), engine, audit)
        with self._lock:
            compiled, self._unclaimed = self._unclaimed, CompileTotals()
        if steps:
            steps[0]["compile_seconds"] = compiled.seconds
        why = ASKED_FOR if self._method == "sorted" else TOO_SMALL
        facts = {"method": "sorted", "method_reason": why, "checks": vars(audit), **UNREDUCED}
        metrics = summarise(steps, sum(sizes), compiled, seconds, batched=True, **facts)
        self._finish(index, recorder.result(metrics, self._kind))

    def _finish(self, index: int, result: Result) -> None:
        with self._lock:
            self.results[index] = result
            self._set_status(self._done())

    def _done(self) -> str:
        return f"{len(self.results):,} of {len(self._graphs):,} graphs"
