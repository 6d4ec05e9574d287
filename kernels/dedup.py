"""Deduplication, subtraction of visited keys, and compaction, in one pass over two runs.

The runs are merged with a tag as an extra, least significant word. Among equal keys a visited
one then comes first, and padding last, so a key stays exactly when it is wanted and differs
from the key before it. No key value is reserved for padding.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels import network
from cayley_pallas.kernels.compact import compact_tile
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar, launch, scalar_array, vmem
from cayley_pallas.kernels.merge import Source, merge_pairs
from cayley_pallas.kernels.sort import ALL_ONES
from cayley_pallas.kernels.squares import band_positions, each_band, map_squares, scan_squares
from cayley_pallas.kernels.tiles import (
    Buffers,
    Tiled,
    buffers,
    keys_in_tile,
    last_key,
    tiles_in,
)

_VISITED, _WANTED, _PADDING = 0, 1, 2
_Size = tuple[jax.Array, jax.Array]  # whole tiles, and the keys left over


class Outcome(NamedTuple):
    """A set of keys, and whether it can be trusted.

    The keys are whole only if `result.size[0]` is less than the tiles that were allowed.
    """

    result: Tiled
    # Two different keys share a hash, and only hashes were compared. The result is void:
    # repeat with `compare_all_words`.
    collided: jax.Array


class _Scratch(NamedTuple):
    incoming: Buffers
    outgoing: Buffers
    held: Ref  # a tagged tile
    tile: Ref  # another
    unfinished: Ref  # the output tile that is being filled
    previous: Ref  # (words + 1, 1, lanes): lane 0 has the last tagged key of the tile before
    collisions: Ref  # (lanes, lanes)


def _difference(x: jax.Array, y: jax.Array, words: range) -> jax.Array:
    """Non-zero where any of these words differ."""
    bits = x[words[0]] ^ y[words[0]]
    for word in words[1:]:
        bits |= x[word] ^ y[word]
    return bits


def _mark_new_keys(merged: network.SquareSource, scratch: _Scratch, config: Config) -> None:
    """Stores a sorted, transposed tile with 1 or 0 in place of each tag: whether to keep it."""
    tag, lanes = scratch.tile.shape[0] - 1, config.lanes
    compared = config.compared_words(tag)
    first_lane = lax.broadcasted_iota(jnp.int32, scratch.previous.shape, 2) == 0

    def mark_square(square: Scalar, previous: jax.Array) -> jax.Array:
        # Transposed, a key follows the one above it, or the foot of the column to its left.
        keys = merged(square)
        feet = pltpu.roll(keys[:, lanes - 1 :], 1, 2)
        before = jnp.concatenate([jnp.where(first_lane, previous, feet), keys[:, : lanes - 1]], 1)
        repeats = (_difference(keys, before, range(compared)) == 0) & (before[tag] != _PADDING)
        if compared < tag:
            rest = _difference(keys, before, range(compared, tag))
            suspect = repeats & (keys[tag] != _PADDING)
            scratch.collisions[...] |= jnp.where(suspect, rest, np.uint32(0))
        keep = ~repeats & (keys[tag] == _WANTED)
        scratch.tile[:, square] = jnp.concatenate([keys[:tag], keep.astype(jnp.uint32)[None]])
        return feet

    scratch.previous[...] = scan_squares(config.squares, mark_square, scratch.previous[...])


def _merge_and_compact(
    smem: Any, first: Ref, second: Ref, out: Ref, report: Ref, scratch: _Scratch, *, config: Config
) -> None:
    first_size, second_size, second_tag = smem[0], smem[1], smem[2][0]
    words = first.shape[0]
    compared = config.compared_words(words)
    order = network.out_of_order([*range(compared), words])
    incoming, outgoing = scratch.incoming, scratch.outgoing
    last_out_tile = config.tiles(out.shape) - 1

    def fetch(turn: jax.Array, source: Source) -> None:
        @pl.when(source.in_first)
        def fetch_first() -> None:
            incoming.read(turn, first, source.tile).start()

        @pl.when(~source.in_first)
        def fetch_second() -> None:
            incoming.read(turn, second, source.tile).start()

    def load(turn: jax.Array, source: Source) -> Callable[[Any], jax.Array]:
        @pl.when(source.in_first)
        def copy_first() -> None:
            scratch.tile[:words] = incoming.slot(turn)[...]

        @pl.when(~source.in_first)
        def reverse_second() -> None:
            last = config.squares - 1
            map_squares(
                lambda square: network.reversed_square(incoming.slot(turn)[:, last - square]),
                scratch.tile.at[:words],
            )

        count = jnp.where(
            source.in_first,
            keys_in_tile(first_size, source.tile, config),
            keys_in_tile(second_size, source.tile, config),
        )
        mirror = jnp.where(source.in_first, 0, config.tile_keys - 1)
        tag = jnp.where(source.in_first, _WANTED, second_tag)

        def tagged_band(rows: Any) -> jax.Array:
            real = band_positions(rows, config) ^ mirror < count
            keys = jnp.where(real[None], scratch.tile[:words, :, rows], ALL_ONES)
            return jnp.concatenate([keys, jnp.where(real, tag, _PADDING).astype(jnp.uint32)[None]])

        return tagged_band

    def emit(index: jax.Array, merged: network.SquareSource, size: _Size) -> _Size:
        # Route the new keys to follow those of the unfinished output tile. What does not fit
        # wraps to the front, where it begins the next one.
        finished, filled = size
        _mark_new_keys(merged, scratch, config)
        routed, end = compact_tile(scratch.tile, filled, config)
        is_full = end >= config.tile_keys

        def join_band(rows: Any) -> None:
            new, is_old = routed(rows), band_positions(rows, config) < filled
            joined = jnp.where(is_old[None], scratch.unfinished[:, :, rows], new)
            outgoing.slot(index)[:, :, rows] = joined
            scratch.unfinished[:, :, rows] = jnp.where(is_full, new, joined)

        each_band(config, join_band)
        # Write it even if it is not full: that is hidden behind the next tile's work.
        outgoing.send(index, out, jnp.minimum(finished, last_out_tile))
        return finished + is_full.astype(jnp.int32), end & (config.tile_keys - 1)

    scratch.previous[...] = jnp.full(scratch.previous.shape, _PADDING, jnp.uint32)
    scratch.unfinished[...] = jnp.zeros(scratch.unfinished.shape, jnp.uint32)
    scratch.collisions[...] = jnp.zeros(scratch.collisions.shape, jnp.uint32)
    tiles = tiles_in(first_size) + tiles_in(second_size)
    finished, filled = merge_pairs(
        first_tiles=tiles_in(first_size),
        second_tiles=tiles_in(second_size),
        total_tiles=tiles,
        key_words=compared,
        fetch=fetch,
        wait=lambda turn: incoming.read(turn, first, 0).wait(),
        # In a run's last tile this may be padding, but no choice depends on it then.
        largest=lambda turn, _: last_key(incoming.slot(turn), compared),
        load=load,
        emit=emit,
        descends=None,
        state=(jnp.int32(0), jnp.int32(0)),
        held=scratch.held,
        tile=scratch.tile,
        order=order,
        config=config,
    )
    outgoing.slot(tiles)[...] = scratch.unfinished[...]
    outgoing.send(tiles, out, jnp.minimum(finished, last_out_tile))
    outgoing.drain(tiles + 1, out)
    report[0], report[1] = finished, filled
    report[2] = jnp.max((scratch.collisions[...] != 0).astype(jnp.int32))


def dedup_kernel(smem: Any, first: Ref, *refs: Ref, config: Config) -> None:
    words = first.shape[0]
    scratch = _Scratch(
        incoming=buffers(words, config),
        outgoing=buffers(words, config),
        held=vmem(*config.shape(words + 1)),
        tile=vmem(*config.shape(words + 1)),
        unfinished=vmem(*config.shape(words)),
        previous=vmem(words + 1, 1, config.lanes),
        collisions=vmem(config.lanes, config.lanes),
    )
    pl.run_scoped(partial(_merge_and_compact, smem, first, *refs, config=config), scratch)


@partial(jax.jit, static_argnames=("out_tiles", "config"))
def combine(
    first: Tiled, second: Tiled, keep_second: Scalar, out_tiles: int, config: Config
) -> Outcome:
    """`union` or `subtract`, chosen at run time so that one compilation serves both."""
    keys, report = launch(
        partial(dedup_kernel, config=config),
        name="dedup",
        config=config,
        scalars=(first.size, second.size, scalar_array(jnp.where(keep_second, _WANTED, _VISITED))),
        arrays=[first.keys, second.keys],
        out_shape=config.shape(len(first.keys), out_tiles),
        report_size=3,
    )
    return Outcome(Tiled(keys, report[:2]), report[2] != 0)


def subtract(first: Tiled, second: Tiled, out_tiles: int, config: Config) -> Outcome:
    """The distinct keys of sorted `first` that are not in sorted `second`."""
    return combine(first, second, False, out_tiles, config)


def union(first: Tiled, second: Tiled, out_tiles: int, config: Config) -> Outcome:
    """The distinct keys of two sorted runs."""
    return combine(first, second, True, out_tiles, config)
