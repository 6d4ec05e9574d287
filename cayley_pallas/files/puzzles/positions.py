"""The graph of a ksolve or KPuzzle file, and its states: ksolve's positions, and KPatterns."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.files.problem import Problem
from cayley_pallas.files.puzzles.kpuzzle import kpattern, read_kpuzzle
from cayley_pallas.files.puzzles.ksolve import ksolve_positions, read_ksolve
from cayley_pallas.files.puzzles.pieces import PuzzleDefinition
from cayley_pallas.files.text import read_text
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.graphs.graph import as_graph
from cayley_pallas.graphs.scrambles import scrambled
from cayley_pallas.runtime.file_io import AnyPath

_POSITION = re.compile(
    r'\A(?:\s*+//.*)*+\s*+\{\s*+["}]'
    r"""|^[ \t]*+(?:scramble(?:state|alg)?|solved|startstate)\b.*+\n""",
    re.IGNORECASE | re.MULTILINE,
)


def parse_ksolve(text: str, path: AnyPath, puzzle: str | None) -> Problem:
    definition = read_ksolve(text, path, puzzle)
    with blamed_on(path):
        return _problem(definition)


def parse_kpuzzle(entry: Mapping[str, Any]) -> Problem:
    return _problem(read_kpuzzle(entry))


def _problem(puzzle: PuzzleDefinition) -> Problem:
    return puzzle.problem(PuzzlePositions(replace(puzzle, moves={}, derived={})))


def is_position(text: str) -> bool:
    return _POSITION.search(text) is not None


def named_positions(graph: Definition, text: str) -> list[tuple[str, np.ndarray]]:
    if not isinstance(positions := graph.notation.positions, PuzzlePositions):
        raise InputError("a position or a KPattern needs the puzzle's ksolve or KPuzzle file")
    return positions.named(graph, text)


@dataclass(frozen=True, eq=False)
class PuzzlePositions:
    puzzle: PuzzleDefinition

    def read(self, graph: Definition, value: Any) -> np.ndarray | None:
        if isinstance(value, os.PathLike):
            text = read_text(value)
            with blamed_on(value):
                found = self.named(graph, text)
        elif isinstance(value, Mapping) or (isinstance(value, str) and is_position(value)):
            found = self.named(graph, value)
        else:
            return None
        return found[0][1] if len(found) == 1 else np.stack([state for _, state in found])

    def named(self, graph: Definition, value: Any) -> list[tuple[str, np.ndarray]]:
        puzzle, solved = self.puzzle, self.puzzle.state({})
        if not np.array_equal(np.sort(solved), np.sort(graph.central_state)):
            raise InputError("a position needs the pieces of the file's own solved state")
        if isinstance(value, str) and value.lstrip().startswith(("{", "//")):
            try:
                value = json.loads(re.sub(r"(?m)^[ \t]*+//.*", "", value))
            except (ValueError, RecursionError) as error:
                raise InputError(f"the pattern is not valid JSON: {error}") from None
        if isinstance(value, Mapping):
            return [("", puzzle.state(kpattern(value, puzzle)))]
        found = []
        for name, position in ksolve_positions(value, puzzle):
            with blamed_on(f"the position {name!r:.40}"):
                if isinstance(position, str):
                    found.append((name, scrambled(as_graph(graph), solved, position).state))
                else:
                    found.append((name, puzzle.state(position)))
        if not found:
            raise InputError("there is no position, such as one from Scramble to End")
        return found
