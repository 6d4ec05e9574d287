"""The kernels compile for real chips at full size, and every DMA is the one that was meant."""

import re
from importlib.metadata import version

import pytest

from bench import aot
from bench.model.searches import LRX_13
from bench.strides import inspect, step_on_a_slice, step_on_one_chip, top_rung
from tests.kernels import builds

slow = pytest.mark.slow
pytestmark = pytest.mark.skipif(not aot.LIBTPU_EXISTS, reason=aot.WHY_NO_LIBTPU)
STEP = {"expand", "merge_runs", "dedup"}


def assert_true_dmas(found, kernels):
    assert found.dmas.faults == []
    assert {name for name, transfers in found.dmas.compared.items() if transfers} == kernels


def assert_fits(found, chip):
    # Beside the step's own arrays, the device holds one more: the new layer so far.
    held = found.argument_bytes + 2 * found.output_bytes
    assert held + found.temporary_bytes < aot.memory_bytes(chip)


@pytest.mark.parametrize(
    ("chip", "words", "x64"),
    [
        ("v6e", 2, False),
        pytest.param("v5e", 2, True, marks=slow),
        pytest.param("v5p", 2, False, marks=slow),
        pytest.param("tpu7x", 2, False, marks=slow),
        pytest.param("v5p", 5, True, marks=pytest.mark.exhaustive),
        pytest.param("v6e", 24, False, marks=pytest.mark.exhaustive),
    ],
)
def test_the_step_at_the_top_capacity(chip, words, x64):
    found = inspect(step_on_one_chip, chip, words, x64=x64)
    assert_true_dmas(found, STEP)
    assert_fits(found, chip)
    assert found.dmas.farthest > aot.memory_bytes(chip) / 8


def test_one_v6e_holds_every_layer_of_lrx_13():
    assert top_rung("v6e", 2).holds(max(LRX_13.layer_sizes))


@slow
@pytest.mark.parametrize(
    ("chip", "topology", "words", "x64"),
    [
        ("v5e", "v5e", 2, False),
        ("v5p", "v5p", 2, False),
        ("v6e", "v6e:4x4", 2, False),
        ("tpu7x", "tpu7x", 3, True),
    ],
)
def test_the_sharded_step_at_the_top_capacity(chip, topology, words, x64):
    found = inspect(step_on_a_slice, topology, words, x64=x64)
    assert_true_dmas(found, STEP | {"cut", "pack", "unpack", "merge_received"})
    assert_fits(found, chip)
    assert len(re.findall(r"u32\[[\d,]*128,128\]\S* all-to-all\(", found.program)) == 1
    assert not re.search(r" (sort|scatter|gather)\(", found.program)


@slow
def test_a_sharded_subtraction():
    assert_true_dmas(inspect(builds.sharded_subtraction, "v5p", 2), {"probe", "dedup"})


@pytest.mark.parametrize("matrices", [False, True])
def test_single_kernels(matrices):
    found = inspect(builds.single_kernels, "v5p", 3, matrices)
    assert_true_dmas(found, {"unhash", "apply_move", "hash", "probe"})


def test_xla_moves_and_reads_the_largest_sets_in_place():
    found = inspect(builds.copies_by_xla, "v5p", 2)
    assert_true_dmas(found, set())
    assert found.temporary_bytes < 1 << 24


@slow
def test_the_widest_beam():
    """Its generators are matrices, and it compares all words, as no other step here does."""
    found = inspect(builds.widest_beams_expansion, "v5p", 3)
    assert_true_dmas(found, STEP)
    assert found.dmas.farthest > 2**32


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("apply_permutations", {"permute_states"}),
        ("hash_states", {"hash_states"}),
        pytest.param("matmul", {"multiply_states"}, marks=slow),
        pytest.param("unique", {"sort_tiles", "merge_runs", "select"}, marks=slow),
    ],
)
def test_an_operation_on_the_most_values(name, kernels):
    assert_true_dmas(inspect(builds.largest_operation, "v5p", name), kernels)


@pytest.mark.parametrize(("chip", "tiles"), [("v6e", 9062), ("v5p", 8192)])
def test_the_comparison_sees_a_stride_past_32_bits(chip, tiles):
    faults = "\n".join(inspect(builds.one_strided_copy, chip, tiles).dmas.faults)
    stride = tiles * 2**19
    if version("libtpu").startswith("0.0.42."):
        assert f"stride={stride % 2**32}), which was not asked for" in faults
        assert re.search(rf"lacks Transfer.*stride={stride}\)", faults)
    else:
        assert re.search(rf"more than 31 bits.*stride={stride}\)", faults)


def test_the_comparison_passes_a_short_stride():
    assert_true_dmas(inspect(builds.one_strided_copy, "v6e", 1000), {"strided"})
