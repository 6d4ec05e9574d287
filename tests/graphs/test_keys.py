import numpy as np
import pytest

from cayley_pallas import families
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.space import search_space

# Key format 1, worked out in Python integers. Stored layers depend on these.
PINNED = [
    ([0, 0], 0x3FAA50A5E1E4497B),
    ([0xFFFFFFFF, 0xFFFFFFFF], 0xD5C0C74E93E2A68A),
    ([0x76543210, 0xBA98], 0x48668C7370081C76),
    ([0, 0, 0], 0x0546CAF7EB984C38),
    ([1, 2, 3, 4, 5], 0x9D0658E4D9125EA8),
]


@pytest.mark.parametrize(("words", "hash_value"), PINNED)
def test_pinned_hashes(words, hash_value):
    state = np.array(words, np.uint32)[:, None]
    key = keys.hash_words(state)
    assert key[:, 0].tolist() == [*divmod(hash_value, 2**32), *words[2:]]
    np.testing.assert_array_equal(keys.unhash_words(key), state)


def test_layer_order_is_unsigned_with_word_0_first():
    unsorted = np.array([[2**31, 1, 1, 1, 1], [0, 2**31, 5, 5, 5], [0, 0, 9, 3, 9]], np.uint32)
    expected = [[1, 5, 3], [1, 5, 9], [1, 2**31, 0], [2**31, 0, 0]]
    assert keys.sorted_unique(unsorted).T.tolist() == expected


def test_find():
    layer = np.array([[1, 1, 1, 4], [2, 3, 7, 0]], np.uint32)
    wanted = np.array([[1, 1, 4, 0, 5], [7, 4, 0, 2, 0]], np.uint32)
    assert keys.find(layer, wanted).tolist() == [2, -1, 3, -1, -1]


@pytest.mark.parametrize("points", [12, 60])
def test_hashes_of_similar_states_are_spread_evenly(points):
    graph = families.lrx(points)
    states = np.tile(graph.central_state, (1 << 15, 1))
    states[:, -11:] = np.random.default_rng(0).permuted(states[:, -11:], axis=1)
    found = keys.sorted_unique(search_space(graph, states).keys_of(states))
    expected = found.shape[1] / 64
    for part in (found[0] >> 26, found[0] & 63, found[1] >> 26):
        assert ((np.bincount(part) - expected) ** 2 / expected).sum() < 120  # chi-squared, 63 d.f.


@pytest.mark.parametrize("spread", [2**32, 2**20, 2**12])
def test_find_in_a_long_layer_however_its_hashes_lie(spread):
    rng = np.random.default_rng(0)
    planes = rng.integers(0, 2**32, (2, 200_000), dtype=np.uint32)
    planes[0] = rng.integers(0, spread, 200_000) + (2**32 - spread) * (planes[1] % 2)
    everything = keys.sorted_unique(planes)
    asked = np.array([0, 1, -2, -1, *rng.integers(everything.shape[1], size=3000)])
    asked %= everything.shape[1]
    found = keys.find(np.ascontiguousarray(everything[:, 1::2]), everything[:, asked])
    np.testing.assert_array_equal(found, np.where(asked % 2, asked // 2, -1))


@pytest.mark.parametrize("words", [2, 3])
@pytest.mark.parametrize("values", [[0, 1, 2, 2**32 - 1], range(0, 2**32, 2**26)])
@pytest.mark.parametrize("count", [1, 40, 255, 3000])
def test_both_ways_to_find_keys(words, values, count):
    random = np.random.default_rng(count)
    wanted = random.choice(np.array(values, np.uint32), (words, 2 * count + 50))
    layer = keys.sorted_unique(wanted[:, :count])
    place = {key: index for index, key in enumerate(zip(*layer.tolist(), strict=True))}
    assert list(place) == sorted(set(zip(*wanted[:, :count].tolist(), strict=True)))
    expected = [place.get(key, -1) for key in zip(*wanted.tolist(), strict=True)]
    assert keys.find(layer, wanted).tolist() == keys.finder(layer)(wanted).tolist() == expected
