"""The invertible 64-bit hash on two uint32 limbs."""

import jax
import jax.numpy as jnp
import numpy as np

Round = tuple[int, int, int]
Mix = tuple[Round, ...]


def _round_function(x: jax.Array, constants: Round) -> jax.Array:
    x = (x + np.uint32(constants[0])) * np.uint32(constants[1])
    x = (x ^ (x >> 15)) * np.uint32(constants[2])
    return x ^ (x >> 16)


def _digest(rest: jax.Array, mix: Mix) -> jax.Array:
    """Absorbs the words after the first two into two limbs."""

    def absorb(limbs: jax.Array, word: jax.Array) -> tuple[jax.Array, None]:
        left, right = limbs[0] ^ word, limbs[1]
        for constants in mix[:2]:
            left, right = right ^ _round_function(left, constants), left
        return jnp.stack([left, right]), None

    limbs = jnp.zeros((2, *rest.shape[1:]), jnp.uint32)
    return jax.lax.scan(absorb, limbs, rest, unroll=4)[0] if mix and len(rest) else limbs


def hash_words(states: jax.Array, mix: Mix) -> jax.Array:
    """(words, ...) packed states -> keys of the same shape."""
    left, right = states[:2] ^ _digest(states[2:], mix)
    for constants in mix:
        left, right = right ^ _round_function(left, constants), left
    return jnp.concatenate([left[None], right[None], states[2:]])


def unhash_words(keys: jax.Array, mix: Mix) -> jax.Array:
    """The inverse of `hash_words`."""
    left, right = keys[:2]
    for constants in reversed(mix):
        left, right = right, left ^ _round_function(right, constants)
    return jnp.concatenate([jnp.stack([left, right]) ^ _digest(keys[2:], mix), keys[2:]])
