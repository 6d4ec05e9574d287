"""Generators as tables that act on packed words, so that engines take them as data."""

from dataclasses import dataclass

import numpy as np

from cayley_pallas.graphs.packing import WORD_BITS, Packing, field_offsets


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


Action = PermutationAction


def permutation_action(generators: np.ndarray, packing: Packing) -> PermutationAction:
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
