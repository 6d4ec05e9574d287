"""Breadth-first search, one layer at a time, on any engine."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from cayley_pallas.engines.create import check_engine_name
from cayley_pallas.engines.interface import KeySet
from cayley_pallas.errors import EntryOverflowError
from cayley_pallas.files.paths import AnyPath, as_path
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.foreign import as_graph
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.results.layer import Layer
from cayley_pallas.results.result import BfsResult, StopReason
from cayley_pallas.runtime.budget import budget_for
from cayley_pallas.runtime.progress import search_progress
from cayley_pallas.runtime.signals import interruptible
from cayley_pallas.search.checkpoint import Checkpoint, open_checkpoint
from cayley_pallas.search.metrics import summarise
from cayley_pallas.search.recorder import Limits, Recorder, checked_limits
from cayley_pallas.search.walk import Walk


def bfs(
    graph: Graph | Any,
    *,
    start_states: Any = None,
    max_diameter: int | None = None,
    max_layer_size_to_store: int | None = 1000,
    max_layer_size_to_explore: int | None = None,
    stop_condition: Callable[[Layer], bool] | None = None,
    engine: str = "auto",
    memory_limit: int | str | None = None,
    checkpoint: AnyPath | None = None,
    devices: Any = None,
    progress: bool | None = None,
) -> BfsResult:
    """Counts the states of `graph` by their distance from the start, exactly.

    Args:
        graph: The graph to search. CayleyPy's graphs are taken too.
        start_states: One state or a list of states. The default is the central state.
        max_diameter: The most steps to take.
        max_layer_size_to_store: Keep the layers of at most this size; None keeps all.
            Layer 0 is always kept, and so is the last layer of a completed search.
        max_layer_size_to_explore: Stop after the first new layer of at least this size.
        stop_condition: Called with each new `Layer`; stop after one that it accepts.
        engine: "auto", or the engine that must run: "cpu", "pallas" or "xla".
        memory_limit: Bytes, or a size such as "2GB". What does not fit goes to temporary
            files. The default is 80% of the memory that is free.
        checkpoint: A folder for the finished layers. The same call resumes from it.
        devices: "all", a platform ("tpu", "gpu", "cpu") or a list of JAX devices, over which
            layers are sharded. The default is one device.
        progress: Whether to show progress on standard error. The default is to show it on
            a terminal or in a notebook, once the search has taken a moment.

    Raises:
        InputError: An argument is wrong, or the named engine cannot take this graph.
        CheckpointError: The checkpoint is another search's, damaged, or in use.
        SelfCheckError: An engine has made a wrong layer, and no other could take over.
        SearchInterrupted: On Ctrl-C or SIGTERM. Like any error after the search has begun,
            it has a `result` with the finished layers.
    """
    graph = as_graph(graph)
    limits = checked_limits(
        max_diameter, max_layer_size_to_store, max_layer_size_to_explore, stop_condition
    )
    folder = None if checkpoint is None else as_path(checkpoint)
    with search_progress(progress, graph.title) as report_layer:
        walk = _checked_walk(graph, start_states, engine, memory_limit, devices)
        return run_search(walk, limits, report_layer, folder)


def bfs_layers(
    graph: Graph | Any,
    *,
    start_states: Any = None,
    max_diameter: int | None = None,
    engine: str = "auto",
    memory_limit: int | str | None = None,
    devices: Any = None,
) -> Iterator[Layer]:
    """Yields each `Layer` from layer 0 on, and finds the next only when it is asked for.

    The options are those of `bfs`. Layers stay readable for as long as they are held, and
    count towards `memory_limit`; read a large one with `Layer.chunks`.

    Raises:
        EntryOverflowError: The next layer has a matrix entry beyond 64 bits.
    """
    last_depth = checks.count_or_none(max_diameter, "max_diameter")
    walk = _checked_walk(as_graph(graph), start_states, engine, memory_limit, devices)

    def layers() -> Iterator[Layer]:
        with suppress(GeneratorExit):
            yield Layer(walk.depth, walk.newest, walk.space.packing)
            while walk.depth != last_depth and walk.advance().count:
                yield Layer(walk.depth, walk.newest, walk.space.packing)
        if not sys.is_finalizing():
            walk.close()

    return layers()


def _checked_walk(graph: Graph, starts: Any, engine: str, memory_limit: Any, devices: Any) -> Walk:
    check_engine_name(engine)
    if starts is None:
        starts = graph.central_state[None]
    else:
        starts = checks.states(starts, graph.central_state.shape, "start_states")
    return Walk(graph, starts, engine, budget_for(memory_limit), devices)


def run_search(
    walk: Walk, limits: Limits, report_layer: Callable[[int], None], folder: Path | None = None
) -> BfsResult:
    """`bfs`, once its arguments are checked."""
    recorder = Recorder(walk.graph, walk.space.packing, limits, walk.engine.store.keep)
    with open_checkpoint(folder, walk, recorder) if folder else nullcontext() as checkpoint:
        completed = checkpoint is not None and checkpoint.resume()
        try:
            with interruptible():
                _go_on(walk, recorder, checkpoint, report_layer, completed)
        except BaseException as error:
            try:
                if checkpoint:
                    checkpoint.commit_after(error)
            finally:
                if recorder.sizes:
                    cause: StopReason = (
                        "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                    )
                    recorder.reason = recorder.reason or cause
                    vars(error)["result"] = _result(walk, recorder, checkpoint)
            raise
    result = _result(walk, recorder, checkpoint)
    walk.close()
    return result


def _go_on(
    walk: Walk,
    recorder: Recorder,
    checkpoint: Checkpoint | None,
    report_layer: Callable[[int], None],
    completed: bool,
) -> None:
    for size in recorder.sizes:
        report_layer(size)
    layer = walk.newest
    while recorder.reason is None:
        recorder.record(layer)
        if layer.count:
            report_layer(layer.count)
        if checkpoint:
            checkpoint.commit_if_due()
        recorder.decide()
        if recorder.reason is None and completed:
            walk.check_total(0)
            layer = KeySet(walk.first.planes, 0)
        elif recorder.reason is None:
            try:
                layer = walk.advance()
            except EntryOverflowError:
                recorder.reason = "overflow"
    if checkpoint:
        checkpoint.commit()


def _result(walk: Walk, recorder: Recorder, checkpoint: Checkpoint | None) -> BfsResult:
    facts: dict[str, Any] = {"memory_limit": walk.budget.limit, "fallbacks": walk.engine.fallbacks}
    facts["checks"], states = walk.checks(), sum(recorder.sizes)
    if checkpoint:
        facts |= {"checkpoints": checkpoint.commits, "checkpoint_seconds": checkpoint.seconds}
        if (depth := checkpoint.resumed_at) is not None:
            facts["resumed_at"], states = depth, sum(recorder.sizes[depth + 1 :])
    return recorder.result(summarise(walk.meter.steps, states, *walk.stopwatch.read(), **facts))
