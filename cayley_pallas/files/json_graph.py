"""Reads graphs in JSON: Kaggle's `puzzle_info.json` and `graphs_info.json`, and searches."""

import difflib
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.files.csv_file import column_name
from cayley_pallas.files.problem import Problem, choose_puzzle
from cayley_pallas.files.puzzles.kpuzzle import is_kpuzzle
from cayley_pallas.files.puzzles.positions import parse_kpuzzle
from cayley_pallas.files.text import line_at, line_error, read_text
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.checks import MAX_ENTRIES, MAX_NESTING, check_size
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.notation.reading import checked_states
from cayley_pallas.runtime.file_io import AnyPath

# Each way to give the generators, with the keys that belong to it alone.
_KINDS = {"generators": ("degree", "first"), "matrices": ("modulo", "field", "projective")}
_KEYS = (
    *(key for kind, keys in _KINDS.items() for key in (kind, *keys)),
    *("central_state", "names", "add_inverses", "start_states", "max_diameter", "state_size"),
)
_SYNONYMS = {
    "generator_names": "names",
    "modulus": "modulo",
    "mod": "modulo",
    "inverses": "add_inverses",
    "n": "state_size",
}
# These describe a graph or its growth. Any other key might be a setting.
_REMARKS = {
    *("num_generators", "orbits", "may_refuse", "puzzle", "graph", "family"),
    *("layer_sizes", "growth", "diameter", "num_states", "order", "size"),
}
# So do these, alone or as in `puzzle_id` and `made_by`, but not as in `field_name`.
_REMARK_WORDS = {
    *("name", "title", "id", "description", "about", "why"),
    *("comment", "comments", "note", "notes", "remark", "remarks"),
    *("author", "authors", "by", "source", "url", "link", "doi", "reference", "references"),
    *("license", "licence", "version", "year", "date", "created", "tags", "meta", "metadata"),
}
_QUALIFIERS = {*_REMARK_WORDS, "puzzle", "graph", "file", "format", "schema", "made", "written"}
_HOW_TO_SKIP = "If it does not change the graph, put a _ before its name"
_SIZE = r"[1-9][0-9]{0,8}"
_SIZE_KEY = re.compile(rf'"({_SIZE})"\s*:\s*\{{')
# A string that is never closed matches too, or the search would start again at each quote in it.
_STRUCTURE = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*:)?|[\[\]{}]')


def parse_json(text: str, path: AnyPath, puzzle: str | None) -> Problem:
    starts, document = _scan(text, path), _decoded(text, path)
    if by_size := _by_size(document, text, path):
        sizes = list(by_size)
        return by_size[sizes[choose_puzzle(list(map(str, sizes)), puzzle, path)]]()
    entries = document if isinstance(document, list) else [document]
    if not all(isinstance(entry, dict) for entry in entries):
        raise line_error(path, 1, 'expected an object such as {"generators": [[1, 2, 0]]}')
    names = [
        str(f.get("name") or f.get("title") or i) for i, f in enumerate(map(_fields, entries), 1)
    ]
    index = choose_puzzle(names, puzzle, path)
    with _blamed_on_a_key(text, path, starts[index]):
        return (parse_kpuzzle if is_kpuzzle(entries[index]) else _problem)(entries[index])


def graphs_by_size(path: AnyPath) -> dict[int, Callable[[], Problem]]:
    """What builds each graph of a `graphs_info.json`. Any other file gives none."""
    text = read_text(path)
    if not text[:20_000].lstrip().startswith("{") or not _SIZE_KEY.search(text, 0, 20_000):
        return {}
    _scan(text, path)
    return _by_size(_decoded(text, path), text, path)


def _by_size(document: Any, text: str, path: AnyPath) -> dict[int, Callable[[], Problem]]:
    if not isinstance(document, dict) or _KINDS.keys() & _fields(document).keys():
        return {}
    keys = [k for k, v in document.items() if re.fullmatch(_SIZE, k) and isinstance(v, dict)]
    if not keys:
        return {}
    with _blamed_on_a_key(text, path, outermost := text.index("{"), "beside the sizes, "):
        _check_known({key: value for key, value in document.items() if key not in keys}, ())
    starts = {match[1]: match.end() - 1 for match in _SIZE_KEY.finditer(text)}

    def problem(key: str) -> Problem:
        with _blamed_on_a_key(text, path, starts.get(key, outermost), f"in size {key}, "):
            return _problem(document[key])

    return {int(key): partial(problem, key) for key in keys}


@contextmanager
def _blamed_on_a_key(text: str, path: AnyPath, start: int, context: str = "") -> Iterator[None]:
    """Gives an error the line of the key that it is about, in the object at `start`."""
    try:
        yield
    except InputError as error:
        message, offsets = str(error), {"": start}
        _, end = json.JSONDecoder().raw_decode(text, start)
        for match in _STRUCTURE.finditer(text, start, end):
            if match[2]:
                offsets.setdefault(match[1][1:-1], match.start())
        subject = message.removeprefix("each state in ")
        quoted = [offset for key, offset in offsets.items() if key and repr(key) in message]
        leading = [offset for key, offset in offsets.items() if subject.startswith(_field(key))]
        line = line_at(text, quoted[0] if quoted else leading[-1])
        raise line_error(path, line, context + message) from None


def _decoded(text: str, path: AnyPath) -> Any:
    try:
        return json.loads(text, parse_float=_whole_or_float)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20].strip().partition("\n")[0]
        fault = error.msg.lower().removesuffix(" at")
        cause = f"{fault} at {found!r}" if found else "the file ends; is it cut short?"
        raise line_error(
            path, error.lineno, f"this is not valid JSON at column {error.colno}: {cause}"
        ) from None
    except ValueError:
        digits = re.search(r"\d{600}", text)
        line = line_at(text, digits.start() if digits else 0)
        raise line_error(path, line, "a number has too many digits") from None


def _whole_or_float(text: str) -> int | float:
    """Some programs write every number as 3.0."""
    whole, _, fraction = text.partition(".")
    return int(whole) if fraction and not fraction.strip("0") else float(text)


def _field(key: str) -> str:
    return _SYNONYMS.get(column_name(key), column_name(key))


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that are null, or are marked as comments."""
    return {_field(key): value for key, value in entry.items() if _counts(key, value)}


def _counts(key: str, value: Any) -> bool:
    return value is not None and not key.startswith(("_", "#", "$", "//"))


def _scan(text: str, path: AnyPath) -> list[int]:
    """Refuses deep nesting and repeated keys. Returns where each outermost object starts."""
    if text.count(",") > MAX_ENTRIES:
        raise InputError(f"{path} holds more than the limit of {MAX_ENTRIES:,} entries")
    starts = []
    enclosing: list[set[str] | None] = []  # An open object's keys, or None for an open list.
    for match in _STRUCTURE.finditer(text):
        fault = None
        if match[0] in ("[", "{"):
            if match[0] == "{" and all(keys is None for keys in enclosing):
                starts.append(match.start())
            enclosing.append(set() if match[0] == "{" else None)
            if len(enclosing) > MAX_NESTING:
                fault = f"lists are nested beyond the limit of {MAX_NESTING} levels"
        elif match[0] in ("]", "}"):
            del enclosing[-1:]
        elif match[2] and enclosing and (keys := enclosing[-1]) is not None:
            if match[1] in keys:
                fault = f"the key {match[1]:.60} is given twice"
            keys.add(match[1])
        if fault:
            raise line_error(path, line_at(text, match.start()), fault)
    return starts


def _check_known(entry: dict[str, Any], known: Collection[str]) -> None:
    for key, value in entry.items():
        if not _counts(key, value) or (name := _field(key)) in known or name in _REMARKS:
            continue
        *before, last = name.split("_")
        if last in _REMARK_WORDS and _QUALIFIERS.issuperset(before):
            continue
        close = difflib.get_close_matches(name, known, 1, cutoff=0.8)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}."
        hint = f"; {hint}" if known else "."
        raise InputError(f"the key {key!r:.60} is not known{hint} {_HOW_TO_SKIP}")


def _check_keys(entry: dict[str, Any]) -> None:
    fields, present = _fields(entry), [_field(k) for k, v in entry.items() if _counts(k, v)]
    if ("generators" in fields) == ("matrices" in fields):
        found = ", ".join(list(entry)[:10]) or "none"
        raise InputError(f"expected either the key generators or matrices; the keys are: {found}")
    _check_known(entry, _KEYS)
    for key in entry:
        if _field(key) in _KEYS and present.count(_field(key)) > 1:
            raise InputError(f"the key {key!r} is given twice, in different spellings")
    for kind, keys in _KINDS.items():
        if kind not in fields and (stray := next(filter(fields.get, keys), None)):
            raise InputError(f"{stray} belongs with {kind}, which this graph does not have")


def _graph(fields: dict[str, Any]) -> Graph:
    state, names = fields.get("central_state"), fields.get("names")
    title = next((t for key in ("title", "name") if isinstance(t := fields.get(key), str)), None)
    kind = "matrices" if "matrices" in fields else "generators"
    moves, options = fields[kind], {key: fields[key] for key in _KINDS[kind] if key in fields}
    rows = list(moves.values()) if isinstance(moves, dict) else moves
    if isinstance(rows, list) and rows and isinstance(rows[0], list):
        check_size(len(rows), len(rows[0]))
        for key, fact in ("degree", len(rows[0])), ("first", 0):
            if options.pop(key, fact) != fact:
                raise InputError(f"{key} can only be {fact:,} with these lists; it is for cycles")
    if kind == "matrices":
        return Graph.from_matrices(moves, central_state=state, names=names, title=title, **options)
    return (Graph.from_cycles if options else Graph)(moves, state, names, title=title, **options)


def _problem(entry: dict[str, Any]) -> Problem:
    _check_keys(entry)
    fields = _fields(entry)
    graph = _graph(fields)
    # Another number would mean something else, such as a modulus.
    if (size := fields.get("state_size")) not in (None, len(graph.central_state)):
        key = next(key for key in entry if _field(key) == "state_size")
        raise InputError(
            f"the key {key!r} is {size!r:.40}, but a state has length "
            f"{len(graph.central_state):,}. {_HOW_TO_SKIP}"
        )
    if not isinstance(add_inverses := fields.get("add_inverses", False), bool):
        raise InputError(f"add_inverses must be true or false; got {add_inverses!r:.60}")
    starts = fields.get("start_states")
    if starts is not None:
        starts = checked_states(graph, starts, "start_states")
    max_diameter = checks.count_or_none(fields.get("max_diameter"), "max_diameter")
    return Problem(graph, starts, max_diameter, wants_inverses=add_inverses)
