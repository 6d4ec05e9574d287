"""What a search has found, as data. `BfsResult` adds the ways to save and show it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cayley_pallas.errors import CayleyPallasError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.space import SearchSpace

StopReason = Literal[
    "completed",
    "max_diameter",
    "max_layer_size_to_explore",
    "stop_condition",
    "overflow",
    "interrupted",
    "failed",
]


class LayerNotStoredError(CayleyPallasError, KeyError):
    """The result does not hold the layer that was asked for."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class KeysByDepth(dict[int, Any]):
    """The (words, count) keys of some layers. A function stands for keys until they are indexed."""

    def __getitem__(self, depth: int) -> np.ndarray:
        if callable(keys := super().__getitem__(depth)):
            keys = self[depth] = keys()
        return np.asarray(keys)  # Those on disk are mapped only now.

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ({depth: self[depth] for depth in self},)


class StoredLayers(Mapping[int, np.ndarray]):
    """Maps the depth of each stored layer to its states, which are decoded on each access."""

    def __init__(self, keys_by_depth: Mapping[int, np.ndarray], space: SearchSpace) -> None:
        self.keys_by_depth = keys_by_depth
        self.space = space

    def __getitem__(self, depth: int) -> np.ndarray:
        if depth not in self:
            raise LayerNotStoredError(
                f"layer {depth!r} is not stored; "
                "search with max_layer_size_to_store=None to keep every layer that is reached"
            )
        return self.space.states_of(self.keys_by_depth[depth])

    def __contains__(self, depth: object) -> bool:
        return depth in self.keys_by_depth

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.keys_by_depth))

    def __len__(self) -> int:
        return len(self.keys_by_depth)

    def __repr__(self) -> str:
        return f"<stored layers at depths {list(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    graph: Graph
    layer_sizes: list[int]
    layers: StoredLayers
    stop_reason: StopReason
    metrics: dict[str, Any] = field(default_factory=dict)

    @property
    def completed(self) -> bool:
        """Whether the search proved that it had found every state."""
        return self.stop_reason == "completed"

    @property
    def diameter(self) -> int:
        """The greatest distance from the start that was reached; final only if `completed`."""
        return len(self.layer_sizes) - 1

    @property
    def last_layer(self) -> np.ndarray:
        """The states at distance `diameter`."""
        return self.layers[self.diameter]

    @property
    def num_states(self) -> int:
        """The number of states that were found; all that there are only if `completed`."""
        return sum(self.layer_sizes)
