"""Bidirectional search: balls around a start and around its goal grow until they meet."""

from collections.abc import Iterator

import numpy as np

from cayley_pallas.errors import EntryOverflowError
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.inverses import has_inverses, inverse_indices
from cayley_pallas.graphs.space import search_space
from cayley_pallas.runtime.allowance import afford, how_many
from cayley_pallas.runtime.timing import Stopwatch
from cayley_pallas.solving.ball import GrowingBall
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.tracing import afford_steps

_ENTRIES_AT_ONCE = 1 << 20


class Meeting:
    """No path is shorter than `length`, so one of that length joins the two rims.

    `ends` are those of the query, or some of them. There is no search backwards without them, or
    if a matrix has no inverse. They have the colours of the start, and so the same packing.
    """

    def __init__(self, query: Query, ends: np.ndarray | None, engine: str, memory: int) -> None:
        self.query, self.ends = query, ends
        self.graph = graph = query.graph
        afford_steps(graph)
        space = search_space(graph, query.start[None])
        self.forward = GrowingBall(space, query.start[None], engine, memory)
        self.backward, self._far = None, None
        if ends is not None and has_inverses(graph):
            backwards = space if graph.inverse_closed else space.inverted()
            self.backward = GrowingBall(backwards, ends, engine, memory)
        elif ends is not None:
            self._far = keys.sorted_unique(space.keys_of(ends))
        self.balls = [ball for ball in (self.forward, self.backward) if ball]
        self.held = 1 + (1 if ends is None else len(ends))
        self._seconds_for_a_state = 0.0

    @property
    def length(self) -> int:
        return sum(ball.radius for ball in self.balls)

    @property
    def nbytes(self) -> int:
        return sum(ball.nbytes for ball in self.balls)

    @property
    def smaller_ball(self) -> GrowingBall | None:
        """None once the entries of a matrix would leave 64 bits on either."""
        growing = (ball for ball in self.balls if ball.can_grow)
        return min(growing, key=lambda ball: ball.rim_size, default=None)

    def length_within(self, most_states: float) -> float:
        """How far so many states may go. Growth often slows, so this allows a quarter more."""
        return self.length + 1.25 * sum(ball.layers_within(most_states) for ball in self.balls)

    def seconds_to_grow(self, ball: GrowingBall) -> float:
        """At most, as a larger step may be slower for each state."""
        return 2 * self._seconds_for_a_state * ball.rim_size

    def bytes_to_grow(self, ball: GrowingBall) -> int:
        """With what it holds. A step needs room for its neighbours, and for its result."""
        return self.nbytes + 2 * ball.rim.nbytes * len(self.graph.generators)

    def states_within(self, nbytes: int) -> int:
        return nbytes // (12 * self.forward.space.words)

    def states_in(self, seconds: float) -> float:
        """About how many a layer may have, for both sides to reach it in this time."""
        return seconds * self.forward.growth / max(4 * self._seconds_for_a_state, 1e-9)

    def grow(self, ball: GrowingBall) -> bool:
        """False proves that there is no path."""
        stopwatch, before = Stopwatch(), ball.rim_size
        try:
            if not ball.grow():
                return False
        except EntryOverflowError:
            ball.stop_at(ball.radius)
            return True
        self.held += ball.rim_size
        self._seconds_for_a_state = stopwatch.read()[1] / before
        return True

    def path(self) -> list[int] | None:
        """One of `length` moves."""
        near = self.forward.rim
        if (index := self.first_arrival(near)) is None:
            return None
        return self.forward.path_to(near[:, index]) + self.path_from(near[:, index])

    def first_arrival(self, some: np.ndarray) -> int | None:
        """The index of the first of some ascending keys that is in the last layer backwards."""
        return next((int(found[0]) for found in self._arrived(some) if found.size), None)

    def arrivals(self) -> np.ndarray:
        """Every key in which the two rims meet."""
        return self.forward.rim[:, np.concatenate(list(self._arrived(self.forward.rim)))]

    def _arrived(self, some: np.ndarray) -> Iterator[np.ndarray]:
        far = self.backward.rim if self.backward else self._far
        if far is None:
            size = how_many(32 * self.query.start.size, _ENTRIES_AT_ONCE // self.query.start.size)
            for first in range(0, some.shape[1], size):
                afford()
                states = self.forward.space.states_of(some[:, first : first + size])
                yield first + np.flatnonzero(self.query.is_reached_by(states))
            return
        small, large = sorted((some, far), key=np.size)
        # Both ascend, so this reads memory in order. Few keys share their first word.
        small = small[:, large[0].take(large[0].searchsorted(small[0]), mode="clip") == small[0]]
        yield keys.find(some, small[:, keys.find(large, small) >= 0])

    def have_arrived(self, states: np.ndarray) -> np.ndarray:
        """Which of these states are in the last layer backwards."""
        if self.backward is None:
            return self.query.is_reached_by(states)
        return keys.find(self.backward.rim, self.forward.space.keys_of(states)) >= 0

    def path_from(self, key: np.ndarray) -> list[int]:
        """From a key that has arrived, to the goal."""
        path = self.backward.path_to(key)[::-1] if self.backward else []
        if self.graph.inverse_closed:
            return np.array(inverse_indices(self.graph))[path].tolist()
        return path
