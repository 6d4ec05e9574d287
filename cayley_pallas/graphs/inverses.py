"""The inverses of a graph's generators, and which moves undo which."""

from collections.abc import Iterable, Iterator

import numpy as np

from cayley_pallas.graphs.definition import Definition
from cayley_pallas.groups import matrices
from cayley_pallas.groups.permutations import order_of, row_chunks

# Beyond this order, a window of earlier layers saves a search nothing worth the powers.
_MAX_MATRIX_ORDER = 64


def has_inverses(graph: Definition) -> bool:
    return all(inverse is not None for inverse in each_inverse(graph))


def each_inverse(graph: Definition) -> Iterator[np.ndarray | None]:
    """Each generator's inverse, or None for a matrix that has none."""
    for some in row_chunks(graph.generators):
        if graph.modulo is None:
            yield from np.argsort(some, axis=1).astype(np.int64, copy=False)
        else:
            yield from (matrices.inverse(matrix, graph.modulo) for matrix in some)


class MoveIndex:
    """Finds the last of some moves that equals a given one. It holds no copies of them."""

    def __init__(self, moves: Iterable[np.ndarray]) -> None:
        self._by_hash: dict[int, list[tuple[int, np.ndarray]]] = {}
        self._count = 0
        for move in moves:
            self.add(move)

    def add(self, move: np.ndarray) -> None:
        self._by_hash.setdefault(hash(move.tobytes()), []).append((self._count, move))
        self._count += 1

    def find(self, move: np.ndarray) -> int | None:
        for index, known in reversed(self._by_hash.get(hash(entries := move.tobytes()), ())):
            if known.tobytes() == entries:
                return index
        return None


def inverse_indices(graph: Definition) -> list[int | None]:
    """For each generator, the index of a generator that undoes it, or None."""
    index = MoveIndex(graph.generators)
    return [None if move is None else index.find(move) for move in each_inverse(graph)]


def order_of_move(move: np.ndarray, modulo: int | None, limit: int) -> int | None:
    """None for a matrix that has none up to the limit."""
    return order_of(move) if modulo is None else matrices.order(move, modulo, limit)


def steps_to_undo(graph: Definition) -> int | None:
    """A number of moves that is enough to undo any one move, or None if none is known.

    A neighbour of layer d then lies no further back than layer d minus this number.
    """
    steps = 1
    for move, undo in zip(graph.generators, inverse_indices(graph), strict=True):
        if undo is not None:
            continue
        if (order := order_of_move(move, graph.modulo, _MAX_MATRIX_ORDER)) is None:
            return None
        steps = max(steps, order - 1)
    return steps
