"""Distances and shortest paths, read from a search that kept its layers."""

from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.graph import Graph, apply_generator
from cayley_pallas.results.result import BfsResult
from cayley_pallas.solving.tracing import check_replay, trace_back


def distances(result: BfsResult, states: Any) -> np.ndarray:
    """The distance from the start of a search to each of `states`.

    Args:
        result: A search made with `max_layer_size_to_store=None`.
        states: One state or a list of states.

    Returns:
        One int64 for each state, and -1 for a state that the search did not reach. Such a
        state is unreachable if `result.completed`; otherwise it may only be further away.
    """
    return _locate(result, states)[1]


def paths_to(result: BfsResult, states: Any) -> list[list[int] | None]:
    """A shortest path from the start of a search to each of `states`, as generator indices.

    The arguments are those of `distances`, and None stands where that gives -1. If the
    search had several start states, a path begins at the nearest.
    """
    batch, depths = _locate(result, states)
    space, found = result.layers.space, np.flatnonzero(depths >= 0)
    ends = space.keys_of(batch[found])
    paths, origins = trace_back(space, all_layers(result), ends, depths[found])
    reached = _replay(result.graph, space.states_of(origins), paths)
    check_replay(np.array_equal(reached, space.states_of(ends)))
    by_index = dict(zip(found.tolist(), paths, strict=True))
    return [by_index.get(index) for index in range(len(batch))]


def all_layers(result: Any, name: str = "result") -> list[np.ndarray]:
    """The sorted keys of every layer."""
    if not isinstance(result, BfsResult):
        raise InputError(f"{name} must be what bfs() returns; got {type(result).__name__}")
    stored = result.layers.keys_by_depth
    for depth, size in enumerate(result.layer_sizes):
        if depth not in stored:
            raise InputError(
                f"the search did not keep layer {depth}, of {size:,} states; "
                "repeat it with max_layer_size_to_store=None to keep every layer"
            )
    return [stored[depth] for depth in range(len(result.layer_sizes))]


def _locate(result: BfsResult, states: Any) -> tuple[np.ndarray, np.ndarray]:
    """The checked batch, and the depth of each of its states."""
    layers, space = all_layers(result), result.layers.space
    batch = checks.states(states, space.packing.state_shape, "states")
    depths = np.full(len(batch), -1, np.int64)
    pending = np.flatnonzero(space.has_keys_for(batch))
    wanted = space.keys_of(batch[pending])
    for depth, layer in enumerate(layers):
        if not pending.size:
            break
        here = keys.find(layer, wanted) >= 0
        depths[pending[here]] = depth
        pending, wanted = pending[~here], wanted[:, ~here]
    return batch, depths


def _replay(graph: Graph, states: np.ndarray, paths: list[list[int]]) -> np.ndarray:
    """Applies each path to its own state, in place."""
    for step in range(max(map(len, paths), default=0)):
        moves = np.array([path[step] if step < len(path) else -1 for path in paths])
        for move in np.unique(moves[moves >= 0]).tolist():
            states[moves == move] = apply_generator(graph, move, states[moves == move])
    return states
