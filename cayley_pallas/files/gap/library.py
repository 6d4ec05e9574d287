"""GAP's operators, and the few of its functions that a group may be made with, or asked about.

They work on permutations, matrices, numbers and lists, and pay for their work beforehand.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from cayley_pallas.errors import EntryOverflowError, InputError
from cayley_pallas.files.gap.scanner import Scanner
from cayley_pallas.files.gap.values import (
    FieldElement,
    GapGroup,
    Generators,
    List,
    Matrix,
    Permutation,
    Residues,
    Scalar,
    Value,
    are_equal,
    as_array,
    as_rows,
    coefficients_in,
    element_of,
    field_of,
    generators_in,
    is_scalar,
    looks_like_matrix,
    matrix_of,
    steps_for,
)
from cayley_pallas.graphs.checks import MAX_NESTING, check_size
from cayley_pallas.graphs.fields.finite_fields import Field, field_of_order, root_power
from cayley_pallas.groups import matrices
from cayley_pallas.groups.matrices import by_squaring
from cayley_pallas.groups.permutations import permutation_power

_MAX_BITS = 4096
_LONGEST_NAME = 24
USAGE = {
    "Concatenation": "lists",
    "GF": "the size of a field",
    "IdentityMat": "a size, and perhaps a field",
    "Inverse": "a permutation, a matrix or a number",
    "One": "a field",
    "PermList": "a list that holds each of 1 to n once",
    "ShallowCopy": "a list",
    "Z": "the size of a field",
    "Zero": "a field",
    "ZmodnZ": "a modulus",
    "ZmodnZObj": "a number and a modulus",
    "ZmodpZObj": "a number and a prime",
}
# These change nothing, and make no other group or action that the file could be about.
QUESTIONS = {
    *("Size", "Order", "Length", "NrMovedPoints", "Factors", "Collected", "Factorial"),
    *("StructureDescription", "IdGroup", "GeneratorsOfGroup", "GrowthFunctionOfGroup"),
    *("IsAbelian", "IsSimple", "IsSolvable", "IsPerfect", "IsTransitive", "IsPrimitive"),
    *("Print", "Display", "View", "SetName", "LoadPackage"),
}


def product(left: Value, right: Value, scanner: Scanner) -> Value:
    left, right = _operand(left), _operand(right)
    if isinstance(left, Permutation) and isinstance(right, Permutation):
        degree = max(left.degree, right.degree)
        scanner.spend_steps(steps_for(left, degree) + steps_for(right, degree))
        images = right.images(degree)[left.images(degree)].astype(np.int32)
        return Permutation(images, degree, _name("{}_{}", left, right))
    if is_scalar(left):
        return _scaled(right, left, scanner, 0)
    if is_scalar(right):
        return _scaled(left, right, scanner, 0)
    if not (looks_like_matrix(left) and looks_like_matrix(right)):
        raise InputError("a product needs two permutations, two matrices, or a number")
    factors = matrix_of(left, scanner), matrix_of(right, scanner)
    if len(factors[0].rows) != len(factors[1].rows):
        raise InputError("the matrices of a product must have the same size")
    field = field_of(factors)
    scanner.spend_values(len(left.items) ** 2)
    scanner.spend_steps(_product_steps(factors[0], field))
    array = _multiply(as_array(factors[0], field), as_array(factors[1], field), field)
    return _as_list(array, field, _name("{}_{}", left, right))


def quotient(left: Value, right: Value, scanner: Scanner) -> Value:
    left, right = _operand(left), _operand(right)
    if isinstance(left, int) and isinstance(right, int) and right and left % right == 0:
        return left // right
    return product(left, power(right, -1, scanner), scanner)


def total(left: Value, right: Value, scanner: Scanner) -> Scalar:
    left, right = _operand(left), _operand(right)
    if not (is_scalar(left) and is_scalar(right)):
        raise InputError("only numbers can be added here")
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    field = field_of([left, right])
    assert field
    terms = zip(coefficients_in(field, left), coefficients_in(field, right), strict=True)
    return element_of(field, [(a + b) % field.prime for a, b in terms])


def power(base: Value, exponent: Value, scanner: Scanner) -> Value:
    """A power, or the conjugate `exponent^-1 * base * exponent`."""
    base, exponent = _operand(base), _operand(exponent)
    if not isinstance(exponent, int):
        return _conjugate(base, exponent, scanner)
    if isinstance(base, int):
        if exponent < 0 and abs(base) != 1:
            raise InputError("fractions cannot be read")
        _check_bits(max(0, abs(base).bit_length() - 1) * exponent)
        return base ** abs(exponent)
    if isinstance(base, FieldElement):
        scanner.spend_steps(20 * exponent.bit_length())
        return _element_power(base, exponent, scanner)
    name = _name("{}^{}", base, exponent)
    if isinstance(base, Permutation):
        degree = base.degree
        scanner.spend_steps(steps_for(base, degree) + (2 * degree + 200) * exponent.bit_length())
        images = permutation_power(base.images(degree), exponent)
        return Permutation(images.astype(np.int32), degree, name)
    if not looks_like_matrix(base):
        raise InputError("only a permutation, a matrix or a number has powers")
    matrix = matrix_of(base, scanner)
    scanner.spend_values(len(matrix.rows) ** 2)
    return _as_list(_matrix_power(matrix, exponent, scanner), matrix.field, name)


def _conjugate(base: Value, by: Value, scanner: Scanner) -> Value:
    if type(base) is not type(by) or not (isinstance(by, Permutation) or looks_like_matrix(by)):
        raise InputError("^ needs a whole number after it, or two permutations, or two matrices")
    result = product(product(power(by, -1, scanner), base, scanner), by, scanner)
    assert isinstance(result, Permutation | List)
    return replace(result, name=_name("{}^{}", base, by))


def _operand(value: Value) -> Value:
    """`(2)` is a generator that moves nothing, but in arithmetic it is the number, as in GAP."""
    if isinstance(value, GapGroup):
        raise InputError("what is made of a group is not evaluated here")
    if isinstance(value, Permutation) and isinstance(value.form, list):
        return value.degree if value.form == [[value.degree]] else value
    return value


def _check_bits(bits: int) -> None:
    if bits > _MAX_BITS:
        raise InputError(f"a number is beyond the limit of {_MAX_BITS} bits")


def _scaled(value: Value, scalar: Scalar, scanner: Scanner, depth: int) -> Value:
    if isinstance(value, List) and depth <= MAX_NESTING:
        scanner.spend_values(len(value.items))
        scanner.spend_steps(1000 + 100 * len(value.items))
        return List([_scaled(item, scalar, scanner, depth + 1) for item in value.items])
    if not is_scalar(value):
        raise InputError("a number can multiply only numbers, matrices and lists of them")
    if isinstance(value, int) and isinstance(scalar, int):
        _check_bits(value.bit_length() + scalar.bit_length() - 1)
        scanner.spend_steps(value.bit_length())
        return value * scalar
    scanner.spend_steps(100)
    return _scalar_product(value, scalar)


@lru_cache(1 << 12)
def _scalar_product(left: Scalar, right: Scalar) -> FieldElement:
    field = field_of([left, right])
    blocks = (as_array(Matrix([[scalar]], field), field) for scalar in (left, right))
    return as_rows(_multiply(next(blocks), next(blocks), field), field)[0][0]


def _element_power(base: FieldElement, exponent: int, scanner: Scanner) -> FieldElement:
    if any(base.coefficients):
        if not isinstance(base.field, Residues):
            exponent %= base.field.order - 1
    elif exponent < 0:
        raise InputError("zero has no inverse")
    else:
        exponent = min(exponent, 1)
    known = scanner.powers
    if (base, exponent) not in known:  # A printed matrix has the same few over and over.
        block = _matrix_power(Matrix([[base]], base.field), exponent, scanner)
        known[base, exponent] = as_rows(block, base.field)[0][0]
    return known[base, exponent]


def _matrix_power(matrix: Matrix, exponent: int, scanner: Scanner) -> np.ndarray:
    field = matrix.field
    products = 1 + 2 * exponent.bit_length() + 80 * (exponent < 0)
    scanner.spend_steps(products * _product_steps(matrix, field))
    array = as_array(matrix, field)
    if exponent < 0:
        if (inverse := matrices.inverse(array, field.prime if field else 0)) is None:
            raise InputError(f"the matrix has no inverse over {field or 'the 64-bit integers'}")
        array = inverse
    identity = np.eye(len(array), dtype=np.int64)
    return by_squaring(array, abs(exponent), identity, lambda a, b: _multiply(a, b, field))


def _product_steps(matrix: Matrix, field: Field | None) -> int:
    return 1000 + (len(matrix.rows) * (field.degree if field else 1)) ** 3 // 4


def _multiply(left: np.ndarray, right: np.ndarray, field: Field | None) -> np.ndarray:
    try:
        return matrices.multiply(left, right, field.prime if field else 0)
    except EntryOverflowError:
        raise InputError("an entry of a matrix is beyond the limit of 64 bits") from None


def _as_list(array: np.ndarray, field: Field | None, name: str | None) -> List:
    return List([List(row) for row in as_rows(array, field)], name)


def short_name(name: str) -> str:
    """The name without PuzzleGeometry's prefixes."""
    return re.sub(r"^(?:M_)+(?=.)", "", name, flags=re.IGNORECASE)


def _name(form: str, *operands: Value) -> str | None:
    """`a^2`, `a^b`, or `a_b` for a product, since `*` and `.` separate the moves of a path."""
    parts = []
    for operand in operands:
        part = operand.name if isinstance(operand, Permutation | List) else str(operand)
        if part is None:
            return None
        part = short_name(part)
        parts.append(f"({part})" if "^" in form and ("_" in part or "^" in part) else part)
    name = form.format(*parts)
    return name if len(name) <= _LONGEST_NAME else None


def call(name: str, arguments: list[Any], scanner: Scanner) -> Value:
    match name, arguments:
        case "Z" | "GF", [int()] | [int(), int()]:
            field = _field(arguments, scanner)
            return field if name == "GF" else element_of(field, root_power(field, 1))
        case "One" | "Zero", [Field() as field]:
            return element_of(field, coefficients_in(field, int(name == "One")))
        case "ZmodpZObj", [int(number), int(p)] if (field := _field([p], scanner)).degree == 1:
            return element_of(field, coefficients_in(field, number))
        case "ZmodnZ", [int(modulus)] if 2 <= modulus <= matrices.MAX_MODULO:
            scanner.spend_steps(modulus // 10_000)
            return _ring(modulus)
        case "ZmodnZObj", [int(number), int(modulus)]:
            return product(
                number, call("One", [call("ZmodnZ", [modulus], scanner)], scanner), scanner
            )
        case "Inverse", [value]:
            return power(value, -1, scanner)
        case "PermList", [List() as images] if _is_permutation(images.items, scanner):
            return Permutation(np.array(images.items, np.int32) - 1, len(images.items))
        case "ShallowCopy", [List()]:
            return _joined(arguments, scanner)
        case "Concatenation", [List() as only] if _are_lists(only.items, scanner):
            return _joined(only.items, scanner)
        case "Concatenation", [_, _, *_] if _are_lists(arguments, scanner):
            return _joined(arguments, scanner)
        case "IdentityMat", [int(size)] if size > 0:
            scanner.spend_values(size * size)
            return List([List([int(i == j) for j in range(size)]) for i in range(size)])
        case "IdentityMat", [int(size), Field() as field]:
            return product(call(name, [size], scanner), call("One", [field], scanner), scanner)
    raise InputError(f"{name} is read only with {USAGE[name]}")


def generators(arguments: list[Value], scanner: Scanner) -> Generators:
    """The generators one by one, or in a list, which the identity may follow."""
    first = arguments[0] if arguments else None
    if not isinstance(first, List) or looks_like_matrix(first) or len(arguments) > 2:
        return generators_in(arguments, scanner)
    for last in arguments[1:]:
        given, identity = generators_in([last, power(last, 0, scanner)], scanner)
        if not are_equal(given, identity, scanner):
            raise InputError("only the identity may follow a list of generators")
    return generators_in(first.items, scanner)


def _field(numbers: list[int], scanner: Scanner) -> Field:
    scanner.spend_steps(min(abs(numbers[0]), 2**31) // 10_000)  # Large ones are slow to factor.
    return field_of_order(*numbers)


@lru_cache(256)
def _ring(modulus: int) -> Field:
    return (Field if matrices.prime_factors(modulus) == [modulus] else Residues)(modulus, 1)


def _is_permutation(images: list[Value], scanner: Scanner) -> bool:
    check_size(1, len(images))
    scanner.spend_steps(20 * len(images))
    are_integers = all(isinstance(image, int) for image in images)
    return are_integers and set(images) == set(range(1, len(images) + 1))


def _are_lists(values: list[Value], scanner: Scanner) -> bool:
    scanner.spend_steps(20 * len(values))
    return all(isinstance(value, List) for value in values)


def _joined(lists: list[List], scanner: Scanner) -> List:
    scanner.spend_values(sum(len(each.items) for each in lists))
    return List([item for each in lists for item in each.items])
