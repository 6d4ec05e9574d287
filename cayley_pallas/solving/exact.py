"""One exact search, which can stop at a limit and go on.

A bidirectional search is quickest while its layers fit in memory, and only it can exhaust a graph.
IDA* takes over from its last layers when those would not fit, or its heuristics promise more.
Either gives way to a distance table of the whole graph, once they have taken nearly half as long.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cayley_pallas.errors import CayleyPallasError, EntryOverflowError, InputError, check_choice
from cayley_pallas.graphs.checks import count_or_none
from cayley_pallas.graphs.joining import can_join, is_outside, may_join
from cayley_pallas.runtime import allowance, keeping
from cayley_pallas.runtime.allowance import TIME, LimitReached
from cayley_pallas.runtime.progress import Show
from cayley_pallas.runtime.resources import ENGINE_NAMES
from cayley_pallas.runtime.timing import Deadline, Stopwatch
from cayley_pallas.solving.arguments import UserBound
from cayley_pallas.solving.by_table import FIRST_LOOK, TableAccount, account_for
from cayley_pallas.solving.meeting import Meeting
from cayley_pallas.solving.query import Query
from cayley_pallas.terminal import counted

if TYPE_CHECKING:
    from cayley_pallas.solving.ida.by_keys import IdaStarByKeys
    from cayley_pallas.solving.ida.search import IdaStar

_CHEAP_WORDS = 1 << 23  # of keys. A meeting that ends within these has no need of anything else.
_FEW_ENTRIES, _FEW_LABELS = 1 << 12, 1 << 20  # of the generators, and of the states of a first look
_OVERFLOW = "the limit of 64 bits for the entries of a matrix"
_SHORT_STEP = 0.01  # seconds. Such a step is taken for as long as there is any time.


class SearchLimitError(CayleyPallasError):
    """A search reached a limit before it had found a path, or proved that there is none.

    Attributes:
        lower_bound: Every path has at least this many moves.
    """

    lower_bound, _limit = 0, ""


@dataclass(frozen=True)
class ExactOptions:
    """Checked options of `shortest_path`."""

    memory_limit: int
    max_states: int | None = None
    bounds: tuple[UserBound, ...] = ()
    engine: str = "auto"
    is_one_of_many: bool = False  # Then it turns to the heuristics sooner.


def checked_options(
    max_states: Any, memory_limit: Any, bounds: Any, engine: Any, is_sized: bool = False
) -> ExactOptions:
    """`is_sized`: another option says how large the search is to be, as `max_states` does."""
    check_choice("engine", engine, ENGINE_NAMES)
    limit = allowance.limit_in_bytes(memory_limit, is_sized or max_states is not None)
    max_states = count_or_none(max_states, "max_states", least=1)
    functions = tuple(bounds) if isinstance(bounds, Iterable) else (bounds,)
    if not all(map(callable, functions)):
        raise InputError(f"bounds must be functions of a batch of states; got {bounds!r:.60}")
    if functions and max_states:
        raise InputError("bounds mean nothing with max_states, which rules out IDA*")
    return ExactOptions(limit, max_states, tuple(map(UserBound, functions)), engine)


class ExactSearch:
    """`lower_bound` is what it has proved so far."""

    def __init__(self, query: Query, options: ExactOptions, set_status: Show) -> None:
        self._query, self._options, self._set_status = query, options, set_status
        self._ends, self.lower_bound = query.ends, 0
        self._meeting: Meeting | None = None
        self._is_joined: bool | None = None  # as far as the group tells
        self._is_on_ida = False
        # The length that a meeting might have reached, if it was left early; -1 rules that out.
        self._early_until = 0.0
        self._account: TableAccount | None = None
        self._ida_star: IdaStar | IdaStarByKeys | None = None

    @property
    def nbytes(self) -> int:
        """Without the tables, which are kept for later searches."""
        return self._meeting.nbytes if self._meeting else 0

    def meeting_at(self, length: int) -> Meeting | None:
        """The one that has found a path of this length, unless IDA* or a table did."""
        meeting = self._meeting
        return meeting if meeting and meeting.length == length else None

    def run(self, deadline: Deadline, max_length: int | None) -> list[int] | None:
        """A shortest path, or None if there is none. After a SearchLimitError it can run again."""
        query = self._query
        if query.is_reached_by(query.start[None])[0]:
            return []
        self.lower_bound = max(self.lower_bound, 1)
        try:
            path = self._search(deadline, max_length)
        except _NoPath:
            return None
        except LimitReached as limit:
            raise self._limit(str(limit)) from None
        query.replay(path)
        self.lower_bound = len(path)
        return path

    def _search(self, deadline: Deadline, max_length: int | None) -> list[int]:
        query, options = self._query, self._options
        is_free = options.engine in ("auto", "cpu") and not (options.max_states or options.bounds)
        found = (
            account_for(query.graph, query.start, self._ends)
            if is_free and self._ends is not None
            else None
        )
        self._account, self._clock = found[0] if found else None, Stopwatch()
        try:
            while True:
                with suppress(_TableIsDue):
                    return self._without_table(deadline, max_length)
                assert found
                if (path := self._by_table(*found, deadline, max_length)) is not None:
                    return path
        finally:
            self._charge()
            self._account = None

    def _without_table(self, deadline: Deadline, max_length: int | None) -> list[int]:
        self._seconds_until_table(0, deadline)
        while (path := self._meet(deadline, max_length)) is None:
            with allowance.holding(self.nbytes):
                if (path := self._by_ida_star(deadline, max_length)) is not None:
                    break
            # IDA* took over early, and has proved slow. A meeting has the other half.
            self._ida_star, self._is_on_ida, self._early_until = None, False, -1
            self._meeting = None
            keeping.forget(only_spare=True)
        return path

    def _charge(self) -> None:
        if self._account:
            self._account.spent += self._clock.read()[1]
            self._clock = Stopwatch()

    def _seconds_until_table(self, ahead: float, deadline: Deadline) -> float:
        """Raises _TableIsDue instead of giving 0."""
        self._charge()
        left = (
            self._account.seconds_until_due(ahead, deadline.seconds_left)
            if self._account
            else math.inf
        )
        if left <= 0:
            raise _TableIsDue
        return left

    def _by_table(
        self, account: TableAccount, start: np.ndarray, deadline: Deadline, max_length: int | None
    ) -> list[int] | None:
        """None if it proved too large or too slow."""

        def report_layer(size: int) -> None:
            self._report(f"distance table, layer of {size:,}")
            if deadline.has_passed:
                raise LimitReached(TIME)

        if not account.table:
            self._ida_star, self._is_on_ida, self._meeting = None, False, None
            account.build(report_layer)
        if not account.table:
            return None
        if (path := account.path_from(start)) is None:
            raise _NoPath
        self._check(len(path), max_length)
        return path

    def _new_meeting(self) -> Meeting:
        if self._ends is not None and not len(self._ends):
            raise _NoPath
        options = self._options
        return Meeting(self._query, self._ends, options.engine, options.memory_limit)

    def _meet(self, deadline: Deadline, max_length: int | None) -> list[int] | None:
        """None once IDA* has taken over."""
        limit = self._options.max_states
        while not self._is_on_ida:
            meeting = self._meeting = self._meeting or self._new_meeting()
            if meeting.length >= self.lower_bound and (path := meeting.path()) is not None:
                return path
            self._check(meeting.length + 1, max_length)
            if (ball := meeting.smaller_ball) is None:
                raise self._limit(_OVERFLOW)
            states = meeting.held + ball.rim_size * len(meeting.graph.generators)
            if limit is not None and states > limit:
                raise self._limit(f"max_states={limit:,}")
            seconds, nbytes = meeting.seconds_to_grow(ball), meeting.bytes_to_grow(ball)
            is_late = seconds >= max(deadline.seconds_left, _SHORT_STEP)
            is_full = nbytes > allowance.room()
            if deadline.has_passed or (is_late and limit is not None):
                raise self._limit(TIME)
            if limit is None and self._turns_away(meeting, states, is_late or is_full, deadline):
                continue
            self._seconds_until_table(seconds / 2, deadline)
            allowance.afford(nbytes)
            if not meeting.grow(ball):
                raise _NoPath
            self._set_status(f"length {meeting.length} | {meeting.held:,} states")
        return None

    def _turns_away(self, meeting: Meeting, states: int, must: bool, deadline: Deadline) -> bool:
        """Before a step to this many states: whether IDA*, or a new meeting, comes instead."""
        cheap = _CHEAP_WORDS // 128 if self._options.is_one_of_many else _CHEAP_WORDS
        if not must and states * meeting.forward.space.words <= cheap:
            return False
        options, most_states = self._options, meeting.states_within(allowance.room())
        with allowance.holding(self.nbytes):
            if self._ida_star is None:
                with allowance.share(0.5):
                    if self._drop_ends_outside_the_group():
                        return True
                from cayley_pallas.solving.ida.search import ida_star_after

                self._ida_star = ida_star_after(meeting, options.bounds, options.engine)
            # Only a meeting can find out that there is no path.
            may = self._is_joined is not None or self._ends is None or bool(options.bounds)
            may &= self._early_until >= 0
            if must or (may and self._ida_star.is_better_than_meeting(most_states)):
                in_time = min(most_states, meeting.states_in(deadline.seconds_left / 2))
                is_early = not (must or options.bounds)
                self._early_until = meeting.length_within(in_time) if is_early else 0
                self._ida_star.take_over()
                self._is_on_ida = True
        return self._is_on_ida

    def _drop_ends_outside_the_group(self) -> bool:
        graph, start, ends = self._query.graph, self._query.start, self._ends
        if ends is None:
            return False
        if len(ends) > 1 and not (kept := may_join(graph, start, ends)).all():
            self._ends, self._meeting = ends[kept], None
            return True
        self._is_joined = can_join(graph, start, ends[0])
        if self._is_joined is False and len(ends) == 1:
            raise _NoPath
        return False

    def _by_ida_star(self, deadline: Deadline, max_length: int | None) -> list[int] | None:
        """None if half of the time has not brought it past what a meeting can reach."""
        search, half = self._ida_star, deadline.share(0.5)
        assert search
        while search.path is None:
            self._check(search.length, max_length)
            if deadline.has_passed:
                raise self._limit(TIME)
            if (is_early := self.lower_bound <= self._early_until) and half.has_passed:
                return None
            until = half if is_early else deadline
            with allowance.holding(-self.nbytes):  # A table would take the meeting's place.
                seconds = self._seconds_until_table(FIRST_LOOK, deadline)
            try:
                search.search(
                    Deadline(seconds) if seconds < until.seconds_left else until, self._report
                )
            except EntryOverflowError:
                raise self._limit(_OVERFLOW) from None
        return search.path

    def _report(self, text: str) -> None:
        self._set_status(f"length {self.lower_bound} | {text}")

    def _check(self, lower_bound: int, max_length: int | None) -> None:
        self.lower_bound = max(self.lower_bound, lower_bound)
        if max_length is not None and self.lower_bound > max_length:
            raise self._limit(f"max_length={max_length}")

    def _limit(self, limit: str) -> SearchLimitError:
        error = SearchLimitError(
            f"the search reached {limit}; there is no path of up to "
            f"{counted(self.lower_bound - 1, 'move')}, but there may be a longer one"
        )
        error.lower_bound, error._limit = self.lower_bound, limit
        return error


def is_not_in_group(query: Query, element: np.ndarray) -> bool:
    """True proves it, for the query that asks for its word. A short word needs no chain."""
    generators = query.graph.generators
    if generators.size <= _FEW_ENTRIES:
        options = ExactOptions(allowance.room(), _FEW_LABELS // query.start.size)
        with suppress(SearchLimitError):
            return ExactSearch(query, options, lambda _: None).run(Deadline(None), None) is None
    return is_outside(query.graph, element)


class _NoPath(Exception):
    pass


class _TableIsDue(Exception):
    pass
