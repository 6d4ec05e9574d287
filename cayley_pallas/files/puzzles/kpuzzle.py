"""Reads the KPuzzle definitions and KPatterns of cubing.js, once their JSON is decoded."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.files.csv_file import column_name
from cayley_pallas.files.puzzles import pieces
from cayley_pallas.files.puzzles.pieces import Orbit, OrbitState, Position, PuzzleDefinition
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.checks import check_size
from cayley_pallas.graphs.notation.brackets import written_out
from cayley_pallas.terminal import first_few

_MOVE = r"[\w-]+'?"
# Earlier versions of cubing.js wrote these keys.
_SYNONYMS = {
    "startpieces": "defaultpattern",
    "startstatedata": "defaultpattern",
    "experimentalderivedmoves": "derivedmoves",
    "orientations": "numorientations",
    "permutation": "pieces",
    "orientationdelta": "orientation",
}


def is_kpuzzle(entry: Mapping[str, Any]) -> bool:
    keys = set(map(_key, entry))
    return bool(keys & {"orbits", "defaultpattern"}) and not keys & {"generators", "matrices"}


def read_kpuzzle(entry: Mapping[str, Any]) -> PuzzleDefinition:
    fields = _fields(entry, "orbits", "defaultPattern", "moves")
    title = fields["name"] if isinstance(fields.get("name"), str) else None
    puzzle = PuzzleDefinition(pieces.CUBING_JS, title)
    with blamed_on("orbits"):
        _add_orbits(puzzle, fields["orbits"])
    with blamed_on("moves"):
        check_size(len(_object(fields["moves"])), puzzle.points)
    with blamed_on("defaultPattern"):
        puzzle.solved = _position(fields["defaultpattern"], puzzle)
        puzzle.state({})  # It refuses here, under this key.
    for name, move in fields["moves"].items():
        with blamed_on(f"the move {name!r:.40}"):
            puzzle.moves[name] = _images(move, puzzle)
    with blamed_on("derivedMoves"):
        _add_derived(puzzle, _object(fields.get("derivedmoves") or {}))
    return puzzle


def kpattern(value: Any, puzzle: PuzzleDefinition) -> Position:
    for key in _object(value):
        if key not in puzzle.orbits and _key(key) in ("patterndata", "statedata"):
            return kpattern(value[key], puzzle)
    if not value.keys() & puzzle.orbits.keys():
        raise InputError(f"the pattern has none of the orbits {first_few([*puzzle.orbits])}")
    return _position(value, puzzle)


def _key(key: str) -> str:
    plain = column_name(key).replace("_", "")
    return _SYNONYMS.get(plain, plain)


def _object(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"expected an object in braces; got {value!r:.40}")
    return value


def _fields(value: Any, *required: str) -> dict[str, Any]:
    fields = {_key(key): item for key, item in _object(value).items()}
    if len(fields) < len(value):
        raise InputError("a key is given twice, in different spellings")
    for key in required:
        if _key(key) not in fields:
            raise InputError(f"the key {key} is missing; the keys are: {', '.join(value):.100}")
    return fields


def _add_orbits(puzzle: PuzzleDefinition, value: Any) -> None:
    if isinstance(value, Mapping):
        value = [{"orbitName": name, **_object(orbit)} for name, orbit in value.items()]
    if not isinstance(value, list) or not value:
        raise InputError(f"expected a list of at least one orbit; got {value!r:.40}")
    check_size(1, len(value))
    for orbit in value:
        fields = _fields(orbit, "orbitName", "numPieces", "numOrientations")
        size = checks.whole_number(fields["numpieces"], "numPieces", 1)
        count = checks.whole_number(fields["numorientations"], "numOrientations", 1)
        puzzle.add_orbit(str(fields["orbitname"]), size, count)


def _orbits_in(value: Any, puzzle: PuzzleDefinition) -> Iterator[tuple[str, Orbit]]:
    """Of a move or a pattern, which may leave some out."""
    orbits = puzzle.orbits
    unknown = [name for name in _object(value) if name not in orbits]
    # Puzzles keep the data of an orbit that they drop. But beside a missing one, it is a slip.
    if unknown and len(value) - len(unknown) < len(orbits):
        raise InputError(f"there is no orbit {unknown[0]:.40}")
    return ((name, orbits[name]) for name in value if name in orbits)


def _row(fields: Mapping[str, Any], key: str, orbit: Orbit, limit: int) -> np.ndarray:
    numbers = checks.state(fields[_key(key)], (orbit.size,), key)
    if key in ("orientation", "orientationDelta"):  # A dial may turn backwards.
        numbers = np.where((-limit < numbers) & (numbers < 0), numbers + limit, numbers)
    pieces.check_below(numbers, limit, key)
    return numbers.astype(np.int64)


def _images(value: Any, puzzle: PuzzleDefinition) -> np.ndarray:
    result = np.arange(puzzle.points)
    for name, orbit in _orbits_in(value, puzzle):
        with blamed_on(f"orbit {name:.40}"):
            fields = _fields(value[name], "permutation", "orientationDelta")
            places = _row(fields, "permutation", orbit, orbit.size)
            twists = _row(fields, "orientationDelta", orbit, orbit.orientations)
            pieces.check_permutation(places, 0)
            result[orbit.points] = pieces.images(orbit, places, twists)
    return result


def _position(value: Any, puzzle: PuzzleDefinition) -> Position:
    position = {}
    for name, orbit in _orbits_in(value, puzzle):
        with blamed_on(f"orbit {name:.40}"):
            fields, count = _fields(value[name], "pieces", "orientation"), orbit.orientations
            places = _row(fields, "pieces", orbit, 2**31)
            twists, periods = _row(fields, "orientation", orbit, count), np.full(orbit.size, count)
            if fields.get("orientationmod") is not None:
                given = _row(fields, "orientationMod", orbit, count + 1)
                periods = np.where(given, given, periods)
                if (count % periods).any():
                    raise InputError(f"orientationMod must be 0, or divide {count}")
            position[name] = OrbitState(places, twists, periods)
    return position


def _add_derived(puzzle: PuzzleDefinition, texts: Mapping[str, Any]) -> None:
    check_size(len(texts), 1)
    for name, text in texts.items():
        with blamed_on(f"the move {name!r:.40}"):
            if not isinstance(text, str):
                raise InputError(f'expected moves such as "[x: U]"; got {text!r:.40}')
            if name in puzzle.moves:
                continue
            puzzle.add_derived(
                name, sequence := written_out(text, _MOVE, puzzle.moves.__contains__)
            )
        # One move by itself gets only another name, unless that makes a move of a rotation.
        base = sequence[0][0].removesuffix("'") if len(sequence) == 1 else ""
        is_defined = base in puzzle.moves or base in texts
        if base and is_defined and not puzzle.dialect.is_rotation(base):
            puzzle.aliases.add(name)
