"""How `solve` prints a path, or every shortest one."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cayley_pallas.errors import CayleyPallasError, InputError
from cayley_pallas.graphs.cube.geometry import turns_of
from cayley_pallas.graphs.cube.text import cube_notation, notation_as_held
from cayley_pallas.graphs.graph import Graph, describe, remark
from cayley_pallas.graphs.notation.algorithms import Algorithm
from cayley_pallas.graphs.notation.paths import joined, read_path
from cayley_pallas.solving.attempt import NO_PATH, Solution
from cayley_pallas.solving.geodesics import every_shortest_path
from cayley_pallas.submissions.solver import Scramble, Solver
from cayley_pallas.terminal import counted, printable

_Write = Callable[[list[str] | None], tuple[str, dict[str, Any]]]


def written_path(
    graph: Graph, algorithm: Algorithm, moves: list[str] | None
) -> tuple[str, dict[str, Any]]:
    """A path as printed, for the puzzle as a scramble leaves it; and its fields in the JSON."""
    text = joined(".", moves or (), graph.generators, graph.names)
    if algorithm.back and moves:
        return " ".join([algorithm.back, *moves]), {"moves": moves, "rotation": algorithm.back}
    if turns_of(graph.generators) is None:
        return text, {"moves": moves}
    usual = None
    if moves is not None:
        with suppress(InputError):  # A file's cube may have its own U, or no R without L.
            read_path(graph, written := cube_notation(graph, moves))
            usual = (
                notation_as_held(graph, moves, algorithm.faces) if algorithm.is_rotated else written
            )
    if algorithm.is_usual:
        text = usual or text
    return text, {"moves": moves, "usual_notation": usual}


def written_word(graph: Graph, moves: list[str] | None) -> tuple[str, dict[str, Any]]:
    word = None if moves is None else moves[::-1]
    return joined("*", word or (), graph.generators, graph.names), {"moves": moves, "word": word}


class Unsolved(CayleyPallasError):
    """One state has no path. Others of its file may."""


def _remark_on(graph: Graph) -> None:
    if remark(graph):
        print(printable(f"Note: {describe(graph)} ({remark(graph)})."), file=sys.stderr)


def report_all(
    options: argparse.Namespace, scramble: Scramble, solver: Solver, write: _Write
) -> int:
    """Each path is printed as it is found. JSON has a line for each."""
    _remark_on(graph := scramble.graph)
    count, limits = 0, solver.options
    for path in every_shortest_path(scramble.query, limits.exact, limits.seconds):
        text, facts = write([graph.names[move] for move in path])
        print(json.dumps({"path": path, **facts}) if options.json else printable(text), flush=True)
        count += 1
    if not count:
        raise Unsolved(NO_PATH + scramble.hint())
    if not options.json:
        print(f"{counted(count, 'path')} of {counted(len(path), 'move')} (all that are shortest)")
    return 0


def report(
    options: argparse.Namespace,
    graph: Graph,
    answer: Solution,
    text: str,
    facts: dict[str, Any],
    ending: str = "",
) -> int:
    found = answer.path is not None
    _remark_on(graph)
    if options.json:
        verdict = {
            "shortest": answer.shortest,
            "note": answer.note,
            "lower_bound": answer.lower_bound,
        }
        print(json.dumps({"found": found, "path": answer.path, **facts, **verdict}))
    elif answer.path is None:
        raise Unsolved(answer.note)
    else:
        print(printable(text), f"{answer}{ending}", sep="\n")
    return int(not found)
