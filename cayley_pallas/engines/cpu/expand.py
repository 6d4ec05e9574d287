"""Expansion: unhash a block of the frontier, apply each generator, hash, and scatter."""

from typing import NamedTuple

from numpy import uint32

from cayley_pallas.engines.cpu.hashing import hash_block, unhash_block
from cayley_pallas.engines.cpu.pool import SCATTER_BLOCK, Pool, scatter
from cayley_pallas.runtime.native import entry_point, inner
from cayley_pallas.runtime.pointers import Run, copy_bytes, fill_bytes, int64_at, uint32_at

_BLOCK_WORDS = 2048  # A block and its image stay in the first-level cache.


class Permutations(NamedTuple):
    generators: int
    starts: int  # the address of (generators + 1,) int64
    terms: int  # the address of (terms, 4) uint32: target, source, by, mask


def block_size(words: int) -> int:
    return min(max(_BLOCK_WORDS // words & -32, 32), SCATTER_BLOCK)


def scratch_bytes(words: int) -> int:
    """Room for a block, its image, and eight bytes a state for hashing and scattering."""
    return 8 * (words + 1) * block_size(words)


@inner
def load_states(frontier: Run, start: int, states: Run, words: int, spare: int) -> None:
    for word in range(words):
        source = frontier.address + 4 * (word * frontier.stride + start)
        copy_bytes(states.address + 4 * word * states.stride, source, 4 * states.size)
    unhash_block(states, words, spare)


@inner
def permute(moves: Permutations, generator: int, states: Run, image: Run, words: int) -> None:
    starts = int64_at(moves.starts)
    fill_bytes(image.address, 0, 4 * words * image.stride)
    for index in range(starts[generator], starts[generator + 1]):
        term = uint32_at(moves.terms + 16 * index)
        target = uint32_at(image.address + 4 * term[0] * image.stride)
        source = uint32_at(states.address + 4 * term[1] * states.stride)
        left, right, mask = uint32(term[2] & 31), uint32(-term[2] & 31), term[3]
        for i in range(states.size):
            target[i] |= (uint32(source[i] << left) | uint32(source[i] >> right)) & mask


@entry_point
def expand_permutations(
    pool: Pool, lane: int, frontier: Run, moves: Permutations, block: int, scratch: int
) -> None:
    """Adds every neighbour of `frontier` to the pool."""
    block = min(block, (frontier.size + 7) & -8)
    spare = scratch + 8 * pool.words * block
    for start in range(0, frontier.size, block):
        size = min(block, frontier.size - start)
        states = Run(scratch, block, size)
        image = Run(scratch + 4 * pool.words * block, block, size)
        load_states(frontier, start, states, pool.words, spare)
        for generator in range(moves.generators):
            permute(moves, generator, states, image, pool.words)
            hash_block(image, pool.words, spare)
            scatter(pool, lane, image, spare)
