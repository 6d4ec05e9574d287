"""The arguments that `solve` and `verify` share: a file of puzzles, and which of them to take."""

import argparse
import os
import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from cayley_pallas.cli.graph_arguments import graph_from_arguments
from cayley_pallas.errors import EntryOverflowError, InputError
from cayley_pallas.files.puzzles import Puzzle, canonical_id, read_puzzles
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.graph import Graph, in_numbers
from cayley_pallas.graphs.labels import ONE_BASED, looks_one_based
from cayley_pallas.solving.arguments import one_state

_RANGE = re.compile(r"([0-9]{1,18})\s*(?:\.\.|-)\s*([0-9]{1,18})")


@dataclass(frozen=True, eq=False)
class Scramble:
    """A state to solve, checked against its graph."""

    graph: Graph
    start: np.ndarray
    target: np.ndarray
    wildcards: int

    def flaw(self, moves: list[str]) -> str | None:
        """Why these moves do not solve it, or None if they do."""
        known = set(self.graph.names)
        for number, move in enumerate(moves, 1):
            if move not in known:
                return f"move {number}, {move!r:.40}, is not a move of this puzzle"
        try:
            wrong = int((self.graph.apply_path(self.start, moves) != self.target).sum())
        except EntryOverflowError as error:
            return str(error)
        if wrong <= self.wildcards:
            return None
        allowed = f", and only {self.wildcards} may be" if self.wildcards else ""
        return f"the path leaves {wrong} position{'s' * (wrong != 1)} wrong{allowed}{self.hint()}"

    def hint(self) -> str:
        """An ending for the message that there is no path."""
        pairs = {"state": (self.start, self.target), "target": (self.target, self.start)}
        odd = [name for name, pair in pairs.items() if looks_one_based(*pair)]
        return f"; the {odd[0]} {ONE_BASED}" if odd and self.graph.modulo is None else ""


@dataclass(frozen=True)
class PuzzleFile:
    santa: bool
    ids: list[str]  # Every id of the file, in its order.
    chosen: dict[str, Scramble]


def add_puzzle_arguments(group: argparse._ArgumentGroup, required: bool) -> None:
    group.add_argument(
        "--puzzles",
        metavar="FILE",
        required=required,
        help="Kaggle's test.csv, or Santa's puzzles.csv (then --puzzle takes one type of them)",
    )
    group.add_argument("--ids", metavar="IDS", help="only these puzzles, such as 1..9,12")


def puzzles_from_arguments(options: argparse.Namespace) -> PuzzleFile:
    puzzles = everything = read_puzzles(options.puzzles)
    santa = puzzles[0].kind is not None
    if santa and options.central_state is not None:
        raise InputError(
            f"--central-state means nothing here: {options.puzzles} has its own targets"
        )
    if options.ids is not None:
        puzzles = _with_ids(puzzles, options.ids, options.puzzles)
    if santa and options.puzzle is not None:
        kinds = ", ".join(dict.fromkeys(str(puzzle.kind) for puzzle in puzzles))
        puzzles = [p for p in puzzles if str(p.kind).casefold() == options.puzzle.casefold()]
        if not puzzles:
            raise InputError(f"no puzzle is of the type {options.puzzle!r}; there are {kinds}")

    @cache
    def graph_of(kind: str | None) -> Graph:
        if kind is None:
            return graph_from_arguments(options)
        name = kind if os.path.isfile(options.graph[0]) else None
        return graph_from_arguments(argparse.Namespace(**vars(options) | {"puzzle": name}))

    chosen = {puzzle.id: _scramble(puzzle, graph_of(puzzle.kind)) for puzzle in puzzles}
    return PuzzleFile(santa, [puzzle.id for puzzle in everything], chosen)


def _with_ids(puzzles: list[Puzzle], ids: str, path: str) -> list[Puzzle]:
    present = {puzzle.id for puzzle in puzzles}
    wanted: set[str] = set()
    for word in map(str.strip, ids.split(",")):
        found = {str(canonical_id(word))} & present
        if not found and (match := _RANGE.fullmatch(word)):
            low, high = int(match[1]), int(match[2])
            found = {key for key in present if key.isdecimal() and low <= int(key) <= high}
        if not found:
            raise InputError(f"--ids asks for {word!r}, but {path} has no such puzzle")
        wanted |= found
    return [puzzle for puzzle in puzzles if puzzle.id in wanted]


def _scramble(puzzle: Puzzle, graph: Graph) -> Scramble:
    try:
        start = shaped_state(graph, puzzle.start, "initial_state")
        target = graph.central_state
        if puzzle.target is not None:
            target = shaped_state(graph, puzzle.target, "solution_state")
    except InputError as error:
        raise puzzle.row.error(str(error)) from None
    return Scramble(graph, start, target, puzzle.wildcards)


def shaped_state(graph: Graph, labels: object, name: str) -> np.ndarray:
    """Checks a state, which for matrices may be written out row by row."""
    state = checks.integer_array(in_numbers(graph, labels, name), name)
    if state.shape == (graph.central_state.size,):
        state = state.reshape(graph.central_state.shape)
    return one_state(graph, state, name)
