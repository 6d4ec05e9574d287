"""Permutations of packed states, as ORs of rotated and masked words."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Permutations(NamedTuple):
    """For each (generator, target word, term), uint32. A term with mask 0 is padding."""

    source: jax.Array
    rotation: jax.Array
    mask: jax.Array

    def apply(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (words, generators, n) neighbours."""
        generators, words, _ = self.mask.shape

        def add_term(result: jax.Array, term: Permutations) -> tuple[jax.Array, None]:
            word = states[term.source]  # Whole planes, not single keys: a copy on any device.
            rotation = term.rotation[..., None]
            rotated = (word << rotation) | (word >> ((32 - rotation) % 32))
            return result | (rotated & term.mask[..., None]), None

        nothing = jnp.zeros((words, generators, states.shape[1]), jnp.uint32)
        return jax.lax.scan(add_term, nothing, Permutations(*(table.T for table in self)))[0]
