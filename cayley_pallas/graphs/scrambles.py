"""The state that a scramble makes, also with moves that the graph itself lacks."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.notation.algorithms import Algorithm
from cayley_pallas.graphs.notation.paths import (
    algorithm_of,
    read_path,
)


class Scrambled(NamedTuple):
    state: np.ndarray
    path: list[int] | None  # that leads to it, unless the graph lacks some of the moves
    algorithm: Algorithm


def scrambled(graph: Graph, state: np.ndarray, moves: Any) -> Scrambled:
    """From a checked state. Text may use the moves that a restriction has left out."""
    whole = graph.notation.whole
    if not (isinstance(whole, Graph) and isinstance(moves, str) and graph.modulo is None):
        algorithm = algorithm_of(graph, moves)
        return Scrambled(graph.apply_path(state, algorithm.path), algorithm.path, algorithm)
    state_after, _, algorithm = scrambled(whole, state, moves)
    with suppress(InputError):
        if np.array_equal(graph.apply_path(state, path := read_path(graph, moves)), state_after):
            return Scrambled(state_after, path, algorithm)
    return Scrambled(state_after, None, algorithm)
