"""Finds the end of a GAP statement that is not worked out, and the names that it deals with."""

import re
from dataclasses import dataclass, field

from cayley_pallas.files.gap_expressions import CYCLES
from cayley_pallas.files.gap_source import GapError, Source
from cayley_pallas.graphs.limits import MAX_NESTING

COMPUTED = ""  # Stands for a function that is called by no global name, as in `r.f(x)`.

_TOKEN = re.compile(
    rf"""(?P<function>function\s*\((?P<parameters>[^()]*+)\)(?:\s*local\b(?P<locals>[^;]*+);)?)
    | (?P<word>[\w'@]++)(?P<assigns>\s*+:=)? | (?P<cycles>{CYCLES.pattern})
    | "" | := | -> | \.\.\.? | [-+*/^=<>,;:.!~()\[\]{{}}]""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "if": "fi", "do": "od", "repeat": "until"}
_BRACKETS = (")", "]", "}")
_ENDS = {*_CLOSERS.values(), "end"}
_BEFORE_A_STATEMENT = {None, ";", "then", "else", "do", "repeat", "function"}
_KEYWORDS = {"and", "or", "not", "in", "mod", "elif", "for", "while", "return", "break", "continue"}
_KEYWORDS |= {"if", "then", "else", "fi", "do", "od", "repeat", "until", "end"}
_NAME, _VALUE = "a name", "a value"  # Kinds of token that are not keywords or signs.
_OPERANDS = {_NAME, _VALUE, "end", *_BRACKETS}


@dataclass
class Outline:
    """The global names of a statement, and of the functions that it defines."""

    words: set[str] = field(default_factory=set)  # All that are read or called.
    calls: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)
    counters: set[str] = field(default_factory=set)  # Of loops.
    writes: bool = False  # Into a list or a record.
    has_cycles: bool = False
    has_function: bool = False
    compares: bool = False  # Outside all brackets, so that an expression is true or false.

    def add(self, other: "Outline") -> None:
        self.words |= other.words
        self.calls |= other.calls
        self.assigned |= other.assigned
        self.counters |= other.counters
        self.writes |= other.writes


class Scanner:
    """Reads to the `;` that ends a statement. It refuses what could hide a second statement."""

    def __init__(self, source: Source, names: dict[str, object], in_value: bool) -> None:
        self._source, self._names = source, names
        self._outline = Outline()
        self._open: list[tuple[str, int, set[str]]] = []  # The closer, the offset, local names.
        self._previous: str | None = ":=" if in_value else None
        self._word = ""
        self._began_with_word = False
        self._start = source.skip_space()

    def scan(self) -> Outline:
        source = self._source
        while True:
            source.spend_values(1)
            if (token := source.sees(_TOKEN)) is None:
                raise self._fault()
            kind = self._kind(token)
            if kind == ";" and not self._open:
                source.offset = token.end()
                return self._outline
            self._check(kind, token)
            self._note(kind, token)
            self._previous, source.offset = kind, token.end()

    def _kind(self, token: re.Match[str]) -> str:
        word = token["word"]
        if word in _KEYWORDS and not token["assigns"] and word not in self._names:
            return word
        if word and not word[0].isdecimal():
            return ":=" if token["assigns"] else _NAME
        if word or token["cycles"] or token[0] == '""':
            return ":=" if token["assigns"] else _VALUE
        return "function" if token["function"] else token[0]

    def _in_brackets(self) -> bool:
        return bool(self._open) and self._open[-1][0] in _BRACKETS

    def _check(self, kind: str, token: re.Match[str]) -> None:
        is_operand = token["function"] or token[0] == '""' or (token["word"] and kind != token[0])
        if self._previous in _OPERANDS and (is_operand or kind in ("if", "for", "while", "repeat")):
            raise self._fault()
        if kind == ";" and self._in_brackets():
            raise self._fault()
        if kind in _ENDS and (not self._open or self._open.pop()[0] != kind):
            raise GapError(f"this {kind} closes nothing that is open", token.start())
        if kind == "return" and all(closer != "end" for closer, _, _ in self._open):
            raise GapError("a return within an if or a loop cannot be followed", token.start())
        if len(self._open) > 4 * MAX_NESTING:
            message = f"brackets are nested beyond the limit of {MAX_NESTING} levels"
            raise GapError(message, token.start())

    def _note(self, kind: str, token: re.Match[str]) -> None:
        outline, previous = self._outline, self._previous
        if previous in _BEFORE_A_STATEMENT and not self._in_brackets():
            self._began_with_word = self._began_with_word or token["word"] is not None
        if (kind == "(" or token["cycles"]) and previous in _OPERANDS:
            outline.calls.add(self._word if previous == _NAME else COMPUTED)
        elif token["cycles"]:
            outline.has_cycles = True
        outline.compares |= kind in ("=", "<", ">", "in") and not self._open
        outline.has_function |= kind in ("function", "->")
        if kind == "function":
            names = re.findall(r"[\w@]+", f"{token['parameters']} {token['locals'] or ''}")
            self._open.append(("end", token.start(), set(names)))
        elif kind in _CLOSERS:
            self._open.append((_CLOSERS[kind], token.start(), set()))
        elif kind == ":=" and not self._in_brackets():  # Within them, it names a component.
            self._note_assignment(token["word"])
        elif kind == _NAME:
            self._note_name(token["word"])

    def _is_global(self, name: str) -> bool:
        return not any(name in local for _, _, local in self._open)

    def _note_name(self, name: str) -> None:
        is_unbound = self._previous == "(" and self._word == "Unbind"
        self._word = name if self._previous != "." and self._is_global(name) else COMPUTED
        if self._word and self._previous == "for":
            self._outline.counters.add(name)
        elif self._word:
            self._outline.words.add(name)
            if is_unbound:
                self._outline.assigned.add(name)

    def _note_assignment(self, name: str | None) -> None:
        if name and self._previous in _BEFORE_A_STATEMENT:
            if self._is_global(name):
                self._outline.assigned.add(name)
        elif self._began_with_word and self._previous in (*_BRACKETS, ".", _VALUE):
            self._outline.writes = True
        else:
            raise self._fault()

    def _fault(self) -> GapError:
        source = self._source
        if source.peek() == '"' and not source.text.startswith('""', source.offset):
            return GapError("a string is never closed", source.offset)
        if self._open and source.peek() in ("", ";"):
            closer, offset, _ = self._open[-1]
            return GapError(f"something is never closed by {closer}; is it cut short?", offset)
        return source.unexpected("an operator or a comma" if self._in_brackets() else "a ;")
