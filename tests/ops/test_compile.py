"""Every operation compiles for a real chip, where "auto" must choose the kernels."""

from functools import partial

import jax
import numpy as np
import pytest

from bench import aot
from bench.ops_cases import CASES
from cayley_pallas import ops

pytestmark = pytest.mark.skipif(not aot.LIBTPU_EXISTS, reason=aot.WHY_NO_LIBTPU)


def kernels_for_v6e(function, *arguments):
    text = aot.compile_for("v6e", function, *arguments).as_text()
    assert " sort(" not in text
    return text.count('custom_call_target="tpu_custom_call"')


@pytest.mark.parametrize("name", ["apply_permutations", "matmul", "hash_states"])
@pytest.mark.parametrize("x64", [False, True])
def test_what_works_on_planes_compiles(name, x64):
    case = CASES[name]
    with jax.enable_x64(x64):
        assert kernels_for_v6e(partial(case.ours, engine="auto"), *case.arguments(100)) == 1


@pytest.mark.slow
def test_what_sorts_compiles_with_x64_on():
    def everything(values, states):
        options = {"return_index": True, "return_inverse": True, "return_counts": True, "size": 99}
        return (
            ops.sort(values),
            ops.unique(values, **options),
            ops.isin(values, values[::2]),
            ops.unique_states(states, size=99),
            ops.count_collisions(states, values),
        )

    with jax.enable_x64(True):
        arguments = np.zeros(1000, np.int64), np.zeros((1000, 7), np.int8)
        assert kernels_for_v6e(everything, *arguments) >= 10
