"""Puts key sets on a JAX device in the shape that a compiled step expects."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.engines.interface import KeySet, copy_cache
from cayley_pallas.runtime.host_memory import free_host_bytes, physical_bytes
from cayley_pallas.runtime.jax_start import noting_start_errors

# Up to here, padding on the host is quicker than compiling a copy for the device.
_PAD_ON_HOST_KEYS = 1 << 22
_MEMORY_STEPS = 16
_LEAST_TAKEN = 1 << 11


def power_of_two_from(count: int) -> int:
    """The least power of two that is at least `count`. Few sizes mean few compilations."""
    return 1 << max(count - 1, 0).bit_length()


def default_device() -> Any:
    device = jax.config.values["jax_default_device"]
    with noting_start_errors():
        return jax.local_devices(backend=device)[0] if isinstance(device, str | None) else device


def memory_bytes(device: Any) -> int:
    """The memory that is free on a device, in coarse steps, since each size is a compilation."""
    statistics = device.memory_stats() or {}
    if limit := statistics.get("bytes_limit"):
        free = limit - statistics.get("bytes_in_use", 0)
    else:
        limit, free = physical_bytes(), free_host_bytes()
    # A few small arrays do not cost a whole step: every plan leaves room for those.
    steps = min(int(_MEMORY_STEPS * free / limit + 0.25), _MEMORY_STEPS)
    return limit * steps // _MEMORY_STEPS if steps > 1 else max(1, free)


def places_in(shape: tuple[int, ...], positions: np.ndarray) -> np.ndarray:
    """(2, n) int32: the row and lane of each position in a plane, padded to one of a few sizes."""
    size = _LEAST_TAKEN
    while size < len(positions):
        size *= 8
    return np.array(np.divmod(np.pad(positions, (0, size - len(positions))), shape[-1]), np.int32)


@jax.jit
def gather_keys(planes: jax.Array, places: jax.Array) -> jax.Array:
    """(words, n): the keys at what `places_in` gave."""
    # With all words in one gather of columns, XLA would first copy the whole array on a TPU.
    rows = planes.reshape(-1, planes.shape[-1])
    firsts = np.arange(0, len(rows), len(rows) // len(planes), dtype=np.int32)
    return rows[firsts[:, None] + places[:1], places[1:]]


def take_on_device(planes: jax.Array, positions: np.ndarray) -> np.ndarray:
    return np.asarray(gather_keys(planes, places_in(planes.shape, positions)))[:, : len(positions)]


@partial(jax.jit, static_argnames="shape")
def _resized(planes: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    if planes.shape[2:] != shape[2:]:
        flat = planes.reshape(len(planes), -1)
        return _resized(flat, (len(planes), math.prod(shape[1:]))).reshape(shape)
    growth = [(0, new - old, 0) for old, new in zip(planes.shape, shape, strict=True)]
    return jax.lax.pad(planes, jnp.uint32(0), growth)


def _uploaded(keys: KeySet, shape: tuple[int, ...]) -> jax.Array:
    capacity = math.prod(shape[1:])
    sent = min(capacity, max(_PAD_ON_HOST_KEYS, 1 << keys.count.bit_length()))
    padded = np.zeros((shape[0], sent), np.uint32)
    padded[:, : keys.count] = keys.to_numpy()
    planes = jax.device_put(padded.reshape(shape[0], -1, *shape[2:]))
    return planes if planes.shape == shape else _resized(planes, shape)


class Placer:
    """Remembers each set's latest copy, since a layer serves several steps."""

    def __init__(self) -> None:
        self._copies = copy_cache()

    def place(self, keys: KeySet, shape: tuple[int, ...]) -> jax.Array:
        """`keys` in a device array of `shape`, which must have room for them."""
        on_device = isinstance(keys.planes, jax.Array)
        if on_device and keys.planes.shape == shape:
            return keys.planes
        if (copy := self._copies.get(keys)) is None or copy.shape != shape:
            # On the CPU backend the keys are on the host already, and NumPy compiles nothing.
            stays = on_device and default_device().platform != "cpu"
            copy = _resized(keys.planes, shape) if stays else _uploaded(keys, shape)
            self._copies[keys] = copy
        return copy
