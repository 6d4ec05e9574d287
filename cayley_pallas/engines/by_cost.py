"""`engine="auto"`: the CPU for small layers, and the accelerator once it pays.

Nobody knows how long a search will last, so compiling is treated as buying skis: keep to
the CPU until what that has cost, and is about to cost, would have paid for the compilation.
"""

import logging
import time
from collections.abc import Callable, Sequence

import numpy as np

from cayley_pallas.engines.costs import BACKEND_START_SECONDS, CostModel, StepSize
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.interface import Choice, Engine, KeySet
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.runtime import compile_log
from cayley_pallas.runtime.cache import timings_file
from cayley_pallas.runtime.hardware import Platform, likely_accelerator
from cayley_pallas.runtime.jax_start import first_start_error
from cayley_pallas.runtime.threads import thread_count

_logger = logging.getLogger(__name__)
NO_ACCELERATOR = "no accelerator was found"

# Facts about this process, which outlive a search.
_started_platforms: dict[Platform, str] = {}  # the platform expected -> the one that JAX has
_compiled_shapes: set[tuple[str, str]] = set()
_seconds_forgone: dict[tuple[str, int], float] = {}  # by runner and words, since it last compiled


class AutoEngine:
    """Chooses an engine for each step, and leaves its last choice in `choice`."""

    def __init__(
        self,
        action: Action,
        cpu: CpuEngine,
        create_engine: Callable[[str, Action], Engine],
    ) -> None:
        self._action = action
        self._create_engine = create_engine
        self.cpu = cpu
        self._platform = likely_accelerator()
        self._device_name = "pallas" if self._platform == "tpu" else "xla"
        self._device: Engine | None = None
        self._costs = CostModel(thread_count(), timings_file()) if self._platform else None
        self._last_frontier = 0
        self.choice = Choice("cpu", NO_ACCELERATOR, self.cpu)

    @property
    def only_on_cpu(self) -> bool:
        return self._costs is None

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        costs = self._costs
        if costs is None or self._platform is None:
            return self.cpu.step(frontier, seen)
        words, generators = self._action.words, self._action.generators
        size = StepSize(words, frontier.count * generators, sum(keys.count for keys in seen))
        inputs = {frontier, *seen}
        on_host = 4 * words * sum(keys.count for keys in inputs if _is_on_host(keys))
        on_device = 4 * words * sum(keys.count for keys in inputs) - on_host
        growth = frontier.count / (self._last_frontier or frontier.count)
        self._last_frontier = frontier.count
        self.choice = self._choose(costs, self._platform, size, growth, on_host, on_device)

        before, started = compile_log.totals(), time.perf_counter()
        new = self.choice.engine.step(frontier, seen)
        seconds, compiled = time.perf_counter() - started, compile_log.totals().since(before)
        if self.choice.name == "cpu":
            costs.learn_run("cpu", size, seconds - compiled.seconds, on_device)
            return new
        runner, shape = self._runner(), self._shape(size)
        costs.learn_run(runner, size, max(0.0, seconds - compiled.seconds), on_host)
        if (runner, shape) not in _compiled_shapes:
            _compiled_shapes.add((runner, shape))
            _seconds_forgone.pop((runner, words), None)
            if compiled.cache_hits or compiled.cache_misses:
                cached = compiled.cache_hits > 0 and compiled.cache_misses == 0
                costs.learn_compile(runner, shape, compiled.seconds, cached=cached)
        return new

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        """Runs where the larger set is, if the search is there too."""
        larger = max(first, second, key=lambda keys: keys.count)
        return (self.cpu if _is_on_host(larger) else self.choice.engine).union(first, second)

    def _runner(self) -> str:
        return f"{self._device_name}/{self._platform}"

    def _shape(self, size: StepSize) -> str:
        """Names the steps that one compilation serves."""
        action = self._action
        shape = f"{type(action).__name__} words={action.words} generators={action.generators}"
        if self._device_name == "xla":  # It compiles again as the layers grow fourfold.
            shape += f" size={size.candidates.bit_length() // 2}"
        return shape

    def _choose(
        self,
        costs: CostModel,
        platform: Platform,
        size: StepSize,
        growth: float,
        on_host: int,
        on_device: int,
    ) -> Choice:
        runner, shape, device = self._runner(), self._shape(size), platform.upper()
        here = costs.run_seconds("cpu", size, on_device)
        there = costs.run_seconds(runner, size, on_host)
        estimates = f"about {here:.2g} s on the CPU and {there:.2g} s on the {device}"
        if here <= there:
            costs.forgive(runner, size)
            return Choice("cpu", estimates, self.cpu)

        price = 0.0 if platform in _started_platforms else BACKEND_START_SECONDS[platform]
        if (runner, shape) not in _compiled_shapes:
            price += costs.compile_seconds(runner, shape)
        # Expect one more layer in the same trend, and a way down like the way up.
        forgone = _seconds_forgone.get((runner, size.words), 0.0)
        saving = (here - there) * (1 + min(growth, self._action.generators))
        if forgone + saving < price:
            _seconds_forgone[runner, size.words] = forgone + here - there
            reason = f"{estimates}, which does not yet pay for {price:.2g} s of compiling"
            return Choice("cpu", reason, self.cpu)

        if (found := start_platform(platform)) != platform:
            self._costs = None
            return Choice("cpu", f"JAX cannot use the {device}: {found}", self.cpu)
        if self._device is None:
            self.choice = Choice(self._device_name, estimates, self.cpu)  # to blame, if it fails
            try:
                self._device = self._create_engine(self._device_name, self._action)
            except InputError as error:
                if self._device_name == "xla":
                    raise
                _logger.info("The pallas engine cannot take this graph: %s", error)
                self._device_name = "xla"
                return self._choose(costs, platform, size, growth, on_host, on_device)
        if price:
            _logger.info("Moving to the %s; compiling may take %.2g s.", device, price)
            estimates += f", which pays for {price:.2g} s of compiling"
        return Choice(self._device_name, estimates, self._device)


def batch_pays(platform: Platform, cpu_seconds: float, steps: int, size: StepSize) -> bool:
    """Whether `steps` batched steps of this size beat the CPU. If so, JAX has been started."""
    costs, runner = CostModel(thread_count(), timings_file()), f"xla/{platform}"
    seconds = steps * costs.run_seconds(runner, size) + costs.compile_seconds(runner, "batch")
    if platform not in _started_platforms:
        seconds += BACKEND_START_SECONDS[platform]
    return seconds < cpu_seconds and start_platform(platform) == platform


def start_platform(platform: Platform) -> str:
    """Starts JAX. Returns `platform` if that is its default, or else what went wrong."""
    if platform not in _started_platforms:
        from cayley_pallas.runtime import jax_runtime

        try:
            found = jax_runtime.default_platform()
            if found != platform:
                found = first_start_error() or f"its default platform is {found}"
        except RuntimeError as error:  # as when another process holds the chip
            found = str(error)
        if found != platform:
            _logger.warning("Searching on the CPU. JAX cannot use the %s: %s", platform, found)
        _started_platforms[platform] = found
    return _started_platforms[platform]


def _is_on_host(keys: KeySet) -> bool:
    return isinstance(keys.planes, np.ndarray)
