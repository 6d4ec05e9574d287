"""MeatAxe text, GAP's records and residues, other systems' code, and the states of puzzle files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main

PAIR = cp.Graph({"a": "(1,2,3,4,5)", "b": "(1,2)"}).with_inverses()
# A square of tiles with two sides. S swaps the back pair and turns one over; y turns the square.
SQUARE = """Set TILE 4 2
Set PIN 2 1
Solved
TILE
1 2 3 4
PIN
? ?
End
Move S
TILE
2 1 3 4
1 0 0 0
End
Move y
TILE
4 1 2 3
End
MoveSequence T y S y'
MoveSequence U y2 S y2
MoveSequence V y' S y
MoveAlias Back S
PruningTables
TILE_p
End
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="file"):
    Path(name).write_text(text)
    return name


def load(text, name="file", **options):
    return cp.load_graph(saved(text, name), **options)


@pytest.mark.parametrize(
    "text",
    [
        "12 1 5 2\n2\n3\n4\n5\n1\n2\n1\n3\n4\n5\n",
        "# S5\n12     1     5     1\n2 3 4 5 1\n\n12 1 5 1 # b\n2 1 3\n4 5",
        "permutation degree=5\n2 3 4 5 1\npermutation degree=5\n2 1 3 4 5\n",
        'a := (1,2,3,4,5);; b := (1,2);; r := rec(generators := [a, b], id := "", p := 5);',
        'local r;\nr:= rec();\nr.comment:= "S5";\nr.generators:= [(1,2,3,4,5), (1,2)];\nreturn r;',
        "rec( generators := [ (1,2,3,4,5), (1,2) ], isPrimitive := true, ring := Integers )",
        "r := rec(gens := [(1,2,3,4,5), (1,2)]); G := Group(r.gens);",
    ],
)
def test_the_same_permutations(text):
    assert np.array_equal(load(text).generators, PAIR.generators)


def test_generators_in_a_file_each(capsys):
    files = [saved("12 1 5 1\n2 3 4 5 1", "S5.m1"), saved("12 1 5 1\n2 1 3 4 5", "S5.m2")]
    assert cp.load_graph(files) == PAIR
    assert main(["bfs", *files, "--json"]) == 0
    assert sum(json.loads(capsys.readouterr().out)["layer_sizes"]) == 120
    with pytest.raises(cp.InputError, match="no MeatAxe text"):
        cp.load_graph([files[0], saved("a := (1,2);")])


def test_a_degree_that_runs_into_its_neighbour():
    images = "\n".join(map(str, [*range(2, 100_001), 1]))
    assert load(f"12     1100000     1\n{images}").generators.shape == (2, 100_000)


@pytest.mark.parametrize(
    ("text", "in_gap"),
    [
        ("1 4 2 2\n10\n21\n1 4 2 2\n0 3\n2 1", "[[1,0],[Z(4),1]], [[0,Z(4)^2],[Z(4),1]]"),
        ("matrix field=9 rows=2 cols=2\n3501", "[[Z(9),Z(9)+2],[0,1]]"),
        ("6 25 2 2\n7 24\n0 1", "[[Z(25)+2,4*Z(25)+4],[0,1]]"),
        ("5 11 2 2\n-1 13\n0 1", "[[-1,2],[0,1]]*Z(11)^0"),
        ("2 3 2 2\n2\n1", "[[0,1],[1,0]]*Z(3)^0"),
        ("integer matrix rows=2 cols=2\n0 -1\n1 0", "[[0,-1],[1,0]]"),
    ],
)
def test_meataxe_matrices_are_gap_s(text, in_gap):
    ours, theirs = load(text), load(f"Group({in_gap});")
    assert np.array_equal(ours.generators, theirs.generators) and ours.modulo == theirs.modulo
    on_rows = (graph.with_central_state([1, 0]).generators for graph in (ours, theirs))
    assert np.array_equal(*on_rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12 1 3 1\n1\n2\n", "line 1: .*2 of 3 entries; is it cut short"),
        ("12 1 3 1\n1 2 2\n", "each of 1 to 3 once"),
        ("12 1 2 1\n1 2\n12 1 3 1\n1 2 3", "line 3: all generators must be of one"),
        ("12 1 2 1\n1 2 1\n", "do not end with a line"),
        ("12 1 2 1\n1 2\n1\n", "line 3: expected a MeatAxe header"),
        ("12 1 2 1\n1 b\n", "whole numbers"),
        ("12 1 999999999 9\n1\n", "limit"),
        ("1 2 2 2\n12\n01\n", "from 0 to 1"),
        ("1 6 2 2\n10\n01\n", "no field has 6"),
        ("1 2 2 3\n100\n010\n", "square"),
        ("9 2 2 2\n10\n01\n", "no MeatAxe mode 9"),
        ("return rec(size := 5);", "no component named generators"),
        ("r := rec(generators := [(1,2)]); Sort(r.generators); return r;", "Sort"),
        ("[[[ZmodnZObj(1,8)]], [[ZmodnZObj(1,6)]]]", "Integers mod 8 and Integers mod 6"),
    ],
)
def test_wrong_groups(text, message):
    with pytest.raises(cp.InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("Group([[0,-1],[1,0]]*ZmodnZObj(1,8), [[1,1],[0,1]]*One(Integers mod 8));", 384),
        ("a := [[1,1],[0,1]]*One(ZmodnZ(6)); b := [[1,0],[1,1]]*a^0; Group(a^-1, a*b);", 144),
        ("Group([[ZmodnZObj(2,9)^8]]);", 3),
        ("Group([[ZmodnZObj( 2, 7 )]]);", 3),
    ],
)
def test_residues(text, order):
    assert cp.bfs(load(text)).num_states == order


def test_an_element_in_residues():
    graph = load("Group([[ZmodnZObj(2,9)]]);", add_inverses=False)
    assert len(cp.word(graph, "[ [ ZmodnZObj( 8, 9 ) ] ]")) == 3


@pytest.mark.parametrize(
    ("name", "text", "system"),
    [
        ("g.txt", "G := PermutationGroup< 3 | (1,2,3), (1,2) >;", "Magma.*Eltseq"),
        ("g.m", "G<x,y> := MatrixGroup<2, GF(3) | [1,1,0,1], [1,0,1,1]>;", "Magma.*matrices"),
        ("g.magma", "G := Alt(5);", "Magma"),
        ("g.py", "G = PermutationGroup([[(1,2,3)], [(1,2)]])", "Sage.*libgap"),
        ("g.m", "{Cycles[{{1,2,3}}], Cycles[{{1,2}}]}", "Mathematica.*PermutationList"),
    ],
)
def test_other_systems_are_named(name, text, system):
    with pytest.raises(cp.InputError, match=system):
        load(text, name)


def test_a_comment_makes_no_file_foreign():
    with pytest.raises(cp.InputError, match="line 2"):
        load("# from PermutationGroup<3|...>\na := (1,2,;")


def test_rotations_and_aliases_in_algorithms():
    graph = load(SQUARE)

    def after(moves):
        return graph.apply_path(graph.central_state, moves).tolist()

    assert after("Back Back' Back2") == after("S2") != after("")
    assert after("y S y' S") == after("T S")
    assert after("y S y S' y2 S") == after("T U' S")
    assert len(cp.solve(graph, scramble="S", target="S", any_orientation=True).path) == 0


def test_an_answer_turns_the_puzzle_back_first(capsys):
    assert main(["solve", saved(SQUARE), "--scramble", "y S"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == "y' T'"


def test_moves_and_quarter_turns(capsys):
    graph = load(SQUARE)
    assert graph.restricted("S").names == ("S", "S2", "S'")
    assert graph.restricted("S,T", quarter_turns=True).names == ("S", "S'", "T", "T'")
    assert main(["bfs", "file", "--moves", "S", "--quarter-turns", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["layer_sizes"] == [1, 2, 1]
    assert cp.solve(graph.restricted("S", quarter_turns=True), scramble="T T' S2").moves[1:]


PATTERN = {"TILE": {"pieces": [1, 0, 2, 3], "orientation": [0, 1, 0, 0]}}


@pytest.mark.parametrize(
    "text",
    [
        "Scramble one\nTILE\n2 1 3 4\n0 1 0 0\nEnd\n",
        "# so\nScrambleState one\nTILE\n1 0 2 3\n0 1 0 0\nPIN\n1 0\nEnd",
        "ScrambleAlg one\n  [T, T] Back # so\nEnd\n",
        json.dumps(PATTERN),
        "// so\n" + json.dumps({"patternData": PATTERN}, indent=1),
    ],
)
def test_a_state_as_the_puzzle_s_programs_write_it(text, capsys):
    graph, state = pickle.loads(pickle.dumps(load(SQUARE))), saved(text, "state")
    for given in text, Path(state), PATTERN:
        assert cp.solve(graph, given).moves == ["S'"]
        assert cp.solve(graph, graph.central_state, given).moves == ["S"]
    for flags in [state], ["0,1,2,3,4,5,6,7,8,8", "--target", state], [text]:
        assert main(["solve", "file", "--state", *flags]) == 0
        assert capsys.readouterr().out.splitlines()[0] == ("S" if flags[1:] else "S'")
    assert main(["solve", "file", "--central-state", state, "--state", state]) == 0
    assert "0 moves" in capsys.readouterr().out


def test_every_position_of_a_file_is_solved(capsys):
    saved("ScrambleAlg a\nS\nEnd\nScrambleAlg b\nT2\nEnd\n", "many.scr")
    assert main(["solve", saved(SQUARE), "--state", "many.scr"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] + lines[3:5] == ["a:", "S'", "b:", "T2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Scramble a\nTILE\n0 1 2 3\nEnd\n", "TILE.*other pieces"),
        ("Scramble a\nTILE\n1 2 3 4\n? 0 0 0\nEnd\n", "leaves out an orientation"),
        ("Scramble a\nTILE\n1 2 3\nEnd\n", "line 3: expected 4 numbers"),
        ("Scramble a\nTILE\n1 2 3 4\n", "cut short"),
        ("ScrambleAlg a\nS Q\nEnd\n", "'Q' is neither"),
        ('{"EDGES": {}}', "none of the orbits TILE, PIN"),
        ('{"TILE": ', "not valid JSON"),
    ],
)
def test_wrong_positions(text, message, capsys):
    with pytest.raises(cp.InputError, match=f"state.scr.*{message}"):
        cp.solve(load(SQUARE), Path(saved(text, "state.scr")))
    assert main(["solve", "lrx", "4", "--state", "state.scr"]) == 2
    assert "needs the puzzle's" in capsys.readouterr().err


def test_a_dial_may_turn_backwards():
    def dials(turns):
        orbits = [{"orbitName": "D", "numPieces": 2, "numOrientations": 5}]
        solved = {"D": {"pieces": [0, 1], "orientation": [0, 0]}}
        moves = {"A": {"D": {"permutation": [0, 1], "orientationDelta": turns}}}
        return load(json.dumps({"orbits": orbits, "defaultPattern": solved, "moves": moves}))

    assert dials([1, -1]) == dials([1, 4])
