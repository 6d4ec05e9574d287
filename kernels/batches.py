"""Permutations, modular products and hashes of batches of unpacked states.

A batch is (limbs, count, entries) uint32: one limb, or the high and the low one. The count is a
whole number of tiles.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels.config import Config, Mix
from cayley_pallas.kernels.copies import Copy, Stretch
from cayley_pallas.kernels.fold import Operand, fold_planes
from cayley_pallas.kernels.hashing import hash_square
from cayley_pallas.kernels.launch import SMEM_BYTES, Ref, Scalar, launch
from cayley_pallas.kernels.matrix import high_half, reduced
from cayley_pallas.kernels.network import log2

MAX_TABLE_ENTRIES = SMEM_BYTES // 4 * 3 // 4  # int32 entries in three quarters of SMEM
_COPIES_IN_FLIGHT = 8
_MOST_IN_A_COPY = 1 << 24  # values, so that the bytes in flight can be counted in 31 bits


def _copy_planes(sources: Ref, planes: Ref, out: Ref, semaphore: Ref, *, parts: int) -> None:
    """A plane is `parts` entries of axis 1."""
    outputs = out.shape[1]
    ahead = min(_COPIES_IN_FLIGHT, outputs)

    def copy(output: Scalar) -> Copy:
        source = sources[output >> log2(parts)] * parts + (output & (parts - 1))
        return Copy(Stretch(planes, source), Stretch(out, output), semaphore)

    def each_plane(output: jax.Array, _: None) -> None:
        copy(output - ahead).wait()
        copy(output).start()

    for output in range(ahead):
        copy(output).start()
    lax.fori_loop(jnp.int32(ahead), jnp.int32(outputs), each_plane, None)
    for output in range(outputs - ahead, outputs):
        copy(output).wait()


@partial(jax.jit, static_argnames="config")
def permute_states(states: jax.Array, permutations: jax.Array, config: Config) -> jax.Array:
    """A batch and (generators, entries) int32 -> (limbs, generators, count, entries)."""
    limbs, count, entries = states.shape
    parts = 1 << ((count - 1) // _MOST_IN_A_COPY).bit_length()
    part = (count // parts // config.lanes, config.lanes)
    kernel = partial(_copy_planes, parts=parts)
    # With one plane for each entry, a permutation only copies planes, from HBM to HBM.
    planes = launch(
        lambda *refs: pl.run_scoped(partial(kernel, *refs), pltpu.SemaphoreType.DMA),
        name="permute_states",
        config=config,
        scalars=permutations.reshape(-1),
        arrays=[states.swapaxes(1, 2).reshape(limbs, entries * parts, *part)],
        out_shape=(limbs, permutations.size * parts, *part),
    )
    return planes.reshape(limbs, *permutations.shape, -1).swapaxes(2, 3)


def _as_batch(matrices: jax.Array) -> jax.Array:
    # Joining the two short axes while they are the last takes JAX 0.12 minutes to compile.
    return matrices.transpose(1, 2, 0).reshape(1, -1, len(matrices)).swapaxes(1, 2)


@partial(jax.jit, static_argnames=("wide", "config"))
def multiply_states(
    left: jax.Array, right: jax.Array, modulus: jax.Array, wide: bool, config: Config
) -> jax.Array:
    """(count, rows, inner) times (count, inner, columns) residues, pair by pair.

    Args:
        modulus: m; then for w = 1 and w = 2^32 in turn, w mod m and floor((w mod m) 2^32 / m).
        wide: Whether m is above 2^16, so that a product needs two words.
    """
    count, rows, inner = left.shape
    columns = right.shape[2]

    def add_product(
        table: Ref, _: jax.Array, total: jax.Array, a: jax.Array, b: jax.Array
    ) -> jax.Array:
        m, *weights = (table[i].astype(jnp.uint32) for i in range(5))

        def residue(word: jax.Array, weight: jax.Array, quotient: jax.Array) -> jax.Array:
            return reduced(weight * word - high_half(quotient, word) * m, m)  # Shoup's method

        if not wide:
            return residue(total + a * b, *weights[:2])
        product = reduced(residue(a * b, *weights[:2]) + residue(high_half(a, b), *weights[2:]), m)
        return reduced(total + product, m)

    planes = fold_planes(
        add_product,
        [
            Operand(_as_batch(left), lambda _, at, j: lax.div(at, columns) * inner + j),
            Operand(_as_batch(right), lambda _, at, j: j * columns + lax.rem(at, columns)),
        ],
        modulus.view(jnp.int32),
        name="multiply_states",
        outputs=rows * columns,
        terms=inner,
        words=1,
        config=config,
    )
    return planes.reshape(rows, columns, count).transpose(2, 0, 1)


@partial(jax.jit, static_argnames=("signed", "mix", "config"))
def hash_states(
    states: jax.Array, start: jax.Array, signed: bool, mix: Mix, config: Config
) -> jax.Array:
    """(2, count): from the two limbs of `start`, XORs in each entry as 64 bits, and mixes."""

    def absorb(table: Ref, term: jax.Array, total: jax.Array, entry: jax.Array) -> jax.Array:
        low = entry[-1]
        high = entry[0] if len(entry) == 2 else (low.astype(jnp.int32) >> 31) * int(signed)
        first = [jnp.where(term == 0, table[i], 0).astype(jnp.uint32) for i in range(2)]
        limbs = jnp.stack([high.astype(jnp.uint32) ^ first[0], low ^ first[1]])
        return hash_square(total ^ limbs, mix)

    planes = fold_planes(
        absorb,
        [Operand(states, lambda _table, _output, term: term)],
        start.view(jnp.int32),
        name="hash_states",
        outputs=1,
        terms=states.shape[2],
        words=2,
        config=config,
    )
    return planes[:, 0]
