"""Permutations, modular products and hashes of batches of unpacked states.

A batch is (limbs, count, entries) uint32: one limb, or the high and the low one. A modulus m is
five uint32: m; then for w = 1 and w = 2^32 in turn, w mod m and floor((w mod m) 2^32 / m).
"""

from functools import partial

import jax
import jax.numpy as jnp

from cayley_pallas.reference.hashing import Mix, hash_words
from cayley_pallas.reference.matrix import high_word


@jax.jit
def permute_states(states: jax.Array, permutations: jax.Array) -> jax.Array:
    """A batch and (generators, entries) int32 -> (limbs, generators, count, entries)."""
    return states[:, :, permutations].swapaxes(1, 2)


def _sum(a: jax.Array, b: jax.Array, m: jax.Array) -> jax.Array:
    return jnp.minimum(a + b, a + b - m)  # The difference wraps unless the sum reaches m.


def _weighted(word: jax.Array, place: int, modulus: jax.Array) -> jax.Array:
    """word * 2^(32 place) mod m, by Shoup's method."""
    m, weight, quotient = modulus[0], modulus[1 + 2 * place], modulus[2 + 2 * place]
    return _sum(weight * word, -(high_word(quotient, word) * m), m)


@partial(jax.jit, static_argnames="signed")
def residues(limbs: jax.Array, modulus: jax.Array, signed: bool) -> jax.Array:
    """(limbs, ...) integers -> (...) their residues."""
    m = modulus[0]
    negative = (limbs[0] >= jnp.uint32(2**31)) & signed
    limbs = jnp.where(negative[None], ~limbs, limbs)  # The complement of x is -1 - x.
    value = _weighted(limbs[-1], 0, modulus)
    if len(limbs) == 2:
        value = _sum(value, _weighted(limbs[0], 1, modulus), m)
    return jnp.where(negative, m - 1 - value, value)


@partial(jax.jit, static_argnames="wide")
def multiply_states(left: jax.Array, right: jax.Array, modulus: jax.Array, wide: bool) -> jax.Array:
    """(count, rows, inner) times (count, inner, columns) residues. `wide` says that m > 2^16."""

    def add_products(total: jax.Array, term: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        a, b = term[0][:, None], term[1][None]
        limbs = jnp.stack([high_word(a, b), a * b]) if wide else (a * b)[None]
        return _sum(total, residues(limbs, modulus, False), modulus[0]), None

    zero = jnp.zeros((left.shape[1], right.shape[2], len(left)), jnp.uint32)
    terms = (left.transpose(2, 1, 0), right.transpose(1, 2, 0))
    return jax.lax.scan(add_products, zero, terms)[0].transpose(2, 0, 1)


@partial(jax.jit, static_argnames=("signed", "mix"))
def hash_states(states: jax.Array, start: jax.Array, signed: bool, mix: Mix) -> jax.Array:
    """(2, count): from the two limbs of `start`, XORs in each entry as 64 bits, and mixes."""

    def absorb(total: jax.Array, entry: jax.Array) -> tuple[jax.Array, None]:
        if len(entry) == 1:
            entry = jnp.concatenate([-(entry >> 31) * int(signed), entry])
        return hash_words(total ^ entry, mix), None

    first = jnp.broadcast_to(start[:, None], (2, states.shape[1]))
    return jax.lax.scan(absorb, first, states.transpose(2, 0, 1))[0]
