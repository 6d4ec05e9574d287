"""The part of a graph that a search reached, as explicit vertices and edges."""

from typing import Any

import numpy as np

from cayley_pallas.errors import EntryOverflowError, InputError, import_extra
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.graph import apply_generator
from cayley_pallas.graphs.space import Neighbours, SearchSpace
from cayley_pallas.groups.permutations import row_chunks
from cayley_pallas.runtime.native import rent
from cayley_pallas.runtime.resources import budget_for
from cayley_pallas.search.findings import Findings
from cayley_pallas.search.recorder import Limits
from cayley_pallas.search.run import search
from cayley_pallas.terminal import short_bytes

_MOST_STATES = 2**31 - 1
# Bytes at the peak, for each edge.
_IN_A_LIST, _IN_A_MATRIX, _IN_NETWORKX = 56, 20, 700


def _neighbour_keys(
    space: SearchSpace, states: np.ndarray, generator: int
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the states whose neighbour fits in 64 bits, and the keys of those."""
    graph = space.graph
    try:
        sources, moved = np.arange(len(states)), apply_generator(graph, generator, states)
    except EntryOverflowError:
        matrix = graph.generators[generator].astype(object)
        exact = (matrix @ states.reshape(len(states), len(matrix), -1)).reshape(states.shape)
        sources = np.flatnonzero(space.has_keys_for(exact))
        moved = exact[sources]
    return sources, space.keys_of(moved)


def _check_room(result: Findings, for_an_edge: int, for_a_label: int) -> None:
    graph, free = result.graph, budget_for(None).limit
    each = for_an_edge * len(graph.names) + for_a_label * graph.central_state.size
    needed = result.num_states * (each + 16 * result.layers.space.words + 48)
    if needed > free or result.num_states > _MOST_STATES:
        raise InputError(
            f"{result.num_states:,} states of this graph are too many to export: that needs "
            f"{short_bytes(needed)}, and {short_bytes(free)} can be had; cut the search short with "
            "max_diameter"
        )


def _keys(result: Findings) -> np.ndarray:
    """Of all layers, one after another. Those that were not stored are found again."""
    layers = result.layers
    if len(layers) <= result.depth:
        used = {step["engine"] for step in result.metrics.get("layers", ())}
        engine = "auto" if rent.can_pay(0) else "cpu"
        engine = "xla" if used == {"xla"} else engine  # Whoever names it may have turned Numba off.
        limits = Limits(result.depth, None)
        layers = search(result.graph, layers[0], limits, "sorted", engine).layers
    return layers.all_keys()


def vertices(result: Findings) -> np.ndarray:
    _check_room(result, 0, 24)
    return result.layers.space.states_of(_keys(result))


def _targets(space: SearchSpace, own: np.ndarray) -> np.ndarray:
    """(states, generators): the index of the key that each move leads to, or -1."""
    ordered = keys.sorted_unique(own)
    places = keys.finder(ordered)(own)
    numbers = np.full(len(places) + 1, -1, np.int32)  # The last is for -1.
    numbers[places] = np.arange(len(places))
    try:
        table = Neighbours(space.without_tables()).table(ordered)
    except EntryOverflowError:
        states = space.states_of(ordered)
        table = np.full((len(states), len(space.graph.names)), -1, np.int32)
        for generator in range(table.shape[1]):
            sources, moved = _neighbour_keys(space, states, generator)
            table[sources, generator] = keys.find(ordered, moved)
    for rows in row_chunks(table):
        rows[:] = numbers[rows]
    return table.take(places, axis=0)


def edges(result: Findings) -> np.ndarray:
    """(count, 3) source, target and generator of each edge, by source."""
    _check_room(result, _IN_A_LIST, 0)
    return _listed(_targets(result.layers.space, _keys(result)))


def _listed(targets: np.ndarray) -> np.ndarray:
    sources, generators = np.nonzero(targets >= 0)
    return np.stack([sources, targets[sources, generators], generators], axis=1)


def adjacency_matrix(result: Findings) -> Any:
    from scipy.sparse import csr_array

    _check_room(result, _IN_A_MATRIX, 0)
    targets = _targets(result.layers.space, _keys(result))
    targets.sort(axis=1)
    starts = np.concatenate([[0], (is_edge := targets >= 0).sum(axis=1).cumsum()])
    targets = targets[is_edge]
    starts = starts.astype(np.int32) if len(targets) <= _MOST_STATES else starts
    ones = np.ones(len(targets), np.int64)
    matrix = csr_array((ones, targets, starts), shape=(result.num_states,) * 2)
    matrix.sum_duplicates()
    return matrix


def to_networkx(result: Findings, directed: bool | None) -> Any:
    networkx, space = import_extra("networkx", "networkx"), result.layers.space
    _check_room(result, _IN_NETWORKX, 40)
    states, rows = space.states_of(own := _keys(result)), _listed(_targets(space, own))
    sources, targets, _ = rows.T
    pairs = sources * len(states) + targets
    # An undirected edge stands for the k-th edge from i to j, and the k-th from j to i.
    nth, ways_back = _rank_and_count(pairs, targets * len(states) + sources)
    if directed is None:
        directed = not result.graph.inverse_closed or bool((nth >= ways_back).any())
    if not directed:
        rows = rows[(sources <= targets) | (nth >= ways_back)]
    kind = "Multi" * bool(nth.any()) + "Di" * bool(directed) + "Graph"
    network, names = getattr(networkx, kind)(), result.graph.names
    distances = np.repeat(np.arange(len(result.layer_sizes)), result.layer_sizes).tolist()
    for index, state in enumerate(states.reshape(len(states), -1).tolist()):
        network.add_node(index, distance=distances[index], state=tuple(state))
    for source, target, generator in rows.tolist():
        network.add_edge(source, target, generator=names[generator])
    return network


def _rank_and_count(values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many equal ones come before each value, and how often each wanted one occurs."""
    order = values.argsort(kind="stable")
    ordered, ranks = values[order], np.empty_like(order)
    ranks[order] = np.arange(len(order)) - ordered.searchsorted(ordered)
    return ranks, ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted)
