"""`solve`: the best path that can be had in the time, and what is proved about it."""

from dataclasses import replace
from typing import Any, Literal

from cayley_pallas.errors import InputError, is_auto
from cayley_pallas.graphs.checks import whole_number
from cayley_pallas.graphs.graph import Graph, as_graph
from cayley_pallas.runtime.progress import status_line
from cayley_pallas.solving.arguments import checked_seconds
from cayley_pallas.solving.attempt import Portfolio, Solution, SolveOptions
from cayley_pallas.solving.beam.predictors import as_predictor
from cayley_pallas.solving.beam.search import BeamOptions, resources_for_beams
from cayley_pallas.solving.ends import in_any_orientation, scramble_and_targets, start_and_targets
from cayley_pallas.solving.exact import checked_options
from cayley_pallas.solving.query import Query

SECONDS = 10


def solve(
    graph: Graph | Any,
    state: Any = None,
    target: Any = None,
    *,
    scramble: Any = None,
    any_orientation: bool = False,
    time_limit: float | Literal["auto"] | None = "auto",
    memory_limit: int | str | None = "auto",
    wildcards: int = 0,
    bounds: Any = (),
    predictor: Any = None,
    engine: str = "auto",
    progress: bool | None = None,
    devices: Any = None,
) -> Solution:
    """A path from `state` to `target`: a shortest one if there is time, and otherwise a short one.

    It tries an exact search, beams, and Minkwitz's method along a stabiliser chain, and gives the
    rest of the time to the one that does best. It ends early only with a proof. Later calls reuse
    the tables. The other options are those of `shortest_path`.

    Args:
        scramble: Instead of `state`, the moves that lead to it from the first target, or from the
            central state if that target is moves too.
        any_orientation: Accept a target however the puzzle is held.
        time_limit: In seconds, for all of the call but compiling. "auto" is 10, and longer only
            until there is a first path. With None, the exact search runs to its end.
        predictor: For the beams, as in `beam_search`. Without one, it derives its own.
        devices: They share the scoring by a model, as in `beam_search`.
    """
    graph = as_graph(graph)
    if (state is None) == (scramble is None):
        raise InputError("give either a state or a scramble")
    undo, is_rotated = None, False
    if scramble is None:
        start, targets = start_and_targets(graph, state, target)
    else:
        (start, undo, algorithm), targets = scramble_and_targets(graph, scramble, target)
        is_rotated = algorithm.is_rotated
    if any_orientation:
        targets = in_any_orientation(graph, targets)
    predictors = () if predictor is None else (as_predictor(predictor, graph),)
    if devices is not None and predictor is None:
        raise InputError("devices share the scoring of a predictor, so give one too")
    may_run_over = is_auto(time_limit)
    options = SolveOptions(
        SECONDS if may_run_over else checked_seconds(time_limit, "time_limit", '"auto" or None'),
        checked_options(None, memory_limit, bounds, engine),
        may_run_over=may_run_over,
        beam=BeamOptions(predictors, resources=resources_for_beams(engine, devices)),
    )
    query = Query(graph, start, targets, whole_number(wildcards, "wildcards"))
    with status_line(progress, graph.title) as set_status:
        solution = Portfolio(query, options, set_status).run(undo=undo)
    if is_rotated and solution.path:
        return replace(solution, note=f"{solution.note}; as it was held before the scramble")
    return solution
