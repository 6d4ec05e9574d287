"""How many states a graph has, found from its generators without a search.

For permutations that is the order of the group, divided by that of the subgroup which keeps
the central state. The order comes from the random Schreier-Sims algorithm. It can only be too
small, and is wrong with a chance of about 2^-40 if the random elements are uniform. A quick
count, which a search checks its total against, takes a far larger chance.
"""

import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cayley_pallas.graphs import matrices
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.packing import position_orbits

_SIFTS_TO_BE_SURE, _QUICK_SIFTS = 40, 8
_MOST_ENTRIES = 1 << 25  # of all transversals, which grow as the cube of the degree
_MOST_BACKTRACKS = 200_000
_MOST_COLOURED_LEVELS = 400
_MOST_DIMENSIONS = 24


class StateCount(NamedTuple):
    states: int
    exact: bool  # Otherwise it is an upper bound.
    group_order: int | None = None


class Arrangements(NamedTuple):
    """What a graph would have if its group held every permutation within the orbits."""

    states: int
    permutations: int


@dataclass
class _Level:
    """The subgroup that fixes the points of all earlier levels."""

    point: int
    # For each point of the orbit, an element that takes it back to `point`.
    back: dict[int, np.ndarray]
    generators: list[np.ndarray] = field(default_factory=list)

    def add(self, generator: np.ndarray, effort: "_Effort") -> None:
        self.generators.append(generator)
        pending, closed = [*self.back], len(self.back)
        for index, point in enumerate(pending):
            for move in (generator,) if index < closed else self.generators:
                if (image := move.item(point)) not in self.back:
                    effort.spend(1)
                    self.back[image] = _times_inverse(self.back[point], move)
                    pending.append(image)
        effort.spend(1 + len(pending) // 8)


class _TooHard(Exception):
    pass


class _Effort:
    """How many more products of permutations a quick count may take. None is no limit."""

    def __init__(self, products: int | None, degree: int) -> None:
        self.is_limited = products is not None
        self._left = math.inf if products is None else products / (1 + degree / 256)

    def spend(self, products: int) -> None:
        self._left -= products
        if self._left < 0:
            raise _TooHard


def count_states(graph: Graph) -> StateCount | None:
    """The states that the central state reaches. None for matrices with no modulus."""
    if graph.modulo is not None:
        return StateCount(_matrix_bound(graph, graph.modulo), False) if graph.modulo else None
    return _count(graph.generators, graph.central_state, None)


def count_within(graph: Graph, start: np.ndarray, products: int | None) -> int | None:
    """The states that `start` reaches, if about this many products of permutations tell.

    With a limit, the answer may be wrong. For matrices there must be a modulus, and the
    generators and the start must have inverses.
    """
    if graph.modulo is None:
        generators = graph.generators
    elif (on_vectors := _on_vectors(graph, start, products)) is None:
        return None
    else:
        generators, start = on_vectors, np.arange(on_vectors.shape[1])
    # Orbits and factorials come before the first product.
    if products is not None and generators.size / 16 + len(start) ** 2 / 4096 > products:
        return None
    count = _count(generators, start, products)
    return count.states if count.exact else None


def arrangements_of(orbits: np.ndarray, labels: np.ndarray) -> Arrangements:
    places = orbits.tolist()
    symmetric = _factorials(places)
    return Arrangements(
        symmetric // _factorials(zip(places, labels.tolist(), strict=True)), symmetric
    )


def _count(generators: np.ndarray, labels: np.ndarray, products: int | None) -> StateCount:
    orbits, effort = position_orbits(generators), _Effort(products, len(labels))
    arrangements, symmetric = arrangements_of(orbits, labels)
    try:
        chain = _stabiliser_chain(generators, symmetric, effort)
    except _TooHard:
        return StateCount(arrangements, False)
    order = _order_of(chain)
    if order == symmetric or arrangements == symmetric:
        return StateCount(min(order, arrangements), True, order)
    colours = np.unique(labels, return_inverse=True)[1]
    keeping, exact = _colour_keeping_order(chain, colours, effort)
    return StateCount(min(order // keeping, arrangements), exact, order)


def _factorials(labels: Iterable[Hashable]) -> int:
    """How many permutations keep these labels."""
    return math.prod(map(math.factorial, Counter(labels).values()))


def _order_of(chain: list[_Level]) -> int:
    return math.prod([len(level.back) for level in chain])


def _times_inverse(values: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    result[permutation] = values
    return result


def _random_elements(generators: np.ndarray, effort: _Effort) -> Iterator[np.ndarray]:
    """Product replacement, with an accumulator. A quick count stirs less between two elements."""
    uniform = random.Random(0).random
    size = max(4 if effort.is_limited else 10, len(generators))
    pool = [generators[i % len(generators)] for i in range(size)]
    product, stirs = pool[0], 4 * size
    while True:
        effort.spend(stirs)
        for _ in range(stirs):
            i = int(uniform() * size)
            pool[i] = pool[i][pool[i - 1 - int(uniform() * (size - 1))]]
            product = product[pool[i]]
        yield product
        stirs = 2 if effort.is_limited else stirs


def _stabiliser_chain(generators: np.ndarray, most: int, effort: _Effort) -> list[_Level]:
    """It stops at once if the order reaches `most`."""
    generators = generators.astype(np.intp if effort.is_limited else np.int32)  # quick, or small
    identity = np.arange(generators.shape[1], dtype=generators.dtype)
    chain: list[_Level] = []

    def extends(element: np.ndarray) -> bool:
        effort.spend(1 + len(chain) // 2)
        depth = 0
        for level in chain:
            if (back := level.back.get(element.item(level.point))) is None:
                break
            element, depth = back[element], depth + 1
        else:
            if element.tobytes() == identity.tobytes():
                return False
            point = int((element != identity).argmax())
            chain.append(_Level(point, {point: identity}))
        if len(identity) * sum([len(level.back) for level in chain], len(identity)) > _MOST_ENTRIES:
            raise _TooHard
        for level in chain[: depth + 1]:
            level.add(element, effort)
        return True

    for generator in generators:
        extends(generator)
    elements, passed = _random_elements(generators, effort), 0
    sifts = _QUICK_SIFTS if effort.is_limited else _SIFTS_TO_BE_SURE
    while passed < sifts and _order_of(chain) < most:
        passed = 0 if extends(next(elements)) else passed + 1
    return chain


def _colour_keeping_order(
    chain: list[_Level], colours: np.ndarray, effort: _Effort
) -> tuple[int, bool]:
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
        effort.spend(8)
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


def _on_vectors(graph: Graph, start: np.ndarray, products: int | None) -> np.ndarray | None:
    """The generators as permutations of all vectors, if each element moves `start` elsewhere."""
    size, modulo = graph.generators.shape[-1], graph.modulo
    if not modulo or start.shape != (size, size):
        return None
    most = _MOST_ENTRIES if products is None else products
    if size > _MOST_DIMENSIONS or modulo**size * size * len(graph.generators) > most:
        return None
    vectors = np.indices([modulo] * size).reshape(size, -1)
    with_start = np.concatenate([graph.generators, matrices.reduced(start, modulo)[None]])
    images = modulo ** np.arange(size)[::-1] @ matrices.multiply(with_start, vectors, modulo)
    invertible = np.count_nonzero(images == 0) == len(images)
    return images[:-1] if invertible else None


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
