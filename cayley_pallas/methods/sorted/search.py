"""Frontier search with delayed duplicate detection (Korf), on layers of sorted keys.

A *step* makes all neighbours of the newest layer, the *candidates*, sorts them, and drops the
duplicates and those in recent layers. Each result is checked before it is used, so a wrong one is
a failure like any other. A step's inputs are finished layers, so another engine can start again.
"""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.methods.protocol import (
    Context,
    CountedLayer,
    Resumed,
    Saved,
    Segment,
    Span,
    StepReport,
    Writer,
)
from cayley_pallas.methods.sorted.bounded import BoundedEngine
from cayley_pallas.methods.sorted.choose import ChoosingEngine
from cayley_pallas.methods.sorted.history import History
from cayley_pallas.methods.sorted.uncompiled import UncompiledEngine
from cayley_pallas.runtime.failures import is_out_of_memory
from cayley_pallas.runtime.timing import annotation
from cayley_pallas.selfcheck.steps import StepChecker
from cayley_pallas.sets.keys.files import read_keys, write_run
from cayley_pallas.sets.keys.keyset import ALL_HASHES, KeySet, LayerPart
from cayley_pallas.sets.spill_files import SpillFile


class SortedSearch:
    """A `Method`."""

    name, may_be_complete, may_outgrow_memory, is_shard = "sorted", True, True, False

    def __init__(self, context: Context) -> None:
        space, first, resources = context.space, context.first, context.resources
        self.context, spiller = context, context.spiller
        self._space, self._spiller, self._in_lockstep = space, spiller, resources.in_lockstep
        is_free = resources.engine == "auto" and not resources.devices
        may_rent = is_free and type(space) is SearchSpace
        uncompiled = UncompiledEngine(space, resources.budget.work) if may_rent else None
        self._engines = ChoosingEngine(space.action, resources, context.fallbacks, uncompiled)
        self._bounded = BoundedEngine(self._engines, space.action.generators, spiller)
        self._engine = self._engines if resources.in_lockstep else self._bounded
        self._checker = StepChecker(space, first, context.audit)
        self._demand = context.demand
        self._left: list[weakref.ref[KeySet]] = []  # sets that have left the history
        self._spans: tuple[Span, ...] = (Span(first, 0, 0),)

    @classmethod
    def start(cls, context: Context) -> "SortedSearch":
        return cls(context)

    @classmethod
    def resume(cls, context: Context, saved: Saved) -> Resumed:
        search = cls(context)
        spans, is_complete = saved.writer.keys_in(context, saved)
        search._spans = tuple(spans)
        return Resumed(search, spans[-1].keys, is_complete)

    @classmethod
    def keys_in(cls, context: Context, saved: Saved) -> tuple[list[Span], bool]:
        spans, spill_file = [], SpillFile()
        for first, last, count, (path, checksum) in saved.shards[0].segments:
            blocks = read_keys(path, 0, context.space.words, count, checksum)
            spans.append(Span(context.spiller.collect(blocks, spill_file), first, last))
        return spans, False

    @property
    def frontier(self) -> KeySet:
        return self._spans[-1].keys

    @property
    def position(self) -> list[Segment]:
        words = self._space.words
        return [
            Segment(
                first, last, keys.count, 4 * words * keys.count, partial(write_run, keys, words)
            )
            for keys, first, last in self._spans
        ]

    @property
    def shared(self) -> Mapping[str, Writer]:
        return {}

    @property
    def device_bytes(self) -> int:
        return sum(span.keys.place.device_bytes for span in self._spans)

    def ends_uncompiled(self, states: float) -> bool:
        """Whether it would expand so many more without waiting for compiled code."""
        return self._engines.ends_uncompiled(states * self._space.action.generators)

    def next_layer(self) -> tuple[KeySet | CountedLayer, StepReport]:
        frontier, depth = self.frontier, self._spans[-1].last_depth + 1
        self._checker.depth = depth
        history = History(self._space.steps_to_undo, self._spans[:-1])
        history.add(frontier, depth - 1, self._union)
        self._move_to(history.needed_at(depth - 1))  # Let go of what has been merged.
        self._release()
        seen = history.seen()
        step = partial(self._engine.step, frontier, seen)
        check = partial(self._checker.check_step, frontier, seen)
        visited, demand = sum([keys.count for keys in seen]), self._demand
        with annotation("cayley_pallas.step", depth):
            if (
                depth == demand.last_depth
                and demand.only_counts(frontier.count)
                and not self._in_lockstep
            ):
                count = partial(self._bounded.count, frontier, seen, partial(self._tally, check))
                new = self._engines.with_fallback(count)
            else:
                new = self._engines.with_fallback(lambda: self._checked(step(), check, seen))
        return new, self._report(frontier, visited, new.count if isinstance(new, KeySet) else 0)

    def _tally(
        self, check: Callable[..., None], parts: Iterable[LayerPart]
    ) -> KeySet | CountedLayer:
        """It keeps the parts for as long as the layer may be small enough to store."""
        kept, keys, states = list[np.ndarray](), 0, 0
        for span, part in parts:
            part = self._checked(part, partial(check, span=span), [])
            if span == ALL_HASHES:
                return self._spiller.track(part)
            keys, states = keys + part.count, states + self._space.count_states(part)
            kept = [] if self._demand.only_counts(states) else [*kept, part.to_numpy().copy()]
            del part
        return (
            CountedLayer(states, keys)
            if self._demand.only_counts(states)
            else self._spiller.collect(kept)
        )

    def move_on(self, layer: KeySet) -> None:
        depth = self._spans[-1].last_depth + 1
        needed = History(self._space.steps_to_undo, self._spans).needed_at(depth)
        self._move_to([*needed, Span(layer, depth, depth)])

    def close(self) -> None:
        self._move_to([])
        self._release()

    def _union(self, first: KeySet, second: KeySet) -> KeySet:
        both, union = [first, second], partial(self._engine.union, first, second)
        check = partial(self._checker.check_merge, both)
        with annotation("cayley_pallas.union", self._checker.depth):
            return self._engines.with_fallback(lambda: self._checked(union(), check, both))

    def _checked(
        self, result: KeySet, check: Callable[[KeySet, str], None], inputs: Sequence[KeySet]
    ) -> KeySet:
        try:
            check(result, self._engines.culprit)
            return result
        except Exception as error:
            if self._in_lockstep or not is_out_of_memory(error):
                raise
        for keys in (*inputs, result):  # The device is too full even to pick a few keys.
            self._spiller.release(keys)
        check(result, self._engines.culprit)
        return result

    def _report(self, frontier: KeySet, visited: int, new: int) -> StepReport:
        (name, reason), pieces = self._engines.choice, self._bounded.pieces
        memory = 4 * self._space.action.words * (visited + new)
        if pieces > 1:
            reason += f"; in {pieces:,} pieces to fit in memory, joined on the host"
            memory = min(memory, self._spiller.share)
        if name == "cpu":
            memory += self._engines.host_bytes
        else:
            from cayley_pallas.runtime.jax.devices import device_peak_bytes

            memory = device_peak_bytes()
        candidates = frontier.count * self._space.action.generators
        return StepReport(name, reason, candidates, visited, memory, pieces, self._checker.passed)

    def _move_to(self, position: Sequence[Span]) -> None:
        staying = {span.keys for span in position}
        self._left += [weakref.ref(span.keys) for span in self._spans if span.keys not in staying]
        self._spans = tuple(position)

    def _release(self) -> None:
        while self._left:
            if (keys := self._left.pop()()) is not None:
                self._spiller.release(keys)
