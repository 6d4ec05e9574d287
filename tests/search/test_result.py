import csv
import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.files.container import read_container, write_container
from cayley_pallas.results import edges
from cayley_pallas.runtime.resources import Budget
from tests.oracle import as_set, set_search

DATA = Path(__file__).parents[1] / "released" / "b0e916e"


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (cp.families.lrx(6), {"max_layer_size_to_store": 30}),
        (cp.families.pancake(40), {"max_diameter": 1}),
        (cp.families.lx(3).with_central_state([-1, 2**80, 2**80]), {}),
        (cp.families.lrx(4), {"start_states": [[7, 7, 8, 9], [7, 8, 8, 8]]}),
        (cp.families.heisenberg(modulo=3), {}),
        (cp.Graph.from_matrices([[[-(2**20)]]], 0, [1], ["é"]), {}),
    ],
)
def test_a_saved_result_keeps_everything(tmp_path, graph, options):
    result = cp.bfs(graph, **options)
    result.save(tmp_path / "saved")
    loaded = cp.load_result(str(tmp_path / "saved"))
    assert (loaded.graph, loaded.graph.title) == (graph, graph.title)
    assert loaded.to_json() == result.to_json()
    assert loaded.metrics == result.metrics
    assert list(loaded.layers) == list(result.layers)
    for depth, states in result.layers.items():
        assert loaded.layers[depth].tolist() == states.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key_format": 2}, "upgrade"),
        ({"layer_sizes": [1, 2, 1, 1, 1]}, "damaged: layer 1"),
        ({"stop_reason": "tired"}, "damaged"),
        ({"graph": {}}, "damaged"),
    ],
)
def test_contents_that_do_not_fit_are_refused(tmp_path, change, message):
    contents = read_container(DATA / "matrices-v1.cpr", "result", 1)
    write_container(tmp_path / "odd", "result", 1, contents.data | change, contents.arrays)
    with pytest.raises(cp.InputError, match=message):
        cp.load_result(tmp_path / "odd")


def test_csv_and_json(tmp_path):
    result = cp.bfs(cp.families.lrx(3))
    assert result.to_csv(tmp_path / "a.csv") == (tmp_path / "a.csv").read_text()
    assert result.to_csv().splitlines() == [
        "graph,distance,states,total,stop_reason",
        "lrx(3),0,1,1,completed",
        "lrx(3),1,3,4,completed",
        "lrx(3),2,2,6,completed",
    ]
    result.to_json(tmp_path / "a.json")
    data = json.loads((tmp_path / "a.json").read_text())
    assert (data["layer_sizes"], data["completed"], data["num_states"]) == ([1, 3, 2], True, 6)


def titled(title):
    return cp.bfs(cp.Graph([[1, 0]], title=title))


def test_a_title_stays_text():
    rows = list(csv.reader(titled('\t=SUM(1,"2")').to_csv().splitlines()))
    assert rows[1][0] == '\'=SUM(1,"2")'
    assert "<b>" not in titled("<b>")._repr_html_()


def test_repr_is_short_and_says_whether_the_count_is_final():
    whole, cut = (cp.bfs(cp.families.lrx(3), max_diameter=depth) for depth in (None, 1))
    assert repr(whole) == "BfsResult(lrx(3): 6 states, diameter 2; layer_sizes=[1, 3, 2])"
    assert "4 states up to distance 1; stopped by max_diameter" in repr(cut)
    deep = dataclasses.replace(whole, layer_sizes=[1] * 5000)
    assert len(repr(deep)) < 200
    assert deep._repr_html_().count("<tr>") < 210


def test_plot(tmp_path):
    pytest.importorskip("matplotlib")
    axes = titled(r"_$\oops$").plot(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert axes.get_yscale() == "log"
    assert cp.bfs(cp.families.lrx(3)).plot(ax=axes, log=False) is axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[1, 1], [1, 3, 2]]
    assert (axes.get_yscale(), len(axes.get_legend().get_texts())) == ("linear", 2)
    with pytest.raises(cp.InputError, match=r"\.png"):
        titled("").plot(tmp_path / "a.txt")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(cp.CayleyPallasError, match="pip install networkx"):
        titled("").to_networkx()


@pytest.mark.parametrize("max_diameter", [0, 3, None])
@pytest.mark.parametrize("stored", [0, None])
@pytest.mark.parametrize(
    "graph", [cp.families.lx(5), cp.families.lrx(6).with_central_state("001122")]
)
def test_edges_are_all_the_moves_between_found_states(graph, stored, max_diameter):
    result = cp.bfs(graph, max_diameter=max_diameter, max_layer_size_to_store=stored)
    layers = set_search(graph.generators, [graph.central_state], max_diameter)
    states = result.vertices()
    assert list(map(as_set, np.split(states, np.cumsum(result.layer_sizes)[:-1]))) == layers
    index = {tuple(state): i for i, state in enumerate(states)}
    expected = [
        [i, index[tuple(state[move])], g]
        for i, state in enumerate(states)
        for g, move in enumerate(graph.generators)
        if tuple(state[move]) in index
    ]
    assert result.edges().tolist() == expected


def test_edges_of_a_search_that_overflowed():
    result = cp.bfs(cp.Graph.from_matrices([[[2**30]], [[1]]], 0, [1]))
    assert result.vertices().tolist() == [[1], [2**30], [2**60]]
    assert result.edges().tolist() == [[0, 1, 0], [0, 0, 1], [1, 2, 0], [1, 1, 1], [2, 2, 1]]


def test_the_adjacency_matrix_counts_generators():
    result = cp.bfs(cp.Graph([[1, 2, 0], [1, 2, 0], [0, 1, 2]]))
    assert result.adjacency_matrix().toarray().tolist() == [[1, 2, 0], [0, 1, 2], [2, 0, 1]]


def test_networkx():
    networkx = pytest.importorskip("networkx")
    hexagon = cp.bfs(cp.families.coxeter(3))
    assert networkx.is_isomorphic(hexagon.to_networkx(), networkx.cycle_graph(6))
    assert hexagon.to_networkx(directed=True).number_of_edges() == 12
    graph = cp.families.lx(5)
    network = cp.bfs(graph, max_diameter=5).to_networkx()
    assert network.is_directed()
    assert networkx.shortest_path_length(network, 0) == dict(network.nodes(data="distance"))
    state = dict(network.nodes(data="state"))
    for source, target, name in network.edges(data="generator"):
        assert tuple(graph.apply_path(state[source], [name])) == state[target]


@pytest.mark.parametrize("directed", [None, True])
@pytest.mark.parametrize("max_diameter", [1, None])
@pytest.mark.parametrize(
    "graph",
    [
        cp.families.lrx(4).with_central_state("0011"),
        cp.families.lrx(5),
        cp.families.lx(4).with_central_state("0101"),
        cp.Graph([[1, 2, 0], [1, 2, 0], [2, 0, 1], [0, 1, 2]]),  # One way is doubled.
        cp.Graph([[1, 0], [1, 0]]),
        cp.Graph.from_matrices([[[2]], [[3]], [[0]]], 6, [1]),
    ],
)
def test_networkx_has_the_adjacency_matrix(graph, max_diameter, directed):
    networkx = pytest.importorskip("networkx")
    result = cp.bfs(graph, max_diameter=max_diameter)
    network, matrix = result.to_networkx(directed=directed), result.adjacency_matrix().toarray()
    assert networkx.to_numpy_array(network).tolist() == matrix.tolist()
    assert networkx.adjacency_matrix(network).toarray().tolist() == matrix.tolist()
    assert network.is_multigraph() == (matrix.max() > 1)
    undirected = networkx.to_numpy_array(result.to_networkx(directed=False))
    assert undirected.tolist() == np.maximum(matrix, matrix.T).tolist()


def test_too_large_a_graph_is_not_exported(monkeypatch):
    monkeypatch.setattr(edges, "budget_for", lambda _: Budget(20_000, chosen=False))
    with pytest.raises(cp.InputError, match="120 states of this graph are too many"):
        cp.bfs(cp.families.lrx(5)).edges()
    assert cp.bfs(cp.families.lrx(5)).adjacency_matrix().sum() == 360
