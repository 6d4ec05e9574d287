"""A search space whose keys stand for classes of states.

A class's key holds the fields of its *canonical form*, which is the least of its members' images:
first by a 16-bit *digest*, which lets the CPU try many at once, and then by their words. Its top
bits count the images that tie for that place. That gives the size of the class without a pass of
its own. Where there are twins, each image is first brought to the normal form of its cycle type.

Checkpoints store these keys, with a container of the kind `symmetries`. Its `pieces` commute with
the generators: column p lists the points of p's piece, whose least is its *leader*. `points` and
`starts` say where each symmetry takes each point, and each start in the order of their keys. With
inversion, `reverser` conjugates an inverse. With cycle types, `twins` has each point's least twin.

1. A point *shows* the labels of its column of `pieces`. What the starts show on an orbit is
   numbered in lexicographic order. Each leader with more than one such number has it as a packed
   field. The words have room for those and for the bits of L - 1, where L is the number of
   symmetries, or twice that with inversion.
2. Each of those L makes an image. With twins, a field leads to the one that alone has its label in
   every start; if none does, a path ends in that label. Paths and cycles are ordered by length,
   then cycles first and paths by that label's orbit and number, and then by their sequence of
   `twins`, for a cycle at its least rotation. Along them, the points of each class of twins are
   taken in ascending order.
3. The least image is kept, by `keys.short_digest` and then by its words from word 0.
4. The top bits of the last word count the further images that equal it. The words are then hashed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cayley_pallas.errors import SelfCheckError
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.actions import ClassAction
from cayley_pallas.graphs.classes.coding import Coding
from cayley_pallas.graphs.classes.reduction import Reduction
from cayley_pallas.graphs.packing import WORD_BITS, Fields, PermutationPacking, word_count
from cayley_pallas.graphs.space import SearchSpace, SortedKeys
from cayley_pallas.groups.permutations import points_by_orbit
from cayley_pallas.groups.symmetries import Symmetries

if TYPE_CHECKING:
    from cayley_pallas.groups.cycle_types import CycleTypes

_ENTRIES_AT_ONCE = 1 << 17


class Unfolding(NamedTuple):
    """One stage on the way from the keys of classes to those of all their states."""

    labels_of: Callable[[np.ndarray], np.ndarray]  # keys -> `sides` states for each
    sides: int
    sources: np.ndarray  # Map m gives point p the value `values[m, state[sources[m, p]]]`.
    values: np.ndarray

    @property
    def images(self) -> int:
        """Of each key, among which many may be equal."""
        return self.sides * len(self.sources)

    def apply(self, some: np.ndarray, fields: Fields) -> np.ndarray:
        return keys.hash_words(
            fields.pack(_images(self.labels_of(some), self.sources, self.values))
        )


@dataclass(frozen=True, eq=False)
class ClassSpace(SearchSpace):
    packing: PermutationPacking  # of whole states
    reduction: Reduction

    @property
    def coding(self) -> Coding:
        return self.reduction.coding

    @cached_property
    def _tie_bits(self) -> int:
        return (self.reduction.lanes - 1).bit_length()

    @cached_property
    def words(self) -> int:
        return word_count(np.append(self.coding.bits, self._tie_bits))

    @property
    def _tie_shift(self) -> int:
        return WORD_BITS - max(1, self._tie_bits)

    @cached_property
    def _fields(self) -> Fields:
        return Fields(self.coding.bits)

    @cached_property
    def _symmetries(self) -> Symmetries:
        return self.reduction.group.acting_on(self.coding.starts)

    @cached_property
    def _sources(self) -> np.ndarray:
        return np.argsort(self._symmetries.points)

    @cached_property
    def _cycle_types(self) -> "CycleTypes | None":
        if not self.action.colours.size:
            return None
        from cayley_pallas.groups.cycle_types import CycleTypes

        return CycleTypes(self.action.colours, self.action.firsts, self.action.homes)

    @cached_property
    def action(self) -> ClassAction:
        coding, reduction, nothing = self.coding, self.reduction, np.zeros(0, np.int32)
        generators, inverse = self.graph.generators, [nothing, nothing]
        maps = [coding.field_maps(generators)]
        if reduction.reverser is not None:
            staying = np.broadcast_to(np.arange(generators.shape[1]), generators.shape)
            renamings = np.where(coding.homes < 0, 0, coding.starts[0, generators[:, coding.homes]])
            maps.append(coding.field_maps(staying, renamings))
        maps.append(coding.field_maps(self._sources, self._symmetries.labels))
        tables = [each.table for each in maps]
        firsts = np.cumsum([0, *map(len, tables)])
        if (reverser := reduction.reverser) is not None:
            places, back = reverser[coding.homes], np.argsort(coding.pieces)
            offsets = firsts[-1] + len(coding.leaders) * coding.turn_of[places]
            inverse = [coding.field_of[places], offsets]
            tables.append(coding.ranks[coding.starts[0, back[:, reverser[coding.leaders]]]].ravel())
        arrays = (
            np.concatenate([each.sources for each in maps]),
            np.concatenate(
                [each.offsets + first for each, first in zip(maps, firsts, strict=False)]
            ),
            *(coding.bits, coding.sizes, coding.firsts, *inverse),
            nothing if reduction.colours is None else reduction.colours,
            np.where(coding.homes < 0, -1, coding.field_of[coding.homes]),
        )
        return ClassAction(
            *(self.words, reduction.sides * len(generators), self._tie_shift),
            np.concatenate(tables).astype(np.uint16),
            *(np.ascontiguousarray(array, np.int32) for array in arrays),
        )

    def has_keys_for(self, states: np.ndarray) -> np.ndarray:
        return self.packing.fits(states) & self.coding.takes(self.packing.colours_of(states))

    def keys_of(self, states: np.ndarray) -> np.ndarray:
        return self.keys_of_labels(self.coding.labels_of(self.packing.colours_of(states)))

    def states_of(self, some: np.ndarray) -> np.ndarray:
        """The canonical forms."""
        return self.packing.states_in(self.coding.colour_of[self.labels_of(some)])

    def fields_of(self, some: np.ndarray) -> np.ndarray:
        return self._fields.unpack(keys.unhash_words(some))

    def labels_of(self, some: np.ndarray) -> np.ndarray:
        return self.coding.labels_in(self.fields_of(some))

    def keys_of_labels(self, labels: np.ndarray) -> np.ndarray:
        size = max(1, _ENTRIES_AT_ONCE // (self.reduction.lanes * len(self.coding.leaders)))
        packed = np.empty((self.words, len(labels)), np.uint32)
        for at in range(0, len(labels), size):
            packed[:, at : at + size] = self._least_images(labels[at : at + size])
        return keys.hash_words(packed)

    def _least_images(self, labels: np.ndarray) -> np.ndarray:
        coding, count = self.coding, len(labels)
        values, sources = coding.ranks[self._symmetries.labels], self._sources[:, coding.leaders]
        fields = _images(self._sides(labels), sources, values)
        if self._cycle_types:
            fields = self._cycle_types.normal_forms(fields)[0]
        packed = self._fields.pack(fields)
        packed = np.pad(packed, ((0, self.words - len(packed)), (0, 0)))
        packed, is_least = packed.reshape(self.words, count, -1), np.ones((count, 1), bool)
        for plane in keys.short_digest(packed), *packed:
            least = np.where(is_least, plane, ~np.uint32(0)).min(axis=1, keepdims=True)
            is_least = is_least & (plane == least)
        chosen = packed[:, np.arange(count), is_least.argmax(axis=1)]
        chosen[-1] |= (is_least.sum(axis=1) - 1).astype(np.uint32) << self._tie_shift
        return chosen

    def _sides(self, labels: np.ndarray) -> np.ndarray:
        """Each state, followed by its inverse if that is in its class."""
        if (reverser := self.reduction.reverser) is None:
            return labels
        both = np.hstack([labels, self.coding.inverses(labels, reverser)])
        return both.reshape(-1, labels.shape[1])

    def random_members(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """One of each state's listed images."""
        side, lane = (random.integers(n, size=len(labels)) for n in self._lanes_by_side)
        labels = self._sides(labels)[self.reduction.sides * np.arange(len(labels)) + side]
        moved = np.take_along_axis(labels, self._sources[lane], axis=1)
        return self._symmetries.labels[lane[:, None], moved]

    @property
    def _lanes_by_side(self) -> tuple[int, int]:
        return self.reduction.sides, len(self._sources)

    def ties_of(self, some: np.ndarray) -> np.ndarray:
        """How many of each class's listed images are its form."""
        return 1 + (keys.unhash_words(some)[-1] >> self._tie_shift) * (self.reduction.lanes > 1)

    def stabilisers_of(self, some: np.ndarray) -> Iterator[int]:
        """How many elements of the group keep each class's form."""
        factors = self.ties_of(some)[:, None]
        if self._cycle_types:
            factors = np.hstack([factors, self._cycle_types.normal_forms(self.fields_of(some))[1]])
        return map(math.prod, factors.tolist())

    def count_states(self, layer: SortedKeys) -> int:
        """A class has as many as the group has elements, over those that keep its form."""
        lanes, order = self.reduction.lanes, self.reduction.order
        if self._cycle_types:
            stabilisers = Counter[int]()
            for some in layer.chunks(max(1, 8 * _ENTRIES_AT_ONCE // len(self.coding.leaders))):
                stabilisers.update(self.stabilisers_of(some))
        else:
            divisors = [each for each in range(1, lanes + 1) if lanes % each == 0]
            found = layer.tally(self._tie_shift, tuple(each - 1 for each in divisors))
            stabilisers = Counter(dict(zip(divisors, found, strict=True)))
        if sum(stabilisers.values()) != layer.count or any(order % size for size in stabilisers):
            raise SelfCheckError(
                "the self-check failed on a layer: the size of some class does not divide the "
                "number of symmetries"
            )
        return sum(order // size * count for size, count in stabilisers.items())

    def unfoldings(self) -> Iterator[Unfolding]:
        """The first takes the keys of classes. Each gives ordinary keys, which the next takes."""
        coding, fields, firsts = self.coding, Fields(self.packing.bits), self.packing.orbit_starts
        values = np.empty_like(coding.ranks)
        values[coding.starts] = coding.colour_of[coding.starts] - firsts

        def of_classes(some: np.ndarray) -> np.ndarray:
            return self._sides(self.labels_of(some))

        def of_states(some: np.ndarray) -> np.ndarray:
            return fields.unpack(keys.unhash_words(some)) + firsts

        yield Unfolding(
            of_classes, self.reduction.sides, self._sources, values[self._symmetries.labels]
        )
        # Each twin in turn changes places with each one before it, or stays.
        for twins in points_by_orbit(self.action.colours) if self._cycle_types else ():
            for last in range(1, len(twins)):
                pairs = coding.leaders[twins[: last + 1]]
                sources = _swaps(pairs, len(firsts))
                renamings = _swaps(coding.starts[0, pairs], len(values))
                yield Unfolding(of_states, 1, sources, values[renamings])


def class_space(space: SearchSpace, reduction: Reduction) -> ClassSpace:
    assert isinstance(space.packing, PermutationPacking)
    return ClassSpace(space.graph, space.packing, reduction)


def colours_in(space: SearchSpace, some: np.ndarray) -> np.ndarray:
    """Of the states with these keys."""
    assert isinstance(space.packing, PermutationPacking)
    return space.packing.colours_of(space.states_of(some))


def _swaps(items: np.ndarray, degree: int) -> np.ndarray:
    """Of each item with the last."""
    swaps, each = np.tile(np.arange(degree), (len(items), 1)), np.arange(len(items))
    swaps[each, items], swaps[each, items[-1]] = items[-1], items
    return swaps


def _images(labels: np.ndarray, sources: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Every map's `values[m][state[sources[m]]]` for the first state, then for the second..."""
    places = labels.take(sources, axis=1)
    places += values.shape[1] * np.arange(len(values))[:, None]
    return values.take(places).reshape(-1, sources.shape[1])
