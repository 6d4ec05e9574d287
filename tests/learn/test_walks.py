import numpy as np
import pytest

import cayley_pallas as cp

learn = pytest.importorskip("cayley_pallas.learn", exc_type=ImportError)

COSET = cp.families.lrx(8).with_central_state([0, 0, 1, 1, 2, 2, 3, 3])


def with_origin(graph, walks):
    origin = np.broadcast_to(graph.central_state, walks.states[:, :1].shape)
    return np.concatenate([origin, walks.states], axis=1)


@pytest.mark.parametrize("mode", ["plain", "non_backtracking"])
def test_walks_follow_their_moves(mode):
    walks = learn.random_walks(COSET, 200, 12, mode=mode)
    states = with_origin(COSET, walks)
    moved = np.take_along_axis(states[:, :-1], COSET.generators[walks.moves], axis=2)
    assert np.array_equal(moved, walks.states)
    assert (walks.distances == np.arange(1, 13)).all()
    for lag in (1, 2):
        assert (states[:, lag:] == states[:, :-lag]).all(axis=2).any() == (mode == "plain")
    assert np.bincount(walks.moves.ravel()).min() > walks.moves.size / 5
    assert np.array_equal(learn.random_walks(COSET, 200, 12, mode=mode).moves, walks.moves)
    assert (learn.random_walks(COSET, 200, 12, mode=mode, seed=1).moves != walks.moves).any()


@pytest.mark.parametrize(
    ("graph", "radius"),
    [(cp.families.pancake(5), 3), (cp.families.lx(5), None), (cp.families.heisenberg(modulo=5), 4)],
    ids=["undirected", "directed", "matrices"],
)
def test_labels_are_exact_in_the_ball_and_count_on_from_it(graph, radius):
    walks = learn.random_walks(graph, 100, 15, exact_radius=radius)
    states = walks.states.reshape(-1, *graph.central_state.shape)
    true = cp.distances(cp.bfs(graph, max_layer_size_to_store=None), states).reshape(100, 15)
    previous = np.pad(walks.distances[:, :-1], ((0, 0), (1, 0)))
    assert np.array_equal(walks.distances, np.where(true <= (radius or 15), true, previous + 1))
    assert (walks.distances < np.arange(1, 16)).any()


def test_a_walk_backtracks_when_it_must():
    walks = learn.random_walks(cp.Graph([[1, 0]]), 1, 3, mode="non_backtracking")
    assert walks.states.tolist() == [[[1, 0], [0, 1], [1, 0]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "count"),
        ({"mode": "nbt"}, "unknown kind of walk"),
        ({"mode": "plain", "exact_radius": 2}, "exact_radius"),
        ({"seed": 2**32}, "seed"),
        ({"graph": cp.Graph.from_matrices([[[2]]])}, "modulus"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cp.InputError, match=message):
        learn.random_walks(**{"graph": COSET, "count": 2, "length": 2} | arguments)
