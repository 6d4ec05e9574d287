"""Whether a path joins two states, told from the group without a search of the graph.

Every generator has finite order, so a path exists exactly if an element of the group takes one
state to the other, in a directed graph too. `groups/transporters.py` finds it. Matrices first
become permutations of the vectors that they move.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import EntryOverflowError
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.groups import matrices
from cayley_pallas.groups.limits import TooHard, kept_even_if_too_hard
from cayley_pallas.groups.membership import generated_if_quick
from cayley_pallas.groups.permutations import agree_on_orbits
from cayley_pallas.groups.transporters import coloured_group
from cayley_pallas.groups.vectors import MOST_VECTORS, VectorAction, action_on_orbit
from cayley_pallas.runtime.allowance import LimitReached, afford

_ENTRIES_AT_ONCE = 1 << 17
_MOST_PRODUCT_ENTRIES = 1 << 24  # of all generators with all vectors


class Transporter(NamedTuple):
    """An element that takes a start to its target, with all three as permutations see them."""

    generators: np.ndarray
    element: np.ndarray  # `start[element] == target`
    target: np.ndarray


def transporter(
    graph: Graph, start: np.ndarray, target: np.ndarray, effort: float = 1
) -> Transporter | None:
    """None only when it is proved that no path joins these checked states.

    Args:
        effort: About how many seconds it may take.

    Raises:
        TooHard: It cannot tell.
    """
    if _differ_in_determinant(graph, start, target):
        return None
    generators, given, wanted, fit = _as_colourings(graph, start[None], target)
    if not fit[0]:
        return None
    elements, exists = coloured_group(generators).match(given, wanted, effort)
    return Transporter(generators, elements[0], wanted) if exists[0] else None


def can_join(graph: Graph, start: np.ndarray, target: np.ndarray) -> bool | None:
    """Whether a path joins two checked states. None if a quick look cannot tell."""
    if np.array_equal(start, target):
        return True
    if _differ_in_determinant(graph, start, target):
        return False
    try:
        return bool(_are_joined(graph, start[None], target)[0])
    except (TooHard, LimitReached):
        return None


def may_join(graph: Graph, start: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, False if it is proved that no path leads there from `start`.

    Once some are too hard to tell, those and all later ones count as True.
    """
    if len(targets) == 1:
        return np.array([can_join(graph, start, targets[0]) is not False])
    verdicts = np.ones(len(targets), bool)
    with suppress(TooHard, LimitReached):
        points = len(_as_colourings(graph, targets[:0], start)[2])
        rows = max(1, _ENTRIES_AT_ONCE // points)
        for first in range(0, len(targets), rows):
            afford()
            some = slice(first, first + rows)
            verdicts[some] = _are_joined(graph, targets[some], start)
    return verdicts


def same_colours(graph: Graph, state: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For a batch. False proves that no path joins two: an orbit of positions has other labels."""
    if graph.modulo is not None:
        return np.ones(len(others), bool)
    return agree_on_orbits(graph.generators, state, others)


def is_outside(graph: Graph, element: np.ndarray) -> bool:
    """True proves that no word gives this element. Where a quick look cannot say, a search must."""
    generators, modulo = graph.generators, graph.modulo
    with suppress(LimitReached):
        if (group := generated_if_quick(generators, modulo)) is not None:
            return not group.contains(element)
    return modulo is not None and matrices.has_another_determinant(generators, element, modulo)


def _are_joined(graph: Graph, others: np.ndarray, state: np.ndarray) -> np.ndarray:
    generators, given, wanted, fit = _as_colourings(graph, others, state)
    if graph.modulo is None or np.count_nonzero(wanted) > 1:  # One vector reaches all its orbit.
        fit[fit] = coloured_group(generators).match(given[fit], wanted, effort=1)[1]
    return fit


def _as_colourings(graph: Graph, others: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, ...]:
    """Permutations, `others` and `state` as colourings of their points, and which others have one.

    A vector's colour is the last column that it is, counted from 1. So the others' columns must
    repeat as the state's do.
    """
    if graph.modulo is None:
        return graph.generators, others, state, np.ones(len(others), bool)
    columns = np.unique(state.reshape(len(state), -1), axis=1)
    action = _action_on_columns(graph.generators, graph.modulo, columns)
    points, are_listed = action.locate(np.concatenate([state[None], others]))
    colours, rows = np.zeros((len(points), len(action.items)), np.int64), np.arange(len(points))
    for column, point in enumerate(points.T):
        colours[rows, point] = column + 1
    repeats = colours[rows[:, None], points] * are_listed
    return action.generators, colours[1:], colours[0], (repeats[1:] == repeats[0]).all(axis=1)


@kept_even_if_too_hard
def _action_on_columns(generators: np.ndarray, modulo: int, columns: np.ndarray) -> VectorAction:
    most = min(MOST_VECTORS, _MOST_PRODUCT_ENTRIES // generators[:, 0].size)
    with suppress(TooHard, EntryOverflowError):
        action = action_on_orbit(columns[None], generators, modulo, most)
        if action and all(matrices.is_invertible(matrix, modulo) for matrix in generators):
            return action
    raise TooHard(f"the matrices must have inverses, and move at most {most:,} vectors")


def _differ_in_determinant(graph: Graph, start: np.ndarray, target: np.ndarray) -> bool:
    """True is a proof that needs no list of vectors, and so holds for infinite groups too."""
    if (modulo := graph.modulo) is None or start.shape != graph.generators.shape[1:]:
        return False
    with suppress(EntryOverflowError):
        for one, other in (start, target), (target, start):
            if (inverse := matrices.inverse(one, modulo)) is not None:
                quotient = matrices.multiply(other, inverse, modulo)
                return matrices.has_another_determinant(graph.generators, quotient, modulo)
    return False
