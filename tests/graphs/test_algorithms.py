"""The one grammar of algorithms, on graphs that are no cube."""

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.graphs.notation.paths import read_path

LRX, LX, PANCAKE = cp.families.lrx(6), cp.families.lx(5), cp.families.pancake(5)
SWAPS, REVERSALS = cp.families.all_transpositions(4), cp.families.full_reversals(4)
SHEARS = cp.Graph.from_matrices({"a": [[1, 1], [0, 1]], "b": [[1, 0], [1, 1]]})
MODULAR = cp.Graph.from_matrices(SHEARS.generators, 3, names=["a", "b"])


def named(*names):
    return cp.Graph(dict(zip(names, cp.families.lrx(7).generators.tolist(), strict=False)))


@pytest.mark.parametrize(
    ("graph", "text", "moves"),
    [
        (LRX, "XLLXRX", "X L L X R X"),
        (LRX, "L2X' L'2 R^-1 X^0", "L L X R R L"),
        (LRX, "(LX)2 (L X)' (R X)^-2", "L X L X X R X L X L"),
        (LRX, "[L, X] [L: X] {R}", "L X R X L X R R"),
        (LRX, "L // one\nX # two\n/* three */ R (3 moves)", "L X R"),
        (LRX, "L\u2019 (LX)*2 (6)", "R L X L X"),
        (LRX, "L^2*X*(L*X)^-1", "R X X L L"),
        (LRX, "L X' (2f*)", "L X"),
        (LX, "L' X", "L L L L X"),
        (PANCAKE, "R1R4 (R2 R3)' R3^3", "R1 R4 R3 R2 R3"),
        (SWAPS, "((0,1)(1,2))2 (0,3)'", "(0,1) (1,2) (0,1) (1,2) (0,3)"),
        (REVERSALS, "[R[0..1]: R[1..3]]", "R[0..1] R[1..3] R[0..1]"),
        (named("B", "L", "BL"), "BL BL' LB", "BL BL L B"),
        (named("U", "-U", "X"), "U-UX -U'", "U -U X U"),
        (SHEARS.with_inverses(), "a3 [a, b]", "a a a a b a' b'"),
        (MODULAR, "a' b^4", "a a b"),
    ],
)
def test_an_algorithm_means_these_moves(graph, text, moves):
    expected = [graph.index_of[name] for name in moves.split()]
    state = graph.central_state
    assert np.array_equal(graph.apply_path(state, text), graph.apply_path(state, expected))
    assert len(read_path(graph, text)) <= len(expected)


@pytest.mark.parametrize(
    ("graph", "text", "message"),
    [
        (PANCAKE, "R12", "'R12' is neither"),
        (PANCAKE, "R1 R5", "'R5' is neither"),
        (LRX, "LQX", "'LQX' is neither"),
        (LRX, "L0", "'L0' is neither"),
        (named("R", "R2", "X"), "R3", "'R3' is neither"),
        (named("B", "L", "BL"), "BLL", "may hold the move"),
        (LRX, "L*X R'", r"needs a \*"),
        (LRX, "LX*R", r"needs a \*"),
        (LRX, "(L X", "not closed"),
        (LRX, "(L X)999999999", "limit"),
        (SHEARS, "a^999999999", "limit"),
        (SHEARS, "a'", r"no generators that make a\^-1"),
    ],
)
def test_wrong_algorithms(graph, text, message):
    with pytest.raises(cp.InputError, match=message):
        graph.apply_path(graph.central_state, text)


def test_every_reader_of_paths_takes_it():
    assert cp.shorten(LRX, "(LX)2 X L'") == [0, 2]
    assert len(cp.solve(LRX, scramble="XLLXRX").path) == 6
    assert cp.shortest_path(LRX, range(6), "(L X)'") == [2, 1]
    assert cp.shortest_path(LRX, range(6), ["L3", "X"]) == [2]
    assert cp.solve(MODULAR, scramble="a", target="a b").moves == ["b"]


def test_a_target_in_letters_that_are_also_moves():
    assert cp.shortest_path(LRX, "LLXRXX", "XLLXRX") == [1]
    with pytest.raises(cp.InputError, match="may be a state or moves"):
        cp.solve(LRX, scramble="L", target="XLLXRX")
    assert cp.solve(LRX, scramble="L", target="X;L;L;X;R;X").moves == ["R"]
    with pytest.raises(cp.InputError, match="target has length 3"):
        cp.solve(LRX, scramble="L", target="012")
    with pytest.raises(cp.InputError, match="length"):
        cp.shortest_path(named("A", "B").with_central_state("AAABBBB"), "ABABABB", "AAABBB")


def test_a_name_takes_only_the_powers_that_are_named_after_it():
    assert LRX.restricted("L,X").names == ("L", "X")
    assert LX.with_inverses().restricted("L").names == ("L", "L'")
    assert cp.families.pyraminx().restricted("u r").names == ("r", "r_inv", "u", "u_inv")
    assert SWAPS.restricted("(0,1),(2,3)").names == ("(0,1)", "(2,3)")
    assert cp.families.pancake(13).restricted("R1").names == ("R1",)
    for moves, message in ("L,Q", "'Q' is no move"), ("", "at least one"):
        with pytest.raises(cp.InputError, match=message):
            LRX.restricted(moves)


@pytest.mark.parametrize("family", ["burnt_pancake", "signed_reversals", "coxeter_b"])
def test_signed_permutations(family):
    graph = getattr(cp.families, family)(4)
    state = [1, 7, 0, 6, 5, 3, 4, 2]
    for signed in [2, -4, 1, -3], "+2 \u22124 +1 -3", np.array([2, -4, 1, -3]):
        assert graph.apply_path(signed, []).tolist() == state
    assert graph.apply_path([[1, 2, 3, 4], [2, -4, 1, -3]], []).tolist() == [[*range(8)], state]
    for wrong, signed in (graph, [2, -2, 1, 3]), (cp.families.pancake(8), [2, -4, 1, -3]):
        with pytest.raises(cp.InputError, match="length 4"):
            wrong.apply_path(signed, [])


def test_a_signed_stack_is_flipped_as_in_the_literature():
    graph = cp.families.burnt_pancake(4)
    flipped = graph.apply_path([2, -4, 1, -3], "R3")
    assert np.array_equal(flipped, graph.apply_path([-1, 4, -2, -3], []))
