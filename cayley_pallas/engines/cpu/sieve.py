"""A bit for every permutation of 9 to 12 points, which says whether a search has reached it.

Searches of whole symmetric groups are the commonest large ones, and most of their candidates
are old. Testing a bit by the permutation's rank costs a fraction of hashing and sorting it,
so here only new states enter the pool, and no earlier layer is read.
"""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from cayley_pallas.engines.cpu.expand import Permutations, load_states, permute
from cayley_pallas.engines.cpu.hashing import hash_block
from cayley_pallas.engines.cpu.moves import PermutationMoves
from cayley_pallas.engines.cpu.pool import Pool, scatter
from cayley_pallas.graphs.actions import Action, PermutationAction
from cayley_pallas.graphs.keys import unhash_words
from cayley_pallas.keysets.keyset import KeySet
from cayley_pallas.runtime.native import entry_point, inner
from cayley_pallas.runtime.pointers import (
    Run,
    address_of,
    fetch_and_or,
    fill_bytes,
    prefetch,
    prefetch_to_write,
    uint8_at,
    uint32_at,
)

_MIN_POINTS = 9  # From here on a point takes four bits.
_MAX_POINTS = 12  # Up to here a rank fits 32 bits.
_BLOCK = 1024
_VECTOR = 32
_AHEAD = 48  # ranks; past the last come the picks, which are harmless to prefetch by
_HUGE_PAGE = 1 << 21
# With fewer candidates and visited keys than this for each state, sorting does about as well:
# it reads memory in order, and each bit is a cache miss.
_BREAK_EVEN = 6
_SCRATCH_BYTES = _BLOCK * (3 * 8 + 8 + 4 + 4 + _MAX_POINTS)


class _Tables(NamedTuple):
    points: int
    bits: int  # the address of the bitmap, as uint32
    sources: int  # the address of (generators, _MAX_POINTS) int64: new[i] = old[sources[i]]


def _rank_vector(typing_context: Any, planes: Any, sources: Any, out: Any) -> Any:
    """Ranks _VECTOR permutations, whose point i is in the byte plane `sources[i]`.

    The rank is the sum over i of i! times the number of larger values before point i.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, word, long = ir.IntType(8), ir.IntType(32), ir.IntType(64)
        bytes_, words = ir.VectorType(byte, _VECTOR), ir.VectorType(word, _VECTOR)

        def load(kind: Any, address: Any) -> Any:
            return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)

        values = []
        for point in range(_MAX_POINTS):
            source = load(long, builder.add(arguments[1], long(8 * point)))
            values.append(
                load(bytes_, builder.add(arguments[0], builder.mul(source, long(_BLOCK))))
            )
        rank = words([0] * _VECTOR)
        # Digits are joined as bytes while they fit one, since four times as many go at once.
        for first, last in ((1, 5), (5, 7), (7, 9), (9, 11), (11, 12)):
            digits = bytes_([0] * _VECTOR)
            for point in reversed(range(first, last)):
                digits = builder.mul(digits, bytes_([point + 1] * _VECTOR))
                for earlier in values[:point]:
                    larger = builder.icmp_signed(">", earlier, values[point])
                    digits = builder.sub(digits, builder.sext(larger, bytes_))
            weight = words([math.factorial(first)] * _VECTOR)
            rank = builder.add(rank, builder.mul(builder.zext(digits, words), weight))
        builder.store(rank, builder.inttoptr(arguments[2], words.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64), emit


rank_vector: Any = intrinsic(_rank_vector)


@inner
def _split_points(states: Run, points: int, planes: int) -> None:
    """Gives each point a plane of bytes. Missing points are large, so add nothing to a rank."""
    for point in range(points):
        word = uint32_at(states.address + 4 * (point >> 3) * states.stride)
        plane, shift = uint8_at(planes + point * _BLOCK), np.uint32(4 * (point & 7))
        for i in range(states.size):
            plane[i] = np.uint32(word[i] >> shift) & 15
    fill_bytes(planes + points * _BLOCK, 16, (_MAX_POINTS - points) * _BLOCK)


@inner
def _claim_new(bitmap: int, ranks_at: int, picks_at: int, states: Run, parents: int) -> int:
    """Sets each rank's bit. Copies the states whose bit was clear to `parents`, and counts them."""
    bits, ranks, picks = uint32_at(bitmap), uint32_at(ranks_at), uint32_at(picks_at)
    unseen: Any = 0
    for i in range(states.size):
        prefetch(bitmap + 4 * (np.int64(ranks[i + _AHEAD]) >> 5))
        rank = np.int64(ranks[i])
        picks[unseen] = i
        unseen += ~np.int64(bits[rank >> 5]) >> (rank & 31) & 1
    for pick in range(unseen):
        prefetch_to_write(bitmap + 4 * (np.int64(ranks[picks[pick]]) >> 5))
    # Another thread, or an earlier pick, may have set the bit since.
    source, target = uint32_at(states.address), uint32_at(parents)
    count = 0
    for pick in range(unseen):
        state = np.int64(picks[pick])
        rank = np.int64(ranks[state])
        bit = np.uint32(1 << (rank & 31))
        target[count], target[_BLOCK + count] = source[state], source[_BLOCK + state]
        count += (fetch_and_or(bitmap + 4 * (rank >> 5), bit) & bit) == 0
    return count


@entry_point
def _sift(
    pool: Pool, lane: int, frontier: Run, moves: Permutations, tables: _Tables, scratch: int
) -> None:
    """Marks the frontier's neighbours, and adds those that are new to the pool, if it has lanes."""
    parents, image, spare = scratch + 8 * _BLOCK, scratch + 16 * _BLOCK, scratch + 24 * _BLOCK
    ranks, picks, planes = scratch + 32 * _BLOCK, scratch + 36 * _BLOCK, scratch + 40 * _BLOCK
    for start in range(0, frontier.size, _BLOCK):
        states = Run(scratch, _BLOCK, min(_BLOCK, frontier.size - start))
        load_states(frontier, start, states, pool.words, spare)
        _split_points(states, tables.points, planes)
        for generator in range(moves.generators):
            sources = tables.sources + 8 * _MAX_POINTS * generator
            for i in range(0, states.size, _VECTOR):
                rank_vector(planes + i, sources, ranks + 4 * i)
            count = _claim_new(tables.bits, ranks, picks, states, parents)
            if count and pool.lanes:
                padded = (count + _VECTOR - 1) & -_VECTOR  # Whole vectors are quicker.
                children = Run(image, _BLOCK, padded)
                permute(moves, generator, Run(parents, _BLOCK, padded), children, pool.words)
                hash_block(children, pool.words, spare)
                scatter(pool, lane, Run(image, _BLOCK, count), spare)


class Sieve:
    """The visited states of one search. It takes the place of the moves in an expansion."""

    scratch_bytes = _SCRATCH_BYTES

    def __init__(self, moves: PermutationMoves, sources: np.ndarray) -> None:
        generators, self._points = sources.shape
        self._moves = moves
        # The last row is the identity, with which states mark themselves.
        self._sources = np.tile(np.arange(_MAX_POINTS, dtype=np.int64), (generators + 1, 1))
        self._sources[:-1, : self._points] = sources
        self._bits = np.empty(0, np.uint8)
        self._newest: weakref.ref[KeySet] | None = None
        self.size = math.factorial(self._points)
        self.unmarked = self.size  # an upper bound, which the engine lowers

    @property
    def bytes_held(self) -> int:
        return self._bits.nbytes

    def pays_for(self, frontier: int, visited: int) -> bool:
        """Whether the bitmap exists, or would save time and take less memory than sorting."""
        candidates = frontier * self._moves.tables.generators
        saves_time = candidates + visited >= _BREAK_EVEN * frontier
        return self.bytes_held > 0 or (saves_time and self.size // 8 <= 8 * candidates)

    def most_new_after(self, frontier: KeySet) -> int:
        return self.unmarked if self._newest and self._newest() is frontier else self.size

    def continues_from(self, frontier: KeySet) -> bool:
        """Whether the last step finished, and gave this frontier. If not, all marks are cleared."""
        newest, self._newest = self._newest, None
        if newest is not None and newest() is frontier:
            return True
        self._bits = np.empty(0, np.uint8)  # Free the old bits first.
        # On huge pages, which must be whole and aligned, random reads miss the TLB far less.
        page = _HUGE_PAGE if self.size // 8 > _HUGE_PAGE else 64
        memory = np.zeros(self.size // 8 + 2 * page, np.uint8)
        self._bits = memory[-address_of(memory) % page :][: self.size // 8]
        self.unmarked = self.size
        return False

    def finish(self, new: KeySet) -> None:
        self._newest = weakref.ref(new)

    def mark(self, lane: int, keys: Run, scratch: int) -> None:
        tables = _Tables(self._points, address_of(self._bits), address_of(self._sources[-1]))
        no_pool = Pool(2, *[0] * (len(Pool._fields) - 1))
        _sift(no_pool, lane, keys, Permutations(1, 0, 0), tables, scratch)

    def expand(self, pool: Pool, lane: int, frontier: Run, scratch: int) -> None:
        tables = _Tables(self._points, address_of(self._bits), address_of(self._sources))
        _sift(pool, lane, frontier, self._moves.tables, tables, scratch)


def sieve_for(action: Action, start: KeySet) -> Sieve | None:
    """A sieve, if the action moves fields of four bits, and each start is a permutation."""
    if not isinstance(action, PermutationAction) or action.words != 2:
        return None
    target, source, by, mask = action.terms.astype(np.uint64)
    whole_fields = (mask & 0x11111111) * 15 == mask
    points = int(np.bitwise_count(mask[: action.starts[1]]).sum()) // 4
    if not _MIN_POINTS <= points <= _MAX_POINTS or (by % 4).any() or not whole_fields.all():
        return None
    shifts = 4 * np.arange(points, dtype=np.uint64)

    low, high = unhash_words(start.to_numpy()).astype(np.uint64)
    values_present = np.zeros(start.count, np.uint64)
    for shift in shifts:
        values_present |= 1 << ((high << 32 | low) >> shift & 15)
    if (values_present != (1 << points) - 1).any():
        return None

    # The image of the identity says where each point comes from.
    identity = np.array([0x76543210, 0xFEDCBA98], np.uint64)[source]
    parts = ((identity << by | identity >> (32 - by)) & mask) << (32 * target)
    images = np.bitwise_or.reduceat(parts, action.starts[:-1])
    return Sieve(PermutationMoves(action), (images[:, None] >> shifts & 15).astype(np.int64))
