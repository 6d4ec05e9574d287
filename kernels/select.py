"""Keeps the keys that are marked, in their order."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels import network
from cayley_pallas.kernels.compact import compact_tile
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar, launch, scalar_array, vmem
from cayley_pallas.kernels.squares import band_positions, each_band, map_squares
from cayley_pallas.kernels.tiles import Buffers, buffers


def _kernel(
    smem: Ref,
    marked: Ref,
    out: Ref,
    incoming: Buffers,
    outgoing: Buffers,
    tile: Ref,
    carried: Ref,  # the start of the output tile that is not full yet
    *,
    config: Config,
) -> None:
    tiles = smem[0]

    def each_tile(index: jax.Array, written: jax.Array) -> jax.Array:
        incoming.read(index, marked, 0).wait()
        incoming.read(index + 1, marked, jnp.minimum(index + 1, tiles - 1)).start()
        map_squares(network.transposed(lambda square: incoming.slot(index)[:, square]), tile)
        begin = written & (config.tile_keys - 1)
        routed, end = compact_tile(tile, begin, config)

        def on_band(rows: Any) -> None:
            # Keys that do not fit have wrapped around to the front, and begin the next tile.
            kept, earlier = routed(rows), (band_positions(rows, config) < begin)[None]
            outgoing.slot(index)[:, :, rows] = jnp.where(earlier, carried[:, :, rows], kept)
            stays = earlier & (end < config.tile_keys)
            carried[:, :, rows] = jnp.where(stays, carried[:, :, rows], kept)

        each_band(config, on_band)
        outgoing.send(index, out, written >> network.log2(config.tile_keys))
        return written + end - begin

    carried[...] = jnp.zeros(carried.shape, jnp.uint32)
    incoming.read(0, marked, 0).start()
    written = lax.fori_loop(0, tiles, each_tile, jnp.int32(0))
    incoming.read(tiles, marked, 0).wait()
    ends_partly = written & (config.tile_keys - 1) != 0

    @pl.when(ends_partly)
    def write_rest() -> None:
        outgoing.slot(tiles)[...] = carried[...]
        outgoing.send(tiles, out, written >> network.log2(config.tile_keys))

    outgoing.drain(tiles + ends_partly.astype(jnp.int32), out)


@partial(jax.jit, static_argnames="config")
def select_keys(marked: jax.Array, tiles: Scalar, config: Config) -> jax.Array:
    """Moves the marked keys of the first `tiles` tiles to the front. Anything may follow them.

    Args:
        marked: Fewer than 2^31 keys, with one more word: 1 for a key to keep, and otherwise 0.
    """
    words = len(marked) - 1
    scratch = (
        buffers(words + 1, config),
        buffers(words, config),
        vmem(*config.shape(words + 1)),
        vmem(*config.shape(words)),
    )
    return launch(
        lambda *refs: pl.run_scoped(partial(_kernel, *refs, config=config), *scratch),
        name="select",
        config=config,
        scalars=scalar_array(tiles),
        arrays=[marked],
        out_shape=(words, *marked.shape[1:]),
    )
