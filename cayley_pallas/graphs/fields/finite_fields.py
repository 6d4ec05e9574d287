"""Finite fields, as GAP defines them.

An element of GF(p^e) is its e coefficients in the basis 1, z, z^2, ..., where z is GAP's `Z(q)`,
a root of the Conway polynomial. Its *block* is the e by e matrix over GF(p) that multiplies by it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.groups.matrices import MAX_MODULO, by_squaring, inverse, multiply, prime_factors


@dataclass(frozen=True)
class Field:
    prime: int
    degree: int

    @property
    def order(self) -> int:
        return self.prime**self.degree

    def __str__(self) -> str:
        return f"GF({self.order})"


@lru_cache(256)
def field_of_order(order: int, degree: int = 1) -> Field:
    """The field with `order ** degree` elements."""
    if order > 1 and (order > MAX_MODULO or degree > 31 or order**degree > MAX_MODULO):
        raise InputError("the field would have more than the limit of 2^31 elements")
    if order < 2 or degree < 1 or len(set(primes := prime_factors(order))) > 1:
        size = order if degree == 1 else f"{order}^{degree}"
        raise InputError(f"no field has {size} elements: the number must be a power of a prime")
    return Field(primes[0], degree * len(primes))


def common_field(first: Field, second: Field) -> Field:
    """The smallest field that holds both."""
    if first == second:
        return first
    if first.prime != second.prime:
        raise InputError(f"no field holds elements of both {first} and {second}")
    return field_of_order(first.prime, math.lcm(first.degree, second.degree))


def _conway_polynomial(field: Field) -> list[int]:
    """Its coefficients from the constant one up, without the leading 1."""
    p = field.prime
    if field.degree == 1:  # By definition, x minus the least primitive root.
        parts = [(p - 1) // factor for factor in set(prime_factors(p - 1))]
        return [-next(z for z in range(1, p) if all(pow(z, k, p) != 1 for k in parts))]
    import galois  # It takes most of a second, which prime fields are spared.

    # Otherwise it would spend another second compiling arithmetic that is not needed.
    prime_field = galois.GF(p, compile="python-calculate")
    try:
        return galois.conway_poly(p, field.degree).coeffs.tolist()[:0:-1]
    finally:
        prime_field.compile("auto")


@lru_cache(256)
def _root_block(field: Field) -> np.ndarray:
    block = np.eye(field.degree, k=-1, dtype=np.int64)
    block[:, -1] = np.negative(_conway_polynomial(field)) % field.prime
    return block


@lru_cache(1 << 16)
def root_power(field: Field, exponent: int) -> tuple[int, ...]:
    """The coefficients of `Z(q)^exponent`."""
    one, times = np.eye(field.degree, dtype=np.int64), partial(multiply, modulo=field.prime)
    block = by_squaring(_root_block(field), exponent % (field.order - 1), one, times)
    return tuple(block[:, 0].tolist())


@lru_cache(1 << 16)
def embedded(element: tuple[int, ...], subfield: Field, field: Field) -> tuple[int, ...]:
    """An element of a subfield, in the basis of the field. Conway polynomials agree on this."""
    if subfield == field:
        return element
    step = (field.order - 1) // (subfield.order - 1)
    basis = [root_power(field, step * i) for i in range(subfield.degree)]
    return tuple((np.array(element) @ np.array(basis) % field.prime).tolist())


@lru_cache(1 << 16)
def in_smallest_field(field: Field, element: tuple[int, ...]) -> tuple[Field, tuple[int, ...]]:
    """The smallest subfield that holds an element, and its coefficients there."""
    for degree in (d for d in range(1, field.degree) if field.degree % d == 0):
        over_subfield = multiply(np.array([element]), _to_tower(field, degree), field.prime)[0]
        if not over_subfield[degree:].any():
            return Field(field.prime, degree), tuple(over_subfield[:degree].tolist())
    return field, element


@lru_cache(256)
def _to_tower(field: Field, degree: int) -> np.ndarray:
    """Changes to the basis of the subfield of this degree, times 1, times z, times z^2, ..."""
    step = (field.order - 1) // (field.prime**degree - 1)
    exponents = (step * i + j for j in range(field.degree // degree) for i in range(degree))
    return np.asarray(inverse(np.array([root_power(field, k) for k in exponents]), field.prime))


@lru_cache(256)
def _basis_blocks(field: Field) -> np.ndarray:
    powers = [np.eye(field.degree, dtype=np.int64)]
    while len(powers) < field.degree:
        powers.append(multiply(_root_block(field), powers[-1], field.prime))
    return np.array(powers)


def as_blocks(entries: np.ndarray, field: Field) -> np.ndarray:
    """(..., rows, columns, e) reduced coefficients -> (..., rows * e, columns * e) over GF(p)."""
    *stack, rows, columns, e = entries.shape
    blocks = np.tensordot(entries, _basis_blocks(field), 1) % field.prime
    return blocks.swapaxes(-3, -2).reshape(*stack, rows * e, columns * e)


def from_blocks(matrix: np.ndarray, field: Field) -> np.ndarray:
    """Undoes `as_blocks` for one matrix: the first column of a block is its element."""
    e = field.degree
    return matrix[:, ::e].reshape(len(matrix) // e, e, -1).swapaxes(1, 2)
