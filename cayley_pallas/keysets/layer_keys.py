"""What is asked of a layer outside its method. A `KeySet` is one such."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np


class LayerKeys(Protocol):
    """The states of a layer, as (words, n) keys. They stay readable after the search moves on."""

    count: int

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """The keys in ascending order, 1 to `size` at a time."""
        ...

    def contains(self, wanted: np.ndarray) -> np.ndarray:
        """Which of these keys the layer holds."""
        ...


def all_keys(layer: LayerKeys) -> np.ndarray:
    """Of a layer that is not empty. It may be a view, so do not write to it."""
    parts = list(layer.chunks(layer.count))
    return parts[0] if len(parts) == 1 else np.hstack(parts)
