"""Seeded 64-bit hashes of states, and a count of their collisions."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks, keys
from cayley_pallas.ops import runs, state_keys
from cayley_pallas.ops.backends import choose_backend, padded_length
from cayley_pallas.ops.integers import is_traced, library, padded, read, read_states

_CHUNK_ENTRIES = 1 << 26


def hash_states(
    states: Any, *, seed: int = 0, chunk_size: int | None = None, engine: str = "auto"
) -> Any:
    """One int64 for each state of a (count, ...) batch.

    A hash depends on the seed and the entries' values alone: not on their type, the engine or
    the chunks. States that differ in a single entry never collide. It is not cryptographic.

    Args:
        seed: Any integer of 64 bits, signed or not. Under `jax.jit` it is static.
        chunk_size: The most states to work on at once. The default is about 2^26 entries' worth.
    """
    given, rows = read_states(states)
    if not checks.is_integer(seed) or not -(2**63) <= seed < 2**64:
        raise InputError(f"seed must be a static integer of at most 64 bits; got {seed!r:.60}")
    _, count, entries = rows.shape
    chunk = checks.count_or_none(chunk_size, "chunk_size", least=1)
    chunk = chunk or max(1, _CHUNK_ENTRIES >> (entries - 1).bit_length())
    backend = choose_backend(engine, rows)
    start = keys.hash_words(np.array(divmod(int(seed) % 2**64, 2**32), np.uint32)[:, None])[:, 0]

    def hashed(part: Any) -> Any:
        hashes = backend.hash(padded(part, padded_length(backend, part)), start, given.signed)
        return given.fetched(hashes)[:, : part.shape[1]]

    def add_chunk(index: jax.Array, hashes: jax.Array) -> jax.Array:
        # Both slices move back to fit, so the last chunk overlaps the one before it.
        part = jax.lax.dynamic_slice_in_dim(rows, index * chunk, chunk, axis=1)
        return jax.lax.dynamic_update_slice_in_dim(hashes, hashed(part), index * chunk, axis=1)

    if count <= chunk:
        words = hashed(rows)
    elif is_traced(rows):
        chunks = np.int32(-(-count // chunk))
        words = jax.lax.fori_loop(np.int32(0), chunks, add_chunk, jnp.zeros((2, count), np.uint32))
    else:
        parts = [hashed(rows[:, first : first + chunk]) for first in range(0, count, chunk)]
        words = library(*parts).concatenate(parts, axis=1)
    return replace(given, dtype=np.dtype(np.int64)).like(words)


def count_collisions(states: Any, hashes: Any, *, engine: str = "auto") -> Any:
    """How many states a search would lose if it told the states of this batch apart by hash.

    That is the number of distinct states less the number of distinct hashes, so a state that
    is merely repeated is no collision. It is a Python int, or an int32 under `jax.jit`.

    Args:
        hashes: One integer for each state, from `hash_states` or from any other hash function.
    """
    (given, rows), hashed = read_states(states), read(hashes, "hashes")
    if hashed.shape != given.shape[:1]:
        raise InputError(
            f"hashes must have shape {given.shape[:1]}, one for each state; got {hashed.shape}"
        )
    backend, count = choose_backend(engine, rows), np.int32(given.shape[0])
    layout = state_keys.layout_of(given, rows)
    whole = state_keys.pack(padded(rows, padded_length(backend, rows)), layout)
    hash_keys = padded(hashed.words, padded_length(backend, hashed.words))
    by_state, by_hash = (
        runs.distinct(k, count, runs.Wanted(), backend) for k in (whole, hash_keys)
    )
    lost = by_state.size - by_hash.size
    return lost if is_traced(lost) else int(lost)
