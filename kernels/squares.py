"""Working through a tile in VMEM a few registers at a time.

The compiler schedules roughly in program order, so an operation on a whole tile at once spills
every value. Instead a pass takes one square at a time, or one band: the same few rows of every
square.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar


def scan_squares(squares: int, body: Callable[[Scalar, Any], Any], carry: Any) -> Any:
    """Threads `carry` through `body(square, carry)`, unrolled: the chip pipelines no loops."""
    if squares == 1:
        return body(0, carry)  # The interpreter is much faster with a constant index.
    return lax.fori_loop(0, squares, body, carry, unroll=True)


def each_square(squares: int, body: Callable[[Scalar], None]) -> None:
    scan_squares(squares, lambda square, _: body(square), None)


def map_squares(transform: Callable[[Scalar], jax.Array], out: Ref) -> None:
    """Sets each square of `out` to `transform(square)`, which is (words, lanes, lanes)."""

    def store(square: Scalar) -> None:
        out[:, square] = transform(square)

    each_square(out.shape[1], store)


def each_band(config: Config, body: Callable[[Any], None]) -> None:
    """Calls `body(rows)` for each band, which is `tile[:, :, rows]`."""
    height = config.band_rows
    each_square(config.lanes // height, lambda band: body(pl.ds(band * height, height)))


def square_positions(square: Scalar, lanes: int, *, transposed: bool = False) -> jax.Array:
    """(lanes, lanes) int32: the place in its tile of each key of a square."""
    row, lane = (lax.broadcasted_iota(jnp.int32, (lanes, lanes), axis) for axis in (0, 1))
    return square * lanes**2 + (lane * lanes + row if transposed else row * lanes + lane)


def band_positions(rows: Any, config: Config) -> jax.Array:
    """(squares, rows, lanes) int32: the place in its tile of each key of a band."""
    lanes = config.lanes
    shape = (config.squares, rows.size, lanes)
    square, row, lane = (lax.broadcasted_iota(jnp.int32, shape, axis) for axis in range(3))
    return square * lanes**2 + rows.start * lanes + (row * lanes + lane)
