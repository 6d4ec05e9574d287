"""Checks of the arguments that the solvers and the trainer share."""

from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.graph import Graph


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not checks.is_integer(value) or value < least:
        raise InputError(f"{name} must be an integer of at least {least}; got {value!r:.60}")
    return int(value)


def one_state(graph: Graph, value: Any, name: str) -> np.ndarray:
    """Checks one state of `graph`, and reduces the entries of a matrix."""
    state = checks.state(value, graph.central_state.shape, name)
    return state if graph.modulo is None else checks.residues(state, graph.modulo, name)


def endpoints(graph: Graph, start: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checks the two ends of a path. The default target is the central state."""
    end = graph.central_state if target is None else one_state(graph, target, "target")
    return one_state(graph, start, "start"), end
