"""`diameter`: one search for a Cayley graph, and bounds on every other start for a coset graph.

A coset graph is held whole, so its size has a limit, and there are quick ways to see it passed.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from cayley_pallas.errors import EntryOverflowError, InputError, OutOfMemoryError
from cayley_pallas.graphs.counting import count_within, is_cayley_graph, most_states
from cayley_pallas.graphs.graph import Graph, as_graph
from cayley_pallas.graphs.space import search_space
from cayley_pallas.groups.matrices import multiply
from cayley_pallas.results.bfs import bfs
from cayley_pallas.runtime.progress import status_line
from cayley_pallas.runtime.resources import budget_for
from cayley_pallas.runtime.signals import interruptible
from cayley_pallas.search.diameter.uncompiled import diameter_if_small
from cayley_pallas.search.findings import Findings, Layer, label
from cayley_pallas.terminal import short_bytes

MAX_STATES = 5_000_000
MAX_ENTRIES = 250_000_000  # States, times the larger of the generators and the words of a key.
_BYTES_FOR_A_STATE, _SMALL_BYTES = 200, 1 << 23
_EFFORT = 300_000  # products of permutations, to count the states before any search
_MOST_ROWS = 16  # of matrices whose powers are tried


def diameter(graph: Graph | Any, *, progress: bool | None = None) -> int:
    """The greatest distance from one state to another, among those that the central state reaches.

    A Cayley graph takes one search. Any other graph may have at most 5 million states, and
    fewer if it has over 50 generators.

    Raises:
        InputError: The graph is too large, or a state has no path back to the central state.
        EntryOverflowError: An integer matrix would leave 64 bits.
        SearchInterrupted: On Ctrl-C or SIGTERM.
    """
    graph = as_graph(graph)
    with interruptible():
        result = bfs(graph, stop_condition=size_guard(graph), progress=progress)
        return diameter_from(result, progress)


def diameter_from(result: Findings, progress: bool | None = None, **how: Any) -> int:
    """Goes on from a search from one state, with no limit but `size_guard`.

    `how` has the options of `bfs` that a second search, for the layers, must keep.
    """
    if result.stop_reason == "overflow":
        raise EntryOverflowError(
            f"{label(result)} has a matrix entry beyond 64 bits, so its diameter cannot be found"
        )
    if result.diameter is not None:
        return result.diameter
    if not result.completed or result.num_states > state_limit(result.graph):
        raise too_large(result.graph)
    spare = spare_bytes(result, how.get("memory_limit"))
    if len(result.layers) < len(result.layer_sizes):
        how |= {"start_states": result.layers[0], "max_layer_size_to_store": None}
        result = bfs(result.graph, progress=progress, **how)
    if (small := diameter_if_small(result)) is not None:
        return small
    from cayley_pallas.search.diameter import adjacency, bounds, symmetries

    with status_line(progress, result.graph.title) as set_status, interruptible():
        set_status(f"listing the moves of {result.num_states:,} states")
        table = adjacency.move_table(result)
        edges = adjacency.edges_of(table, result.graph.inverse_closed)
        set_status("looking for symmetries")
        orbits = symmetries.orbits_of(result.graph, table, edges.forward)
        del table
        return bounds.greatest_distance(edges, orbits, spare, set_status)


def size_guard(graph: Graph) -> Callable[[Layer], bool] | None:
    """A stop condition that ends the first search once the graph is too large, if it may be.

    Raises:
        InputError: A quick look shows that it is too large.
    """
    start = graph.central_state
    if graph.modulo != 0 and is_cayley_graph(graph, start):  # Integer matrices may never end.
        return None
    limit, bound = state_limit(graph), most_states(graph, start)
    if bound is not None and bound <= limit:
        return None
    if graph.modulo is None and (states := count_within(graph, start, _EFFORT)):
        if is_cayley_graph(graph, start, states):
            return None
        if states > limit:
            raise too_large(graph)
    if graph.modulo is not None and _has_a_long_walk(graph, limit):
        raise too_large(graph)
    found = 1

    def is_past_the_limit(layer: Layer) -> bool:
        nonlocal found
        found += layer.size
        return found > limit

    return is_past_the_limit


def state_limit(graph: Graph) -> int:
    words = search_space(graph, graph.central_state[None]).words
    return min(MAX_STATES, MAX_ENTRIES // max(len(graph.generators), words))


def spare_bytes(result: Findings, memory_limit: Any) -> int:
    """What the limit leaves beside the keys, the moves, the edges and one core's searches."""
    graph, limit = result.graph, budget_for(memory_limit).limit
    for_moves = (12 if graph.inverse_closed else 20) * len(graph.generators)
    needed = result.num_states * (12 * result.layers.space.words + for_moves + _BYTES_FOR_A_STATE)
    if needed > max(limit, _SMALL_BYTES):
        raise OutOfMemoryError(
            f"the diameter of {graph.title or 'the graph'} from all starts needs about "
            f"{short_bytes(needed)}, but the memory limit is {short_bytes(limit)}"
        )
    return max(0, limit - needed)


def too_large(graph: Graph) -> InputError:
    return InputError(
        f"{graph.title or 'the graph'} has over {state_limit(graph):,} states, which is the "
        "limit for finding its diameter from all starts; a plain bfs gives the eccentricity of one"
    )


def _has_a_long_walk(graph: Graph, limit: int) -> bool:
    """Whether repeating a short word passes the limit. A search takes minutes to go so deep."""
    modulo, moves = graph.modulo or 0, list(graph.generators[:3])
    if len(moves[0]) > _MOST_ROWS:
        return False
    start = graph.central_state.reshape(len(moves[0]), -1)
    with suppress(EntryOverflowError):  # Entries that grow so fast end a search soon enough.
        moves.append(multiply(moves[0], moves[len(moves) > 1], modulo))
        return any(_never_repeats(move, start, modulo, math.isqrt(limit) + 1) for move in moves)
    return False


def _never_repeats(move: np.ndarray, state: np.ndarray, modulo: int, steps: int) -> bool:
    """True proves that the walk has over `steps` squared states: baby steps and giant steps."""
    giant = move
    for _ in range(steps - 1):
        giant = multiply(giant, move, modulo)
    for _ in range(steps):  # A shorter walk is then on its cycle.
        state = multiply(giant, state, modulo)
    seen, near = set(), state
    for _ in range(steps):
        seen.add(near.tobytes())
        near = multiply(move, near, modulo)
    for _ in range(steps):
        if (state := multiply(giant, state, modulo)).tobytes() in seen:
            return False
    return True
