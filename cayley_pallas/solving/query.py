"""What a solver is asked for: a path from a start to one of some targets, or to near one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cayley_pallas.graphs.graph import Graph, apply_generator
from cayley_pallas.graphs.joining import same_colours
from cayley_pallas.groups.permutations import points_by_orbit, position_orbits
from cayley_pallas.runtime.allowance import how_many, in_time, seconds_left
from cayley_pallas.runtime.timing import Deadline
from cayley_pallas.solving.tracing import check_replay

_MOST_ENTRIES = 1 << 23  # of the states near the targets, for them to be listed
_BYTES_FOR_AN_ENTRY = 24


@dataclass(frozen=True, eq=False)
class Query:
    """A state counts as a target if it differs from one in at most `wildcards` positions."""

    graph: Graph
    start: np.ndarray
    targets: np.ndarray  # a batch
    wildcards: int = 0

    @cached_property
    def ends(self) -> np.ndarray | None:
        """Every state that counts and that the start may reach. None if there are too many."""
        if self.wildcards:
            return _near(self.graph, self.start, self.targets, self.wildcards)
        return self.targets[same_colours(self.graph, self.start, self.targets)]

    def is_reached_by(self, states: np.ndarray) -> np.ndarray:
        reached = np.zeros(len(states), bool)
        for target in self.targets:
            reached |= _wrong(target, states) <= self.wildcards
        return reached

    def replay(self, path: list[int]) -> None:
        """Raises unless it ends in a state that counts."""
        check_replay(self.is_reached_by(self.graph.apply_path(self.start[None], path))[0])

    def cut_short(self, path: list[int]) -> list[int]:
        """Replays a path, up to the first state that counts."""
        state, targets = self.start[None], self.targets

        def counts() -> bool:
            if len(targets) == 1:
                return int(np.count_nonzero(state != targets)) <= self.wildcards
            return bool(_wrong(state, targets).min() <= self.wildcards)

        for done, move in enumerate(in_time(path)):
            if counts():
                return path[:done]
            state = apply_generator(self.graph, move, state)
        check_replay(counts())
        return path

    def nearest(self, states: np.ndarray) -> np.ndarray:
        """Of a batch, the one that differs least from the start, as a batch."""
        return states[_wrong(self.start, states).argsort(kind="stable")[:1]]


def _wrong(state: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (state != others).reshape(len(others), state.size).sum(axis=1)


def _near(
    graph: Graph, start: np.ndarray, targets: np.ndarray, wildcards: int
) -> np.ndarray | None:
    """All ways to put the start's labels within their orbits with so few of them wrong."""
    if graph.modulo is not None or wildcards >= len(start):
        return None
    most = how_many(_BYTES_FOR_AN_ENTRY, _MOST_ENTRIES)
    colours, numbers = np.unique(np.concatenate([start[None], targets]), return_inverse=True)
    numbers = numbers.reshape(-1, len(start)).astype(np.min_scalar_type(len(colours)))
    deadline = Deadline(seconds_left() / 2)
    states, wrong = numbers[1:], np.zeros(len(targets), np.int64)
    for orbit in points_by_orbit(position_orbits(graph.generators)):
        if len(states) * len(colours) > most:
            return None
        # How many more of each colour the orbit needs than it has.
        lacking = np.tile(np.bincount(numbers[0, orbit], minlength=len(colours)), (len(states), 1))
        np.subtract.at(lacking, (np.arange(len(states))[:, None], states[:, orbit]), 1)
        lacking, choices = lacking.astype(np.int32), np.unique(numbers[0, orbit])
        for point in orbit:
            if deadline.has_passed:
                return None
            # A change supplies at most one colour that is lacking.
            spare = wildcards - wrong - np.maximum(lacking, 0).sum(axis=1)
            frees = lacking[np.arange(len(states)), states[:, point]] >= 0
            costs = frees[:, None].astype(np.int8) + (lacking[:, choices] <= 0)
            rows, picks = np.nonzero((costs <= spare[:, None]) & (choices != states[:, [point]]))
            if (len(states) + len(rows)) * max(len(start), len(colours)) > most:
                return None
            changed, now_lacking = states[rows], lacking[rows]
            now_lacking[np.arange(len(rows)), changed[:, point]] += 1
            now_lacking[np.arange(len(rows)), choices[picks]] -= 1
            changed[:, point] = choices[picks]
            states, lacking = (
                np.concatenate([states, changed]),
                np.concatenate([lacking, now_lacking]),
            )
            wrong = np.concatenate([wrong, wrong[rows] + 1])
        is_whole = ~lacking.any(axis=1)
        states, wrong = states[is_whole], wrong[is_whole]
    return colours[states]
