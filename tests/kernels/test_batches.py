"""The kernels that only `ops` uses, in the interpreter that checks bounds and races."""

import numpy as np
import pytest

from cayley_pallas.kernels.batches import multiply_states, permute_states
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.select import select_keys
from tests.kernels.support import BANDED, random_keys

CHECKED = Config(1, 4, "checked")


@pytest.mark.parametrize(
    ("config", "shares"),
    [(BANDED, (0, 0.1, 0.5, 0.9, 1)), pytest.param(CHECKED, (0.6, 1), marks=pytest.mark.slow)],
)
def test_select_keeps_order_and_reads_only_its_tiles(config, shares, capsys):
    rng, count = np.random.default_rng(0), 3 * config.tile_keys
    for share in shares:
        for tiles in (0, 2, 3):
            keys, keep = random_keys(rng, 1, count), rng.random(count) < share
            marked = np.vstack([keys, keep]).reshape(config.shape(2, 3))
            kept = np.asarray(select_keys(marked, np.int32(tiles), config)).reshape(1, -1)
            expected = keys[:, keep & (np.arange(count) < tiles * config.tile_keys)]
            np.testing.assert_array_equal(kept[:, : expected.shape[1]], expected)
    assert "RACE" not in capsys.readouterr().out


@pytest.mark.slow
def test_kernels_on_planes_have_no_race(capsys):
    rng = np.random.default_rng(0)
    states, moves = rng.integers(0, 7, (1, 32, 2), np.uint32), np.array([[1, 0]] * 5, np.int32)
    np.testing.assert_array_equal(
        permute_states(states, moves, CHECKED)[0], [states[0, :, ::-1]] * 5
    )
    left, right = rng.integers(0, 7, (2, 32, 1, 2), np.uint32)
    modulus = np.array([7, 1, 2**32 // 7, 4, 2**34 // 7], np.uint32)
    product = multiply_states(left, right.swapaxes(1, 2), modulus, False, CHECKED)
    np.testing.assert_array_equal(product, left @ right.swapaxes(1, 2) % 7)
    assert "RACE" not in capsys.readouterr().out
