"""The arguments by which every command is told its graph: a family, a file or cycles."""

import argparse
import json
import os
import re
from dataclasses import replace
from typing import Any

from cayley_pallas.cli.family_arguments import family_graphs, is_range
from cayley_pallas.errors import InputError
from cayley_pallas.families.registry import FAMILIES, similar_families
from cayley_pallas.files.load import load_problem
from cayley_pallas.files.problem import Problem
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.labels import split_state

_CYCLES = re.compile(r"\s*(?:([^=(]+?)\s*:?=\s*)?(\(.*)", re.DOTALL)
_GROUP = re.compile(r"\s*Group\s*\(\s*(?:\[(.+)\]|(.+))\s*\);*\s*", re.DOTALL | re.IGNORECASE)
_COMMA_BETWEEN_CYCLES = re.compile(r"(?<=\))\s*[,;]\s*")


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph",
        nargs="+",
        metavar="GRAPH",
        help="a family and its arguments (lrx 8), a file, or generators ('(1,2,3)' '(1,2)')",
    )
    group = parser.add_argument_group("the graph")
    group.add_argument(
        "--central-state",
        metavar="STATE",
        help="another central state: 0011, or 0,0,1,1, or A;A;B;B, or a matrix such as [[1],[0]]",
    )
    group.add_argument("--puzzle", metavar="NAME", help="which of a file's graphs to take")
    group.add_argument(
        "--inverses",
        action=argparse.BooleanOptionalAction,
        help="add the missing inverses (default: only to GAP and Santa files)",
    )


def add_first_argument(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--first",
        type=int,
        choices=(0, 1),
        help="the first point of an element's cycles (default: as in the generators' cycles, or 1)",
    )


def graph_from_arguments(options: argparse.Namespace) -> Graph:
    if is_sweep(options):
        raise InputError("this command takes one graph, not a range of them")
    return problems_from_arguments(options)[0].graph


def is_sweep(options: argparse.Namespace) -> bool:
    return any(map(is_range, options.graph[1:]))


def problems_from_arguments(options: argparse.Namespace) -> list[Problem]:
    """The graphs that were asked for, each with what its file says about the search."""
    first, *rest = options.graph
    state = None if options.central_state is None else parse_state(options.central_state)
    family = first.lower().replace("-", "_")
    if family not in FAMILIES and os.path.exists(first):
        if rest:
            raise InputError(f"{first} is a file, so {rest[0]!r} after it means nothing")
        problems = [load_problem(first, options.puzzle, options.inverses)]
    else:
        if family in FAMILIES:
            graphs = family_graphs(family, rest)
        elif group := _GROUP.fullmatch(" ".join(options.graph)):
            graphs = [_typed_graph([group[1] or group[2]], state)]
        elif _CYCLES.fullmatch(first):
            graphs = [_typed_graph(options.graph, state)]
        else:
            raise InputError(_not_found(first, family))
        if options.puzzle is not None:
            raise InputError("--puzzle picks a graph from a file, but no file is given")
        if options.inverses is False and family in FAMILIES:
            raise InputError("--no-inverses is for files; it takes no generator out of a family")
        problems = [Problem(g.with_inverses() if options.inverses else g) for g in graphs]
    if state is None:
        return problems
    return [
        replace(p, graph=p.graph.with_central_state(state), start_states=None) for p in problems
    ]


def _not_found(word: str, family: str) -> str:
    if re.search(r"[./\\]", word):
        return f"cannot read {word}: there is no such file"
    if call := re.fullmatch(r"(\w+)\((.*)\)", word):
        return f"write a family's arguments after it: {call[1]} {call[2].replace(',', ' ')}"
    close = similar_families(family)
    hint = f"did you mean {' or '.join(close)}?" if close else "cayley-pallas list shows them all"
    return f"there is no family or file named {word!r}; {hint}"


def _typed_graph(words: list[str], state: Any) -> Graph:
    """Generators such as `(1,2,3)` or `a=(1,2)`: one in a word, or with commas between them."""
    texts = [text for word in words for text in _COMMA_BETWEEN_CYCLES.split(word) if text]
    matches = [_CYCLES.fullmatch(text) for text in texts]
    cycles = [match[2] if match else text for match, text in zip(matches, texts, strict=True)]
    names = [(match and match[1]) or f"g{i}" for i, match in enumerate(matches)]
    return Graph.from_cycles(cycles, state, names)


def parse_state(text: str) -> Any:
    """A state as it is typed: digits, numbers or letters with separators, or nested lists."""
    text = text.strip()
    try:
        return json.loads(text) if text.startswith("[[") else split_state(text)
    except (ValueError, RecursionError):
        raise InputError(
            f"cannot read the state {text!r:.60}; "
            "write it as 0011, or 0,0,1,1, or A;A;B;B, or [[1],[0]]"
        ) from None
