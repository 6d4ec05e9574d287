"""The N by N by N cube, from the places of its stickers in space."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.families.registry import check_range, family, permutation_graph
from cayley_pallas.graphs.graph import Graph
from cayley_pallas.graphs.limits import check_size

METRICS = ("QSTM", "QTM", "HTM", "ATM", "fixed_QTM", "fixed_HTM")

_RIGHT, _UP, _FRONT = np.eye(3, dtype=np.int64)
# The faces U, F, R, B, L, D: the outward normal, and the way that leads to the next row.
_FACES = (
    (_UP, _FRONT),
    (_FRONT, -_UP),
    (_RIGHT, -_UP),
    (-_FRONT, -_UP),
    (-_RIGHT, -_UP),
    (-_UP, -_FRONT),
)
_AXES = {"f": _FRONT, "r": _RIGHT, "d": -_UP}


def _stickers(size: int) -> np.ndarray:
    """(6 size^2, 3) centres, in half widths of a sticker from the centre of the cube."""
    row, column = (2 * index.reshape(-1, 1) + 1 - size for index in np.indices((size, size)))
    return np.concatenate(
        [size * normal + row * down + column * np.cross(normal, down) for normal, down in _FACES]
    )


def _slice_turns(size: int, axis: np.ndarray) -> list[np.ndarray]:
    """Each slice's quarter turn, from the face that `axis` points at, clockwise seen from it."""
    stickers = _stickers(size)
    height = stickers @ axis
    came_from = np.cross(axis, stickers) + height[:, None] * axis
    weights = (2 * size + 1) ** np.arange(3)  # One distinct number for each place.
    by_place = np.argsort(stickers @ weights)
    whole = by_place[np.searchsorted(stickers @ weights, came_from @ weights, sorter=by_place)]
    depth = np.minimum((size - height) // 2, size - 1)
    return [np.where(depth == i, whole, np.arange(len(whole))) for i in range(size)]


def _single_turns(size: int, metric: str) -> Iterator[tuple[str, np.ndarray]]:
    for letter, axis in _AXES.items():
        for depth, turn in enumerate(_slice_turns(size, axis)):
            name = f"{letter}{depth}"
            if metric.startswith("fixed"):
                if depth > 0:
                    continue
                name = name.replace("r0", "r1")  # CayleyPy's name for this turn.
            elif metric != "QSTM" and 2 * depth + 1 == size:
                continue
            yield name, turn
            yield name + ("_inv" if metric == "QSTM" else "'"), np.argsort(turn)
            if metric.endswith("HTM"):
                yield f"{name}^2", turn[turn]


def _axial_turns(size: int) -> Iterator[tuple[str, np.ndarray]]:
    for label, letter in zip("XYZ", "rdf", strict=True):
        choices = [
            [None, (f"_s{depth}_cw", turn), (f"_s{depth}_ccw", np.argsort(turn))]
            for depth, turn in enumerate(_slice_turns(size, _AXES[letter]))
        ]
        for choice in product(*choices):
            name, move = "", np.arange(6 * size * size)
            for suffix, turn in filter(None, choice):
                name, move = name + suffix, move[turn]
            if name:
                yield f"axis_{label}{name}", move


@family
def rubik_cube(cube_size: int, metric: str) -> Graph:
    """The cube, in the metric QTM, HTM, QSTM, ATM, fixed_QTM or fixed_HTM.

    Stickers are numbered row by row on the faces U, F, R, B, L, D, which have the colours
    0 to 5. `f0`, `r0` and `d0` turn F, R and D clockwise, and `f1` the slice behind `f0`.

    Args:
        metric: What counts as one move. "QSTM": a quarter turn of any slice. "QTM": the
            same, but for the middle slices of an odd cube. "HTM": also their half turns.
            "ATM": quarter turns of any slices about one axis, at once. "fixed_QTM" and
            "fixed_HTM": the turns of F, R and D on the 2x2x2 cube, which fix one corner.
    """
    check_range("cube_size", cube_size, 2)
    known = next((name for name in METRICS if name.lower() == metric.lower()), None)
    if known is None:
        raise InputError(f"metric must be one of {', '.join(METRICS)}")
    if known.startswith("fixed") and cube_size != 2:
        raise InputError(f"the metric {known} is defined for cube_size 2 only")
    points = 6 * cube_size**2
    check_size(1, points)
    colours = np.arange(points) // cube_size**2
    if known == "ATM":
        return permutation_graph(points, 3 * (3**cube_size - 1), _axial_turns(cube_size), colours)
    count = (9 if known.endswith("HTM") else 6) * cube_size
    return permutation_graph(points, count, _single_turns(cube_size, known), colours)
