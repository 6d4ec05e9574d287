import json
import sys

import numpy as np
import pytest

import cayley_pallas as cp
from bench import twsearch, whole_groups

LRX_4 = cp.families.lrx(4).generators.tolist()
CASES = [
    {"name": "wrong", "generators": LRX_4, "layer_sizes": [1, 3, 5, 6, 5, 4]},
    {
        "name": "cut",
        "generators": LRX_4,
        "central_state": [0, 0, 1, 1],
        "max_diameter": 1,
        "layer_sizes": [1, 2],
    },
]
# All that the benchmark needs of an earlier commit, whose `bfs` takes no method.
EARLIER = """
from types import SimpleNamespace as Any
families = Any(pancake=lambda n: None)
Graph = lambda generators, central_state: Any(generators=generators)
def bfs(graph, progress, start_states=None, max_diameter=None):
    return Any(layer_sizes=[1, 2], completed=False, metrics={})
"""


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps(CASES))
    return str(tmp_path / "cases.json")


def test_a_case_beside_a_baseline(cases, tmp_path, capsys):
    (tmp_path / "cayley_pallas").mkdir()
    (tmp_path / "cayley_pallas" / "__init__.py").write_text(EARLIER)
    options = ["--only", "cut", "--method", "sorted", "--baseline", str(tmp_path), "--json"]
    assert whole_groups.main([cases, *options]) == 0
    report = json.loads(capsys.readouterr().out)
    (row,) = report["cases"]
    assert (row["name"], row["states"], row["method"], row["right"]) == ("cut", 3, "sorted", True)
    assert row["nanoseconds_per_candidate"] == pytest.approx(1e9 * row["seconds"] / 3)
    assert report["speed_up"]["least"] == row["baseline_seconds"] / row["seconds"]


def test_a_wrong_growth_fails_the_run(cases, monkeypatch, capsys):
    monkeypatch.setattr(whole_groups, "fill_caches", lambda _: None)
    monkeypatch.setattr(whole_groups, "measure", lambda _, c, *__: whole_groups.measure_here(c, {}))
    assert whole_groups.main([cases]) == 1
    printed = capsys.readouterr()
    assert "| wrong | 24 |" in printed.out and "| cut | 3 |" in printed.out
    assert printed.err == "wrong: the layer sizes differ\n"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--only=other", "there are: wrong; cut"),
        ("--repeats=0", "at least 1"),
        ("--baseline=nowhere", "not a checkout"),
        ("--twsearch=nowhere", "not a program"),
    ],
)
def test_bad_arguments(cases, option, message, capsys):
    with pytest.raises(SystemExit):
        whole_groups.main([cases, option])
    assert message in capsys.readouterr().err


def test_the_file_for_twsearch_describes_the_corners():
    moves = []
    for block in twsearch.corners_definition().split("Move ")[1:]:
        pieces, twists = (np.array(line.split(), int) for line in block.splitlines()[2:4])
        turn = (3 * (pieces - 1) + (twists[pieces - 1] + np.arange(3)[:, None]) % 3).T.ravel()
        moves += [turn, turn[turn], turn[turn][turn]]
    assert cp.bfs(cp.Graph(moves), max_diameter=4).layer_sizes == [1, 18, 243, 2874, 28000]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_the_counts_are_read_from_twsearch(tmp_path):
    lines = "Dist 0 cnt 1 tot 1 in 0\nDist 1 cnt 18 tot 19 in 0\nDist 2 cnt 0 tot 19 in 0"
    (binary := tmp_path / "twsearch").write_text(f'#!/bin/sh\ntest -s "$2" && echo "{lines}"\n')
    binary.chmod(0o755)
    assert twsearch.search_corners(binary)[1] == [1, 18]
