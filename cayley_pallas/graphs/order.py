"""How many states a graph has, found from its generators without a search.

For permutations that is the order of the group, divided by that of the subgroup which keeps
the central state. The order comes from the random Schreier-Sims algorithm. It can only be too
small, and is wrong with a chance of about 2^-40 if the random elements are uniform.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cayley_pallas.graphs import matrices
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import position_orbits

_SIFTS_TO_BE_SURE = 40
_MOST_ENTRIES = 1 << 25  # of all transversals, which grow as the cube of the degree
_MOST_BACKTRACKS = 200_000
_MOST_COLOURED_LEVELS = 400


class StateCount(NamedTuple):
    states: int
    exact: bool  # Otherwise it is an upper bound.
    group_order: int | None = None


@dataclass
class _Level:
    """The subgroup that fixes the points of all earlier levels."""

    point: int
    # For each point of the orbit, an element that takes it back to `point`.
    back: dict[int, np.ndarray]
    generators: list[np.ndarray] = field(default_factory=list)

    def add(self, generator: np.ndarray) -> None:
        self.generators.append(generator)
        if len(self.back) == 1 or not self.back.keys() >= set(generator[[*self.back]].tolist()):
            pending = [*self.back]
            for point in pending:
                for move in self.generators:
                    if (image := move.item(point)) not in self.back:
                        self.back[image] = _times_inverse(self.back[point], move)
                        pending.append(image)


class _TooHard(Exception):
    pass


def count_states(graph: Graph) -> StateCount | None:
    """The states that the central state reaches. None for matrices with no modulus."""
    if graph.modulo is not None:
        return StateCount(_matrix_bound(graph, graph.modulo), False) if graph.modulo else None
    colours = np.unique(graph.central_state, return_inverse=True)[1]
    orbits = position_orbits(graph.generators)
    symmetric = _factorials(orbits)
    arrangements = symmetric // _factorials(orbits * len(colours) + colours)
    try:
        chain = _stabiliser_chain(graph.generators)
    except _TooHard:
        return StateCount(arrangements, False)
    order = math.prod(len(level.back) for level in chain)
    if order == symmetric or arrangements == symmetric:
        return StateCount(min(order, arrangements), True, order)
    keeping, exact = _colour_keeping_order(chain, colours)
    return StateCount(min(order // keeping, arrangements), exact, order)


def _factorials(labels: np.ndarray) -> int:
    """How many permutations keep these labels."""
    return math.prod(map(math.factorial, np.unique(labels, return_counts=True)[1].tolist()))


def _times_inverse(values: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    result[permutation] = values
    return result


def _random_elements(generators: np.ndarray) -> Iterator[np.ndarray]:
    """Product replacement, with an accumulator."""
    choose = random.Random(0)
    pool = [generators[i % len(generators)] for i in range(max(10, len(generators)))]
    product = pool[0]
    while True:
        for _ in range(4 * len(pool)):
            i, j = choose.sample(range(len(pool)), 2)
            pool[i] = pool[i][pool[j]]
            product = product[pool[i]]
        yield product


def _stabiliser_chain(generators: np.ndarray) -> list[_Level]:
    generators = generators.astype(np.int32)
    identity = np.arange(generators.shape[1], dtype=np.int32)
    chain: list[_Level] = []

    def extends(element: np.ndarray) -> bool:
        depth = 0
        for level in chain:
            if (back := level.back.get(element.item(level.point))) is None:
                break
            element, depth = back[element], depth + 1
        else:
            if not (moved := np.flatnonzero(element != identity)).size:
                return False
            chain.append(_Level(int(moved[0]), {int(moved[0]): identity}))
        if (
            len(identity) * (sum(len(level.back) for level in chain) + len(identity))
            > _MOST_ENTRIES
        ):
            raise _TooHard
        for level in chain[: depth + 1]:
            level.add(element)
        return True

    for generator in generators:
        extends(generator)
    elements, passed = _random_elements(generators), 0
    while passed < _SIFTS_TO_BE_SURE:
        passed = 0 if extends(next(elements)) else passed + 1
    return chain


def _colour_keeping_order(chain: list[_Level], colours: np.ndarray) -> tuple[int, bool]:
    """The order of the subgroup that keeps `colours`, or a lower bound and False."""
    if len(chain) > _MOST_COLOURED_LEVELS:
        return 1, False
    size, tries = len(colours), iter(range(_MOST_BACKTRACKS))
    orbits = [size * position_orbits(np.array(level.generators)) for level in chain]
    orbits.append(size * np.arange(size))
    wanted = [np.sort(orbit + colours) for orbit in orbits]

    def can_restore(state: np.ndarray, depth: int) -> bool:
        """Whether the subgroup of this level takes `state` to `colours`."""
        if next(tries, None) is None:
            raise _TooHard
        # No element of it changes which colours are on one of its orbits.
        if (np.sort(orbits[depth] + state) != wanted[depth]).any():
            return False
        if (state == colours).all():
            return True
        for moved in choices(state, chain[depth]):  # noqa: SIM110 (any() would double the stack)
            if can_restore(moved, depth + 1):
                return True
        return False

    def choices(state: np.ndarray, level: _Level) -> Iterator[np.ndarray]:
        for point, back in level.back.items():
            if state[point] == colours[level.point]:
                yield _times_inverse(state, back)

    order = 1
    try:
        for depth in reversed(range(len(chain))):
            order *= sum(can_restore(moved, depth + 1) for moved in choices(colours, chain[depth]))
    except _TooHard:
        return order, False
    return order, True


def _matrix_bound(graph: Graph, modulo: int) -> int:
    """The modulus to the power of the entries that can change, less one for a fixed determinant."""
    size = graph.generators.shape[-1]
    feeds = (graph.generators != np.eye(size, dtype=np.int64)).any(axis=0)
    for _ in range(size.bit_length()):
        feeds |= feeds @ feeds
    state = matrices.reduced(graph.central_state, modulo).reshape(size, -1)
    changing = int((feeds @ (state != 0)).sum())
    if (
        changing == size**2
        and state.shape[1] == size
        and matrices.inverse(state, modulo) is not None
    ):
        determinants = {1, *(_determinant(matrix) % modulo for matrix in graph.generators)}
        if determinants <= {1, modulo - 1}:
            return len(determinants) * modulo ** (changing - 1)
    return modulo**changing


def _determinant(matrix: np.ndarray) -> int:
    rows, result = [[*map(Fraction, row)] for row in matrix.tolist()], Fraction(1)
    while rows:
        pivot = max(range(len(rows)), key=lambda row: abs(rows[row][0]))
        head, *tail = rows.pop(pivot)
        if not head:
            return 0
        result *= -head if pivot % 2 else head
        rows = [[x - row[0] * y / head for x, y in zip(row[1:], tail, strict=True)] for row in rows]
    return int(result)
