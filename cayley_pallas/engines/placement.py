"""Engines on the devices that a user chose."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import jax
import numpy as np

from cayley_pallas.engines.by_count import ByCountEngine
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.interface import Engine, KeySet
from cayley_pallas.engines.pallas.engine import PallasEngine, device_ladder, ladder_within
from cayley_pallas.engines.pallas.many_chips import PallasShardCalls
from cayley_pallas.engines.pieces import ShardedEngine
from cayley_pallas.engines.xla.many_devices import XlaShardCalls
from cayley_pallas.engines.xla.one_device import XlaEngine
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.kernels.config import MAX_WORDS
from cayley_pallas.keysets import on_device as device_keys
from cayley_pallas.keysets.shards import Splitter, check_hosts_agree, least_of_hosts
from cayley_pallas.runtime.jax_devices import Devices, describe, local
from cayley_pallas.runtime.jax_runtime import prepare_jax


def engine_on(
    name: str,
    action: Action,
    devices: Devices,
    memory_bytes: int | None = None,
) -> Engine:
    """`create_engine` for devices that `select_devices` gave, using `memory_bytes` of each."""
    if name == "auto":
        on_devices = partial(engine_on, action=action, devices=devices, memory_bytes=memory_bytes)
        return ByCountEngine(
            action, devices, on_devices, CpuEngine(action, memory_bytes=memory_bytes)
        )
    if name == "cpu":
        raise InputError(
            f'engine="cpu" runs on the cores of this host, not on {describe(devices)}; '
            "leave out devices, or choose another engine"
        )
    prepare_jax()
    if len(devices) == 1:
        return _OnOneDevice(name, action, devices[0], memory_bytes)
    check_hosts_agree(devices, [np.asarray(field) for field in astuple(action)], "generators")
    memory = least_of_hosts(devices, min(device_memory(devices), memory_bytes or 1 << 62))
    splitter = Splitter(devices)
    if name == "xla":
        return ShardedEngine(XlaShardCalls(action, splitter, memory), splitter)
    words = min(action.words, MAX_WORDS)  # The calls refuse more, with the reason.
    ladder = ladder_within(memory, words, local(devices)[0])
    return ShardedEngine(PallasShardCalls(action, splitter, ladder), splitter)


def device_memory(devices: Devices) -> int:
    """What each of this host's devices can have. CPU devices share the host's memory."""
    here = local(devices)
    sharing = len(here) if here[0].platform == "cpu" else 1
    return min(map(device_keys.memory_bytes, here)) // sharing


class _OnOneDevice:
    def __init__(self, name: str, action: Action, device: Any, memory_bytes: int | None) -> None:
        self._device = device
        with jax.default_device(device):
            self._engine: Engine = (
                XlaEngine(action, most_bytes=memory_bytes)
                if name == "xla"
                else PallasEngine(action, device_ladder(min(action.words, MAX_WORDS), memory_bytes))
            )

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        with jax.default_device(self._device):
            return self._engine.step(frontier, seen)

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        with jax.default_device(self._device):
            return self._engine.union(first, second)
