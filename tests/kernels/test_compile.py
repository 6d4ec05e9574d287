"""The kernels compile for real chips, at the engine's own block sizes and capacities."""

from dataclasses import replace
from functools import partial

import jax
import pytest

from bench import aot
from bench.model.searches import LRX_13
from bench.shapes import SCALAR, abstract_keys, step_on_shapes
from cayley_pallas.engines.pallas_plan import chip_ladder
from cayley_pallas.graphs.keys import MIX
from cayley_pallas.kernels.hashing import hash_words, unhash_words
from cayley_pallas.kernels.moves import apply_move
from cayley_pallas.kernels.probe import narrow
from cayley_pallas.kernels.sort import sort_keys

slow = pytest.mark.slow
pytestmark = pytest.mark.skipif(not aot.LIBTPU_EXISTS, reason=aot.WHY_NO_LIBTPU)


def top_rung(chip, words):
    return chip_ladder(chip, words, aot.memory_bytes(chip))[-1]


def kernels_in(executable):
    return executable.as_text().count('custom_call_target="tpu_custom_call"')


@pytest.mark.parametrize("x64", [False, pytest.param(True, marks=slow)])
@pytest.mark.parametrize("words", [2, 5, pytest.param(24, marks=slow)])
def test_step_compiles_for_v6e_and_fits_its_memory(words, x64):
    rung = top_rung("v6e", words)
    with jax.enable_x64(x64):
        executable = aot.compile_for("v6e", *step_on_shapes(words, rung))
    assert kernels_in(executable) == 3
    memory = executable.memory_analysis()
    # Beside the step's own arrays, the device holds one more: the new layer so far.
    needed = (
        memory.argument_size_in_bytes + memory.temp_size_in_bytes + 2 * memory.output_size_in_bytes
    )
    assert needed < aot.memory_bytes("v6e")
    if words == 2:
        assert rung.holds(max(LRX_13.layer_sizes))


@slow
@pytest.mark.parametrize("chip", ["v5e", "v5p", "tpu7x"])
def test_step_compiles_for_other_chips(chip):
    assert kernels_in(aot.compile_for(chip, *step_on_shapes(2, top_rung(chip, 2)))) == 3


@slow
def test_matrix_step_that_compares_all_words_compiles():
    rung = top_rung("v6e", 3)
    rung = replace(rung, config=replace(rung.config, compare_all_words=True))
    assert kernels_in(aot.compile_for("v6e", *step_on_shapes(3, rung, matrices=True))) == 3


@pytest.mark.parametrize("matrices", [False, True])
def test_single_kernels_compile(matrices):
    rung = replace(top_rung("v6e", 3), tiles=64)
    keys, config = abstract_keys(3, rung), rung.config
    moves = step_on_shapes(3, rung, matrices=matrices)[3]

    def chain(run, moves, generator):
        moved = apply_move(unhash_words(run.keys, MIX, config), moves, generator, config)
        return narrow(run, run._replace(keys=hash_words(moved, MIX, config)), config)

    assert kernels_in(aot.compile_for("v6e", chain, keys, moves, SCALAR)) == 4


@slow
def test_sort_compiles():
    rung = replace(top_rung("v6e", 2), tiles=64)
    sort = partial(sort_keys, config=replace(rung.config, compare_all_words=True))
    assert kernels_in(aot.compile_for("v6e", sort, abstract_keys(2, rung))) == 2
