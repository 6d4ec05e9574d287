"""The definition of a graph: generators, and the state that searches start from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph:
    """A Cayley or coset graph. Generator `p` takes a state to `new[i] = old[p[i]]`.

    Args:
        generators: Permutations of `0..n-1`. They need not be closed under inverses.
        central_state: `n` integer labels, which may repeat. The default is `0..n-1`.
        names: One distinct name for each generator. The default is `g0`, `g1`, ...
    """

    generators: np.ndarray
    central_state: np.ndarray
    names: tuple[str, ...]

    def __init__(
        self, generators: Any, central_state: Any = None, names: Sequence[str] | None = None
    ) -> None:
        moves = checks.permutations(generators)
        count, n = moves.shape
        if central_state is None:
            centre = np.arange(n, dtype=np.int64)
        else:
            centre = checks.state(central_state, (n,), "central_state")
        moves.flags.writeable = centre.flags.writeable = False
        object.__setattr__(self, "generators", moves)
        object.__setattr__(self, "central_state", centre)
        object.__setattr__(self, "names", _checked_names(names, count))

    def __repr__(self) -> str:
        count, n = self.generators.shape
        return f"Graph({count} generators on {n} points)"


def _checked_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"g{i}" for i in range(count))
    if isinstance(names, str) or not hasattr(names, "__len__") or len(names) != count:
        raise InputError(f"names must be a list of {count} strings, one for each generator")
    seen: set[str] = set()
    for i, name in enumerate(names):
        if not isinstance(name, str) or not name:
            raise InputError(f"names[{i}] must be a non-empty string; got {name!r}")
        if name in seen:
            raise InputError(f"names[{i}] repeats the name {name!r}")
        seen.add(name)
    return tuple(map(str, names))


def steps_to_undo(graph: Graph) -> int | None:
    """A number of moves that is enough to undo any one move, or None if none is known.

    A neighbour of layer d then lies no further back than layer d minus this number.
    """
    present = {move.tobytes() for move in graph.generators}
    inverses = np.argsort(graph.generators, axis=1).astype(np.int64)
    return max(
        1 if inverse.tobytes() in present else _order(inverse.tolist()) - 1 for inverse in inverses
    )


def _order(permutation: list[int]) -> int:
    unseen = set(permutation)
    order = 1
    while unseen:
        point, length = unseen.pop(), 1
        while (point := permutation[point]) in unseen:
            unseen.remove(point)
            length += 1
        order = math.lcm(order, length)
    return order
