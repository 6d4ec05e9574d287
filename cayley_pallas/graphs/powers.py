"""Moves that are powers of others, by their names and in fact: `R2`, `R'`, `a^-2`, `-R`."""

import re
from collections.abc import Container, Iterator, Sequence

import numpy as np

from cayley_pallas.errors import EntryOverflowError, InputError
from cayley_pallas.graphs.cube.geometry import Turn, turns_of
from cayley_pallas.graphs.cube.moves import MOVE, usual_turn
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.groups import matrices
from cayley_pallas.groups.permutations import permutation_power
from cayley_pallas.terminal import first_few

LONGEST_SUFFIX = 12
_SUFFIX = re.compile(r"(?:\^(-?[0-9]{1,9})|([0-9]{1,9}))?('?)|(')([0-9]{1,9})")


def readings(word: str, names: Container[str]) -> list[tuple[str, int]]:
    """Each name and exponent that a word may be, longest name first. `A12` may be `A1` twice."""
    found = []
    for cut in range(len(word), max(0, len(word) - LONGEST_SUFFIX - 1), -1):
        if word[:cut] in names and (suffix := _SUFFIX.fullmatch(word, cut)):
            exponent = int(suffix[1] or suffix[2] or suffix[5] or 1)
            found.append((word[:cut], -exponent if suffix[3] or suffix[4] else exponent))
    return found


def power(move: np.ndarray, exponent: int, modulo: int | None) -> np.ndarray | None:
    """None for a matrix that has no inverse, or whose power is too large."""
    if modulo is None:
        return permutation_power(move, exponent)
    try:
        if (base := move if exponent >= 0 else matrices.inverse(move, modulo)) is None:
            return None
        one = matrices.identity(len(move), modulo)
        return matrices.by_squaring(
            base, abs(exponent), one, lambda a, b: matrices.multiply(a, b, modulo)
        )
    except EntryOverflowError:
        return None


def are_same(first: np.ndarray | None, second: np.ndarray) -> bool:
    return first is not None and np.array_equal(first, second)


def _named_powers(graph: Definition) -> Iterator[tuple[int, int]]:
    """Each generator that is the power of another that its name says, and that other."""
    moves, index_of = graph.generators, graph.index_of
    for index, name in enumerate(graph.names):
        inverses = [(base, -1) for base in (name.removeprefix("-"), name.removesuffix("_inv"))]
        for base, exponent in readings(name.rstrip("_"), index_of) + inverses:
            other = index_of.get(base, index)
            if other != index and are_same(
                power(moves[other], exponent, graph.modulo), moves[index]
            ):
                yield index, other


def with_their_powers(graph: Definition, words: Sequence[str]) -> set[int]:
    """The generators that these names, or a cube's usual moves, stand for."""
    chosen = {graph.index_of[word] for word in words if word in graph.index_of}
    chosen |= {index for index, base in _named_powers(graph) if base in chosen}
    turns = turns_of(graph.generators)
    for word in words:
        if word not in graph.index_of:
            if not (found := _turned_by(word, turns) if turns else set()):
                raise InputError(
                    f"moves: {word!r:.40} is no move of this graph ({first_few(graph.names)})"
                )
            chosen |= found
    return chosen


def _turned_by(word: str, turns: Sequence[Turn]) -> set[int]:
    if not re.fullmatch(MOVE, word) or not (turn := usual_turn(word, len(turns[0].quarters))):
        return set()
    multiples = {turn.times(k) for k in ([1] if word.endswith("'") else [1, 2, 3])}
    return {index for index, each in enumerate(turns) if each in multiples}


def higher_powers(graph: Definition, among: set[int]) -> set[int]:
    """Those that only repeat another of them, or its inverse."""
    moves = graph.generators
    higher = {
        index
        for index, base in _named_powers(graph)
        if base in among
        and not any(are_same(power(moves[base], k, graph.modulo), moves[index]) for k in (1, -1))
    }
    if turns := turns_of(moves):
        halves = {turns[index].times(2) for index in among}
        higher |= {index for index in among if turns[index] in halves}
    return higher
