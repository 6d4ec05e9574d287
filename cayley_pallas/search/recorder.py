"""Takes the layers of one search as they come: what to keep, and when to stop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import Packing
from cayley_pallas.search.layer import Layer
from cayley_pallas.search.result import BfsResult, StopReason, StoredLayers


@dataclass(frozen=True)
class Limits:
    max_depth: int | None
    max_stored: int | None
    max_explored: int | None
    stop_condition: Callable[[Layer], bool] | None


def checked_limits(
    max_diameter: Any, max_layer_size_to_store: Any, max_layer_size_to_explore: Any, condition: Any
) -> Limits:
    if condition is not None and not callable(condition):
        raise InputError(f"stop_condition must be a function of a layer; got {condition!r}")
    return Limits(
        checks.count_or_none(max_diameter, "max_diameter"),
        checks.count_or_none(max_layer_size_to_store, "max_layer_size_to_store"),
        checks.count_or_none(max_layer_size_to_explore, "max_layer_size_to_explore"),
        condition,
    )


class Recorder:
    """Give it each layer from layer 0 on, until `reason` is set."""

    def __init__(self, graph: Graph, packing: Packing, limits: Limits) -> None:
        self._graph = graph
        self._packing = packing
        self._limits = limits
        self._stored: dict[int, np.ndarray] = {}
        self._newest: KeySet | None = None
        self.sizes: list[int] = []
        self.reason: StopReason | None = None

    def add(self, layer: KeySet) -> None:
        """An empty layer completes the search."""
        depth, limits = len(self.sizes), self._limits
        if not layer.count:
            self.reason = "completed"
            if depth - 1 not in self._stored and self._newest is not None:
                self._stored[depth - 1] = self._newest.to_numpy().copy()
            self._newest = None  # In a batch, it would keep every graph's layer alive.
            return
        self._newest = layer
        self.sizes.append(layer.count)
        if depth == 0 or limits.max_stored is None or layer.count <= limits.max_stored:
            self._stored[depth] = layer.to_numpy().copy()
        condition = limits.stop_condition
        if depth > 0 and condition is not None and condition(Layer(depth, layer, self._packing)):
            self.reason = "stop_condition"
        elif depth > 0 and limits.max_explored is not None and layer.count >= limits.max_explored:
            self.reason = "max_layer_size_to_explore"
        elif depth == limits.max_depth:
            self.reason = "max_diameter"
        if self.reason:
            self._newest = None

    def result(self, metrics: dict[str, Any]) -> BfsResult:
        layers = StoredLayers(self._stored, self._packing)
        return BfsResult(self._graph, self.sizes, layers, self.reason or "interrupted", metrics)
