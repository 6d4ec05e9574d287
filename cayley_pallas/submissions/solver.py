"""Solves the puzzles of a submission, all with one set of options, and replays their paths.

Each attempt gets a fingerprint, by which a later run knows that it has been made.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

import numpy as np

from cayley_pallas.errors import EntryOverflowError
from cayley_pallas.files.records import graph_fingerprint
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.graph import Graph, apply_generator
from cayley_pallas.graphs.notation.labels import ONE_BASED, looks_one_based
from cayley_pallas.graphs.notation.reading import in_numbers
from cayley_pallas.runtime.allowance import LimitReached, limited, with_grace
from cayley_pallas.runtime.progress import status_line
from cayley_pallas.solving.attempt import NO_PATH, Portfolio, Solution, SolveOptions
from cayley_pallas.solving.ends import one_state, read_ends
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.shortening.shortener import shortened_solution
from cayley_pallas.terminal import counted

# The state after a move, or None if there is no move of that name.
MoveByName = Callable[[np.ndarray, str], np.ndarray | None]
# Fingerprints are stored, so their spelling is a format. These stand for a setting left out.
_UNSET = {"beam_width": 1000, "max_steps": 1000, "history": 4, "ball": None, "max_states": None}


@dataclass(frozen=True, eq=False)
class Scramble:
    """A state to solve. With `move_by_name` it can be replayed without building a large graph."""

    get_graph: Callable[[], Graph]
    start: np.ndarray
    target: np.ndarray
    wildcards: int = 0
    move_by_name: MoveByName | None = None
    other_targets: Sequence[np.ndarray] = ()  # Any will do for a search, but none for a submission.

    @property
    def graph(self) -> Graph:
        return self.get_graph()

    @property
    def query(self) -> Query:
        return Query(
            self.graph, self.start, np.stack([self.target, *self.other_targets]), self.wildcards
        )

    def indices(self, moves: list[str]) -> list[int]:
        """Of moves that have no `flaw`."""
        return list(map(self.graph.index_of.__getitem__, moves))

    def _move_in_graph(self, state: np.ndarray, move: str) -> np.ndarray | None:
        index = (graph := self.graph).index_of.get(move)
        return None if index is None else apply_generator(graph, index, state[None])[0]

    def flaw(self, moves: list[str]) -> str | None:
        """Why these moves do not solve it, or None if they do."""
        state, moved = self.start, self.move_by_name or self._move_in_graph
        for number, move in enumerate(moves, 1):
            try:
                after = moved(state, move)
            except EntryOverflowError as error:
                return str(error)
            if after is None:
                return f"move {number}, {move!r:.40}, is not a move of this puzzle"
            state = after
        wrong = int((state != self.target).sum())
        if wrong <= self.wildcards:
            return None
        allowed = f", and only {self.wildcards} may be" if self.wildcards else ""
        return f"the path leaves {counted(wrong, 'position')} wrong{allowed}{self.hint()}"

    def hint(self) -> str:
        """An ending for the message that there is no path."""
        pairs = {"state": (self.start, self.target), "target": (self.target, self.start)}
        odd = [name for name, pair in pairs.items() if looks_one_based(*pair)]
        return f"; the {odd[0]} {ONE_BASED}" if odd and self.graph.modulo is None else ""


def shaped_ends(
    graph: Graph, start: object, target: object, names: tuple[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Checks a state and its target, which is the central state if it is None."""
    return read_ends(graph, start, target, names, _shaped_state)


def _shaped_state(graph: Graph, labels: object, name: str) -> np.ndarray:
    """A matrix may be written out row by row, and a file's cell may be one word of letters."""
    state = checks.integer_array(in_numbers(graph, labels, name), name)
    if state.shape in ((graph.central_state.size,), (1, *graph.central_state.shape)):
        state = state.reshape(graph.central_state.shape)
    return one_state(graph, state, name)


class Solver:
    """`settings` are the options as the user gave them, and `inverses` that of the graphs."""

    def __init__(
        self, options: SolveOptions, settings: Mapping[str, object], inverses: bool | None = None
    ) -> None:
        self.options, self._inverses = options, inverses
        # Left out, these two are chosen as the search goes, which is not the same as a number.
        fixed = {n: [_UNSET[n]] for n in ("beam_width", "history") if settings.get(n) == _UNSET[n]}
        self._settings = sorted({**_UNSET, **settings, **fixed}.items())
        self._last: tuple[Graph, str] | None = None

    def search_fingerprint(self, scramble: Scramble, is_solved: bool) -> str:
        """The same for two searches with the same task, settings and success."""
        if self._last is None or self._last[0] is not scramble.graph:  # It may take a second.
            self._last = scramble.graph, graph_fingerprint(scramble.graph)
        states = scramble.start.tolist(), scramble.target.tolist(), scramble.wildcards
        return _digest(repr((self._last[1], states, self._settings)) + "unsolved" * (not is_solved))

    def shortening_fingerprint(self, key: str, scramble: Scramble, moves: list[str]) -> str:
        """Marks a path as shortened. It leaves out the graph, which may be slow to build."""
        facts = "shortened", key, scramble.wildcards, self._inverses, self.options.radius, moves
        return _digest(repr(facts))

    def solve(
        self,
        scramble: Scramble,
        known: list[int] | None = None,
        undo: list[int] | None = None,
        seconds: float | None = None,
    ) -> Solution:
        """`known` is a shortened path, and `undo` the moves that made the state.

        `seconds` is a strict limit in place of the usual one.
        """
        options = self.options
        if seconds is not None:
            options = replace(options, seconds=seconds, may_run_over=False)
        if not scramble.wildcards and (hint := scramble.hint()):
            return Solution(None, NO_PATH + hint, lower_bound=None)
        with status_line(None, scramble.graph.title) as set_status:
            solution = Portfolio(scramble.query, options, set_status).run(known, undo)
        if solution.shortest and solution.path == known:
            return replace(solution, note="no path is shorter")
        return solution

    def shortened(self, scramble: Scramble, path: list[int]) -> list[int]:
        with suppress(LimitReached), self.beforehand(scramble.graph):
            return shortened_solution(scramble.query, path, self.options.radius)
        return path

    def beforehand(self, graph: Graph) -> AbstractContextManager[None]:
        """The limits for what comes before an attempt."""
        options = self.options
        seconds = None if options.may_run_over or options.seconds is None else options.seconds / 12
        return limited(graph.generators, with_grace(seconds), options.exact.memory_limit)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
