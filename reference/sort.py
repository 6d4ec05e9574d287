"""Sorting keys, in the form that each platform sorts quickly.

A TPU gathers slowly, so there all words go through one sort. On a GPU, XLA has a radix sort,
but only for one key with at most one payload; anything else gets a far slower network.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# XLA's compile time grows steeply with the operands of a sort.
_MAX_OPERANDS = 8
_Sort = Callable[..., jax.Array]


def _by_platform(together: _Sort, in_pairs: _Sort, keys: jax.Array, *rest: jax.Array) -> jax.Array:
    if len(keys) > _MAX_OPERANDS:
        return in_pairs(keys, *rest)
    return lax.platform_dependent(keys, *rest, cuda=in_pairs, rocm=in_pairs, default=together)


def sort_keys(keys: jax.Array) -> jax.Array:
    """Sorts (words, n) keys ascending, word 0 most significant."""
    return _by_platform(_sort_together, sort_word_by_word, keys)


def _sort_together(keys: jax.Array) -> jax.Array:
    return jnp.stack(lax.sort(tuple(keys), num_keys=len(keys), is_stable=False))


def sort_word_by_word(keys: jax.Array) -> jax.Array:
    """`sort_keys` as one stable sort of pairs for each word, the least significant first."""
    if len(keys) == 1:
        return _sort_together(keys)
    if len(keys) == 2:  # Each word carries the other, so nothing is gathered.
        low, high = lax.sort((keys[1], keys[0]), num_keys=1, is_stable=False)
        return jnp.stack(lax.sort((high, low), num_keys=1, is_stable=True))

    def by_word(order: jax.Array, word: jax.Array) -> tuple[jax.Array, None]:
        return lax.sort((word[order], order), num_keys=1, is_stable=True)[1], None

    order = jnp.arange(keys.shape[1], dtype=np.int32)
    return keys[:, lax.scan(by_word, order, keys, reverse=True)[0]]


def sort_by_rank(keys: jax.Array, rank: jax.Array) -> jax.Array:
    """Orders (words, n) keys by one word each. Keys of equal rank come in any order."""
    return _by_platform(_carry_by_rank, gather_by_rank, keys, rank)


def _carry_by_rank(keys: jax.Array, rank: jax.Array) -> jax.Array:
    return jnp.stack(lax.sort((rank, *keys), num_keys=1, is_stable=False)[1:])


def gather_by_rank(keys: jax.Array, rank: jax.Array) -> jax.Array:
    """`sort_by_rank` as one sort of pairs."""
    order = jnp.arange(len(rank), dtype=np.int32)
    return keys[:, lax.sort((rank, order), num_keys=1, is_stable=False)[1]]
