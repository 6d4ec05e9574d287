"""Every shortest path, and several targets, against a plain enumeration."""

import json
from itertools import islice

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from cayley_pallas.solving.exact import ExactSearch

LRX, CUBE = cp.families.lrx(6), cp.families.rubik_cube(3, "HTM")
SINGULAR = cp.Graph.from_matrices([[[1, 1], [0, 1]], [[1, 0], [0, 0]], [[0, 1], [1, 0]]], 5)


def enumerated(graph, start, targets, wildcards):
    layer, seen = {tuple(np.ravel(start)): [[]]}, set()
    while layer:
        near = [s for s in layer if any((np.ravel(t) != s).sum() <= wildcards for t in targets)]
        if near:
            return sorted(path for state in near for path in layer[state])
        seen, before, layer = seen | set(layer), layer, {}
        for state, paths in before.items():
            for move in range(len(graph.names)):
                after = tuple(graph.apply_path(np.reshape(state, np.shape(start)), [move]).ravel())
                if after not in seen:
                    layer.setdefault(after, []).extend([*path, move] for path in paths)
    return []


@pytest.mark.parametrize("balls_meet", [True, False])
@pytest.mark.parametrize(
    ("graph", "start", "targets", "wildcards"),
    [
        (cp.families.coxeter(4), [3, 2, 1, 0], [range(4)], 0),
        (cp.families.pancake(5), [0, 2, 4, 1, 3], [range(5), [4, 2, 3, 0, 1]], 0),
        (cp.families.pancake(6), [1, 0, 3, 2, 5, 4], [range(6)], 0),
        (cp.families.pancake(6), [1, 0, 3, 2, 5, 4], [range(6)], 2),
        (cp.families.lx(5), [3, 4, 2, 1, 0], [range(5)], 0),
        (LRX, [1, 0, 1, 0, 2, 2], [[0, 0, 1, 1, 2, 2]], 0),
        (LRX, [5, 3, 1, 4, 2, 0], [range(6)], 2),
        (LRX, range(6), [range(6)], 0),
        (cp.Graph([[1, 2, 0], [1, 2, 0]]), [1, 2, 0], [range(3)], 0),
        (cp.Graph([[1, 2, 0]]), [1, 0, 2], [range(3)], 0),
        (SINGULAR, [[1, 0], [0, 1]], [[[3, 1], [2, 4]]], 0),
        (SINGULAR, [[1, 0], [0, 1]], [[[3, 1], [4, 4]]], 1),
    ],
)
def test_every_path_comes_once(graph, start, targets, wildcards, balls_meet, monkeypatch):
    if not balls_meet:
        monkeypatch.setattr(ExactSearch, "meeting_at", lambda *_: None)
    start, targets = np.array(start), [np.array(target) for target in targets]
    paths = cp.all_shortest_paths(graph, start, targets, wildcards=wildcards)
    assert sorted(paths) == enumerated(graph, start, targets, wildcards)


def test_the_reduced_words_of_the_longest_element():
    assert sum(1 for _ in cp.all_shortest_paths(cp.families.coxeter(5), range(5)[::-1])) == 768
    of_trillions = cp.all_shortest_paths(cp.families.coxeter(8), range(8)[::-1])
    assert len({tuple(path) for path in islice(of_trillions, 1000)}) == 1000


def test_limits_and_arguments():
    with pytest.raises(cp.InputError, match="length 2"):
        cp.all_shortest_paths(LRX, [0, 1])
    with pytest.raises(cp.SearchLimitError, match="max_length=2"):
        next(cp.all_shortest_paths(LRX, range(6)[::-1], max_length=2))


def test_on_the_command_line(capsys):
    assert main(["solve", "rubik_cube", "3", "HTM", "--scramble", "R L U", "--all"]) == 0
    *paths, count = capsys.readouterr().out.splitlines()
    assert sorted(paths) == ["U' L' R'", "U' R' L'"] and count.startswith("2 paths of 3 moves")
    assert main(["solve", "coxeter", "3", "--element", "(1,3)", "--all", "--json"]) == 0
    assert (
        len({str(json.loads(line)["word"]) for line in capsys.readouterr().out.splitlines()}) == 2
    )
    assert main(["solve", "(1,2,3)", "--state", "102", "--all"]) == 1
    assert main(["solve", "lrx", "4", "--state", "1023", "--all", "--method", "beam"]) == 2


def test_several_targets(capsys):
    assert cp.solve(LRX, [1, 0, 2, 3, 4, 5], [range(6)[::-1], range(6)]).moves == ["X"]
    targets = "--target", "5,4,3,2,1,0", "--target", "X L"
    for method in "auto", "beam":
        assert main(["solve", "lrx", "6", "--state", "102345", *targets, "--method", method]) == 0
        path = capsys.readouterr().out.splitlines()[0]
        assert LRX.apply_path("102345", path).tolist() in ([5, 4, 3, 2, 1, 0], [0, 2, 3, 4, 5, 1])


def test_a_bound_for_one_target_proves_nothing_of_the_others():
    graph, rng = cp.families.pancake(40), np.random.default_rng(0)
    start, far = rng.permutation(40), rng.permutation(40)
    near = graph.apply_path(start, rng.integers(20, 39, 9))
    far[:] = start[np.r_[0:10, 10 + rng.permutation(30)]]  # It looks nearer, by its positions.
    solution = cp.solve(graph, start, [far, near], time_limit=0.05)
    assert solution.lower_bound <= 9
