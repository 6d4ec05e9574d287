import jax
import numpy as np
import pytest

from cayley_pallas.graphs.packing import MatrixPacking
from cayley_pallas.reference.matrix import matrix_moves

apply = jax.jit(lambda moves, states: moves.apply(states))
overflows = jax.jit(lambda moves, states: moves.overflows(states))


def drawn(rng, shape, low, high):
    """Random entries, half of them at the ends of the range, where carries go wrong."""
    ends = rng.choice(np.clip(np.array([low, low + 1, 0, 1, high - 1, high]), low, high), shape)
    return np.where(rng.random(shape) < 0.5, ends, rng.integers(low, high, shape, endpoint=True))


def exact_products(matrices, states):
    return matrices.astype(object)[:, None] @ states.astype(object)


@pytest.mark.parametrize(
    ("modulo", "k", "columns"),
    [(1, 2, 2), (5, 3, 3), (2**15, 4, 1), (2**15, 5, 1), (2**31 - 1, 5, 2), (2**31, 5, 2)],
)
@pytest.mark.parametrize("x64", [False, True])
def test_modular_products_are_exact(modulo, k, columns, x64):
    rng = np.random.default_rng(k)
    matrices = drawn(rng, (3, k, k), 0, modulo - 1)
    states = drawn(rng, (200, k, columns), 0, modulo - 1)
    matrices[0] = states[0] = modulo - 1
    packing = MatrixPacking((k, columns), modulo)
    with jax.enable_x64(x64):
        moves = matrix_moves(matrices, columns, modulo, packing.entry_bits)
        found = np.asarray(apply(moves, packing.pack(states)))
    expected = [packing.pack(batch) for batch in exact_products(matrices, states)]
    assert found.dtype == np.uint32
    np.testing.assert_array_equal(found, np.stack(expected, axis=1))


def test_another_modulus_of_the_same_width_is_the_same_program():
    first, second = (matrix_moves(np.ones((1, 2, 2), np.int64), 2, m, 3) for m in (5, 7))
    assert jax.tree.structure(first) == jax.tree.structure(second)


@pytest.mark.parametrize(("matrix_bits", "state_bits"), [(1, 63), (32, 32), (63, 1), (20, 44)])
def test_integer_products_and_their_overflow_are_exact(matrix_bits, state_bits):
    rng = np.random.default_rng(matrix_bits)
    matrices = drawn(rng, (2, 2, 2), -(2**matrix_bits), 2**matrix_bits - 1)
    states = drawn(rng, (400, 2, 1), -(2**state_bits), 2**state_bits - 1)
    packing = MatrixPacking((2, 1), 0)
    moves = matrix_moves(matrices, 1, 0, 64)
    exact = exact_products(matrices, states)
    wrapped = (exact + 2**63) % 2**64 - 2**63
    expected = (exact != wrapped).any(axis=(0, 2, 3))
    assert expected.any() and not expected.all()
    np.testing.assert_array_equal(overflows(moves, packing.pack(states)), expected)
    np.testing.assert_array_equal(
        apply(moves, packing.pack(states)), np.stack(list(map(packing.pack, wrapped)), axis=1)
    )


def test_huge_products_that_cancel_are_no_overflow():
    big = 2**63 - 1
    matrices = np.array([[[big, -big], [0, 1]], [[0, 0], [0, 0]]])
    states = np.zeros((400, 2, 1), np.int64)
    states[:3, :, 0] = [[big, big - 1], [big - 1, big], [big, big - 2]]
    planes = MatrixPacking((2, 1), 0).pack(states)
    assert overflows(matrix_moves(matrices, 1, 0, 64), planes)[:3].tolist() == [False, False, True]
