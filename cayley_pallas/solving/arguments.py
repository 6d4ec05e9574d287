"""Checks of the arguments that the solvers and the trainer share."""

from typing import Any

import numpy as np

from cayley_pallas.graphs import checks
from cayley_pallas.graphs.graph import Graph


def one_state(graph: Graph, value: Any, name: str) -> np.ndarray:
    """Checks one state of `graph`, and reduces the entries of a matrix."""
    state = checks.state(value, graph.central_state.shape, name)
    return state if graph.modulo is None else checks.residues(state, graph.modulo, name)


def endpoints(graph: Graph, start: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checks the two ends of a path. The default target is the central state."""
    end = graph.central_state if target is None else one_state(graph, target, "target")
    return one_state(graph, start, "start"), end
