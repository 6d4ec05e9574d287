"""A bitmap's ball and newest layer in a checkpoint, whole or in shards.

A set of bits is the number of states in each block, and then the words of the blocks that are
neither empty nor full.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import damaged_checkpoint
from cayley_pallas.groups.bsgs import indices
from cayley_pallas.methods.bitmap.frame import whole_frame
from cayley_pallas.methods.bitmap.layout import BitLayout
from cayley_pallas.methods.bitmap.plan import Plan, plan_of_share
from cayley_pallas.methods.bitmap.saved import (
    LAYOUT,
    checked_blocks,
    plan_with,
    read_layout,
    restored_shape,
)
from cayley_pallas.methods.bitmap.shards.partition import Share
from cayley_pallas.methods.protocol import Context, Saved, SavedShard, Segment
from cayley_pallas.runtime.file_io import reading, writing
from cayley_pallas.sets.bits.bitset import BitSet, Stretch

_WORDS_AT_ONCE, _WORDS_AMONG_HOSTS = 1 << 18, 1 << 22
_BALL, _NEWEST = slice(-1), slice(-1, None)  # among the segments


class BitFiles(NamedTuple):
    """For the sets of one bitmap."""

    blocks: int
    full_block: np.ndarray  # the words of a block that has all its states
    block_states: int

    def bytes_of(self, bits: BitSet) -> int:
        return 4 * (self.blocks + int(self._stored(bits.counts).sum()) * bits.stride)

    def write(self, bits: BitSet, path: Path) -> int:
        """Returns the checksum."""
        counts = np.zeros(self.blocks, "<u4")
        counts[bits.blocks] = bits.counts
        stored, checksum = self._stored(counts), zlib.crc32(counts.data)
        with writing(path) as file:
            file.write(counts.data)
            for blocks, words in bits.stretches(_WORDS_AT_ONCE):
                words = words if stored[blocks].all() else words[stored[blocks]]
                data = np.ascontiguousarray(words, "<u4").reshape(-1).data
                checksum = zlib.crc32(data, checksum)
                file.write(data)
        return checksum

    def read(self, path: Path, checksum: int, words: int = _WORDS_AT_ONCE) -> Iterator[Stretch]:
        """The stretches are only known to be right after the last."""
        if not path.is_file():
            raise damaged_checkpoint(path.parent, f"{path.name} is missing")
        with reading(path) as file:
            counts, stride = np.zeros(self.blocks, "<u4"), len(self.full_block)
            file.readinto(counts.data)  # type: ignore[attr-defined]
            stored, found = self._stored(counts), zlib.crc32(counts.data)
            if os.fstat(file.fileno()).st_size < counts.nbytes + 4 * stride * int(stored.sum()):
                raise damaged_checkpoint(path.parent, f"{path.name} is cut short")
            used, step = np.flatnonzero(counts).astype(np.int32), words // stride + 1
            for blocks in (used[at : at + step] for at in range(0, len(used), step)):
                data = file.read(4 * stride * int(stored[blocks].sum()))
                found, bits = zlib.crc32(data, found), np.tile(self.full_block, (len(blocks), 1))
                bits[stored[blocks]] = np.frombuffer(data, "<u4").reshape(-1, stride)
                yield blocks, bits
        if found != checksum:
            raise damaged_checkpoint(path.parent, f"{path.name} does not match its checksum")

    def _stored(self, counts: np.ndarray) -> np.ndarray:
        """Which blocks have their words in the file. The others are empty or full."""
        return (counts > 0) & (counts < self.block_states)


def segment_of(layout: BitLayout, bits: BitSet, depths: range, count: int) -> Segment:
    """`count` is that of all hosts."""
    files = BitFiles(layout.held, layout.full_block, layout.block_states)
    return Segment(depths[0], depths[-1], count, files.bytes_of(bits), partial(files.write, bits))


class Position(NamedTuple):
    """The stretches are read on use. Hosts that share the bitmap must read them together."""

    plan: Plan
    ball: Iterable[Stretch]  # A complete search lacks it.
    newest: Iterable[Stretch]


class SavedBitmap:
    """A checkpoint's bitmap, whole or in shards. It is read for any hosts and devices."""

    def __init__(self, context: Context, saved: Saved) -> None:
        self._saved, self._starts = saved, context.first.to_numpy()
        arrays = read_layout(saved.shards[0].shared[LAYOUT])
        self.frame = whole_frame(context.space, self._starts)
        self.shape, self._rows = restored_shape(self.frame, arrays)

    def whole(self) -> Position:
        """The blocks keep their order, shard after shard."""
        if self._saved.unseen:
            raise self._saved.unseen
        blocks = [self._blocks_of(shard) for shard in self._saved.shards]
        plan = plan_with(self.frame, self._starts, self.shape, self._rows, np.concatenate(blocks))
        firsts = np.cumsum([0, *map(len, blocks)]).tolist()

        def stretches(which: slice) -> Iterator[Stretch]:
            for shard, (first, stop) in zip(self._saved.shards, pairwise(firsts), strict=True):
                files = BitFiles(stop - first, plan.layout.full_block, plan.layout.block_states)
                for segment in shard.segments[which]:
                    yield from ((first + at, words) for at, words in files.read(*segment.file))

        return Position(plan, stretches(_BALL), stretches(_NEWEST))

    def shared_out(self, share: Share) -> Position:
        """Each shard is read by one host, which sends on the blocks that are now another's."""
        plan = plan_of_share(self.frame, self.shape, self._starts, share, self._rows)
        layout, ours = plan.layout, [shard for shard in self._saved.shards if shard.is_ours]
        numberings = [share.partition.numbers_of(self._blocks_of(shard)) for shard in ours]

        def numbered(which: slice) -> Iterator[Stretch]:
            for shard, numbers in zip(ours, numberings, strict=True):
                files = BitFiles(len(numbers), layout.full_block, layout.block_states)
                for segment in shard.segments[which]:
                    read = files.read(*segment.file, _WORDS_AMONG_HOSTS)
                    yield from ((numbers[at], words) for at, words in read)

        def delivered(stretches: Iterator[Stretch]) -> Iterator[Stretch]:
            hosts, nothing = share.hosts, (np.zeros(0, np.int64), layout.full_block[None][:0])
            while hosts.any((stretch := next(stretches, nothing)) is not nothing):
                owners = share.hosts_of(stretch[0])
                numbers, words = (
                    np.concatenate(hosts.swapped([x[owners == h] for h in range(hosts.count)]))
                    for x in stretch
                )
                order = numbers.argsort()
                yield (
                    indices(plan.numbers[: layout.held].searchsorted(numbers[order])),
                    words[order],
                )

        return Position(plan, delivered(numbered(_BALL)), delivered(numbered(_NEWEST)))

    def _blocks_of(self, shard: SavedShard) -> np.ndarray:
        return checked_blocks(self.frame, read_layout(shard.shared[LAYOUT])["blocks"])
