"""Breadth-first search, one layer at a time, on any engine."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from cayley_pallas.engines.interface import Engine, KeySet, key_set
from cayley_pallas.engines.registry import check_engine_name, create_engine
from cayley_pallas.errors import EntryOverflowError, InputError
from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.space import search_space
from cayley_pallas.search.history import History
from cayley_pallas.search.layer import Layer
from cayley_pallas.search.progress import search_progress
from cayley_pallas.search.result import BfsResult, StopReason, StoredLayers


def bfs(
    graph: Graph,
    *,
    start_states: Any = None,
    max_diameter: int | None = None,
    max_layer_size_to_store: int | None = 1000,
    max_layer_size_to_explore: int | None = None,
    stop_condition: Callable[[Layer], bool] | None = None,
    engine: str = "auto",
    progress: bool | None = None,
) -> BfsResult:
    """Counts the states of `graph` by their distance from the start, exactly.

    Args:
        graph: The graph to search.
        start_states: One state or a list of states. The default is the central state.
        max_diameter: The most steps to take.
        max_layer_size_to_store: Keep the layers of at most this size; None keeps all.
            Layer 0 is always kept, and so is the last layer of a completed search.
        max_layer_size_to_explore: Stop after the first new layer of at least this size.
        stop_condition: Called with each new `Layer`; stop after one that it accepts.
        engine: "auto", or the engine that must run: "cpu", "pallas" or "xla".

    Raises:
        InputError: An argument is wrong, or the named engine cannot take this graph.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"graph must be a cayley_pallas.Graph; got {type(graph).__name__}")
    max_depth = checks.count_or_none(max_diameter, "max_diameter")
    max_stored = checks.count_or_none(max_layer_size_to_store, "max_layer_size_to_store")
    max_explored = checks.count_or_none(max_layer_size_to_explore, "max_layer_size_to_explore")
    if stop_condition is not None and not callable(stop_condition):
        raise InputError(f"stop_condition must be a function of a layer; got {stop_condition!r}")
    check_engine_name(engine)
    starts = graph.central_state[None]
    if start_states is not None:
        starts = checks.states(start_states, graph.central_state.shape, "start_states")

    space = search_space(graph, starts)
    stepper = create_engine(engine, space.action)
    first = key_set(keys.sorted_unique(space.keys_of(starts)))

    def reason_to_stop(depth: int, layer: KeySet) -> StopReason | None:
        if depth > 0 and stop_condition and stop_condition(Layer(depth, layer, space.packing)):
            return "stop_condition"
        if depth > 0 and max_explored is not None and layer.count >= max_explored:
            return "max_layer_size_to_explore"
        return "max_diameter" if depth == max_depth else None

    sizes: list[int] = []
    stored: dict[int, np.ndarray] = {}
    try:
        with search_progress(progress, graph.title) as report_layer:
            for depth, layer in enumerate(walk_layers(stepper, first, space.steps_to_undo)):
                sizes.append(layer.count)
                report_layer(layer.count)
                if depth == 0 or max_stored is None or layer.count <= max_stored:
                    stored[depth] = layer.to_numpy().copy()
                if reason := reason_to_stop(depth, layer):
                    break
            else:
                reason = "completed"
                stored[depth] = layer.to_numpy().copy()
    except EntryOverflowError:
        reason = "overflow"
    return BfsResult(graph, sizes, StoredLayers(stored, space.packing), reason)


def walk_layers(engine: Engine, first: KeySet, undo_steps: int | None) -> Iterator[KeySet]:
    """Yields `first` and each later layer, until one is empty."""
    history = History(undo_steps)
    layer = first
    for depth in count():
        yield layer
        history.add(layer, depth, engine)
        layer = engine.step(layer, history.seen())
        if not layer.count:
            return
