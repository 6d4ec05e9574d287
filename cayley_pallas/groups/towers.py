"""Finds a small subgroup that fills a word with its elements, within one that fills a row.

A tower grows by a random element that normalises it, and whose p-th power is in it. That finds
every solvable subgroup, and by Sylow's theorems it cannot get stuck on the way to a p-group.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cayley_pallas.groups.numbered import Group, image, order, preimage, sift
from cayley_pallas.runtime.native import entry_point, inlined, inner

_PATIENCE = 6  # times the tries that the rarest extension takes on average
_SURE_FACTOR = 4
_TRIES_PER_CALL = 500  # what Python spends on a tower


class Tower(NamedTuple):
    """Element `lane * bits + bit` is `elements[lane * bits][elements[bit]]`.

    Each subgroup on the way is a prefix, and its cosets are the stretches that follow.
    """

    elements: np.ndarray  # ranks
    bits: int
    steps: np.ndarray  # the ranks of generators

    @property
    def lanes(self) -> int:
        return len(self.elements) // self.bits


def find_tower(
    group: Group, most_bits: int, most_lanes: int, cost: Callable[[int, int], float], tries: int
) -> Tower:
    """The tower of least `cost(bits, lanes)` that about this many random elements lead to."""
    size, levels, random = order(group), len(group.base), np.random.default_rng(0)
    shapes = [
        (bits, lanes)
        for bits in range(1, most_bits + 1)
        if size % bits == 0
        for lanes in range(1, most_lanes + 1)
        if size % (bits * lanes) == 0
    ]
    shapes.sort(key=lambda shape: cost(*shape))
    best = Tower(np.zeros(1, np.int64), 1, np.zeros(0, np.int64))
    rows = np.empty((most_bits * most_lanes + 3, levels), np.int32)
    rows[0] = group.starts[:-1]
    # A tower of prime powers cannot fail, so those go first, and set the cost to beat.
    sure = [shape for shape in shapes if len({*_primes(shape[0] * shape[1])}) == 1][:2]
    attempts, given = 0, tries + _TRIES_PER_CALL
    while shapes := [shape for shape in shapes if cost(*shape) < cost(best.bits, best.lanes)]:
        if attempts >= len(sure) and tries <= 0:
            break
        bits, lanes = sure[attempts] if attempts < len(sure) else shapes[attempts % len(shapes)]
        attempts += 1
        primes = _primes(bits)[:: 1 if random.random() < 0.3 else -1]
        primes += random.permutation(_primes(lanes)).tolist() if lanes > 1 else []
        ranks, seed = np.zeros(bits * lanes, np.int64), int(random.integers(1 << 62))
        most = max(tries // 4, 1) if attempts > len(sure) else _SURE_FACTOR * given
        steps = np.array(primes, np.int64)
        found, spent = _climb(group, steps, rows, ranks, float(size), seed, most)
        tries -= spent + _TRIES_PER_CALL
        sizes = np.cumprod([1, *primes])
        bits = max(each for each in sizes.tolist() if each <= min(found, most_bits))
        found = max(each for each in sizes.tolist() if each <= min(found, bits * most_lanes))
        if cost(bits, found // bits) < cost(best.bits, best.lanes):
            best = Tower(ranks[:found], bits, ranks[sizes[sizes < found]])
    return best


def _primes(number: int) -> list[int]:
    """Its prime factors, ascending."""
    for prime in range(2, number + 1):
        if number % prime == 0:
            return [prime, *_primes(number // prime)]
    return []


@inner
def _multiply(group: Group, left: np.ndarray, right: np.ndarray, product: np.ndarray) -> int:
    for level in range(len(product)):
        product[level] = image(group, left, image(group, right, group.base[level]))
    return sift(group, product)


@inlined
def _holds(ranks: np.ndarray, size: int, rank: int) -> bool:
    found = False
    for index in range(size):
        found |= ranks[index] == rank
    return found


@entry_point
def _climb(
    group: Group,
    primes: np.ndarray,
    rows: np.ndarray,
    ranks: np.ndarray,
    total: float,
    seed: int,
    most: int,
) -> tuple[int, int]:
    """Fills `ranks` as far as it gets. Returns that size, and the number of tries."""
    size, spent, state = 1, 0, np.uint64(seed)
    chosen, power, other = rows[len(rows) - 1], rows[len(rows) - 2], rows[len(rows) - 3]
    for step in range(len(primes)):
        prime, period = primes[step], 0
        for _ in range(int(min(_PATIENCE * total / (size * (prime - 1)), most - spent)) + 32):
            spent += 1
            rank = 0
            for level in range(len(chosen)):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                digit = (
                    int(state >> np.uint64(33)) * (group.starts[level + 1] - group.starts[level])
                    >> 31
                )
                chosen[level] = group.starts[level] + digit
                rank += digit * group.strides[level]
            normalises, generator = True, 1
            for earlier in range(step):
                for level in range(len(other)):
                    point = preimage(group, chosen, group.base[level])
                    other[level] = image(group, chosen, image(group, rows[generator], point))
                if not _holds(ranks, size, sift(group, other)):
                    normalises = False
                    break
                generator *= primes[earlier]
            if not normalises:
                continue
            period = 1
            for level in range(len(power)):
                power[level] = chosen[level]
            while not _holds(ranks, size, rank):
                rank, period = _multiply(group, chosen, power, other), period + 1
                power, other = other, power
            spent += period
            if period % prime == 0:
                break
            period = 0
        if not period:
            break
        for level in range(len(power)):
            power[level] = chosen[level]
        for _ in range(period // prime - 1):
            _multiply(group, chosen, power, other)
            power, other = other, power
        for index in range(size, size * prime):
            ranks[index] = _multiply(group, power, rows[index - size], rows[index])
        size *= prime
    return size, spent
