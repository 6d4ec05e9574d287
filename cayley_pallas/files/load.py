"""Opens a graph's file, whichever of the known formats it is in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.files import meataxe
from cayley_pallas.files.foreign import refuse_foreign
from cayley_pallas.files.gap.reader import parse_gap
from cayley_pallas.files.json_graph import parse_json
from cayley_pallas.files.problem import Problem
from cayley_pallas.files.puzzles.kaggle import parse_santa
from cayley_pallas.files.puzzles.positions import parse_ksolve
from cayley_pallas.files.text import read_text
from cayley_pallas.graphs.definition import derived
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.runtime.file_io import AnyPath, as_path

# What marks each format near the start of a file, in the order in which they are tried.
_SIGNS = (
    (parse_json, re.compile(r"\A\s*(?://.*\s*)*+(?:\[\s*)*+\{")),
    (meataxe.parse_meataxe, meataxe.SIGN),
    (parse_ksolve, re.compile(r"(?im)^[ \t]*+set[ \t]++\S++(?:[ \t]++\d++){2}")),
    (parse_santa, re.compile(r"(?im)^[^#\n]*allowed[\W_]?moves(?!\s*:=)")),
    (parse_gap, re.compile(r"(?i):=|\bgroup\w*\s*\(\s*[\[(]|\A\s*\[\s*\(")),
    (parse_gap, re.compile(r"(?m)^ *return\b|\bGroup\s*\(\s*PermList|\bZ\(\d")),
)
_SUFFIXES = {".json": parse_json, ".csv": parse_santa, ".tsv": parse_santa, ".tws": parse_ksolve}


def load_graph(
    path: AnyPath | Sequence[AnyPath],
    *,
    puzzle: str | None = None,
    add_inverses: bool | None = None,
) -> Graph:
    """Reads a graph from GAP, MeatAxe text, JSON, ksolve's `.tws`, or Santa's `puzzle_info.csv`.

    Args:
        path: The file. Its contents decide the format. MeatAxe's generators may be in a list
            of files.
        puzzle: The name of the graph to read, if the file holds several. In GAP it is the
            variable that holds the group.
        add_inverses: Whether to add the generators' missing inverses. The default is to
            add them to a GAP, MeatAxe or Santa file, and to JSON only if it asks. A ksolve or
            KPuzzle file gets every power of each move, unless this is False.

    Raises:
        InputError: The file cannot be read, or is wrong; the message names the line.
    """
    return load_problem(path, puzzle, add_inverses).graph


def load_problem(
    path: AnyPath | Sequence[AnyPath], puzzle: str | None, add_inverses: bool | None
) -> Problem:
    if puzzle is not None and not isinstance(puzzle, str):
        raise InputError(f"puzzle must be a name; got {puzzle!r:.60}")
    if add_inverses is not None and not isinstance(add_inverses, bool):
        raise InputError(f"add_inverses must be True, False or None; got {add_inverses!r:.60}")
    paths: Any = path if isinstance(path, list | tuple) and path else [path]
    problem, name = _parsed([(read_text(each), each) for each in paths], puzzle), as_path(paths[0])
    graph = derived(problem.graph_with(add_inverses), title=problem.graph.title or name.stem)
    return replace(problem, graph=graph)


def _parsed(files: list[tuple[str, AnyPath]], puzzle: str | None) -> Problem:
    (text, path), *others = files
    if others:
        for text, path in files:
            if not meataxe.SIGN.search(text[:20_000]):
                raise InputError(f"{path} is no MeatAxe text, so a graph takes no file beside it")
        if puzzle is not None:
            raise InputError("these files hold one graph, so there is no puzzle to name")
        return meataxe.from_meataxe(files)
    start, name = text[:20_000], as_path(path)
    by_suffix = _SUFFIXES.get(name.suffix.lower(), parse_gap)
    parse = next((parse for parse, sign in _SIGNS if sign.search(start)), by_suffix)
    try:
        return parse(text, path, puzzle)
    except InputError:
        refuse_foreign(start, name)
        raise
