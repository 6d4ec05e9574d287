"""Everything that a search derives from its graph and its start states."""

from dataclasses import dataclass

import numpy as np

from cayley_pallas.graphs import checks, keys
from cayley_pallas.graphs.actions import Action, matrix_action, permutation_action
from cayley_pallas.graphs.graph import Graph, steps_to_undo
from cayley_pallas.graphs.packing import MatrixPacking, Packing, derive_packing


@dataclass(frozen=True, eq=False)
class SearchSpace:
    packing: Packing
    action: Action
    steps_to_undo: int | None

    def keys_of(self, states: np.ndarray) -> np.ndarray:
        """A batch of states that fit the packing -> their (words, count) keys, in that order."""
        return keys.hash_words(self.packing.pack(states))


def search_space(graph: Graph, states: np.ndarray) -> SearchSpace:
    """The space that holds a checked batch of states and all that they can reach."""
    if graph.modulo is not None:
        checks.residues(states, graph.modulo, "a state")
        fields = MatrixPacking(graph.central_state.shape, graph.modulo)
        return SearchSpace(fields, matrix_action(graph.generators, fields), steps_to_undo(graph))
    packing = derive_packing(graph.generators, states)
    return SearchSpace(packing, permutation_action(graph.generators, packing), steps_to_undo(graph))
