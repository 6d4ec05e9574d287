"""One attempt at a state: a portfolio of solvers, each for its share of the time.

An exact search goes first, and proves a lower bound even if it finds no path. Then beams, and
Minkwitz's method, which messages call solving "in stages", each get a short try. The exact search
goes on if their paths leave it some hope, and the better of the two takes the rest of the time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cayley_pallas.graphs.joining import may_join
from cayley_pallas.groups.limits import TooHard
from cayley_pallas.runtime import allowance
from cayley_pallas.runtime.allowance import LimitReached
from cayley_pallas.runtime.progress import Show
from cayley_pallas.runtime.timing import Deadline, import_as_compiling
from cayley_pallas.solving.beam.search import BeamOptions
from cayley_pallas.solving.exact import ExactOptions, ExactSearch, SearchLimitError
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.shortening.shortener import shortened_solution, shortener_of
from cayley_pallas.solving.tracing import check_replay
from cayley_pallas.terminal import counted

if TYPE_CHECKING:
    from cayley_pallas.solving.beam.race import Race

# Each takes this much of the time that is left to it.
_FIRST_EXACT_SHARE, _RACE_SHARE, _FIRST_STAGES_SHARE, _EXACT_SHARE = 0.1, 0.1, 0.1, 0.35
_GROUP_SHARE, _FIRST_BEAMS_SHARE = 0.7, 0.8
_LATEST_START, _SHARE_BEFORE_A_PROOF, _MOST_SHARE = 0.5, 0.4, 0.97
_SHORTENING_SHARE, _LEAST_SHORTENING = 0.25, 0.2  # of the whole time, and seconds; for each path
_SECONDS_FOR_A_BALL = 0.6  # That of shortening, which later calls use too.
_SECONDS_AFTER_AN_END = 5  # for the other methods, if an exact search without a limit gives up
_NEAR = 1.2  # Minkwitz's method will hardly beat a path this close to the lower bound.
_FEW_MOVES = 8  # A wider gap will not close in the time that is left.
_HOPEFUL = 2.5  # With a path this close to it, more of the exact search may find a shorter one.
_BEAMS_CATCH_UP, _BEAMS_MAY_CATCH_UP = 1.15, 2  # They gain more than the stages do from more time.
NO_PATH = "cannot be solved: no path leads from the start to the target"


@dataclass(frozen=True)
class Solution:
    """What `solve` has found.

    Attributes:
        path: Generator indices that take the state to the target, or None.
        note: How it was found, or why there is none.
        shortest: Whether it is proved that no path is shorter.
        lower_bound: Every path has at least this many moves. None if there is no path at all.
        moves: The path by name.
    """

    path: list[int] | None
    note: str
    shortest: bool = False
    lower_bound: int | None = 0
    moves: list[str] | None = None

    @property
    def found(self) -> bool:
        return self.path is not None

    def __str__(self) -> str:
        if self.path is None:
            return self.note
        return f"{counted(len(self.path), 'move')} ({self.note})"


@dataclass(frozen=True)
class SolveOptions:
    """Checked options."""

    seconds: float | None
    exact: ExactOptions
    may_run_over: bool = False  # until it has found a first path
    method: str = "auto"  # or only "exact", "beam" or "shorten"
    beam: BeamOptions = field(default_factory=BeamOptions)
    radius: int | None = None  # for shortening


class Portfolio:
    def __init__(self, query: Query, options: SolveOptions, set_status: Show) -> None:
        self._query, self._options, self._set_status = query, options, set_status
        self._deadline, self._may_run_over = Deadline(options.seconds), options.may_run_over
        self._cutoff = allowance.with_grace(options.seconds)
        self._path: list[int] | None = None
        self._search: ExactSearch | None = None
        self._note = self._failure = self._why_no_chain = ""
        self._race: Race | None = None
        self._ends, self._in_stages = query.targets, math.inf  # the length of its best path
        self._lower_bound: int | None = 0
        self._has_several = len(query.targets) > 1  # Beams and stages then aim at the nearest.

    def run(self, known: list[int] | None = None, undo: list[int] | None = None) -> Solution:
        """`known` is a shortened path from before, and `undo` the moves that made the state."""
        method, memory_limit = self._options.method, self._options.exact.memory_limit
        self._path, self._note = known, "nothing shorter was found"
        with allowance.limited(self._query.graph.generators, self._cutoff, memory_limit):
            if undo is not None and method != "beam":
                self._by_undoing(undo)
            offered = self._path
            if method == "exact":
                self._exactly(1)
            elif method == "beam":
                if self._has_several:
                    self._look_at_the_group()
                self._by_race(_RACE_SHARE, is_alone=True)
                self._by_widening(1)
                if self._path is None:
                    self._look_at_the_group()
            elif method == "auto":
                self._by_all_means()
            if self._race and self._race.path and not self._is_settled:
                self._offer(self._race.path, self._race.note)
        # A named search answers for itself. A path that was offered only bounds it.
        if method in ("exact", "beam") and self._path is offered and not self._is_settled:
            self._path = None
        return self._solution()

    def _by_all_means(self) -> None:
        self._exactly(_FIRST_EXACT_SHARE)
        if self._options.seconds is None:
            self._deadline = Deadline(_SECONDS_AFTER_AN_END)
        if not self._is_settled:
            self._look_at_the_group()
        self._by_race(_RACE_SHARE)
        if self._race and self._race.is_by_breakpoints and self._is_within(_HOPEFUL):
            self._by_widening(_RACE_SHARE)
        elif not self._is_near:
            self._by_minkwitz(_FIRST_STAGES_SHARE)
            self._by_race(_RACE_SHARE)
            if not self._do_beams_lead(_BEAMS_CATCH_UP) and self._do_beams_lead(
                _BEAMS_MAY_CATCH_UP
            ):
                self._by_widening(2 * _RACE_SHARE)
        if not self._is_near and (self._path is None or self._is_within(_HOPEFUL)):
            self._exactly(_EXACT_SHARE)
        if self._may_close:
            self._by_the_leader(_SHARE_BEFORE_A_PROOF)
            self._exactly(1)
        for method in self._by_the_leader, self._by_the_leader, self._exactly:
            if self._deadline.seconds_left > (1 - _MOST_SHARE) * (self._options.seconds or 0):
                method(_MOST_SHARE)
        if self._path is None and (self._may_run_over or self._options.seconds is None):
            self._race, self._deadline = None, Deadline(0)
            self._by_race(1, is_alone=True)

    def _by_the_leader(self, share: float) -> None:
        if self._deadline.has_passed:
            return
        if self._do_beams_lead(_BEAMS_CATCH_UP):
            self._by_widening(share)
        else:
            self._by_minkwitz(share)

    def _do_beams_lead(self, factor: float) -> bool:
        """If their path may be this much longer. One that ends in stages must be clearly better."""
        race = self._race
        if race is None or race.path is None:
            return self._in_stages == math.inf
        return len(race.path) <= self._in_stages * (
            1 / _BEAMS_CATCH_UP if race.needs_stages else factor
        )

    @contextmanager
    def _turn(self, share: float, is_exact: bool = False) -> Iterator[None]:
        """For one method. What it cannot do without may take this much of the time to the end."""
        held = self._search.nbytes if self._search else 0
        if is_exact:  # It counts its own, and leaves some room to the methods that follow.
            has_followers = self._options.method == "auto" and self._options.seconds is not None
            held = has_followers * min(self._options.exact.memory_limit // 8, allowance.AMPLE_BYTES)
        elif allowance.make_room(held):
            self._search, held = None, 0
        cutoff = Deadline(None) if self._may_run_over else self._cutoff.share(share)
        try:
            with allowance.until(cutoff), allowance.holding(held):
                yield
        except LimitReached as limit:
            self._failure = f"the search reached {limit}"

    def _offer(self, path: list[int] | None, note: str, is_short: bool = False) -> None:
        """Keeps a replayed path if, once it is shortened, it is the best so far."""
        if path is None:
            return
        if self._has_several:
            path = self._query.cut_short(path)
        if not is_short:
            path = self._shortened(path)
        self._may_run_over = False
        if self._path is None or len(path) < len(self._path):
            self._path, self._note = path, note

    def _shortened(self, path: list[int]) -> list[int]:
        limit, cutoff = self._options.seconds, self._cutoff
        seconds = None if limit is None else max(_SHORTENING_SHARE * limit, _LEAST_SHORTENING)
        if seconds and self._may_run_over:
            cutoff = Deadline(max(cutoff.seconds_left, seconds + _SECONDS_FOR_A_BALL))
        with suppress(LimitReached), allowance.until(cutoff):
            return shortened_solution(self._query, path, self._options.radius, seconds)
        return path

    @property
    def _is_settled(self) -> bool:
        bound, path = self._lower_bound, self._path
        return bound is None or (path is not None and len(path) <= bound)

    @property
    def _is_near(self) -> bool:
        return self._is_within(_NEAR)

    @property
    def _may_close(self) -> bool:
        """Whether the exact search may still find a path, or prove the one that there is."""
        gap = len(self._path or ()) - (self._lower_bound or 0)
        return self._path is None or (self._is_near and gap <= _FEW_MOVES)

    def _is_within(self, factor: float) -> bool:
        bound, path = self._lower_bound, self._path
        return bound is None or (path is not None and len(path) <= factor * bound)

    @property
    def _longest(self) -> int | None:
        """Of the paths that would be better."""
        return None if self._path is None else len(self._path) - 1

    def _by_undoing(self, scramble: list[int]) -> None:
        self._failure = "the scramble cannot be undone move by move"
        with self._turn(1):
            if (path := shortener_of(self._query.graph).merger.undone(scramble)) is not None:
                self._offer(self._query.cut_short(path), "the scramble, undone and shortened")

    def _exactly(self, share: float) -> None:
        if self._is_settled:
            return
        with self._turn(min(1, 1.25 * share), is_exact=True):
            if self._search is None:
                self._search = ExactSearch(self._query, self._options.exact, self._set_status)
            try:
                path = self._search.run(self._deadline.share(share), self._longest)
            except SearchLimitError as error:
                self._raise_bound(error.lower_bound)
                self._failure = str(error)
            else:
                self._lower_bound = None if path is None else len(path)
                self._offer(path, "exact search", is_short=True)

    def _raise_bound(self, bound: int) -> None:
        self._lower_bound = max(self._lower_bound or 0, bound)

    def _look_at_the_group(self) -> None:
        """Finds a state within reach for Minkwitz's method to end in, or that there is none."""
        query = self._query
        with self._turn(_GROUP_SHARE):
            candidates = query.targets if query.ends is None else query.ends
            self._ends = candidates[may_join(query.graph, query.start, candidates)]
            if self._has_several:
                self._ends = query.nearest(self._ends)
            if query.ends is not None and not len(self._ends):
                self._lower_bound = None

    @contextmanager
    def _racing(self, share: float) -> Iterator[Race | None]:
        """A turn for the beams, after which a better path is offered. None if it cannot begin."""
        before = self._race.path if self._race else None
        with self._turn(share):
            if self._race is None and not self._is_settled:
                import_as_compiling("cayley_pallas.solving.beam.race")
                from cayley_pallas.solving.beam.race import Race

                seed = int(1000 * (self._options.seconds or 0))  # Another limit tries other ways.
                query = self._query
                if self._has_several:
                    targets = query.targets if query.wildcards else self._ends
                    query = replace(query, targets=query.nearest(targets))
                self._race = Race(query, self._options.beam, seed, self._set_status)
        if (race := self._race) is None or self._is_settled:
            yield None
            return
        race.lower_bound = max(race.lower_bound, self._lower_bound or 0)
        race.in_stages = self._in_stages
        race.longest = math.inf if self._longest is None else self._longest
        with self._turn(share):
            yield race
            self._failure = race.note or self._failure
        if not self._has_several:
            self._raise_bound(race.lower_bound)
        if race.path is not before:
            self._offer(race.path, race.note, is_short=True)  # It is shortened at the end.

    def _by_race(self, share: float, is_alone: bool = False) -> None:
        if self._is_settled:
            return
        is_new, deadline = self._race is None, self._deadline.share(share)
        with self._racing(1 if is_alone else _FIRST_BEAMS_SHARE) as race:
            if race and is_new:
                race.start(deadline, self._deadline.share(_LATEST_START), is_alone)
            if race:
                race.choose(deadline)

    def _by_widening(self, share: float) -> None:
        if self._race is not None:
            deadline = self._deadline.share(share)
            with self._racing(1) as race:
                if race:
                    race.widen(deadline)

    def _by_minkwitz(self, share: float) -> None:
        if self._is_settled:
            return
        import_as_compiling("cayley_pallas.solving.minkwitz.solver")
        from cayley_pallas.solving.minkwitz.solver import minkwitz_path

        self._set_status("solving in stages")
        deadline = self._deadline.share(share)
        # Its table must be whole, which is worth a wait only if there is no path without it.
        with self._turn(1 if self._path is None else min(1, 1.5 * share)):
            try:
                for end in self._ends[:1]:
                    path = minkwitz_path(self._query.graph, self._query.start, end, deadline)
                    self._in_stages = min(self._in_stages, len(path) if path else math.inf)
                    if path is not None and len(path) <= _BEAMS_CATCH_UP * len(self._path or path):
                        self._offer(path, "in stages")
            except TooHard as error:
                self._why_no_chain = f"; it cannot solve in stages, as {error}"
            except LimitReached as limit:
                self._why_no_chain = f"; it cannot solve in stages within {limit}"

    def _solution(self) -> Solution:
        path, bound = self._path, self._lower_bound
        if path is None:
            failure = self._failure + self._why_no_chain
            return Solution(None, NO_PATH if bound is None else failure, lower_bound=bound)
        check_replay(bound is not None and bound <= len(path))
        moves = [self._query.graph.names[move] for move in path]
        if self._is_settled:
            return Solution(path, "shortest", True, len(path), moves)
        note = self._note + (f"; no path has fewer than {bound}" if bound else "")
        return Solution(path, note, False, bound, moves)
