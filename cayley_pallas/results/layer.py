"""A layer as users see it: kept packed, and decoded on demand."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.packing import Packing
from cayley_pallas.keysets.blocks import chunks
from cayley_pallas.keysets.lookup import contains

_CHUNK_SIZE = 1 << 16


class Layer:
    """The states at one distance from the start, in the order of their hashes.

    `len(layer)` is free, and `state in layer` decodes nothing.
    """

    def __init__(self, depth: int, key_set: KeySet, packing: Packing) -> None:
        self.depth = depth
        self._keys = key_set
        self._packing = packing

    @property
    def states(self) -> np.ndarray:
        """The states, one for each row, with the user's labels."""
        return self._decode(self._keys.to_numpy())

    def chunks(self, size: int = _CHUNK_SIZE) -> Iterator[np.ndarray]:
        """The same rows in arrays of at most `size`, so that only one is in memory at a time."""
        most = checks.count_or_none(size, "size", least=1) or _CHUNK_SIZE
        return map(self._decode, chunks(self._keys, most))

    def _decode(self, some: np.ndarray) -> np.ndarray:
        return self._packing.unpack(keys.unhash_words(some))

    def __len__(self) -> int:
        return self._keys.count

    def __contains__(self, state: Any) -> bool:
        batch = checks.state(state, self._packing.state_shape, "the state")[None]
        if not self._packing.fits(batch)[0]:
            return False
        return bool(contains(self._keys, keys.hash_words(self._packing.pack(batch)))[0])

    def __iter__(self) -> Iterator[np.ndarray]:
        return chain.from_iterable(self.chunks())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.states, dtype)

    def __repr__(self) -> str:
        return f"Layer(depth={self.depth}, size={len(self)})"


def undecoded(layer: Layer) -> tuple[np.ndarray, Packing]:
    """A layer's keys and their packing. It is no method, because keys are not public."""
    return layer._keys.to_numpy(), layer._packing
