"""`cayley-pallas solve`: finds a path for a state, a group element, or a file of states."""

import argparse
from functools import partial
from typing import Any

import numpy as np

from cayley_pallas.cli.answers import Unsolved, report, report_all, written_path, written_word
from cayley_pallas.cli.flags import add_first_argument, add_name_to_write, given, refuse_flags
from cayley_pallas.cli.graph_arguments import (
    add_graph_arguments,
    is_filed,
    only_graph,
    parse_state,
    typed_states,
)
from cayley_pallas.cli.solver_arguments import add_solver_arguments, solver_from_arguments
from cayley_pallas.cli.submissions import add_puzzle_arguments, solve_file
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.checks import whole_number
from cayley_pallas.graphs.cube.geometry import turns_of
from cayley_pallas.graphs.cube.text import are_facelets, cube_notation
from cayley_pallas.graphs.fields.row_vectors import as_written
from cayley_pallas.graphs.graph import Graph, on_elements
from cayley_pallas.graphs.notation.algorithms import Algorithm
from cayley_pallas.graphs.notation.labels import is_nested
from cayley_pallas.graphs.notation.reading import check_not_cycles, checked_element
from cayley_pallas.solving.attempt import Solution
from cayley_pallas.solving.ends import (
    in_any_orientation,
    made_by_moves,
    scramble_and_targets,
    start_and_targets,
)
from cayley_pallas.solving.exact import is_not_in_group
from cayley_pallas.submissions.solver import Scramble, shaped_ends
from cayley_pallas.terminal import printable

_ENDS = "--target", "--target"
# The options that mean nothing with each kind of task.
_MEANINGLESS = {
    "state": ("first", "ids", "output", "merge"),
    "scramble": ("first", "ids", "output", "merge"),
    "element": (
        "any_orientation",
        "target",
        "wildcards",
        "central_state",
        "ids",
        "output",
        "merge",
        "usual_notation",
    ),
    "puzzles": ("all", "any_orientation", "first", "target", "wildcards", "json", "usual_notation"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser)
    one = parser.add_argument_group("one state")
    one.add_argument(
        "--state", help="the state to solve, written as for --central-state, or a file"
    )
    one.add_argument("--scramble", metavar="MOVES", help="or the moves from the target to it")
    one.add_argument(
        "--element",
        help="or a group element, as cycles or images, to write as a product of the generators",
    )
    add_first_argument(one)
    one.add_argument(
        "--target",
        action="append",
        metavar="STATE",
        help="a state, a mask, or moves from the central state (the default); may be repeated",
    )
    one.add_argument(
        "--any-orientation", action="store_true", default=None, help="however the target is held"
    )
    one.add_argument("--all", action="store_true", default=None, help="print every shortest path")
    one.add_argument("--wildcards", type=int, metavar="N", help="allow N wrong positions")
    one.add_argument("--usual-notation", action="store_true", default=None, help="print R U2 F'")
    one.add_argument("--json", action="store_true", default=None, help="print JSON")
    many = parser.add_argument_group("a file of states")
    add_puzzle_arguments(many, required=False)
    add_name_to_write(many, "--output", "-o", help="the submission to write or improve")
    many.add_argument(
        "--merge",
        action="append",
        metavar="FILE",
        help="another submission, whose shorter paths to take; may be repeated",
    )
    add_solver_arguments(parser)


def run(options: argparse.Namespace) -> int:
    """Find moves that take a state to the target, for one state or for a file of them.

    The exit status is 0 only if every state has a path.

    Examples:
      cayley-pallas solve pancake 8 --state 3,1,4,0,7,5,2,6
      cayley-pallas solve rubik_cube 3 HTM --scramble "R U2 F' L D2 B"
      cayley-pallas solve rubik_cube 3 HTM --moves R,U --scramble "(R U2)3" --all
      cayley-pallas solve 'a=(1,2,3,4)' 'b=(3,4,5)' --element '(1,2,4)(3,5)'
      cayley-pallas solve puzzle_info.json --puzzles test.csv --output submission.csv
      cayley-pallas solve pancake --puzzles test.csv -o best.csv --method shorten --merge a.csv
      cayley-pallas solve puzzle_info.csv --puzzles puzzles.csv --puzzle cube_2/2/2 -o mine.csv
    """
    if len(tasks := given(options, _MEANINGLESS)) != 1:
        raise InputError("give exactly one of --state, --scramble and --puzzles, or --element")
    (task,) = tasks
    refuse_flags(options, _MEANINGLESS[task], f"--{task}")
    if options.method == "shorten" and task in ("state", "element"):
        raise InputError(f"--method shorten needs moves, which --{task} does not give")
    if options.all:
        if options.method not in ("auto", "exact"):
            raise InputError(
                f"--all is an exact search, so it cannot take --method {options.method}"
            )
        options.method = "exact"
    return {"puzzles": solve_file, "element": solve_element}.get(task, solve_state)(options)


def solve_state(options: argparse.Namespace) -> int:
    graph = only_graph(options)
    if options.usual_notation:
        cube_notation(graph, [])  # Refuses any other graph before the search.
    if options.state is None:
        return _solve_one(options, graph, None)
    states, status = typed_states(graph, options.state, "--state"), 0
    if len(states) == 1:
        return _solve_one(options, graph, states[0][1])
    for name, state in states:
        if not options.json:
            print(printable(f"{name}:"), flush=True)
        try:
            status |= _solve_one(options, graph, state)
        except Unsolved as error:
            print(printable(str(error)))
            status = 1
    return status


def _solve_one(options: argparse.Namespace, graph: Graph, state: Any) -> int:
    """Without a state, the scramble."""
    given = [each for text in options.target or () for each in _targets(graph, text, state)]
    target, undo, algorithm = given if given[1:] else next(iter(given), None), None, Algorithm([])
    if state is None:
        (start, undo, algorithm), targets = scramble_and_targets(graph, options.scramble, target)
    elif given[1:] or isinstance(target, str):
        start, targets = start_and_targets(graph, state, target)
    else:
        start, end = shaped_ends(graph, state, target, ("--state", "--target"))
        targets = end[None]
    if options.method == "shorten" and undo is None:
        raise InputError("--method shorten needs a scramble from the target, in the graph's moves")
    if options.any_orientation:
        targets = in_any_orientation(graph, targets)
    wildcards = whole_number(options.wildcards or 0, "--wildcards")
    scramble = Scramble(lambda: graph, start, targets[0], wildcards, None, list(targets[1:]))
    solver, is_usual = solver_from_arguments(options, [scramble]), algorithm.is_usual
    if turns_of(graph.generators):
        states = [each for each in (state, *given) if not isinstance(each, str)]
        is_usual |= bool(options.usual_notation) or any(are_facelets(graph, s) for s in states)
    write = partial(written_path, graph, algorithm._replace(is_usual=is_usual))
    if options.all:
        return report_all(options, scramble, solver, write)
    answer = solver.solve(scramble, undo=undo)
    return report(options, graph, answer, *write(answer.moves))


def _targets(graph: Graph, text: str, start: Any) -> list[Any]:
    """Only moves stay text."""
    if not is_filed(text):
        check_not_cycles(graph, text if text not in graph.index_of else None, "--target")
        if made_by_moves(graph, text, start) is not None:
            return [text]
    states = [state for _, state in typed_states(graph, text, "--target")]
    return states if graph.modulo is None else [shaped_ends(graph, s, s, _ENDS)[1] for s in states]


def solve_element(options: argparse.Namespace) -> int:
    graph = on_elements(as_written(only_graph(options)))
    identity, is_matrix = graph.central_state, graph.modulo is not None
    if is_matrix and options.first is not None:
        raise InputError("--first means nothing for matrices")
    given = parse_state(options.element) if is_matrix else options.element
    element, first = checked_element(graph, given, options.first)
    facts: dict[str, Any] = {"element": None, "first": None if is_matrix else first}
    base = "" if is_matrix else f", with points counted from {first}"
    if element is None:
        answer = _outside(f", which has only {len(identity):,} points{base}")
    else:
        facts["element"] = element.tolist() if is_matrix else graph.cycles(element, first=first)
        # Models and balls lead to the identity. The path there from the inverse is the same.
        ends = (identity, element) if is_matrix else (np.argsort(element), identity)
        scramble = Scramble(lambda: graph, *ends)
        solver = solver_from_arguments(options, [scramble])
        with solver.beforehand(graph):
            is_inside = not is_not_in_group(scramble.query, element)
        if options.all and is_inside:
            return report_all(options, scramble, solver, partial(written_word, graph))
        answer = solver.solve(scramble) if is_inside else _outside(base)
        if answer.lower_bound is None:
            answer = _outside(base)
    word, fields = written_word(graph, answer.moves)
    product = f"{facts['element']}{base}"
    if graph.notation.field and is_nested(options.element):  # Blocks and points would say less.
        product = "".join(options.element.split()) + ", up to a scalar" * (not is_matrix)
    ending = f"; from left to right, their product is {product}"
    return report(options, graph, answer, word, facts | fields, ending)


def _outside(ending: str) -> Solution:
    return Solution(None, f"the element is not in the group{ending}", lower_bound=None)
