"""Shortest paths, by two breadth-first searches that meet in the middle."""

from typing import Any

import numpy as np

from cayley_pallas.errors import CayleyPallasError, EntryOverflowError
from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.foreign import as_graph
from cayley_pallas.graphs.graph import Graph, has_inverses
from cayley_pallas.method import Demand
from cayley_pallas.runtime.progress import check_progress, status_line
from cayley_pallas.runtime.resources import check_engine_name
from cayley_pallas.search.driver import Driver
from cayley_pallas.solving.arguments import endpoints
from cayley_pallas.solving.colours import same_colours
from cayley_pallas.solving.tracing import check_replay, path_to_key

_DEFAULT_KEY_BYTES = 4 * 2**30


class SearchLimitError(CayleyPallasError):
    """A search reached a limit before it had found a path, or proved that there is none.

    Attributes:
        lower_bound: Every path has at least this many moves.
    """

    lower_bound = 0


def shortest_path(
    graph: Graph,
    start: Any,
    target: Any = None,
    *,
    max_length: int | None = None,
    max_states: int | None = None,
    engine: str = "auto",
    progress: bool | None = None,
) -> list[int] | None:
    """A shortest path from `start` to `target`, as generator indices.

    Args:
        target: The default is the central state.
        max_length: The longest path to look for.
        max_states: The most states to hold, counting each neighbour in a step as a new one.
            The default is as many as fit in 4 GiB.
        engine: As for `bfs`.
        progress: True shows a status line; None shows it on a terminal or in a notebook.

    Returns:
        None only when it is proved that there is no path.

    Raises:
        SearchLimitError: It would have to pass `max_length` or `max_states`, or the entries
            of integer matrices would leave 64 bits.
    """
    graph = as_graph(graph)
    start, target = endpoints(graph, start, target)
    max_length, max_states = check_limits(max_length, max_states, engine, progress)
    if not same_colours(graph, start, target):
        return None

    forward = _Side(graph, start, engine)
    backward = _Side(graph.inverted(), target, engine) if has_inverses(graph) else None
    growing = [side for side in (forward, backward) if side]
    far_layers = backward.layers if backward else [forward.space.keys_of(target[None])]
    max_states = max_states or _DEFAULT_KEY_BYTES // (4 * forward.space.words)
    length, held = 0, 2
    with status_line(progress, graph.title) as set_status:
        # No path is shorter than `length`, so one of that length joins the two newest layers.
        while (middle := _common_key(forward.layers[-1], far_layers[-1])) is None:
            if length == max_length:
                raise _limit(length, f"max_length={max_length}")
            if not growing:
                raise _limit(length, "the limit of 64 bits for the entries of a matrix")
            side = min(growing, key=_Side.frontier)
            if held + side.frontier() * len(graph.generators) > max_states:
                raise _limit(length, f"max_states={max_states:,}")
            try:
                if not side.grow():
                    return None
            except EntryOverflowError:
                growing.remove(side)
                continue
            length, held = length + 1, held + side.frontier()
            set_status(f"length {length} | {held:,} states")

    path = forward.path_to(middle) + (backward.path_to(middle)[::-1] if backward else [])
    check_replay(np.array_equal(graph.apply_path(start, path), target))
    return path


def check_limits(
    max_length: Any, max_states: Any, engine: Any, progress: Any
) -> tuple[int | None, int | None]:
    check_engine_name(engine)
    check_progress(progress)
    longest = checks.count_or_none(max_length, "max_length")
    return longest, checks.count_or_none(max_states, "max_states", least=1)


class _Side:
    """A search from one end. Both ends have the same colours, and so the same packing."""

    def __init__(self, graph: Graph, origin: np.ndarray, engine: str) -> None:
        self._driver = Driver(graph, origin[None], Demand(watched=True), "sorted", engine)
        self.space = self._driver.space
        self.layers: list[np.ndarray] = [self._driver.first.to_numpy()]

    def frontier(self) -> int:
        return self.layers[-1].shape[1]

    def grow(self) -> bool:
        """Adds a layer, unless there is no state left to find."""
        layer = self._driver.advance()
        if layer.count:
            self.layers.append(np.ascontiguousarray(layer.to_numpy()))
        return layer.count > 0

    def path_to(self, key: np.ndarray) -> list[int]:
        return path_to_key(self.space, self.layers, key, len(self.layers) - 1)


def _common_key(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    small, large = sorted((first, second), key=np.size)
    common = np.flatnonzero(keys.find(large, small) >= 0)
    return small[:, common[0]] if common.size else None


def _limit(length: int, limit: str) -> SearchLimitError:
    error = SearchLimitError(
        f"the search reached {limit}; there is no path of up to {length} "
        f"move{'s' * (length != 1)}, but there may be a longer one"
    )
    error.lower_bound = length + 1
    return error
