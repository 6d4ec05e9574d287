"""A graph as users see it: how it is made, the graphs derived from it, and its group."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.cube.facelets import central_letters
from cayley_pallas.graphs.definition import Definition, Notation, derived
from cayley_pallas.graphs.fields import row_vectors
from cayley_pallas.graphs.fields.field_matrices import as_state, over_field
from cayley_pallas.graphs.inverses import MoveIndex, each_inverse, inverse_indices
from cayley_pallas.graphs.notation import labels
from cayley_pallas.graphs.notation.cycles import (
    cycle_text,
    cycles_of,
    length_of,
    parse_generators,
    read_generators,
)
from cayley_pallas.graphs.notation.paths import (
    listed_names,
    path_indices,
    read_path,
    word_as_path,
)
from cayley_pallas.graphs.notation.reading import (
    checked_element,
    first_of,
    in_numbers,
    written_state,
)
from cayley_pallas.graphs.powers import higher_powers, with_their_powers
from cayley_pallas.groups import matrices
from cayley_pallas.groups.membership import generated
from cayley_pallas.groups.permutations import points_by_orbit, position_orbits
from cayley_pallas.terminal import first_few, printable

_MOST_NAMED = 12
_CAYLEYPY = ("generators_permutations", "generators_matrices", "generator_names", "central_state")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph(Definition):
    """A Cayley or coset graph. Generator `p` takes a state to `new[i] = old[p[i]]`.

    Graphs are immutable. Two are equal if their generators, names and central states are.

    Args:
        generators: Permutations of `0..n-1`, SymPy's, or text as `from_cycles` takes it; in a
            list, in a dict by name, or as a SymPy group. They need not be closed under inverses.
        central_state: `n` integers or letters, which may repeat; in a list, or as text such as
            "0011" or "A;A;B;B"; for a cube also facelets. The default is `0..n-1`.
        names: One distinct name for each generator. The default is `g0`, `g1`, ...
        title: What tables and plots call the graph.

    Attributes:
        modulo: None for permutations; for matrices the modulus, or 0 if there is none.
    """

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
        central_state = labels.as_listed(central_state)
        generators, first = read_generators(generators, central_state)
        moves = checks.permutations(generators, names if keyed else None)
        central_state, letters, facelets = central_letters(moves, central_state)
        centre = np.arange(degree := moves.shape[1], dtype=np.int64)
        if central_state is not None:
            central_state = checks.plain_permutation(central_state, degree)
            centre = checks.state(central_state, centre.shape, "central_state")
        names = checks.generator_names(names, len(moves))
        notation = Notation(first, letters, facelets=facelets)
        super().__init__(moves, centre, names, None, checks.title(title), notation)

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
        first, degree = checks.first_or_none(first), checks.count_or_none(degree, "degree", least=1)
        central_state = labels.as_listed(central_state)
        moves, first = parse_generators(texts, degree or length_of(central_state), first)
        return with_notation(cls(moves, central_state, names, title=title), first=first)

    @classmethod
    def from_matrices(
        cls,
        matrices: Any,
        modulo: int = 0,
        central_state: Any = None,
        names: Sequence[str] | None = None,
        *,
        title: str | None = None,
        field: int | None = None,
        projective: bool = False,
    ) -> "Graph":
        """A graph whose generator `M` takes a state to `new = M @ old`.

        Args:
            matrices: Integer matrices, all k by k. They need not be invertible.
            modulo: Entries are residues modulo this number, at most 2^31. With 0 they are
                integers, and a search stops where one would not fit in 64 bits.
            central_state: A matrix with k rows, or a vector of length k. The default is
                the identity.
            field: Instead of `modulo`, the number q = p^e of elements of a finite field. An
                entry is GAP's text, such as "Z(9)^2", or an integer n, which means n times 1
                and must lie between -p and p if e > 1. The graph holds each entry as an e by e
                block modulo p, or in a vector as e coefficients.
            projective: Whether to take the matrices up to scalars, as permutations of the
                projective points. A central state must then be a vector, and means its point.
        """
        matrices, names = checks.named(matrices, names)
        modulo = checks.modulus(modulo)
        if field is not None or projective is not False:
            moves, state, prime = over_field(matrices, central_state, modulo, field, projective)
            graph = build_graph(moves, state, names, prime, title)
            return with_notation(graph, field=int(field or modulo))
        moves = checks.square_matrices(matrices, modulo)
        size = moves.shape[1]
        if central_state is None:
            central_state = np.eye(size, dtype=np.int64)
        centre = checks.matrix_state(central_state, size, modulo, "central_state")
        names, graph = checks.generator_names(names, len(moves)), object.__new__(cls)
        Definition.__init__(graph, moves, centre, names, modulo, checks.title(title), Notation())
        return graph

    def with_central_state(self, central_state: Any) -> "Graph":
        """The same generators, with another state for searches to start from.

        If they are matrices from a GAP file, a vector is a row, which goes to `v * M`.
        """
        mine = self.notation
        if mine.field:
            central_state = as_state(self, central_state, "central_state")
        graph = build_graph(self.generators, central_state, self.names, self.modulo, self.title)
        new, centre = graph.notation, graph.central_state
        row_vectors.check_side(self, centre, "central_state")
        if not new.letters and centre.min() >= 0 and centre.max() < len(mine.letters):
            new = mine
        notation = replace(mine, letters=new.letters, facelets=new.facelets)
        moves = row_vectors.generators_for(self, centre)
        graph = derived(graph, generators=moves, notation=notation)
        if not self.title or (graph == self and new.letters == mine.letters):
            return graph
        # The growth differs, so tables and plots must not show it under the same title.
        old = re.escape(_centre_in_a_title(self))
        base = re.sub(rf" on (?:[-\d,\[\]]+|another state|{old})$", "", self.title)
        return derived(graph, title=f"{base} on {_centre_in_a_title(graph)}")

    def with_inverses(self) -> "Graph":
        """Appends each inverse that is missing, named as its generator with a `'`.

        Raises:
            InputError: A matrix has no inverse.
        """
        moves, names = list(self.generators), dict.fromkeys(self.names)
        present = MoveIndex(moves)
        for name, inverse in zip(self.names, self._all_inverses(), strict=True):
            if present.find(inverse) is None:
                moves.append(inverse)
                present.add(inverse)
                while name in names:
                    name += "'"
                names[name] = None
        if len(moves) == len(self.names):
            return self
        return with_notation(self._with_moves(moves, names, "with inverses"), inverses_added=True)

    def inverted(self) -> "Graph":
        """The graph with every edge reversed: generator i becomes its inverse.

        Each name gains a `'`, or loses the one that it had.

        Raises:
            InputError: A matrix has no inverse.
        """
        names = [_inverse_name(name) for name in self.names]
        return self._with_moves(self._all_inverses(), names, "inverted")

    def with_generators(self, chosen: Iterable[int | str]) -> "Graph":
        """The graph on some of the generators, which are given by name or by index."""
        indices = list(dict.fromkeys(path_indices(chosen, self.index_of, "generators")))
        if isinstance(chosen, set | frozenset):
            indices.sort()
        if not indices:
            raise InputError("choose at least one generator")
        names = [self.names[index] for index in indices]
        listed = ", ".join(names) if len(names) <= 8 else f"{len(names):,} of its generators"
        graph = self._with_moves((self.generators[i] for i in indices), names, f"by {listed}")
        return with_notation(graph, inverses_added=False)

    def restricted(
        self, moves: str | Iterable[str] | None = None, *, quarter_turns: bool = False
    ) -> "Graph":
        """The graph on fewer moves. A scramble of permutations may still use the others.

        Args:
            moves: Names, or a cube's usual moves, as in "R,U". Each takes its powers, such as
                `R2` and `R'`.
            quarter_turns: Leave out the powers of a move, but for its inverse.
        """
        chosen, how = set(range(len(self.names))), ["in quarter turns"] * bool(quarter_turns)
        if moves is not None:
            is_text = isinstance(moves, str) or not isinstance(moves, Iterable)
            words = listed_names(str(moves), self.index_of) if is_text else list(map(str, moves))
            if not (chosen := with_their_powers(self, words)):
                raise InputError("choose at least one move")
            how.insert(0, f"by {first_few(words)}")
        if not how:
            return self
        kept = sorted(chosen - higher_powers(self, chosen) if quarter_turns else chosen)
        names = [self.names[index] for index in kept]
        graph = self._with_moves((self.generators[i] for i in kept), names, " ".join(how))
        return with_notation(graph, whole=self.notation.whole or self)

    def orbits(self, *, first: int | None = None) -> list[list[int]]:
        """The sets of points among which the generators move each point.

        Args:
            first: The first point, 0 or 1. The default is that of the generators' cycles, and 0 if
                they had none, so that a point is a position in a state.
        """
        _check_permutations(self, "orbits of points")
        roots, first = position_orbits(self.generators), first_of(self, first, default=0)
        return [(orbit + first).tolist() for orbit in points_by_orbit(roots)]

    def on_orbit(self, points: int | Collection[int], *, first: int | None = None) -> "Graph":
        """The graph restricted to the orbit of a point, or to the orbits of several.

        Points count as in `orbits`. Those that are left are renumbered in their order.
        """
        _check_permutations(self, "orbits of points")
        roots, first = position_orbits(self.generators), first_of(self, first, default=0)
        listed_points = list(points) if isinstance(points, Set) else points
        given = checks.integer_array(listed_points, "points").ravel()
        if not given.size or given.min() < first or given.max() >= len(roots) + first:
            raise InputError(
                f"give points from {first} to {len(roots) - 1 + first}; got {points!r:.60}"
            )
        wanted = np.unique(roots[given - first])
        kept = np.isin(roots, wanted)
        listed = ", ".join(map(str, (wanted + first).tolist()))
        title = self.title and f"{self.title}, orbit{'s' * (len(wanted) > 1)} of {listed:.40}"
        moves = (np.cumsum(kept) - 1)[self.generators[:, kept]]
        graph = Graph(moves, self.central_state[kept], self.names, title=title)
        notation = replace(self.notation, field=None, others={}, positions=None, whole=None)
        return derived(graph, notation=notation)

    def order(self) -> int:
        """The exact order of the group that the generators generate, whatever the central state.

        Raises:
            InputError: The matrices make no finite group, or it is beyond the limits.
        """
        return generated(self.generators, self.modulo).order

    def contains(self, element: Any, *, first: int | None = None) -> bool:
        """Tells if an element, in any form that `word` takes, is in that group. So does `in`."""
        images = checked_element(self, element, first).images
        generators = row_vectors.as_written(self).generators
        return images is not None and generated(generators, self.modulo).contains(images)

    __contains__ = contains

    def product(self, word: Iterable[int | str]) -> np.ndarray:
        """The element that generators multiply to, from left to right as in GAP and SymPy.

        Args:
            word: Their names or indices, or text such as "a*b".

        Returns:
            Its images, counted from 0, or its matrix.
        """
        elements = on_elements(row_vectors.as_written(self))
        return elements.apply_path(identity_of(self), word_as_path(word, self.index_of))

    def cycles(self, element: Any, *, first: int | None = None) -> str:
        """An element, in any form that `word` takes, in cycle notation.

        Args:
            first: The first point, 0 or 1. The default is that of the generators' cycles, or 1.
        """
        _check_permutations(self, "cycles")
        images, first = checked_element(self, element, first)
        if images is None:
            raise InputError(
                f"element moves a point beyond the {self.central_state.size:,} there are"
            )
        return cycle_text(cycles_of(images, first))

    def _with_moves(self, moves: Iterable[np.ndarray], names: Collection[str], how: str) -> "Graph":
        array = checks.frozen_rows(moves, len(names), *self.generators.shape[1:])
        title = self.title and f"{self.title} {how}"
        return derived(self, generators=array, names=tuple(names), title=title)

    def _all_inverses(self) -> Iterator[np.ndarray]:
        for name, inverse in zip(self.names, each_inverse(self), strict=True):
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
            path: A list, or an algorithm such as "a.b" or "a' (a b)2". The word "b*a" stands for
                the path "a.b". A cube also takes the usual notation, "R U2 F'".

        Raises:
            EntryOverflowError: An entry of an integer matrix would not fit in 64 bits.
        """
        given = checks.integer_array(in_numbers(self, states, "states"), "states")
        batch = checks.states(given, self.central_state.shape, "states")
        if self.modulo is not None:
            batch = checks.residues(batch, self.modulo, "states")
        for index in read_path(self, path):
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


def _centre_in_a_title(graph: Graph) -> str:
    text = written_state(graph, graph.central_state)
    return text if len(text) <= 40 else "another state"


def _check_permutations(graph: Graph, what: str) -> None:
    if graph.modulo is not None:
        raise InputError(f"only permutations have {what}, but this is a graph of matrices")


def _inverse_name(name: str) -> str:
    """Pairs U with U' and U'' with U''', so that distinct names stay distinct."""
    primes = len(name[1:]) - len(name[1:].rstrip("'"))
    return name[:-1] if primes % 2 else name + "'"


def as_graph(graph: Any, name: str = "graph") -> Graph:
    """A `Graph` as it is, or the graph of a `CayleyGraphDef`, a `CayleyGraph` or a SymPy group.

    Those are known by their attributes, so that neither library is imported.
    """
    if isinstance(graph, Graph):
        return graph
    if checks.is_sympy_group(graph):
        return Graph(graph)
    definition = getattr(graph, "definition", graph)
    if not all(hasattr(definition, attribute) for attribute in _CAYLEYPY):
        raise InputError(
            f"{name} must be a cayley_pallas.Graph, or CayleyPy's CayleyGraphDef or CayleyGraph, "
            f"or SymPy's PermutationGroup; got {type(graph).__name__}"
        )
    names, title = _distinct(definition.generator_names), str(definition.name or "")
    if not (given := definition.generators_matrices):
        moves = definition.generators_permutations
        return Graph(moves, definition.central_state, names, title=title)
    moduli = sorted({int(generator.modulo) for generator in given})
    if len(moduli) > 1:
        raise InputError(f"the matrices of {name} must share one modulus, but they have {moduli}")
    entries = [generator.matrix for generator in given]
    centre = np.array(definition.central_state, object).reshape(len(entries[0]), -1)
    return Graph.from_matrices(entries, moduli[0], centre, names, title=title)


def _distinct(names: Iterable[Any]) -> list[str]:
    """CayleyPy allows empty and repeated names. Those gain their generator's index."""
    taken: dict[str, None] = {}
    for index, name in enumerate(map(str, names)):
        while not name or name in taken:
            name += f"#{index}"
        taken[name] = None
    return list(taken)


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


def with_notation(graph: Graph, **changes: Any) -> Graph:
    return derived(graph, notation=replace(graph.notation, **changes))


def identity_of(graph: Graph) -> np.ndarray:
    size = graph.generators.shape[1]
    if graph.modulo is None:
        return np.arange(size, dtype=np.int64)
    return matrices.identity(size, graph.modulo)


def on_elements(graph: Graph) -> Graph:
    """The graph whose states are the group's elements."""
    if row_vectors.is_on_rows(graph):  # It keeps the transposes that it holds.
        graph = with_notation(graph, rows=False)
    return derived(graph, central_state=identity_of(graph))


def describe(graph: Graph) -> str:
    """The title and the kind of a graph, in a few words."""
    count, size = graph.generators.shape[:2]
    if graph.modulo is None:
        kind = f"{count:,} generator{'s' * (count != 1)} on {size:,} point{'s' * (size != 1)}"
    else:
        ring = f"modulo {graph.modulo}" if graph.modulo else "over the integers"
        kind = f"{count:,} {'matrix' if count == 1 else 'matrices'} of size {size}x{size} {ring}"
    return f"{graph.title}: {kind}" if graph.title else kind


def remark(graph: Graph) -> str:
    """What explains a distance that differs from the one expected; often nothing."""
    edges = "inverses added" * graph.notation.inverses_added
    parts = [edges if graph.inverse_closed else "directed"]
    if names := graph.notation.rotations:
        kind = "rotations" if len(names) > 1 else "a rotation"
        parts.append(f"{printable(first_few(names, _MOST_NAMED))} left out as {kind}")
    return "; ".join(filter(None, parts))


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
