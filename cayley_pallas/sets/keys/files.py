"""A set of keys in a checkpoint's file.

It is ascending keys in blocks of `2^18 // words`, each holding word 0 of its keys, then word 1, and
so on.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cayley_pallas.errors import damaged_checkpoint
from cayley_pallas.graphs.space import LayerKeys
from cayley_pallas.runtime.file_io import reading, writing

BLOCK_WORDS = 1 << 18


def block_size(words: int) -> int:
    return max(1, BLOCK_WORDS // words)


def _in_blocks(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Parts of at most a block each, as whole blocks and then the rest."""
    rest = None
    for part in parts:
        rest = part if rest is None or not rest.size else np.concatenate([rest, part], axis=1)
        if rest.shape[1] >= (size := block_size(len(rest))):
            yield rest[:, :size]
            rest = rest[:, size:]
    if rest is not None and rest.size:
        yield rest


def write_keys(file: BinaryIO, parts: Iterable[np.ndarray]) -> int:
    checksum = 0
    for block in _in_blocks(parts):
        for plane in block:
            data = np.ascontiguousarray(plane, "<u4").data
            checksum = zlib.crc32(data, checksum)
            file.write(data)
    return checksum


def write_run(keys: LayerKeys, words: int, path: Path) -> int:
    """Writes a set's keys, and returns their checksum."""
    with writing(path) as file:
        return write_keys(file, keys.chunks(block_size(words)))


def read_keys(
    path: Path, offset: int, words: int, count: int, checksum: int
) -> Iterator[np.ndarray]:
    """Yields a set's blocks. They are only known to be right once the last has been taken."""
    if not path.is_file():
        raise damaged_checkpoint(path.parent, f"{path.name} is missing")
    found, size = 0, block_size(words)
    with reading(path) as file:
        if os.fstat(file.fileno()).st_size < offset + 4 * words * count:
            raise damaged_checkpoint(path.parent, f"{path.name} is cut short")
        file.seek(offset)
        for start in range(0, count, size):
            block = np.empty((words, min(size, count - start)), "<u4")
            file.readinto(block.data.cast("B"))  # type: ignore[attr-defined]
            found = zlib.crc32(block.data, found)
            yield block.astype(np.uint32, copy=False)
    if found != checksum:
        raise damaged_checkpoint(path.parent, f"{path.name} does not match its checksum")
