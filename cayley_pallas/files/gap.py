"""Reads a group in GAP's notation: as people write it, as GAP prints it, or from PuzzleGeometry.

Nothing is run as code. The `gap_*` modules work out what they understand and skip the rest;
this one decides which of the values are the generators.
"""

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.gap_arithmetic import short_name
from cayley_pallas.files.gap_source import GapError, Source
from cayley_pallas.files.gap_statements import Program, Statement
from cayley_pallas.files.gap_values import (
    Element,
    Group,
    List,
    Matrix,
    Permutation,
    Unknown,
    are_equal,
    as_array,
    field_of,
    group_of,
    looks_like_matrix,
)
from cayley_pallas.files.paths import AnyPath
from cayley_pallas.files.text import line_at, line_error
from cayley_pallas.graphs.checks import frozen_rows
from cayley_pallas.graphs.graph import Graph, with_notation
from cayley_pallas.graphs.limits import MAX_POINTS, check_size

_logger = logging.getLogger(__name__)
_MAKES_A_GROUP = re.compile(
    r"([\w']+)\s*:=\s*((?!Is)\w{0,40}?(?:Subgroup|(?<!Of)Group|Stabili[sz]er|Centrali[sz]er"
    r"|Normali[sz]er|Cent(?:re|er)|Closure|Kernel|DirectProduct|WreathProduct))\s*\("
)
_Test = Callable[[Any], bool]


def parse_gap(text: str, path: AnyPath) -> Graph:
    """The graph of the file's generators, with the colours of its `ip` list if it has one."""
    source = Source(text)
    program = Program(source)
    try:
        program.read()
        generators = _generators(program)
        _note_later_group(program, path)
        ip = _ip(program)
        if isinstance(generators[0], Permutation):
            return _permutation_graph(generators, _alike_points(ip) if ip else [])
        if ip:
            raise GapError("ip colours points, but the generators are matrices", ip.offset)
        return _matrix_graph(generators)
    except GapError as error:
        raise line_error(path, line_at(source.text, error.offset), error.message) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _note_later_group(program: Program, path: AnyPath) -> None:
    """Whoever defines a subgroup last may well mean that one."""
    text, last = program.source.text, None
    for statement in () if program.returned else program.statements:
        if isinstance(statement.value, Group):
            last = None
        elif isinstance(statement.value, Unknown):
            last = _MAKES_A_GROUP.match(text, statement.offset) or last
    if last:
        _logger.warning(
            "Note: %s, line %d: %s(...) is skipped, so this is not the graph of %s. "
            "For that, save what GAP prints for GeneratorsOfGroup(%s).",
            *(path, line_at(text, last.start()), last[2], last[1], last[1]),
        )


def _generators(program: Program) -> tuple[Any, ...]:
    source, (first, *others) = program.source, _candidates(program)
    generators = _generators_of(first, source)
    for other in others:
        again = _generators_of(other, source)
        pairs = zip(generators, again, strict=True)
        if len(again) != len(generators) or not all(are_equal(*pair, source) for pair in pairs):
            message = "this is a second, different set of generators; keep one in a file"
            raise GapError(message, other.offset)
    return generators


def _generators_of(statement: Statement, source: Source) -> tuple[Any, ...]:
    value = statement.value
    if isinstance(value, Group):
        if value.fault:
            raise value.fault
        return value.generators
    is_list = isinstance(value, List) and not _is_over_a_field(value)
    try:
        return group_of(value.items if is_list else [value], source).generators
    except InputError as error:
        raise GapError(str(error), statement.offset) from None


def _candidates(program: Program) -> list[Statement]:
    """What is returned; or else the groups; or else the lists; or else all that have names."""
    memory = program.memory
    if program.returned:
        return [program.returned]
    if memory.lost_groups:
        raise memory.lost_groups[0]
    if groups := [s for s in program.statements if isinstance(s.value, Group)]:
        return groups
    try:
        found = _without_a_group(program)
    except GapError:
        if not memory.doubts:
            raise
        raise memory.doubts[0] from None
    # A list that stands alone, as GAP prints it, is as explicit as a group.
    if found and memory.doubts and found[0].name is not None:
        doubt = memory.doubts[0]
        hint = "; if the generators do not depend on it, name them with Group(...)"
        raise GapError(doubt.message + hint, doubt.offset)
    # A printed group tells the value of one skipped statement, but not what a second made of it.
    if not found and program.replies and program.replies[0][1] == len(memory.doubts) <= 1:
        found = [reply for reply, _ in program.replies]
    if not found:
        raise (memory.doubts or [GapError("there is no permutation such as a := (1,2,3);", 0)])[0]
    return found


def _without_a_group(program: Program) -> list[Statement]:
    source, statements = program.source, program.statements
    values = list(program.memory.variables.values())
    permutations = _lists(statements, _is_permutation, source) or _named(values, _is_permutation)
    if not permutations:
        return _lists(statements, looks_like_matrix, source) or _named(values, _is_over_a_field)
    for s in statements:
        if isinstance(s.value, List) and any(map(_is_over_a_field, [s.value, *s.value.items[:1]])):
            message = "there are both permutations and matrices; choose with Group(...)"
            raise GapError(message, s.offset)
    return permutations


def _lists(statements: list[Statement], holds: _Test, source: Source) -> list[Statement]:
    lists = [s for s in statements if isinstance(s.value, List)]
    source.spend_steps(10 * sum(len(s.value.items) for s in lists))
    return [s for s in lists if any(map(holds, s.value.items))]


def _named(values: list[Any], is_wanted: _Test) -> list[Statement]:
    wanted = list(filter(is_wanted, values))
    return [Statement("", List(wanted), 0)] if wanted else []


def _is_permutation(value: Any) -> bool:
    return isinstance(value, Permutation)


def _is_over_a_field(value: Any) -> bool:
    """Whether it is such a matrix. Rows of integers might as well be permutations, or points."""
    return looks_like_matrix(value) and any(
        isinstance(entry, Element)
        for row in value.items
        if isinstance(row, List)
        for entry in row.items
    )


def _ip(program: Program) -> Statement | None:
    """The last value of the list that colours the points."""
    variables = program.memory.variables
    name = next((name for name in variables if name.lower() == "ip"), None)
    if name is None:
        return None
    if isinstance(variables[name], Unknown):
        raise variables[name].cause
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
    return with_notation(graph, field=field.order if field else None)


def _names(generators: Sequence[Permutation | Matrix]) -> list[str] | None:
    """The names without PuzzleGeometry's prefixes, if that leaves them distinct."""
    full = [generator.name or f"g{i}" for i, generator in enumerate(generators)]
    short = list(map(short_name, full))
    return next((names for names in (short, full) if len(set(names)) == len(names)), None)
