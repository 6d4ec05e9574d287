"""Every shortest path of a query, one after another.

Where two balls have met, their layers hold them all. Where IDA* or a table found the first, each
neighbour of the start is asked whether it is one move nearer, and so on, until balls meet.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cayley_pallas.errors import EntryOverflowError
from cayley_pallas.graphs.graph import apply_generator
from cayley_pallas.graphs.inverses import has_inverses
from cayley_pallas.graphs.space import Neighbours
from cayley_pallas.groups.pieces import label_pieces
from cayley_pallas.runtime.allowance import LimitReached, limited, with_grace
from cayley_pallas.runtime.progress import status_line
from cayley_pallas.runtime.timing import Deadline, import_as_compiling
from cayley_pallas.solving.exact import ExactOptions, ExactSearch, SearchLimitError
from cayley_pallas.solving.meeting import Meeting
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.tracing import edges_into

_Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # Where each parent's begin; moves; children.
_Search = Callable[[Query, int | None], tuple[list[int] | None, Meeting | None]]


def every_shortest_path(
    query: Query,
    options: ExactOptions,
    seconds: float | None,
    max_length: int | None = None,
    progress: bool | None = None,
) -> Iterator[list[int]]:
    """The limits hold for each path, and not while the caller has it."""
    graph, deadline = query.graph, Deadline(seconds)
    hasty = replace(options, is_one_of_many=True)

    def search(each: Query, most: int | None) -> tuple[list[int] | None, Meeting | None]:
        with status_line(progress, graph.title) as set_status:
            exact = ExactSearch(each, options if each is query else hasty, set_status)
            path = exact.run(deadline, most)
        return path, exact.meeting_at(len(path)) if path else None

    paths, length = _paths(query, search, max_length), 0
    while True:
        deadline = Deadline(seconds)
        try:
            with limited(graph.generators, with_grace(seconds), options.memory_limit):
                path = next(paths, None)
        except LimitReached as limit:
            error = SearchLimitError(f"the search reached {limit}; there may be more paths")
            error.lower_bound = length
            raise error from None
        if path is None:
            return
        query.replay(path)
        length = len(path)
        yield path


def _paths(query: Query, search: _Search, max_length: int | None) -> Iterator[list[int]]:
    first, meeting = search(query, max_length)
    if first is None:
        return
    yield list(first)
    too_far, hopeful = set[tuple[bytes, int]](), None
    pending: list[tuple[list[int], np.ndarray]] = [([], query.start)]
    while pending:
        path, state = pending.pop()
        left = len(first) - len(path)
        if path:
            if (state.tobytes(), left) in too_far:
                continue
            is_near, meeting = _is_within(replace(query, start=state), left, search)
            if not is_near:
                too_far.add((state.tobytes(), left))
                continue
        if meeting or not left:
            whole = (path + rest for rest in (_through(meeting) if meeting else [[]]))
            yield from (each for each in whole if each != first)
        else:
            moves = range(len(query.graph.names))
            states = np.concatenate([apply_generator(query.graph, m, state[None]) for m in moves])
            hopeful = hopeful or _by_breakpoints(query)
            pending += [([*path, move], states[move]) for move in hopeful(states, left - 1)[::-1]]
        meeting = None


def _by_breakpoints(query: Query) -> Callable[[np.ndarray, int], list[int]]:
    """Which of a batch of states may be within so many moves. It spares most of them a search."""
    import_as_compiling("cayley_pallas.solving.ida.structure")
    from cayley_pallas.solving.ida.structure import structure_of

    if (structure := structure_of(query.graph)) is None or query.ends is None:
        return lambda states, _: list(range(len(states)))
    labelling = label_pieces(structure.generators, structure.pieces, query.ends)
    bounds = structure.breakpoints(query, labelling)

    def hopeful(states: np.ndarray, moves: int) -> list[int]:
        labels, kept = labelling.of(states), structure.forwards.staying(len(states))
        for bound in bounds:
            kept = bound.keep(labels, kept, moves) if kept.size else kept
        return (kept >> 32).tolist()

    return hopeful


def _is_within(query: Query, moves: int, search: _Search) -> tuple[bool, Meeting | None]:
    try:
        path, meeting = search(query, moves)
    except SearchLimitError as error:
        if error.lower_bound > moves:
            return False, None
        raise LimitReached(error._limit) from None
    return path is not None, meeting


def _through(meeting: Meeting) -> Iterator[list[int]]:
    """Depth first, along edges that all lie on some shortest path."""
    forwards = Neighbours(meeting.forward.space)
    edges = [_edges(forwards, *pair) for pair in pairwise(_on_paths(meeting, forwards))]
    path: list[int] = []
    trail = [iter(range(*edges[0][0][:2]))]
    while trail:
        depth = len(trail) - 1
        if (edge := next(trail[-1], None)) is None:
            trail.pop()
            continue
        _, moves, children = edges[depth]
        path[depth:] = [int(moves[edge])]
        if depth + 1 == len(edges):
            yield list(path)
        else:
            trail.append(iter(range(*edges[depth + 1][0][children[edge] :][:2])))


def _on_paths(meeting: Meeting, forwards: Neighbours) -> list[np.ndarray]:
    """For each distance from the start, the keys that a shortest path passes."""
    space = meeting.forward.space
    backwards = Neighbours(space.inverted()) if has_inverses(space.graph) else None
    layers = [meeting.arrivals()]
    for layer in meeting.forward.layers[-2::-1]:
        parents = None
        if backwards:
            with suppress(EntryOverflowError):  # in undoing a move that was not made
                parents = _reached(backwards, layers[-1], layer)
        if parents is None:
            found = [parent for _, parent, _ in edges_into(forwards, layer, layers[-1])]
            parents = layer[:, np.unique(np.concatenate(found))]
        layers.append(parents)
    layers.reverse()
    for layer in meeting.backward.layers[-2::-1] if meeting.backward else ():
        layers.append(_reached(forwards, layers[-1], layer))
    return layers


def _reached(neighbours: Neighbours, some: np.ndarray, layer: np.ndarray) -> np.ndarray:
    found = [child for child, _, _ in edges_into(neighbours, some, layer)]
    return layer[:, np.unique(np.concatenate(found))]


def _edges(forwards: Neighbours, parents: np.ndarray, children: np.ndarray) -> _Edges:
    child, parent, move = map(
        np.concatenate, zip(*edges_into(forwards, parents, children), strict=True)
    )
    order = np.lexsort((move, parent))
    return parent[order].searchsorted(np.arange(parents.shape[1] + 1)), move[order], child[order]
