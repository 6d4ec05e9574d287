"""What a graph's file describes."""

from dataclasses import dataclass

import numpy as np

from cayley_pallas.graphs.graph import Graph


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph, and what its file says about how to search it."""

    graph: Graph
    start_states: np.ndarray | None = None
    max_diameter: int | None = None
