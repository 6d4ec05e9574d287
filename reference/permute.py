"""Permutations of packed states, as ORs of rotated and masked words."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Permutations(NamedTuple):
    """For each (generator, target word, term), uint32. A term with mask 0 is padding, and last."""

    source: jax.Array
    rotation: jax.Array
    mask: jax.Array

    def apply(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (words, generators, n) neighbours."""
        generators, words, _ = self.mask.shape

        def add_term(term: jax.Array, result: jax.Array) -> jax.Array:
            source, rotation, mask = (table[:, :, term].T for table in self)
            word = states[source]  # Whole planes, not single keys: a copy on any device.
            rotation = rotation[..., None]
            rotated = (word << rotation) | (word >> ((32 - rotation) % 32))
            return result | (rotated & mask[..., None])

        terms = self.mask.any(axis=(0, 1)).sum(dtype=jnp.int32)
        nothing = jnp.zeros((words, generators, states.shape[1]), jnp.uint32)
        return jax.lax.fori_loop(jnp.int32(0), terms, add_term, nothing)
