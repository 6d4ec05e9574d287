"""How every command is told its graph: by a family (`lrx 5..10 k=2`), a file or cycles.

`cayley-pallas list` shows how each family is typed.
"""

import argparse
import ast
import inspect
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.families import ranges
from cayley_pallas.families.registry import FAMILIES, family_name_of, family_named, similar_families
from cayley_pallas.files.load import load_problem
from cayley_pallas.files.problem import Problem
from cayley_pallas.files.puzzles.positions import is_position, named_positions
from cayley_pallas.files.text import read_text
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.notation.labels import listed_state
from cayley_pallas.graphs.notation.reading import check_not_cycles
from cayley_pallas.terminal import did_you_mean, printable

_CYCLES = re.compile(r"\s*(?:([^=(]+?)\s*:?=\s*)?(\(.*)", re.DOTALL)
_GROUP = re.compile(r"\s*Group\s*\(\s*(?:\[(.+)\]|(.+))\s*\);*\s*", re.DOTALL | re.IGNORECASE)
_COMMA_BETWEEN_CYCLES = re.compile(r"(?<=\))\s*[,;]\s*")
_NUMBER = r"(-?\d{1,18})"
_RANGE = re.compile(rf"{_NUMBER}(?:,{_NUMBER})?\.\.{_NUMBER}(?:\.\.{_NUMBER})?")
_KEYWORD = re.compile(r"([a-z_-]+)=(.*)", re.IGNORECASE | re.DOTALL)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_USAGE_WIDTH = 30


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph",
        nargs="+",
        type=os.path.expanduser,
        metavar="GRAPH",
        help="a family and its arguments (lrx 8), a file, or generators ('(1,2,3)' '(1,2)')",
    )
    group = parser.add_argument_group("the graph")
    group.add_argument(
        "--central-state",
        metavar="STATE",
        help="another central state: 0011, 0,0,1,1, AABB, balanced, 0^k,1^rest, or [[1],[0]]",
    )
    group.add_argument(
        "--puzzle", metavar="NAME", help="which of a file's graphs to take; in GAP, a variable"
    )
    group.add_argument(
        "--inverses",
        action=argparse.BooleanOptionalAction,
        help="add the missing inverses (default: only to GAP, MeatAxe and Santa files; "
        "ksolve and KPuzzle files get every power)",
    )
    group.add_argument(
        "--moves", metavar="NAMES", help="keep only these, each with its powers: R,U or U,D,R2,L2"
    )
    group.add_argument(
        "--quarter-turns",
        action="store_true",
        default=None,
        help="leave out the powers of each move, but for its inverse",
    )


def family_of(options: argparse.Namespace) -> str | None:
    return name if (name := family_name_of(options.graph[0])) in FAMILIES else None


def is_sweep(options: argparse.Namespace) -> bool:
    """Whether a family's word is a range or a list, even of one value."""
    bound = _bound(family, options.graph[1:]) if (family := family_of(options)) else []
    return any(_several(word, parameter) is not None for parameter, word in bound)


def only_graph(options: argparse.Namespace) -> Graph:
    if is_sweep(options):
        raise InputError("this command takes one graph, not a range of them")
    return read_problems(options)[0].graph


def read_problems(options: argparse.Namespace) -> list[Problem]:
    """The graphs that were asked for, each with what its file says about the search."""
    return [replace(p, graph=restricted(p.graph, options)) for p in _whole_problems(options)]


def restricted(graph: Graph, options: argparse.Namespace) -> Graph:
    return graph.restricted(options.moves, quarter_turns=bool(options.quarter_turns))


def _whole_problems(options: argparse.Namespace) -> list[Problem]:
    (first, *rest), family, text = options.graph, family_of(options), options.central_state
    is_plain = text is not None and not (ranges.is_pattern(text) or _is_file(text))
    state = parse_state(text) if is_plain else None

    def centred(problem: Problem) -> Problem:
        if text is None:
            return problem
        defaults = ranges.defaults_of(FAMILIES[family]) if family else {}
        graph, arguments = problem.graph, {**defaults, **problem.arguments}
        if (centre := state) is None and _is_file(text):
            (_, centre), *others = typed_states(graph, text, "--central-state")
            if others:
                raise InputError(f"--central-state takes one state, but {text} holds several")
        elif centre is None:
            centre = ranges.state_from_pattern(text, graph, arguments)
        return replace(problem, graph=graph.with_central_state(centre), start_states=None)

    def finished(graph: Graph, arguments: ranges.Arguments) -> Problem:
        graph = graph.with_inverses() if options.inverses else graph
        return centred(Problem(graph, arguments=arguments))

    if not family and os.path.exists(first):
        if odd := [word for word in rest if not os.path.exists(word)]:
            raise InputError(f"{first} is a file, so {odd[0]!r} after it means nothing")
        return [centred(load_problem(options.graph, options.puzzle, options.inverses))]
    group = _GROUP.fullmatch(" ".join(options.graph))
    if not family and not group and not _CYCLES.fullmatch(first):
        raise InputError(_not_found(first))
    if options.puzzle is not None:
        raise InputError("--puzzle picks a graph from a file, but no file is given")
    if not family:
        words = [group[1] or group[2]] if group else options.graph
        return [finished(_typed_graph(words, state), {})]
    if options.inverses is False:
        raise InputError("--no-inverses is for files; it takes no generator out of a family")
    choices = {p.name: _several(word, p) or [_value(word, p)] for p, word in _bound(family, rest)}
    members = ranges.valid_graphs(
        ranges.combinations(choices),
        lambda arguments: finished(FAMILIES[family](**arguments), arguments),
        lambda note: print(printable(f"cayley-pallas: note: {note}"), file=sys.stderr),
    )
    return [problem for _, problem in members]


def _not_found(word: str) -> str:
    if re.search(r"[./\\]", word):
        return f"cannot read {word}: there is no such file"
    if call := re.fullmatch(r"(\w+)\((.*)\)", word):
        return f"write a family's arguments after it: {call[1]} {call[2].replace(',', ' ')}"
    hint = did_you_mean(similar_families(family_name_of(word)))
    hint = hint or "; cayley-pallas list shows them all"
    return f"there is no family or file named {word!r}{hint}"


def _typed_graph(words: list[str], state: Any) -> Graph:
    """Generators such as `(1,2,3)` or `a=(1,2)`: one in a word, or with commas between them."""
    texts = [text for word in words for text in _COMMA_BETWEEN_CYCLES.split(word) if text]
    matches = [_CYCLES.fullmatch(text) for text in texts]
    cycles = [match[2] if match else text for match, text in zip(matches, texts, strict=True)]
    names = [(match and match[1]) or f"g{i}" for i, match in enumerate(matches)]
    return Graph.from_cycles(cycles, state, names)


def _is_file(text: str) -> bool:
    return not text.isdecimal() and os.path.exists(text) and not os.path.isdir(text)


def is_filed(text: str) -> bool:
    """Whether it is a file of states, or what a puzzle's own programs write in one."""
    return _is_file(text) or is_position(text)


def typed_states(graph: Graph, text: str, name: str) -> list[tuple[str, Any]]:
    """One state, or those of a file, each with any name that it has there."""
    contents = read_text(text) if _is_file(text) else text
    with blamed_on(text) if contents is not text else nullcontext():
        if is_position(contents):
            return list(named_positions(graph, contents))
        check_not_cycles(graph, contents, name)
        return [("", parse_state(contents))]


def parse_state(text: str) -> Any:
    """A state as it is typed: digits, numbers or letters with separators, or nested lists."""
    text = text.strip()
    try:
        return listed_state(text)
    except InputError:
        raise InputError(
            f"cannot read the state {text!r:.60}; "
            "write it as 0011, or 0,0,1,1, or A;A;B;B, or [[1],[0]], or name a file"
        ) from None


def add_list_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("family", nargs="?", metavar="FAMILY", help="describe this one in full")


def list_families(options: argparse.Namespace) -> None:
    """List the families of graphs and their arguments."""
    if options.family is None:
        for name in sorted(FAMILIES):
            typed, summary = _usage(name), _description(name).partition("\n")[0]
            if len(typed) >= _USAGE_WIDTH:
                print(typed)
                typed = ""
            print(typed.ljust(_USAGE_WIDTH) + summary)
    else:
        name = family_named(options.family).__name__
        print(_usage(name), _description(name), sep="\n\n")


def _description(name: str) -> str:
    return inspect.getdoc(FAMILIES[name]) or ""


def _usage(name: str) -> str:
    """A family's name and arguments, as they are typed."""
    words = [
        p.name.upper() if p.default is p.empty else f"[{p.name}={p.default}]"
        for p in inspect.signature(FAMILIES[name]).parameters.values()
    ]
    return " ".join([name, *words])


def _bound(name: str, words: Sequence[str]) -> list[tuple[inspect.Parameter, str]]:
    signature = inspect.signature(FAMILIES[name])
    keywords = [match.groups() for match in map(_KEYWORD.fullmatch, words) if match]
    named = {key.lower().replace("-", "_"): value for key, value in keywords}
    try:
        if len(named) < len(keywords):
            raise TypeError("an argument is given twice")
        given = signature.bind(*(w for w in words if not _KEYWORD.fullmatch(w)), **named).arguments
    except TypeError as error:
        raise InputError(f"{error}; write: {_usage(name)}") from None
    return [(signature.parameters[key], word) for key, word in given.items()]


def _several(word: str, parameter: inspect.Parameter) -> Sequence[Any] | None:
    """The values of a range or a list. None if the word is one value."""
    # An argument of any other type may itself be a tuple or a list.
    if parameter.annotation not in (int, int | None, str, bool):
        return _range(word)
    bare = word[1:-1] if word.startswith("[") and word.endswith("]") else word
    if parameter.annotation not in (str, bool) and ".." in bare:
        if steps := _range(bare.replace(" ", "")):
            return steps
        raise InputError(f"cannot read the range {word!r:.60}; write 4..12, 4..12..2 or 4,6..12")
    items = [item.strip() for item in bare.split(",")]
    if len(items) == 1:
        return None
    values = [_value(item, parameter) for item in items]
    if any(value == "" or not isinstance(value, parameter.annotation) for value in values):
        raise InputError(f"{word!r:.60} is no list of values for {parameter.name}")
    return values


def _range(word: str) -> range | None:
    if not (match := _RANGE.fullmatch(word)) or (match[2] and match[4]):
        return None
    first, last = int(match[1]), int(match[3])
    if not (step := int(match[2]) - first if match[2] else int(match[4] or 1)):
        raise InputError(f"the range {word} has a step of 0")
    if values := range(first, last + (1 if step > 0 else -1), step):
        return values
    first_one = "smaller" if step > 0 else "larger"
    raise InputError(f"the range {word} is empty; write the {first_one} number first")


def _value(word: str, parameter: inspect.Parameter) -> Any:
    """What one word stands for. The family itself refuses a value of the wrong type."""
    if parameter.annotation is str:
        return word
    if parameter.annotation is bool:
        return _TRUTH.get(word.lower(), word)
    try:
        return int(word) if word.isdecimal() else ast.literal_eval(word)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return word
