"""Engines on the devices that a user chose."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import jax
import numpy as np

from cayley_pallas.engines import device_keys
from cayley_pallas.engines.auto import Choice
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.devices import Devices, local
from cayley_pallas.engines.interface import Engine, KeySet
from cayley_pallas.engines.jax_runtime import prepare_jax
from cayley_pallas.engines.pallas_plan import Rung, chip_ladder, interpreted_ladder
from cayley_pallas.engines.registry import create_engine
from cayley_pallas.engines.sharded import ShardedEngine
from cayley_pallas.engines.sharded_pallas import PallasShardCalls
from cayley_pallas.engines.sharded_plan import sharded_ladder
from cayley_pallas.engines.sharded_xla import XlaShardCalls
from cayley_pallas.engines.shards import Splitter, check_hosts_agree, least_of_hosts
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.kernels.blocks import chip_name
from cayley_pallas.kernels.config import MAX_WORDS

# A step that handles fewer keys takes the CPU some milliseconds, and needs no compiling there.
SMALL_STEP_KEYS = 1 << 20


def preferred_engine(devices: Devices) -> str:
    """The engine that "auto" gives the large layers to."""
    if devices[0].platform == "cpu" and len(devices) == 1:
        return "cpu"
    return "pallas" if chip_name(devices[0].device_kind) else "xla"


def engine_on(
    name: str,
    action: Action,
    devices: Devices,
    search_from: KeySet | None = None,
    memory_bytes: int | None = None,
) -> Engine:
    """`create_engine` for devices that `select_devices` gave, using `memory_bytes` of each."""
    if name == "auto":
        on_devices = partial(engine_on, action=action, devices=devices, memory_bytes=memory_bytes)
        return ByCountEngine(
            action, devices, on_devices, CpuEngine(action, memory_bytes=memory_bytes)
        )
    if name == "cpu":
        if preferred_engine(devices) != "cpu":
            raise InputError(
                f'engine="cpu" runs on the cores of this host, not on {describe(devices)}; '
                "leave out devices, or choose another engine"
            )
        return create_engine(name, action, search_from)
    if len(devices) == 1 and memory_bytes is None:
        return _OnOneDevice(name, action, devices[0])
    prepare_jax()
    check_hosts_agree(devices, [np.asarray(field) for field in astuple(action)], "generators")
    memory = least_of_hosts(devices, min(device_memory(devices), memory_bytes or 1 << 62))
    splitter = Splitter(devices)
    if name == "xla":
        return ShardedEngine(XlaShardCalls(action, splitter, memory), splitter)
    ladder = _ladder(devices, min(action.words, MAX_WORDS), memory)  # The calls refuse more.
    return ShardedEngine(PallasShardCalls(action, splitter, ladder), splitter)


def describe(devices: Devices) -> str:
    return f"{len(devices)} {devices[0].platform.upper()} device{'s' * (len(devices) != 1)}"


def device_memory(devices: Devices) -> int:
    """What each of this host's devices can have. CPU devices share the host's memory."""
    here = local(devices)
    sharing = len(here) if here[0].platform == "cpu" else 1
    return min(map(device_keys.memory_bytes, here)) // sharing


def _ladder(devices: Devices, words: int, memory: int) -> list[Rung]:
    if devices[0].platform != "tpu":
        return sharded_ladder(interpreted_ladder(words, memory), len(devices))
    if (chip := chip_name(kind := devices[0].device_kind)) is None:
        raise InputError(f'the pallas engine does not run on a {kind}; use engine="xla"')
    return sharded_ladder(chip_ladder(chip, words, memory), len(devices))


class _OnOneDevice:
    def __init__(self, name: str, action: Action, device: Any) -> None:
        self._device = device
        with jax.default_device(device):
            self._engine = create_engine(name, action)

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        with jax.default_device(self._device):
            return self._engine.step(frontier, seen)

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        with jax.default_device(self._device):
            return self._engine.union(first, second)


class ByCountEngine:
    """The "auto" of chosen devices. It goes by counts, because timings differ between hosts."""

    def __init__(
        self, action: Action, devices: Devices, on_devices: Callable[[str], Engine], cpu: Engine
    ) -> None:
        self._generators = action.generators
        self._devices = devices
        self._on_devices = on_devices
        self._small = Choice("cpu", "the step is too small to send to the devices", cpu)
        self._large: Choice | None = None
        if preferred_engine(devices) == "cpu":
            self._small = self._large = Choice("cpu", "the CPU was asked for", cpu)
        self.choice = self._small

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        keys = frontier.count * self._generators + sum(old.count for old in seen)
        return self._choose(keys).step(frontier, seen)

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        return self._choose(first.count + second.count).union(first, second)

    def _choose(self, keys: int) -> Engine:
        if keys < SMALL_STEP_KEYS:
            self.choice = self._small
        elif self._large:
            self.choice = self._large
        else:
            name, reason = preferred_engine(self._devices), f"on {describe(self._devices)}"
            try:
                self._start(name, f"{reason}, as asked")
            except InputError as error:
                if name == "xla":
                    raise
                self._start("xla", f"{reason}; {error}")
        return self.choice.engine

    def _start(self, name: str, reason: str) -> None:
        self.choice = Choice(name, reason, self._small.engine)  # Names the culprit if this fails.
        self.choice = self._large = Choice(name, reason, self._on_devices(name))
