"""Permutations as rows of images: orbits, cycles, parities, powers and random products."""

import math
import random
from collections.abc import Iterator

import numpy as np

from cayley_pallas.groups.limits import Effort
from cayley_pallas.groups.matrices import by_squaring

_ENTRIES_AT_ONCE = 1 << 17
_FEW_ENTRIES = 1 << 12  # Below this, Python's loops are quicker than NumPy's calls.


def row_chunks(generators: np.ndarray) -> Iterator[np.ndarray]:
    """A few generators at a time, so that work on them needs no copy of them all."""
    rows = max(1, _ENTRIES_AT_ONCE // math.prod(generators.shape[1:]))
    return (generators[first : first + rows] for first in range(0, len(generators), rows))


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """In lexicographic order. As bytes they sort several times as fast."""
    if not rows.size:
        return rows[:1]
    as_bytes = np.ascontiguousarray(rows, ">u4").view(f"V{4 * rows.shape[1]}")
    return rows[np.unique(as_bytes[:, 0], return_index=True)[1]]


def position_orbits(generators: np.ndarray) -> np.ndarray:
    """For each position, the smallest position that the generators can carry it to."""
    if generators.size > _FEW_ENTRIES:
        return _orbits_by_hooking(generators)
    images = generators.T.tolist()
    orbits = [-1] * len(images)
    for root in range(len(images)):
        pending = [root]
        while pending:
            position = pending.pop()
            if orbits[position] < 0:
                orbits[position] = root
                pending.extend(images[position])
    return np.array(orbits, np.int64)


def _orbits_by_hooking(generators: np.ndarray) -> np.ndarray:
    """Union-find, side by side: a move hooks the larger of two roots on to the smaller."""
    roots = np.arange(generators.shape[1], dtype=np.int32)
    for some in row_chunks(generators):
        while ((images := roots[some]) != roots).any():
            larger, smaller = np.maximum(images, roots), np.minimum(images, roots)
            np.minimum.at(roots, larger.ravel(), smaller.ravel())
            while ((higher := roots[roots]) != roots).any():
                roots = higher
    return roots.astype(np.int64)


def agree_on_orbits(generators: np.ndarray, state: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of some states have, on each orbit, the labels that `state` has there."""
    labels = np.unique(state)
    offsets = position_orbits(generators) * len(labels)
    wanted, same = np.sort(offsets + labels.searchsorted(state)), [np.ones(0, bool)]
    for some in row_chunks(others):
        ranks = labels.searchsorted(some).clip(max=len(labels) - 1)
        same.append(((labels[ranks] == some) & (np.sort(offsets + ranks) == wanted)).all(axis=1))
    return np.concatenate(same)


def order_of(permutation: np.ndarray) -> int:
    return math.lcm(*set(np.bincount(position_orbits(permutation[None])).tolist()) - {0})


def points_by_orbit(roots: np.ndarray) -> list[np.ndarray]:
    """The ascending points of each orbit, from what `position_orbits` gives."""
    return np.split(np.argsort(roots, kind="stable"), np.unique_counts(roots).counts.cumsum()[:-1])


def cycle_roots(elements: np.ndarray) -> np.ndarray:
    """For each point of each permutation, the least point of its cycle. By pointer jumping."""
    count, degree = elements.shape
    offsets = degree * np.arange(count)[:, None]
    ahead, least = (elements + offsets).ravel(), np.arange(count * degree)
    for _ in range((degree - 1).bit_length()):
        least, ahead = np.minimum(least, least[ahead]), ahead[ahead]
    return least.reshape(count, degree) - offsets


def parities(elements: np.ndarray, orbits: list[np.ndarray]) -> np.ndarray:
    """Whether each element is odd on each orbit. A cycle has a swap for each point but one."""
    swaps = cycle_roots(elements) != np.arange(elements.shape[1])
    odd = [np.logical_xor.reduce(swaps[:, orbit], axis=1) for orbit in orbits]
    return np.array(odd, bool).reshape(len(orbits), len(elements)).T


def times_inverse(values: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    result[permutation] = values
    return result


def permutation_power(images: np.ndarray, exponent: int) -> np.ndarray:
    identity = np.arange(len(images))
    base = images if exponent >= 0 else times_inverse(identity, images)
    return by_squaring(base, abs(exponent), identity, np.take)


def renumbered(elements: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The same permutations, when point `order[i]` is called i."""
    return np.argsort(order)[elements[..., order]]


def relabelled(state: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray | None:
    """`state` under the one-to-one renaming that turns `old` into `new`; None if there is none.

    Permutations commute with a renaming, so a path to `new` is one from `state` to `old`.
    """
    pairs = set(zip(old.tolist(), new.tolist(), strict=True))
    renaming = dict(pairs)
    if not len(pairs) == len(renaming) == len(set(renaming.values())):
        return None
    labels = state.tolist()
    if not renaming.keys() >= set(labels):
        return None
    return np.array([renaming[label] for label in labels], new.dtype)


def random_elements(generators: np.ndarray, effort: Effort) -> Iterator[np.ndarray]:
    """Product replacement, with an accumulator. A limited effort stirs less between elements."""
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
