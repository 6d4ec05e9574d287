"""Exact breadth-first search of Cayley graphs on TPU, GPU and CPU."""

import importlib
from types import ModuleType

from cayley_pallas import devices, families
from cayley_pallas.errors import (
    CayleyPallasError,
    CheckpointError,
    DeviceNotFoundError,
    EntryOverflowError,
    InputError,
    OutOfMemoryError,
    SearchInterrupted,
    SelfCheckError,
)
from cayley_pallas.files.load import load_graph
from cayley_pallas.graphs.cube.text import cube_facelets, cube_notation
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.results.bfs import bfs, bfs_layers, bfs_many
from cayley_pallas.results.diameter import diameter
from cayley_pallas.results.result import BfsResult, load_result
from cayley_pallas.results.sweep import sweep
from cayley_pallas.search.findings import Layer
from cayley_pallas.solving.attempt import Solution
from cayley_pallas.solving.beam.search import BeamResult, beam_search
from cayley_pallas.solving.exact import SearchLimitError
from cayley_pallas.solving.lookup import (
    DistanceTable,
    distance_table,
    distances,
    load_table,
    paths_to,
)
from cayley_pallas.solving.shortening.shortener import shorten
from cayley_pallas.solving.shortest import all_shortest_paths, shortest_path, word
from cayley_pallas.solving.solve import solve

__all__ = [
    "BeamResult",
    "BfsResult",
    "CayleyPallasError",
    "CheckpointError",
    "DeviceNotFoundError",
    "DistanceTable",
    "EntryOverflowError",
    "Graph",
    "InputError",
    "Layer",
    "OutOfMemoryError",
    "SearchInterrupted",
    "SearchLimitError",
    "SelfCheckError",
    "Solution",
    "all_shortest_paths",
    "beam_search",
    "bfs",
    "bfs_layers",
    "bfs_many",
    "cube_facelets",
    "cube_notation",
    "devices",
    "diameter",
    "distance_table",
    "distances",
    "families",
    "load_graph",
    "load_result",
    "load_table",
    "paths_to",
    "shorten",
    "shortest_path",
    "solve",
    "sweep",
    "word",
]


def __getattr__(name: str) -> ModuleType:
    """Imports, on first use, the subpackages that load JAX or torch."""
    if name in ("interop", "learn", "ops"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
