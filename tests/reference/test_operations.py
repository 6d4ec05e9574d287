"""The oracle of the kernels, against NumPy and Python sets."""

import jax.numpy as jnp
import numpy as np
import pytest

from cayley_pallas.graphs import keys
from cayley_pallas.reference import dedup, hashing, sort
from tests.kernels.support import (
    ALL_ONES,
    for_reference,
    from_reference,
    in_order,
    random_keys,
)

WIDTHS = [2, 9]  # Wide keys are sorted another way.
AWKWARD = [0, 1, 2**31, ALL_ONES]


def as_tuples(planes):
    return list(map(tuple, planes.T.tolist()))


@pytest.mark.parametrize("words", [2, 3, 9])
def test_hash_is_the_key_format(words):
    states = random_keys(np.random.default_rng(0), words, 100)
    hashed = hashing.hash_words(jnp.asarray(states), keys.MIX)
    np.testing.assert_array_equal(hashed, keys.hash_words(states))
    np.testing.assert_array_equal(hashing.unhash_words(hashed, keys.MIX), states)


@pytest.mark.parametrize("words", WIDTHS)
def test_sort(words):
    unsorted = random_keys(np.random.default_rng(1), words, 500, AWKWARD)
    assert as_tuples(np.asarray(sort.sort_keys(jnp.asarray(unsorted)))) == sorted(
        as_tuples(unsorted)
    )


@pytest.mark.parametrize("words", WIDTHS)
@pytest.mark.parametrize("sizes", [(0, 0), (0, 5), (5, 0), (20, 30), (64, 64)])
def test_set_operations(words, sizes):
    rng = np.random.default_rng(2)
    pool = random_keys(rng, words, 40, AWKWARD)
    pool[:, 0], pool[:, 1] = 0, ALL_ONES
    first, second = (keys.sorted_unique(rng.choice(pool, size, axis=1)) for size in sizes)
    a, b = set(as_tuples(first)), set(as_tuples(second))
    runs = [for_reference(in_order(run), 64, rng) for run in (first, second)]

    assert as_tuples(from_reference(dedup.union(*runs))) == sorted(a | b)
    assert as_tuples(from_reference(dedup.subtract(*runs))) == sorted(a - b)
    assert as_tuples(from_reference(dedup.subtract_by_search(*runs))) == sorted(a - b)
