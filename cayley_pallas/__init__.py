"""Exact breadth-first search of Cayley graphs on TPU, GPU and CPU."""

from cayley_pallas import families
from cayley_pallas.errors import CayleyPallasError, EntryOverflowError, InputError
from cayley_pallas.files.load import load_graph
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.search.bfs import bfs
from cayley_pallas.search.layer import Layer
from cayley_pallas.search.many import bfs_many
from cayley_pallas.search.result import BfsResult
from cayley_pallas.search.storage import load_result

__all__ = [
    "BfsResult",
    "CayleyPallasError",
    "EntryOverflowError",
    "Graph",
    "InputError",
    "Layer",
    "bfs",
    "bfs_many",
    "families",
    "load_graph",
    "load_result",
]
