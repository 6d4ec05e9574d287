"""Merges two sorted runs of any length, reading and writing only whole tiles.

One run's tiles ascend inside and the other's descend. Keep a `held` tile, and always read
next from the run whose latest tile ended lower. Then the elementwise minimum of `held` and
the new tile is exactly the next tile of the output, as a bitonic sequence, and the maximum
is what to hold. So a merge has no offsets to search for, and no keys can overflow it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels import network
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref
from cayley_pallas.kernels.squares import each_band

State = TypeVar("State")
Key = tuple[jax.Array, ...]  # The compared words of one key, as scalars.


class Source(NamedTuple):
    """Where an input tile comes from."""

    pair_start: jax.Array  # how many tiles belong to earlier pairs of runs
    in_first: jax.Array  # bool
    tile: jax.Array  # within its run


class _Cursor(NamedTuple):
    """The tile in flight, and how far each run of its pair was read before it."""

    pair_start: jax.Array
    in_first: jax.Array  # int32: a loop cannot carry a bool
    first_read: jax.Array
    second_read: jax.Array
    first_end: Key
    second_end: Key

    def source(self) -> Source:
        in_first = self.in_first == 1
        tile = jnp.where(in_first, self.first_read, self.second_read)
        return Source(self.pair_start, in_first, tile)


def merge_pairs(
    *,
    first_tiles: jax.Array,
    second_tiles: jax.Array,
    total_tiles: jax.Array,
    key_words: int,
    fetch: Callable[[jax.Array, Source], None],
    wait: Callable[[jax.Array], None],
    largest: Callable[[jax.Array, Source], Key],
    load: Callable[[jax.Array, Source], Callable[[Any], jax.Array]],
    emit: Callable[[jax.Array, network.SquareSource, State], State],
    descends: Callable[[jax.Array], jax.Array] | None,
    state: State,
    held: Ref,
    tile: Ref,
    order: network.ShouldSwap,
    config: Config,
    prefetch_late: bool = False,
) -> State:
    """Merges successive pairs of runs; the last pair is cut short at `total_tiles`.

    Args:
        first_tiles: The length of each pair's first run.
        second_tiles: The length of its second, which wins ties.
        total_tiles: The length of all runs together.
        key_words: How many words `largest` returns.
        fetch: Starts reading the given turn's tile.
        wait: Waits for that turn's tile.
        largest: Its largest key.
        load: A function from the rows of a band to its keys: ascending from a first run,
            descending from a second.
        emit: Takes (index, sorted tile, state) for each output tile, and returns the state.
            The tile's squares are transposed.
        descends: 1 for the index of an output tile that should descend. `emit` gets its
            compared words complemented.
        state: What `emit` starts with.
        held: Scratch for one tile.
        tile: Scratch for another, which `emit` may reuse.
        order: The order of the keys.
        config: Block sizes.
        prefetch_late: Start the next read only after the first pass, which hides the long way
            from a vector to the scalar that chooses it. Only for an `emit` that writes to the
            allocation that is read into: otherwise the compiler sinks the read to the trip's end.
    """
    pair_tiles = first_tiles + second_tiles
    zero, lowest = jnp.int32(0), (jnp.uint32(0),) * key_words

    def advance(at: _Cursor, end: Key) -> _Cursor:
        in_first = at.in_first == 1
        first_read, second_read = at.first_read + at.in_first, at.second_read + 1 - at.in_first
        first_end = _choose(in_first, end, at.first_end)
        second_end = _choose(in_first, at.second_end, end)
        remaining = total_tiles - at.pair_start
        first_left = first_read < jnp.minimum(first_tiles, remaining)
        second_left = second_read < jnp.minimum(second_tiles, remaining - first_tiles)
        take_first = first_left & (~second_left | network.greater(second_end, first_end))
        same_pair = _Cursor(
            at.pair_start,
            take_first.astype(jnp.int32),
            first_read,
            second_read,
            first_end,
            second_end,
        )
        next_pair = _Cursor(at.pair_start + pair_tiles, zero + 1, zero, zero, lowest, lowest)
        return _choose(first_left | second_left, same_pair, next_pair)

    def prefetch(turn: jax.Array, at: _Cursor) -> None:
        @pl.when(turn < total_tiles)
        def start_read() -> None:
            fetch(turn, at.source())

    def receive(
        turn: jax.Array, at: _Cursor, use_band: Callable[[Any, jax.Array], None]
    ) -> _Cursor:
        """After the last tile this gives stale keys, which are held but never emitted."""

        @pl.when(turn < total_tiles)
        def await_read() -> None:
            wait(turn)

        following = advance(at, largest(turn, at.source()))
        if not prefetch_late:
            prefetch(turn + 1, following)
        band = load(turn, at.source())
        each_band(config, lambda rows: use_band(rows, band(rows)))
        if prefetch_late:
            prefetch(turn + 1, following)
        return following

    def each_output_tile(index: jax.Array, carry: tuple[_Cursor, State]) -> tuple[_Cursor, State]:
        at, state = carry
        # The first tile of a pair swaps nothing, and so pushes out the last of the pair before.
        mid_pair = at.first_read + at.second_read > 0

        def split_band(rows: Any, new: jax.Array) -> None:
            old = held[:, :, rows]
            lower, held[:, :, rows] = network.exchange(old, new, order(old, new, 0) & mid_pair)
            if descends:
                lower = network.complement(lower, key_words, -descends(index))
            tile[:, :, rows] = network.band_stages(lower, order, top_first=True)

        following = receive(index + 1, at, split_band)
        rows_done = network.rows_downwards(lambda square: tile[:, square], tile, order)
        lanes_done = network.rows_downwards(network.transposed(rows_done), tile, order)
        return following, emit(index, lanes_done, state)

    def hold_band(rows: Any, keys: jax.Array) -> None:
        held[:, :, rows] = keys

    start = _Cursor(zero, jnp.minimum(first_tiles, 1), zero, zero, lowest, lowest)
    prefetch(zero, start)
    at = receive(zero, start, hold_band)
    _, state = lax.fori_loop(0, total_tiles, each_output_tile, (at, state))
    return state


def _choose(condition: jax.Array, if_true: State, if_false: State) -> State:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
