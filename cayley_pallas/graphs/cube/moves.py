"""A cube's moves in the usual notation, `R U2 F'`, to and from its generators."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations_with_replacement, groupby

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.cube.geometry import FACES, Turn, rotated_faces
from cayley_pallas.graphs.notation.brackets import Moves

_OPPOSITE = {"F": "B", "R": "L", "D": "U"}
_AXIS = {face: axis for axis, far in _OPPOSITE.items() for face in (axis, far)}
_MIDDLES = {"M": "L", "E": "D", "S": "F"}  # Each turns as this face does.
_ROTATIONS = {"x": "R", "y": "U", "z": "F"}
_AMOUNTS = {1: "", 2: "2", 3: "'"}
# A small letter takes no digit but 2, so that a wrong name such as `r1` is no wide move.
MOVE = (
    r"(?:(?:[0-9]{1,4}-)?[0-9]{1,4})?(?:[UDFBRL]w?[123]?|[udfbrl]2?(?![0-9]))(?:'2?)?"
    r"|[MESxyzXYZ][123]?(?:'2?)?"
    r"|\[\s*[udfbrl]2?(?:'2?)?\s*\]"  # A rotation, in the older rules of the WCA.
)
_PARTS = re.compile(r"(?:(?:(\d+)-)?(\d+))?([A-Za-z])(w?)(\d?)('?)(2?)")


def spelt(
    moves: Moves, turns: Sequence[Turn], index_of: Mapping[str, int] | None = None
) -> tuple[list[int], str]:
    """The generators that make these moves, which are names if `index_of` is given.

    What they cannot make may be a rotation, or the other slices' turn with one. That renames the
    moves that follow, so this also tells which faces end in the places of FACES.
    """
    generator_of = {turn: index for index, turn in reversed(list(enumerate(turns)))}

    @cache
    def spell(move: str, exponent: int, faces: str) -> tuple[list[int], str]:
        if index_of is None:
            axis, slices, amount = _meaning(move, len(turns[0].quarters))
        elif exponent == 1:
            return [index_of[move]], faces
        else:
            (axis, slices), amount = turns[index_of[move]], 1
        amount, face = amount * exponent, faces[FACES.index(axis)]
        if (found := _express(*_about(face, slices, amount), generator_of)) is not None:
            return found, faces
        if index_of is None:
            others = tuple(1 - each for each in slices)
            if (found := _express(*_about(face, others, -amount), generator_of)) is not None:
                return found, rotated_faces(faces, axis, amount)
        inverse = "the inverse of " * (exponent < 0)
        raise InputError(f"path: this cube has no generators that make {inverse}{move!r}")

    path, faces = list[int](), FACES
    for move, exponent in moves:
        steps, faces = spell(move, exponent, faces)
        path += steps
    return path, faces


def as_held(turn: Turn, faces: str) -> Turn:
    """What a turn is called while these faces are in the places of FACES."""
    axis, quarters, sign = _about(FACES[faces.index(turn.axis)], turn.quarters, 1)
    return Turn(axis, quarters).times(sign)


def _about(face: str, slices: tuple[int, ...], amount: int) -> tuple[str, tuple[int, ...], int]:
    """The same turn, as seen from its axis."""
    return (face, slices, amount) if face in _OPPOSITE else (_AXIS[face], slices[::-1], -amount)


def usual_turn(move: str, size: int) -> Turn | None:
    """What one move of the usual notation turns. None if this cube has no such move."""
    try:
        axis, slices, amount = _meaning(move, size)
    except InputError:
        return None
    return Turn(axis, slices).times(amount)


def _meaning(move: str, size: int) -> tuple[str, tuple[int, ...], int]:
    """A move's axis, 1 for each slice that turns about it, and by how many quarters."""
    first, last, face, wide, digit, prime, twice = _PARTS.findall(move)[0]
    if face in _MIDDLES:
        if size % 2 == 0:
            raise InputError(f"path: {move!r} needs a middle slice; write inner ones as 2R, 2U, 2F")
        face, low, high = _MIDDLES[face], size // 2 + 1, size // 2 + 1
    elif face.lower() in _ROTATIONS:
        face, low, high = _ROTATIONS[face.lower()], 1, size
    elif move.startswith("["):
        face, low, high = face.upper(), 1, size
    elif wide or face.islower():
        face, low, high = face.upper(), int(first or 1), int(last or 2)
    else:
        low, high = int(first or last or 1), int(last or 1)
    if not 1 <= low <= high <= size:
        raise InputError(f"path: {move!r} must turn slices from 1 to {size}")
    slices = tuple(int(low <= depth <= high) for depth in range(1, size + 1))
    amount = int(digit or 1) * int(twice or 1) * (-1 if prime else 1)
    return _about(face, slices, amount)


def _express(
    axis: str, slices: tuple[int, ...], amount: int, generator_of: Mapping[Turn, int]
) -> list[int] | None:
    """The fewest generators that turn these slices together, or else one slice after another."""
    multiples = (1, 3, 2) if amount > 0 else (3, 1, 2)
    turns = {k: Turn(axis, slices).times(k) for k in multiples}
    at_hand = [k for k in multiples if turns[k] in generator_of]
    for count in range(4):
        for choice in combinations_with_replacement(at_hand, count):
            if (sum(choice) - amount) % 4 == 0:
                return [generator_of[turns[k]] for k in choice]
    if np.count_nonzero(slices) == 1:
        return None
    path: list[int] = []
    for depth in np.flatnonzero(slices).tolist():
        alone = tuple(int(i == depth) for i in range(len(slices)))
        if (part := _express(axis, alone, amount * slices[depth], generator_of)) is None:
            return None
        path += part
    return path


def write_path(turns: Iterable[Turn]) -> str:
    """Two equal quarter turns are written as one half turn. Nothing else is merged."""
    moves = []
    for (face, quarters), run in groupby(move for turn in turns for move in _as_moves(turn)):
        count = len(list(run))
        halves, singles = divmod(count, 2) if quarters % 2 else (0, count)
        moves += [face + "2"] * halves + [face + _AMOUNTS[quarters]] * singles
    return " ".join(moves)


def _as_moves(turn: Turn) -> Iterator[tuple[str, int]]:
    """Wide turns get a `w`, because `r2` is the name of a generator."""
    size, depth = len(turn.quarters), 0
    for quarters, run in groupby(turn.quarters):
        first, depth = depth, depth + len(list(run))
        for face, name in _names_of_slices(turn.axis, first, depth, size) if quarters else ():
            yield name, quarters if face == turn.axis else 4 - quarters


def _names_of_slices(axis: str, first: int, stop: int, size: int) -> list[tuple[str, str]]:
    """The moves that turn a range of slices, each with the face that it turns like."""
    far, count = _OPPOSITE[axis], stop - first
    if count == size or (size, first, stop) == (3, 1, 2):
        table = _ROTATIONS if count == size else _MIDDLES
        return [(face, name) for name, face in table.items() if face in (axis, far)]
    if count > 1 and (first == 0 or stop == size):
        face = far if first else axis
        return [(face, f"{count if count > 2 else ''}{face}w")]
    nearest = [(axis, i + 1) if 2 * i < size else (far, size - i) for i in range(first, stop)]
    return [(face, f"{depth if depth > 1 else ''}{face}") for face, depth in nearest]
