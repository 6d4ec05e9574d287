"""One step of many searches at once. Each is a segment, with its own generators and history."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.reference.dedup import Counted, compact
from cayley_pallas.reference.hashing import Mix
from cayley_pallas.reference.step import Moves, step


class Searches(NamedTuple):
    """Every array has one leading entry for each search. A size may pass its capacity."""

    frontier: Counted  # (words, capacity)
    history: Counted  # (words + 1, capacity) in no order: visited keys, then their depths


@partial(jax.jit, static_argnames="mix")
def step_many(
    searches: Searches,
    moves: Moves,
    generators: jax.Array,  # (searches,) int32; 0 for a search that has stopped
    depth: jax.Array,  # uint32: the depth of the new layers
    oldest: jax.Array,  # (searches,) uint32: the first depth that the next step must subtract
    mix: Mix,
) -> Searches:
    """Where a size passes its capacity, keys were cut off: widen the input and step again."""

    def one(search: Searches, moves: Moves, generators: jax.Array, oldest: jax.Array) -> Searches:
        frontier, history = search
        visited = Counted(history.keys[:-1], history.size)
        new = step(frontier, [visited], moves, generators, mix)
        new = Counted(new.keys[:, : frontier.keys.shape[1]], new.size)
        dated = jnp.concatenate([new.keys, jnp.full_like(new.keys[:1], depth)])
        needed = history.real() & (history.keys[-1] >= oldest) & (generators > np.int32(0))
        both = compact(
            jnp.concatenate([history.keys, dated], axis=1), jnp.concatenate([needed, new.real()])
        )
        return Searches(new, Counted(both.keys[:, : history.keys.shape[1]], both.size))

    return jax.vmap(one)(searches, moves, generators, oldest)
