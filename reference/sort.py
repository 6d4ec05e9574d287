"""Sorting keys."""

import jax
import jax.numpy as jnp
import numpy as np

# XLA's compile time grows steeply with the operands of a sort.
_MAX_OPERANDS = 8


def sort_keys(keys: jax.Array) -> jax.Array:
    """Sorts (words, n) keys ascending, word 0 most significant."""
    if len(keys) <= _MAX_OPERANDS:
        return jnp.stack(jax.lax.sort(tuple(keys), num_keys=len(keys), is_stable=False))

    def by_word(order: jax.Array, word: jax.Array) -> tuple[jax.Array, None]:
        return jax.lax.sort((word[order], order), num_keys=1, is_stable=True)[1], None

    order = jnp.arange(keys.shape[1], dtype=np.int32)
    return keys[:, jax.lax.scan(by_word, order, keys, reverse=True)[0]]


def sort_by_rank(keys: jax.Array, rank: jax.Array) -> jax.Array:
    """Orders (words, n) keys by one word each. Keys of equal rank come in any order."""
    if len(keys) <= _MAX_OPERANDS:
        return jnp.stack(jax.lax.sort((rank, *keys), num_keys=1, is_stable=False)[1:])
    return keys[:, jnp.argsort(rank)]
