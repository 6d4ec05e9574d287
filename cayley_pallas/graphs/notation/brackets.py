"""The grammar of algorithms: `(R U)3`, `R^-1`, `[R, U]`, `[R: U]`, comments and a final count."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.checks import MAX_NESTING

MAX_MOVES = 1_000_000
Moves = list[tuple[str, int]]  # Each move as it is written, and its exponent.

# What word processors, web pages and keyboards make of an apostrophe and of a 2.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u2032\u02b9\u02bc\u00b4`", "'") | {"²": "2"}
)
_COMMENT = re.compile(r"//.*|(?<!\S)#.*|/\*(?s:.*?)(?:\*/|\Z)")
_COUNT = re.compile(  # as in (20f*), (18 moves) and (10f, 12q)
    r"\(\s*+(([0-9]{1,7})\s*+(?:[fqshe]|[a-z]{1,2}tm|moves?|turns?)?)\*?"
    r"(?:,\s*+[0-9]{1,7}\s*+[a-z]{0,5}\*?){0,9}\s*+\)\s*+\Z",
    re.IGNORECASE,
)
_POWER = r"(?:\^(?P<power>-?[0-9]{1,9}))?(?P<prime>')?"
_SIGNS = (
    r"(?P<space>[\s.\u200b]+)|(?P<open>[(\[{])|(?P<mark>[,:;])"
    r"|(?P<close>[)\]}])(?:(?:\s*+[*^\u00d7]\s*+)?(?P<times>(?:(?<=\^)-)?[0-9]{1,9}))?(?P<undo>')?"
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class _Bracket:
    opening: str
    moves: Moves = field(default_factory=list)
    marks: list[tuple[str, int]] = field(default_factory=list)  # and the moves before each


def without_comments(text: str) -> str:
    return _COMMENT.sub(" ", text)


def written_out(text: str, move_pattern: str, is_move: Callable[[str], object]) -> Moves:
    """The moves of an algorithm, without its brackets.

    Args:
        is_move: A last bracket such as `(3f)` is then a move, unless it counts those before it.
    """
    text = without_comments(text).translate(_TYPOGRAPHY)
    if count := _COUNT.search(text):
        before = _without_brackets(text[: count.start()], move_pattern)
        if int(count[2]) == len(before) or not is_move(count[1]):
            return before
    return _without_brackets(text, move_pattern)


def _without_brackets(text: str, move_pattern: str) -> Moves:
    nest = [_Bracket("")]
    for token in re.finditer(rf"(?P<move>{move_pattern}){_POWER}|{_SIGNS}|(?P<other>.)", text):
        bracket = nest[-1]
        if token["move"]:
            check_length(len(bracket.moves) + 1)
            exponent = int(token["power"] or 1)
            bracket.moves.append((token["move"], -exponent if token["prime"] else exponent))
        elif token["open"]:
            nest.append(_Bracket(token["open"]))
            if len(nest) > MAX_NESTING:
                raise InputError(f"brackets are nested beyond the limit of {MAX_NESTING} levels")
        elif token["mark"] and bracket.opening == "[":
            bracket.marks.append((token["mark"], len(bracket.moves)))
        elif token["close"]:
            if token["close"] != _CLOSING.get(bracket.opening):
                raise InputError(f"{token['close']!r} closes no bracket of its kind")
            if re.match(r"x[0-9]", text[token.end() : token.end() + 2]):
                raise InputError("x after a bracket may repeat or rotate; write (R U)2 or (R U) x2")
            moves, times = _contents(nest.pop()), int(token["times"] or 1)
            check_length(len(nest[-1].moves) + len(moves) * abs(times))
            is_undone = bool(token["undo"]) != (times < 0)
            nest[-1].moves.extend((undone(moves) if is_undone else moves) * abs(times))
        elif token["other"] or token["mark"] == ":":
            word = text[: token.start() + 1].rsplit(maxsplit=1)[-1][-20:]
            word += re.split(r"\s", text[token.end() : token.end() + 20])[0]
            raise InputError(f"cannot read {word!r}")
    if len(nest) > 1:
        raise InputError(f"the bracket {nest[-1].opening!r} is not closed")
    return nest[0].moves


def _contents(bracket: _Bracket) -> Moves:
    if not bracket.marks:
        return bracket.moves
    (mark, count), *others = bracket.marks
    if others or mark == ";":
        raise InputError("square brackets take one comma, as in [R, U], or one colon")
    first, second = bracket.moves[:count], bracket.moves[count:]
    return first + second + undone(first) + (undone(second) if mark == "," else [])


def undone(moves: Moves) -> Moves:
    return [(move, -sign) for move, sign in reversed(moves)]


def check_length(count: int) -> None:
    if count > MAX_MOVES:
        raise InputError(f"there are more than the limit of {MAX_MOVES:,} moves")
