"""Works out an expression of a GAP file. That changes nothing, so it may fail at any point."""

import re
from collections.abc import Mapping
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.files import gap_functions
from cayley_pallas.files.gap_arithmetic import power, product, quotient, total
from cayley_pallas.files.gap_source import GapError, Source
from cayley_pallas.files.gap_values import Group, List, Permutation, Unknown
from cayley_pallas.graphs.cycles import CycleError, parse_cycles, points_of
from cayley_pallas.graphs.limits import MAX_NESTING

CYCLES = re.compile(r"(?:\([\d\s,]*+\)\s*+)++")
GROUP = re.compile(r"group(?:withgenerators|bygenerators)?(?=\s*\()", re.IGNORECASE)
WORD = re.compile(r"[\w']+")
_NO_CYCLE = re.compile(r"\(\s*(?:0*[1-9]\d+|0+)\s*\)(?!\s*\()")  # (0) and (12) are numbers.
_ANY_CYCLE = re.compile(r"\([^()]*+\)")
_MAX_DIGITS = 1000


class Expressions:
    def __init__(self, source: Source, variables: Mapping[str, Any]) -> None:
        self._source, self._variables = source, variables

    def value(self, depth: int = 0) -> Any:
        source = self._source
        start = source.skip_space()
        if depth > MAX_NESTING:
            raise GapError(f"brackets are nested beyond the limit of {MAX_NESTING} levels", start)
        try:
            value = self._term(depth)
            while (sign := source.peek()) in ("+", "-"):
                source.offset += sign == "+"  # A minus belongs to the next term.
                value = total(value, self._term(depth), source)
        except InputError as error:
            raise GapError(str(error), start) from None
        return value

    def items(self, closer: str, depth: int = 0) -> list[Any]:
        """The values up to the closing bracket. Only a list may be a range."""
        source, items = self._source, []
        while not source.take_text(closer):
            items.append(self.value(depth + 1))
            if closer == "]" and source.take_text(".."):
                return self._range(items, depth)
            if not source.take_text(",") and source.peek() != closer:
                raise source.unexpected(f"a comma or {closer}")
        return items

    def variable(self, name: str, offset: int) -> Any:
        if name not in self._variables:
            message = f"{name:.40} is not defined above; write generators out as cycles"
            raise GapError(message, offset)
        value = self._variables[name]
        if isinstance(value, Unknown):
            raise value.cause.again()
        return value

    def position(self, value: Any, depth: int = 0, room: int = 0) -> int:
        """Reads `[i]`. It may lie `room` places beyond the end of the list."""
        start = self._source.skip_space()
        self._source.expect("[")
        index = self.value(depth + 1)
        self._source.expect("]")
        if not isinstance(value, List) or not isinstance(index, int):
            raise GapError("only a list has items, and they have whole numbers", start)
        if not 1 <= index <= len(value.items) + room:
            raise GapError(f"the list has only the items 1 to {len(value.items)}", start)
        return index - 1

    def _term(self, depth: int) -> Any:
        value = self._factor(depth)
        while (sign := self._source.peek()) in ("*", "/"):
            self._source.offset += 1
            operation = product if sign == "*" else quotient
            value = operation(value, self._factor(depth), self._source)
        return value

    def _factor(self, depth: int) -> Any:
        source = self._source
        negative = source.take_text("-")
        value = self._atom(depth)
        if source.take_text("^"):
            inverted = source.take_text("-")
            exponent = self._atom(depth)
            value = power(value, product(-1, exponent, source) if inverted else exponent, source)
            if source.peek() == "^":
                raise GapError("GAP does not allow a^b^c; write (a^b)^c", source.offset)
        return product(-1, value, source) if negative else value

    def _atom(self, depth: int) -> Any:
        source = self._source
        source.spend_values(1)
        if source.peek() == "(":
            return self._in_parentheses(depth)
        if source.take_text("["):
            return List(self.items("]", depth))
        if (word := source.take(WORD)) is None:
            raise source.unexpected("a permutation such as (1,2,3)(4,5), a list or a name")
        if word[0].isdecimal():
            if len(word[0]) > _MAX_DIGITS:
                raise InputError(f"a number has more than the limit of {_MAX_DIGITS} digits")
            return int(word[0])
        if source.peek() == "(":
            value = self._call(word, depth)
            if GROUP.match(source.text, word.start()):
                return value  # A list may follow a printed group, with nothing between.
        else:
            value = self.variable(word[0], word.start())
        while source.peek() == "[":
            index = self.position(value, depth)
            value = value.items[index]
        return value

    def _call(self, word: re.Match[str], depth: int) -> Any:
        source, name = self._source, word[0]
        is_group = GROUP.match(source.text, word.start())
        # A group may be called `group`, but a function of the file's own is not GAP's.
        if isinstance(self._variables.get(name), Unknown) or not (
            is_group or name in gap_functions.USAGE
        ):
            message = f"{name:.40}(...) is not evaluated here; print its generators in GAP"
            raise GapError(message, word.start())
        source.expect("(")
        arguments = self.items(")", depth)
        if not is_group:
            return gap_functions.call(name, arguments, source)
        try:
            return gap_functions.group(arguments, source)
        except InputError as error:
            return Group((), GapError(str(error), word.start()))

    def _in_parentheses(self, depth: int) -> Any:
        source = self._source
        if not source.sees(_NO_CYCLE) and (match := source.take(CYCLES)):
            permutation = _permutation(match)
            if source.peek() == "(":
                if rest := source.sees(_ANY_CYCLE):
                    _permutation(rest)  # Which says what is wrong with it.
                raise GapError("a cycle is never closed", source.offset)
            return permutation
        source.expect("(")
        value = self.value(depth + 1)
        if source.peek() == ",":
            raise GapError("a point must be a whole number, written out", source.offset)
        source.expect(")")
        return value

    def _range(self, firsts: list[Any], depth: int) -> list[int]:
        last = self.value(depth + 1)
        self._source.expect("]")
        if len(firsts) > 2 or not all(isinstance(end, int) for end in (*firsts, last)):
            raise InputError("a range must be like [1..9] or [1,3..9]")
        step = firsts[1] - firsts[0] if len(firsts) == 2 else 1
        if step == 0 or (last - firsts[0]) % step:
            raise InputError("the steps of a range must lead to its end")
        count = max(0, (last - firsts[0]) // step + 1)
        self._source.spend_values(max(0, count * (1 + (abs(last).bit_length() >> 6)) - 3))
        return list(range(firsts[0], firsts[0] + count * step, step))


def _permutation(match: re.Match[str]) -> Permutation:
    try:
        cycles = parse_cycles(match[0])
    except CycleError as error:
        raise GapError(str(error), match.start() + error.offset) from None
    points = points_of([cycles])
    if 0 in points:
        raise GapError("a cycle holds the point 0, but GAP counts from 1", match.start())
    return Permutation(cycles, max(points, default=0))
