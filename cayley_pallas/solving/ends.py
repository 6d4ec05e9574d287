"""Reads the two ends of a path: a state or a scramble, and targets that are states or moves."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.cube.facelets import letters_in, matched_ends
from cayley_pallas.graphs.cube.geometry import holdings, size_of, turns_of
from cayley_pallas.graphs.graph import Graph, with_notation
from cayley_pallas.graphs.notation.algorithms import holdings_of
from cayley_pallas.graphs.notation.labels import (
    are_letters,
    check_zero_based,
    is_nested,
    letters_of,
    numbers_of,
    split_state,
    with_own_letters,
)
from cayley_pallas.graphs.notation.reading import (
    checked_state,
    checked_states,
    from_positions,
    in_numbers,
)
from cayley_pallas.graphs.scrambles import Scrambled, scrambled


def one_state(graph: Graph, value: Any, name: str) -> np.ndarray:
    """Checks one state of `graph`, and reduces the entries of a matrix."""
    state = checked_state(graph, value, name)
    return state if graph.modulo is None else checks.residues(state, graph.modulo, name)


def endpoints(graph: Graph, start: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checks the two ends of a path. The default target is the central state."""
    start, target = from_positions(graph, start), from_positions(graph, target)
    if (made := made_by_moves(graph, target, start)) is not None:
        target = made
    begin, end = read_ends(graph, start, target, ("start", "target"), one_state)
    if graph.modulo is None:
        check_zero_based(begin, end, "start")
        check_zero_based(end, begin, "target")
    return begin, end


def read_ends(
    graph: Graph,
    start: Any,
    target: Any,
    names: tuple[str, str],
    read: Callable[[Graph, Any, str], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Both are read in the same letters."""
    graph = _reading_letters_of(graph, target, names[1])
    begin = read(graph, start, names[0])
    end = graph.central_state if target is None else read(graph, target, names[1])
    if graph.modulo is None:
        return matched_ends(graph, (start, target), begin, end)
    return begin, end


def made_by_moves(graph: Graph, target: Any, start: Any = None) -> np.ndarray | None:
    """What a target that is an algorithm makes of the central state. None for any other."""
    if not isinstance(target, str) or not target.strip():
        return None
    words: list[Any] = []
    with suppress(InputError):
        words = split_state(target)
    if words and (";" in target or not are_letters(words) or _nearly_fills(graph, words, start)):
        return None
    try:
        state = scrambled(graph, graph.central_state, target).state
    except InputError as error:
        if is_nested(target) or len(words) == graph.central_state.size:
            return None
        cause = str(error).removeprefix("path: ")
        raise InputError(
            f"target {target!r:.60} is no state, which has {graph.central_state.size:,} labels, "
            f"and no algorithm: {cause}"
        ) from None
    if len(words) == graph.central_state.size and graph.modulo is None:
        raise InputError(
            f"target {target!r:.60} may be a state or moves; write it with ; between the labels, "
            "or with dots between the moves"
        )
    return state


def _nearly_fills(graph: Graph, words: list[str], start: Any) -> bool:
    """Such letters are a state, even with one left out, if they may be facelets or labels."""
    size = graph.central_state.size
    counts = len(words), len("".join(words))
    if graph.modulo is None and turns_of(graph.generators):
        return "".join(words).isalpha() and max(counts) > size // 2
    if abs(len(words) - size) > 1:
        return False
    with suppress(InputError):
        if set(words) <= set(letters_of(start)):
            return True
    with suppress(InputError):
        return bool(numbers_of(words, graph.central_state, graph.notation.letters, ""))
    return False


def start_and_targets(graph: Graph, start: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """As `endpoints`, but the target may be a list of states, and comes as a batch."""
    start, target = from_positions(graph, start), from_positions(graph, target)
    if (several := _several(graph, start, target)) is None:
        begin, end = endpoints(graph, start, target)
        return begin, end[None]
    begin, _ = endpoints(graph, start, several[0])
    reading = _reading_letters_of(graph, several[0])
    if not isinstance(several, np.ndarray):
        for each in several[1:] if reading.central_state is not graph.central_state else ():
            if not np.array_equal(endpoints(graph, start, each)[0], begin):
                raise InputError("the masks show different pieces, so solve for one at a time")
        ends = np.stack([checked_state(reading, each, "target") for each in several])
    else:
        ends = checked_states(reading, several, "target")
    if graph.modulo is not None:
        return begin, checks.residues(ends, graph.modulo, "target")
    if turns_of(graph.generators):
        pairs = zip(several, ends, strict=True)
        ends = np.stack([matched_ends(reading, (start, t), begin, end)[1] for t, end in pairs])
    return begin, ends


def _several(graph: Graph, start: Any, target: Any) -> Any:
    """The states of a target that lists them, with any moves made. None if it is one."""
    if not isinstance(target, list | tuple | np.ndarray) or getattr(target, "ndim", 1) == 0:
        return None
    if _is_state(graph, target):
        return None
    if are_letters(target) and _nearly_fills(graph, list(target), start) and len(target[0]) == 1:
        return None
    if not isinstance(target, np.ndarray):
        target = [from_positions(graph, each) for each in target]
        made = [made_by_moves(graph, each, start) for each in target]
        target = [each if new is None else new for each, new in zip(target, made, strict=True)]
    return target if len(target) and _is_state(graph, target[0]) else None


def _is_state(graph: Graph, value: Any) -> bool:
    try:
        one_state(_reading_letters_of(graph, value), value, "target")
    except (InputError, TypeError, LookupError):
        return False
    return True


def scramble_and_targets(graph: Graph, scramble: Any, target: Any) -> tuple[Scrambled, np.ndarray]:
    """It starts from the first target, or from the central state if that target is moves."""
    first = target = from_positions(graph, target)
    if (several := _several(graph, None, target)) is not None:
        first = target[0] if isinstance(target, list | tuple) else several[0]
    is_central = first is None or made_by_moves(graph, first) is not None
    if not is_central:  # Or its flaw would be laid to a start.
        read_ends(graph, first, first, ("target", "target"), one_state)
    origin, targets = start_and_targets(graph, graph.central_state if is_central else first, target)
    made = scrambled(graph, origin if is_central else targets[0], scramble)
    return made._replace(path=None) if is_central and first is not None else made, targets


def in_any_orientation(graph: Graph, targets: np.ndarray) -> np.ndarray:
    """Each target as it is, and then however the puzzle is held."""
    if turns_of(graph.generators):
        rotations = holdings(size_of(targets.shape[1]))
    elif graph.notation.rotations and graph.notation.others:
        rotations = np.stack([holding for holding, _ in holdings_of(graph)])
    else:
        raise InputError("any orientation needs a cube, or a puzzle file that defines rotations")
    return np.concatenate([targets[:, rotation] for rotation in rotations])


def _reading_letters_of(graph: Graph, target: Any, name: str = "target") -> Graph:
    """A target in letters that the graph does not know defines them, as a central state does."""
    if not letters_of(target):
        return graph
    is_cube = graph.modulo is None and letters_in(graph.generators, target, name)
    try:
        in_numbers(graph, target, name)
    except InputError:
        if not is_cube:
            return with_notation(graph, letters=with_own_letters(target)[1], facelets=False)
        with suppress(InputError):
            return graph.with_central_state(target)
        raise
    return graph
