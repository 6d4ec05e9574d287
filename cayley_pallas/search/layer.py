"""A layer as users see it: kept packed, and decoded on demand."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.packing import Packing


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
        return self._packing.unpack(keys.unhash_words(self._keys.to_numpy()))

    def __len__(self) -> int:
        return self._keys.count

    def __contains__(self, state: Any) -> bool:
        batch = checks.state(state, self._packing.state_shape, "the state")[None]
        if not self._packing.fits(batch)[0]:
            return False
        key = keys.hash_words(self._packing.pack(batch))
        return bool(keys.find(self._keys.to_numpy(), key)[0] >= 0)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.states)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.states, dtype)

    def __repr__(self) -> str:
        return f"Layer(depth={self.depth}, size={len(self)})"
