"""What a search returns."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cayley_pallas.engines.interface import key_set
from cayley_pallas.errors import CayleyPallasError
from cayley_pallas.files.paths import AnyPath, write_text
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import Packing
from cayley_pallas.results import edges, growth
from cayley_pallas.results.layer import Layer
from cayley_pallas.results.plot import plot_growth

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


@dataclass(frozen=True, eq=False, repr=False)
class BfsResult:
    """The outcome of `bfs`.

    Attributes:
        graph: The graph that was searched.
        layer_sizes: The number of states at each distance from the start.
        layers: The stored layers' states, by distance.
        stop_reason: "completed"; the name of the option that stopped the search; "overflow"
            if the next layer has a matrix entry beyond 64 bits;
            "interrupted" by a signal; or "failed" with an error.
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

    @property
    def num_states(self) -> int:
        """The number of states that were found; all that there are only if `completed`."""
        return sum(self.layer_sizes)

    def save(self, path: AnyPath) -> None:
        """Writes all of this result, its graph included, to one file for `load_result`."""
        from cayley_pallas.results.storage import save_result

        save_result(self, path)

    def to_csv(self, path: AnyPath | None = None) -> str:
        """The growth as CSV with a row for each layer, also written to `path` if there is one."""
        return _also_written(growth.growth_csv([self]), path)

    def to_json(self, path: AnyPath | None = None) -> str:
        """The growth and the metrics as JSON, also written to `path` if there is one."""
        return _also_written(json.dumps(growth.growth_data(self)) + "\n", path)

    def plot(self, path: AnyPath | None = None, *, ax: Any = None, log: bool = True) -> Any:
        """Draws the growth, and returns Matplotlib's axes. It needs the `plot` extra.

        Args:
            path: Save the picture here, in the format of its suffix, instead of showing it.
            ax: Draw on these axes, perhaps beside other results.
            log: Whether the number of states is on a logarithmic scale.
        """
        return plot_growth([self], path, ax, log)

    def vertices(self) -> np.ndarray:
        """Every state that was found, layer after layer. Exports number them in this order."""
        return edges.vertices(self)

    def edges(self) -> np.ndarray:
        """A row (source, target, generator) for each move from one found state to another."""
        return edges.edges(self, self.vertices())

    def adjacency_matrix(self) -> Any:
        """A SciPy sparse array whose entry (i, j) counts the generators that take i to j."""
        return edges.adjacency_matrix(self)

    def to_networkx(self, *, directed: bool | None = None) -> Any:
        """A NetworkX graph; nodes have a `distance` and a `state`, edges a `generator`.

        Args:
            directed: The default is undirected if the generators are closed under inverses.
        """
        return edges.to_networkx(self, directed)

    def __repr__(self) -> str:
        sizes = list(map(str, self.layer_sizes))
        shown = ", ".join(sizes if len(sizes) <= 40 else [*sizes[:20], "...", *sizes[-10:]])
        return f"BfsResult({growth.label(self)}: {growth.summary(self)}; layer_sizes=[{shown}])"

    def _repr_html_(self) -> str:
        return growth.growth_html(self)


def _also_written(text: str, path: AnyPath | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
