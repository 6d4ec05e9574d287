"""Shortest paths between states, and shortest words for elements, with a proof that they are."""

from collections.abc import Iterator
from typing import Any

from cayley_pallas.graphs.checks import count_or_none, whole_number
from cayley_pallas.graphs.fields.row_vectors import as_written
from cayley_pallas.graphs.graph import Graph, as_graph, on_elements
from cayley_pallas.graphs.notation.reading import checked_element
from cayley_pallas.runtime.allowance import limited, share, with_grace
from cayley_pallas.runtime.progress import status_line
from cayley_pallas.runtime.timing import Deadline
from cayley_pallas.solving.arguments import checked_seconds
from cayley_pallas.solving.ends import start_and_targets
from cayley_pallas.solving.exact import ExactSearch, checked_options, is_not_in_group
from cayley_pallas.solving.geodesics import every_shortest_path
from cayley_pallas.solving.query import Query

SECONDS = 60


def shortest_path(
    graph: Graph,
    start: Any,
    target: Any = None,
    *,
    max_length: int | None = None,
    max_states: int | None = None,
    engine: str = "auto",
    progress: bool | None = None,
    time_limit: float | None = SECONDS,
    memory_limit: int | str | None = "auto",
    wildcards: int = 0,
    bounds: Any = (),
) -> list[int] | None:
    """A shortest path from `start` to `target`, as generator indices.

    It meets in the middle, and where that is slow or would not fit, goes on by IDA*, or by a
    distance table if that is quicker.

    Args:
        target: A state, an algorithm that makes it from the central state, or a list of which any
            will do. The default is the central state.
        max_length: The longest path to look for.
        max_states: Only meet in the middle, and hold at most this many states, counting each
            neighbour in a step as a new one.
        engine: As for `bfs`. IDA* among permutations always runs on the CPU's cores.
        progress: True shows a status line; None shows it on a terminal or in a notebook.
        time_limit: In seconds, for all of the call but compiling. None is no limit.
        memory_limit: Bytes, or a size such as "2GB", for all of the call. "auto" is 4 GiB, or with
            `max_states` as much as those take; but at most 80% of the memory that is free.
        wildcards: Accept a state that differs from a target in at most this many positions.
        bounds: Functions that take a NumPy batch of states, and give for each a number of moves
            that it needs at least. One that gives too many makes the result wrong.

    Returns:
        None only when it is proved that there is no path.

    Raises:
        SearchLimitError: It would have to pass one of the limits, or the entries of integer
            matrices would leave 64 bits.
    """
    graph = as_graph(graph)
    start, targets = start_and_targets(graph, start, target)
    max_length = count_or_none(max_length, "max_length")
    options = checked_options(max_states, memory_limit, bounds, engine)
    seconds = checked_seconds(time_limit, "time_limit")
    deadline, wildcards = Deadline(seconds), whole_number(wildcards, "wildcards")
    with (
        limited(graph.generators, with_grace(seconds), options.memory_limit),
        status_line(progress, graph.title) as set_status,
    ):
        query = Query(graph, start, targets, wildcards)
        return ExactSearch(query, options, set_status).run(deadline, max_length)


def all_shortest_paths(
    graph: Graph,
    start: Any,
    target: Any = None,
    *,
    max_length: int | None = None,
    max_states: int | None = None,
    engine: str = "auto",
    progress: bool | None = None,
    time_limit: float | None = SECONDS,
    memory_limit: int | str | None = "auto",
    wildcards: int = 0,
    bounds: Any = (),
) -> Iterator[list[int]]:
    """Yields every shortest path once, and looks for the next only when it is asked for.

    Each order of commuting moves is a path. The options are those of `shortest_path`, but
    `time_limit` is for each path. It yields nothing only when it is proved that there is none.

    Raises:
        SearchLimitError: The search for a path would have to pass one of the limits.
    """
    graph = as_graph(graph)
    start, targets = start_and_targets(graph, start, target)
    return every_shortest_path(
        Query(graph, start, targets, whole_number(wildcards, "wildcards")),
        checked_options(max_states, memory_limit, bounds, engine),
        checked_seconds(time_limit, "time_limit"),
        count_or_none(max_length, "max_length"),
        progress,
    )


def word(
    graph: Graph | Any,
    element: Any,
    *,
    first: int | None = None,
    max_length: int | None = None,
    max_states: int | None = None,
    engine: str = "auto",
    progress: bool | None = None,
    time_limit: float | None = SECONDS,
    memory_limit: int | str | None = "auto",
) -> list[str] | None:
    """The names of a shortest word whose product is `element`, or None if it is not in the group.

    Products go from left to right, as in GAP and SymPy. The central state plays no part. The other
    options are those of `shortest_path`.

    Args:
        element: Cycles such as "(1,2,4)(3,5)", a list of images, or a SymPy permutation. For a
            graph of matrices, a matrix.
        first: The first point of the cycles, 0 or 1. The default is that of the generators'
            cycles; if they had none, 1 unless a 0 appears.

    Raises:
        SearchLimitError: The search would have to pass a limit.
    """
    graph = on_elements(as_written(as_graph(graph)))
    options = checked_options(max_states, memory_limit, (), engine)
    max_length = count_or_none(max_length, "max_length")
    deadline = Deadline(seconds := checked_seconds(time_limit, "time_limit"))
    wanted = checked_element(graph, element, first).images
    with (
        limited(graph.generators, with_grace(seconds), options.memory_limit),
        status_line(progress, graph.title) as set_status,
    ):
        if wanted is None:
            return None
        query = Query(graph, graph.central_state, wanted[None])
        with share(0.5):
            if is_not_in_group(query, wanted):
                return None
        path = ExactSearch(query, options, set_status).run(deadline, max_length)
    return None if path is None else [graph.names[move] for move in reversed(path)]
