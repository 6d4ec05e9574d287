"""An engine that keeps to a memory budget, and outlives the failures that it can.

A step is first tried whole. If its sets or its work do not fit, the frontier is expanded in
pieces, each giving a sorted run that the Spiller may spill, and the host joins the runs and
subtracts the visited keys one range of hashes at a time. Each result is checked before it is
returned, so a wrong one is a failure like any other.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from cayley_pallas.engines.create import create_engine
from cayley_pallas.engines.interface import Checker, Choice, ChoosingEngine, Engine, KeySet, key_set
from cayley_pallas.errors import BadLayerError, CayleyPallasError, OutOfMemoryError, SelfCheckError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.keysets.blocks import Blocks, SpillFile
from cayley_pallas.keysets.spiller import Spiller
from cayley_pallas.runtime.budget import Budget

if TYPE_CHECKING:
    from cayley_pallas.engines.cpu.engine import CpuEngine

_logger = logging.getLogger(__name__)
ASKED_FOR = "it was asked for by name"
_NEXT_ENGINE = {"pallas": "xla", "xla": "cpu"}
_PIECE_DIVISOR = 4
_MOST_HALVINGS = 4  # of a device's capacity; each costs a compilation


class StepReport(NamedTuple):
    engine: str
    reason: str
    pieces: int
    host_bytes: int  # sets and buffers in host memory, if `engine` is "cpu"


def is_out_of_memory(error: BaseException) -> bool:
    """JAX raises JaxRuntimeError or ValueError, with the status in the text.

    A kernel that overflows the chip's on-core memory has the same status, but smaller pieces
    would not help it.
    """
    text = str(error).lower()
    exhausted = "resource_exhausted" in text and "vmem" not in text and "smem" not in text
    return isinstance(error, MemoryError) or exhausted


def _another_engine_may_succeed(error: Exception) -> bool:
    if isinstance(error, SelfCheckError):
        return not isinstance(error, BadLayerError)
    return is_out_of_memory(error) or not isinstance(error, CayleyPallasError)


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


class BoundedEngine:
    """Wraps the engine of one search.

    With `in_lockstep`, other hosts run the same calls, so nothing may be retried or spilled.
    `why_cpu` is the reason to give if `devices` is just a CPU.
    """

    def __init__(
        self,
        name: str,
        action: Action,
        first: KeySet,
        budget: Budget,
        checker: Checker,
        devices: Any = None,
        in_lockstep: bool = False,
        why_cpu: str = "the CPU was asked for",
    ) -> None:
        self._name, self._reason = name, ASKED_FOR
        self._may_fall_back = name == "auto"
        self._action, self._first, self._checker = action, first, checker
        self._budget, self._devices, self._in_lockstep = budget, devices, in_lockstep
        self._engine = self._create()
        if name == "auto" and not isinstance(self._engine, ChoosingEngine):
            self._name, self._reason = "cpu", why_cpu
        self._host_engine: CpuEngine | None = None
        self._device_of_a_piece: str | None = None
        self._refused_size = math.inf  # A whole step of this many keys ran out of memory.
        self._piece_size = self._halvings = 0
        self._pieces = self._fallbacks_logged = 0
        self.store = Spiller(action.words, budget.layers, counts_accelerators=budget.chosen)
        self.fallbacks: list[dict[str, str]] = []

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        def checked() -> KeySet:
            self._pieces = 1
            new = (self._engine.step if self._in_lockstep else self._step)(frontier, seen)
            check = partial(self._checker.check_step, frontier, seen, new)
            self._check(check, [frontier, *seen, new])
            return new

        return checked() if self._in_lockstep else self._with_fallback(checked)

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        """The sets must be disjoint."""

        def checked() -> KeySet:
            both = (self._engine.union if self._in_lockstep else self._union)(first, second)
            self._check(
                partial(self._checker.check_merge, [first, second], both), [first, second, both]
            )
            return both

        return checked() if self._in_lockstep else self._with_fallback(checked)

    def release(self, keys: KeySet) -> None:
        """Frees the devices of a set that no step needs any more, but that someone still holds."""
        if isinstance(keys.planes, np.ndarray | Blocks):
            keys.move_to(keys.planes)  # That drops the devices' copies of it.
        elif self._in_lockstep:  # Hosts fetch a set together, and the others may not hold it.
            keys.move_to(keys.planes.trimmed())
        else:
            self.store.in_blocks(keys)

    def report(self, keys: int) -> StepReport:
        """Describes the last step, whose sets held this many keys."""
        name, reason, ran = self._choice()
        held = 4 * self._action.words * keys
        if self._pieces > 1:
            reason += f"; in {self._pieces:,} pieces to fit in memory, joined on the host"
            held = min(held, self.store.share)
        if name == "cpu":
            held += cast("CpuEngine", ran).working_bytes
        return StepReport(name, reason, self._pieces, held)

    def _create(self) -> Engine:
        return create_engine(self._name, self._action, self._first, self._devices, self._budget)

    def _choice(self) -> Choice:
        if self._name != "auto":
            return Choice(self._name, self._reason, self._engine)
        return cast(ChoosingEngine, self._engine).choice

    def _culprit(self) -> str:
        """The engine to blame for the operation: under "auto", pieces may go to two of them."""
        return self._device_of_a_piece or self._choice().name

    def _check(self, check: Callable[[str], None], sets: Sequence[KeySet]) -> None:
        try:
            return check(self._culprit())
        except Exception as error:
            if self._in_lockstep or not is_out_of_memory(error):
                raise
        for keys in sets:  # The device is too full even to pick a few keys.
            self.release(keys)
        return check(self._culprit())

    def _host(self) -> tuple["CpuEngine", bool]:
        """The engine that joins runs, and whether it is sure to take the steps too."""
        from cayley_pallas.engines.by_cost import AutoEngine
        from cayley_pallas.engines.cpu.engine import CpuEngine

        if isinstance(self._engine, CpuEngine):
            return self._engine, True
        if isinstance(self._engine, AutoEngine):
            return self._engine.cpu, self._engine.only_on_cpu
        if self._host_engine is None:
            self._host_engine = CpuEngine(self._action, memory_bytes=self._budget.work)
        return self._host_engine, False

    def _with_fallback(self, operation: Callable[[], KeySet]) -> KeySet:
        """The operation's inputs are finished layers, so another engine can start from them."""
        failed = None
        while True:
            try:
                if failed:
                    failed = self._name
                    self._engine = self._create()
                    failed = None
                self._device_of_a_piece = None
                result = operation()
                break
            except Exception as error:
                failed = failed or self._culprit()
                may_go_on = self._may_fall_back and failed in _NEXT_ENGINE
                if not (may_go_on and _another_engine_may_succeed(error)):
                    raise
                self._fall_back(failed, _first_line(error))
        if self._fallbacks_logged < len(self.fallbacks):
            level = logging.INFO if self._fallbacks_logged else logging.WARNING
            causes = [f"{each['from']} ({each['error']})" for each in self.fallbacks]
            failures = " and ".join(causes[self._fallbacks_logged :])
            _logger.log(
                level, "Going on with the %s engine, after %s failed.", self._name, failures
            )
            self._fallbacks_logged = len(self.fallbacks)
        return result

    def _fall_back(self, failed: str, error: str) -> None:
        self._name, self._reason = _NEXT_ENGINE[failed], f"{failed} failed"
        self._devices = None if self._name == "cpu" else self._devices
        self._refused_size, self._piece_size, self._halvings = math.inf, 0, 0
        self._budget = self._budget._replace(lowered_to=None)
        self.fallbacks.append({"from": failed, "to": self._name, "error": error})

    def _whole(
        self, operation: Callable[[], KeySet], sets: list[KeySet], size: int
    ) -> KeySet | None:
        """Runs an operation in one go, or returns None if that does not fit."""
        if size >= self._refused_size or not self.store.bring_in(sets):
            return None
        try:
            result = operation()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            foreseen = isinstance(error, OutOfMemoryError)
            _logger.info("Retrying with less memory after %s", _first_line(error))
        else:
            return self.store.track(result)
        if foreseen:
            return None
        if self._halve_capacity(sets):
            return self._whole(operation, sets, size)
        self._refused_size = size
        self._engine = self._create()  # The old one holds buffers, and copies of the sets.
        return None

    def _halve_capacity(self, sets: Sequence[KeySet]) -> bool:
        """A device's arrays are as large as its capacity, so smaller pieces alone may not help."""
        if self._choice().name == "cpu" or self._halvings == _MOST_HALVINGS:
            return False
        from cayley_pallas.engines.placement import device_memory
        from cayley_pallas.keysets.on_device import default_device

        for keys in sets:
            self.release(keys)
        free = device_memory(self._devices or (default_device(),))
        lowered = max(1, min(free, self._budget.device or free) // 2)
        self._budget, self._halvings = self._budget._replace(lowered_to=lowered), self._halvings + 1
        _logger.info("Planning with %s bytes of each device.", f"{lowered:,}")
        self._engine = self._create()
        return True

    def _union(self, first: KeySet, second: KeySet) -> KeySet:
        sets = [first, second]
        both = self._whole(lambda: self._engine.union(*sets), sets, first.count + second.count)
        return both or self._joined(sets, [])

    def _step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        sets = list(dict.fromkeys([frontier, *seen]))
        size = frontier.count * self._action.generators + sum(keys.count for keys in seen)
        if new := self._whole(lambda: self._engine.step(frontier, seen), sets, size):
            return new
        piece_size = min(self._piece_size or self._host()[0].most_states(), frontier.count)
        while True:
            try:
                return self._step_in_pieces(frontier, seen, piece_size)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if piece_size == 1:
                    raise OutOfMemoryError(
                        "there is not enough memory to expand even one state at a time "
                        f"(memory_limit is {self._budget.limit:,} bytes): {_first_line(error)}"
                    ) from error
                foreseen = isinstance(error, OutOfMemoryError)
                _logger.info("Retrying in smaller pieces after %s", _first_line(error))
            if not foreseen:
                self._halve_capacity([])
            self._piece_size = piece_size = max(1, piece_size // _PIECE_DIVISOR)

    def _step_in_pieces(self, frontier: KeySet, seen: Sequence[KeySet], size: int) -> KeySet:
        from cayley_pallas.engines.ranges import pieces_of

        (host, on_host), file = self._host(), SpillFile()
        for keys in seen:
            self.store.in_blocks(keys)  # The device needs the room.
        sifting = on_host and host.start_sifting(frontier, seen, self.store.chunk_size)

        def expanded(piece: np.ndarray) -> Iterator[np.ndarray]:
            keys = key_set(piece)
            yield (host.sift(keys) if sifting else self._engine.step(keys, [])).to_numpy()
            if (name := self._choice().name) != "cpu":
                self._device_of_a_piece = name

        pieces = pieces_of(self.store.in_blocks(frontier), size)
        runs = [self.store.collect(expanded(piece), file) for piece in pieces]
        self._pieces = len(runs)
        new = self._joined(runs, [] if sifting else seen)
        if sifting:
            host.finish_sifting(frontier, new)
        return new

    def _joined(self, runs: Sequence[KeySet], seen: Sequence[KeySet]) -> KeySet:
        from cayley_pallas.engines.ranges import join_by_range

        wanted, visited = ([*map(self.store.in_blocks, sets)] for sets in (runs, seen))
        host, _ = self._host()
        return self.store.collect(join_by_range(host, wanted, visited, host.room))
