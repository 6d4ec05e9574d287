"""Every neighbour of a few keys, in NumPy. Unlike a step, it says which move led where."""

from collections.abc import Callable

import numpy as np

from cayley_pallas.graphs import keys
from cayley_pallas.graphs.actions import permutation_action
from cayley_pallas.graphs.graph import Graph, apply_generator
from cayley_pallas.graphs.packing import WORD_BITS, MatrixPacking, Packing, PermutationPacking

_Apply = Callable[[np.ndarray], np.ndarray]
_CHUNK_WORDS = 2**18  # What one chunk of keys may grow to.


class Neighbours:
    """Applies all generators of a graph. Integer matrices may raise EntryOverflowError."""

    def __init__(self, graph: Graph, packing: Packing) -> None:
        self.generators = len(graph.generators)
        if isinstance(packing, MatrixPacking):
            self._apply, growth = _multiplying(graph, packing), graph.central_state.size
        else:
            self._apply, growth = _permuting(graph, packing), 4 * packing.words
        self.chunk = max(1, _CHUNK_WORDS // (growth * self.generators))

    def __call__(self, chunk: np.ndarray) -> np.ndarray:
        """(words, count) keys -> (words, generators * count) keys, generator by generator."""
        return keys.hash_words(self._apply(keys.unhash_words(chunk)))


def _multiplying(graph: Graph, packing: MatrixPacking) -> _Apply:
    def apply(packed: np.ndarray) -> np.ndarray:
        states = packing.unpack(packed)
        moved = [apply_generator(graph, i, states) for i in range(len(graph.generators))]
        return packing.pack(np.concatenate(moved))

    return apply


def _permuting(graph: Graph, packing: PermutationPacking) -> _Apply:
    action = permutation_action(graph.generators, packing)
    target, source, by, mask = action.terms
    by, mask = by[:, None], mask[:, None]
    owner = np.repeat(np.arange(action.generators), np.diff(action.starts))
    rows = target.astype(np.int64) * action.generators + owner
    # Terms of equal rank within their row touch distinct rows, so they can go together.
    in_order = owner * action.words + target
    rank = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
    rounds = [np.flatnonzero(rank == r) for r in range(rank.max(initial=-1) + 1)]

    def apply(packed: np.ndarray) -> np.ndarray:
        moved = np.zeros((action.words * action.generators, packed.shape[1]), np.uint32)
        for terms in rounds:
            word = packed[source[terms]]
            rotated = (word << by[terms]) | (word >> (WORD_BITS - by[terms]) % WORD_BITS)
            moved[rows[terms]] |= rotated & mask[terms]
        return moved.reshape(action.words, -1)

    return apply
