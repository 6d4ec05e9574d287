"""`beam_search`: it checks the arguments, and puts a beam together."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cayley_pallas.errors import InputError, is_auto
from cayley_pallas.graphs.checks import is_integer, whole_number
from cayley_pallas.graphs.graph import Graph, as_graph
from cayley_pallas.graphs.joining import same_colours
from cayley_pallas.runtime import allowance
from cayley_pallas.runtime.progress import check_progress, status_line
from cayley_pallas.runtime.resources import Resources, resources_for
from cayley_pallas.runtime.timing import Deadline, import_as_compiling
from cayley_pallas.search.findings import Findings
from cayley_pallas.solving.arguments import checked_seconds
from cayley_pallas.solving.ball import ball_of, search_ball
from cayley_pallas.solving.beam.loop import Verdict
from cayley_pallas.solving.beam.predictors import Predictor, as_predictor, start_for
from cayley_pallas.solving.beam.task import BeamTask
from cayley_pallas.solving.ends import endpoints
from cayley_pallas.solving.query import Query
from cayley_pallas.solving.shortening.shortener import shortened_solution
from cayley_pallas.terminal import counted

if TYPE_CHECKING:
    from cayley_pallas.solving.beam.finish import Finish
    from cayley_pallas.solving.beam.rows import PlainRows

_FEW_STEPS = 32  # A beam that has taken more, and has dropped states, may have made detours.
_FAILURES = {
    "max_steps": "it reached max_steps; try more steps, a wider beam or a better predictor",
    "time_limit": "it reached its time_limit",
    "dead_end": "every neighbour of the beam had just been visited; try a wider beam",
    "unreachable": "no path leads from the start to the target",
    "overflow": "an entry of a matrix would not fit in 64 bits",
}


@dataclass(frozen=True)
class BeamOptions:
    """For the beams of `solve`. None is "auto"."""

    predictors: tuple[Predictor, ...] = ()  # The first that fits the puzzle is used.
    beam_width: int | None = None
    max_steps: int | None = None
    history: int | None = None
    ball: int | None = None
    resources: Resources = field(default=Resources("auto"))


@dataclass(frozen=True)
class BeamResult:
    """The outcome of `beam_search`.

    Attributes:
        path: Generator indices that take the start to the target, or None.
        stop_reason: "found", or why not: "max_steps", "time_limit", "dead_end", "overflow", or
            "unreachable", which is a proof. `str(result)` says it in words.
        steps: The steps that the beam took. Moves within a ball are not among them.
        states_expanded: The sizes of the beams, summed over those steps.
        duplicates_removed: Their neighbours that were repeats, or recently visited.
        predictor_calls: The batches that the predictor scored.
        states_scored: The states in those batches, without padding.
    """

    path: list[int] | None
    stop_reason: Verdict
    steps: int = 0
    states_expanded: int = 0
    duplicates_removed: int = 0
    predictor_calls: int = 0
    states_scored: int = 0

    @property
    def found(self) -> bool:
        return self.path is not None

    def __str__(self) -> str:
        if self.path is not None:
            return f"found a path of length {len(self.path)}"
        return f"found no path in {counted(self.steps, 'step')}: {_FAILURES[self.stop_reason]}"


def beam_search(
    graph: Graph,
    start: Any,
    target: Any = None,
    *,
    predictor: Any = "hamming",
    beam_width: int = 1000,
    max_steps: int = 1000,
    history: int | Literal["auto"] | None = "auto",
    ball: int | Findings | None = None,
    wildcards: int = 0,
    engine: str = "auto",
    progress: bool | None = None,
    time_limit: float | None = None,
    sum_scores: bool = False,
    devices: Any = None,
) -> BeamResult:
    """Looks for a short path from `start` to `target`. The same arguments give the same path.

    Args:
        target: The default is the central state.
        predictor: Scores states, lower for closer: "hamming", a model from
            `cayley_pallas.learn`, or a function of a NumPy batch of states. A function
            returns one score for each state, or one for each state and move.
        beam_width: The most states to keep in each step.
        max_steps: The most steps to take.
        history: Drop the states that any of this many latest beams held. "auto" and None
            are as many as hold a million states, and at least 4.
        ball: Stop once the beam is within this many moves of the target, and finish exactly.
            It is kept for the next call. Or pass what `bfs` returns for `graph.inverted()`, with
            `start_states=target, max_diameter=radius, max_layer_size_to_store=None`.
        wildcards: Accept a state that differs from the target in at most this many positions.
        engine: As for `bfs`.
        progress: True shows a status line; None shows it on a terminal or in a notebook.
        time_limit: No step begins after this many seconds, not counting those of compiling.
        sum_scores: Rank a state by the sum of the scores of all moves on its path. A function
            then returns minus the logarithm of each move's probability, as a model does by itself.
        devices: As for `bfs`, but of one host. They share the scoring.

    Raises:
        InputError: An argument is wrong, the model is of another graph, or the predictor
            returned NaN or the wrong shape.
    """
    graph = as_graph(graph)
    start, target = endpoints(graph, start, target)
    width = whole_number(beam_width, "beam_width", 1)
    max_steps = whole_number(max_steps, "max_steps")
    recent = None if history is None or is_auto(history) else whole_number(history, "history", 1)
    wildcards = whole_number(wildcards, "wildcards")
    if not isinstance(sum_scores, bool):
        raise InputError(f"sum_scores must be True or False; got {sum_scores!r:.60}")
    guide, resources = as_predictor(predictor, graph), resources_for_beams(engine, devices)
    check_progress(progress)
    deadline = Deadline(checked_seconds(time_limit, "time_limit"))

    joinable = same_colours(graph, start, target[None])[0]
    if np.count_nonzero(start != target) <= wildcards:
        return BeamResult([], "found")
    if not joinable and not wildcards:
        return BeamResult(None, "unreachable")
    query = Query(graph, start, target[None], wildcards)
    if guide.graph is not None:
        origin = _in_labels_of_model(graph, start, target, joinable)
        query = Query(graph, origin, graph.central_state[None], wildcards)

    import_as_compiling("cayley_pallas.solving.beam.trail")
    from cayley_pallas.solving.beam.rows import rows_for
    from cayley_pallas.solving.beam.trail import Course, run_beam

    rows = rows_for(query)
    finish = _finish(ball, rows, target, engine) if joinable else None
    task = BeamTask(rows, rows.of(query.start[None]), width, recent, sum_scores)
    if not (scorer := guide.scorer(task)).per_move and sum_scores:
        raise InputError("sum_scores needs a predictor that gives one score for each move")
    with status_line(progress, graph.title) as set_status:
        course = Course(max_steps, deadline, finish, set_status=set_status)
        beam, reason = run_beam(task, scorer, course, resources)
    path = beam.path
    if path and beam.has_dropped and beam.steps > _FEW_STEPS:
        path = shortened_solution(query, path, None)
    if reason == "dead_end" and beam.is_exhausted and _has_no_path(query, beam.counts.total()):
        reason = "unreachable"
    return BeamResult(path, reason, beam.steps, **beam.counts)


def resources_for_beams(engine: Any, devices: Any) -> Resources:
    """Checks these options."""
    if (resources := resources_for(engine, None, devices)).in_lockstep:
        raise InputError("a beam runs on the devices of one host; give jax.local_devices()")
    return resources


def _has_no_path(query: Query, most_states: int) -> bool:
    """True is a proof, by a search of about this many states at most."""
    graph = query.graph.with_central_state(query.start)
    ball = search_ball(graph, most_states, most_states + 1, method="sorted", engine="cpu")
    layers = map(ball.space.states_of, ball.layers)
    return ball.is_whole and not any(query.is_reached_by(states).any() for states in layers)


def _in_labels_of_model(
    graph: Graph, start: np.ndarray, target: np.ndarray, joinable: bool
) -> np.ndarray:
    """A model knows the way to the central state, and so to any renaming of its labels."""
    if not joinable:
        raise InputError("a model cannot score a start whose labels are not those of the target")
    if (origin := start_for(graph, graph, start, target)) is None:
        raise InputError(
            "the model estimates distances to the central state, and the target is not that "
            "state with its labels renamed; train on graph.with_central_state(target)"
        )
    return origin


def _finish(ball: Any, rows: PlainRows, target: np.ndarray, engine: str) -> Finish | None:
    """Checks the `ball` option. The rows may have the target in other labels."""
    from cayley_pallas.solving.beam.finish import finish_in, finish_within

    if isinstance(ball, Findings):
        if not np.array_equal(ball.layers[0], target[None]):
            raise InputError(
                "ball must be a search that started from the target, and from it alone"
            )
        finish = finish_in(ball_of(ball), rows)
        if np.array_equal(target, rows.target):
            return finish
        ball = finish.radius
    if ball is not None and (not is_integer(ball) or ball < 0):
        raise InputError(f"ball must be a radius, or what bfs() returns; got {ball!r:.60}")
    if not ball:
        return None
    free = allowance.limit_in_bytes(None, is_sized=True)
    with allowance.limited(rows.space.graph.generators, Deadline(None), free):
        return finish_within(rows, int(ball), engine)
