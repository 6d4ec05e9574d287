"""Paths and words, as lists and as text.

A path lists moves in the order in which they act on a state, and is written `a.b`. A word lists
the factors of a product as GAP and SymPy multiply, and is written `b*a`. Each reverses the other.
Text is read wholly in generators' names, or on a cube wholly in the usual notation, `R U2 F'`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.graphs.checks import is_integer, plain_lists
from cayley_pallas.graphs.cube.geometry import Turn, turns_of
from cayley_pallas.graphs.cube.moves import MOVE, spelt, usual_turn, write_path
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.graphs.fields.row_vectors import is_on_rows
from cayley_pallas.graphs.notation.algorithms import PRODUCT, Algorithm, read_algorithm
from cayley_pallas.graphs.notation.brackets import Moves, without_comments, written_out
from cayley_pallas.terminal import first_few

_DOTTED = re.compile(r"[^\s.]\.|\.[^\s.]")  # A dot on its own is a cuber's pause.
_SEVERAL_IN_BRACKETS = re.compile(r"\[\s*(?:[udfbrl][^\]\[,:a-zA-Z]*){2,}\]")


def path_indices(moves: Any, index_of: Mapping[str, int], name: str = "path") -> list[int]:
    """Checks moves that are given by index, by name or as text, and returns their indices."""
    if isinstance(moves := plain_lists(moves), str):
        moves = _path_in(moves, index_of)
    if isinstance(moves, bytes) or not isinstance(moves, Iterable):
        raise InputError(f"{name} must be a list of generator indices or names; got {moves!r:.60}")
    indices = []
    for step, move in enumerate(moves):
        if isinstance(move, str) and move in index_of:
            indices.append(index_of[move])
        elif is_integer(move) and 0 <= int(move) < len(index_of):
            indices.append(int(move))
        else:
            raise InputError(
                f"{name}[{step}] is {move!r:.60}, which is neither an index from 0 to "
                f"{len(index_of) - 1} nor the name of a generator ({first_few([*index_of])})"
            )
    return indices


def word_as_path(word: Any, index_of: Mapping[str, int]) -> list[int]:
    if isinstance(word, str):
        word = _split(word, r"\*", index_of)
    return path_indices(word, index_of, "word")[::-1]


def _path_in(text: str, names: Mapping[str, int]) -> list[str]:
    moves = _split(text, r"[.\s]", names)
    if "*" in text and not all(move in names for move in moves):
        return _split(text, r"\*", names)[::-1]
    return moves


def _split(text: str, separator: str, names: Mapping[str, int]) -> list[str]:
    """Cuts at each separator. If that leaves an unknown part, names may hold separators."""
    parts = [part for part in map(str.strip, re.split(separator, text)) if part]
    if all(part in names for part in parts):
        return parts
    whole = sorted((name for name in names if re.search(separator, name)), key=len, reverse=True)
    if not whole:
        return parts
    known = rf"(?:{'|'.join(map(re.escape, whole))})(?=\s*{separator}|\s*\Z)"
    found = re.findall(rf"(?=\S)(?:{known}|(?:(?!{separator}).)+)", text)
    return [part if part in names else part.strip() for part in found]


def listed_names(text: str, names: Mapping[str, int]) -> list[str]:
    return _split(text, r"[,\s]", names)


def read_path(graph: Definition, path: Any) -> list[int]:
    """`path_indices`, which also takes an algorithm."""
    return algorithm_of(graph, path).path


def algorithm_of(graph: Definition, path: Any) -> Algorithm:
    generators, names = graph.generators, graph.names
    if isinstance(path, str) and is_on_rows(graph):
        path = path.replace("*", ".")  # The word `a*b` is the path `a.b`. GAP's names hold neither.
    try:
        named = path_indices(path, graph.index_of)
    except InputError as error:
        turns = turns_of(generators)
        if not isinstance(path, str):
            hint = "; give usual moves as one text, such as R U2 F'" * bool(turns)
            raise InputError(f"{error}{hint}") from None
        text = without_comments(path)
        if turns and not PRODUCT.search(text):
            return _on_a_cube(text, turns, graph)
        with blamed_on("path"):
            return read_algorithm(graph, text)
    if isinstance(path, str) and "*" not in path:
        used = {names[index] for index in named}
        if _may_be_usual(path, used) and (turns := turns_of(generators)):
            _check_one_meaning(path, used, turns, names)
    return Algorithm(named)


def joined(sign: str, moves: Sequence[str], generators: np.ndarray, names: Sequence[str]) -> str:
    """A path or a word. One name alone gets the sign too, if a cuber would misread it."""
    turns = turns_of(generators) if len(moves) == 1 else None
    return sign.join(moves) + sign * bool(turns and _other_meanings(moves, turns, names))


def check_usual_names(turns: Sequence[Turn], names: Sequence[str]) -> None:
    if name := _redefined(turns, names):
        usual = write_path([turns[names.index(name)]])
        raise InputError(
            f"the usual notation is not for this graph, whose own {name} is the usual {usual}"
        )


def _on_a_cube(text: str, turns: Sequence[Turn], graph: Definition) -> Algorithm:
    """A cube's text that is more than a row of names."""
    names, index_of = graph.names, graph.index_of
    used = dict(moves := _moves_in(text, names, len(turns[0].quarters)))
    if not (usual := [move for move in used if move not in index_of]):
        _check_one_meaning(text, used, turns, names)
        return Algorithm(spelt(moves, turns, index_of)[0])
    check_usual_names(turns, names)
    if own := [move for move in used if not re.fullmatch(MOVE, move)]:
        raise InputError(
            f"path: {own[0]} is the name of a generator, but {usual[0]} is a move of the usual "
            "notation; write the whole path in one of the two"
        )
    if _DOTTED.search(text):
        raise InputError(
            f"path: dots join the names of generators ({first_few(names)}), and {usual[0]} is "
            "none; put spaces between usual moves"
        )
    if found := _SEVERAL_IN_BRACKETS.search(text):
        raise InputError(
            f"path: {found[0]!r:.60} may be rotations or wide turns; write [r] [u] or (r u)"
        )
    path, faces = spelt(moves, turns)
    return Algorithm(path, True, faces)


def _moves_in(text: str, names: Sequence[str], size: int) -> Moves:
    present = sorted((name for name in names if name in text), key=len, reverse=True)
    choices = "|".join(map(re.escape, present)) or "(?!)"
    try:
        return written_out(
            text,
            rf"(?:{choices})(?![0-9'_w])|{MOVE}|(?:{choices})(?=')",
            lambda word: re.fullmatch(MOVE, word) and usual_turn(word, size),
        )
    except InputError as error:
        raise InputError(
            f"path: {error}; a cube takes moves such as R U2 F', or the names of its generators "
            f"({first_few(names)})"
        ) from None


def _may_be_usual(text: str, used: Iterable[str]) -> bool:
    return all(re.fullmatch(MOVE, name) for name in used) and not _DOTTED.search(text)


def _other_meanings(used: Iterable[str], turns: Sequence[Turn], names: Sequence[str]) -> list[str]:
    """The names that are also moves of the usual notation, and turn something else there."""
    turn_of, size = dict(zip(names, turns, strict=True)), len(turns[0].quarters)
    moves = sorted(name for name in used if re.fullmatch(MOVE, name))
    return [name for name in moves if usual_turn(name, size) not in (None, turn_of[name])]


def _redefined(turns: Sequence[Turn], names: Sequence[str]) -> str | None:
    """A name such as `U` for another turn. Unlike `r2`, the usual move has no second spelling."""
    clashes = _other_meanings(names, turns, names)
    return next((name for name in clashes if not re.search("[udfbrl]", name)), None)


def _check_one_meaning(
    text: str, used: Iterable[str], turns: Sequence[Turn], names: Sequence[str]
) -> None:
    """The usual reading counts even if the metric lacks its moves, as a cuber still means it."""
    doubtful, size = _other_meanings(used, turns, names), len(turns[0].quarters)
    if not doubtful or not _may_be_usual(text, used) or _redefined(turns, names):
        return

    def respelt(move: re.Match[str]) -> str:
        turn = usual_turn(move[0], size)
        return write_path([turn]) if turn else move[0]

    own, words = write_path([turns[names.index(doubtful[0])]]), text.split()
    dotted, usual = ".".join(words) + "." * (len(words) == 1), re.sub(MOVE, respelt, text)
    raise InputError(
        f"path: {text!r:.60} has two meanings, as {doubtful[0]} is also this graph's name for "
        f"{own}; write {dotted!r:.60} for the names, or {usual!r:.60} for the usual moves"
    )
