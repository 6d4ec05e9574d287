"""The explicit graph as adjacency lists in both directions. States are numbered from the start."""

from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import InputError, SelfCheckError
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.space import Neighbours
from cayley_pallas.groups.permutations import row_chunks
from cayley_pallas.runtime.native.compiling import entry_point
from cayley_pallas.search.findings import Findings

FAR = 1 << 30  # beyond any distance


class Adjacency(NamedTuple):
    """The neighbours of state v are `items[starts[v]:starts[v + 1]]`."""

    starts: np.ndarray  # int64
    items: np.ndarray  # int32


class Edges(NamedTuple):
    forward: Adjacency
    backward: Adjacency
    undirected: bool


def move_table(result: Findings) -> np.ndarray:
    """(states, generators) int32, from all the layers. Neighbours get close numbers, for caches."""
    space, stored = result.layers.space.without_tables(), result.layers
    known = keys.sorted_unique(stored.all_keys())
    table, count = Neighbours(space).table(known), known.shape[1]
    if table.min() < 0:
        raise SelfCheckError("the self-check failed on all starts: a move leads out of the states")
    every_move = Adjacency(np.arange(count + 1) * table.shape[1], table.ravel())
    distances, order = search_from(every_move, keys.find(known, stored.keys_by_depth[0]).item())
    if np.bincount(distances[order]).tolist() != result.layer_sizes:
        raise SelfCheckError("the self-check failed on all starts: the moves give other layers")
    numbers = np.empty(count, np.int32)
    numbers[order] = np.arange(count)
    for rows in row_chunks(table):
        rows[:] = numbers[rows]
    return table[order]


def edges_of(table: np.ndarray, undirected: bool) -> Edges:
    """Leaves out loops and repeated edges.

    Raises:
        InputError: Some state has no path to the start.
    """
    degrees, parts, first = [np.zeros(1, np.int64)], [], 0
    for rows in row_chunks(table):
        ordered = np.sort(rows, axis=1)
        kept = ordered != np.arange(first, first + len(rows))[:, None]
        kept[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        degrees.append(kept.sum(axis=1))
        parts.append(ordered[kept])
        first += len(rows)
    forward = Adjacency(np.cumsum(np.concatenate(degrees)), np.concatenate(parts))
    del parts
    if undirected:
        return Edges(forward, forward, True)
    backward = _reversed(forward)
    if stranded := len(table) - len(search_from(backward, 0)[1]):
        raise InputError(
            f"the graph has no diameter, as it is not strongly connected: no path leads back to "
            f"the central state from {stranded:,} of its {len(table):,} states"
        )
    return Edges(forward, backward, False)


def _reversed(lists: Adjacency) -> Adjacency:
    from scipy.sparse import csr_array

    entries = np.ones(len(lists.items), bool), lists.items, lists.starts.astype(np.int32)
    columns = csr_array(entries, shape=(len(lists.starts) - 1,) * 2).tocsc()
    return Adjacency(columns.indptr.astype(np.int64), columns.indices.astype(np.int32, copy=False))


def search_from(lists: Adjacency, start: int, most: int = FAR) -> tuple[np.ndarray, np.ndarray]:
    """Distances, and the states in the order of them. It may stop once it has `most` states."""
    distances = np.full(len(lists.starts) - 1, FAR, np.int32)
    return distances, lower(lists, distances, np.array([start]), np.zeros(1), most)


def lower(
    lists: Adjacency, values: np.ndarray, seeds: np.ndarray, at_seeds: np.ndarray, most: int = FAR
) -> np.ndarray:
    """Lowers each value to a seed's plus the distance from it, and returns the states that fell.

    Values must already rise by at most 1 along an edge, as it goes on only from those that fall.
    """
    order, queue = np.argsort(at_seeds, kind="stable"), np.empty(len(values), np.int32)
    seeds, at_seeds = seeds[order].astype(np.int32), at_seeds[order].astype(np.int32)
    return queue[: _lower(*lists, values, seeds, at_seeds, queue, most)]


@entry_point
def _lower(
    starts: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    seeds: np.ndarray,
    at_seeds: np.ndarray,
    queue: np.ndarray,
    most: int,
) -> int:
    head = tail = seed = level = 0
    while (head < tail or seed < len(seeds)) and tail < most:
        level = level + 1 if head < tail else at_seeds[seed]
        while seed < len(seeds) and at_seeds[seed] == level:
            if values[seeds[seed]] > level:
                values[seeds[seed]], queue[tail] = level, seeds[seed]
                tail += 1
            seed += 1
        end = tail
        while head < end and tail < most:
            for edge in range(starts[queue[head]], starts[queue[head] + 1]):
                if values[items[edge]] > level + 1:
                    values[items[edge]], queue[tail] = level + 1, items[edge]
                    tail += 1
            head += 1
    return tail
