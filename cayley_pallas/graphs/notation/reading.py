"""Reads the states and elements that users give, in the notation of their graph."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.cube.facelets import read_letters, write_facelets
from cayley_pallas.graphs.cube.geometry import turns_of
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.graphs.fields.field_matrices import as_generator, as_states
from cayley_pallas.graphs.notation import labels
from cayley_pallas.graphs.notation.cycles import (
    CycleError,
    GivenElement,
    parse_cycles,
    read_element,
)


def in_numbers(graph: Definition, states: Any, name: str) -> Any:
    """One state or several, as a user gives them, with any text read. They are not yet checked."""
    states = from_positions(graph, states)
    if graph.notation.field:
        states = as_states(graph, states, name)
    check_not_cycles(graph, states, name)
    return _unsigned(graph, _as_numbers(graph, states, name))


def from_positions(graph: Definition, value: Any) -> Any:
    """The labels of states that are written as the graph's puzzle file has them. Others stay."""
    puzzle = graph.notation.positions
    return value if puzzle is None or (read := puzzle.read(graph, value)) is None else read


def _unsigned(graph: Definition, value: Any) -> Any:
    """Restates signed permutations of 1..n, if the points i and n + i are the sides of one item."""
    centre, moves = graph.central_state, graph.generators
    items, is_odd = divmod(len(centre), 2)
    if graph.modulo is not None or is_odd or not isinstance(value, list | tuple | np.ndarray):
        return value
    with suppress(TypeError, IndexError, ValueError):
        if len(value) == items or len(value[0]) == items:
            signed = np.asarray(value)
            are_signed = signed.dtype.kind in "iu" and signed.shape[-1] == items
            are_signed = are_signed and (np.sort(abs(signed)) == np.arange(1, items + 1)).all()
            if are_signed and (moves[:, items:] == (moves[:, :items] + items) % len(centre)).all():
                shown = abs(signed.astype(np.int64)) - 1 + items * (signed < 0)
                return centre[np.concatenate([shown, (shown + items) % len(centre)], axis=-1)]
    return value


def _as_numbers(graph: Definition, value: Any, name: str) -> Any:
    size, is_sympy = graph.central_state.size, checks.is_sympy_permutation
    value = checks.plain_permutation(labels.as_listed(value), size)
    if not isinstance(value, list | tuple) or not value or graph.central_state.ndim > 1:
        return value
    if labels.are_letters(value) and not _are_whole_states(value, size, graph.notation.letters):
        return read_letters(graph, value, name)
    head = value[0]
    is_text = labels.is_list_of_text(value) and len(head) >= size > 1
    is_batch = isinstance(head, list | tuple | np.ndarray) or is_sympy(head)
    if is_text or labels.is_list_of_text(head) or (is_batch and any(map(is_sympy, value))):
        return [_as_numbers(graph, state, name) for state in value]
    return value


def _are_whole_states(words: Sequence[str], size: int, letters: labels.Letters) -> bool:
    """Tells ["AB", "BA"], two states, from ["up", "up"], one."""
    return size > 1 and all(len(w) == size and w.isalpha() and w not in letters for w in words)


def check_not_cycles(graph: Definition, state: Any, name: str) -> None:
    """`(1,2,0)` may be a list of labels as well as a cycle."""
    if not isinstance(state, str) or graph.modulo is not None:
        return
    try:
        parse_cycles(state)
    except CycleError:
        return
    raise InputError(
        f"{name} is a list of labels, to be written without round brackets; "
        f"--element takes {state.strip():.60} as cycles, and so does word()"
    )


def written_state(graph: Definition, state: np.ndarray) -> str:
    """Text that this graph reads as that state."""
    if graph.notation.facelets and turns_of(graph.generators):
        with suppress(InputError):
            return write_facelets(graph, state)
        return labels.state_text(state)
    return labels.state_text(state, graph.notation.letters)


def checked_state(graph: Definition, state: Any, name: str) -> np.ndarray:
    return checks.state(in_numbers(graph, state, name), graph.central_state.shape, name)


def checked_states(graph: Definition, states: Any, name: str) -> np.ndarray:
    """One state or a list of them, as a batch of at least one."""
    return checks.states(in_numbers(graph, states, name), graph.central_state.shape, name)


def checked_element(graph: Definition, element: Any, first: Any) -> GivenElement:
    first, size = first_of(graph, first, default=None), graph.generators.shape[1]
    if isinstance(element, str) and labels.is_nested(element):
        element = labels.nested_lists(element)
    if graph.notation.field:
        element = as_generator(graph, element)
    if graph.modulo is None:
        return read_element(element, size, first)
    matrix = checks.integer_array(element, "element")
    if matrix.shape != (size, size):
        raise InputError(
            f"element must be a {size}x{size} matrix, but it {checks.describe_shape(matrix.shape)}"
        )
    return GivenElement(checks.residues(matrix, graph.modulo, "element"), 1)


def first_of(graph: Definition, first: Any, default: Any = 1) -> Any:
    """The first point that was asked for, or else that of the generators' cycles."""
    choices = checks.first_or_none(first), graph.notation.first
    return next((choice for choice in choices if choice is not None), default)
