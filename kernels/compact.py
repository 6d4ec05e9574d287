"""Compaction of one tile, without a scatter.

The matrix unit counts the kept keys before each one, which gives its destination. A butterfly
network then corrects one bit of every position at a time, bit 0 first. Two keys that meet
in stage b started less than 2^(b+1) apart, so their destinations differ in the bits up to b,
and they never want the same place. That also holds when destinations wrap around the tile.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cayley_pallas.kernels import network
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar
from cayley_pallas.kernels.squares import map_squares, scan_squares, square_positions


def _product(left: jax.Array, right: jax.Array) -> jax.Array:
    # Exact: every entry is at most 128, which bfloat16 holds, and the sums are in float32.
    left, right = (x.astype(jnp.float32).astype(jnp.bfloat16) for x in (left, right))
    return jnp.dot(left, right, preferred_element_type=jnp.float32, precision=lax.Precision.DEFAULT)


def _ranks(keep: jax.Array) -> tuple[jax.Array, jax.Array]:
    """For a transposed square of 0 and 1: how many ones precede each place, and their total."""
    lanes = len(keep)
    i, j = (lax.broadcasted_iota(jnp.int32, (lanes, lanes), axis) for axis in (0, 1))
    above = _product(j < i, keep)
    in_column = above[lanes - 1 :] + keep[lanes - 1 :].astype(jnp.float32)
    to_the_left, total = _product(in_column, i < j), _product(in_column, i >= 0)
    return (above + to_the_left).astype(jnp.int32), total.astype(jnp.int32)


def _either_must_move(lower: jax.Array, upper: jax.Array, bit: int) -> jax.Array:
    route = len(lower) - 1
    return (lower[route] | upper[route]) & (1 << bit) != 0


def compact_tile(
    tile: Ref, start: jax.Array, config: Config
) -> tuple[Callable[[Any], jax.Array], jax.Array]:
    """Moves the kept keys, in order, to positions `start` on, wrapping around at the end.

    Args:
        tile: (words + 1, squares, lanes, lanes), each square transposed. The last word is 1
            for a key to keep, and otherwise 0. It is used up as scratch.
        start: Where the first kept key goes.
        config: Block sizes.

    Returns:
        A function from the rows of a band to its keys, no longer transposed; and `start` plus
        the number of kept keys.
    """
    route = tile.shape[0] - 1

    def plan_routes(square: Scalar, first: jax.Array) -> jax.Array:
        keep = tile[route, square].astype(jnp.int32)
        ranks, total = _ranks(keep)
        wrong_bits = (first + ranks) ^ square_positions(square, config.lanes, transposed=True)
        tile[route, square] = (wrong_bits & -keep).astype(jnp.uint32)
        return first + total

    end = scan_squares(config.squares, plan_routes, jnp.full((1, config.lanes), start))[0, 0]
    map_squares(network.transposed(network.rows_upwards(tile, _either_must_move, 0)), tile)
    map_squares(network.rows_upwards(tile, _either_must_move, network.log2(config.lanes)), tile)

    def band(rows: Any) -> jax.Array:
        return network.band_stages(tile[:, :, rows], _either_must_move, top_first=False)[:route]

    return band, end
