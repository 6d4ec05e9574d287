"""The step in NumPy, which a small search takes instead of waiting for compiled code."""

import math
import os
import subprocess
import sys

import pytest

import cayley_pallas as cp
from cayley_pallas.runtime.native import rent
from cayley_pallas.search.diameter.uncompiled import diameter_if_small

GRAPHS = [
    cp.families.pancake(6),
    cp.families.lx(6),
    cp.families.lrx(70).with_central_state([0] * 68 + [1, 2]),
    cp.families.rubik_cube(3, "QTM"),
    cp.families.special_linear(2, 9),
    cp.Graph.from_matrices([[[1, 2**20], [0, 1]], [[1, 0], [2**20, 1]], [[1, 0], [0, 0]]]),
]


def steps_in_numpy(result):
    return ["NumPy" in step["reason"] for step in result.metrics["layers"] if step["depth"]]


@pytest.mark.parametrize("graph", GRAPHS, ids=repr)
@pytest.mark.parametrize("steps", [2, math.inf])
def test_its_layers_are_those_of_compiled_code(graph, steps, monkeypatch):
    options = {"max_diameter": 4 if len(graph.names) > 9 else 30, "max_layer_size_to_store": None}
    expected, paid = cp.bfs(graph, engine="cpu", **options), []
    monkeypatch.setattr(rent, "can_pay", lambda _: len(paid) < steps)
    monkeypatch.setattr(rent, "pay", paid.append)
    result = cp.bfs(graph, **options)
    assert steps_in_numpy(result)[0] and all(steps_in_numpy(result)) == (steps > 2)
    assert result.stop_reason == expected.stop_reason
    assert result.vertices().tolist() == expected.vertices().tolist()
    assert not any(steps_in_numpy(cp.bfs(graph, engine="cpu", max_diameter=2)))


@pytest.mark.parametrize("family", ["lrx", "lx", "pancake", "larx"])
@pytest.mark.parametrize("state", ["0000011111", "0010122", "01111"])
def test_its_diameters_are_those_of_compiled_code(family, state, monkeypatch):
    graph = getattr(cp.families, family)(len(state)).with_central_state(state)
    expected, result = cp.diameter(graph), cp.bfs(graph, max_layer_size_to_store=None)
    monkeypatch.setattr(rent, "can_pay", lambda _: True)
    assert diameter_if_small(result) == expected
    one_way = cp.Graph.from_matrices([[[1, 1], [0, 1]], [[0, 0], [0, 0]]], 3)
    assert diameter_if_small(cp.bfs(one_way)) is None


def test_the_rent_is_higher_where_the_code_would_have_to_be_compiled(monkeypatch):
    monkeypatch.setattr(rent, "_paid", rent._Account())
    monkeypatch.setattr(rent, "_is_cached", lambda: False)
    assert rent.can_pay(1) and not rent.can_pay(10)
    rent.pay(1)
    assert not rent.can_pay(1) and rent.can_pay(0.5)
    monkeypatch.setattr(rent, "_is_cached", lambda: True)
    assert not rent.can_pay(0)


def test_first_answers_load_no_compiler(tmp_path):
    commands = [
        ["bfs", "pancake", "5"],
        ["bfs", "lrx", "10", "--central-state", "balanced", "--all-starts"],
        ["bfs", "special_linear", "2", "5"],
        ["solve", "rubik_cube", "3", "HTM", "--scramble", "R U F' D2"],
        ["solve", "lrx", "6", "--state", "543210", "--all"],
        ["solve", "mathieu", "11", "--element", "(1,2,3,4,5,6,7,8,9,10,11)"],
    ]
    code = f"""
import sys
import cayley_pallas as cp
from cayley_pallas.cli.main import main
for command in {commands}:
    assert main(command) == 0 and not {{"numba", "jax"}} & set(sys.modules), command
results = cp.bfs_many([cp.families.lrx(4), cp.families.lx(5)])
assert [each.num_states for each in results] == [24, 120] and "numba" not in sys.modules
"""
    environment = {**os.environ, "CAYLEY_PALLAS_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
