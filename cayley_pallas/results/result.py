"""What a search returns, and the one file that it is saved in."""

import json
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files import records
from cayley_pallas.files.container import damage_reported, read_container, write_container
from cayley_pallas.graphs.keys import KEY_FORMAT
from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.results import edges, growth
from cayley_pallas.results.antipodes import Antipodes
from cayley_pallas.results.plot import plot_growth
from cayley_pallas.runtime.file_io import AnyPath, write_text
from cayley_pallas.search.findings import Findings, Result, StopReason, StoredLayers

RESULT_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class BfsResult(Findings):
    """The outcome of `bfs`.

    Attributes:
        graph: The graph that was searched.
        layer_sizes: The number of states at each distance from the start.
        layers: The stored layers' states, by distance.
        stop_reason: "completed"; the name of the option that stopped the search; "overflow"
            if the next layer has a matrix entry beyond 64 bits;
            "interrupted" by a signal; or "failed" with an error.
        layer_classes: The number of classes at each distance, if a `symmetry` was named.
        metrics: What the search cost, as plain data that can be saved as JSON.
    """

    def antipodes(
        self, *, first: int | None = None, memory_limit: int | str | None = None
    ) -> Antipodes:
        """A sequence with an item for each farthest state: its `state`, `cycles` and `word`.

        Reading the first word may search the graph once more, within `memory_limit`.

        Args:
            first: The first point, 0 or 1. The default is that of the generators' cycles, or 1.

        Raises:
            InputError: The search was not completed.
        """
        return Antipodes(self, first, memory_limit)

    def save(self, path: AnyPath) -> None:
        """Writes all of this result, its graph included, to one file for `load_result`."""
        write_findings(self, path)

    def to_csv(self, path: AnyPath | None = None) -> str:
        """The growth as CSV with a row for each layer, also written to `path` if there is one."""
        return _also_written(growth.growth_csv([self]), path)

    def to_json(self, path: AnyPath | None = None) -> str:
        """The growth and the metrics as JSON, also written to `path` if there is one."""
        return _also_written(json.dumps(growth.growth_data(self)) + "\n", path)

    def to_bfile(self, path: AnyPath | None = None) -> str:
        """The growth as an OEIS b-file, also written to `path` if there is one."""
        return _also_written(growth.growth_bfile(self), path)

    def plot(
        self,
        path: AnyPath | None = None,
        *,
        ax: Any = None,
        log: bool = True,
        label: str | None = None,
        color: Any = None,
    ) -> Any:
        """Draws the growth, and returns Matplotlib's axes. It needs the `plot` extra.

        Args:
            path: Save the picture here, in the format of its suffix, instead of showing it.
            ax: Draw on these axes, perhaps beside other results.
            log: Whether the number of states is on a logarithmic scale.
            label: What the legend calls the curve. The default is the graph's title.
            color: Any colour of Matplotlib's.
        """
        return plot_growth([self], path, ax, log, label, color)

    def vertices(self) -> np.ndarray:
        """Every state that was found, layer after layer. Exports number them in this order."""
        return edges.vertices(self)

    def edges(self) -> np.ndarray:
        """A row (source, target, generator) for each move from one found state to another."""
        return edges.edges(self)

    def adjacency_matrix(self) -> Any:
        """A SciPy sparse array whose entry (i, j) counts the generators that take i to j."""
        return edges.adjacency_matrix(self)

    def to_networkx(self, *, directed: bool | None = None) -> Any:
        """A NetworkX graph; nodes have a `distance` and a `state`, edges a `generator`.

        It is a multigraph if two generators join the same two states.

        Args:
            directed: The default is undirected if the generators are closed under inverses, and
                every edge has its own way back.
        """
        return edges.to_networkx(self, directed)

    def __repr__(self) -> str:
        sizes = list(map(str, self.layer_sizes))
        shown = ", ".join(sizes if len(sizes) <= 40 else [*sizes[:20], "...", *sizes[-10:]])
        name = growth.remarked_label(self)
        return f"BfsResult({name}: {growth.summary(self)}; layer_sizes=[{shown}])"

    def _repr_html_(self) -> str:
        return growth.growth_html(self)


def load_result(path: AnyPath) -> BfsResult:
    """Reads what `BfsResult.save` wrote: the graph, its growth, stored layers and metrics.

    Raises:
        InputError: The file cannot be read, is damaged, or is from a later release.
    """
    return read_findings(path, BfsResult)


def _also_written(text: str, path: AnyPath | None) -> str:
    if path is not None:
        write_text(path, text)
    return text


def write_findings(result: Findings, path: AnyPath) -> None:
    graph, arrays = records.graph_record(result.graph)
    layers = result.layers
    data = {
        "graph": graph,
        "layer_sizes": result.layer_sizes,
        "stop_reason": result.stop_reason,
        "metrics": result.metrics,
        "key_format": KEY_FORMAT,
        "packing": records.packing_record(layers.space.packing),
        "stored_depths": list(layers),
    }
    data |= {"layer_classes": result.layer_classes} if result.layer_classes else {}
    arrays |= {f"layer_{depth}": layers.keys_by_depth[depth] for depth in layers}
    write_container(path, "result", RESULT_FORMAT, data, arrays)


def read_findings(path: AnyPath, kind: type[Result]) -> Result:
    contents = read_container(path, "result", RESULT_FORMAT)
    data, arrays = contents.data, contents.arrays
    if data.get("key_format") != KEY_FORMAT:
        raise InputError(
            f"{path} holds keys in format {data.get('key_format')}, but this release reads "
            f"format {KEY_FORMAT}; upgrade cayley-pallas"
        )
    with damage_reported(path):
        graph = records.graph_from_record(data["graph"], arrays)
        packing = records.packing_from_record(data["packing"])
        sizes = [int(size) for size in data["layer_sizes"]]
        stored = {depth: arrays[f"layer_{depth}"] for depth in data["stored_depths"]}
        for depth, keys in stored.items():
            if keys.dtype != np.uint32 or keys.shape != (packing.words, sizes[depth]):
                raise InputError(f"layer {depth} does not have the size that it lists")
        if data["stop_reason"] not in get_args(StopReason):
            raise InputError(f"its stop reason {data['stop_reason']!r:.40} is not known")
        classes = [int(count) for count in data.get("layer_classes", ())] or None
        if classes and len(classes) != len(sizes):
            raise InputError("it lacks the classes of some layer")
        layers = StoredLayers(stored, SearchSpace(graph, packing), sizes)
        return kind(graph, sizes, layers, data["stop_reason"], dict(data["metrics"]), classes)
