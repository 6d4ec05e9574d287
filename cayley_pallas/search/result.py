"""What a search returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cayley_pallas.engines.interface import key_set
from cayley_pallas.errors import CayleyPallasError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import Packing
from cayley_pallas.search.layer import Layer

StopReason = Literal[
    "completed",
    "max_diameter",
    "max_layer_size_to_explore",
    "stop_condition",
    "overflow",
    "interrupted",
]


class LayerNotStoredError(CayleyPallasError, KeyError):
    """The result does not hold the layer that was asked for."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class StoredLayers(Mapping[int, np.ndarray]):
    """Maps the depth of each stored layer to its states, which are decoded on each access."""

    def __init__(self, keys_by_depth: dict[int, np.ndarray], packing: Packing) -> None:
        self.keys_by_depth = keys_by_depth
        self.packing = packing

    def __getitem__(self, depth: int) -> np.ndarray:
        if depth not in self:
            raise LayerNotStoredError(
                f"layer {depth!r} is not stored; "
                "search with max_layer_size_to_store=None to keep every layer that is reached"
            )
        return Layer(depth, key_set(self.keys_by_depth[depth]), self.packing).states

    def __contains__(self, depth: object) -> bool:
        return depth in self.keys_by_depth

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.keys_by_depth))

    def __len__(self) -> int:
        return len(self.keys_by_depth)

    def __repr__(self) -> str:
        return f"<stored layers at depths {list(self)}>"


@dataclass(frozen=True, eq=False)
class BfsResult:
    """The outcome of `bfs`.

    Attributes:
        graph: The graph that was searched.
        layer_sizes: The number of states at each distance from the start.
        layers: The stored layers' states, by distance.
        stop_reason: "completed"; the name of the option that stopped the search; "overflow"
            if the next layer has a matrix entry beyond 64 bits; or "interrupted".
        metrics: What the search cost, as plain data that can be saved as JSON.
    """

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
