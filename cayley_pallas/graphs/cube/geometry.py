"""The N by N by N cube, from the places of its stickers in space.

A graph counts as a cube by its generators alone, so every graph that is derived from one, or
stored and loaded, is one too.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cayley_pallas.groups.permutations import row_chunks

FACES = "UFRBLD"  # in the order of the stickers
AXES = "FRD"  # Slices count from these faces, and turn clockwise as seen from them.

_RIGHT, _UP, _FRONT = np.eye(3, dtype=np.int64)
# The outward normal, and the way that leads to the next row.
_FRAMES = {
    "U": (_UP, _FRONT),
    "F": (_FRONT, -_UP),
    "R": (_RIGHT, -_UP),
    "B": (-_FRONT, -_UP),
    "L": (-_RIGHT, -_UP),
    "D": (-_UP, -_FRONT),
}


class Turn(NamedTuple):
    axis: str
    quarters: tuple[int, ...]  # from 0 to 3, for each slice

    def times(self, count: int) -> "Turn":
        return Turn(self.axis, tuple(count * each % 4 for each in self.quarters))


def _stickers(size: int) -> np.ndarray:
    """(6 size^2, 3) centres, in half widths of a sticker from the centre of the cube."""
    row, column = (2 * index.reshape(-1, 1) + 1 - size for index in np.indices((size, size)))
    frames = (_FRAMES[face] for face in FACES)
    return np.concatenate(
        [size * normal + row * down + column * np.cross(normal, down) for normal, down in frames]
    )


@lru_cache(maxsize=6)
def _rotation(size: int, axis: str) -> tuple[np.ndarray, np.ndarray]:
    """A quarter turn of the whole cube, and the slice that each sticker lies in."""
    stickers, normal = _stickers(size), _FRAMES[axis][0]
    height = stickers @ normal
    came_from = np.cross(normal, stickers) + height[:, None] * normal
    weights = (2 * size + 1) ** np.arange(3)  # One distinct number for each place.
    by_place = np.argsort(stickers @ weights)
    whole = by_place[np.searchsorted(stickers @ weights, came_from @ weights, sorter=by_place)]
    return whole, np.minimum((size - height) // 2, size - 1)


def slice_turns(size: int, axis: str) -> list[np.ndarray]:
    """Each slice's quarter turn."""
    whole, depth = _rotation(size, axis)
    return [np.where(depth == i, whole, np.arange(len(whole))) for i in range(size)]


@lru_cache(maxsize=2)
def holdings(size: int) -> np.ndarray:
    """The 24 rotations of the whole cube, as permutations. The first is the identity."""
    found = [np.arange(6 * size**2)]
    for holding in found:
        turned = (holding[_rotation(size, axis)[0]] for axis in AXES)
        found += [new for new in turned if not any(np.array_equal(new, old) for old in found)]
    return np.stack(found)


def rotated_faces(faces: str, axis: str, amount: int) -> str:
    """Which are in the places of FACES, after the whole cube has turned."""
    for _ in range(amount % 4):
        faces = "".join(faces[sticker // 4] for sticker in _rotation(2, axis)[0][::4])
    return faces


def pieces_of(size: int) -> np.ndarray:
    """For each sticker, a number that it shares with the others of its piece."""
    front, right, down = (_rotation(size, axis)[1] for axis in AXES)
    return (front * size + right) * size + down


def size_of(points: int) -> int:
    return math.isqrt(points // 6)


def turns_of(generators: np.ndarray) -> list[Turn] | None:
    """What each generator turns, or None unless all turn slices of a cube about one axis."""
    points = generators.shape[1]
    if generators.ndim != 2 or (size := size_of(points)) < 2 or points != 6 * size**2:
        return None
    turns: list[Turn] = []
    for some in row_chunks(generators):
        found = {i: turn for axis in AXES for i, turn in _turns_about(some, size, axis).items()}
        if len(found) < len(some):
            return None
        turns += [found[i] for i in range(len(some))]
    return turns


def _turns_about(moves: np.ndarray, size: int, axis: str) -> dict[int, Turn]:
    whole, depth = _rotation(size, axis)
    points = np.arange(len(whole))
    powers = np.stack([points, whole, whole[whole], np.argsort(whole)])
    # One sticker of each slice suggests how far it turns, and all stickers must agree.
    moving = np.flatnonzero(whole != points)
    witnesses = moving[np.unique(depth[moving], return_index=True)[1]]
    quarters = (moves[:, None, witnesses] == powers[:, witnesses]).argmax(axis=1)
    agree = (powers[quarters[:, depth], points] == moves).all(axis=1)
    return {i: Turn(axis, tuple(quarters[i].tolist())) for i in np.flatnonzero(agree).tolist()}
