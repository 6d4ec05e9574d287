"""Interprets the statements of a GAP file or transcript: assignments, and changes to lists.

Any other statement is listed as skipped, and what it may have changed becomes `Unknown`. That
analysis is conservative: whatever function it calls, a statement that can reach a list or run code
may have changed every variable but the groups, which are immutable.
"""

import re
from dataclasses import dataclass, replace

from cayley_pallas.files.gap.expressions import CYCLES, GROUP, WORD, Expressions
from cayley_pallas.files.gap.scanner import MORE_INPUT, PROMPT, GapError
from cayley_pallas.files.gap.values import (
    Answer,
    Components,
    GapGroup,
    List,
    Permutation,
    Unknown,
    Value,
    generators_in,
)

_ASSIGNMENT = re.compile(r"([\w']+)\s*:=")
_ITEM = re.compile(r"([\w']+)\s*(?=\[[^;]*?:=)")
_IN_A_RECORD = re.compile(r"([\w']+)\.(\w+)\s*:=")
_RECORD = re.compile(r"rec\s*\(")
_GROWTH = re.compile(r"(Add|Append)\s*\(")
_RETURN = re.compile(r"return\b(?!\s*:=)")
_END = re.compile(r"(?:quit|QUIT|return)\s*;")
_LOCAL = re.compile(r"local\s[\w\s,]*+;")
_CALL_OR_NUMBER = re.compile(r"[\w']++\s*+\(|\d|\(")
_LOST_CYCLES = re.compile(rf"{CYCLES.pattern}(?:;|\Z)")
_ANSWER = re.compile(r"(?:\([^()]*+\)\s*+)++|\d+|true|false|<[^<>;]*>")  # What GAP replies.
_LONE_ANSWER = re.compile(
    rf"(?![\w']+\s*:=)(?>{_ANSWER.pattern})"
    r"(?!\B\w|\s*(?:[-+*/=^.{]|<[=>]|(?:in|and|or|mod)\b(?!\s*:=)))"
)
# Asks for all the generators of a group, and gives its name if it has one.
_REQUEST = re.compile(
    r"(?![^;]*\)\s*+[\[{])(?:[\w']++\s*+:=\s*+)?"
    r"(?:(?:Print|GeneratorsOfGroup)\s*+\(\s*+)++([\w']++(?=\s*+[,)]))?"
)
_TO_A_PROMPT = re.compile(f"[^;{PROMPT}]*+")
_A_STATEMENT = "name := (1,2,3); or Group([ (1,2,3), (1,2) ])"
# For the statements that are skipped.
_TOKEN = re.compile(rf"""[;{PROMPT}"]|->|(?<![\w'])(?!\d+\b)[\w']++|:=""")
_OPENERS = {"function", "if", "do", "repeat"}
_CLOSERS = {"end", "fi", "od", "until"}
_RUN_TEXT = {"Read", "EvalString"}  # That text may even assign to the name of a group.
# Text can name a file, or any variable; and `last` is GAP's name for the latest result.
_REACH_ANYTHING = {*_OPENERS, *_RUN_TEXT, "->", '"', ":=", "Unbind", "last", "last2", "last3"}
_ASSIGNED = re.compile(r"(?<![\w'.])([\w']++)\s*+:=|\b(?:for\s++|Unbind\s*+\(\s*+)([\w']+)")
_LATER_ARGUMENT = re.compile(r",\s*+ip\s*+(?=[,)])", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    name: str | None
    value: Value
    offset: int


class Interpreter(Expressions):
    """After `read`, it holds the variables, groups and statements that the file has left."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.statements: list[Statement] = []
        self.returned: Statement | None = None
        self.skipped: list[GapError] = []
        self._has_run_code = False  # From then on, any name may be a function of the file's.
        self._assigned: set[str] = set()  # by those functions
        self._input_ends = 0
        self._latest_input = ""

    def read(self) -> None:
        scanner = self.scanner
        while self.returned is None:
            previous_end = scanner.offset
            if not scanner.peek() or scanner.sees(_END):
                return
            if scanner.take_text(";") or scanner.take(_LOCAL):
                continue
            start = scanner.offset
            if scanner.is_transcript and self._read_output(scanner.text[previous_end:start]):
                continue
            if scanner.is_transcript and scanner.take(_LONE_ANSWER):
                continue
            try:
                self._understand(start)
            except GapError as error:
                self._skip(start, error.again())
            self._latest_input = scanner.text[start : scanner.offset]

    def _understand(self, start: int) -> None:
        scanner = self.scanner
        word = scanner.sees(WORD)
        is_variable = word is not None and word[0] in self.variables
        if assignment := scanner.take(_ASSIGNMENT):
            self._bind(assignment[1], self._last_value(), start)
        elif component := scanner.take(_IN_A_RECORD):
            if not isinstance(record := self.variable(component[1], start), Components):
                raise GapError(f"{component[1]:.40} is no record", start)
            record.values[component[2]] = self._last_value()
        elif scanner.take(_RETURN):
            self.returned = Statement(None, self._last_value(), start)
        elif self._sees_generators():
            self.statements.append(Statement(None, self.value(), start))
        elif not is_variable and (growth := scanner.take(_GROWTH)):
            self._grow(growth[1], self.items(")"))
        elif item := scanner.take(_ITEM):
            self._assign_item(self.variable(item[1], start))
        elif (is_variable or scanner.sees(_CALL_OR_NUMBER)) and not scanner.sees(_LOST_CYCLES):
            self._last_value()
        else:
            self.refuse_code()
            raise scanner.unexpected(_A_STATEMENT)

    def _bind(self, name: str, value: Value, offset: int) -> None:
        if isinstance(value, Permutation):
            value = replace(value, name=name)
        elif isinstance(value, List):
            value.name = value.name if value.name in self.variables else name
        self.variables[name] = value
        self.statements.append(Statement(name, value, offset))

    def _sees_generators(self) -> bool:
        scanner = self.scanner
        return bool(scanner.peek() == "[" or scanner.sees(GROUP) or scanner.sees(_RECORD))

    def _last_value(self) -> Value:
        value = self.value()
        # Without its semicolon, a permutation may be what is left of a longer one.
        if self.scanner.peek() or not isinstance(value, List | Components | GapGroup | Answer):
            self.scanner.expect(";", "the ; that ends the value")
        return value

    def _grow(self, function: str, arguments: list[Value]) -> None:
        match function, arguments:
            case "Add", [List() as target, item]:
                more = [item]
            case "Append", [List() as target, List() as other]:
                more = other.items
            case _:
                raise self.scanner.unexpected("a list and what to add to it")
        self.scanner.expect(";")
        self.scanner.spend_values(len(more))
        target.items.extend(more)

    def _assign_item(self, target: Value) -> None:
        items, index = self.place_in(target, room=1)
        while self.scanner.peek() == "[" and index < len(items):
            items, index = self.place_in(items[index], room=1)
        self.scanner.expect(":=")
        value = self.value()
        self.scanner.expect(";")
        items[index : index + 1] = [value]

    def _skip(self, start: int, cause: GapError) -> None:
        self.skipped.append(cause)
        self.scanner.offset = start
        if self.scanner.sees(_RETURN):
            self.returned = Statement(None, Unknown(cause), start)
            return
        assignment = self.scanner.take(_ASSIGNMENT)
        self._pass_over(cause)
        if assignment:
            self._bind(assignment[1], Unknown(cause), start)

    def _read_output(self, space: str) -> bool:
        """Reads what GAP printed, if that is next: text with no prompt before it, and no `;`."""
        scanner = self.scanner
        start, indent = scanner.offset, space.rpartition("\n")[2]
        if start < self._input_ends or PROMPT in indent or MORE_INPUT in indent:
            return False
        stretch = scanner.sees(_TO_A_PROMPT)
        end = stretch.end() if stretch else start
        if scanner.text.startswith(";", end) or scanner.sees(_ASSIGNMENT):
            self._input_ends = end
            return False
        while scanner.skip_space() < end:
            if self._sees_generators():
                if not self._read_printed():
                    break
            elif not scanner.take(_ANSWER):
                if scanner.sees(_ASSIGNMENT):
                    return True
                break
        scanner.offset = end
        return True

    def _read_printed(self) -> bool:
        """Whether it is a group, or a list of generators, that can be read."""
        scanner, asked, offset = self.scanner, self._latest_input, self.scanner.offset
        request = _REQUEST.match(asked)
        if scanner.peek() == "[" and asked and not (request and "GeneratorsOfGroup" in request[0]):
            return False
        is_first = not self.groups and not any(s.name is None for s in self.statements)
        try:
            value = self.term()
        except GapError as error:
            self.skipped.append(error.again())
            return False
        # GAP has said what one statement came to. Among several, the user must have picked it.
        if is_first and (len(self.skipped) == 1 or request):
            self.skipped.clear()
        named = request or _ASSIGNMENT.match(asked)
        if named and isinstance(self.variables.get(named[1]), Unknown):
            items = value.items if isinstance(value, List) else None
            group = value if items is None else GapGroup(generators_in(items, scanner), offset)
            self.variables[named[1]] = group
        self.statements.append(Statement(None, value, offset))
        return True

    def _pass_over(self, cause: GapError) -> None:
        """Reads to the end of the statement, from after its `name :=` if it has one."""
        scanner, variables = self.scanner, self.variables
        start = scanner.skip_space()
        words = self._words()
        holds_more = any(
            isinstance(variables.get(word), List | Components | Answer) for word in words
        )
        if not (self._has_run_code or holds_more or words & _REACH_ANYTHING):
            return  # Permutations, numbers and groups cannot be changed.
        text = scanner.text[start : scanner.offset]
        self._has_run_code = True
        assigned = {match[1] or match[2] for match in _ASSIGNED.finditer(text)} | self._assigned
        if "function" in words:
            self._assigned = assigned
        scanner.spend_steps(20 * (len(variables) + len(assigned)))
        variables.update(dict.fromkeys(assigned, Unknown(cause)))
        for name, value in variables.items():
            is_safe = isinstance(value, GapGroup) or _keeps_colours(name, text)
            if not isinstance(value, Unknown) and (words & _RUN_TEXT or not is_safe):
                message = f"this may change {name:.40}, and is not evaluated here"
                variables[name] = Unknown(GapError(message, start))

    def _words(self) -> set[str]:
        scanner, depth = self.scanner, 0
        words: set[str] = set()
        for token in _TOKEN.finditer(scanner.text, scanner.offset):
            scanner.spend_values(1)
            if token[0] == PROMPT or (token[0] == ";" and depth <= 0):
                scanner.offset = token.start()
                return words
            depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
            words.add(token[0])
        scanner.offset = len(scanner.text)
        return words


def _keeps_colours(name: str, text: str) -> bool:
    """GAP changes a first argument, if any. So `Stabilizer(G, ip, OnTuplesSets)` leaves `ip`."""
    return name.lower() == "ip" and not re.search(rf"\b{name}\b", _LATER_ARGUMENT.sub("", text))
