"""Puzzles of pieces with orientations, as ksolve and KPuzzle define them, turned into graphs.

Such a puzzle is a product of wreath products, one for each *orbit*: a set of pieces that may take
each other's places. A place for a piece with k orientations becomes k points, which a twist shifts
in a circle. A *derived* move is defined as a sequence of other moves.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.files.problem import Problem
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.checks import MAX_ENTRIES, check_size
from cayley_pallas.graphs.definition import PositionReader, derived
from cayley_pallas.graphs.graph import Graph, with_notation
from cayley_pallas.graphs.notation.brackets import MAX_MOVES, Moves
from cayley_pallas.graphs.powers import readings
from cayley_pallas.groups.permutations import order_of, permutation_power

_MAX_STEPS = 2 * MAX_ENTRIES
_STEPS_FOR_A_PRODUCT = 1000  # what one costs even on a few points
_Power = tuple[str, int]


@dataclass(frozen=True)
class Dialect:
    """How a format's own program reads the names of moves."""

    rotation: re.Pattern[str]
    has_digits_in_names: bool  # If not, `A12` is always `A` twelve times.

    def is_rotation(self, name: str) -> bool:
        return self.rotation.fullmatch(name) is not None


TWSEARCH = Dialect(re.compile(r"[xyz][2']?|[A-Z_]+v"), has_digits_in_names=True)
CUBING_JS = Dialect(re.compile(r"(?:[xyz]|.+v)[0-9]*'?"), has_digits_in_names=False)


@dataclass(frozen=True)
class Orbit:
    size: int
    orientations: int
    start: int  # its first point

    @property
    def points(self) -> slice:
        return slice(self.start, self.start + self.size * self.orientations)


class OrbitState(NamedTuple):
    """What is at each place. Pieces count from 0, and equal ones have one number."""

    pieces: np.ndarray
    twists: np.ndarray
    periods: np.ndarray  # After how many twists each looks the same; 1 if that is ignored.


ANY = -2  # A piece that has no number. Some files have a 0 where pieces count from 1.
Position = dict[str, OrbitState]  # An orbit that is left out is solved.


@dataclass
class PuzzleDefinition:
    """What a reader has gathered so far. Moves are permutations of the points."""

    dialect: Dialect
    title: str | None = None
    orbits: dict[str, Orbit] = field(default_factory=dict)
    points: int = 0
    moves: dict[str, np.ndarray] = field(default_factory=dict)
    derived: dict[str, Moves] = field(default_factory=dict)
    aliases: set[str] = field(default_factory=set)  # derived moves that only rename another
    solved: Position = field(default_factory=dict)
    _derived_length: int = 0

    def add_orbit(self, name: str, size: int, orientations: int) -> None:
        if name in self.orbits:
            raise InputError(f"the set {name!r:.40} is defined twice")
        self.orbits[name] = Orbit(size, orientations, self.points)
        self.points += size * orientations
        check_size(1, self.points)

    def add_derived(self, name: str, sequence: Moves) -> None:
        self.derived[name] = sequence
        self._derived_length += len(sequence)
        if self._derived_length > MAX_MOVES:
            raise InputError(f"the sequences hold more than the limit of {MAX_MOVES:,} moves")

    def state(self, position: Position) -> np.ndarray:
        """In the labels of the graph's central state."""
        parts = []
        for name, orbit in self.orbits.items():
            size, count = orbit.size, orbit.orientations
            plain = OrbitState(np.arange(size), np.zeros(size, np.int64), np.full(size, count))
            solved = self.solved.get(name, plain)
            with blamed_on(f"the set {name:.40}"):
                parts.append(_labels(orbit, _like(position.get(name, solved), solved)))
        return np.unique_inverse(np.concatenate(parts)).inverse_indices

    def problem(self, positions: PositionReader) -> Problem:
        """The graph of all its moves, but rotations and aliases, which only help to define them."""
        defined = [*self.moves, *self.derived]
        check_size(len(defined), self.points)
        known = _with_derived(self)
        rotations = tuple(filter(self.dialect.is_rotation, defined))
        left_out = self.aliases.union(rotations)
        if not (names := [name for name in defined if name not in left_out]):
            raise InputError("the puzzle has no moves; rotations such as x and Rv are none")
        generators = checks.frozen_rows((known[name] for name in names), len(names), self.points)
        graph = Graph(generators, self.state({}), names, title=self.title)
        others = {name: known[name] for name in defined if name in left_out}
        graph = with_notation(graph, rotations=rotations, others=others, positions=positions)
        return Problem(graph, wants_inverses=True, with_inverses=_with_powers)


def check_below(values: np.ndarray, limit: int, what: str) -> None:
    if (wrong := values[(values < 0) | (values >= limit)]).size:
        raise InputError(f"{what} must be from 0 to {limit - 1}; got {wrong[0]}")


def check_permutation(sources: np.ndarray, first: int) -> None:
    if (missing := np.setdiff1d(np.arange(len(sources)) + first, sources)).size:
        raise InputError(f"a move must list each piece once, but {missing[0]} is missing")


def images(orbit: Orbit, sources: np.ndarray, twists: np.ndarray) -> np.ndarray:
    """A move's part on one orbit: place i gets the piece at `sources[i]`, turned by `twists[i]`."""
    count = orbit.orientations
    turned = (np.arange(count) + twists[:, None]) % count
    return (orbit.start + sources[:, None] * count + turned).ravel()


def _like(given: OrbitState, solved: OrbitState) -> OrbitState:
    """It ignores what the solved state does."""
    if given is solved:
        return solved
    pieces = given.pieces
    if ANY in solved.pieces:
        pieces = np.where(np.isin(pieces, solved.pieces), pieces, ANY)
    if not np.array_equal(np.sort(pieces), np.sort(solved.pieces)):
        raise InputError("it has other pieces than the solved state")
    order = solved.pieces.argsort()
    periods = solved.periods[order[solved.pieces[order].searchsorted(pieces)]]
    if (given.periods % periods).any():
        raise InputError("it leaves out an orientation that counts in the solved state")
    return OrbitState(pieces, given.twists, periods)


def _labels(orbit: Orbit, state: OrbitState) -> np.ndarray:
    """A state's part on one orbit. Equal pieces share their labels."""
    pieces, twists, periods = state
    kinds, kind = np.unique(np.stack([pieces, periods], axis=1), axis=0, return_inverse=True)
    if len(np.unique(kinds[:, 0])) < len(kinds):
        raise InputError("identical pieces must agree on whether their orientation counts")
    firsts = (np.cumsum(kinds[:, 1]) - kinds[:, 1])[kind.ravel()]
    turned = (np.arange(orbit.orientations) + twists[:, None]) % periods[:, None]
    return (orbit.start + firsts[:, None] + turned).ravel()


def _with_derived(puzzle: PuzzleDefinition) -> dict[str, np.ndarray]:
    """Every move as a permutation."""
    sequences, points, names = puzzle.derived, puzzle.points, {*puzzle.moves, *puzzle.derived}
    meanings = {
        name: {move: _readings(move, names, name, puzzle.dialect) for move in dict(sequence)}
        for name, sequence in sequences.items()
    }
    products = sum(
        2 * power.bit_length()
        for name, sequence in sequences.items()
        for move, _ in sequence
        for _, power in meanings[name][move]
    )
    if products * max(points, _STEPS_FOR_A_PRODUCT) > _MAX_STEPS:
        raise InputError(f"the derived moves need more than the limit of {_MAX_STEPS:,} steps")
    needs = {
        name: [base for each in of.values() for base, _ in each] for name, of in meanings.items()
    }
    try:
        in_order = [name for name in TopologicalSorter(needs).static_order() if name in sequences]
    except CycleError as error:
        raise InputError(f"the move {error.args[1][0]!r:.40} is defined by itself") from None
    known = dict(puzzle.moves)
    for name in in_order:
        meant = {move: _meant(move, each, known, name) for move, each in meanings[name].items()}
        known[name] = np.arange(points)
        for move, sign in sequences[name]:
            base, power = meant[move]
            known[name] = known[name][permutation_power(known[base], sign * power)]
    return known


def _readings(move: str, names: set[str], user: str, dialect: Dialect) -> list[_Power]:
    """What a word may stand for: `A12` may be a move, or `A1` twice, or `A` twelve times."""
    found = [each for each in readings(move, names) if each[0] != user or move == user]
    if not dialect.has_digits_in_names:
        stem = move.removesuffix("'").rstrip("0123456789")
        found = [each for each in found if each[0] == stem] or found[:1]
    if not found:
        raise InputError(f"the move {user!r:.40} uses {move:.40}, which is not defined")
    return found


def _meant(move: str, found: list[_Power], known: dict[str, np.ndarray], user: str) -> _Power:
    """twsearch knows a power only by the name that it gives it, which depends on the order."""
    if len(found) > 1:
        found = [
            (base, power)
            for base, power in found
            if move in (base, base + "'", _power_name(base, power, order_of(known[base])))
        ] or found
        if len({permutation_power(known[b], power).tobytes() for b, power in found}) > 1:
            choices = " or ".join(f"{base:.40} to the power {power}" for base, power in found)
            raise InputError(
                f"the move {user!r:.40} uses {move:.40}, which may be {choices}; rename a move"
            )
    return found[0]


def _power_name(base: str, power: int, order: int) -> str:
    amount = min(power % order, -power % order)
    return base + str(amount) * (amount > 1) + "'" * (amount < power % order)


def _with_powers(graph: Graph) -> Graph:
    """Every power of each move, in twsearch's order and with its names: R, R2, R'."""
    points, count, orders = graph.central_state.size, 0, []
    for name, move in zip(graph.names, graph.generators, strict=True):
        orders.append(max(order_of(move), 2))
        count += orders[-1] - 1
        try:
            check_size(min(count, MAX_ENTRIES), points)
        except InputError as error:
            raise InputError(
                f"with every power of {name!r:.40}, {error}; "
                "add_inverses=False or --no-inverses takes the moves alone"
            ) from None
    names: list[str] = []
    generators = checks.frozen_rows(_powers(graph, orders, names), count, points)
    return derived(graph, generators=generators, names=tuple(names))


def _powers(graph: Graph, orders: Sequence[int], names: list[str]) -> Iterator[np.ndarray]:
    """Appends each one's name to `names`. A move of the file's own keeps its name."""
    own = dict(zip(graph.names, graph.generators, strict=True))
    taken = set(own)
    for (base, move), order in zip(own.items(), orders, strict=True):
        names.append(base)
        yield (power := move)
        for exponent in range(2, order):
            power, name = power[move], _power_name(base, exponent, order)
            if name in own and np.array_equal(own[name], power):
                continue
            while name in taken:
                name += "_"
            taken.add(name)
            names.append(name)
            yield power
