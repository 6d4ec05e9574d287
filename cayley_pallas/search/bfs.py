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
from cayley_pallas.search.metrics import MeteredEngine, Stopwatch, summarise
from cayley_pallas.search.progress import search_progress
from cayley_pallas.search.recorder import Limits, Recorder, checked_limits
from cayley_pallas.search.result import BfsResult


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
        progress: Whether to show progress on standard error. The default is to show it on
            a terminal or in a notebook, once the search has taken a moment.

    Raises:
        InputError: An argument is wrong, or the named engine cannot take this graph.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"graph must be a cayley_pallas.Graph; got {type(graph).__name__}")
    limits = checked_limits(
        max_diameter, max_layer_size_to_store, max_layer_size_to_explore, stop_condition
    )
    check_engine_name(engine)
    starts = graph.central_state[None]
    if start_states is not None:
        starts = checks.states(start_states, graph.central_state.shape, "start_states")
    with search_progress(progress, graph.title) as report_layer:
        return run_search(graph, starts, limits, engine, report_layer)


def run_search(
    graph: Graph,
    starts: np.ndarray,
    limits: Limits,
    engine_name: str,
    report_layer: Callable[[int], None],
) -> BfsResult:
    """`bfs`, once its arguments are checked."""
    stopwatch = Stopwatch()
    space = search_space(graph, starts)
    recorder = Recorder(graph, space.packing, limits)
    first = key_set(keys.sorted_unique(space.keys_of(starts)))
    stepper = create_engine(engine_name, space.action, search_from=first)
    engine = MeteredEngine(stepper, engine_name, space.action)
    layers = walk_layers(engine, first, space.steps_to_undo)
    nothing = KeySet(first.planes, 0)
    while recorder.reason is None:
        try:
            layer = next(layers, nothing)
        except EntryOverflowError:
            recorder.reason = "overflow"
            break
        if layer.count:
            report_layer(layer.count)
        recorder.add(layer)
    return recorder.result(summarise(engine.steps, sum(recorder.sizes), *stopwatch.read()))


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
