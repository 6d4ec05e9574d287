"""Reads a group in GAP's notation: as people write it, as GAP prints it, or from PuzzleGeometry.

Nothing is run as code. A small interpreter evaluates what it understands. This module decides which
of the resulting values are the generators, and refuses a file that may mean others.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cayley_pallas.errors import InputError, blamed_on
from cayley_pallas.files.gap.library import short_name
from cayley_pallas.files.gap.scanner import GapError, Scanner
from cayley_pallas.files.gap.statements import Interpreter, Statement
from cayley_pallas.files.gap.values import (
    Components,
    FieldElement,
    GapGroup,
    Generators,
    List,
    Matrix,
    Permutation,
    Residues,
    Unknown,
    Value,
    are_equal,
    as_array,
    field_of,
    generators_in,
    looks_like_matrix,
)
from cayley_pallas.files.problem import Problem
from cayley_pallas.files.text import line_at, line_error
from cayley_pallas.graphs.checks import MAX_POINTS, check_size, frozen_rows
from cayley_pallas.graphs.graph import Graph, with_notation
from cayley_pallas.runtime.file_io import AnyPath, as_path
from cayley_pallas.terminal import first_few

_Test = Callable[[Value], bool]


def parse_gap(text: str, path: AnyPath, puzzle: str | None = None) -> Problem:
    """The graph of the file's generators, with the colours of its `ip` list if it has one.

    Args:
        puzzle: The variable that holds the group or its generators, or else the file's own name.
    """
    program = Interpreter(text)
    try:
        with blamed_on(path):
            program.read()
            graph = _graph(program, puzzle, as_path(path).stem)
    except GapError as error:
        raise line_error(path, line_at(program.scanner.text, error.offset), error.message) from None
    return Problem(with_notation(graph, first=1), wants_inverses=True)


def _graph(program: Interpreter, name: str | None, stem: str) -> Graph:
    if name is not None and isinstance(
        value := program.variables.get(name), GapGroup | List | Components
    ):
        offset = next((s.offset for s in reversed(program.statements) if s.name == name), 0)
        generators = _generators_of(Statement(name, value, offset), program.scanner)
    elif name is None or name.lower() == stem.lower():
        generators = _generators(program)
    else:
        raise _no_group_named(name, program)
    ip = _ip(program)
    if permutations := [each for each in generators if isinstance(each, Permutation)]:
        return _permutation_graph(permutations, _alike_points(ip) if ip else [])
    if ip:
        raise GapError("ip colours points, but the generators are matrices", ip.offset)
    return _matrix_graph([each for each in generators if isinstance(each, Matrix)])


def _no_group_named(name: str, program: Interpreter) -> Exception:
    if isinstance(value := program.variables.get(name), Unknown):
        return GapError(f"{value.cause.message}; {_advice(program)}", value.cause.offset)
    names = _group_names(program)
    hint = f"it has {first_few(names)}" if names else "make one with G := Group(...);"
    return InputError(f"there is no group named {name!r:.60}; {hint}")


def _group_names(program: Interpreter) -> list[str]:
    return [name for name, value in program.variables.items() if isinstance(value, GapGroup)]


def _advice(program: Interpreter) -> str:
    """How to say which group is meant."""
    printed = "save what GAP prints for its GeneratorsOfGroup"
    if names := _group_names(program):
        choice = f"--puzzle {names[0]}" + f" (one of {first_few(names)})" * (len(names) > 1)
        return f"name the group that is meant with {choice} or puzzle=; for another, {printed}"
    return f"write the group out as G := Group(...); and name it with --puzzle G, or {printed}"


def _generators(program: Interpreter) -> Generators:
    if program.skipped:
        cause = program.skipped[0]
        is_choice = _group_names(program) or cause.message.endswith(" here")
        raise GapError(cause.message + f"; {_advice(program)}" * bool(is_choice), cause.offset)
    scanner, (first, *others) = program.scanner, _candidates(program)
    generators = _generators_of(first, scanner)
    for other in others:
        again = _generators_of(other, scanner)
        pairs = zip(generators, again, strict=True)
        if len(again) != len(generators) or not all(are_equal(*pair, scanner) for pair in pairs):
            message = f"this is a second, different set of generators; {_advice(program)}"
            raise GapError(message, other.offset)
    return generators


def _generators_of(statement: Statement, scanner: Scanner) -> Generators:
    value = statement.value
    if isinstance(value, GapGroup):
        return value.generators
    if isinstance(value, Components):
        if "generators" not in value.values:
            raise GapError("the record has no component named generators", statement.offset)
        value = value.values["generators"]
    items = value.items if isinstance(value, List) and not _is_over_a_field(value) else [value]
    try:
        return generators_in(items, scanner)
    except InputError as error:
        raise GapError(str(error), statement.offset) from None


def _candidates(program: Interpreter) -> list[Statement]:
    """What is returned; or else the groups, the records, the lists, or all that have names."""
    if program.returned:
        return [program.returned]
    groups = [Statement(None, group, group.offset) for group in program.groups]
    records = [
        s
        for s in program.statements
        if isinstance(s.value, Components) and "generators" in s.value.values
    ]
    if found := groups or records or _without_a_group(program):
        return found
    raise GapError("there is no permutation such as a := (1,2,3);", 0)


def _without_a_group(program: Interpreter) -> list[Statement]:
    scanner, statements = program.scanner, program.statements
    permutations = _lists(statements, _is_permutation, scanner) or _named(program, _is_permutation)
    if not permutations:
        return _lists(statements, looks_like_matrix, scanner) or _named(program, _is_over_a_field)
    for s in statements:
        if isinstance(s.value, List) and any(map(_is_over_a_field, [s.value, *s.value.items[:1]])):
            message = "there are both permutations and matrices; choose with Group(...)"
            raise GapError(message, s.offset)
    return permutations


def _lists(statements: list[Statement], holds: _Test, scanner: Scanner) -> list[Statement]:
    lists = [(s, s.value.items) for s in statements if isinstance(s.value, List)]
    scanner.spend_steps(10 * sum(len(items) for _, items in lists))
    return [statement for statement, items in lists if any(map(holds, items))]


def _named(program: Interpreter, is_wanted: _Test) -> list[Statement]:
    """A name that is given two values may be a slip for two names."""
    seen: dict[str, Value] = {}
    for s in program.statements:
        old = seen.setdefault(s.name, s.value) if s.name else None
        if isinstance(old, Permutation) and not are_equal(old, s.value, program.scanner):
            message = f"{s.name:.40} is given a second, different value; choose with Group(...)"
            raise GapError(message, s.offset)
    wanted = list(filter(is_wanted, program.variables.values()))
    return [Statement("", List(wanted), 0)] if wanted else []


def _is_permutation(value: Value) -> bool:
    return isinstance(value, Permutation)


def _is_over_a_field(value: Value) -> bool:
    """Whether it is such a matrix. Rows of integers might as well be permutations, or points."""
    return looks_like_matrix(value) and any(
        isinstance(entry, FieldElement)
        for row in value.items
        if isinstance(row, List)
        for entry in row.items
    )


def _ip(program: Interpreter) -> Statement | None:
    """The last value of the list that colours the points."""
    variables = program.variables
    name = next((name for name in variables if name.lower() == "ip"), None)
    if name is None:
        return None
    if isinstance(value := variables[name], Unknown):
        raise value.cause
    return next(s for s in reversed(program.statements) if s.name == name)


def _alike_points(ip: Statement) -> list[list[int]]:
    """The sets of points that `ip` gives one colour."""
    if not isinstance(ip.value, List) or not all(isinstance(s, List) for s in ip.value.items):
        raise GapError("ip must be lists of points, such as [[1,2],[3]]", ip.offset)
    sets = [points.items for points in ip.value.items]
    seen = set()
    for point in (point for points in sets for point in points):
        if not isinstance(point, int) or not 1 <= point <= MAX_POINTS:
            raise GapError(f"ip must hold points from 1 to {MAX_POINTS:,}", ip.offset)
        if point in seen:
            raise GapError(f"ip lists the point {point} twice", ip.offset)
        seen.add(point)
    return sets


def _permutation_graph(generators: Sequence[Permutation], alike: list[list[int]]) -> Graph:
    degree = max(1, *(g.degree for g in generators), *map(max, filter(None, alike)))
    check_size(len(generators), degree)
    representative = np.arange(degree)
    for points in filter(None, alike):
        representative[np.array(points) - 1] = min(points) - 1
    colours = np.unique(representative, return_inverse=True)[1]
    moves = frozen_rows((g.images(degree) for g in generators), len(generators), degree)
    return Graph(moves, colours, _names(generators))


def _matrix_graph(generators: Sequence[Matrix]) -> Graph:
    field = field_of(generators)
    check_size(len(generators), (len(generators[0].rows) * (field.degree if field else 1)) ** 2)
    moves = np.array([as_array(matrix, field) for matrix in generators])
    graph = Graph.from_matrices(moves, field.prime if field else 0, names=_names(generators))
    order = field.order if field and not isinstance(field, Residues) else None
    return with_notation(graph, field=order, rows=True)


def _names(generators: Sequence[Permutation | Matrix]) -> list[str] | None:
    """The names without PuzzleGeometry's prefixes, if that leaves them distinct."""
    full = [generator.name or f"g{i}" for i, generator in enumerate(generators)]
    short = list(map(short_name, full))
    return next((names for names in (short, full) if len(set(names)) == len(names)), None)
