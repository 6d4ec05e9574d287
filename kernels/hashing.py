"""The invertible 64-bit hash, on two uint32 limbs.

It is a Feistel network over the first two words, after they are XORed with a digest of
the others. It takes only 32-bit multiplies, since the chip has no high half of a product.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.kernels.config import HASH_WORDS, Config, Mix
from cayley_pallas.kernels.launch import Ref
from cayley_pallas.kernels.squares import map_squares
from cayley_pallas.kernels.tiles import map_tiles

_DIGEST_ROUNDS = 2


def _feistel(x: jax.Array, y: jax.Array, mix: Mix) -> tuple[jax.Array, jax.Array]:
    for addend, first, second in mix:
        noise = (x + np.uint32(addend)) * np.uint32(first)
        noise = (noise ^ (noise >> 15)) * np.uint32(second)
        x, y = y ^ noise ^ (noise >> 16), x
    return x, y


def _salted(x: jax.Array, y: jax.Array, words: jax.Array, mix: Mix) -> tuple[jax.Array, jax.Array]:
    """XORs two limbs with the digest of the words after the first two."""
    if not mix or len(words) == HASH_WORDS:
        return x, y
    p = q = jnp.zeros_like(x)
    for word in range(HASH_WORDS, len(words)):
        p, q = _feistel(p ^ words[word], q, mix[:_DIGEST_ROUNDS])
    return x ^ p, y ^ q


def _with_limbs(x: jax.Array, y: jax.Array, words: jax.Array) -> jax.Array:
    rest = [words[HASH_WORDS:]] if len(words) > HASH_WORDS else []
    return jnp.concatenate([x[None], y[None], *rest])


def hash_square(states: jax.Array, mix: Mix) -> jax.Array:
    """(words, lanes, lanes) packed states -> their keys."""
    return _with_limbs(*_feistel(*_salted(states[0], states[1], states, mix), mix), states)


def unhash_square(keys: jax.Array, mix: Mix) -> jax.Array:
    """(words, lanes, lanes) keys -> their packed states."""
    y, x = _feistel(keys[1], keys[0], mix[::-1])
    return _with_limbs(*_salted(x, y, keys, mix), keys)


def _map_keys(
    transform: Callable[[jax.Array], jax.Array], keys: jax.Array, name: str, config: Config
) -> jax.Array:
    def on_tile(_: jax.Array, tile: Ref, out: Ref, __: tuple[()]) -> None:
        map_squares(lambda square: transform(tile[:, square]), out)

    return map_tiles(on_tile, keys, name=name, config=config)


@partial(jax.jit, static_argnames=("mix", "config"))
def hash_words(states: jax.Array, mix: Mix, config: Config) -> jax.Array:
    """Hashes any whole number of tiles of packed states."""
    return _map_keys(partial(hash_square, mix=mix), states, "hash", config)


@partial(jax.jit, static_argnames=("mix", "config"))
def unhash_words(keys: jax.Array, mix: Mix, config: Config) -> jax.Array:
    """The inverse of `hash_words`."""
    return _map_keys(partial(unhash_square, mix=mix), keys, "unhash", config)
