"""`solve` always answers, and claims no more than it has proved."""

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.runtime.timing import Deadline
from cayley_pallas.solving import exact, solve
from cayley_pallas.solving.beam.race import Race
from cayley_pallas.solving.beam.search import BeamOptions
from cayley_pallas.solving.ida.search import IdaStar
from cayley_pallas.solving.meeting import Meeting
from cayley_pallas.solving.query import Query

F = cp.families
CUBE = F.rubik_cube(3, "HTM")
RANDOM = cp.Graph([np.random.default_rng(seed).permutation(30) for seed in (1, 2)])


def shuffled(graph, moves=2000):
    path = np.random.default_rng(0).integers(len(graph.generators), size=moves)
    return graph.apply_path(graph.central_state, path)


@pytest.fixture
def no_time(monkeypatch):
    """The budget of "auto" is used up at once."""
    monkeypatch.setattr(solve, "SECONDS", 0)


def assert_solves(graph, state, solution):
    assert solution.found
    assert np.array_equal(graph.apply_path(state, solution.moves), graph.central_state)
    assert [graph.names[move] for move in solution.path] == solution.moves
    assert solution.lower_bound <= len(solution.path)
    assert solution.shortest == (solution.lower_bound == len(solution.path))


def test_a_near_state_is_proved():
    solution = cp.solve(CUBE, scramble="F R2 U'")
    assert (cp.cube_notation(CUBE, solution.path), str(solution)) == (
        "U R2 F'",
        "3 moves (shortest)",
    )
    assert (solution.shortest, solution.lower_bound) == (True, 3)
    assert cp.solve(F.lrx(5), [3, 4, 0, 1, 2], [4, 0, 1, 2, 3]).moves == ["L"]


@pytest.mark.parametrize(
    ("graph", "method"),
    [
        (CUBE, "in stages"),
        (RANDOM, "in stages"),
        pytest.param(RANDOM.with_inverses(), "in stages", marks=pytest.mark.slow),
        (F.lx(14), "in stages"),
        (F.pancake(70), "breakpoints"),
        (F.full_reversals(25), "breakpoints"),
        (F.special_linear(3, 5), ""),
    ],
    ids=str,
)
def test_even_no_time_gives_an_answer(no_time, graph, method):
    state = shuffled(graph)
    solution = cp.solve(graph, state)
    assert_solves(graph, state, solution)
    assert method in solution.note
    assert not solution.shortest


def test_wider_beams_find_the_shortest_path():
    graph = F.pancake(24)
    state = shuffled(graph)
    length = len(cp.shortest_path(graph, state))
    race = Race(Query(graph, state, np.arange(24)[None]), BeamOptions(), 0, len)
    race.start(Deadline(0), Deadline(0), is_alone=False)
    assert len(race.path) > length
    race.lower_bound = length
    race.widen(Deadline(1000))
    path = race.path
    assert (len(path), graph.apply_path(state, path).tolist()) == (length, list(range(24)))


def test_even_no_time_gives_the_bound_of_the_gaps(no_time):
    stack = shuffled(F.pancake(70))
    gaps = np.count_nonzero(abs(np.diff([*stack, 70])) != 1)
    assert cp.solve(F.pancake(70), stack).lower_bound == gaps > 60


@pytest.mark.parametrize("graph", [F.pancake(7), F.transposons(7), F.coxeter(6)], ids=str)
@pytest.mark.parametrize("wildcards", [0, 2])
def test_no_bound_passes_the_distance(no_time, graph, wildcards):
    for moves in range(1, 30, 3):
        state = shuffled(graph, moves)
        distance = len(cp.shortest_path(graph, state, wildcards=wildcards))
        assert cp.solve(graph, state, wildcards=wildcards).lower_bound <= distance


@pytest.mark.parametrize("time_limit", ["auto", None])
@pytest.mark.parametrize(
    ("graph", "state"),
    [
        (CUBE, "000000010101111111222222222333333333444444444555555555"),
        (F.top_spin(15), [1, 0, *range(2, 15)]),
        (F.lrx(30), [0, *range(29)]),
        (F.special_linear(2, 101), [[2, 0], [0, 1]]),
    ],
    ids=["flipped edge", "odd", "other labels", "determinant"],
)
def test_a_state_outside_the_group_cannot_be_solved(no_time, graph, state, time_limit):
    solution = cp.solve(graph, state, time_limit=time_limit)
    assert (solution.found, solution.shortest, solution.lower_bound) == (False, False, None)
    assert "cannot be solved" in str(solution)


def test_wildcards_make_a_state_solvable(no_time):
    graph, state = F.top_spin(13), shuffled(F.top_spin(13))[[1, 0, *range(2, 13)]]
    assert cp.solve(graph, state, wildcards=1).lower_bound is None
    path = cp.solve(graph, state, wildcards=2).path
    assert np.count_nonzero(graph.apply_path(state, path) != graph.central_state) == 2


@pytest.mark.parametrize(
    ("graph", "longest"), [(F.rubik_cube(4, "QSTM"), 15), (F.lx(12), 15 * 11)], ids=str
)
def test_a_scramble_is_an_upper_bound(no_time, graph, longest):
    scramble = np.random.default_rng(0).integers(len(graph.generators), size=15)
    solution = cp.solve(graph, scramble=scramble)
    assert_solves(graph, graph.apply_path(graph.central_state, scramble), solution)
    assert len(solution.path) <= longest


def test_a_predictor_steers_the_beam(no_time):
    def inversions(states):
        return np.triu(states[:, :, None] > states[:, None, :]).sum(axis=(1, 2))

    solution = cp.solve(F.coxeter(8), range(7, -1, -1), predictor=inversions)
    assert (len(solution.path), "the predictor" in solution.note) == (28, True)


def test_a_function_may_have_a_graph_of_its_own(no_time):
    class Wrapper:
        graph = "such as CayleyPy's, or that of a traced network"

        def __call__(self, states):
            return (states != np.arange(6)).sum(axis=1)

    assert "the predictor" in cp.solve(F.lrx(6), [2, 5, 4, 0, 1, 3], predictor=Wrapper()).note


def test_where_nothing_helps_it_says_why():
    graph = cp.Graph.from_matrices([[[1, 2**61], [0, 1]]])
    solution = cp.solve(graph, [[1, 1], [0, 1]], time_limit=0.2)
    assert (solution.found, solution.lower_bound > 0) == (False, True)
    assert "64 bits" in solution.note


@pytest.mark.usefixtures("no_distance_table")
def test_slow_ida_star_does_not_cost_a_path_that_a_meeting_finds(monkeypatch):
    tries = []

    def too_slow(self, deadline, report):
        tries.append(1)
        deadline._seconds = 0

    monkeypatch.setattr(exact, "_CHEAP_WORDS", 100)
    monkeypatch.setattr(Meeting, "length_within", lambda *_: 28)
    monkeypatch.setattr(IdaStar, "is_better_than_meeting", lambda *_: True)
    monkeypatch.setattr(IdaStar, "search", too_slow)
    assert len(cp.shortest_path(F.lrx(8), [1, 0, 7, 6, 5, 4, 3, 2])) == 28
    assert tries == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a state or a scramble"),
        ({"state": range(5), "scramble": "L"}, "either a state or a scramble"),
        ({"scramble": "L.Q"}, "'Q'"),
        ({"state": range(5), "target": ["01234", "1023"]}, "length 4"),
        ({"state": range(4)}, "has length 4"),
        ({"state": range(5), "time_limit": True}, "time_limit"),
        ({"state": range(5), "predictor": 3}, "predictor"),
        ({"state": range(5), "engine": "tpu"}, "unknown engine"),
        ({"state": range(5), "devices": "cpu"}, "scoring of a predictor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.solve(F.lrx(5), **options)
