"""A graph as a group acts on it, which is all that choosing a bitmap's layout depends on.

A state is taken as a *placement*: the position of each of some distinguishable *labels*. A
generator moves the positions, and a *renaming* permutes the labels. These are a left and a right
action, so they commute, and a generator takes each coset of a group of renamings to another.

In a Cayley graph, where only the identity fixes the start, every point is a label and every
element a renaming. One more column says which start's orbit a placement is in. In a Schreier coset
graph the labels are the colours that occur once, and further columns hold the repeated colours.
"""

import math
from dataclasses import dataclass

import numpy as np

from cayley_pallas.errors import NoBitmapError
from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.groups.backtrack import Backtrack
from cayley_pallas.groups.bsgs import BSGS, indices
from cayley_pallas.groups.cosets import PlacementMoves
from cayley_pallas.groups.limits import MOST_STEPS, TooHard, TooLarge
from cayley_pallas.groups.permutations import agree_on_orbits, position_orbits
from cayley_pallas.groups.schreier_sims import schreier_sims
from cayley_pallas.methods.bitmap.points import NoWordsMove, Points, points_of

MOST_STATES = 1 << 50
_MOST_ORBITS = 1024
_SAMPLES = 24  # random elements, which generate a subgroup all but surely
_ENTRIES_AT_ONCE = 1 << 18
_NOT_FREE = "it is a coset graph in which fewer than two moving labels occur just once"
_TOO_MANY = "it has more than 10^15 states"
TOO_HARD = "the stabiliser chain of its group is too large to build"


@dataclass(frozen=True, eq=False)
class Frame:
    points: Points
    moves: PlacementMoves
    renamings: BSGS  # If the graph is bipartite, only those that keep its sides.
    states: int  # For a coset graph it might be too many.
    origins: np.ndarray  # (orbits, points) the colours of one start in each orbit
    labels: np.ndarray  # where each label is in an origin
    elements: Backtrack | None  # if states are elements

    @property
    def width(self) -> int:
        return len(self.labels) + self.moves.colours.shape[1]

    @property
    def is_bipartite(self) -> bool:
        """False may also mean a coset graph, whose sides only its blocks tell."""
        return self.elements is not None and self.renamings.order < self.elements.group.order

    @property
    def at_once(self) -> int:
        """How many states to convert in one call."""
        return max(1, _ENTRIES_AT_ONCE // self.width)

    def placements_of(self, some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The placements of (words, count) keys, and which have one. Not all are reachable."""
        colours = self.points.colours_of(some)
        placements = np.zeros((len(colours), self.width), np.int32)
        valid = np.zeros(len(colours), bool)
        if self.elements is None:
            return self._with_repeats(colours, placements)
        for orbit, origin in enumerate(self.origins):
            if (pending := np.flatnonzero(~valid)).size:
                placements[pending, :-1], valid[pending] = self.elements.match(
                    colours[pending], origin
                )
                placements[pending, -1] = orbit
        return placements, valid

    def placements_of_origins(self) -> np.ndarray:
        if self.elements is None:
            return self._with_repeats(self.origins, np.zeros((1, self.width), np.int32))[0]
        return indices([[*self.labels, orbit] for orbit in range(len(self.origins))])

    def recorded_labels(self) -> np.ndarray:
        """Those whose places `keys_of` needs."""
        return np.flatnonzero((self.origins[:, self.labels] != self.points.blank).any(axis=0))

    def keys_of(self, labels: np.ndarray, places: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """The keys of placements, given as the places of those labels and the columns after."""
        colours = self.origins[:, self.labels[labels]]
        if self.elements is None:
            return self.points.keys_of(colours[0], places, rest)
        if len(colours) == 1:
            return self.points.keys_of(colours[0], places, rest[:, :0])
        groups = [np.flatnonzero(rest[:, 0] == orbit) for orbit in np.unique(rest)]
        found = [
            self.points.keys_of(colours[rest[g[0], 0]], places[g], rest[g, :0]) for g in groups
        ]
        return np.hstack(found)[:, np.argsort(np.concatenate(groups))]

    def _with_repeats(
        self, colours: np.ndarray, placements: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        orbits, rest = position_orbits(self.points.generators), placements[:, len(self.labels) :]
        rest[:], valid = colours, np.ones(len(colours), bool)
        for label, point in enumerate(self.labels):
            here = (colours == self.origins[0, point]) & (orbits == orbits[point])
            placements[:, label], rest[here] = here.argmax(axis=1), -1
            valid &= here.sum(axis=1) == 1
        return placements, valid


def whole_frame(space: SearchSpace, starts: np.ndarray) -> Frame:
    """`frame_of`, with all the effort that there is. Raises NoBitmapError."""
    try:
        return frame_of(space, starts, MOST_STEPS)
    except TooHard:
        raise NoBitmapError(TOO_HARD) from None


def frame_of(space: SearchSpace, starts: np.ndarray, most_steps: int) -> Frame:
    """`starts` are sorted keys.

    Raises:
        NoBitmapError: The graph has no frame.
        TooHard: It would take more than `most_steps` steps of group theory to tell.
    """
    points = points_of(space, starts)
    first, orbits = points.colours_of(starts[:, :1])[0], position_orbits(points.generators)
    _, kinds, counts = np.unique(orbits << 32 | first, return_inverse=True, return_counts=True)
    moving = np.bincount(orbits)[orbits] > 1
    once = np.flatnonzero((counts[kinds] == 1) & moving)
    may_be_cosets = points.blank is None and 2 <= len(once) < np.count_nonzero(moving)
    try:
        group = schreier_sims(
            points.generators, math.inf if may_be_cosets else MOST_STATES, most_steps
        )
    except TooLarge:
        free = points.blank is not None or len(once) == np.count_nonzero(moving)
        raise (NoBitmapError(_TOO_MANY) if free else NoWordsMove(_NOT_FREE)) from None
    matcher, places = Backtrack(group), indices(np.argsort(points.generators))
    if not matcher.is_free(first, most_steps):
        if not may_be_cosets:
            raise NoWordsMove(_NOT_FREE)
        origins = _origins(points, matcher, starts, most_steps, 1)
        blurred = first.copy()
        blurred[once] = -1
        even = Backtrack(_even_words(points.generators, group, most_steps))
        renamings = once.searchsorted(
            even.stabiliser_samples(blurred, _SAMPLES, most_steps)[:, once]
        )
        keeping = schreier_sims(
            matcher.stabiliser_samples(first, _SAMPLES, most_steps), math.inf, most_steps
        )
        if (states := group.order // keeping.order) > MOST_STATES:
            raise NoBitmapError(_TOO_MANY)
        moves = PlacementMoves(places, indices(points.generators))
        return Frame(points, moves, schreier_sims(renamings), states, origins, once, None)
    if group.order > MOST_STATES:
        raise NoBitmapError(_TOO_MANY)
    origins = _origins(points, matcher, starts, most_steps, _MOST_ORBITS)
    moves = PlacementMoves(places, np.zeros((len(places), 1), np.int32))
    even_words, states = _even_words(points.generators, group, most_steps), group.order
    return Frame(
        points, moves, even_words, states * len(origins), origins, np.arange(len(first)), matcher
    )


def _origins(
    points: Points, matcher: Backtrack, starts: np.ndarray, most_steps: int, most: int
) -> np.ndarray:
    """The colours of the first start in each orbit."""
    origins: list[np.ndarray] = []
    size = max(1, _ENTRIES_AT_ONCE // points.generators.shape[1])

    def unlike(some: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """A backtrack search would be slow to see that the numbers of a colour differ."""
        is_alike = agree_on_orbits(points.generators, origin, some)
        steps = most_steps + 4 * len(some) * matcher.group.row_to.size
        is_alike[is_alike] = matcher.match(some[is_alike], origin, steps)[1]
        return some[~is_alike]

    for at in range(0, starts.shape[1], size):
        pending = points.colours_of(starts[:, at : at + size])
        for origin in origins:
            pending = unlike(pending, origin)
        while len(pending):
            if len(origins) == most:
                raise NoBitmapError(
                    f"its start states lie in more than {most:,} orbits"
                    if most > 1
                    else "it is a coset graph, and its start states cannot all reach each other"
                )
            if origins and not matcher.is_free(pending[0], most_steps):
                raise NoBitmapError(
                    "some of its start states are kept by moves that others are not"
                )
            origins.append(pending[0])
            pending = unlike(pending[1:], pending[0])
    return indices(origins)


def _even_words(generators: np.ndarray, group: BSGS, most_steps: int) -> BSGS:
    """The products of an even number of generators: half of the group, or all of it."""
    swapping = np.hstack([np.tile([1, 0], (len(generators), 1)), generators + 2])
    try:
        with_sides = schreier_sims(swapping, min(group.order, 1 << 1000) * 1.5, most_steps)
    except (TooLarge, TooHard):
        return group
    return schreier_sims(
        with_sides.stabiliser(1).strong_generators[:, 2:] - 2, math.inf, most_steps
    )
