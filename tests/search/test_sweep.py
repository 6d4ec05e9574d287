import itertools
import json

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.families import lrx, wrapped_k_cycles
from cayley_pallas.results import diameter


def column(rows, name):
    return [row[name] for row in rows]


def test_a_row_for_each_graph():
    rows = cp.sweep(lrx, n=np.arange(3, 5))
    assert json.loads(json.dumps(rows)) == cp.sweep("LRX", n=(3, 4))
    assert rows[0].pop("layer_sizes") == [1, 3, 2]
    assert " ".join(rows[0]) == "n states eccentricity diameter antipodes mean variance depth"
    assert [*rows[0].values()] == [3, 6, 2, 2, 2, 7 / 6, 17 / 36, 2]
    assert rows[1]["diameter"] == 6


def test_invalid_combinations_are_skipped_with_a_note(caplog):
    rows = cp.sweep(wrapped_k_cycles, n=[4, 5], k=range(4, 6))
    assert [(row["n"], row["k"]) for row in rows] == [(4, 4), (5, 4), (5, 5)]
    (note,) = caplog.messages
    assert note.startswith("skipped n=4, k=5: ")


@pytest.mark.parametrize(
    "state",
    [
        "balanced",
        "0^n/2,1^rest",
        "0^(n/2) 1^n/2",
        "0^k 0^rest 1^n/2",
        lambda n: "0" * (n // 2) + "1" * (n // 2),
        lambda k, n: [0] * (n // 2) + [k] * (n // 2),
        lambda **given: np.arange(given["n"]) * 2 // given["n"],
    ],
)
def test_the_central_state_follows_n(state):
    rows = cp.sweep(lrx, n=[8, 10], central_state=state)
    assert (column(rows, "states"), column(rows, "eccentricity")) == ([70, 252], [12, 18])
    assert column(rows, "diameter") == [None, None]


def test_all_starts():
    (row,) = cp.sweep(lrx, n=10, central_state="balanced", all_starts=True)
    assert (row["eccentricity"], row["diameter"]) == (18, 19)


def test_the_second_search_of_all_starts_keeps_the_engine_and_the_limit(monkeypatch):
    def noting(*arguments, **options):
        seen.append((options["engine"], options["memory_limit"]))
        return cp.bfs(*arguments, **options)

    seen = []
    monkeypatch.setattr(diameter, "bfs", noting)
    options = {"all_starts": True, "engine": "cpu", "memory_limit": "80MB"}
    cp.sweep(lrx, n=18, central_state="balanced", **options)
    assert seen == [("cpu", "80MB")]


def test_each_row_has_its_own_diameter_or_none():
    def own(cycles, labels):
        return cp.Graph.from_cycles(cycles, labels)

    rows = cp.sweep(own, cycles=[["(1,2,3)", "(1,2)"]], labels=["012", "001"])
    assert (column(rows, "states"), column(rows, "eccentricity")) == ([6, 3], [2, 2])
    assert column(rows, "diameter") == [2, None]


def test_a_partial_search_has_no_counts():
    rows = cp.sweep(lrx, n=[3, 6], max_diameter=4)
    assert column(rows, "stop_reason") == ["completed", "max_diameter"]
    assert [*rows[1].values()] == [6, *[None] * 6, "max_diameter", 4, 41, [1, 3, 6, 11, 20]]


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, cp.SearchInterrupted), (KeyError, KeyError)]
)
def test_finished_rows_survive(failure, raised):
    def failing_at_five(n):
        if n == 5:
            raise failure
        return lrx(n)

    with pytest.raises(raised) as caught:
        cp.sweep(failing_at_five, n=range(3, 7))
    assert column(caught.value.rows, "states") == [6, 24]


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("pancak", {"n": 4}, "did you mean pancake"),
        (lrx(4), {}, "a name, or a function"),
        (lrx, {}, "missing a required argument"),
        (lrx, {"m": 4}, "'m'; the family takes n, k"),
        (lrx, {"n": range(5, 4)}, "n has no values"),
        (lrx, {"n": itertools.count(3)}, "at most 10,000"),
        (lrx, {"n": [1, 2]}, "no combination .* at least 3"),
        (lambda n: n, {"n": [1, 2]}, "what the family returns"),
        (lambda mean: lrx(mean), {"mean": 4}, "as a column is"),
        (lrx, {"n": 4, "central_state": lambda m: m}, "any of k, n"),
        (lrx, {"n": 4, "central_state": "0^m,1^rest"}, "names m"),
        (lrx, {"n": 4, "central_state": "0^n,1"}, "has 5 labels"),
        (lrx, {"n": 4, "central_state": "0^n-5,1^rest"}, "-1 labels"),
        (lrx, {"n": 4, "central_state": "0^n/0"}, "divides by 0"),
        (lrx, {"n": 4, "central_state": "0^rest,1^rest"}, "only one run"),
        (lrx, {"n": 4, "central_state": "0^len(x)"}, "cannot read"),
        (lrx, {"n": 4, "all_starts": True, "max_diameter": 2}, "whole graph"),
    ],
)
def test_bad_input(caplog, family, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.sweep(family, **options)
    assert caplog.messages == []


def test_a_sweep_gives_balls_and_takes_every_option_of_bfs(tmp_path):
    [row] = cp.sweep("pancake", n=[10], max_diameter=2, method="sorted")
    assert (row["layer_sizes"], row["ball"], row["states"]) == ([1, 9, 72], 82, None)
    options = {"checkpoint": tmp_path, "max_layer_size_to_store": 1, "max_layer_size_to_explore": 5}
    rows = cp.sweep("lrx", n=[4, 5], start_states=lambda n: [0] * (n - 1) + [1], **options)
    assert [row["layer_sizes"] for row in rows] == [[1, 2, 1], [1, 2, 2]]
    assert len(list(tmp_path.iterdir())) == 2
    [row] = cp.sweep("lrx", n=5, stop_condition=lambda layer: layer.depth == 1, devices=None)
    assert row["stop_reason"] == "stop_condition"
    [row] = cp.sweep(lambda method: cp.families.lrx(method), method=4)
    assert (row["method"], row["states"]) == (4, 24)
    with pytest.raises(cp.InputError, match="cannot take start_states"):
        cp.sweep("lrx", n=4, all_starts=True, start_states="0011")
