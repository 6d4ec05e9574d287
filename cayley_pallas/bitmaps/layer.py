"""A set of states as bits. It becomes sorted keys only when someone reads its states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from cayley_pallas.bitmaps.layout import Layout
from cayley_pallas.bitmaps.parts import Part
from cayley_pallas.bitmaps.shapes import WORD_BITS
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.create import create_engine
from cayley_pallas.engines.ranges import join_by_range
from cayley_pallas.graphs.keys import sorted_distinct
from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.keysets.blocks import SpillFile
from cayley_pallas.keysets.keyset import KeySet, key_set
from cayley_pallas.keysets.spiller import Spiller

_WORDS_AT_ONCE = 1 << 14
_MOST_RUN_BYTES = 1 << 25


@dataclass(frozen=True, eq=False)
class Reader:
    """What the layers of one search need to become keys."""

    layout: Layout
    space: SearchSpace
    spiller: Spiller
    work_bytes: int


def set_bits(blocks: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The indices, ascending, of the bits that are set in the words of these blocks."""
    used = np.flatnonzero(words)
    bits = np.unpackbits(words.ravel()[used].astype("<u4").view(np.uint8), bitorder="little")
    place = np.flatnonzero(bits.view(bool))
    row, word = np.divmod(used, words.shape[1])
    firsts = (blocks[row].astype(np.int64) * words.shape[1] + word) * WORD_BITS
    return firsts[place >> 5] + (place & 31)


class BitLayer:
    """`LayerKeys`, unless some of its parts were only counted."""

    def __init__(self, reader: Reader, parts: Sequence[Part]) -> None:
        self.reader, self.parts, self._stride = reader, parts, reader.layout.stride
        self.blocks = np.concatenate([np.zeros(0, np.int32), *(part.blocks for part in parts)])
        self.counts = np.concatenate([np.zeros(0, np.int32), *(part.counts for part in parts)])
        self.count = int(self.counts.sum(dtype=np.int64))

    @property
    def bytes(self) -> int:
        return 4 * self._stride * len(self.blocks)

    def to_numpy(self) -> np.ndarray:
        return self.keys.to_numpy()

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        yield from self.keys.chunks(size)

    def contains(self, wanted: np.ndarray) -> np.ndarray:
        index = self.reader.layout.indices_of(wanted)
        blocks, within = np.divmod(index, self._stride * WORD_BITS)
        found = np.zeros(len(index), bool)
        for block in np.unique(blocks[index >= 0]):
            here = within[asked := blocks == block]
            found[asked] = self.words_of(block[None])[0, here >> 5] >> (here & 31) & 1
        return found

    def words_of(self, blocks: np.ndarray) -> np.ndarray:
        """The (blocks, stride) words of any blocks."""
        words = np.zeros((len(blocks), self._stride), np.uint32)
        for row, place in enumerate(self.blocks.searchsorted(blocks).tolist()):
            if place < len(self.blocks) and self.blocks[place] == blocks[row]:
                part = self._starts.searchsorted(place, "right") - 1
                at = place - int(self._starts[part])
                words[row] = self.parts[part].words(self._stride, at, at + 1)
        return words

    def stretches(self, most_words: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Its blocks, ascending, with their words: at least one, and else at most this many."""
        size = max(1, most_words // self._stride)
        for part in self.parts:
            for at in range(0, len(part.blocks), size):
                blocks = part.blocks[at : at + size]
                yield blocks, part.words(self._stride, at, at + len(blocks))

    @cached_property
    def keys(self) -> KeySet:
        spiller, space = self.reader.spiller, self.reader.space
        if self.count <= self._run_size:
            empty = np.zeros((space.words, 0), np.uint32)
            return spiller.track(key_set(next(self._runs(), empty)))
        file = SpillFile()
        runs = [spiller.in_blocks(spiller.collect([run], file)) for run in self._runs()]
        engine = create_engine("cpu", space.action, memory_bytes=self.reader.work_bytes)
        return spiller.collect(join_by_range(cast(CpuEngine, engine), runs, []))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(part.blocks) for part in self.parts)])

    @property
    def _run_size(self) -> int:
        run_bytes = min(self.reader.work_bytes // 6, _MOST_RUN_BYTES)
        return max(1 << 10, run_bytes // (4 * self.reader.space.words))

    def _runs(self) -> Iterator[np.ndarray]:
        """All keys, in sorted runs."""
        size, waiting, count = self._run_size, list[np.ndarray](), 0
        is_sparse = self.count <= _WORDS_AT_ONCE
        for blocks, words in self.stretches(1 << 20 if is_sparse else min(size, _WORDS_AT_ONCE)):
            indices = set_bits(blocks, words)
            for at in range(0, len(indices), size):
                if count + len(some := indices[at : at + size]) > size:
                    yield self._run(waiting)
                    count = 0
                waiting.append(some)
                count += len(some)
        if waiting:
            yield self._run(waiting)

    def _run(self, waiting: list[np.ndarray]) -> np.ndarray:
        """Empties the list."""
        indices = np.concatenate(waiting)
        waiting.clear()
        return sorted_distinct(self.reader.layout.keys_at(indices))
