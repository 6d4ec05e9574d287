"""Exact breadth-first search of Cayley graphs on TPU, GPU and CPU."""

from cayley_pallas.errors import CayleyPallasError, InputError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.search.bfs import bfs
from cayley_pallas.search.layer import Layer
from cayley_pallas.search.result import BfsResult

__all__ = ["BfsResult", "CayleyPallasError", "Graph", "InputError", "Layer", "bfs"]
