"""`shorten`: peephole optimisation of a path, which needs no search between its ends.

Moves are merged, loops are cut, and stretches are replaced by shorter words from a table, in rounds
until little is gained. What has been learnt about a set of generators is kept for the next path.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from cayley_pallas.errors import EntryOverflowError, InputError
from cayley_pallas.graphs.checks import count_or_none
from cayley_pallas.graphs.graph import Graph, as_graph
from cayley_pallas.graphs.notation.paths import read_path
from cayley_pallas.runtime import allowance
from cayley_pallas.runtime.keeping import kept
from cayley_pallas.runtime.timing import Deadline, Stopwatch
from cayley_pallas.solving.ends import one_state
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.shortening.algebra import Algebra, algebra_of
from cayley_pallas.solving.shortening.merging import Merger
from cayley_pallas.solving.shortening.word_table import (
    between_elements,
    between_states,
    shortcut,
    unit_table,
)
from cayley_pallas.solving.tracing import check_replay

# In a `WordTable`'s units. By default a path of n moves may cost 1024 n^2, up to half a second.
_COST_FOR_A_SQUARE, _DEFAULT_COST, _MOST_COST = 2**10, 2**22, 2**26
_DEFAULT_RADIUS = 32
_WIDTH = 24  # The longest stretch to look up, unless the radius calls for more.
_SEGMENT_ENTRIES = 2**22
_SHAKES, _SHAKEN_MOVES = 3, 30_000  # Each takes as long as the rest, so long paths get fewer.
_JUMP_WORK, _JUMPS = 2**17, 2**22  # For one state, and for one path.
_LEAST_GAIN = 0.01  # Of a round, for there to be another.
_BYTES_FOR_A_UNIT, _SECONDS_FOR_A_UNIT = 64, 1e-7
_BYTES_FOR_A_MOVE, _PASSES = 200, 3


def shorten(
    graph: Graph | Any,
    path: Iterable[int | str],
    start: Any = None,
    *,
    radius: int | None = None,
) -> list[int]:
    """A path with the same effect and no more moves, as generator indices.

    Moves cancel and merge, also across moves that commute with them, and stretches give way to
    shorter words from a ball around the identity. Later calls reuse the ball.

    Args:
        path: Generators by index or by name, in a list or as text such as "a.b".
        start: A state. The result then need only lead from it to the same state, which allows
            more if labels repeat. Without it, the result is the same element of the group.
        radius: Of the ball. By default it grows with the path, to a few million elements.

    Raises:
        InputError: A ball of this radius would be too large.
        EntryOverflowError: Along the path, an entry of an integer matrix passes 64 bits, so
            that a shorter one cannot be checked against it.
    """
    graph = as_graph(graph)
    moves = read_path(graph, path)
    radius = count_or_none(radius, "radius")
    state = None if start is None else one_state(graph, start, "start")
    return shortener_of(graph).shortened(moves, state, radius)


def shortened_solution(
    query: Query, moves: list[int], radius: int | None, seconds: float | None = None
) -> list[int]:
    """For a path to the query's target. It ends at the first state that is near enough."""
    given = query.cut_short(moves) if query.wildcards else moves
    return query.cut_short(shortener_of(query.graph).shortened(given, query.start, radius, seconds))


class Shortener:
    """What it returns depends on the arguments alone, and not on how far the table has grown."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._table = unit_table(self.algebra)
        self.merger = Merger(self._table)
        self._jumps: dict[int, np.ndarray] = {}

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(jumps.nbytes for jumps in list(self._jumps.values()))

    def shortened(
        self,
        given: list[int],
        start: np.ndarray | None,
        radius: int | None,
        seconds: float | None = None,
    ) -> list[int]:
        """The time leaves out merging, and growing the table, which later paths need too."""
        state, is_element = self._own_state(start)
        allowance.afford(len(given) * _BYTES_FOR_A_MOVE)
        stopwatch = Stopwatch()
        moves = self.merger.merged(given)
        # After its deadline, a round still takes a few passes over the path.
        reserve = _PASSES * stopwatch.read()[1] * len(moves) / max(1, len(given))
        radius = self._grow(len(moves), radius)
        left = max(0, 0.8 * allowance.seconds_left() - reserve)
        deadline = Deadline(left if seconds is None else min(seconds, left))
        while moves and not deadline.has_passed:
            before = len(moves)
            if is_element and before <= radius + 1:
                moves = self._segment(moves, radius, before, 0, deadline)  # Gives a shortest.
                break
            jumps = self._prepared_jumps(0 if is_element else radius, before)
            found = between_states(self._table, jumps, state, moves, deadline)
            moves = shortcut(self._table, state, moves, found)
            moves, is_settled = self._by_segments(moves, radius, deadline)
            moves = self.merger.merged(moves)
            if before - len(moves) < _LEAST_GAIN * before or (is_settled and is_element):
                break
        if len(moves) < len(given):
            end = self.algebra.follow(state, given)
            with suppress(EntryOverflowError):  # Only the new path passes too large an entry.
                check_replay(bool((self.algebra.follow(state, moves) == end).all()))
                return moves
        return given

    def _own_state(self, start: np.ndarray | None) -> tuple[np.ndarray, bool]:
        """The start as the algebra takes it, and whether its states stand for elements."""
        identity = self.algebra.identity
        if start is None:
            return identity, True
        if self.algebra.modulo is not None:
            return start.reshape(len(start), -1), np.array_equal(start, identity)
        labels = np.sort(start)
        return labels.searchsorted(start), bool((labels[1:] != labels[:-1]).all())

    def _grow(self, length: int, asked: int | None) -> int:
        """Grows the table for a path of this length, and returns the radius to use."""
        most, wanted = _MOST_COST, asked
        if wanted is None:
            most, wanted = min(_DEFAULT_COST, _COST_FOR_A_SQUARE * length**2), _DEFAULT_RADIUS
        wanted = min(wanted, max(length - 1, 0))
        table = self._table
        while table.radius < wanted and not table.is_whole_group:
            if (cost := table.next_cost()) > most and asked is not None:
                raise InputError(
                    f"a ball of radius {asked} is too large; the most for this graph is "
                    f"{table.radius}, with {table.sizes[-1]:,} elements"
                )
            # Most of the time is left for using the table.
            has_time = cost * _SECONDS_FOR_A_UNIT <= allowance.seconds_left() / 2
            if cost > most or not (has_time and allowance.fits(cost * _BYTES_FOR_A_UNIT)):
                break
            table = table.grown()
            if table.radius > self._table.radius:  # Another thread may have got further.
                self._table = table
        return min(wanted, max(1, sum(cost <= most for cost in table.costs) - 1))

    def _prepared_jumps(self, radius: int, length: int) -> np.ndarray:
        """The elements to try from every state of a path."""
        most = min(_JUMP_WORK // self.algebra.work, _JUMPS // length, 128 * length)
        radius = min(radius, self._table.radius_holding(most))
        if radius not in self._jumps:
            self._jumps[radius] = self.algebra.prepared(self._table.elements(radius))
        return self._jumps[radius]

    def _by_segments(
        self, moves: list[int], radius: int, deadline: Deadline
    ) -> tuple[list[int], bool]:
        """Segments overlap by the longest stretch. Also says if there was only one."""
        width, entries = max(_WIDTH, 2 * radius), allowance.how_many(32, _SEGMENT_ENTRIES)
        width = min(width, max(4, entries // (5 * self.algebra.identity.size)))
        shakes = min(_SHAKES, len(moves) // 8, _SHAKEN_MOVES // max(len(moves), 1))
        result: list[int] = []
        for first in range(0, len(moves), 4 * width):
            segment = result[-width:] + moves[first : first + 4 * width]
            result[-width:] = self._segment(segment, radius, width, shakes, deadline)
        return result, len(moves) <= 4 * width

    def _segment(
        self, moves: list[int], radius: int, width: int, shakes: int, deadline: Deadline
    ) -> list[int]:
        """When no stretch can be made shorter, a shake may open the way.

        It rewrites random stretches at the same length, and reorders moves that commute.
        """
        table, identity, merger = self._table, self.algebra.identity, self.merger
        chance, in_vain = None, 0
        while moves and not deadline.has_passed:
            before = len(moves)
            found = between_elements(table, radius, moves, width)
            moves = shortcut(table, identity, moves, found)
            if len(moves) == before:
                if in_vain == shakes or before <= radius + 1:
                    break
                chance = chance or np.random.default_rng(0)
                luck = chance.random(len(found.worth)) * (found.ends - found.firsts - 1) ** 2
                found = found._replace(worth=luck * (found.worth == 0))
                moves = shortcut(table, identity, moves, found)
                moves = merger.shuffled(moves, chance.random(len(moves)).tolist())
            moves = merger.merged(moves)
            in_vain = in_vain + 1 if len(moves) == before else 0
        return moves


def shortener_of(graph: Graph) -> Shortener:
    """Graphs that differ only in their names or central states share one."""
    return _shortener(graph.generators, graph.modulo)


@kept(4, is_spare=True)
def _shortener(generators: np.ndarray, modulo: int | None) -> Shortener:
    return Shortener(algebra_of(generators, modulo))
