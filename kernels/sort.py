"""A merge sort of any number of tiles, between the two halves of a workspace in HBM.

Odd runs are stored with each tile descending, as `merge_pairs` wants its second run. The
last pass leaves a single run, number 0, so the result is in plain row-major order.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels import network
from cayley_pallas.kernels.block_sort import sort_tile
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar, launch, scalar_array, vmem
from cayley_pallas.kernels.merge import Key, Source, merge_pairs
from cayley_pallas.kernels.squares import map_squares, square_positions
from cayley_pallas.kernels.tiles import (
    Buffers,
    Tiled,
    first_key,
    keys_in_tile,
    last_key,
    map_tiles,
    tiles_in,
)

ALL_ONES = np.uint32(0xFFFFFFFF)


def merge_passes(tiles: Scalar) -> jax.Array:
    """ceil(log2(tiles))."""
    return 32 - lax.clz(jnp.maximum(jnp.asarray(tiles, jnp.int32), 1) - 1)


def first_run_tile(tiles: Scalar, half_tiles: int) -> jax.Array:
    """Where the sorted tiles must start, for the last pass to end in the first half."""
    return (merge_passes(tiles) & 1) * half_tiles


def merge_kernel(
    counts: Ref, _: Ref, workspace: Ref, *, config: Config, from_tiles: bool = True
) -> None:
    """`counts` are the tiles, the passes and, unless `from_tiles`, the first runs' length."""
    tiles, passes = counts[0], counts[1]
    words, half = workspace.shape[0], config.tiles(workspace.shape) // 2
    compared = config.compared_words(words)
    order = network.out_of_order(range(compared))

    def all_passes(slots: Ref, semaphores: Ref, held: Ref, tile: Ref) -> None:
        # One allocation serves both directions. The interpreter then sees that a trip's read
        # precedes its write; otherwise it copies the whole workspace on every trip.
        incoming, outgoing = (Buffers(slots.at[i], semaphores.at[i]) for i in range(2))

        def largest(turn: jax.Array, source: Source) -> Key:
            ends = (
                last_key(incoming.slot(turn), compared),
                first_key(incoming.slot(turn), compared),
            )
            return tuple(jnp.where(source.in_first, *pair) for pair in zip(*ends, strict=True))

        def each_pass(level: jax.Array, _: None) -> None:
            run_tiles = (1 if from_tiles else counts[2]) << level
            read_from = ((passes - level) & 1) * half

            def fetch(turn: jax.Array, source: Source) -> None:
                run_start = source.pair_start + jnp.where(source.in_first, 0, run_tiles)
                incoming.read(turn, workspace, read_from + run_start + source.tile).start()

            def descends(index: jax.Array) -> jax.Array:
                # Runs of a power of two spare the kernel a division.
                return (index >> (level + 1) if from_tiles else lax.div(index, 2 * run_tiles)) & 1

            def emit(index: jax.Array, merged: network.SquareSource, _: None) -> None:
                upright = network.transposed(merged)
                map_squares(
                    lambda square: network.complement(upright(square), compared, -descends(index)),
                    outgoing.slot(index),
                )
                outgoing.send(index, workspace, half - read_from + index)

            merge_pairs(
                first_tiles=run_tiles,
                second_tiles=run_tiles,
                total_tiles=tiles,
                key_words=compared,
                fetch=fetch,
                wait=lambda turn: incoming.read(turn, workspace, 0).wait(),
                largest=largest,
                load=lambda turn, _: lambda rows: incoming.slot(turn)[:, :, rows],
                emit=emit,
                descends=descends,
                state=None,
                held=held,
                tile=tile,
                order=order,
                config=config,
                prefetch_late=True,
            )
            outgoing.drain(tiles, workspace)

        lax.fori_loop(0, passes, each_pass, None)

    one_tile = vmem(*config.shape(words))
    slots, semaphores = vmem(2, 2, *config.shape(words)), pltpu.SemaphoreType.DMA((2,))
    pl.run_scoped(all_passes, slots, semaphores, one_tile, one_tile)


def merge_runs(workspace: jax.Array, tiles: Scalar, config: Config) -> jax.Array:
    """Merges the sorted tiles from `first_run_tile` on into one run at the workspace's start."""
    return launch(
        partial(merge_kernel, config=config),
        name="merge_runs",
        config=config,
        scalars=scalar_array(tiles, merge_passes(tiles)),
        arrays=[workspace],
        out_shape=workspace.shape,
        in_place=True,
    )


def merge_long_runs(
    workspace: jax.Array, runs: Scalar, run_tiles: Scalar, config: Config
) -> jax.Array:
    """`merge_runs` for `runs` runs of `run_tiles` each, which start at `first_run_tile(runs)`."""
    return launch(
        partial(merge_kernel, config=config, from_tiles=False),
        name="merge_received",
        config=config,
        scalars=scalar_array(runs * run_tiles, merge_passes(runs), run_tiles),
        arrays=[workspace],
        out_shape=workspace.shape,
        in_place=True,
    )


@partial(jax.jit, static_argnames="config")
def sort_keys(unsorted: Tiled, config: Config) -> Tiled:
    """Sorts keys ascending, word 0 most significant. Equal keys all stay."""
    if not config.compare_all_words:
        raise ValueError("sort_keys cannot report equal hashes, so it must compare all words")
    capacity, tiles = config.tiles(unsorted.keys.shape), tiles_in(unsorted.size)

    def on_tile(index: jax.Array, keys: Ref, out: Ref, size: Any, tile: Ref) -> None:
        def padded(square: Scalar) -> jax.Array:
            # Padding sorts last. It ties with a real key of all ones, which it also equals.
            real = square_positions(square, config.lanes) < keys_in_tile(size, index, config)
            return jnp.where(real[None], keys[:, square], ALL_ONES)

        sort_tile(padded, index & 1, tile, config)
        out[...] = tile[...]

    workspace = map_tiles(
        on_tile,
        unsorted.keys,
        name="sort_tiles",
        config=config,
        tiles=tiles,
        scalars=unsorted.size,
        scratch=(vmem(*config.shape(len(unsorted.keys))),),
        out_tiles=2 * capacity,
        out_start=first_run_tile(tiles, capacity),
    )
    return Tiled(merge_runs(workspace, tiles, config)[:, : unsorted.keys.shape[1]], unsorted.size)
