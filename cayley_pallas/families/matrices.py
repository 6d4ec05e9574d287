"""Matrix groups, over the integers or modulo a number."""

import numpy as np

from cayley_pallas.families.registry import check_range, family
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.limits import check_size


def _elementary(n: int, row: int, column: int, entry: int = 1) -> np.ndarray:
    matrix = np.eye(n, dtype=np.int64)
    matrix[row, column] = entry
    return matrix


@family
def heisenberg(n: int = 3, modulo: int = 0, add_inverses: bool = True) -> Graph:
    """The Heisenberg group of n by n matrices.

    They differ from the identity only in the first row and in the last column. `xi` has a
    1 at (0, i), and `yi` at (i, n-1).
    """
    check_range("n", n, 3)
    check_size(4 * (n - 2), n * n)
    inner = range(1, n - 1)
    moves = {f"x{i if n > 3 else ''}": _elementary(n, 0, i) for i in inner}
    moves |= {f"y{i if n > 3 else ''}": _elementary(n, i, n - 1) for i in inner}
    graph = Graph.from_matrices(moves, modulo)
    return graph.with_inverses() if add_inverses else graph


@family
def special_linear_fundamental_roots(n: int, modulo: int = 0) -> Graph:
    """SL(n), by the elementary matrices next to the diagonal.

    `ei` has a 1 at (i-1, i), and `fi` at (i, i-1). Their inverses are `ei'` and `fi'`.
    """
    check_range("n", n, 2)
    check_size(4 * (n - 1), n * n)
    moves = {
        f"{letter}{i}{prime}": _elementary(n, row, column, entry)
        for i in range(1, n)
        for letter, row, column in (("e", i - 1, i), ("f", i, i - 1))
        for prime, entry in (("", 1), ("'", -1))
    }
    return Graph.from_matrices(moves, modulo)


@family
def special_linear_root_weyl(n: int, modulo: int = 0) -> Graph:
    """SL(n), by one elementary matrix and a signed cyclic shift.

    `e` has a 1 at (0, 1), and `w` shifts the rows up. Their inverses are `e'` and `w'`.
    """
    check_range("n", n, 2)
    check_size(4, n * n)
    shift = np.eye(n, k=1, dtype=np.int64)
    shift[-1, 0] = 1 if n % 2 else -1  # The sign that makes the determinant 1.
    moves = {"e": _elementary(n, 0, 1), "e'": _elementary(n, 0, 1, -1), "w": shift, "w'": shift.T}
    return Graph.from_matrices(moves, modulo)
