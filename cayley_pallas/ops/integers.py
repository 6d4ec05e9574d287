"""Arrays of any integer type as 32-bit words, which is all that a TPU has, and back again."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks

Form = Literal["numpy", "jax", "limbs"]
MAX_COUNT = 2**30  # An index and a flag share one word.


class Limbs(NamedTuple):
    """64-bit integers as `high * 2**32 + low`, which passes through `jax.jit` with x64 off."""

    high: Any  # int32, or uint32 for unsigned integers
    low: Any  # uint32, of the same shape


def to_limbs(values: Any) -> Limbs:
    """Splits integers. Call it outside `jax.jit`, which would cut them to 32 bits on entry."""
    given = read(values, "values")
    dtype = np.dtype(np.uint64 if given.dtype == np.uint64 else np.int64)
    return replace(given, dtype=dtype, form="limbs").like(given.extended(2))


def from_limbs(limbs: Limbs) -> np.ndarray:
    """Joins limbs into a NumPy array of int64, or of uint64 if the high limb is unsigned."""
    given = read(limbs, "limbs")
    if is_traced(given.words):
        raise InputError("from_limbs gives a NumPy array, so call it outside jax.jit")
    return replace(given, form="numpy").like(given.words)


def is_traced(array: Any) -> bool:
    return isinstance(array, jax.core.Tracer)


def library(*arrays: Any) -> Any:
    """NumPy if it can serve, since JAX would compile every operation for every new shape."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def padded(words: Any, capacity: int) -> Any:
    """Extends axis 1 with zeros."""
    growth = [(0, 0)] * words.ndim
    growth[1] = (0, capacity - words.shape[1])
    return library(words).pad(words, growth) if growth[1][1] else words


@dataclass(frozen=True, eq=False)
class Integers:
    """An argument, and how to give a result back in kind."""

    words: Any  # (limbs, *shape) uint32, high limb first. Narrow types are extended to one limb.
    dtype: np.dtype
    form: Form

    @property
    def shape(self) -> tuple[int, ...]:
        return self.words.shape[1:]

    @property
    def signed(self) -> bool:
        return self.dtype.kind == "i"

    def extended(self, limbs: int) -> Any:
        """The same values in this many limbs."""
        top = (self.words[:1] >> 31) * np.uint32(0xFFFFFFFF * self.signed)
        return library(top).concatenate([top] * (limbs - len(self.words)) + [self.words])

    def fetched(self, result: Any) -> Any:
        """Brings a result to the host if it is to be a NumPy array. Slice it after this."""
        return np.array(result) if self.form == "numpy" and not is_traced(result) else result

    def like(self, words: Any) -> Any:
        """(limbs, ...) words as an array of this type and form."""
        on_host = self.form == "numpy" and not is_traced(words)
        if self.dtype.itemsize < 8:
            words = np.asarray(words) if on_host else jnp.asarray(words)
            return words[0].astype(self.dtype)
        has_64_bits = jax.config.values["jax_enable_x64"]
        if self.form == "limbs" or (is_traced(words) and not has_64_bits):
            return Limbs(words[0].astype(np.int32 if self.signed else np.uint32), words[1])
        words = np.asarray(words) if on_host or not has_64_bits else jnp.asarray(words)
        high, low = words.astype(np.uint64)
        return (high << 32 | low).astype(self.dtype)


def read(value: Any, name: str) -> Integers:
    if isinstance(value, Limbs):
        return _read_limbs(value, name)
    form: Form = "jax" if isinstance(value, jax.Array) else "numpy"
    if form == "numpy":
        is_array = hasattr(value, "__array__")
        value = np.asarray(value) if is_array else checks.integer_array(value, name)
    if value.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers of at most 64 bits; got {value.dtype}")
    dtype = np.dtype(value.dtype.name)
    if form == "jax" and dtype.itemsize == 8 and not jax.config.values["jax_enable_x64"]:
        value = np.asarray(value)  # It was made with x64 on, and JAX would now cut it short.
    limbs = [value >> 32, value] if dtype.itemsize == 8 else [value]
    return Integers(library(value).stack([x.astype(np.uint32) for x in limbs]), dtype, form)


def _read_limbs(limbs: Limbs, name: str) -> Integers:
    high, low = read(limbs.high, f"{name}.high"), read(limbs.low, f"{name}.low")
    if high.dtype.itemsize != 4 or low.dtype != np.uint32 or high.shape != low.shape:
        raise InputError(
            f"the limbs of {name} must be int32 or uint32, and uint32, of one shape; "
            f"got {high.dtype} {high.shape} and {low.dtype} {low.shape}"
        )
    words = library(high.words, low.words).concatenate([high.words, low.words])
    return Integers(words, np.dtype(np.int64 if high.signed else np.uint64), "limbs")


def read_states(value: Any) -> tuple[Integers, Any]:
    """A batch with one state along axis 0, and its words as (limbs, count, entries)."""
    states = read(value, "states")
    if len(states.shape) < 2 or 0 in states.shape[1:]:
        raise InputError(
            f"states must be a batch of shape (count, ...), of at least one entry each; "
            f"got shape {states.shape}"
        )
    entries = int(np.prod(states.shape[1:]))
    return states, states.words.reshape(*states.words.shape[:2], entries)
