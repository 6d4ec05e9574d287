"""Sorting, deduplication and membership. All of them compare whole values, never hashes."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.ops import runs, state_keys
from cayley_pallas.ops.backends import choose_backend, padded_length
from cayley_pallas.ops.integers import Integers, is_traced, library, padded, read, read_states


def sort(values: Any, *, return_index: bool = False, engine: str = "auto") -> Any:
    """Sorts a one-dimensional array, ascending.

    Args:
        return_index: Return the sorted values and their indices, as from a stable `argsort`.
    """
    given = read(values, "values")
    if len(given.shape) != 1:
        raise InputError(f"values must have one dimension; got shape {given.shape}")
    backend, count = choose_backend(engine, given.words), given.shape[0]
    keys = _flipped(padded(given.words, padded_length(backend, given.words)), given)
    ordered = backend.sort(runs.numbered(keys) if return_index else keys, np.int32(count))
    ordered = given.fetched(ordered)[:, :count]
    result = given.like(_flipped(ordered[: len(keys)], given))
    return (result, ordered[-1].astype(np.int32)) if return_index else result


def unique(
    values: Any,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    size: int | None = None,
    engine: str = "auto",
) -> Any:
    """The distinct values of an array of any shape, ascending, as `numpy.unique` gives them.

    Args:
        return_index: Also return where each first occurs in the flattened array.
        return_inverse: Also return, in the shape of `values`, each one's place in the result.
        return_counts: Also return how often each occurs.
        size: The length of the result, which `jax.jit` needs. The result is cut short, or
            padded as by `jnp.unique`: with the least value and its index, and with counts of 0.
            The true number of distinct values is then returned too, last.
    """
    given, size = read(values, "values"), checks.count_or_none(size, "size")
    flat = given.words.reshape(len(given.words), -1)
    backend = choose_backend(engine, flat)
    keys = _flipped(padded(flat, padded_length(backend, flat)), given)
    wanted = runs.Wanted(True, bool(return_index), bool(return_inverse), bool(return_counts))
    found = runs.distinct(keys, np.int32(flat.shape[1]), wanted, backend)
    result = given.like(_flipped(_cut(found.keys, found, size, given), given))
    return _with_extras(result, found, wanted, size, given, given.shape)


def unique_states(
    states: Any,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    size: int | None = None,
    engine: str = "auto",
) -> Any:
    """The distinct states of a (count, ...) batch, as `numpy.unique(states, axis=0)` gives them.

    The options are those of `unique`. Under `jax.jit`, a narrow type such as int8 is quickest.
    """
    (given, rows), size = read_states(states), checks.count_or_none(size, "size")
    backend = choose_backend(engine, rows)
    layout = state_keys.layout_of(given, rows)
    keys = state_keys.pack(padded(rows, padded_length(backend, rows)), layout)
    wanted = runs.Wanted(True, bool(return_index), bool(return_inverse), bool(return_counts))
    count = np.int32(given.shape[0])
    if len(keys) <= runs.MAX_KEY_WORDS:
        found = runs.distinct(keys, count, wanted, backend)
        words = _cut(state_keys.unpack(found.keys, layout, len(rows)), found, size, given)
        words = words.swapaxes(1, 2)
    else:  # The sort cannot carry these states along, so they are gathered.
        found = runs.distinct(keys, count, wanted._replace(keys=False, indices=True), backend)
        indices = _cut(found.indices, found, size, given).astype(np.int32)
        source = padded(rows, max(1, given.shape[0]))
        words = library(source, indices).take(source, indices, axis=1, mode="clip")
    result = given.like(words.reshape(*words.shape[:2], *given.shape[1:]))
    return _with_extras(result, found, wanted, size, given, given.shape[:1])


def isin(values: Any, test_values: Any, *, engine: str = "auto") -> Any:
    """Whether each of `values` is among `test_values`, as `numpy.isin` gives it.

    Neither needs to be sorted or distinct, and their types may differ.
    """
    given, tests = read(values, "values"), read(test_values, "test_values")
    bits = max(
        8 * side.dtype.itemsize + (given.signed != tests.signed and not side.signed)
        for side in (given, tests)
    )
    limbs = -(-bits // 32)
    parts = [side.extended(limbs).reshape(limbs, -1) for side in (tests, given)]
    both = library(*parts).concatenate(parts, axis=1)
    backend, leaders, count = choose_backend(engine, both), parts[0].shape[1], both.shape[1]
    keys = padded(both, padded_length(backend, both))
    found = runs.among_first(keys, np.int32(count), np.int32(leaders), backend)
    return given.fetched(found)[leaders:count].reshape(given.shape)


def _flipped(words: Any, given: Integers) -> Any:
    """Inverts the sign bit, which makes signed values order as unsigned ones, or undoes that."""
    sign = np.array([given.signed << 31, 0][: len(words)], np.uint32)
    return words ^ sign[:, None]


def _cut(
    array: jax.Array, found: runs.Distinct, size: int | None, given: Integers, repeat: bool = True
) -> Any:
    """An array with an entry for each distinct key, at the length that was asked for."""
    if size is not None:
        return given.fetched(_at_size(array, found.size, size, repeat))
    if is_traced(found.size):
        raise InputError("under jax.jit the length of a result must be static: pass size=")
    return given.fetched(array)[..., : int(found.size)]


@partial(jax.jit, static_argnames=("size", "repeat"))
def _at_size(array: jax.Array, real: jax.Array, size: int, repeat: bool) -> jax.Array:
    """Pads with the first entry if `repeat`, and otherwise with zeros."""
    filler = jnp.where(repeat & (real > 0), array[..., :1], 0)
    growth = [(0, 0)] * (array.ndim - 1) + [(0, max(0, size - array.shape[-1]))]
    is_real = jnp.arange(size, dtype=np.int32) < real
    return jnp.where(is_real, jnp.pad(array, growth)[..., :size], filler)


def _with_extras(
    result: Any,
    found: runs.Distinct,
    wanted: runs.Wanted,
    size: int | None,
    given: Integers,
    shape: tuple[int, ...],
) -> Any:
    extras = []
    if wanted.indices:
        extras.append(_cut(found.indices, found, size, given))
    if wanted.inverse:
        extras.append(given.fetched(found.inverse)[: int(np.prod(shape))].reshape(shape))
    if wanted.counts:
        extras.append(_cut(found.counts, found, size, given, repeat=False))
    if size is not None:
        extras.append(given.fetched(found.size)[()])
    return (result, *(extra.astype(np.int32) for extra in extras)) if extras else result
