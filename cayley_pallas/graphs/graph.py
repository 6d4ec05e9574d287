"""The definition of a graph: generators, and the state that searches start from."""

import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks, cycles, matrices
from cayley_pallas.graphs.limits import row_chunks
from cayley_pallas.graphs.packing import position_orbits

# Beyond this order, a window of earlier layers saves a search nothing worth the powers.
_MAX_MATRIX_ORDER = 64


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph:
    """A Cayley or coset graph. Generator `p` takes a state to `new[i] = old[p[i]]`.

    Graphs are immutable. Two are equal if their generators, names and central states are.

    Args:
        generators: Permutations of `0..n-1`, or text as `from_cycles` takes it; in a list,
            or in a dict by name. They need not be closed under inverses.
        central_state: `n` integer labels, which may repeat, or a string of digits such as
            "0011". The default is `0..n-1`.
        names: One distinct name for each generator. The default is `g0`, `g1`, ...
        title: What tables and plots call the graph.

    Attributes:
        modulo: None for permutations; for matrices the modulus, or 0 if there is none.
    """

    generators: np.ndarray
    central_state: np.ndarray
    names: tuple[str, ...]
    modulo: int | None
    title: str

    def __init__(
        self,
        generators: Any,
        central_state: Any = None,
        names: Sequence[str] | None = None,
        *,
        title: str | None = None,
    ) -> None:
        keyed = isinstance(generators, Mapping)
        generators, names = checks.named(generators, names)
        central_state = checks.digits_as_labels(central_state)
        if isinstance(generators, Sequence) and generators and isinstance(generators[0], str):
            generators = _parse(generators, central_state, None, None)
        moves = checks.permutations(generators, names if keyed else None)
        centre = np.arange(moves.shape[1], dtype=np.int64)
        if central_state is not None:
            centre = checks.state(central_state, centre.shape, "central_state")
        self._define(moves, centre, names, None, title)

    @classmethod
    def from_cycles(
        cls,
        generators: Sequence[str] | Mapping[str, str],
        central_state: Any = None,
        names: Sequence[str] | None = None,
        *,
        degree: int | None = None,
        first: int | None = None,
        title: str | None = None,
    ) -> "Graph":
        """A graph from text such as `["(1,2,3)(4,5)", "(1 2)"]`. `(a,b)` sends a to b.

        Args:
            degree: The number of points. The default is the length of the central state,
                or else just enough for the cycles.
            first: The first point, 0 or 1. The default is 1, unless a cycle holds a 0.
        """
        texts, names = checks.named(generators, names)
        central_state = checks.digits_as_labels(central_state)
        if first is not None and not (checks.is_integer(first) and first in (0, 1)):
            raise InputError(f"first must be 0, 1 or None; got {first!r}")
        degree = checks.count_or_none(degree, "degree", least=1)
        return cls(_parse(texts, central_state, degree, first), central_state, names, title=title)

    @classmethod
    def from_matrices(
        cls,
        matrices: Any,
        modulo: int = 0,
        central_state: Any = None,
        names: Sequence[str] | None = None,
        *,
        title: str | None = None,
    ) -> "Graph":
        """A graph whose generator `M` takes a state to `new = M @ old`.

        Args:
            matrices: Integer matrices, all k by k. They need not be invertible.
            modulo: Entries are residues modulo this number, at most 2^31. With 0 they are
                integers, and a search stops where one would not fit in 64 bits.
            central_state: A matrix with k rows, or a vector of length k. The default is
                the identity.
        """
        matrices, names = checks.named(matrices, names)
        modulo = checks.modulus(modulo)
        moves = checks.square_matrices(matrices, modulo)
        size = moves.shape[1]
        if central_state is None:
            central_state = np.eye(size, dtype=np.int64)
        graph = object.__new__(cls)
        graph._define(moves, checks.matrix_state(central_state, size, modulo), names, modulo, title)
        return graph

    def _define(
        self,
        generators: np.ndarray,
        central_state: np.ndarray,
        names: Sequence[str] | None,
        modulo: int | None,
        title: str | None,
    ) -> None:
        if title is not None and not isinstance(title, str):
            raise InputError(f"title must be a string; got {title!r:.60}")
        generators.flags.writeable = central_state.flags.writeable = False
        vars(self).update(
            generators=generators,
            central_state=central_state,
            names=checks.generator_names(names, len(generators)),
            modulo=modulo,
            title=title or "",
        )

    def with_central_state(self, central_state: Any) -> "Graph":
        """The same generators, with another state for searches to start from."""
        graph = build_graph(self.generators, central_state, self.names, self.modulo, self.title)
        if not self.title or graph == self:
            return graph
        # The growth differs, so tables and plots must not show it under the same title.
        base = re.sub(r" on (?:[-\d,\[\]]+|another state)$", "", self.title)
        return retitled(graph, f"{base} on {_state_in_a_title(graph.central_state)}")

    def with_inverses(self) -> "Graph":
        """Appends each inverse that is missing, named as its generator with a `'`.

        Raises:
            InputError: A matrix has no inverse.
        """
        moves, names = list(self.generators), dict.fromkeys(self.names)
        present = _MoveIndex(moves)
        for name, inverse in zip(self.names, self._all_inverses(), strict=True):
            if present.find(inverse) is None:
                moves.append(inverse)
                present.add(inverse)
                while name in names:
                    name += "'"
                names[name] = None
        if len(moves) == len(self.names):
            return self
        title = self.title and f"{self.title} with inverses"
        return self._with_moves(moves, list(names), title)

    def inverted(self) -> "Graph":
        """The graph with every edge reversed: generator i becomes its inverse.

        Each name gains a `'`, or loses the one that it had.

        Raises:
            InputError: A matrix has no inverse.
        """
        names = [_inverse_name(name) for name in self.names]
        return self._with_moves(
            self._all_inverses(), names, self.title and f"{self.title} inverted"
        )

    def _with_moves(self, moves: Iterable[np.ndarray], names: list[str], title: str) -> "Graph":
        array = checks.frozen_rows(moves, len(names), *self.generators.shape[1:])
        return build_graph(array, self.central_state, names, self.modulo, title)

    def _all_inverses(self) -> Iterator[np.ndarray]:
        for name, inverse in zip(self.names, _each_inverse(self), strict=True):
            if inverse is None:
                ring = f"modulo {self.modulo}" if self.modulo else "with 64-bit integer entries"
                raise InputError(f"the generator {name!r} has no inverse {ring}")
            yield inverse

    @cached_property
    def inverse_closed(self) -> bool:
        """Whether each generator's inverse is a generator too, so that edges run both ways."""
        return None not in inverse_indices(self)

    def apply_path(self, states: Any, path: Iterable[int | str]) -> np.ndarray:
        """Applies generators, given by index or by name, from left to right.

        Args:
            states: One state or a list of states. The result has the same shape.

        Raises:
            EntryOverflowError: An entry of an integer matrix would not fit in 64 bits.
        """
        given = checks.integer_array(states, "states")
        batch = checks.states(given, self.central_state.shape, "states")
        if self.modulo is not None:
            batch = checks.residues(batch, self.modulo, "states")
        for index in checks.path(path, self.names):
            batch = apply_generator(self, index, batch)
        return batch.reshape(given.shape)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Graph)
            and (self.modulo, self.names) == (other.modulo, other.names)
            and np.array_equal(self.generators, other.generators)
            and np.array_equal(self.central_state, other.central_state)
        )

    def __hash__(self) -> int:
        return hash((self.modulo, self.generators.tobytes()))

    def __repr__(self) -> str:
        return f"Graph({describe(self)})"


def _parse(texts: Any, central_state: Any, degree: int | None, first: int | None) -> np.ndarray:
    if isinstance(texts, str) or not isinstance(texts, Sequence):
        raise InputError(
            f"generators must be a list such as ['(1,2,3)', '(1,2)']; got {texts!r:.60}"
        )
    if degree is None and central_state is not None:
        degree = checks.integer_array(central_state, "central_state").size
    return cycles.parse_generators(texts, degree, first)


def _state_in_a_title(state: np.ndarray) -> str:
    text = str(state.tolist()).replace(" ", "")
    if state.ndim == 1:
        text = text[1:-1].replace(",", "") if len(text) == 2 * len(state) + 1 else text[1:-1]
    return text if len(text) <= 40 else "another state"


def _inverse_name(name: str) -> str:
    """Pairs U with U' and U'' with U''', so that distinct names stay distinct."""
    primes = len(name[1:]) - len(name[1:].rstrip("'"))
    return name[:-1] if primes % 2 else name + "'"


def build_graph(
    generators: Any,
    central_state: Any,
    names: Sequence[str] | None,
    modulo: int | None,
    title: str | None,
) -> Graph:
    """A graph of either kind, from what its attributes are to be."""
    if modulo is None:
        return Graph(generators, central_state, names, title=title)
    return Graph.from_matrices(generators, modulo, central_state, names, title=title)


def retitled(graph: Graph, title: str) -> Graph:
    twin = copy.copy(graph)
    vars(twin)["title"] = title
    return twin


def describe(graph: Graph) -> str:
    """The title and the kind of a graph, in a few words."""
    count, size = graph.generators.shape[:2]
    if graph.modulo is None:
        kind = f"{count:,} generator{'s' * (count != 1)} on {size:,} point{'s' * (size != 1)}"
    else:
        ring = f"modulo {graph.modulo}" if graph.modulo else "over the integers"
        kind = f"{count:,} {'matrix' if count == 1 else 'matrices'} of size {size}x{size} {ring}"
    return f"{graph.title}: {kind}" if graph.title else kind


def apply_generator(graph: Graph, index: int, states: np.ndarray) -> np.ndarray:
    """One generator on a checked batch of states. Matrix states must be reduced int64.

    Raises:
        EntryOverflowError: An entry of an integer matrix would not fit in 64 bits.
    """
    generator = graph.generators[index]
    if graph.modulo is None:
        return states[:, generator]
    columns = states.reshape(len(states), len(generator), graph.central_state[:1].size)
    return matrices.multiply(generator, columns, graph.modulo).reshape(states.shape)


def inverses(graph: Graph) -> list[np.ndarray | None]:
    """Each generator's inverse, or None for a matrix that has none."""
    return list(_each_inverse(graph))


def _each_inverse(graph: Graph) -> Iterator[np.ndarray | None]:
    for some in row_chunks(graph.generators):
        if graph.modulo is None:
            yield from np.argsort(some, axis=1).astype(np.int64, copy=False)
        else:
            yield from (matrices.inverse(matrix, graph.modulo) for matrix in some)


class _MoveIndex:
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


def inverse_indices(graph: Graph) -> list[int | None]:
    """For each generator, the index of a generator that undoes it, or None."""
    index = _MoveIndex(graph.generators)
    return [None if move is None else index.find(move) for move in _each_inverse(graph)]


def steps_to_undo(graph: Graph) -> int | None:
    """A number of moves that is enough to undo any one move, or None if none is known.

    A neighbour of layer d then lies no further back than layer d minus this number.
    """
    steps = 1
    for move, undo in zip(graph.generators, inverse_indices(graph), strict=True):
        if undo is not None:
            continue
        if graph.modulo is None:
            order: int | None = math.lcm(
                *set(np.bincount(position_orbits(move[None])).tolist()) - {0}
            )
        else:
            order = matrices.order(move, graph.modulo, _MAX_MATRIX_ORDER)
        if order is None:
            return None
        steps = max(steps, order - 1)
    return steps
