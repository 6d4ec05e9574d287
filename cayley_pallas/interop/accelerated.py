"""Decides who answers a `CayleyGraph`'s `bfs` and `beam_search`: our engines, or CayleyPy."""

import inspect
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any

from cayleypy import BfsResult, CayleyGraph, CayleyGraphDef
from cayleypy.algo.beam_search_result import BeamSearchResult

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.foreign import as_graph
from cayley_pallas.interop.beam import run_beam_search
from cayley_pallas.interop.bfs import run_bfs
from cayley_pallas.interop.peer import Peer
from cayley_pallas.runtime.resources import check_engine_name

_logger = logging.getLogger(__package__)

ORIGINALS: dict[str, Callable[..., Any]] = {
    name: getattr(CayleyGraph, name) for name in ("bfs", "beam_search")
}
_OURS: dict[str, Callable[..., Any]] = {"bfs": run_bfs, "beam_search": run_beam_search}
# Through these, a subclass can make a graph that its definition does not describe.
_DEFINING_METHODS = (
    "apply_generator_batched",
    "get_neighbors",
    "get_unique_states",
    "encode_states",
    "decode_states",
)


def peer_of(graph: CayleyGraph) -> Peer:
    """Raises InputError, with the reason, if our engines cannot search this graph."""
    for name in _DEFINING_METHODS:
        if getattr(getattr(graph, name), "__func__", None) is not getattr(CayleyGraph, name):
            raise InputError(f"this {type(graph).__name__} overrides {name}")
    return Peer(graph, as_graph(graph, "the graph"))


def _answer(method: str, graph: CayleyGraph, engine: str, options: dict[str, Any]) -> Any:
    ours = _OURS[method]
    try:
        if unknown := options.keys() - set(inspect.getfullargspec(ours).kwonlyargs):
            raise InputError(f"the option {min(unknown)!r} is unknown to cayley_pallas")
        peer = peer_of(graph)
    except InputError as reason:
        if engine != "auto":
            raise InputError(f"the {engine} engine cannot run this {method}: {reason}") from None
        _logger.warning("CayleyPy runs this %s itself, because %s.", method, reason)
    else:
        return ours(peer, engine, **options)
    return ORIGINALS[method](graph, **options)


class AcceleratedCayleyGraph(CayleyGraph):
    """A `CayleyGraph` whose `bfs` and `beam_search` run on this package's engines.

    It takes CayleyPy's arguments, and `engine`, which is that of `cayley_pallas.bfs`.
    """

    def __init__(self, definition: CayleyGraphDef, *, engine: str = "auto", **options: Any) -> None:
        check_engine_name(engine)
        super().__init__(definition, **options)
        self.engine = engine

    def bfs(self, **options: Any) -> BfsResult:
        """As `CayleyGraph.bfs`. The counts are exact even where the graph's hashes collide."""
        return _answer("bfs", self, self.engine, options)

    def beam_search(self, **options: Any) -> BeamSearchResult:
        """As `CayleyGraph.beam_search`."""
        return _answer("beam_search", self, self.engine, options)

    def modified_copy(self, new_def: CayleyGraphDef) -> "AcceleratedCayleyGraph":
        """The copy is accelerated too, and so is the far side of a meeting in the middle."""
        twin = object.__new__(AcceleratedCayleyGraph)
        twin.__dict__.update(vars(super().modified_copy(new_def)), engine=self.engine)
        return twin


def enable_tpu_acceleration(*, engine: str = "auto") -> AbstractContextManager[object]:
    """Accelerates `bfs` and `beam_search` of every `CayleyGraph`, old or new, in all threads.

    It takes effect at once, and a second call only changes the engine. As a `with` block, it
    ends by restoring what held before the call.
    """
    check_engine_name(engine)

    def accelerated(method: str) -> Callable[..., Any]:
        @wraps(ORIGINALS[method])
        def search(self: CayleyGraph, **options: Any) -> Any:
            return _answer(method, self, engine, options)

        return search

    undo = ExitStack()
    undo.callback(_install, {method: getattr(CayleyGraph, method) for method in ORIGINALS})
    _install({method: accelerated(method) for method in ORIGINALS})
    return undo


def disable_tpu_acceleration() -> None:
    """Undoes `enable_tpu_acceleration`, however often that was called."""
    _install(ORIGINALS)


def _install(methods: dict[str, Callable[..., Any]]) -> None:
    for name, method in methods.items():
        setattr(CayleyGraph, name, method)
