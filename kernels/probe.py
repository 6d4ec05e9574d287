"""Picks, by binary search, the tiles of a long run that a few keys could be in.

Subtracting only those keeps a step's cost independent of all that was visited before, which
matters in a deep directed graph with small layers.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.copies import copy_now
from cayley_pallas.kernels.launch import Ref, launch, vmem
from cayley_pallas.kernels.network import greater
from cayley_pallas.kernels.tiles import Tiled, tile_of, tiles_in


def _kernel(
    sizes: Any, few: Ref, run: Ref, out: Ref, report: Ref, row: Ref, tile: Ref, *, config: Config
) -> None:
    few_size, run_size = sizes
    lanes, run_tiles = config.lanes, tiles_in(run_size)

    def key_at(keys: Ref, square: jax.Array, place: jax.Array) -> list[jax.Array]:
        # Through SMEM, because VMEM takes no run-time lane index.
        copy_now(keys.at[:, square, pl.ds(lax.div(place, lanes), 1)], row)
        return [row[word, 0, lax.rem(place, lanes)] for word in range(row.shape[0])]

    def each_key(index: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[Any, Any]:
        picked, latest = carry
        key = key_at(few, lax.div(index, lanes**2), lax.rem(index, lanes**2))

        def each_halving(done: jax.Array, found: jax.Array) -> jax.Array:
            trial = jnp.minimum(found + (1 << (halvings - 1 - done)), run_tiles - 1)
            begins_later = greater(key_at(run, trial * config.squares, jnp.int32(0)), key)
            return jnp.where(begins_later, found, trial)

        halvings = 32 - lax.clz(run_tiles)
        found = lax.fori_loop(0, halvings, each_halving, jnp.int32(0))
        picked += (found != latest).astype(jnp.int32)
        copy_now(tile_of(run, found, config.squares), tile)
        copy_now(tile, tile_of(out, picked - 1, config.squares))
        return picked, found

    count = jnp.where(run_tiles > 0, few_size[0] * config.tile_keys + few_size[1], 0)
    picked, latest = lax.fori_loop(0, count, each_key, (jnp.int32(0), jnp.int32(-1)))
    ends_partly = latest == run_size[0]
    report[0] = picked - ends_partly.astype(jnp.int32)
    report[1] = jnp.where(ends_partly, run_size[1], 0)


@partial(jax.jit, static_argnames="config")
def narrow(run: Tiled, few: Tiled, config: Config) -> Tiled:
    """A part of sorted `run`, at most a tile for each of sorted `few`, with all that they share."""
    words = len(run.keys)
    scratch = (pltpu.SMEM((words, 1, config.lanes), jnp.uint32), vmem(*config.shape(words)))
    keys, size = launch(
        lambda *refs: pl.run_scoped(partial(_kernel, *refs, config=config), *scratch),
        name="probe",
        config=config,
        scalars=(few.size, run.size),
        arrays=[few.keys, run.keys],
        out_shape=run.keys.shape,
        report_size=2,
    )
    return Tiled(keys, size)
