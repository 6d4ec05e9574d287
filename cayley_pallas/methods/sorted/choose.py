"""Gives each operation of the sorted method to the engine that the `Chooser` picks for it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.methods.sorted.costs import SkiRental
from cayley_pallas.methods.sorted.engines import SortedEngine, create_engine
from cayley_pallas.methods.sorted.uncompiled import UncompiledEngine
from cayley_pallas.runtime.chooser import Choice, Chooser
from cayley_pallas.runtime.failures import OnExit, another_may_succeed
from cayley_pallas.runtime.native import rent
from cayley_pallas.runtime.resources import Resources
from cayley_pallas.runtime.timing import import_as_compiling
from cayley_pallas.sets.keys.keyset import ALL_HASHES, KeySet, LayerPart

if TYPE_CHECKING:
    from cayley_pallas.methods.sorted.cpu.engine import CpuEngine

_Read = TypeVar("_Read")
ReadParts = Callable[[Iterable[LayerPart]], _Read]
_logger = logging.getLogger(__name__)
# A step that handles fewer keys takes the CPU some milliseconds, and needs no compiling there.
SMALL_STEP_KEYS = 1 << 20
_TOO_SMALL = Choice("cpu", "the step is too small to send to the devices")
_UNCOMPILED = Choice("cpu", "the step is too small to wait for compiled code, so NumPy takes it")
_MOST_HALVINGS = 4  # of a device's capacity; each costs a compilation


class ChoosingEngine:
    """A `SortedEngine` that under "auto" leaves small operations to the CPU.

    On chosen devices "small" goes by counts, because timings differ between hosts. Otherwise it
    goes by cost. After a failure the next engine takes everything.

    Args:
        uncompiled: It stands in for the CPU for as long as it will.

    Attributes:
        choice: That of the latest step.
        culprit: The device engine that has had a part in this operation, or else "cpu".
    """

    def __init__(
        self,
        action: Action,
        resources: Resources,
        fallbacks: list[dict[str, str]] | None = None,
        uncompiled: UncompiledEngine | None = None,
    ) -> None:
        self._action, self._resources, self._uncompiled = action, resources, uncompiled
        self.chooser = chooser = Chooser(resources, fallbacks)
        self._engines: dict[str, SortedEngine] = {}
        self._cpu: CpuEngine | None = None
        self._device_bytes, self._halvings = resources.budget.device, 0
        by_cost = chooser.is_open and not resources.devices
        self._rental = SkiRental(action, chooser) if by_cost else None
        self.choice, self.culprit = chooser.preferred, "cpu"
        if not uncompiled:  # A named engine refuses a graph now, and not once the search has begun.
            self._engine("cpu" if resources.engine == "auto" else resources.engine)

    @property
    def cpu(self) -> CpuEngine:
        """It joins the pieces of any engine's step."""
        if self._cpu is None:
            import_as_compiling("cayley_pallas.methods.sorted.cpu.engine")
            from cayley_pallas.methods.sorted.cpu.engine import CpuEngine

            shared = self._resources.in_lockstep
            memory = self._device_bytes if shared else self._resources.budget.work
            self._cpu = CpuEngine(self._action, memory)
        return self._cpu

    @property
    def host_bytes(self) -> int:
        """What a step on the CPU holds, apart from the key sets."""
        return sum(engine.working_bytes for engine in (self._cpu, self._uncompiled) if engine)

    def ends_uncompiled(self, candidates: float) -> bool:
        """Whether so many more, in any number of steps, would need no compiled code."""
        return bool(self._uncompiled and rent.can_pay(self._uncompiled.seconds(candidates)))

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        with self._stepping(frontier, seen) as engine:
            return engine.step(frontier, seen)

    def count(self, frontier: KeySet, seen: Sequence[KeySet], read: ReadParts[_Read]) -> _Read:
        """A step whose result is only read, so that the CPU need not hold all of it."""
        with self._stepping(frontier, seen) as engine:
            if engine is self._cpu:
                return read(self.cpu.step_in_parts(frontier, seen))
            return read([(ALL_HASHES, engine.step(frontier, seen))])

    @contextmanager
    def _stepping(self, frontier: KeySet, seen: Sequence[KeySet]) -> Iterator[SortedEngine]:
        self.choice = self.chooser.choose(partial(self._weigh_step, frontier, seen), self._ready)
        name = self.choice.name
        engine = self._engine_for(name, frontier.count * self._action.generators)
        if is_uncompiled := engine is self._uncompiled:
            self.choice = _UNCOMPILED
        rental = self._rental if self.chooser.is_open and not is_uncompiled else None
        with rental.learning(name, frontier, seen) if rental else nullcontext():
            yield engine

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        choice = self.chooser.choose(partial(self._weigh_union, first, second), self._ready)
        return self._engine_for(choice.name, first.count + second.count).union(first, second)

    def _engine_for(self, name: str, keys: int) -> SortedEngine:
        if name == "cpu":
            if self._uncompiled and self._uncompiled.takes(keys):
                return self._uncompiled
            self._uncompiled = None
            rent.buy()
        return self._engine(name)

    def _weigh_step(self, frontier: KeySet, seen: Sequence[KeySet], device: Choice) -> Choice:
        if self._rental:
            return self._rental.weigh(device.name, frontier, seen)
        keys = frontier.count * self._action.generators + sum([old.count for old in seen])
        return self._by_count(keys, device)

    def _weigh_union(self, first: KeySet, second: KeySet, device: Choice) -> Choice:
        if self._rental:  # It runs where the larger set is, if the search is there too.
            larger = max(first, second, key=lambda keys: keys.count)
            return self.choice if larger.place.on_device else _TOO_SMALL
        return self._by_count(first.count + second.count, device)

    def _by_count(self, keys: int, device: Choice) -> Choice:
        return _TOO_SMALL if keys < SMALL_STEP_KEYS and not self.chooser.failed else device

    def _ready(self, name: str) -> None:
        if name == "cpu":
            return
        before, self.culprit = self.culprit, name
        try:
            self._engine(name)
        except InputError:  # To refuse is not to fail.
            self.culprit = before
            raise

    def _engine(self, name: str) -> SortedEngine:
        if name == "cpu":
            return self.cpu
        if name not in self._engines:
            devices = self._resources.devices
            self._engines[name] = create_engine(name, self._action, devices, self._device_bytes)
        return self._engines[name]

    def with_fallback(self, operation: Callable[[], _Read]) -> _Read:
        """Runs it again after a failure that the next engine in line may not have."""
        while True:
            self.culprit = "cpu"
            with OnExit(self._fall_back, self.chooser.log_fallbacks):
                return operation()

    def _fall_back(self, error: Exception) -> bool:
        if not (another_may_succeed(error) and self.chooser.fall_back(self.culprit, error)):
            return False
        self._rental, self._device_bytes, self._halvings = None, self._resources.budget.device, 0
        self.restart()
        return True

    def restart(self) -> None:
        """Lets go of the engines, with their buffers and their copies of sets."""
        self._engines, self._cpu = {}, None

    @property
    def can_shrink(self) -> bool:
        return self.culprit != "cpu" and self._halvings < _MOST_HALVINGS

    def shrink(self) -> None:
        """Halves a device's capacity. Its arrays are that large, however small the pieces."""
        from cayley_pallas.runtime.jax.devices import default_device, device_memory

        free = device_memory(self._resources.devices or (default_device(),))
        self._device_bytes = max(1, min(free, self._device_bytes or free) // 2)
        self._halvings += 1
        _logger.info("Planning with %s bytes of each device.", f"{self._device_bytes:,}")
        self.restart()


def step_with_fallback(action: Action, engine: str) -> Callable[[KeySet, Sequence[KeySet]], KeySet]:
    """`SortedEngine.step` for work outside a search, such as a beam's."""
    engines = ChoosingEngine(action, Resources(engine))
    return lambda frontier, seen: engines.with_fallback(partial(engines.step, frontier, seen))
