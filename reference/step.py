"""One step of breadth-first search."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from cayley_pallas.reference.dedup import Counted, unique_except
from cayley_pallas.reference.hashing import Mix, hash_words, unhash_words


class Moves(Protocol):
    """Generators, as a pytree of tables."""

    def apply(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (words, generators, n) neighbours."""
        ...


@partial(jax.jit, static_argnames="mix")
def step(
    frontier: Counted, seen: Sequence[Counted], moves: Moves, generators: ArrayLike, mix: Mix
) -> Counted:
    """The neighbours of `frontier` under the first `generators` moves, less those seen."""
    neighbours = hash_words(moves.apply(unhash_words(frontier.keys, mix)), mix)
    words, table_size, _ = neighbours.shape
    real = (jnp.arange(table_size, dtype=jnp.int32) < generators)[:, None] & frontier.real()
    return unique_except(neighbours.reshape(words, -1), real.ravel(), seen)
