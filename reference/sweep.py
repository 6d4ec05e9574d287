"""One sweep of a bitmap search: the bits that some blocks gain from the ball's neighbours.

A ball is (blocks, words) uint32. A block begins with `rows * lanes` words, and the rest are 0.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

_SHIFTS = (1, 2, 4, 8, 16, 8, 4, 2, 1)


class SweepTables(NamedTuple):
    sources: jax.Array  # (blocks, generators) the block that each comes from
    outer: jax.Array  # (blocks, generators) a route
    inner: jax.Array | None  # the same, for a route that is taken first
    routes: jax.Array  # (routes, rows) source row * 256 + an element v
    product: jax.Array  # (256, 256) of two elements, the outer one first
    words: jax.Array  # (256, lanes) under v: source lane * 32 + an element k
    masks: jax.Array  # (stages, 32) for k: the bits that each of the last _SHIFTS swaps


def moved(ball: jax.Array, targets: jax.Array, tables: SweepTables, move: jax.Array) -> jax.Array:
    """(targets, rows * lanes): what one generator brings to these blocks."""
    route = tables.routes[tables.outer[targets, move]]
    if tables.inner is not None:
        first = tables.routes[tables.inner[targets, move]]
        second = jnp.take_along_axis(route, first >> 8, axis=1)
        route = second & ~255 | tables.product[second & 255, first & 255]
    lanes, word = tables.words.shape[1], tables.words[route & 255]
    origin = ((route >> 8)[..., None] * lanes + (word >> 5)).reshape(len(targets), -1)
    bits = ball[tables.sources[targets, move][:, None], origin]
    for shift, masks in zip(_SHIFTS[-len(tables.masks) :], tables.masks, strict=True):
        differing = (bits >> shift ^ bits) & masks[word.reshape(bits.shape) & 31]
        bits ^= differing ^ differing << shift
    return bits


@jax.jit
def sweep(ball: jax.Array, targets: jax.Array, tables: SweepTables) -> tuple[jax.Array, jax.Array]:
    """The (targets, words) bits that are new, and how many each block has."""
    used = tables.routes.shape[1] * tables.words.shape[1]
    reached = jax.lax.fori_loop(
        0,
        tables.sources.shape[1],
        lambda move, union: union | moved(ball, targets, tables, move),
        jnp.zeros((len(targets), used), jnp.uint32),
    )
    new = jnp.pad(reached, [(0, 0), (0, ball.shape[1] - used)]) & ~ball[targets]
    return new, jax.lax.population_count(new).sum(axis=1, dtype=jnp.int32)


@partial(jax.jit, donate_argnums=0)
def add(ball: jax.Array, blocks: jax.Array, new: jax.Array) -> jax.Array:
    """The ball with these bits set. A block that is named twice must get the same bits."""
    return ball.at[blocks].set(ball[blocks] | new)
