"""Key sets that are split by hash over devices, and moving them to and from the hosts.

Device i of n owns the keys whose first word is in the i-th of n equal ranges, so the shards,
one after another, are the set in its usual order.

With several hosts, every process must make the same calls in the same order.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cayley_pallas.engines.interface import KeySet, copy_cache, key_set
from cayley_pallas.errors import InputError
from cayley_pallas.keysets.on_device import Placer, gather_keys, places_in, power_of_two_from
from cayley_pallas.runtime.jax_devices import Devices, local, spans_hosts

AXIS = "shards"
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()
_BROADCAST_KEYS = 1 << 21


def lowest_hashes(shards: int) -> tuple[int, ...]:
    """The lowest first word that each shard owns."""
    return tuple(-(-(shard << 32) // shards) for shard in range(shards))


@cache
def mesh_of(devices: Devices) -> Mesh:
    return Mesh(np.array(devices), (AXIS,))


@dataclass(frozen=True, eq=False)
class Shards:
    devices: Devices
    array: Any  # (devices * words, ...): each device has the planes of a `KeySet`
    counts: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one shard."""
        return (self.array.shape[0] // len(self.devices), *self.array.shape[1:])

    @property
    def fullest(self) -> int:
        return max(self.counts)

    def on_this_host(self) -> dict[Any, KeySet]:
        counts = dict(zip(self.devices, self.counts, strict=True))
        return {s.device: KeySet(s.data, counts[s.device]) for s in self.array.addressable_shards}

    def take(self, positions: np.ndarray) -> np.ndarray:
        """The (words, n) keys at these positions of the whole set."""
        ends = np.cumsum(self.counts, dtype=np.int64)
        owners = ends.searchsorted(positions, "right")
        places = places_in(self.shape, positions - (ends - self.counts)[owners])
        owners = np.pad(owners.astype(np.int32), (0, places.shape[1] - len(owners)))
        return np.asarray(_taken(self.array, owners, places, self.devices))[:, : len(positions)]

    def trimmed(self) -> "Shards":
        """The same keys without most of their padding. A host does this by itself."""
        words, capacity, *slab = self.shape
        rows = power_of_two_from(-(-self.fullest // math.prod(slab)))
        if rows >= capacity:
            return self
        parts = [shard.data[:, :rows] for shard in self.array.addressable_shards]
        shape = (len(self.devices) * words, rows, *slab)
        array = jax.make_array_from_single_device_arrays(shape, self.array.sharding, parts)
        return Shards(self.devices, array, self.counts)


class ShardedKeySet(KeySet):
    """Its `planes` are `Shards`, until it moves. Another engine reads it through the host."""

    def parts(self) -> Iterator[np.ndarray]:
        """The keys in order, as (words, n) arrays on the host, of at most a shard each."""
        shards: Shards = self.planes
        if not spans_hosts(shards.devices):
            here = shards.on_this_host()
            yield from (here[device].to_numpy() for device in shards.devices if here[device].count)
            return
        words, capacity, *slab = shards.shape
        slab_keys = math.prod(slab)
        rows = min(capacity, max(1, _BROADCAST_KEYS // slab_keys))
        for shard, count in enumerate(shards.counts):
            for done in range(0, count, rows * slab_keys):
                row = min(done // slab_keys, capacity - rows)
                block = _broadcast(shards.array, *map(np.int32, (shard, row)), rows, shards.devices)
                first = row * slab_keys
                yield np.asarray(block).reshape(words, -1)[:, done - first : count - first]

    def to_numpy(self) -> np.ndarray:
        if not isinstance(self.planes, Shards):
            return super().to_numpy()
        keys, done = np.empty((self.planes.shape[0], self.count), np.uint32), 0
        for part in self.parts():
            keys[:, done : done + part.shape[1]] = part
            done += part.shape[1]
        return keys


def on_each_device(function: Callable[..., Any], devices: Devices, ins: Any, outs: Any) -> Any:
    return jax.shard_map(
        function, mesh=mesh_of(devices), in_specs=ins, out_specs=outs, check_vma=False
    )


@partial(jax.jit, static_argnames=("rows", "devices"))
def _broadcast(array: jax.Array, shard: Any, row: Any, rows: int, devices: Devices) -> jax.Array:
    def from_one(planes: jax.Array, shard: jax.Array, row: jax.Array) -> jax.Array:
        block = lax.dynamic_slice_in_dim(planes, row, rows, 1)
        return lax.psum(jnp.where(lax.axis_index(AXIS) == shard, block, np.uint32(0)), AXIS)

    return on_each_device(from_one, devices, (SPLIT, WHOLE, WHOLE), WHOLE)(array, shard, row)


@partial(jax.jit, static_argnames="devices")
def _taken(array: jax.Array, owners: Any, places: Any, devices: Devices) -> jax.Array:
    def own_part(planes: jax.Array, owners: jax.Array, places: jax.Array) -> jax.Array:
        mine = (lax.axis_index(AXIS) == owners)[None]
        return lax.psum(jnp.where(mine, gather_keys(planes, places), np.uint32(0)), AXIS)

    return on_each_device(own_part, devices, (SPLIT, WHOLE, WHOLE), WHOLE)(array, owners, places)


def replicated(tree: Any, devices: Devices) -> Any:
    """A copy on every device of arrays that every host has."""
    sharding = NamedSharding(mesh_of(devices), WHOLE)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(np.shape(x), sharding, np.asarray(x).__getitem__),
        tree,
    )


@partial(jax.jit, static_argnames="devices")
def _gathered(array: jax.Array, devices: Devices) -> jax.Array:
    return on_each_device(lambda x: lax.all_gather(x, AXIS), devices, SPLIT, WHOLE)(array)


def _from_every_host(devices: Devices, value: int) -> set[int]:
    if not spans_hosts(devices):
        return {value}
    limbs = np.array([value], "<i8").view("<u4")
    sharding = NamedSharding(mesh_of(devices), SPLIT)
    array = jax.make_array_from_callback((2 * len(devices),), sharding, lambda _: limbs)
    return set(np.asarray(_gathered(array, devices)).ravel().view("<i8").tolist())


def least_of_hosts(devices: Devices, value: int) -> int:
    """The smallest of the values that the hosts of these devices pass."""
    return min(_from_every_host(devices, value))


def check_hosts_agree(devices: Devices, arrays: Sequence[np.ndarray], what: str) -> None:
    """Hosts that search different things would give a wrong count, or wait for ever."""
    if not spans_hosts(devices):
        return
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    if len(_from_every_host(devices, checksum)) > 1:
        raise InputError(f"the hosts have different {what}; every process must make the same call")


class Splitter:
    """Puts key sets on the devices, and remembers them, since a layer serves several steps."""

    def __init__(self, devices: Devices) -> None:
        self.devices = devices
        self._split: WeakKeyDictionary[KeySet, Shards] = copy_cache()
        self._resized: WeakKeyDictionary[Shards, jax.Array] = WeakKeyDictionary()

    def split(self, keys: KeySet) -> Shards:
        """The set's shards. Those of a foreign set stay on the host until they are placed."""
        if isinstance(keys.planes, Shards) and keys.planes.devices == self.devices:
            return keys.planes
        if keys not in self._split:
            planes = keys.to_numpy()
            check_hosts_agree(self.devices, list(planes), "layers")
            bounds = np.array(lowest_hashes(len(self.devices)), np.uint32)
            starts = np.searchsorted(planes[0], bounds)
            counts = np.diff(starts, append=keys.count)
            self._split[keys] = Shards(self.devices, planes, tuple(counts.tolist()))
        return self._split[keys]

    def place(self, shards: Shards, shape: tuple[int, ...]) -> jax.Array:
        """The shards in an array of which each device has `shape`."""
        whole = (len(self.devices) * shape[0], *shape[1:])
        on_host = isinstance(shards.array, np.ndarray)
        if not on_host and shards.array.shape == whole:
            return shards.array
        if (copy := self._resized.get(shards)) is not None and copy.shape == whole:
            return copy
        if on_host:
            parts = np.split(shards.array, np.cumsum(shards.counts[:-1], dtype=np.int64), axis=1)
            sets = dict(zip(self.devices, map(key_set, parts), strict=True))
        else:
            sets = shards.on_this_host()
        placed = []
        for device in local(self.devices):
            with jax.default_device(device):
                placed.append(jax.device_put(Placer().place(sets[device], shape), device))
        sharding = NamedSharding(mesh_of(self.devices), SPLIT)
        copy = jax.make_array_from_single_device_arrays(whole, sharding, placed)
        self._resized[shards] = copy
        return copy
