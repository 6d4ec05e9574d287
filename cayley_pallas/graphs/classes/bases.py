"""A search space for a Cayley graph on many points, whose keys hold only where a base has gone.

It is the keys by piece once more, with no symmetry: a field for each point of the base, which a
move looks up in a table. So every engine takes it as a `ClassAction`.

Checkpoints store these keys, with the array `points` in a container of the kind `base`. The
*origin* is the start with the least key. For each of those points, a field says where the origin's
label of that point now is, as the number of that position among those of its orbit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cayley_pallas.graphs import keys
from cayley_pallas.graphs.actions import ClassAction
from cayley_pallas.graphs.classes.coding import MOST_LABELS
from cayley_pallas.graphs.classes.space import Unfolding
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import WORD_BITS, Fields, PermutationPacking, word_count
from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.groups.limits import BaseEffort, TooLarge

if TYPE_CHECKING:
    from cayley_pallas.groups.short_base import ShortBase

LEAST_WORDS = 4  # of whole states. Look-ups are slower than shifts, so a base must halve them.
_MOST_LEVELS, _STEPS_FOR_A_WORD = 256, 2


@dataclass(frozen=True, eq=False)
class Origin:
    """A start in which each label that shows anything occurs once in its orbit.

    It depends only on the packing, so many graphs can share one.
    """

    packing: PermutationPacking
    state: np.ndarray

    @cached_property
    def colours(self) -> np.ndarray:
        return self.packing.colours_of(self.state)

    @cached_property
    def is_element(self) -> bool:
        shown = self.colours[self.packing.bits > 0]
        return len(np.unique(shown)) == len(shown) and len(self.state) <= MOST_LABELS

    @cached_property
    def by_orbit(self) -> np.ndarray:
        return np.argsort(self.packing.orbits, kind="stable")

    @cached_property
    def firsts(self) -> np.ndarray:
        """For each point, where its orbit begins in that order."""
        return self.packing.orbits[self.by_orbit].searchsorted(self.packing.orbits)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of each point in its orbit."""
        return np.argsort(self.by_orbit) - self.firsts

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.packing.orbits)[self.packing.orbits]


@dataclass(frozen=True, eq=False)
class BaseSpace(SearchSpace):
    """An *element* here is the row w for which a state is `origin.state[w]`."""

    packing: PermutationPacking  # of whole states
    origin: Origin
    chain: "ShortBase"  # of the places to which the moves take the points

    @cached_property
    def bits(self) -> np.ndarray:
        return np.frexp(self.origin.sizes[self.chain.base] - 1)[1].astype(np.int64)

    @cached_property
    def words(self) -> int:
        return word_count(self.bits)

    @cached_property
    def action(self) -> ClassAction:
        origin, base, nothing = self.origin, self.chain.base, np.zeros(0, np.int32)
        generators, degree = self.graph.generators.shape
        table = np.empty((generators + 1, degree), np.uint16)
        table[-1] = origin.ranks[origin.by_orbit]
        sources = (origin.firsts + origin.ranks)[self.graph.generators]
        table[np.arange(generators)[:, None], sources] = origin.ranks
        offsets = degree * np.arange(generators + 1)[:, None] + origin.firsts[base]
        arrays = np.broadcast_to(np.arange(len(base)), offsets.shape), offsets, self.bits
        more = origin.sizes[base], origin.firsts[base], *[nothing] * 4
        return ClassAction(
            *(self.words, generators, WORD_BITS - 1, table.ravel()),
            *(np.ascontiguousarray(array, np.int32) for array in (*arrays, *more)),
        )

    @property
    def origin_key(self) -> np.ndarray:
        """(words,), by Python's integers, which are quicker for just one."""
        packed, fields = 0, self.origin.ranks[self.chain.base].tolist()
        for field, bits in reversed([*zip(fields, self.bits.tolist(), strict=True)]):
            packed = packed << bits | field
        words = np.frombuffer(packed.to_bytes(4 * self.words, "little"), "<u4")
        return keys.hash_words(words[:, None])[:, 0]

    def has_keys_for(self, states: np.ndarray) -> np.ndarray:
        elements, exist = self.elements_of(self.keys_of(states))
        return np.asarray(exist & (self.origin.state[elements] == states).all(axis=1))

    def keys_of(self, states: np.ndarray) -> np.ndarray:
        return self.keys_with(self.packing.colours_of(states), self.origin.colours)

    def keys_with(self, rows: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Of rows of anything that moves with the points, and is `first` in the origin."""
        places = np.stack([(rows == first[point]).argmax(axis=1) for point in self.chain.base], 1)
        fields = np.minimum(self.origin.ranks[places], self.origin.sizes[self.chain.base] - 1)
        return keys.hash_words(Fields(self.bits).pack(fields))

    def states_of(self, some: np.ndarray) -> np.ndarray:
        return self.origin.state[self.elements_of(some)[0]]

    def elements_of(self, some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And which keys have one."""
        origin, base = self.origin, self.chain.base
        fields = Fields(self.bits).unpack(keys.unhash_words(some))
        places = origin.by_orbit[origin.firsts[base] + fields % origin.sizes[base]]
        elements, exist = self.chain.inverses_of(places)
        return elements, exist & (fields < origin.sizes[base]).all(axis=1)

    def unfoldings(self) -> Iterator[Unfolding]:
        values = self.origin.colours - self.packing.orbit_starts
        points = np.arange(len(values))
        yield Unfolding(lambda some: self.elements_of(some)[0], 1, points[None], values[None])


def may_have_base(space: SearchSpace) -> bool:
    return isinstance(space.packing, PermutationPacking) and space.words >= LEAST_WORDS


def most_within(graph: Graph, depth: int | None) -> int:
    """The states that a search to this depth expands, from one start."""
    return max(2, len(graph.generators)) ** min(64 if depth is None else max(0, depth - 1), 64)


def effort_for(space: SearchSpace, steps: int, states: float) -> BaseEffort:
    """A proof may take half the time that the long keys would, for up to so many states."""
    each = _STEPS_FOR_A_WORD * len(space.graph.generators) * space.words
    return BaseEffort(steps, each, int(min(states * each, 1 << 60)))


def base_space(
    space: SearchSpace, origin: Origin, effort: BaseEffort, base: np.ndarray | None = None
) -> BaseSpace | None:
    """None if its keys would not be much shorter, or if `base` is none. Raises TooHard."""
    if not origin.is_element:
        return None
    from cayley_pallas.groups.short_base import short_base

    moves, is_shown = space.graph.generators, origin.packing.bits > 0
    points = np.arange(len(is_shown), dtype=np.int32)
    places = np.empty(moves.shape, np.int32)
    places[np.arange(len(moves))[:, None], moves] = points
    places = places if is_shown.all() else np.where(is_shown, places, points)
    most = min(space.words // 2 * WORD_BITS // int(origin.packing.bits.max()), _MOST_LEVELS)
    try:
        chain = short_base(places, most if base is None else len(base), effort, base)
    except TooLarge:
        return None
    return BaseSpace(space.graph, origin.packing, origin, chain) if len(chain.base) else None
