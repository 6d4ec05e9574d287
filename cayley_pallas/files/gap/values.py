"""The values of a GAP file. Integers are Python's, and a matrix is a list of lists, as in GAP."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeGuard

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.gap.scanner import GapError, Scanner
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.fields.finite_fields import (
    Field,
    as_blocks,
    common_field,
    embedded,
    from_blocks,
    in_smallest_field,
)
from cayley_pallas.graphs.notation.cycles import Cycles, from_cycles


@dataclass(frozen=True, eq=False)
class Permutation:
    """Cycles as they were written, which take no room for fixed points; or images from 0."""

    form: Cycles | np.ndarray
    degree: int
    name: str | None = None

    def images(self, degree: int) -> np.ndarray:
        if isinstance(self.form, list):
            return from_cycles(degree, self.form, first=1)
        return np.concatenate([self.form, np.arange(self.degree, degree)])


class Residues(Field):
    """The integers modulo `prime`, which here is composite. They multiply as in a field."""

    def __str__(self) -> str:
        return f"Integers mod {self.prime}"


@dataclass(frozen=True)
class FieldElement:
    field: Field  # The smallest that holds it, as in GAP.
    coefficients: tuple[int, ...]


Scalar = int | FieldElement


def element_of(field: Field, coefficients: Sequence[int]) -> FieldElement:
    return FieldElement(*in_smallest_field(field, tuple(coefficients)))


@dataclass(eq=False)
class List:
    """Every name for a list shares this object, so a change shows through all of them."""

    items: list[Any]  # Values, whose kinds are checked for a whole list at once.
    name: str | None = None


@dataclass(eq=False)
class Components:
    """A record. Like a list, it can change."""

    values: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Matrix:
    """A copy of a list's entries. With no field they are integers."""

    rows: Sequence[Sequence[Scalar]]
    field: Field | None
    name: str | None = None


Generators = tuple[Permutation, ...] | tuple[Matrix, ...]  # Matrices have one size.


@dataclass(frozen=True)
class GapGroup:
    generators: Generators
    offset: int


@dataclass(frozen=True)
class Unknown:
    """The value of something that was skipped."""

    cause: GapError


@dataclass(frozen=True)
class Answer:
    """Text, or the answer to a plain question. It is not worked out, so nothing is made of it."""


Value = Scalar | Permutation | List | Components | Field | GapGroup | Answer | Unknown


def check_known(values: Sequence[Value]) -> None:
    if any(isinstance(value, Answer) for value in values):
        raise InputError("text, and answers to questions such as Size, are not worked out here")


def is_scalar(value: Value) -> TypeGuard[Scalar]:
    return isinstance(value, Scalar)


def looks_like_matrix(value: Value) -> TypeGuard[List]:
    for _ in range(2):
        if not isinstance(value, List) or not value.items:
            return False
        value = value.items[0]
    return is_scalar(value)


def matrix_of(value: List, scanner: Scanner) -> Matrix:
    size = len(value.items)
    scanner.spend_steps(100 * size * size)
    if not all(isinstance(row, List) and len(row.items) == size for row in value.items):
        raise InputError(f"a matrix must be square, so each of its rows needs {size} entries")
    rows = tuple(tuple(row.items) for row in value.items)
    entries = [entry for row in rows for entry in row]
    check_known(entries)
    if not all(map(is_scalar, entries)):
        raise InputError("a matrix must hold integers, or elements such as Z(9)^2")
    return Matrix(rows, field_of(entries), value.name)


def field_of(values: Iterable[Scalar | Matrix]) -> Field | None:
    """The smallest field for these scalars and matrices; None if all are over the integers."""
    fields = {value.field: None for value in values if not isinstance(value, int) and value.field}
    return reduce(common_field, fields) if fields else None


def coefficients_in(field: Field, scalar: Scalar) -> tuple[int, ...]:
    if isinstance(scalar, int):
        return (scalar % field.prime,) + (0,) * (field.degree - 1)
    return embedded(scalar.coefficients, scalar.field, field)


def as_array(matrix: Matrix, field: Field | None) -> np.ndarray:
    """The matrix in blocks over the prime field, or else over the integers."""
    if field is None:
        return checks.residues(checks.integer_array(matrix.rows, "a matrix"), 0, "a matrix")
    entries = [[coefficients_in(field, entry) for entry in row] for row in matrix.rows]
    return as_blocks(np.array(entries, np.int64), field)


def as_rows(array: np.ndarray, field: Field | None) -> list[list[Any]]:
    """Undoes `as_array`."""
    if field is None:
        return array.tolist()
    rows = from_blocks(array, field).tolist()
    return [[element_of(field, entry) for entry in row] for row in rows]


def generators_in(items: Sequence[Any], scanner: Scanner) -> Generators:
    """As in GAP, later changes to a list do not change the group that was made from it."""
    scanner.spend_steps(20 * len(items))
    if not items:
        raise InputError("there is no permutation such as a := (1,2,3);")
    if all(isinstance(item, Permutation) for item in items):
        return tuple(items)
    check_known(items)
    if not all(map(looks_like_matrix, items)):
        raise InputError("generators must all be permutations, or all be matrices")
    matrices = tuple(matrix_of(item, scanner) for item in items)
    if len({len(matrix.rows) for matrix in matrices}) > 1:
        raise InputError("the matrices must all have the same size")
    if field_of(matrices) and not all(matrix.field for matrix in matrices):
        raise InputError("only some matrices are over a finite field; multiply the rest by Z(q)^0")
    return matrices


def are_equal(first: object, second: object, scanner: Scanner) -> bool:
    if first is second:
        return True
    if isinstance(first, Permutation) and isinstance(second, Permutation):
        are_cycles = isinstance(first.form, list) and isinstance(second.form, list)
        if are_cycles and first.form == second.form:
            return True
        degree = max(first.degree, second.degree)
        scanner.spend_steps(steps_for(first, degree) + steps_for(second, degree))
        return np.array_equal(first.images(degree), second.images(degree))
    if isinstance(first, Matrix) and isinstance(second, Matrix):
        field = field_of([first, second])
        scanner.spend_steps(len(first.rows) ** 2 * (200 + (field.degree**2 if field else 0)))
        alike = bool(first.field) == bool(second.field)
        return alike and np.array_equal(as_array(first, field), as_array(second, field))
    return False


def steps_for(permutation: Permutation, degree: int) -> int:
    """What its images cost."""
    cycles = len(permutation.form) if isinstance(permutation.form, list) else 0
    return 1000 + degree + 300 * cycles
