"""Butterfly networks over one tile: the wiring that sorting, merging and compaction share.

Stage b pairs the keys whose positions differ in bit b, and may swap them. That is cheap only
between whole registers, so the other bits are first brought there: a sublane bit by a
strided load, and a lane bit by transposing the square. A position is, from the top:

    square | register, sublane (the row) | lane
"""

from collections.abc import Callable, Iterable, Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels.config import SUBLANES
from cayley_pallas.kernels.launch import Ref, Scalar
from cayley_pallas.kernels.squares import map_squares

ShouldSwap = Callable[[jax.Array, jax.Array, int], jax.Array]
"""(words, ...) lower keys, their upper partners, and the stage's bit -> (...) bool."""

SquareSource = Callable[[Scalar], jax.Array]
"""The index of a square -> its (words, lanes, lanes) keys. Passes are joined through these."""


def log2(n: int) -> int:
    return n.bit_length() - 1


def sublane_bits(lanes: int) -> range:
    """The low bits of a row: 3 on a chip, and fewer in squares of under 8 x 8 rows."""
    return range(min(log2(SUBLANES), log2(lanes) // 2))


def register_bits(lanes: int) -> range:
    return range(len(sublane_bits(lanes)), log2(lanes))


def greater(x: Sequence[jax.Array], y: Sequence[jax.Array]) -> jax.Array:
    """Whether the words `x` come after the words `y`."""
    # Picking the first word that differs takes one operation less than combining masks.
    x_word, y_word = x[-1], y[-1]
    for x_high, y_high in zip(x[-2::-1], y[-2::-1], strict=True):
        tie = lax.eq(x_high, y_high)
        x_word, y_word = lax.select(tie, x_word, x_high), lax.select(tie, y_word, y_high)
    return lax.gt(x_word, y_word)


def out_of_order(words: Sequence[int]) -> ShouldSwap:
    """The swap that sorts by these words, most significant first."""

    def should_swap(lower: jax.Array, upper: jax.Array, bit: int) -> jax.Array:
        x, y = ([lax.index_in_dim(k, w, keepdims=False) for w in words] for k in (lower, upper))
        return greater(x, y)

    return should_swap


def exchange(lower: jax.Array, upper: jax.Array, swap: jax.Array) -> tuple[jax.Array, jax.Array]:
    swap = lax.broadcast(swap, lower.shape[:1])
    return lax.select(swap, upper, lower), lax.select(swap, lower, upper)


def stages(
    keys: jax.Array, should_swap: ShouldSwap, bits: Iterable[int], at_row_bit: int = 0
) -> jax.Array:
    """One stage for each of `bits` in turn. Bit b is now bit `at_row_bit + b` of the row."""
    words, *_, lanes = shape = keys.shape
    for bit in bits:
        distance = 1 << (at_row_bit + bit)
        pairs = keys.reshape(words, -1, 2 * distance, lanes)
        lower, upper = lax.split(pairs, (distance, distance), axis=2)
        keys = lax.concatenate(exchange(lower, upper, should_swap(lower, upper, bit)), 2)
    return lax.reshape(keys, shape)


def band_stages(band: jax.Array, should_swap: ShouldSwap, *, top_first: bool) -> jax.Array:
    """The stages between squares, on a (words, squares, rows, lanes) band."""
    _, squares, rows, lanes = band.shape
    lowest = 2 * log2(lanes)
    bits = range(lowest, lowest + log2(squares))
    return stages(band, should_swap, bits[::-1] if top_first else bits, log2(rows) - lowest)


def _load_swapped(tile: Ref, square: Scalar) -> jax.Array:
    """A square, with the sublane bits of its rows swapped with as many bits above them."""
    lanes = tile.shape[-1]
    side = 1 << len(sublane_bits(lanes))
    firsts = [group + row for group in range(0, lanes, side * side) for row in range(side)]
    # A slice, not an index, picks the square: the interpreter would turn that into a gather.
    rows = [tile[:, pl.ds(square, 1), pl.ds(first, side, side)] for first in firsts]
    return lax.squeeze(lax.concatenate(rows, 2), [1])


def sublane_pass(tile: Ref, should_swap: ShouldSwap, bits: range, lowest: int = 0) -> SquareSource:
    """Runs the stages for the sublane bits, where row bit 0 is position bit `lowest`.

    It leaves the rows of `tile` out of order, so read the result through the returned source.
    """
    position_bits = [lowest + bit for bit in bits]
    at_row_bit = len(bits) - lowest
    map_squares(
        lambda s: stages(_load_swapped(tile, s), should_swap, position_bits, at_row_bit), tile
    )
    return lambda square: _load_swapped(tile, square)


def transposed(source: SquareSource) -> SquareSource:
    return lambda square: source(square).swapaxes(1, 2)


def rows_downwards(source: SquareSource, tile: Ref, order: ShouldSwap) -> SquareSource:
    """The stages for every row bit, top bit first, with `tile` as scratch.

    Once for the rows and once more transposed, it sorts bitonic squares.
    """
    lanes = tile.shape[-1]
    map_squares(lambda square: stages(source(square), order, register_bits(lanes)[::-1]), tile)
    return sublane_pass(tile, order, sublane_bits(lanes)[::-1])


def rows_upwards(tile: Ref, should_swap: ShouldSwap, lowest: int) -> SquareSource:
    """The stages for every row bit, bit 0 first, where row bit 0 is position bit `lowest`."""
    lanes = tile.shape[-1]
    source = sublane_pass(tile, should_swap, sublane_bits(lanes), lowest)
    bits = [lowest + bit for bit in register_bits(lanes)]
    return lambda square: stages(source(square), should_swap, bits, -lowest)


def complement(keys: jax.Array, words: int, mask: jax.Array) -> jax.Array:
    """XORs the first `words` words with an int32 mask of 0 or -1, which reverses their order."""
    head = keys[:words] ^ jnp.broadcast_to(mask, keys.shape[1:]).astype(jnp.uint32)[None]
    return head if words == len(keys) else jnp.concatenate([head, keys[words:]])


def reversed_square(square: jax.Array) -> jax.Array:
    """The keys of a square, last first. The chip can gather only within one register."""
    words, _, lanes = shape = square.shape
    side = 1 << len(sublane_bits(lanes))
    registers = lax.concatenate(jnp.split(square, lanes // side, axis=1)[::-1], 1)
    registers = registers.reshape(words * lanes // side, side, lanes)
    for axis in (1, 2):
        last = registers.shape[axis] - 1
        backwards = last - lax.broadcasted_iota(jnp.int32, registers.shape, axis)
        registers = jnp.take_along_axis(registers, backwards, axis, mode="promise_in_bounds")
    return registers.reshape(shape)
