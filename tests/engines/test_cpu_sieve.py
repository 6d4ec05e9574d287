"""The cpu engine's bitmap of visited permutations, against the same engine without it."""

from itertools import count, islice

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.engines.cpu import sieve
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.history import History
from cayley_pallas.graphs import keys
from cayley_pallas.graphs.space import search_space
from cayley_pallas.keysets.keyset import key_set


def walk_layers(engine, layer, steps_to_undo):
    history = History(steps_to_undo)
    for depth in count():
        yield layer
        history.add(layer, depth, engine.union)
        if not (layer := engine.step(layer, history.seen())).count:
            return


def prepare(graph, starts=None):
    starts = graph.central_state[None] if starts is None else np.array(starts)
    space = search_space(graph, starts)
    return space, key_set(keys.sorted_unique(space.keys_of(starts)))


def layers(engine, space, first, depth=None):
    return [
        each.to_numpy() for each in islice(walk_layers(engine, first, space.steps_to_undo), depth)
    ]


@pytest.fixture
def always_sift(monkeypatch):
    monkeypatch.setattr(sieve.Sieve, "pays_for", lambda *_: True)


@pytest.mark.parametrize("points", [9, 10, 11, 12])
def test_ranks_are_distinct_and_in_range(points):
    rng = np.random.default_rng(points)
    states = rng.permuted(np.tile(np.arange(points), (200_000, 1)), axis=1)
    states[:2] = np.arange(points), np.arange(points)[::-1]
    space, start = prepare(cp.families.lrx(points), states)
    marks, scratch = sieve.sieve_for(space.action, start), np.empty(1 << 16, np.uint8)
    assert marks.scratch_bytes <= len(scratch)
    marks.continues_from(start)
    marks.mark(0, CpuEngine(space.action)._on_host(start).run, scratch.ctypes.data)
    assert np.bitwise_count(marks._bits).sum() == start.count
    assert marks._bits[0] & 1 and marks._bits[-1] & 128


@pytest.mark.parametrize(("points", "depth"), [(9, None), (10, 9), (11, 8), (12, 8)])
def test_the_same_layers_from_several_starts(points, depth, always_sift, monkeypatch):
    monkeypatch.setattr("cayley_pallas.engines.cpu.engine.thread_count", lambda: 4)
    rng = np.random.default_rng(points)
    moves = [rng.permutation(points) for _ in range(3)] + [np.roll(range(points), 1)]
    starts = [7 * rng.permutation(points) - 20 for _ in range(3)]
    space, first = prepare(cp.Graph([*moves, moves[0], range(points)]), starts)
    engine = CpuEngine(space.action, search_from=first)
    np.testing.assert_equal(
        layers(engine, space, first, depth), layers(CpuEngine(space.action), space, first, depth)
    )
    assert engine._sieve.bytes_held


@pytest.mark.parametrize(
    "graph",
    [
        cp.families.pancake(9),
        cp.families.lx(9),
        cp.Graph([[0, *(1 + move), 10] for move in cp.families.coxeter(9).generators]),
    ],
)
def test_it_takes_over_in_the_middle_of_a_search(graph):
    space, first = prepare(graph)
    engine = CpuEngine(space.action, search_from=first)
    walk = walk_layers(engine, first, space.steps_to_undo)
    found = [next(walk).to_numpy() for _ in range(3)]
    assert not engine._sieve.bytes_held
    found += [layer.to_numpy() for layer in walk]
    assert engine._sieve.bytes_held
    np.testing.assert_equal(found, layers(CpuEngine(space.action), space, first))


def test_a_step_may_be_repeated_or_left_to_another_engine(always_sift, monkeypatch):
    space, first = prepare(cp.families.pancake(9))
    expected = [key_set(each) for each in layers(CpuEngine(space.action), space, first, 7)]
    engine = CpuEngine(space.action, search_from=first)
    second = engine.step(first, [first])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(engine, "_collect", lambda *_: 1 / 0)  # after the bits are set
        engine.step(second, [second, first])
    third = engine.step(second, [second, first])
    np.testing.assert_array_equal(third.to_numpy(), expected[2].to_numpy())
    bits = engine._sieve._bits
    assert engine.step(second, []).count > third.count  # a piece, which is not sifted
    assert engine._sieve._bits is bits
    for _ in range(2):
        later = engine.step(expected[5], [expected[5], expected[4]])
        np.testing.assert_array_equal(later.to_numpy(), expected[6].to_numpy())


@pytest.mark.parametrize(
    ("graph", "starts"),
    [
        (cp.families.lrx(8), None),
        (cp.families.lrx(13), None),
        (cp.families.lrx(10), [[0, 0, 1, 2, 3, 4, 5, 6, 7, 8]]),
        (cp.families.lrx(9), [range(9), range(1, 10)]),
        (cp.families.lrx(20), [[0, 1, 2, 3] * 5]),  # 40 bits, in fields of two
        (cp.Graph.from_matrices([[[1, 1], [0, 1]]], 1024), None),
    ],
)
def test_other_searches_have_no_sieve(graph, starts):
    space, first = prepare(graph, starts)
    assert sieve.sieve_for(space.action, first) is None
