"""Matrices times packed states, exactly, in 32-bit arithmetic alone.

A state is k rows of `columns` entries, row by row. The matrices and the modulus are
run-time data; only shapes and the width of an entry are compiled in.
"""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

_HALF = 0xFFFF
_INT64_LIMBS = 4
_WIDE_LIMBS = 9  # 144 bits hold any sum of fewer than 2^17 products of two int64.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ModularMatrices:
    """Generators modulo a number up to 2^31, on entries of `bits` bits with no gaps."""

    matrices: jax.Array  # (generators, k, k) uint32, reduced
    quotients: jax.Array  # (generators, k, k) uint32: floor(entry * 2^32 / modulo)
    modulo: jax.Array  # () uint32
    columns: int = field(metadata={"static": True})
    bits: int = field(metadata={"static": True})

    def apply(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (words, generators, n) neighbours."""
        generators, k, _ = self.matrices.shape
        words, n = states.shape
        old = _unpack(states, k * self.columns, self.bits).reshape(k, self.columns, n)
        sums_fit = k << (2 * self.bits) <= 2**32

        def add_column(total: jax.Array, term: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            entry, quotient, row = term
            entry, quotient = entry[:, None, :, None], quotient[:, None, :, None]
            row = row[None, :, None, :]
            if sums_fit:
                return total + entry * row, None
            # Shoup's multiplication: the estimated quotient is the true one or one less, so
            # what remains is below twice the modulus, and its low 32 bits are all of it.
            product = self._reduce_once(entry * row - high_word(quotient, row) * self.modulo)
            return self._reduce_once(total + product), None

        zero = jnp.zeros((k, self.columns, generators, n), jnp.uint32)
        new = jax.lax.scan(add_column, zero, (self.matrices.T, self.quotients.T, old))[0]
        if sums_fit:
            new %= self.modulo
        return _pack(new.reshape(-1, generators, n), words, self.bits)

    def _reduce_once(self, value: jax.Array) -> jax.Array:
        return jnp.where(value >= self.modulo, value - self.modulo, value)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class IntegerMatrices:
    """Generators over the integers, on entries of two words: two's complement, low word first."""

    limbs: jax.Array  # (generators, k, k, _WIDE_LIMBS) uint32: 16 bits each, sign-extended
    columns: int = field(metadata={"static": True})

    def apply(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (words, generators, n) neighbours, modulo 2^64."""
        new = self._wide_products(states)
        pairs = jnp.stack([new[0] | new[1] << 16, new[2] | new[3] << 16], axis=1)
        return pairs.reshape(len(states), *new.shape[2:])

    def overflows(self, states: jax.Array) -> jax.Array:
        """(words, n) packed states -> (n,) whether `apply` wraps around for any generator."""
        new = self._wide_products(states)
        return (new != _sign_extended(new[:_INT64_LIMBS])).any(axis=(0, 1, 2))

    def _wide_products(self, states: jax.Array) -> jax.Array:
        """(_WIDE_LIMBS, entries, generators, n): the exact results."""
        generators, k, _, _ = self.limbs.shape
        low, high = states[0::2], states[1::2]
        old = _sign_extended(jnp.stack([low & _HALF, low >> 16, high & _HALF, high >> 16]))
        old = old.reshape(_WIDE_LIMBS, k, self.columns, -1).swapaxes(0, 1)

        def add_column(total: jax.Array, term: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            entry, row = term
            # Long multiplication. No sum of 16-bit halves comes near 2^32.
            limbs, carry = [], jnp.zeros_like(total[0])
            for place in range(_WIDE_LIMBS):
                parts = entry[: place + 1, :, None, :, None] * row[place::-1, None, :, None, :]
                value = total[place] + carry + (parts & _HALF).sum(0, jnp.uint32)
                carry = (value >> 16) + (parts >> 16).sum(0, jnp.uint32)
                limbs.append(value & _HALF)
            return jnp.stack(limbs), None

        n = states.shape[1]
        zero = jnp.zeros((_WIDE_LIMBS, k, self.columns, generators, n), jnp.uint32)
        new = jax.lax.scan(add_column, zero, (self.limbs.transpose(2, 3, 1, 0), old))[0]
        return new.reshape(_WIDE_LIMBS, -1, generators, n)


def matrix_moves(
    matrices: np.ndarray, columns: int, modulo: int, bits: int
) -> ModularMatrices | IntegerMatrices:
    """The tables for (generators, k, k) reduced int64 matrices. A zero matrix serves as padding."""
    if modulo:
        tables = (matrices, (matrices << 32) // modulo, np.array(modulo))
        entries, quotients, modulus = (jnp.asarray(table.astype(np.uint32)) for table in tables)
        return ModularMatrices(entries, quotients, modulus, columns, bits)
    limbs = matrices[..., None] >> np.minimum(16 * np.arange(_WIDE_LIMBS), 63) & _HALF
    return IntegerMatrices(jnp.asarray(limbs.astype(np.uint32)), columns)


def high_word(a: jax.Array, b: jax.Array) -> jax.Array:
    """The top 32 bits of a 64-bit product."""
    a_low, a_high, b_low, b_high = a & _HALF, a >> 16, b & _HALF, b >> 16
    first = a_high * b_low + (a_low * b_low >> 16)
    second = a_low * b_high + (first & _HALF)
    return a_high * b_high + (first >> 16) + (second >> 16)


def _sign_extended(limbs: jax.Array) -> jax.Array:
    sign = (limbs[-1] >> 15) * _HALF
    return jnp.concatenate([limbs, jnp.stack([sign] * (_WIDE_LIMBS - len(limbs)))])


def _unpack(words: jax.Array, count: int, bits: int) -> jax.Array:
    entries = []
    for index in range(count):
        word, shift = divmod(index * bits, 32)
        entry = words[word] >> shift
        if shift + bits > 32:
            entry |= words[word + 1] << (32 - shift)
        entries.append(entry & ((1 << bits) - 1))
    return jnp.stack(entries)


def _pack(entries: jax.Array, count: int, bits: int) -> jax.Array:
    words = [jnp.zeros_like(entries[0])] * count
    for index, entry in enumerate(entries):
        word, shift = divmod(index * bits, 32)
        words[word] |= entry << shift
        if shift + bits > 32:
            words[word + 1] |= entry >> (32 - shift)
    return jnp.stack(words)
