"""Measures the steps of a search, and sums them up as `result.metrics`."""

from typing import Any

from cayley_pallas.graphs.setups import Setup
from cayley_pallas.methods.protocol import StepReport
from cayley_pallas.runtime.resources import ASKED_FOR
from cayley_pallas.runtime.timing import CompileTotals

METRICS_FORMAT = 1

_BATCHED = (
    "This search shared a batch, so its time is its share of the batch's. "
    "More cores, or a limit such as max_diameter, would shorten a sweep."
)
_SMALL_STEP = 10_000  # candidates; below this, a step is mostly overhead
_BYTES_FOR_A_STEP, _FREE_STEPS = 800, 2500  # of its record; and records that any limit allows
_SUMMED = "candidates", "new_states", "compile_seconds", "run_seconds", "spilled_bytes"


StepMetrics = dict[str, Any]  # docs/formats.md lists the keys.


def step_metrics(
    depth: int,
    method: str,
    report: StepReport,
    new_states: int,
    seconds: float,
    compiling: float = 0.0,
    spilled_bytes: int = 0,
) -> StepMetrics:
    engine, reason, candidates, visited, memory, pieces, checks, _ = report
    return {
        "depth": depth,
        "method": method,
        "engine": engine,
        "reason": reason,
        "candidates": candidates,
        "visited": visited,
        "new_states": new_states,
        "compile_seconds": compiling,
        "run_seconds": seconds,
        "peak_memory_bytes": memory,
        "pieces": pieces,
        "spilled_bytes": spilled_bytes,
        "checks": checks,
    }


def add_step(steps: list[StepMetrics], step: StepMetrics, memory_limit: int) -> None:
    """Once the records take an eighth of the limit, the last one sums up all further steps."""
    if len(steps) >= _FREE_STEPS + memory_limit // (8 * _BYTES_FOR_A_STEP):
        before = steps.pop()
        for key in _SUMMED:
            step[key] += before[key]
        step["peak_memory_bytes"] = max(step["peak_memory_bytes"], before["peak_memory_bytes"])
    steps.append(step)


def batched_steps(
    sizes: list[int], setup: Setup, seconds: float, engine: str, reason: str
) -> list[StepMetrics]:
    """The steps between layers of these sizes, sharing `seconds` by their candidates."""
    generators, key_bytes = setup.action.generators, 4 * setup.action.words
    window = setup.space.steps_to_undo or len(sizes)
    seconds_per_state = seconds / (sum(sizes[:-1]) or 1)
    steps: list[StepMetrics] = []
    visited = 0
    for depth in range(1, len(sizes)):
        frontier, new = sizes[depth - 1], sizes[depth]
        visited += frontier - (sizes[depth - window - 2] if depth > window + 1 else 0)
        candidates = frontier * generators
        memory = key_bytes * (visited + candidates + new)
        report = StepReport(engine, reason, candidates, visited, memory, 1, [])
        steps.append(step_metrics(depth, "sorted", report, new, frontier * seconds_per_state))
    return steps


def summarise(
    steps: list[StepMetrics],
    states: int,
    compiled: CompileTotals,
    other_seconds: float,
    *,
    batched: bool = False,
    **facts: Any,
) -> dict[str, Any]:
    """`compiled` and `other_seconds` are what the search's `Stopwatch` reads."""
    seconds = compiled.seconds + compiled.rent + other_seconds
    metrics = {
        "version": METRICS_FORMAT,
        "states": states,
        "candidates": sum([step["candidates"] for step in steps]),
        "seconds": seconds,
        "compile_seconds": compiled.seconds,
        "run_seconds": sum([step["run_seconds"] for step in steps], 0.0),
        "states_per_second": min(states, 10**290) / max(seconds, 1e-9),
        "cache_hits": compiled.cache_hits,
        "cache_misses": compiled.cache_misses,
        "peak_memory_bytes": max([step["peak_memory_bytes"] for step in steps], default=0),
        "spilled_bytes": sum([step["spilled_bytes"] for step in steps]),
        "memory_limit": None,
        "fallbacks": [],
        "resumed_at": None,
        "checkpoints": 0,
        "checkpoint_seconds": 0.0,
        **facts,
    }
    in_a_batch = batched and compiled.seconds < other_seconds
    bottleneck = _BATCHED if in_a_batch else _bottleneck(metrics, steps)
    return {**metrics, "bottleneck": bottleneck, "layers": steps}


def _bottleneck(totals: dict[str, Any], steps: list[StepMetrics]) -> str:
    """Names what took the most time, and what would change it."""
    compiling, running = totals["compile_seconds"], totals["run_seconds"]
    outside = totals["seconds"] - compiling - running

    def share(seconds: float) -> str:
        return f"{seconds / max(totals['seconds'], 1e-9):.0%} of the time"

    if compiling > max(running, outside):
        if not totals["cache_misses"]:
            return (
                f"Loading compiled code took {share(compiling)}. That happens once in a "
                "process, so run many searches in one, or use bfs_many."
            )
        named = any(step["reason"] == ASKED_FOR and step["engine"] != "cpu" for step in steps)
        advice = ', or engine="auto" to compile only when it pays' if named else ""
        return f"Compiling took {share(compiling)}. Run again to use the cache{advice}."
    if totals["checkpoint_seconds"] > running:
        return f"Checkpoints took {share(totals['checkpoint_seconds'])}. A faster disk would help."
    if not steps or outside > running:
        return (
            f"Work outside the steps took {share(outside)}: imports, set-up, storing layers "
            "and stop_condition. Run many searches in one process, or use bfs_many."
        )
    slowest = max(steps, key=lambda step: step["run_seconds"])
    steps_took = f"The steps took {share(running)}"
    if slowest["engine"] != "cpu" and not _jax_has_accelerator():
        how = "interpreted" if slowest["engine"] == "pallas" else "run by XLA"
        return f'{steps_took}, {how} on a CPU. engine="auto" is far faster there.'
    if slowest["method"] == "bitmap":
        if totals["spilled_bytes"]:
            return f"{steps_took}, with layers on disk. More memory would save writing them."
        faster = (
            "More cores or an accelerator" if slowest["engine"] == "cpu" else "Only a faster device"
        )
        return f"{steps_took}, sweeping a bitmap. {faster} would help."
    if slowest["pieces"] > 1:
        return f"{steps_took}, the largest in pieces. More memory would save joining them."
    if totals["candidates"] < _SMALL_STEP * len(steps):
        return (
            f"{steps_took}, mostly in overhead, as the layers are small. "
            "For many such graphs, bfs_many has the least."
        )
    if slowest["visited"] > 4 * slowest["candidates"]:
        return (
            f"{steps_took}, much of it on earlier layers. If the question allows, "
            "graph.with_inverses() needs only two."
        )
    if slowest["engine"] == "cpu":
        return f"{steps_took}, on the CPU. More cores or an accelerator would help."
    return f"{steps_took}, sorting candidates on the accelerator. Only a faster one would help."


def _jax_has_accelerator() -> bool:
    from cayley_pallas.runtime.jax.devices import default_device

    return bool(default_device().platform != "cpu")
