"""The search space: the states of one search, and the one way between them and their keys.

Engines, files and memory deal in keys. Growth, limits and totals are in states. A key stands for
one state, or in a `ClassSpace` for a class of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np

from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.actions import (
    Action,
    GatherAction,
    PermutationAction,
    matrix_action,
    permutation_action,
)
from cayley_pallas.graphs.fields.row_vectors import check_side
from cayley_pallas.graphs.graph import Graph, apply_generator
from cayley_pallas.graphs.inverses import steps_to_undo
from cayley_pallas.graphs.notation.reading import checked_states
from cayley_pallas.graphs.packing import WORD_BITS, MatrixPacking, Packing, derive_packing

_Apply = Callable[[np.ndarray], np.ndarray]
_CHUNK_WORDS = 2**18  # What one chunk of keys may grow to.
MOST_LISTED_STATES = 10**9  # of a layer that is held as its classes


def too_many_to_list(layer: str, size: int) -> str:
    return (
        f"{layer} has {size:,} states, so it is too large to list; "
        f"the limit is {MOST_LISTED_STATES:,}"
    )


class LayerKeys(Protocol):
    """The (words, n) keys of a layer, in any form. They stay readable after the search moves on."""

    @property
    def count(self) -> int:
        """Of keys."""
        ...

    @property
    def is_compact(self) -> bool:
        """Whether a result had better hold this form, and make the keys only if they are read."""
        ...

    @property
    def spans_hosts(self) -> bool:
        """Whether every host must make the same calls to read them."""
        ...

    def to_numpy(self) -> np.ndarray:
        """All keys in ascending order. It may be a view, so do not write to it."""
        ...

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """The same, 1 to `size` at a time."""
        ...

    def contains(self, wanted: np.ndarray) -> np.ndarray:
        """Which of these keys the layer holds."""
        ...


class SortedKeys(LayerKeys, Protocol):
    def tally(self, shift: int, values: tuple[int, ...]) -> list[int]:
        """How many of the packed states have each value in their last word, from this bit up."""
        ...


@dataclass(frozen=True, eq=False)
class SearchSpace:
    graph: Graph
    packing: Packing

    @cached_property
    def words(self) -> int:
        return self.packing.words

    @cached_property
    def action(self) -> Action:
        if isinstance(self.packing, MatrixPacking):
            return matrix_action(self.graph.generators, self.packing)
        return permutation_action(self.graph.generators, self.packing)

    @cached_property
    def steps_to_undo(self) -> int | None:
        return steps_to_undo(self.graph)

    def has_keys_for(self, states: np.ndarray) -> np.ndarray:
        """Which of a batch of states have keys. No other state is in the search."""
        return self.packing.fits(states)

    def keys_of(self, states: np.ndarray) -> np.ndarray:
        """A batch of states that have keys -> their (words, count) keys, in that order."""
        return keys.hash_words(self.packing.pack(states))

    def states_of(self, some: np.ndarray) -> np.ndarray:
        """(words, count) keys -> a batch of states, with the user's labels."""
        return self.packing.unpack(keys.unhash_words(some))

    def count_states(self, layer: SortedKeys) -> int:
        return layer.count

    def without_tables(self) -> Self:
        """For what outlives the search. It makes its `action` again if it needs one."""
        return replace(self)

    def inverted(self) -> Self:
        """With the same keys, and every edge reversed."""
        return replace(self, graph=self.graph.inverted())


def search_space(graph: Graph, states: np.ndarray) -> SearchSpace:
    """The space that holds a checked batch of states and all that they can reach."""
    if graph.modulo is None:
        return SearchSpace(graph, derive_packing(graph.generators, states))
    checks.residues(states, graph.modulo, "a state")
    return SearchSpace(graph, MatrixPacking(graph.central_state.shape, graph.modulo))


def checked_starts(graph: Graph, start_states: Any) -> np.ndarray:
    """The option `start_states` as a batch."""
    if start_states is None:
        return graph.central_state[None]
    starts = checked_states(graph, start_states, "start_states")
    check_side(graph, starts[0], "a start state")
    return starts


class Neighbours:
    """Every neighbour of a few keys, in NumPy. Unlike a step, it says which move led where.

    Integer matrices may raise EntryOverflowError.
    """

    def __init__(self, space: SearchSpace) -> None:
        self.generators = len(space.graph.generators)
        if isinstance(space.action, PermutationAction) and not isinstance(
            space.action, GatherAction
        ):
            self._apply, growth = _permuting(space.action), 4 * space.words
        else:
            self._apply, growth = partial(_moved_as_states, space), space.graph.central_state.size
        self.chunk = max(1, _CHUNK_WORDS // (growth * self.generators))

    def __call__(self, chunk: np.ndarray) -> np.ndarray:
        """(words, count) keys -> (words, generators * count) keys, generator by generator."""
        return self._apply(chunk)

    def table(self, known: np.ndarray) -> np.ndarray:
        """(count, generators) int32: where each move leads among some sorted keys, or -1."""
        table = np.empty((known.shape[1], self.generators), np.int32)
        find = keys.finder(known)
        for first in range(0, len(table), self.chunk):
            found = find(self(known[:, first : first + self.chunk]))
            table[first : first + self.chunk] = found.reshape(self.generators, -1).T
        return table


def _moved_as_states(space: SearchSpace, chunk: np.ndarray) -> np.ndarray:
    graph, states = space.graph, space.states_of(chunk)
    count, step, parts = len(graph.generators), max(1, _CHUNK_WORDS // states.size), []
    for first in range(0, count, step):
        moved = [apply_generator(graph, i, states) for i in range(first, min(first + step, count))]
        parts.append(space.packing.pack(np.concatenate(moved)))
    return keys.hash_words(np.concatenate(parts, axis=1))


def _permuting(action: PermutationAction) -> _Apply:
    target, source, by, mask = action.terms
    by, mask = by[:, None], mask[:, None]
    owner = np.repeat(np.arange(action.generators), np.diff(action.starts))
    rows = target.astype(np.int64) * action.generators + owner
    # Terms of equal rank within their row touch distinct rows, so they can go together.
    in_order = owner * action.words + target
    rank = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
    rounds = [np.flatnonzero(rank == r) for r in range(rank.max(initial=-1) + 1)]

    def apply(chunk: np.ndarray) -> np.ndarray:
        packed = keys.unhash_words(chunk)
        moved = np.zeros((action.words * action.generators, packed.shape[1]), np.uint32)
        for terms in rounds:
            word = packed[source[terms]]
            rotated = (word << by[terms]) | (word >> (WORD_BITS - by[terms]) % WORD_BITS)
            moved[rows[terms]] |= rotated & mask[terms]
        return keys.hash_words(moved.reshape(action.words, -1))

    return apply
