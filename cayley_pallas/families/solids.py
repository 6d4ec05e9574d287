"""Puzzles on the tetrahedron and the dodecahedron, from the places of their stickers in space.

The x axis points right, y up and z to the front.
"""

import math
from collections.abc import Iterable
from itertools import combinations, product

import numpy as np

from cayley_pallas.families.registry import family, permutation_graph
from cayley_pallas.graphs.graph import Graph

_UP = np.array([0.0, 1.0, 0.0])


def _direction(height: float, degrees: float) -> np.ndarray:
    """The unit vector at this height, turned by `degrees` from the front to the right."""
    radius, angle = math.sqrt(1 - height**2), math.radians(degrees)
    return np.array([radius * math.sin(angle), height, radius * math.cos(angle)])


def _turn(stickers: np.ndarray, axis: np.ndarray, order: int, moving: np.ndarray) -> np.ndarray:
    """Where one step, clockwise seen from the tip of a unit axis, takes each `moving` sticker.

    As a generator this turns a state the other way, which is CayleyPy's sense of these moves.
    """
    angle = 2 * math.pi / order
    along = np.outer(stickers @ axis, axis)
    turned = along + (stickers - along) * math.cos(angle)
    turned -= np.cross(axis, stickers) * math.sin(angle)
    nearest = np.linalg.norm(turned[:, None] - stickers, axis=2).argmin(axis=1)
    return np.where(moving, nearest, np.arange(len(stickers)))


def _with_inverses(turns: dict[str, np.ndarray], points: int) -> Graph:
    moves: Iterable[tuple[str, np.ndarray]] = (
        move
        for name, turn in turns.items()
        for move in ((name, turn), (f"{name}_inv", np.argsort(turn)))
    )
    return permutation_graph(points, 2 * len(turns), moves)


@family
def pyraminx() -> Graph:
    """The Pyraminx, by turns of its four tips and its four faces.

    Its 36 stickers are numbered face by face, F, BR, BL, D, and row by row on a face.
    """
    corners = {"r": _direction(-1 / 3, 60), "l": _direction(-1 / 3, -60)}
    corners |= {"b": _direction(-1 / 3, 180), "u": _UP}
    # A face's nine centres, as ninths of its three corners, row by row from the first.
    ninths = [w for w in product(range(8, 0, -1), repeat=3) if sum(w) == 9]
    ninths = [w for w in ninths if w[0] % 3 == w[1] % 3 != 0]
    ninths.sort(key=lambda w: (-(w[0] // 3), w[2] - w[1]))
    faces = [np.array([corners[name] for name in face]) for face in ("ulr", "urb", "ubl", "brl")]
    stickers = np.concatenate([np.array(ninths) @ face / 9 for face in faces])
    # From a face at -1/3 to the opposite corner at 1, the cuts are at 1/9 and 5/9.
    turns = {tip: _turn(stickers, a, 3, stickers @ a > 5 / 9) for tip, a in corners.items()}
    for face, axis in zip(("BL", "BR", "F", "D"), corners.values(), strict=True):
        turns[face] = _turn(stickers, -axis, 3, stickers @ axis < 1 / 9)
    return _with_inverses(turns, len(stickers))


@family
def megaminx() -> Graph:
    """The Megaminx, by fifths of a turn of its twelve faces.

    Its 120 moving stickers are numbered piece by piece, the corners before the edges.
    """
    ring = 1 / math.sqrt(5)  # The cosine of the angle between the normals of adjacent faces.
    normals = {"U": _UP, "D": -_UP}
    for upper, lower, degrees in (
        ("F", "B", 0),
        ("L", "DR", -72),
        ("BL", "FR", -144),
        ("BR", "FL", 144),
        ("R", "DL", 72),
    ):
        normals |= {upper: _direction(ring, degrees), lower: -_direction(ring, degrees)}
    pieces = [
        faces
        for count in (3, 2)
        for faces in combinations(normals, count)
        if all(normals[a] @ normals[b] > 0 for a, b in combinations(faces, 2))
    ]
    owners = [(piece, face) for piece in pieces for face in piece]
    stickers = np.array([sum(normals[f] for f in (face, *piece)) for piece, face in owners])
    turns = {
        f"M_{face}": _turn(stickers, axis, 5, np.array([face in piece for piece, _ in owners]))
        for face, axis in normals.items()
    }
    return _with_inverses(turns, len(stickers))
