"""Algorithms in a graph's own names, such as `A2' C (A E)2` or `XLLXRX`, as generators.

A puzzle's rotation is no generator. It renames the moves that follow it.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.cube.geometry import FACES
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.graphs.inverses import MoveIndex, order_of_move
from cayley_pallas.graphs.notation.brackets import Moves, check_length, undone, written_out
from cayley_pallas.graphs.powers import LONGEST_SUFFIX, are_same, power, readings
from cayley_pallas.groups.permutations import permutation_power
from cayley_pallas.terminal import first_few

_MOST_HOLDINGS, _MOST_MATRIX_ORDER = 1000, 10_000
_PLAIN = r"[\w'^-]"
_MAY_BE_SUFFIX = re.compile(rf"[0-9'^-]{{0,{LONGEST_SUFFIX}}}")
PRODUCT = re.compile(r"\*(?=\s*+[^\s0-9),])|(?<![)\]}\s])\*(?=\s*+[0-9])")  # not `(a b)*2`, `(9f*)`
_NO_PRODUCT = re.compile(r"[\[.,]|[\w')](?:\s+[\w(]|\()|\)[^\W\d]")


class Algorithm(NamedTuple):
    """Its path is for the puzzle as it was held at first."""

    path: list[int]
    is_usual: bool = False
    faces: str = FACES  # Which of a cube's are now in the places of FACES.
    back: str = ""  # The rotations that turn any other puzzle back.

    @property
    def is_rotated(self) -> bool:
        return self.faces != FACES or bool(self.back)


def read_algorithm(graph: Definition, text: str) -> Algorithm:
    words = _Words(graph, text)
    if is_product := any(map(PRODUCT.search, re.split(words.odd_names, text))):
        if _NO_PRODUCT.search(re.sub(words.odd_names, "a", text)):
            raise InputError(
                "a word needs a * between any two factors, and takes only round brackets"
            )
        text = re.sub(f"({words.odd_names})|{PRODUCT.pattern}", lambda m: m[1] or " ", text)
    moves: Moves = []
    for run, sign in written_out(text, words.pattern, words.moves.__contains__):
        if len(parts := words.split(run)) > 1 and is_product:
            raise InputError(f"a word needs a * between the factors of {run!r:.40}")
        check_length(len(moves) + len(parts))
        moves += parts if sign > 0 else undone(parts)
    return _Speller(graph).spelt(moves[::-1] if is_product else moves)


class _Words:
    """Tells the names and powers in a run of characters."""

    def __init__(self, graph: Definition, text: str) -> None:
        self._graph, self.moves = graph, _moves_by_name(graph)
        present = sorted((name for name in self.moves if name in text), key=len, reverse=True)
        odd = [name for name in present if not re.fullmatch(f"{_PLAIN}+", name)]
        self.odd_names = "|".join(map(re.escape, odd)) or "(?!)"
        self.pattern = f"(?:{self.odd_names}|{_PLAIN})+"
        self._lengths = sorted(set(map(len, present)))
        self.split, self._move = cache(self._split), cache(self._read_move)
        self._takes_digits = cache(self._is_only_numbered_by_powers)

    def _split(self, run: str) -> Moves:
        if move := self._move(run):
            return [move]
        check_length(len(run))
        cuts: dict[int, list[int]] = {0: []}  # Where the move that ends at each place may begin.
        for first in range(len(run)):
            for end in set(self._ends(run, first)) if first in cuts else ():
                cuts.setdefault(end, []).append(first)
        if (end := len(run)) not in cuts:
            raise InputError(
                f"{run!r:.40} is neither the name of a generator nor made of such names "
                f"({first_few(self._graph.names)})"
            )
        moves = []
        while end:
            first, *others = cuts[end]
            if others:
                one, other = run[first:end], run[others[0] : end]
                raise InputError(
                    f"{run!r:.40} may hold the move {one} or {other}; put spaces between moves"
                )
            moves.append(self._move(run[first:end]))
            end = first
        return [move for move in reversed(moves) if move]

    def _ends(self, run: str, first: int) -> Iterator[int]:
        for stop in (first + length for length in self._lengths):
            if run[first:stop] in self.moves and (suffix := _MAY_BE_SUFFIX.match(run, stop)):
                ends = range(min(stop, len(run)), suffix.end() + 1)
                yield from (end for end in ends if self._move(run[first:end]))

    def _read_move(self, word: str) -> tuple[str, int] | None:
        for name, exponent in readings(word, self.moves):
            digit = word[len(name) : len(name) + 1]
            if not digit.isdigit() or (digit != "0" and self._takes_digits(name)):
                return name, exponent
        return None

    def _is_only_numbered_by_powers(self, name: str) -> bool:
        """Otherwise a wrong name would pass for a power, as `R12` would for `R1` twice."""
        moves, numbered = self.moves, re.compile(re.escape(name) + "([0-9]{1,9})")
        return not name[-1].isdigit() and all(
            are_same(power(moves[name], int(other[1]), self._graph.modulo), moves[other[0]])
            for other in map(numbered.fullmatch, moves)
            if other
        )


def _moves_by_name(graph: Definition) -> ChainMap[str, np.ndarray]:
    return ChainMap(dict(zip(graph.names, graph.generators, strict=True)), graph.notation.others)


def holdings_of(graph: Definition) -> list[tuple[np.ndarray, Moves]]:
    """Every way to hold a file's puzzle, with rotations that lead to it. The first is its own."""
    others = graph.notation.others
    turns = {(n, k): others[n] for n in graph.notation.rotations if n in others for k in (1, -1, 2)}
    found: list[tuple[np.ndarray, Moves]] = [(np.arange(graph.generators.shape[1]), [])]
    known = MoveIndex([found[0][0]])
    for holding, moves in found:
        for move, rotation in turns.items():
            if known.find(new := holding[permutation_power(rotation, move[1])]) is None:
                known.add(new)
                found.append((new, [*moves, move]))
        if len(found) > _MOST_HOLDINGS:
            raise InputError(f"the rotations make more than the limit of {_MOST_HOLDINGS:,}")
    return found


class _Speller:
    """A holding is its index in `holdings_of`."""

    def __init__(self, graph: Definition) -> None:
        self._graph, self._moves = graph, _moves_by_name(graph)
        self._step = cache(self._find_step)

    @cached_property
    def _generators(self) -> MoveIndex:
        return MoveIndex(self._graph.generators)

    @cached_property
    def _holdings(self) -> list[tuple[np.ndarray, Moves]]:
        return holdings_of(self._graph)

    def spelt(self, moves: Moves) -> Algorithm:
        path, holding = list[int](), 0
        for name, exponent in moves:
            unit, times = self._repeats(holding, name, exponent)
            check_length(len(path) + times)
            for _ in range(times):
                if (step := self._step(holding, name, unit)) is None:
                    raise InputError(
                        f"this graph has no generators that make {name:.40}^{exponent}"
                    )
                path += step[0]
                holding = step[1]
        back = undone(self._holdings[holding][1]) if holding else []
        ends = {1: "", -1: "'", -2: "2'"}
        return Algorithm(path, back=" ".join(name + ends[k] for name, k in back))

    def _repeats(self, holding: int, name: str, exponent: int) -> tuple[int, int]:
        """A power that takes one step, and how often to make it."""
        if not exponent:
            return 1, 0
        sign = -1 if exponent < 0 else 1
        for unit in exponent, sign:
            if self._step(holding, name, unit):
                return unit, exponent // unit
        order = order_of_move(self._moves[name], self._graph.modulo, _MOST_MATRIX_ORDER)
        return (1, exponent % order) if order else (sign, abs(exponent))

    def _find_step(self, holding: int, name: str, exponent: int) -> tuple[list[int], int] | None:
        """At most one generator, and the holding after it."""
        graph = self._graph
        if (holding, exponent) == (0, 1) and name in graph.index_of:
            return [graph.index_of[name]], 0
        if (move := power(self._moves[name], exponent, graph.modulo)) is None:
            return None
        if not graph.notation.rotations:
            return None if (index := self._generators.find(move)) is None else ([index], 0)
        holdings = [each for each, _ in self._holdings]
        moved = holdings[holding][move]
        if name in graph.notation.rotations:
            return next(([], i) for i, each in enumerate(holdings) if np.array_equal(each, moved))
        # A face that no generator turns may be the opposite one's turn, with a rotation.
        for after in (holding, *range(len(holdings))):
            if (index := self._generators.find(moved[np.argsort(holdings[after])])) is not None:
                return [index], after
        return None
