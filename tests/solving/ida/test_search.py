"""IDA*, on graphs so small that a whole search knows the answers."""

import itertools
from contextlib import contextmanager

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cayley_pallas as cp
from cayley_pallas.runtime import allowance
from cayley_pallas.runtime.timing import Deadline
from cayley_pallas.solving import exact
from cayley_pallas.solving.ida import by_keys, depth_first
from cayley_pallas.solving.query import Query
from tests.oracle import set_search
from tests.solving.test_exact import GRAPHS as OF_ALL_KINDS
from tests.solving.test_exact import true_distances

pytestmark = pytest.mark.usefixtures("no_distance_table")
F = cp.families
LIMIT = 1 << 27
GRAPHS = {
    "cube": F.rubik_cube(2, "fixed_QTM").with_generators([0, 1, 2, 3]),
    "centres and edges": F.rubik_cube(3, "QSTM").with_generators(
        ["f1", "f1_inv", "r1", "r1_inv", "d1", "d1_inv"]
    ),
    "pancake": F.pancake(8),
    "burnt": F.burnt_pancake(5),
    "reversals": F.full_reversals(7),
    "blocks": F.transposons(7),
    "swaps": F.all_transpositions(7),
    "lrx": F.lrx(7),
    "ring": F.cyclic_coxeter(7),
    "directed": F.lx(6),
    "coloured": F.top_spin(9).with_central_state([0, 0, 0, 1, 1, 1, 2, 7, 7]),
    "repeated moves": cp.Graph([[1, 0, 2, 3, 4], [0, 1, 2, 3, 4], [1, 2, 3, 4, 0]] * 2),
}


@pytest.fixture
def small_batches(monkeypatch):
    """Only graphs that take minutes would fill the real ones many times."""
    monkeypatch.setattr(depth_first, "_EDGES_AT_ONCE", 256)
    monkeypatch.setattr(by_keys, "_WORDS_AT_ONCE", 64)


class UnlistedQuery(Query):
    ends = None


def query_for(graph, start, target=None):
    target = graph.central_state if target is None else target
    return Query(graph, np.array(start), np.reshape(target, (1, *graph.central_state.shape)))


@contextmanager
def exact_search(query, *, bounds=(), room=0, set_status=len):
    """A search whose meeting has only so many bytes of room, after which IDA* must take over."""
    options = exact.checked_options(None, LIMIT, bounds, "auto")
    with (
        allowance.limited(query.graph.generators, Deadline(None), LIMIT),
        allowance.holding(allowance.room() - room),
    ):
        yield exact.ExactSearch(query, options, set_status)


def by_ida_star(graph, start, target=None, **options):
    said = []
    with exact_search(query_for(graph, start, target), set_status=said.append, **options) as search:
        path = search.run(Deadline(None), None)
    assert not said or "states" not in said[-1]  # as a meeting's status has it
    return path


def far_states(graph, count):
    """Some states at each of the last distances to the central state, with these."""
    result = cp.bfs(graph.inverted(), max_layer_size_to_store=None)
    depths = range(result.depth, 1, -1)
    return [
        (result.layers[d][i % len(result.layers[d])], d) for i in (0, 7) for d in depths[:count]
    ]


@pytest.mark.parametrize("room", [0, 600])
@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_lengths_are_those_of_a_whole_search(small_batches, graph, room):
    for state, distance in far_states(graph, 1):
        assert len(by_ida_star(graph, state, room=room)) == distance


@pytest.mark.parametrize("name", ["modular", "singular", "vectors"])
def test_matrices(small_batches, name):
    graph = OF_ALL_KINDS[name]
    for state, distance in list(true_distances(graph, graph.central_state).items())[:0:-11]:
        assert len(by_ida_star(graph, graph.central_state, state, bounds=zeros)) == distance


def zeros(states):
    return np.zeros(len(states))


def test_states_too_wide_to_hash():
    points = np.arange(1100)
    graph = cp.Graph([np.roll(points, 1), np.roll(points, 40), points[::-1]])
    assert len(by_ida_star(graph, np.roll(points, -82)[::-1])) == 5


PUZZLES = st.tuples(
    st.lists(st.permutations(range(6)), min_size=1, max_size=3),
    st.lists(st.integers(0, 4), min_size=6, max_size=6),
    st.lists(st.permutations(range(6)), min_size=1, max_size=3),
    st.integers(0, 4),
    st.booleans(),
)


@pytest.mark.parametrize("way", ["meeting", "IDA*", "without a list of ends"])
def test_several_targets_and_wildcards(way):
    @settings(max_examples=40)
    @given(PUZZLES)
    def check(puzzle):
        generators, start, shuffles, wildcards, has_another_colour = puzzle
        targets = np.array(start)[shuffles]
        targets[0, 0] += 9 * has_another_colour
        layers = set_search(generators, [start])
        wrong = [(np.array(list(layer))[:, None] != targets).sum(axis=2).min() for layer in layers]
        expected = next((d for d, count in enumerate(wrong) if count <= wildcards), None)
        kind = UnlistedQuery if way == "without a list of ends" and wildcards else Query
        query = kind(cp.Graph(generators), np.array(start), targets, wildcards)
        try:
            with exact_search(query, room=LIMIT // 2 * (way == "meeting")) as search:
                path = search.run(Deadline(None), len(layers))
        except cp.SearchLimitError:  # IDA* alone cannot tell that there is no path.
            assert expected is None
            assert way != "meeting"
        else:
            assert (None if path is None else len(path)) == expected

    check()


def test_the_path_does_not_depend_on_cores_or_tables(small_batches, monkeypatch):
    graph = F.pancake(16)
    state = np.random.default_rng(0).permutation(16)
    first = by_ida_star(graph, state)
    for cores in 1, 5:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        assert by_ida_star(graph, state) == first


def test_a_search_that_is_often_paused_ends_the_same(small_batches):
    class AfterLooks(Deadline):
        def __init__(self, looks):
            self._looks = itertools.count(looks, -1)

        seconds_left = property(lambda self: 1e9 * (next(self._looks) > 0))

    graph, bounds = GRAPHS["lrx"], []
    start, distance = far_states(graph, 1)[0]
    with exact_search(query_for(graph, start)) as search:
        while True:
            try:
                assert len(search.run(AfterLooks(9), None)) == distance
                break
            except cp.SearchLimitError as error:
                bounds.append(error.lower_bound)
    assert len(bounds) > distance
    assert bounds == sorted(bounds)
    assert bounds[-1] <= distance


def test_going_on_after_an_overflow_skips_no_length():
    def shift(vector):
        matrix = np.eye(8, dtype=np.int64)
        matrix[:7, 7] = vector
        return matrix

    units = np.eye(7, dtype=np.int64)
    steps = [*units[1:], np.array([0, 2, 2, 2, 2, -4, -4]), units[0] * (2**61 + 1)]
    graph = cp.Graph.from_matrices([shift(sign * step) for step in steps for sign in (1, -1)])
    start = graph.apply_path(graph.central_state, [0, 2, 4, 6] * 2)
    search = exact.ExactSearch(query_for(graph, start), exact.ExactOptions(100_000), len)
    for _ in range(3):
        with (
            allowance.limited(graph.generators, Deadline(None), 100_000),
            pytest.raises(cp.SearchLimitError, match="64 bits") as raised,
        ):
            search.run(Deadline(None), None)
        assert raised.value.lower_bound == 5


def test_limits_raise_with_the_bound_that_is_proved():
    graph = GRAPHS["pancake"]
    state, distance = far_states(graph, 1)[0]
    with (
        exact_search(query_for(graph, state)) as search,
        pytest.raises(cp.SearchLimitError, match="max_length") as caught,
    ):
        search.run(Deadline(None), distance - 1)
    assert caught.value.lower_bound == distance
    with pytest.raises(cp.SearchLimitError, match="time_limit") as caught:
        cp.shortest_path(graph, state, time_limit=0)
    assert caught.value.lower_bound == 1


def test_a_small_memory_limit_turns_to_ida_star():
    graph, state = F.lrx(10), [1, 0, 9, 8, 7, 6, 5, 4, 3, 2]
    state = graph.apply_path(state, cp.shortest_path(graph, state)[:10])
    with pytest.raises(cp.SearchLimitError, match="max_states"):
        cp.shortest_path(graph, state, max_states=4000)
    assert len(cp.shortest_path(graph, state, memory_limit="100kB")) == 35


def test_twenty_pancakes():
    state = [17, 15, 11, 18, 7, 6, 19, 3, 14, 0, 9, 5, 16, 8, 13, 2, 1, 12, 4, 10]
    assert len(cp.shortest_path(F.pancake(20), state)) == 19


def test_twelve_moves_of_the_cube():
    cube = F.rubik_cube(3, "HTM")
    scramble = "r0 d2^2 f0' r2 d0 f2^2 r0' d2 f0^2 r2' d0^2 f2"
    assert len(cp.shortest_path(cube, cube.apply_path(cube.central_state, scramble))) == 12


def test_a_state_outside_a_huge_group_has_no_path():
    assert cp.shortest_path(F.top_spin(15), [1, 0, *range(2, 15)]) is None


def test_a_users_bound_sees_its_own_labels_and_prunes(small_batches, monkeypatch):
    # How far a second core runs ahead, and so how many states it sees, is up to the scheduler.
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    graph, seen = F.coxeter(7).with_central_state(range(10, 17)), []

    def inversions(states):
        seen.append(len(states))
        assert states.min() == 10
        return np.triu(states[:, :, None] > states[:, None, :]).sum(axis=(1, 2))

    assert len(by_ida_star(graph, range(16, 9, -1), bounds=[inversions])) == 21
    assert 0 < sum(seen) < 2000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [3]}, "bounds must be functions"),
        ({"bounds": zeros, "max_states": 9}, "bounds mean nothing"),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": "1"}, "time_limit"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"memory_limit": "lots"}, "memory_limit"),
        ({"wildcards": -1}, "wildcards"),
        ({"target": [[0, 1, 2, 3, 4], [0, 1]]}, "length 2"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.shortest_path(F.lrx(5), [4, 3, 2, 1, 0], **options)


@pytest.mark.parametrize("bound", [lambda states: 0, lambda states: np.full(len(states), np.nan)])
def test_bad_bounds(bound):
    with pytest.raises(cp.InputError, match=r"one number for each.*no NaN"):
        by_ida_star(F.lrx(5), [4, 3, 2, 1, 0], bounds=bound)
