"""The committed growth tables, and the command that makes them."""

import math

import numpy as np
import pytest
from sympy.combinatorics import Permutation, PermutationGroup

import cayley_pallas as cp
from bench import growth_tables
from bench.growth_tables import FOLDER, SERIES, Series, main, read_tables, renumbered
from cayley_pallas.methods.protocol import Demand
from cayley_pallas.search.driver import start_search
from tests.oracle import set_search

TABLES = read_tables()


@pytest.mark.parametrize("series", SERIES, ids=str)
def test_every_table_sums_to_its_order_and_the_small_ones_are_right(series):
    assert max(TABLES[series]) >= 10
    for n, sizes in TABLES[series].items():
        moves = series.graph(n).generators.tolist()
        assert sum(sizes) == PermutationGroup(list(map(Permutation, moves))).order()
        if sum(sizes) * len(moves) < 20_000:
            assert sizes == list(map(len, set_search(moves, [range(len(moves[0]))])))


def test_burnt_pancakes_have_the_diameters_of_oeis_a078941():
    published = dict(enumerate([1, 4, 6, 8, 10, 12, 14, 15, 17, 18, 19, 21], 1))
    ours = {n: len(sizes) - 1 for n, sizes in TABLES[Series("burnt_pancake")].items()}
    assert ours.items() <= published.items()


def test_the_page_has_the_diameters_of_the_tables():
    assert "\n".join(growth_tables.diameter_rows(TABLES)) in FOLDER.with_suffix(".md").read_text()


def test_renumbering_gives_the_same_words_other_bits():
    def bits(graph):
        driver = start_search(graph, graph.central_state[None], Demand(), "bitmap", "cpu", None)
        states = np.array([graph.apply_path(graph.central_state, word) for word in words])
        return driver.method.plan.layout.indices_of(driver.space.keys_of(states))

    graph, words = cp.families.larx(10), np.random.default_rng(0).integers(2, size=(50, 40))
    assert np.count_nonzero(bits(graph) != bits(renumbered(graph))) > 45


def test_the_command_makes_a_table_and_notices_a_change(tmp_path, capsys):
    command, path = ["koltsov3", "k=1", "--folder", str(tmp_path)], tmp_path / "koltsov3.csv"
    assert main([*command[:2], "n=7", *command[2:]]) == 0
    series = Series("koltsov3", (("k", 1),))
    assert read_tables(tmp_path)[series] == {7: TABLES[series][7]}
    assert (tmp_path / "diameters.png").exists()
    right = path.read_text()
    path.write_text(right.replace("7,1,1,3\n", "7,1,1,4\n"))
    assert (main(command), path.read_text()) == (1, right)
    assert "n=7: diameter" in capsys.readouterr().out


def test_extending_takes_the_cheapest_first():
    tables = {series: {} for series in SERIES[:2]}
    order = []
    for series, n in growth_tables.cheapest_first(tables, SERIES[:2], 1000):
        order.append((series.family, n))
        tables[series][n] = TABLES[series][n]
        if len(order) == 4:
            break
    assert order == [(name, n) for n in (4, 5) for name in ("burnt_pancake", "signed_reversals")]
    assert list(growth_tables.cheapest_first(tables, SERIES[:2], 0)) == []


def test_two_searches_that_differ_are_not_written(monkeypatch):
    monkeypatch.setattr(growth_tables, "renumbered", lambda graph: graph.with_inverses())
    with pytest.raises(cp.SelfCheckError, match="larx"):
        growth_tables.checked_growth(cp.families.larx(6))


def test_the_table_of_the_megaminx_begins_right(tmp_path):
    assert main(["--megaminx", "5", "--folder", str(tmp_path)]) == 0
    table = (FOLDER / "megaminx.csv").read_text()
    assert table.startswith((tmp_path / "megaminx.csv").read_text())
    rows = [[*map(int, line.split(","))] for line in table.split()[1:]]
    plain = cp.bfs(cp.families.megaminx(), max_diameter=4, symmetry="none")
    assert [row[1] for row in rows[:5]] == plain.layer_sizes
    assert f"{rows[-1][1]:,}" in FOLDER.with_suffix(".md").read_text()


def test_the_tables_of_strings(tmp_path):
    assert main(["--strings", "13", "14", "--folder", str(tmp_path)]) == 0
    moves, start = cp.families.lrx(13).generators, [0] * 6 + [1] * 7
    assert growth_tables.read_strings(tmp_path)[13] == [*map(len, set_search(moves, [start]))]
    tables = growth_tables.read_strings()
    assert min(tables) == 33
    for n, sizes in tables.items():
        graph = growth_tables.balanced(cp.families.lrx(n))
        early = set_search(graph.generators, [graph.central_state], 12)
        assert sum(sizes) == math.comb(n, n // 2) and sizes[:13] == [*map(len, early)]
