"""Goes through the statements of a GAP file. Each is understood, or skipped with care."""

import re
from dataclasses import dataclass
from typing import Any

from cayley_pallas.files.gap_expressions import CYCLES, GROUP, WORD, Expressions
from cayley_pallas.files.gap_memory import Memory
from cayley_pallas.files.gap_outline import Outline, Scanner
from cayley_pallas.files.gap_source import MORE_INPUT, PROMPT, GapError, Source
from cayley_pallas.files.gap_values import Group, List, Unknown

_ASSIGNMENT = re.compile(r"([\w']+)\s*:=")
_ITEM = re.compile(r"([\w']+)\s*(?=\[)")
_GROWTH = re.compile(r"(Add|Append)\s*\(")
_RETURN = re.compile(r"return\b")
_END = re.compile(r"(?:quit|QUIT|return)\s*;")
_LOCAL = re.compile(r"local\s[\w\s,]*+;")
_FUNCTION = re.compile(r"function\s*\(|(?:\w++|\{[\w\s,]*+\})\s*+->")
_HEAD = re.compile(r"(\w+)\s*\(")
_QUESTION = re.compile(
    r"(?:Size|Order|Print|Display|View|Orbits?|StructureDescription|GeneratorsOfGroup|Is[A-Z]\w*)"
    r"\s*\("
)
_SLOPPY_QUESTION = re.compile(rf'{_QUESTION.pattern}(?:""|[^;":])*+;')
_LOST_CYCLES = re.compile(rf"{CYCLES.pattern}(?:;|\Z)")
_OPERATOR = re.compile(r"[=^.{]|<[=>]|(?:in|and|or|mod)\b(?!\s*:=)")
_ANSWER = re.compile(r"(?:\([^()]*+\)\s*+)++|\d+|true|false|<[^<>;]*>")  # What GAP replies.
_LONE_ANSWER = re.compile(
    rf"(?![\w']+\s*:=)(?>{_ANSWER.pattern})(?!\B\w|\s*(?:[-+*/]|{_OPERATOR.pattern}))"
)
_TO_A_PROMPT = re.compile(f"[^;{PROMPT}]*+")
_A_STATEMENT = "name := (1,2,3); or Group([ (1,2,3), (1,2) ])"


@dataclass(frozen=True)
class Statement:
    name: str | None
    value: Any
    offset: int


class Program:
    """What a file has left behind, once `read` has gone through it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.memory = Memory(source)
        self.statements: list[Statement] = []
        self.returned: Statement | None = None
        # Groups that GAP printed for skipped statements, with the doubts that those raised.
        self.replies: list[tuple[Statement, int]] = []
        self._expressions = Expressions(source, self.memory.variables)
        self._input_ends = 0
        self._was_skipped = False
        self._new_doubts = 0

    def read(self) -> None:
        source = self.source
        while self.returned is None:
            previous_end = source.offset
            if not source.peek() or source.sees(_END):
                return
            if source.take_text(";") or source.take(_LOCAL):
                continue
            start = source.offset
            if source.is_transcript and self._read_output(source.text[previous_end:start]):
                continue
            if source.is_transcript and source.take(_LONE_ANSWER):
                continue
            try:
                self._understand(start)
                self._was_skipped = False
            except GapError as error:
                source.offset, doubts = start, len(self.memory.doubts)
                self._skip(start, error.again())
                self._new_doubts = len(self.memory.doubts) - doubts

    def _understand(self, start: int) -> None:
        source, expressions = self.source, self._expressions
        if assignment := source.take(_ASSIGNMENT):
            name, value = assignment[1], self._last_value()
            self.memory.bind(name, value, start)
            self.statements.append(Statement(name, self.memory.variables[name], start))
        elif source.take(_RETURN):
            self.returned = Statement(None, self._last_value(), start)
        elif self._sees_generators():
            value = expressions.value()
            if source.sees(_OPERATOR):
                raise source.unexpected("a ;")
            self.statements.append(Statement(None, value, start))
        elif (growth := source.take(_GROWTH)) and growth[1] not in self.memory.variables:
            self._grow(growth[1], expressions.items(")"))
        elif growth is None and (item := source.take(_ITEM)):
            self._assign_item(expressions.variable(item[1], start))
        else:
            source.offset = start
            raise source.unexpected(_A_STATEMENT)

    def _sees_generators(self) -> bool:
        return self.source.peek() == "[" or self.source.sees(GROUP) is not None

    def _last_value(self) -> Any:
        value = self._expressions.value()
        # Without its semicolon, a permutation may be what is left of a longer one.
        if self.source.peek() or not isinstance(value, List | Group):
            self.source.expect(";", "the ; that ends the value")
        return value

    def _grow(self, function: str, arguments: list[Any]) -> None:
        match function, arguments:
            case "Add", [List() as target, item]:
                more = [item]
            case "Append", [List() as target, List() as other]:
                more = other.items
            case _:
                raise self.source.unexpected("a list and what to add to it")
        self.source.expect(";")
        self.source.spend_values(len(more))
        target.items.extend(more)

    def _assign_item(self, target: Any) -> None:
        source, expressions = self.source, self._expressions
        index = expressions.position(target, room=1)
        while source.peek() == "[" and index < len(target.items):
            target = target.items[index]
            index = expressions.position(target, room=1)
        source.expect(":=")
        value = expressions.value()
        source.expect(";")
        target.items[index : index + 1] = [value]

    def _skip(self, start: int, cause: GapError) -> None:
        source, memory = self.source, self.memory
        assignment = source.take(_ASSIGNMENT)
        if not assignment and source.sees(_RETURN):
            raise cause
        is_group, is_list = source.sees(GROUP), source.peek() == "["
        is_function, head = source.sees(_FUNCTION), source.sees(_HEAD)
        is_question = source.sees(_QUESTION) is not None
        outline = self._outline(assignment is not None, cause)
        self._was_skipped = not is_question or assignment is not None
        if assignment and is_function and self._is_only_a_function(is_function):
            memory.define(assignment[1], outline, cause)
            return
        is_harmless = memory.skip(outline, head[1] if head else "", is_question, start)
        is_harmless |= outline.compares
        if is_group and not outline.compares:
            memory.lost_groups.append(cause)
        elif (assignment or is_list) and not is_harmless:
            memory.doubts.append(cause)
        if assignment:
            memory.bind(assignment[1], Unknown(cause, is_harmless=is_harmless), start)
            self.statements.append(Statement(assignment[1], Unknown(cause), start))

    def _is_only_a_function(self, opening: re.Match[str]) -> bool:
        """Not `function() ... end()`, which runs at once."""
        text = self.source.text[opening.start() : self.source.offset - 1]
        return opening[0].endswith("->") or (
            text.rstrip().endswith("end") and not re.search(r"\bend\s*\(", text)
        )

    def _outline(self, in_value: bool, cause: GapError) -> Outline:
        """Reads to the end of a statement."""
        source = self.source
        start = source.skip_space()
        try:
            if not in_value and not source.is_transcript and source.sees(_LOST_CYCLES):
                raise cause
            return Scanner(source, self.memory.variables, in_value).scan()
        except GapError as error:
            source.offset = start
            if not in_value and (question := source.take(_SLOPPY_QUESTION)):
                words = set(WORD.findall(question[0]))
                return Outline(words, calls=words)
            # On the first line, it is probably no code at all.
            is_prose = not in_value and "\n" not in source.text[start : error.offset]
            if self._sees_generators() or (in_value and source.peek() == "("):
                raise cause from None
            if is_prose and error.message.startswith("expected a ;, but found"):
                raise source.unexpected(_A_STATEMENT) from None
            raise (cause if source.peek() == "<" else error) from None

    def _read_output(self, space: str) -> bool:
        """Reads what GAP printed, if that is next: text with no prompt before it, and no `;`."""
        source = self.source
        start, indent = source.offset, space.rpartition("\n")[2]
        if start < self._input_ends or PROMPT in indent or MORE_INPUT in indent:
            return False
        stretch = source.sees(_TO_A_PROMPT)
        end = stretch.end() if stretch else start
        if source.text.startswith(";", end) or source.sees(_ASSIGNMENT):
            self._input_ends = end
            return False
        while source.skip_space() < end:
            offset = source.offset
            if self._sees_generators():
                try:
                    statement = Statement(None, self._expressions.value(), offset)
                except GapError as error:
                    self.memory.doubts.append(error.again())
                    break
                if not self._was_skipped:
                    self.statements.append(statement)
                elif isinstance(statement.value, Group):
                    self.replies.append((statement, self._new_doubts))
            elif not source.take(_ANSWER):
                if source.sees(_ASSIGNMENT):
                    return True
                break
        source.offset = end
        return True
