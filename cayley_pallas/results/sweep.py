"""A parameter sweep: one search and one row for each graph of a family, as dicts or as CSV."""

import inspect
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from cayley_pallas.errors import InputError, attach, check_choice
from cayley_pallas.families import ranges
from cayley_pallas.families.ranges import Arguments
from cayley_pallas.families.registry import family_named
from cayley_pallas.files.records import graph_fingerprint
from cayley_pallas.graphs.checks import plain_scalar
from cayley_pallas.graphs.graph import Graph, as_graph
from cayley_pallas.results.bfs import bfs
from cayley_pallas.results.diameter import diameter_from, size_guard
from cayley_pallas.results.growth import csv_text
from cayley_pallas.runtime.file_io import as_path
from cayley_pallas.runtime.signals import interruptible
from cayley_pallas.search.findings import Findings, label
from cayley_pallas.search.reducer import SYMMETRY_NAMES

Row = dict[str, Any]
_COUNTS = ("states", "eccentricity", "diameter", "antipodes", "mean", "variance")
COLUMNS = (*_COUNTS, "stop_reason", "depth", "ball")
_NOT_WHOLE = ("max_diameter", "max_layer_size_to_explore", "stop_condition", "start_states")
_OF_BFS = (*_NOT_WHOLE[1:], "max_layer_size_to_store", "method", "checkpoint", "devices")
_logger = logging.getLogger(__name__)


def row_of(result: Findings, arguments: Mapping[str, Any], diameter: int | None) -> Row:
    """`diameter` is that from all starts, if it was sought. Only a completed search has counts.

    A graph without arguments goes by its name.
    """
    diameter, last = result.diameter if diameter is None else diameter, result.layer_sizes[-1]
    counts = result.num_states, result.depth, diameter, last, result.mean, result.variance
    values = *(count if result.completed else None for count in counts), result.stop_reason
    named = dict(zip(COLUMNS, (*values, result.depth, result.num_states), strict=True))
    if result.layer_classes:
        named["classes"] = sum(result.layer_classes) if result.completed else None
    return {**(arguments or {"graph": label(result)}), **named}


def as_table(rows: Sequence[Row]) -> list[Row]:
    """With a `stop_reason` and a `ball` only if some search was cut short."""
    is_whole = all(row["stop_reason"] == "completed" for row in rows)
    return _without(rows, ["stop_reason", "ball"] * is_whole)


def brief(table: Sequence[Row], all_starts: bool) -> list[Row]:
    """For printing: without the distances that another column repeats, or that some row lacks."""
    dropped = ["depth"] * ("stop_reason" not in table[0])
    if not all_starts:
        is_known = all(row["diameter"] == row["eccentricity"] for row in table)
        dropped.append("eccentricity" if is_known else "diameter")
    return _without(table, dropped)


def _without(rows: Sequence[Row], columns: Sequence[str]) -> list[Row]:
    return [{key: value for key, value in row.items() if key not in columns} for row in rows]


def plain(value: Any) -> int | float | str | None:
    """A cell that JSON and CSV can hold. An argument may be a dict with tuples for keys."""
    return value if value is None or isinstance(value, int | float) else str(value)


def rows_csv(rows: Sequence[Row]) -> str:
    return csv_text([rows[0], *(map(plain, row.values()) for row in rows)])


def sweep(
    family: str | Callable[..., Any],
    /,
    *,
    central_state: Any = None,
    all_starts: bool = False,
    max_diameter: int | None = None,
    engine: str = "auto",
    symmetry: str = "auto",
    memory_limit: int | str | None = None,
    progress: bool | None = None,
    **arguments: Any,
) -> list[Row]:
    """Searches a family's graph for each combination of its arguments, and returns a row for each.

    A row is a dict of the arguments, `states`, `eccentricity`, `diameter`, `antipodes` (how many),
    `mean`, `variance`, `depth` and `layer_sizes`, which mean what they do in a `BfsResult`. If a
    search is cut short, all but the last two are None, and every row has a `stop_reason` and a
    `ball`: the states within its depth. Combinations that the family refuses are skipped, with a
    logged warning.

    It takes every option of `bfs`, unless the family has an argument of that name. A `symmetry`
    that is named adds `classes`, `start_states` may be given as `central_state` is, and each graph
    gets its own folder in a `checkpoint`.

    Args:
        family: A name such as "lrx", or any function that returns a graph.
        central_state: A state; a function of some of the arguments, by name, that returns one;
            "balanced"; or runs of labels such as "0^k,1^rest".
        all_starts: Find the `diameter` of a coset graph too.
        arguments: For each, one value or a range or list of values. A string or a dict is one
            value. To pass a list as one value, put it in another list.

    Raises:
        InputError: An argument is wrong, or no combination is valid.
        SearchInterrupted: On Ctrl-C or SIGTERM. Like any error during the searches, it has the
            finished `rows`.
    """
    function = _function_of(family)
    own = inspect.signature(function).parameters
    options = {n: arguments.pop(n) for n in _OF_BFS if n in arguments and n not in own}
    defaults = _defaults(function, arguments)
    check_choice("symmetry", symmetry, SYMMETRY_NAMES)
    if symmetry in SYMMETRY_NAMES[2:] and "classes" in arguments:
        raise InputError("with a symmetry, an argument cannot be named classes, as a column is")
    if not isinstance(all_starts, bool):
        raise InputError(f"all_starts must be True or False; got {all_starts!r:.60}")
    for name, value in {"max_diameter": max_diameter, **options}.items():
        if all_starts and name in _NOT_WHOLE and value is not None:
            raise InputError(f"all_starts needs the whole graph, so it cannot take {name}")
    starts_of = _state_function(options.pop("start_states", None), [*defaults, *arguments])
    folder, stop = options.pop("checkpoint", None), options.pop("stop_condition", None)
    state_of = _state_function(central_state, [*defaults, *arguments])
    wanted = ranges.combinations({key: _values(key, arguments[key]) for key in arguments})

    def build(given: Arguments) -> Graph:
        graph = as_graph(function(**given), "what the family returns")
        if central_state is None:
            return graph
        return graph.with_central_state(state_of(graph, defaults | given))

    how: Arguments = {"engine": engine, "memory_limit": memory_limit, "progress": progress}
    how["method"] = options.pop("method", "auto")
    rows: list[Row] = []
    try:
        with interruptible():
            for given, graph in ranges.valid_graphs(wanted, build, _logger.warning):
                result = bfs(
                    graph,
                    start_states=starts_of(graph, defaults | given),
                    max_diameter=max_diameter,
                    stop_condition=size_guard(graph) if all_starts else stop,
                    symmetry=symmetry,
                    checkpoint=None if folder is None else as_path(folder) / _folder_name(graph),
                    **how,
                    **options,
                )
                diameter = diameter_from(result, **how) if all_starts else None
                rows.append(row_of(result, given, diameter) | {"layer_sizes": result.layer_sizes})
                del result  # Its last layer may be large.
    except BaseException as error:
        attach(error, rows=as_table(rows))
        raise
    return as_table(rows)


def _folder_name(graph: Graph) -> str:
    """Graphs of a user's own function may share a title."""
    return "-".join([*title_words(graph), graph_fingerprint(graph)[:8]])


def title_words(graph: Graph) -> list[str]:
    return re.findall(r"\w+", graph.title, re.ASCII)


def _function_of(family: Any) -> Callable[..., Any]:
    if callable(family):
        return family
    if not isinstance(family, str):
        raise InputError(f"family must be a name, or a function such as lrx; got {family!r:.60}")
    return family_named(family)


def _defaults(function: Callable[..., Any], arguments: Arguments) -> Arguments:
    """The family's default arguments. Refuses names that it, or a row, cannot take."""
    if taken := [name for name in arguments if name in (*COLUMNS, "layer_sizes")]:
        raise InputError(f"an argument cannot be named {taken[0]}, as a column is")
    signature = inspect.signature(function)
    try:
        signature.bind_partial(**arguments)  # A mistyped name says more than the missing one.
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{error}; the family takes {', '.join(signature.parameters)}") from None
    return ranges.defaults_of(function)


def _values(name: str, given: Any) -> list[Any]:
    is_scalar = getattr(given, "shape", None) == ()
    if is_scalar or isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        given = [given]
    if not (values := list(islice(given, ranges.MAX_GRAPHS + 1))):
        raise InputError(f"{name} has no values: {given!r:.60} is empty")
    return list(map(plain_scalar, values))


def _state_function(state: Any, names: list[str]) -> Callable[[Graph, Arguments], Any]:
    if ranges.is_pattern(state):
        return lambda graph, given: ranges.state_from_pattern(state, graph, given)
    if not callable(state):
        return lambda graph, given: state
    signature = inspect.signature(state)
    takes_all = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    taken = [name for name in names if takes_all or name in signature.parameters]
    try:
        signature.bind(**dict.fromkeys(taken))
    except TypeError as error:
        known = ", ".join(dict.fromkeys(names))
        raise InputError(f"central_state: {error}; it may take any of {known}, by name") from None
    return lambda graph, given: state(**{name: given[name] for name in taken})
