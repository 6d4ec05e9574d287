"""The stabiliser chain of a permutation group, by the random Schreier-Sims algorithm.

Its order can only be too small, and is wrong with a chance of about 2^-40 if the random elements
are uniform. With a limit on its effort it takes a far larger chance.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

_SIFTS_TO_BE_SURE, _QUICK_SIFTS = 40, 8
MOST_ENTRIES = 1 << 25  # of all transversals, which grow as the cube of the degree


class TooHard(Exception):
    pass


class Effort:
    """How many more products of permutations a quick count may take. None is no limit."""

    def __init__(self, products: int | None, degree: int) -> None:
        self.is_limited = products is not None
        self._left = math.inf if products is None else products / (1 + degree / 256)

    def spend(self, products: int) -> None:
        self._left -= products
        if self._left < 0:
            raise TooHard


@dataclass
class Level:
    """The subgroup that fixes the points of all earlier levels."""

    point: int
    # For each point of the orbit, an element that takes it back to `point`.
    back: dict[int, np.ndarray]
    generators: list[np.ndarray] = field(default_factory=list)

    def add(self, generator: np.ndarray, effort: Effort) -> None:
        self.generators.append(generator)
        pending, closed = [*self.back], len(self.back)
        for index, point in enumerate(pending):
            for move in (generator,) if index < closed else self.generators:
                if (image := move.item(point)) not in self.back:
                    effort.spend(1)
                    self.back[image] = times_inverse(self.back[point], move)
                    pending.append(image)
        effort.spend(1 + len(pending) // 8)


def order_of(chain: list[Level]) -> int:
    return math.prod([len(level.back) for level in chain])


def times_inverse(values: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    result[permutation] = values
    return result


def sift(chain: list[Level], element: np.ndarray) -> tuple[np.ndarray, int]:
    """What is left of an element, and how many levels it passed."""
    for depth, level in enumerate(chain):
        if (back := level.back.get(element.item(level.point))) is None:
            return element, depth
        element = back[element]
    return element, len(chain)


def random_elements(generators: np.ndarray, effort: Effort) -> Iterator[np.ndarray]:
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


def stabiliser_chain(generators: np.ndarray, most: int, effort: Effort) -> list[Level]:
    """It stops at once if the order reaches `most`."""
    kind = np.intp if effort.is_limited else np.int32  # quick, or small
    generators = generators.astype(kind, copy=False)
    identity = np.arange(generators.shape[1], dtype=generators.dtype)
    chain: list[Level] = []

    def extends(element: np.ndarray) -> bool:
        effort.spend(1 + len(chain) // 2)
        element, depth = sift(chain, element)
        if depth == len(chain):
            if element.tobytes() == identity.tobytes():
                return False
            point = int((element != identity).argmax())
            chain.append(Level(point, {point: identity}))
        if len(identity) * sum([len(level.back) for level in chain], len(identity)) > MOST_ENTRIES:
            raise TooHard
        for level in chain[: depth + 1]:
            level.add(element, effort)
        return True

    for generator in generators:
        extends(generator)
    elements, passed = random_elements(generators, effort), 0
    sifts = _QUICK_SIFTS if effort.is_limited else _SIFTS_TO_BE_SURE
    while passed < sifts and order_of(chain) < most:
        passed = 0 if extends(next(elements)) else passed + 1
    return chain
