"""Keys in HBM, and moving them to and from VMEM a whole tile at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.copies import Copy, Stretch
from cayley_pallas.kernels.launch import Ref, Scalar, launch, scalar_array, vmem


class Tiled(NamedTuple):
    """Keys and their number, which is in two parts because it may pass 2^31."""

    keys: jax.Array  # Config.shape, uint32; past the last key it may hold anything
    size: Any  # (2,) int32: whole tiles, and the keys left over


def tiled(keys: jax.Array, count: Scalar, config: Config) -> Tiled:
    parts = divmod(count, config.tile_keys)
    as_array = np.array if isinstance(count, int) else jnp.array  # NumPy compiles nothing.
    return Tiled(keys, as_array(parts, np.int32))


def count_of(size: jax.Array, config: Config) -> int:
    """The number that a `Tiled.size` stands for. It waits for the device."""
    tiles, left_over = size.tolist()
    return tiles * config.tile_keys + left_over


def tiles_in(size: Ref) -> jax.Array:
    """How many tiles hold at least one key."""
    return size[0] + jnp.minimum(size[1], 1)


def keys_in_tile(size: Ref, tile: Scalar, config: Config) -> jax.Array:
    return jnp.where(tile < size[0], config.tile_keys, size[1])


def tile_of(keys: Ref, tile: Scalar, squares: int) -> Stretch:
    return Stretch(keys, pl.ds(tile * squares, squares))


def first_key(tile: Ref, words: int) -> tuple[jax.Array, ...]:
    """The leading words of a tile's first key, as scalars."""
    return tuple(tile[word, 0, 0, 0] for word in range(words))


def last_key(tile: Ref, words: int) -> tuple[jax.Array, ...]:
    _, squares, rows, lanes = tile.shape
    return tuple(tile[word, squares - 1, rows - 1, lanes - 1] for word in range(words))


class Buffers(NamedTuple):
    """Two tiles of VMEM, so that one can be in flight while the other is in use."""

    slots: Ref  # (2, words, squares, lanes, lanes)
    semaphore: Ref

    def slot(self, turn: Scalar) -> Ref:
        return self.slots.at[turn & 1]

    def read(self, turn: Scalar, keys: Ref, tile: Scalar) -> Copy:
        """The copy of a tile of `keys` into this turn's slot; start it, and wait for it."""
        source = tile_of(keys, tile, self.slots.shape[2])
        return Copy(source, self.slot(turn), self.semaphore)

    def send(self, turn: Scalar, keys: Ref, tile: Scalar) -> None:
        """Starts writing this turn's slot to a tile. Turns count from 0; `drain` ends them."""
        self.drain(turn, keys)
        self._write(turn, keys, tile).start()

    def drain(self, turns: Scalar, keys: Ref) -> None:
        """Waits for the last of `turns` writes."""

        @pl.when(turns > 0)
        def await_write() -> None:
            self._write(turns - 1, keys, 0).wait()

    def _write(self, turn: Scalar, keys: Ref, tile: Scalar) -> Copy:
        target = tile_of(keys, tile, self.slots.shape[2])
        return Copy(self.slot(turn), target, self.semaphore)


def buffers(words: int, config: Config) -> Buffers:
    """The scratch space of a `Buffers`, to pass to `pl.run_scoped`."""
    return Buffers(vmem(2, *config.shape(words)), pltpu.SemaphoreType.DMA)


def map_tiles(
    transform: Callable[..., None],
    keys: jax.Array,
    *,
    name: str,
    config: Config,
    tiles: Scalar | None = None,
    scalars: Any = (),
    scratch: tuple[Any, ...] = (),
    out_tiles: int | None = None,
    out_start: Scalar = 0,
) -> jax.Array:
    """Calls `transform(index, tile, out, scalars, *scratch)` on the first `tiles` tiles, or all.

    The results start at tile `out_start` of a new array, by default shaped like `keys`.
    """
    words, capacity = len(keys), config.tiles(keys.shape)

    def kernel(smem: Any, source: Ref, out: Ref) -> None:
        count, start, scalars = smem[0][0], smem[0][1], smem[1]

        def stream(incoming: Buffers, outgoing: Buffers, *scratch: Ref) -> None:
            def each_tile(tile: jax.Array, _: None) -> None:
                incoming.read(tile, source, 0).wait()
                incoming.read(tile + 1, source, jnp.minimum(tile + 1, count - 1)).start()
                transform(tile, incoming.slot(tile), outgoing.slot(tile), scalars, *scratch)
                outgoing.send(tile, out, start + tile)

            incoming.read(0, source, 0).start()
            lax.fori_loop(0, count, each_tile, None)
            incoming.read(count, source, 0).wait()
            outgoing.drain(count, out)

        pl.run_scoped(stream, buffers(words, config), buffers(words, config), *scratch)

    return launch(
        kernel,
        name=name,
        config=config,
        scalars=(scalar_array(capacity if tiles is None else tiles, out_start), scalars),
        arrays=[keys],
        out_shape=config.shape(words, out_tiles or capacity),
    )
