"""Reads permutations in GAP's notation: PuzzleGeometry's files, and groups as GAP prints them.

Nothing is evaluated. A value is a permutation, an integer, a list, a range, `Group(...)` or
the name of an earlier value.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.paths import AnyPath
from cayley_pallas.files.text import line_at, line_error
from cayley_pallas.graphs.cycles import CycleError, Cycles, from_cycles, parse_cycles, points_of
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.limits import MAX_NESTING, MAX_POINTS, check_size

_MAX_VALUES = 4 * MAX_POINTS

_SPACE = re.compile(r"\s*")
_PERMUTATION = re.compile(r"(?:\([^()]*+\)\s*+)++")
_ASSIGNMENT = re.compile(r"([\w']+)\s*:=")
_GROUP = re.compile(r"group(?:withgenerators|bygenerators)?\s*\(", re.IGNORECASE)
# Calls that change nothing. Any other, such as Add(Gen, x), might change the generators.
_QUESTION = re.compile(
    r"(?:Size|Order|Print|Display|View|Orbits?|StructureDescription|GeneratorsOfGroup|Is[A-Z]\w*)"
    r'\s*\((?:"(?:[^"\\]|\\.)*+"|[^;":])*+;'
)
_ANSWER = re.compile(rf"{_PERMUTATION.pattern}|\d+|true|false|<[^<>]*>")  # What GAP replies.
_RANGE = re.compile(r"\[\s*(\d{1,20})\s*\.\.\s*(\d{1,20})\s*\]")
_WORD = re.compile(r"[\w']+")


@dataclass(frozen=True)
class _Permutation:
    cycles: Cycles
    name: str | None = None


@dataclass(frozen=True)
class _Group:
    generators: list[Any]


@dataclass(frozen=True)
class _Statement:
    name: str | None
    value: Any
    offset: int


class _Parser:
    def __init__(self, text: str, path: AnyPath) -> None:
        self._is_transcript = re.search(r"^gap>", text, re.MULTILINE) is not None
        # Comments, the prompts of a pasted transcript, and the backslash with which GAP breaks
        # a long word all go, but every line keeps its number.
        text = re.sub(r"#.*|^(?:gap)?>", "", text, flags=re.MULTILINE)
        self._text = re.sub(r"\\\n(\w*)", "\\1\n", text)
        self._path = path
        self._offset = 0
        self._values_left = _MAX_VALUES
        self._variables: dict[str, Any] = {}

    def error(self, message: str, offset: int) -> InputError:
        return line_error(self._path, line_at(self._text, offset), message)

    def statements(self) -> list[_Statement]:
        found = []
        while self._skip_space() < len(self._text):
            start = self._offset
            if self._take_text(";"):
                continue
            if assignment := self._take(_ASSIGNMENT):
                name, value = assignment[1], self._value(0)
                if isinstance(value, _Permutation):
                    value = replace(value, name=name)
                if self._variables.setdefault(name, value) != value:
                    raise self.error(f"{name} is given a second, different value", start)
                # Without its semicolon, a permutation may be what is left of a longer one.
                complete = isinstance(value, list | _Group) and self._at_end()
                if not self._take_text(";") and not complete:
                    raise self._unexpected(f"the ; that ends the value of {name}")
                found.append(_Statement(name, value, start))
            elif _GROUP.match(self._text, start) or self._text.startswith("[", start):
                found.append(_Statement(None, self._value(0), start))
            elif not (self._take(_QUESTION) or (self._is_transcript and self._take(_ANSWER))):
                raise self._unexpected("name := (1,2,3); or Group([ (1,2,3), (1,2) ])")
        return found

    def _value(self, depth: int) -> Any:
        start = self._skip_space()
        self._spend(1)
        if depth > MAX_NESTING:
            raise self.error(f"lists are nested beyond the limit of {MAX_NESTING} levels", start)
        if match := self._take(_PERMUTATION):
            return self._permutation(match)
        if self._take(_GROUP):
            items = self._items(")", depth)
            listed = items and isinstance(items[0], list)  # The identity may follow the list.
            return _Group(items[0] if listed and items[1:] in ([], [_Permutation([[]])]) else items)
        if match := self._take(_RANGE):
            first, last = map(int, match.groups())
            self._spend(max(0, last - first))
            return list(range(first, last + 1))
        if self._take_text("["):
            return self._items("]", depth)
        if (match := self._take(_WORD)) is None:
            raise self._unexpected("a permutation such as (1,2,3)(4,5), a list or a name")
        if match[0].isdecimal() and len(match[0]) <= 20:
            return int(match[0])
        if match[0] not in self._variables:
            raise self.error(
                f"{match[0]:.40} is not defined above; write generators out as cycles", start
            )
        return self._variables[match[0]]

    def _permutation(self, match: re.Match[str]) -> _Permutation:
        try:
            cycles = parse_cycles(match[0])
        except CycleError as error:
            raise self.error(str(error), match.start() + error.offset) from None
        if 0 in points_of([cycles]):
            raise self.error("a cycle holds the point 0, but GAP counts from 1", match.start())
        if self._text.startswith("(", self._offset):
            raise self.error("a cycle is never closed", self._offset)
        return _Permutation(cycles)

    def _items(self, closer: str, depth: int) -> list[Any]:
        items = []
        while not self._take_text(closer):
            items.append(self._value(depth + 1))
            if not self._take_text(",") and not self._text.startswith(closer, self._offset):
                raise self._unexpected(f"a comma or {closer}")
        return items

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            message = f"the file holds more than the limit of {_MAX_VALUES:,} values"
            raise self.error(message, self._offset)

    def _skip_space(self) -> int:
        space = _SPACE.match(self._text, self._offset)
        self._offset = space.end() if space else self._offset
        return self._offset

    def _at_end(self) -> bool:
        return self._skip_space() == len(self._text)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._skip_space()):
            self._offset = match.end()
        return match

    def _take_text(self, text: str) -> bool:
        found = self._text.startswith(text, self._skip_space())
        self._offset += len(text) * found
        return found

    def _unexpected(self, wanted: str) -> InputError:
        if self._at_end():
            message = f"expected {wanted}, but the file ends; is it cut short?"
            return self.error(message, len(self._text.rstrip()))
        found = self._text[self._offset : self._offset + 30].partition("\n")[0]
        hint = "; print it in GAP with Print(G)" if found.startswith("<") else ""
        return self.error(f"expected {wanted}, but found {found!r}{hint}", self._offset)


def parse_gap(text: str, path: AnyPath) -> Graph:
    """The graph of the file's generators, with the colours of its `ip` list if it has one."""
    parser = _Parser(text, path)
    statements = parser.statements()
    generators = _generators(statements, parser)
    alike = _alike_points(statements, parser)
    degree = max(points_of([alike, *(g.cycles for g in generators)]), default=1)
    try:
        check_size(len(generators), degree)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    representative = np.arange(degree)
    for points in filter(None, alike):
        representative[np.array(points) - 1] = min(points) - 1
    colours = np.unique(representative, return_inverse=True)[1]
    moves = np.array([from_cycles(degree, g.cycles, first=1) for g in generators])
    return Graph(moves, colours, _names(generators))


def _generators(statements: list[_Statement], parser: _Parser) -> list[_Permutation]:
    """Those of the group; or else of the list of permutations; or else all that have names."""
    groups = [
        replace(s, value=s.value.generators) for s in statements if isinstance(s.value, _Group)
    ]
    lists = [
        s
        for s in statements
        if isinstance(s.value, list) and any(isinstance(item, _Permutation) for item in s.value)
    ]
    named = {s.name: s.value for s in statements if isinstance(s.value, _Permutation)}
    first, *others = groups or lists or [_Statement(None, list(named.values()), 0)]
    for candidate in (first, *others):
        if not candidate.value:
            raise parser.error("there is no permutation such as a := (1,2,3);", candidate.offset)
        if not all(isinstance(item, _Permutation) for item in candidate.value):
            raise parser.error("generators must all be permutations", candidate.offset)
        if [g.cycles for g in candidate.value] != [g.cycles for g in first.value]:
            message = "this is a second, different set of generators; keep one in a file"
            raise parser.error(message, candidate.offset)
    return first.value


def _alike_points(statements: list[_Statement], parser: _Parser) -> list[list[int]]:
    """The sets of points that `ip` gives one colour."""
    statement = next((s for s in statements if s.name and s.name.lower() == "ip"), None)
    if statement is None:
        return []
    sets = statement.value
    if not isinstance(sets, list) or not all(isinstance(points, list) for points in sets):
        raise parser.error("ip must be lists of points, such as [[1,2],[3]]", statement.offset)
    seen = set()
    for point in (point for points in sets for point in points):
        if not isinstance(point, int) or not 1 <= point <= MAX_POINTS:
            raise parser.error(f"ip must hold points from 1 to {MAX_POINTS:,}", statement.offset)
        if point in seen:
            raise parser.error(f"ip lists the point {point} twice", statement.offset)
        seen.add(point)
    return sets


def _names(generators: list[_Permutation]) -> list[str] | None:
    """The names without PuzzleGeometry's prefixes, if that leaves them distinct."""
    full = [generator.name or f"g{i}" for i, generator in enumerate(generators)]
    short = [re.sub(r"^(?:M_)+(?=.)", "", name, flags=re.IGNORECASE) for name in full]
    return next((names for names in (short, full) if len(set(names)) == len(names)), None)
