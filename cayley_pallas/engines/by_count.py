"""`engine="auto"` on chosen devices. It goes by counts, because timings differ between hosts."""

from collections.abc import Callable, Sequence

from cayley_pallas.engines.interface import Choice, Engine, KeySet
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.runtime.jax_devices import Devices, describe, preferred_engine

# A step that handles fewer keys takes the CPU some milliseconds, and needs no compiling there.
SMALL_STEP_KEYS = 1 << 20


class ByCountEngine:
    def __init__(
        self, action: Action, devices: Devices, on_devices: Callable[[str], Engine], cpu: Engine
    ) -> None:
        self._generators = action.generators
        self._devices = devices
        self._on_devices = on_devices
        self._small = Choice("cpu", "the step is too small to send to the devices", cpu)
        self._large: Choice | None = None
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
