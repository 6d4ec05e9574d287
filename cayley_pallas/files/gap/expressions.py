"""Evaluates GAP's expressions, by recursive descent.

An expression changes no variable, so its evaluation may fail at any point and leave no trace.
"""

import re
from collections.abc import Callable
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.files.gap.library import (
    QUESTIONS,
    USAGE,
    call,
    generators,
    power,
    product,
    quotient,
    total,
)
from cayley_pallas.files.gap.scanner import GapError, Scanner
from cayley_pallas.files.gap.values import (
    Answer,
    Components,
    GapGroup,
    List,
    Permutation,
    Unknown,
    Value,
    check_known,
)
from cayley_pallas.graphs.checks import MAX_NESTING
from cayley_pallas.graphs.notation.cycles import CycleError, parse_cycles, points_of

CYCLES = re.compile(r"(?:\([\d\s,]*+\)\s*+)++")
GROUP = re.compile(r"group(?:withgenerators|bygenerators)?(?=\s*\()", re.IGNORECASE)
WORD = re.compile(r"[\w']+")
_COMPONENT = re.compile(r"\.\s*+([^\W\d]\w*)")
_IN_A_RECORD = re.compile(r"(\w+)\s*+:=")
_MOD = re.compile(r"mod\b")
_NO_CYCLE = re.compile(r"\(\s*(?:0*[1-9]\d+|0+)\s*\)(?!\s*\()")  # (0) and (12) are numbers.
_ANY_CYCLE = re.compile(r"\([^()]*+\)")
_COMPARISON = re.compile(r"<>|[<>]=?|=|in\b(?!\s*:=)")
_LONE_NAME = re.compile(r"[\w']++(?=\s*+[,)])")
_CODE = re.compile(r"(?:for|while|repeat|if|function)\b|[\w']++\s*+->")
_MAX_DIGITS = 1000


class Expressions:
    """The part of the interpreter that only reads its variables."""

    def __init__(self, text: str) -> None:
        self.scanner = Scanner(text)
        self.variables: dict[str, Value] = {}
        self.groups: list[GapGroup] = []  # All that it comes across, also within questions.

    def value(self, depth: int = 0) -> Value:
        scanner = self.scanner
        start = scanner.skip_space()
        if depth > MAX_NESTING:
            raise GapError(f"brackets are nested beyond the limit of {MAX_NESTING} levels", start)
        value = self.term(depth)
        while (sign := scanner.peek()) in ("+", "-"):
            scanner.offset += sign == "+"  # A minus belongs to the next term.
            value = self._apply(total, value, self.term(depth))
        if sign in ("=", "<", ">", "i") and scanner.take(_COMPARISON):
            self.value(depth + 1)
            return Answer()
        return value

    def term(self, depth: int = 0) -> Value:
        scanner = self.scanner
        start = scanner.skip_space()
        try:
            value = self._factor(depth)
            while (sign := scanner.peek()) in ("*", "/"):
                scanner.offset += 1
                operation = product if sign == "*" else quotient
                value = self._apply(operation, value, self._factor(depth))
        except InputError as error:
            raise GapError(str(error), start) from None
        return value

    def refuse_code(self) -> None:
        if self.scanner.sees(_CODE):
            raise GapError("loops, conditions and functions are not run here", self.scanner.offset)

    def items(self, closer: str, depth: int = 0, is_question: bool = False) -> list[Value]:
        """The values up to the closing bracket. Only a list may be a range."""
        scanner, items = self.scanner, []
        while not scanner.take_text(closer):
            if not (is_question and scanner.take(_LONE_NAME)):  # Its value does not matter.
                items.append(self.value(depth + 1))
            if closer == "]" and scanner.take_text(".."):
                return self._range(items, depth)
            if not scanner.take_text(",") and scanner.peek() != closer:
                raise scanner.unexpected(f"a comma or {closer}")
        return items

    def variable(self, name: str, offset: int) -> Value:
        if name not in self.variables:
            if name in ("true", "false", "fail", "Integers", "Rationals"):
                return Answer()
            message = f"{name:.40} is not defined above; write generators out as cycles"
            raise GapError(message, offset)
        value = self.variables[name]
        if isinstance(value, Unknown):
            raise value.cause.again()
        return value

    def place_in(self, value: Value, depth: int = 0, room: int = 0) -> tuple[list[Value], int]:
        """Reads `[i]`: the items, and an index, which may lie `room` places beyond their end."""
        start = self.scanner.skip_space()
        self.scanner.expect("[")
        index = self.value(depth + 1)
        self.scanner.expect("]")
        if not isinstance(value, List) or not isinstance(index, int):
            message = "only a list that is worked out has items, and they have whole numbers"
            raise GapError(message, start)
        if not 1 <= index <= len(value.items) + room:
            raise GapError(f"the list has only the items 1 to {len(value.items)}", start)
        return value.items, index - 1

    def _apply(
        self, operation: Callable[[Value, Value, Scanner], Value], left: Value, right: Value
    ) -> Value:
        operands = left, right
        if Answer() in operands and all(isinstance(each, Answer | int) for each in operands):
            return Answer()
        try:
            check_known(operands)
            return operation(left, right, self.scanner)
        except InputError as error:
            raise GapError(str(error), self.scanner.offset - 1) from None

    def _factor(self, depth: int) -> Value:
        scanner = self.scanner
        negative = scanner.take_text("-")
        value = self._atom(depth)
        if scanner.take_text("^"):
            inverted = scanner.take_text("-")
            exponent = self._atom(depth)
            exponent = self._apply(product, -1, exponent) if inverted else exponent
            value = self._apply(power, value, exponent)
            if scanner.peek() == "^":
                raise GapError("GAP does not allow a^b^c; write (a^b)^c", scanner.offset)
        return self._apply(product, -1, value) if negative else value

    def _atom(self, depth: int) -> Value:
        scanner = self.scanner
        scanner.spend_values(1)
        if scanner.peek() == "(":
            return self._in_parentheses(depth)
        if scanner.take_text("["):
            return List(self.items("]", depth))
        if scanner.peek() == '"':
            if not scanner.take_text('""'):
                raise GapError("a string is never closed", scanner.offset)
            return Answer()
        if not scanner.peek().isdecimal():
            self.refuse_code()
        if (word := scanner.take(WORD)) is None:
            raise scanner.unexpected("a permutation such as (1,2,3)(4,5), a list or a name")
        if word[0].isdecimal():
            if len(word[0]) > _MAX_DIGITS:
                raise InputError(f"a number has more than the limit of {_MAX_DIGITS} digits")
            return int(word[0])
        if word[0] == "Integers" and scanner.take(_MOD):
            return call("ZmodnZ", [self.value(depth + 1)], scanner)
        if word[0] == "rec" and scanner.take_text("("):
            value: Value = self._record(depth)
        elif scanner.peek() == "(":
            value = self._call(word, depth)
            if GROUP.match(scanner.text, word.start()):
                return value  # A list may follow a printed group, with nothing between.
        else:
            value = self.variable(word[0], word.start())
        while scanner.peek() == "[" or scanner.sees(_COMPONENT):
            if component := scanner.take(_COMPONENT):
                if not isinstance(value, Components) or component[1] not in value.values:
                    raise GapError(f"there is no component {component[1]:.40}", component.start())
                value = value.values[component[1]]
            else:
                items, index = self.place_in(value, depth)
                value = items[index]
        return value

    def _record(self, depth: int) -> Components:
        scanner, values = self.scanner, {}
        while not scanner.take_text(")"):
            if not (name := scanner.take(_IN_A_RECORD)):
                raise scanner.unexpected("a component such as generators := [...]")
            values[name[1]] = self.value(depth + 1)
            if not scanner.take_text(",") and scanner.peek() != ")":
                raise scanner.unexpected("a comma or )")
        return Components(values)

    def _call(self, word: re.Match[str], depth: int) -> Value:
        scanner, name = self.scanner, word[0]
        is_group = GROUP.match(scanner.text, word.start())
        is_question = name in QUESTIONS
        # A group may be called `group`, but a function of the file's own is not GAP's.
        if isinstance(self.variables.get(name), Unknown) or not (
            is_group or is_question or name in USAGE
        ):
            raise GapError(f"{name:.40}(...) is not evaluated here", word.start())
        scanner.expect("(")
        arguments = self.items(")", depth, is_question)
        if is_question:
            return Answer()
        check_known(arguments)
        if not is_group:
            return call(name, arguments, scanner)
        self.groups.append(GapGroup(generators(arguments, scanner), word.start()))
        return self.groups[-1]

    def _in_parentheses(self, depth: int) -> Value:
        scanner = self.scanner
        if not scanner.sees(_NO_CYCLE) and (match := scanner.take(CYCLES)):
            permutation = _permutation(match)
            if scanner.peek() == "(":
                if rest := scanner.sees(_ANY_CYCLE):
                    _permutation(rest)  # Which says what is wrong with it.
                raise GapError("a cycle is never closed", scanner.offset)
            return permutation
        scanner.expect("(")
        value = self.value(depth + 1)
        if scanner.peek() == ",":
            raise GapError("a point must be a whole number, written out", scanner.offset)
        scanner.expect(")")
        return value

    def _range(self, firsts: list[Any], depth: int) -> list[Value]:
        last = self.value(depth + 1)
        self.scanner.expect("]")
        if len(firsts) > 2 or not isinstance(last, int) or {*map(type, firsts)} != {int}:
            raise InputError("a range must be like [1..9] or [1,3..9]")
        step = firsts[1] - firsts[0] if len(firsts) == 2 else 1
        if step == 0 or (last - firsts[0]) % step:
            raise InputError("the steps of a range must lead to its end")
        count = max(0, (last - firsts[0]) // step + 1)
        self.scanner.spend_values(max(0, count * (1 + (abs(last).bit_length() >> 6)) - 3))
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
