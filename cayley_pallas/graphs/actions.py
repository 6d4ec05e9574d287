"""Generators as tables that act on packed words, so that engines take them as data."""

import math
from dataclasses import dataclass

import numpy as np

from cayley_pallas.graphs.packing import WORD_BITS, MatrixPacking, PermutationPacking, field_offsets


@dataclass(frozen=True, eq=False)
class PermutationAction:
    """Each generator as an OR of terms: `new[target] |= rotate_left(old[source], by) & mask`.

    A generator's terms are sorted by target word.
    """

    words: int
    starts: np.ndarray  # (generators + 1,) int32; generator g owns terms starts[g]:starts[g + 1]
    terms: np.ndarray  # (4, terms) uint32: target, source, by, mask

    @property
    def generators(self) -> int:
        return len(self.starts) - 1


@dataclass(frozen=True, eq=False)
class MatrixAction:
    """Each generator as `new = matrix @ old`, where a state is k rows of `columns` entries.

    Entry (row, column) is the `bits` bits from bit `(row * columns + column) * bits` on.
    With no modulus, an engine raises EntryOverflowError if a result would leave int64.
    """

    words: int
    matrices: np.ndarray  # (generators, k, k) int64, reduced
    columns: int
    modulo: int  # 0 for the integers
    bits: int  # 1 to 31, or 64 for the integers

    @property
    def generators(self) -> int:
        return len(self.matrices)


Action = PermutationAction | MatrixAction


def matrix_action(matrices: np.ndarray, packing: MatrixPacking) -> MatrixAction:
    columns = math.prod(packing.state_shape[1:])
    return MatrixAction(packing.words, matrices, columns, packing.modulo, packing.entry_bits)


def permutation_action(generators: np.ndarray, packing: PermutationPacking) -> PermutationAction:
    """Finds one term for each distinct (target word, source word, rotation) of a generator."""
    words, offsets = packing.words, field_offsets(packing.bits)
    position = np.repeat(np.arange(len(offsets)), packing.bits)
    target_bit = np.arange(len(position))
    source_bit = offsets[generators[:, position]] + (target_bit - offsets[position])
    shape = (len(generators), words, words, WORD_BITS)
    term_of_bit = np.ravel_multi_index(
        (
            np.arange(len(generators))[:, None],
            target_bit // WORD_BITS,
            source_bit // WORD_BITS,
            (target_bit - source_bit) % WORD_BITS,
        ),
        shape,
    )
    distinct, index = np.unique(term_of_bit.ravel(), return_inverse=True)
    bit_values = np.tile(2.0 ** (target_bit % WORD_BITS), len(generators))
    masks = np.bincount(index, bit_values, len(distinct))
    owner, target, source, by = np.unravel_index(distinct, shape)
    starts = np.searchsorted(owner, np.arange(len(generators) + 1)).astype(np.int32)
    return PermutationAction(words, starts, np.stack([target, source, by, masks]).astype(np.uint32))
