"""The bitonic sort of one tile.

Level k merges neighbouring sorted blocks into blocks of 2^k keys, with stages k-1 down to 0.
It needs every other block to descend. Those blocks are kept complemented, so that every
stage can sort upwards. Levels are a loop, not unrolled, which keeps compilation short.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels import network
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar
from cayley_pallas.kernels.network import ShouldSwap, SquareSource, log2
from cayley_pallas.kernels.squares import each_band, map_squares, square_positions


def _row_stages_below(top: jax.Array, tile: Ref, order: ShouldSwap) -> SquareSource:
    """The stages for those row bits of a square that are below `top`, which is at least 1."""
    lanes = tile.shape[-1]
    for bit in network.register_bits(lanes)[::-1]:

        @pl.when(bit < top)
        def register_stage(bit: int = bit) -> None:
            map_squares(lambda square: network.stages(tile[:, square], order, [bit]), tile)

    def order_if_due(lower: jax.Array, upper: jax.Array, bit: int) -> jax.Array:
        swap = order(lower, upper, bit)
        return swap & (bit < top) if bit else swap

    return network.sublane_pass(tile, order_if_due, network.sublane_bits(lanes)[::-1])


def _square_stages_below(top: jax.Array, tile: Ref, order: ShouldSwap, config: Config) -> None:
    """The stages for those bits of the square's index that are below `top`."""
    for bit in range(log2(config.squares))[::-1]:

        @pl.when(bit < top)
        def square_stage(bit: int = bit) -> None:
            def on_band(rows: Any) -> None:
                tile[:, :, rows] = network.stages(tile[:, :, rows], order, [bit], log2(rows.size))

            each_band(config, on_band)


def sort_tile(source: SquareSource, descending: jax.Array, tile: Ref, config: Config) -> None:
    """Sorts keys into `tile` in row-major order, or in its reverse if `descending` is 1."""
    compared = config.compared_words(tile.shape[0])
    order = network.out_of_order(range(compared))
    lanes, lane_bits = config.lanes, log2(config.lanes)

    def store(source: SquareSource, done: Scalar, *, transposed: bool) -> None:
        """Stores the keys as the level after `done` wants them."""

        def for_next_level(square: Scalar) -> jax.Array:
            # During level k a key is complemented if bit k of its position is set. The bit
            # above all others says whether the whole tile descends; level 0 changes nothing.
            position = square_positions(square, lanes, transposed=transposed) & -2
            position |= descending * config.tile_keys
            changes = (position ^ (position >> 1)) << (31 - done) >> 31
            return network.complement(source(square), compared, changes)

        map_squares(for_next_level, tile)

    def each_low_level(level: jax.Array, _: None) -> None:
        store(_row_stages_below(level, tile, order), level, transposed=True)

    def each_high_level(level: jax.Array, _: None) -> None:
        _square_stages_below(level - 2 * lane_bits, tile, order, config)
        rows_done = _row_stages_below(level - lane_bits, tile, order)
        lanes_done = network.rows_downwards(network.transposed(rows_done), tile, order)
        store(network.transposed(lanes_done), level, transposed=False)

    # 1. Sort each row. The keys come in no order, so take the squares as already transposed.
    store(source, 0, transposed=True)
    lax.fori_loop(jnp.int32(1), jnp.int32(lane_bits + 1), each_low_level, None)
    map_squares(network.transposed(lambda square: tile[:, square]), tile)
    # 2. Merge the rows.
    levels = log2(config.tile_keys)
    lax.fori_loop(jnp.int32(lane_bits + 1), jnp.int32(levels + 1), each_high_level, None)
