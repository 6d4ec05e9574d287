import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cayley_pallas as cp
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.packing import MatrixPacking, derive_packing
from cayley_pallas.graphs.space import search_space


def as_number(planes):
    return sum(int(word) << 32 * i for i, word in enumerate(planes[:, 0]))


def packed(generators, state):
    states = np.array([state])
    return derive_packing(np.array(generators), states).pack(states)


def test_pinned_permutation_vectors():
    """Saved files hold these bits, so a change here needs a new KEY_FORMAT."""
    assert as_number(packed([np.roll(range(16), 1)], range(16))) == 0xFEDCBA9876543210
    # Three bits each, so the eleventh field straddles the two words.
    state = [-5, 0, 7, 9, 100, -5, 0, 7, 9, 100, 100, 9]
    assert as_number(packed([np.roll(range(12), 1)], state)) == 0o344321043210
    # Two orbits with two colours each, and between them a position that nothing moves.
    assert as_number(packed([[1, 0, 2, 4, 5, 3]], [8, 3, 99, 5, 6, 6])) == 0b110_01


def test_pinned_matrix_vectors():
    def pack(modulo, state):
        return MatrixPacking(np.shape(state), modulo).pack(np.array([state]))

    assert as_number(pack(5, [[1, 2], [3, -1]])) == 0o4321
    assert pack(2**31, [1, 2**31 - 1, 5]).ravel().tolist() == [0x80000001, 0x7FFFFFFF, 1]
    assert pack(0, [-2, 2**32 + 7]).ravel().tolist() == [0xFFFFFFFE, 0xFFFFFFFF, 7, 1]


@pytest.mark.parametrize(("n", "words"), [(1, 2), (16, 2), (17, 3), (64, 12)])
def test_word_counts(n, words):
    assert len(packed([np.roll(range(n), 1)], range(n))) == words


def test_a_state_with_a_foreign_label_does_not_fit():
    packing = derive_packing(np.array([[1, 0, 2]]), np.array([[0, 1, 2]]))
    states = np.array([[1, 0, 2], [1, 1, 2], [2, 1, 0], [0, 1, 3], [-1, 1, 2]])
    assert packing.fits(states).tolist() == [True, True, False, False, False]
    huge = checks.integer_array([[2**63 - 1], [2**63], [-(2**63)], [-(2**63) - 1]], "states")
    assert MatrixPacking((1,), 0).fits(huge).tolist() == [True, False, True, False]


@st.composite
def searches(draw):
    n = draw(st.integers(1, 40))
    generators = draw(st.lists(st.permutations(range(n)), min_size=1, max_size=3))
    labels = draw(st.lists(st.integers(-(2**70), 2**70), min_size=1, max_size=20))
    state = st.lists(st.sampled_from(labels), min_size=n, max_size=n)
    states = draw(st.lists(state, min_size=1, max_size=3))
    return cp.Graph(generators), checks.integer_array(states, "states")


@given(searches())
def test_the_terms_of_an_action_permute_the_packed_states(search):
    graph, states = search
    space = search_space(graph, states)
    old = space.packing.pack(states).astype(np.uint64)
    assert space.packing.unpack(old.astype(np.uint32)).tolist() == states.tolist()
    for i, generator in enumerate(graph.generators):
        new = np.zeros_like(old)
        start, stop = space.action.starts[i : i + 2]
        for target, source, by, mask in space.action.terms[:, start:stop].T.tolist():
            new[target] |= (old[source] << by | old[source] >> (32 - by)) & mask
        assert space.packing.unpack(new.astype(np.uint32)).tolist() == states[:, generator].tolist()


@given(st.sampled_from([0, 1, 2, 7, 256, 2**31 - 1, 2**31]), st.data())
def test_matrix_states_come_back_reduced(modulo, data):
    shape = data.draw(st.sampled_from([(1,), (5,), (3, 1), (2, 3)]))
    size = int(np.prod(shape))
    entries = data.draw(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=size, max_size=size))
    states, packing = np.array(entries).reshape(1, *shape), MatrixPacking(shape, modulo)
    planes = packing.pack(states)
    assert planes.shape == (packing.words, 1)
    assert packing.unpack(planes).tolist() == (states % modulo if modulo else states).tolist()
    assert packing.unpack(packing.pack(states[:0])).shape == (0, *shape)
