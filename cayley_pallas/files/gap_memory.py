"""The variables of a GAP file, and which of them a skipped statement may have changed.

In doubt, a value is forgotten. That refuses the file only if the group then uses the value.
"""

import re
from dataclasses import replace
from typing import Any

from cayley_pallas.files.gap_outline import Outline
from cayley_pallas.files.gap_source import GapError, Source
from cayley_pallas.files.gap_values import Group, List, Permutation, Unknown, are_equal

# Functions of GAP's library. These reach variables that their call does not name.
_REACHES_ANYTHING = re.compile(
    r"(?:Re)?[Rr]ead(?:AsFunction|Package|Lib|GapRoot|Evaluated\w*)?|READ\w*|EvalString|Test"
    r"|(?!Is)\w*(?:Global|GVar|GVAR)\w*|(?:Assign|Declare|Install)[A-Z]\w*"
)
# These give numbers, text or truth.
_GIVES_A_FACT = re.compile(
    r"Size|Order|Length|Number|Index|Exponent|Factorial|Factors\w*|Collected|Runtime|String"
    r"|StructureDescription|GrowthFunctionOfGroup|LoadPackage|Transitivity|IdGroup"
    r"|(?:Is|Nr)[A-Z]\w*|\w*MovedPoints?|OrbitLengths?"
)
# These leave their arguments as they are. Any other might not.
_CHANGES_NOTHING = re.compile(
    rf"{_GIVES_A_FACT.pattern}|Print|PrintTo|AppendTo|Display|View|Error|Assert|Info|rec|SetName"
    r"|List|Filtered|ForAll|ForAny|First|Position|Sum|Product|Maximum|Minimum|Set|Reversed|Union"
    r"|Concatenation|ShallowCopy|StructuralCopy|Random|Elements|AsList|Orbits?|Stabili[sz]er"
    r"|\w*[Gg]roup(?:WithGenerators|ByGenerators)?|Cent(?:er|re)|On[A-Z]\w*|PermList|ListPerm"
    r"|(?:Sign|CycleStructure)Perm|Comm|Inverse|Z|GF|One|Zero|IdentityMat|Determinant(?:Mat)?"
)
# Within a question such as Print(...), GAP's functions are trusted, except for these.
_CHANGES_A_LIST = re.compile(
    r"(?:Add|Append|Remove|Shuffle|Apply|Unbind|Swap|Mult|Shrink|Copy|Triangulize)(?:[A-Z]\w*)?"
    r"|(?:Stable)?Sort(?:By|Parallel|ex)?|\w*(?:Destructive|Coeffs)\w*|[A-Z]+(?:_[A-Z]+)+"
    r"|(?:Unite|Intersect|Subtract)Set|SetMatElm|CallFunc\w*|Perform"
)
_LAST = {"last", "last2", "last3"}


class Memory:
    """`doubts` say why a file that names no group cannot be trusted to list its generators."""

    def __init__(self, source: Source) -> None:
        self.variables: dict[str, Any] = {}
        self.doubts: list[GapError] = []
        self.lost_groups: list[GapError] = []
        self._source = source
        # Any unknown value may hold any of the file's functions, and any list that it has seen.
        self._code = Outline()
        self._seen: set[List] = set()

    def bind(self, name: str, value: Any, offset: int) -> None:
        old = self.variables.get(name)
        if isinstance(value, Permutation):
            value = replace(value, name=name)
        elif isinstance(value, List):
            value.name = value.name if value.name in self.variables else name
        change = GapError(f"{name:.40} is given a second, different value", offset)
        if isinstance(old, Group) and not isinstance(value, Group):
            self.lost_groups.append(value.cause if isinstance(value, Unknown) else change)
        elif (isinstance(old, List) and not isinstance(value, List)) or (
            isinstance(old, Permutation) and not are_equal(old, value, self._source)
        ):
            self.doubts.append(value.cause if isinstance(value, Unknown) else change)
        self.variables[name] = value

    def define(self, name: str, outline: Outline, cause: GapError) -> None:
        """A function does nothing until it is called."""
        self._code.add(outline)
        self.bind(name, Unknown(cause, is_function=True), cause.offset)

    def skip(self, outline: Outline, head: str, is_question: bool, offset: int) -> bool:
        """Forgets what the statement may change. Says whether its own value is harmless.

        Args:
            head: The function whose call it begins with, if any.
        """
        is_harmless = self._is_fact(head) or self._is_inert(outline)
        self._code.words |= self._library_names(outline.words - outline.calls)
        if outline.has_function:
            self._code.add(outline)
        lists, reaches_unknown = self._lists_within(self._values(outline.words))
        if reaches_unknown:
            self._source.spend_steps(200 * (len(self._code.words) + len(self._code.assigned)))
            outline.add(self._code)
            lists = self._lists_within([*self._values(outline.words), *self._seen])[0]
        library = self._library_names(outline.words)
        if names := sorted(filter(_REACHES_ANYTHING.fullmatch, library)):
            message = f"{names[0]} could change any variable; put what it does in this file"
            raise GapError(message, offset)
        if is_question and not reaches_unknown:
            changes = outline.writes or any(map(_CHANGES_A_LIST.fullmatch, library))
        else:
            changes = outline.writes or not self._calls_change_nothing(outline.calls | library)
        if changes:
            self._forget(lists, offset)
        elif outline.assigned or not self._is_fact(head) or head == "Collected":
            self._seen.update(lists)  # Its value, or one that it assigns, may hold them.
        for name in sorted(outline.assigned | outline.counters):
            cause = GapError(f"this may change {name:.40}, and is not evaluated here", offset)
            self.bind(name, Unknown(cause), offset)
            if name in outline.assigned and not is_harmless:
                self.doubts.append(cause)
        if outline.writes and not is_harmless:
            self.doubts.append(GapError("this assignment is not evaluated here", offset))
        return is_harmless

    def _forget(self, lists: list[List], offset: int) -> None:
        self._seen.difference_update(lists)
        for each in sorted(lists, key=lambda each: (not each.name, each.name)):
            what = f"{each.name:.40}" if each.name else "a list"
            doubt = GapError(f"this may change {what}, and is not evaluated here", offset)
            each.forget(doubt)
            self.doubts.append(doubt)

    def _values(self, words: set[str]) -> list[Any]:
        if (words & _LAST) - self.variables.keys():  # GAP's names for the latest results.
            return [*self.variables.values(), Unknown(GapError("", 0))]
        return [self.variables[word] for word in words if word in self.variables]

    def _lists_within(self, values: list[Any]) -> tuple[list[List], bool]:
        """Also whether any of the values, or of their items, is unknown."""
        found: dict[List, None] = {}
        reaches_unknown = False
        self._source.spend_steps(20 * len(values))
        while values:
            value = values.pop()
            if isinstance(value, Unknown) or (isinstance(value, List) and value.doubt):
                reaches_unknown = True
            elif isinstance(value, List) and value not in found:
                self._source.spend_steps(20 * len(value.items))
                found[value] = None
                values += value.items
        return list(found), reaches_unknown

    def _library_names(self, words: set[str]) -> set[str]:
        return {word for word in words if word[0].isupper() and word not in self.variables}

    def _calls_change_nothing(self, names: set[str]) -> bool:
        """The file's own functions are judged by their code, which the outline includes."""
        return all(
            value.is_function
            if isinstance(value := self.variables.get(name), Unknown)
            else _CHANGES_NOTHING.fullmatch(name)
            for name in names
        )

    def _is_fact(self, function: str) -> bool:
        return function not in self.variables and _GIVES_A_FACT.fullmatch(function) is not None

    def _is_inert(self, outline: Outline) -> bool:
        """Whether it has nothing to make a generator from."""
        for word in outline.words - {"true", "false", "fail", "rec"}:
            value = self.variables.get(word)
            is_harmless = isinstance(value, int) or getattr(value, "is_harmless", False)
            if not is_harmless and not self._is_fact(word):
                return False
        return not outline.has_cycles
