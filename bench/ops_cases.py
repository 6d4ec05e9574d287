"""Each function of `cayley_pallas.ops` beside what one would write in jnp. They need x64 on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from cayley_pallas import families, ops

_MOVES = families.pancake(12).generators.astype(np.int32)
_WEIGHTS = np.random.default_rng(0).integers(-(2**62), 2**62, 12)
_MODULO = 2**31 - 1


class Case(NamedTuple):
    arguments: Callable[[int], tuple[np.ndarray, ...]]  # for this many items
    ours: Callable[..., Any]  # takes them, and `engine`
    plain: Callable[..., Any]


def _values(count: int) -> tuple[np.ndarray]:
    """int64, about a third of them repeats."""
    rng = np.random.default_rng(count)
    return (rng.choice(rng.integers(-(2**63), 2**63, count), count),)


def _states(count: int) -> tuple[np.ndarray]:
    """Permutations of 12 points as int8, about a third of them repeats."""
    rng = np.random.default_rng(count)
    return (rng.choice(rng.random((count, 12), np.float32).argsort(axis=1).astype(np.int8), count),)


def _matrices(count: int) -> tuple[np.ndarray, ...]:
    return tuple(np.random.default_rng(count).integers(0, _MODULO, (2, count, 3, 3), np.int32))


def _dot_hashes(states: Any) -> Any:
    """The usual hash, which is linear and so much weaker than ours."""
    return (states.astype(np.int64) * _WEIGHTS[None]).sum(axis=1)


def _plain_matmul(left: Any, right: Any) -> Any:
    # Unsigned, a sum of three products fits 64 bits. A TPU has no 64-bit `@`.
    products = left.astype(np.uint64)[..., None] * right.astype(np.uint64)[:, None]
    return (products.sum(axis=2) % _MODULO).astype(np.int32)


def _plain_collisions(states: Any, hashes: Any) -> Any:
    rows, values = states[jnp.lexsort(states.T)], jnp.sort(hashes)
    return (rows[1:] != rows[:-1]).any(axis=1).sum() - (values[1:] != values[:-1]).sum()


CASES = {
    "apply_permutations": Case(
        lambda count: (*_states(count), _MOVES),
        ops.apply_permutations,
        lambda states, moves: states[:, moves].swapaxes(0, 1),
    ),
    "matmul": Case(
        _matrices,
        lambda left, right, engine: ops.matmul(left, right, _MODULO, engine=engine),
        _plain_matmul,
    ),
    "hash_states": Case(_states, ops.hash_states, _dot_hashes),
    "sort": Case(_values, ops.sort, lambda values: jnp.sort(values, stable=False)),
    "unique": Case(
        _values,
        lambda x, engine: ops.unique(x, return_index=True, size=len(x), engine=engine)[:2],
        lambda x: jnp.unique(x, return_index=True, size=len(x)),
    ),
    "isin": Case(
        lambda count: tuple(np.split(*_values(count), 2)),
        ops.isin,
        lambda values, tests: jnp.isin(values, tests, method="sort"),
    ),
    "unique_states": Case(
        _states,
        lambda x, engine: ops.unique_states(x, size=len(x), engine=engine)[0],
        lambda x: jnp.unique(x, axis=0, size=len(x)),
    ),
    "count_collisions": Case(
        lambda count: (*_states(count), _dot_hashes(*_states(count)) >> 50),
        ops.count_collisions,
        _plain_collisions,
    ),
}
