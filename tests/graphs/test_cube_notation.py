import json

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from cayley_pallas.families import rubik_cube

HTM, QTM, QSTM, ATM = (rubik_cube(3, metric) for metric in ("HTM", "QTM", "QSTM", "ATM"))
SOLVED = "".join(face * 9 for face in "URFDLB")
# The example in the README of the kociemba package.
SCRAMBLED = "DRLUUBFBRBLURRLRUBLRDDFDLFUFUFFDBRDUBRUFLLFDDBFLUBLRBD"
SOLUTION = "D2 R' D' F2 B D R2 D2 R' F2 D' F2 U' B2 L2 U2 D R2 U"


def effect(graph, path):
    return graph.apply_path(range(graph.central_state.size), path).tolist()


@pytest.mark.parametrize("cube", [HTM, QTM, QSTM, ATM], ids=lambda cube: cube.title)
def test_a_published_solution_solves_its_facelets(cube):
    for path in SOLUTION, SOLUTION.replace(" ", ""):
        assert cp.cube_facelets(cube, cube.apply_path(SCRAMBLED, path)) == SOLVED
    assert cp.cube_facelets(cube, cube.apply_path(SOLVED, f"({SOLUTION})'")) == SCRAMBLED
    assert cp.cube_notation(cube, SOLUTION) == SOLUTION


@pytest.mark.parametrize(
    ("cube", "usual", "names"),
    [
        (HTM, "F R2 U' L B D", "f0 r0^2 d2 r2' f2' d0"),
        (QTM, "U2 R2'", "d2' d2' r0' r0'"),
        (HTM, "R\u2019 U\u2032,F` D²R'2 R1 R3", "r0' d2 f0' d0^2 r0^2 r0 r0'"),
        (HTM, "(RU)2 (F D)' {L} // the end", "r0 d2' r0 d2' d0' f0' r2'"),
        (HTM, "[R, D] [F: [R D]] (R)*2", "r0 d0 r0' d0' f0 r0 d0 f0' r0 r0"),
        (HTM, "r2.f0^2 (d0 r0')'", "r2 f0^2 r0 d0'"),
        (HTM, "f2*r2", ["r2", "f2"]),
        (HTM, "R . U // e.g. so", "r0 d2'"),
        (QSTM, "U r2 F", "d2_inv r0 r1 r0 r1 f0"),
        (QSTM, "[r] U [ f' ] [d2]", "x U z' y2"),
        (QSTM, "[r, u]", "Rw Uw Rw' Uw'"),
        (QSTM, "M E S 2R", "r1_inv d1 f1 r1"),
        (QSTM, "Rw r' y", "r0 r1 r0_inv r1_inv d0_inv d1_inv d2_inv"),
        (ATM, "Rw z", "axis_X_s0_cw_s1_cw axis_Z_s0_cw_s1_cw_s2_cw"),
        (rubik_cube(4, "HTM"), "3Rw2 2-3Lw 2U x", "r0^2 r1^2 r2^2 r2' r1' d2' r0 r1 r2 r3"),
        (rubik_cube(2, "fixed_HTM"), "R F2 D'", "r1 f0^2 d0'"),
        (HTM.with_generators(["r0", "d2"]), "R' U'", "r0 r0 r0 d2"),
        (HTM.inverted(), "R", "r0"),
        (QSTM, "f0 r1' d0^-2", "f0 r1_inv d0 d0"),
        (HTM, "R^2 U^-1 (F D)^-1 # so\n/* and so */ L", "r0^2 d2 d0' f0' r2'"),
        (HTM, "R1 U3 F2 (3f)", "R U' F2"),
        (HTM, "R U (20f*, 24q) // found", "R U"),
        (rubik_cube(5, "QSTM"), "R U F (3f)", "R U F"),
        (rubik_cube(5, "QSTM"), "R (3f)", "R 3Fw"),
        (HTM, "y R U R' y'", "B U B'"),
        (QTM, "f0^-2*(r0*d0)'", "r0' d0' f0 f0"),
        (HTM, "x U z U", "F L"),
        (HTM, "M2 U M U2 M' U M2", "R2 L2 D R L' F2 R' L D R2 L2"),
    ],
)
def test_moves_mean_these_generators(cube, usual, names):
    assert effect(cube, usual) == effect(cube, names)


@pytest.mark.parametrize(
    ("size", "metric"), [(2, "ATM"), (2, "fixed_QTM"), (3, "ATM"), (4, "ATM"), (5, "QSTM")]
)
def test_every_generator_is_read_as_it_is_written(size, metric):
    cube = rubik_cube(size, metric)
    for index, generator in enumerate(cube.generators.tolist()):
        assert effect(cube, cp.cube_notation(cube, [index])) == generator
    state = cube.apply_path(cube.central_state, range(0, len(cube.names), 2))
    assert np.array_equal(cube.apply_path(cp.cube_facelets(cube, state), []), state)


def test_how_moves_are_written():
    assert cp.cube_notation(QSTM, "r1 d1 f1 r0 r0 r0 d2") == "M' E S R2 R U'"
    assert cp.cube_notation(rubik_cube(4, "ATM"), "Lw' 3Uw 2B y") == "Lw' 3Uw 2B y"


def test_a_graph_with_its_own_u_has_only_its_names(tmp_path, capsys):
    moves = {"U": effect(HTM, "U'"), "R": effect(HTM, "R"), "F": effect(HTM, "F")}
    graph = cp.Graph(moves, HTM.central_state)
    assert effect(graph, "U R") == effect(graph, "(U R)") == effect(HTM, "U' R")
    for refused in lambda: effect(graph, "U R2"), lambda: cp.cube_notation(graph, [0]):
        with pytest.raises(cp.InputError, match="own U is the usual U'"):
            refused()
    (tmp_path / "g.json").write_text(json.dumps({"generators": moves, "central_state": SOLVED}))
    turned = cp.cube_facelets(HTM, HTM.apply_path(SOLVED, "U"))
    assert main(["solve", str(tmp_path / "g.json"), "--state", turned]) == 0
    assert capsys.readouterr().out.startswith("U.\n")


@pytest.mark.parametrize(
    ("cube", "path", "message"),
    [
        (HTM.restricted("R,U"), "R F", "no generators that make 'F'"),
        (HTM.restricted("R,U"), "y R", "no generators that make 'R'"),
        (rubik_cube(2, "fixed_HTM"), "r0", "cannot read 'r0'"),
        (rubik_cube(4, "QTM"), "M", "middle slice"),
        (QSTM, "4Rw", "from 1 to 3"),
        (QSTM, "f0 r3'", "cannot read .r3'.*f0_inv"),
        (HTM, "R Q2", "cannot read 'Q2'"),
        (HTM, "(R U", "not closed"),
        (HTM, "(R U]", "closes no"),
        (HTM, "[R, U, F]", "one comma"),
        (QSTM, "(R U)x2", "repeat or rotate"),
        (HTM, "((R)9999)9999", "limit"),
        (HTM, "(" * 99, "nested"),
        (HTM, ["r0", 99], "99"),
        (HTM, ["R", "U"], "give usual moves as one text"),
        (HTM, "R.U", "dots join the names"),
        (QSTM, "r2.U", "dots join the names"),
        (HTM, "R f0^2", "whole path in one of the two"),
        (HTM, "r2 d2'", "two meanings.*Rw2 Dw2"),
        (QSTM, "[r u']", "rotations or wide turns"),
        (HTM, 3, "must be a list"),
        (cp.families.lrx(54), "U", "name of a generator"),
    ],
)
def test_wrong_moves(cube, path, message):
    with pytest.raises(cp.InputError, match=message):
        effect(cube, path)


def test_facelets_in_every_form_and_on_derived_graphs(tmp_path):
    state = HTM.apply_path(SCRAMBLED, [])
    spaced = " ".join(SCRAMBLED[i : i + 9] for i in range(0, 54, 9))
    for text in spaced, SCRAMBLED.lower(), list(SCRAMBLED):
        assert np.array_equal(HTM.apply_path(text, []), state)
    assert np.array_equal(HTM.apply_path([SCRAMBLED, SOLVED], []), [state, HTM.central_state])
    cp.bfs(HTM, max_diameter=1).save(tmp_path / "cube")
    coloured = HTM.with_central_state("".join(colour * 9 for colour in "WGRBOY"))
    for cube in cp.load_result(tmp_path / "cube").graph, coloured, HTM.with_central_state(state):
        assert cp.cube_facelets(cube, cube.apply_path(SCRAMBLED, SOLUTION)) == SOLVED
    turned = cp.cube_facelets(HTM, HTM.apply_path(SCRAMBLED, "R U"))
    assert cp.cube_notation(HTM, cp.shortest_path(HTM, SCRAMBLED, turned)) == "R U"


def test_the_faces_are_never_read_in_the_order_of_the_stickers():
    turned = ["UFRBLD"[label] for label in HTM.apply_path(SOLVED, "R U")]
    for read in (
        lambda: cp.shortest_path(HTM, turned),
        lambda: cp.solve(HTM, scramble="R", target=turned),
        lambda: HTM.with_central_state(turned),
    ):
        with pytest.raises(cp.InputError, match="lists them as UFRBLD"):
            read()
    assert HTM.with_central_state(SOLVED) == HTM


def test_a_pattern_needs_colours_that_can_be_told_apart():
    small = rubik_cube(2, "HTM")
    pattern = cp.cube_facelets(small, small.apply_path(small.central_state, "R U"))
    for graph, target, old, new, message in [
        (small, pattern, "URFDLB", "WRGYOB", "no centres"),
        (HTM, SCRAMBLED, "RF", "FR", "not on the same pieces"),
    ]:
        state = target.translate(str.maketrans(old, new))
        with pytest.raises(cp.InputError, match=message):
            cp.shortest_path(graph, state, target)
        with pytest.raises(cp.InputError, match=message):
            cp.shortest_path(graph.with_central_state(target), state)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOLVED[1:], "53 facelets, but this cube has 54"),
        ("R" + SOLVED[1:], "10 times R"),
        (SOLVED[:1] + "D" + SOLVED[2:28] + "U" + SOLVED[29:], "an edge DB too many"),
        (SOLVED[:1] + "F" + SOLVED[2:22] + "U" + SOLVED[23:], "two centres of one colour"),
    ],
)
def test_wrong_facelets(text, message):
    with pytest.raises(cp.InputError, match=message):
        HTM.apply_path(text, [])


def test_only_cubes_of_six_colours_are_written():
    with pytest.raises(cp.InputError, match="rubik_cube"):
        cp.cube_notation(cp.families.lrx(24), [0])
    with pytest.raises(cp.InputError, match="six colours"):
        cp.cube_facelets(HTM, range(54))
    with pytest.raises(cp.InputError, match="six colours"):
        cp.cube_facelets(HTM.with_central_state(range(54)), range(54))


def test_solve_answers_in_the_notation_of_its_input(capsys):
    def solve(*arguments):
        assert main(["solve", "rubik_cube", "3", "HTM", *arguments]) == 0
        return capsys.readouterr().out.splitlines()

    assert solve("--scramble", "F R2 U'")[0] == "U R2 F'"
    assert solve("--scramble", "f0 r0^2 d2")[0] == "d2'.r0^2.f0'"
    assert solve("--scramble", "f0 r0^2 d2", "--usual-notation")[0] == "U R2 F'"
    assert solve("--state", SOLVED)[1].startswith("0 moves")
    turned = cp.cube_facelets(HTM, HTM.apply_path(SOLVED, "L"))
    assert solve("--state", turned)[0] == "L'"
    assert solve("--state", SOLVED, "--target", turned)[0] == "L"
    answer = json.loads(solve("--scramble", "F U'", "--json")[0])
    assert (answer["moves"], answer["usual_notation"]) == (["d2'", "f0'"], "U F'")
    assert main(["solve", "lrx", "4", "--state", "1023", "--usual-notation"]) == 2
    assert "rubik_cube" in capsys.readouterr().err


CROSS = "XXXXUXXXXXXXXRXXRXXXXXFXXFXXDXDDDXDXXXXXLXXLXXXXXBXXBX"
COLOURED = "WWOWWOWWOGGGWRRWRROOYGGGGGGRRRYYYYYYBBBOOYOOYWRRBBBBBB"


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        (f"--central-state {CROSS} --scramble U", ""),
        (f"--target {CROSS} --scramble U", ""),
        (f"--state {COLOURED}", "U F'"),
        (f"--state {COLOURED} --central-state W^9,R^9,G^9,Y^9,O^9,B^9", "U F'"),
        (f"--state {COLOURED} --central-state W^9,G^9,R^9,B^9,O^9,Y^9", "U F'"),
        ("--state UUFLLFUUFRRRUUURRRFFDFFRFFDDDBRRBDDBLDLLDLLDLUBBLBBUBB", "R' F B'"),
    ],
)
def test_what_cubers_type(arguments, answer, capsys):
    assert main(["solve", "rubik_cube", "3", "HTM", *arguments.split()]) == 0
    assert effect(HTM, capsys.readouterr().out.split("\n")[0]) == effect(HTM, answer)


def test_a_mask_in_the_first_letters_could_list_its_faces_either_way():
    cube, mask = cp.families.rubik_cube(2, "HTM"), "A" * 12 + "B" * 4 + "A" * 8
    with pytest.raises(cp.InputError, match="URFDLB or UFRBLD"):
        cube.with_central_state(mask)
    with pytest.raises(cp.InputError, match="URFDLB or UFRBLD"):
        cp.solve(cube, scramble="D", target=mask)
    assert cp.solve(cube, scramble="D", target=mask.replace("A", "X")).path == []


def test_the_answer_to_a_rotated_scramble_says_how_to_hold_the_cube():
    small = rubik_cube(2, "fixed_HTM")
    solution = cp.solve(small, scramble="R U F")
    assert "held before the scramble" in solution.note and len(solution.path) == 3
    assert cp.cube_notation(small, solution.path, after="R U F") == "F' D' F'"
    assert cp.solve(HTM, scramble="y R U R' y'").note == "shortest"


def facelets_after(cube, moves):
    return cp.cube_facelets(cube, cube.apply_path(cube.central_state, moves))


DOMINO = "U" * 9 + "X" * 18 + "U" * 9 + "X" * 18


@pytest.mark.parametrize("mask", [CROSS, DOMINO, DOMINO.replace("U", "o")])
@pytest.mark.parametrize("moves", ["R U R' F2 L", "U R U R' U R U2 R'", "D' B L2 F"])
def test_a_mask_solves_its_pieces_of_a_whole_cube(mask, moves):
    expected, state = cp.solve(HTM, scramble=moves, target=mask), facelets_after(HTM, moves)
    coloured = state.translate(str.maketrans("URFDLB", "WRGYOB"))
    for start in state, coloured, HTM.apply_path(state, []):
        path = cp.shortest_path(HTM, start, mask)
        assert len(path) == len(expected.path)
        masked = HTM.with_central_state(mask)
        assert (
            masked.apply_path(masked.apply_path(mask, moves), path) == masked.central_state
        ).all()


def test_a_mask_that_a_whole_cube_does_not_fit():
    daisy = "XDXDUDXDX" + "X" * 45
    for mask in daisy, "R" + SOLVED[1:]:
        with pytest.raises(cp.InputError, match="no mask of that cube"):
            cp.shortest_path(HTM, SCRAMBLED, mask)
    large = rubik_cube(4, "HTM")
    with pytest.raises(cp.InputError, match="look alike"):
        cp.shortest_path(large, facelets_after(large, "R"), "X" * 5 + "U" + "X" * 90)
    other = CROSS.replace("XXXXRXXRX", "XXXXRXXXX").replace("XXXXUXXXX", "XUXXUXXXX")
    with pytest.raises(cp.InputError, match="different pieces"):
        cp.shortest_path(HTM, SCRAMBLED, [CROSS, other])


def test_a_target_may_be_moves():
    state = facelets_after(HTM, "F U2 R D")
    assert cp.cube_notation(HTM, cp.shortest_path(HTM, state, "F U2")) == "D' R'"
    assert cp.cube_notation(HTM, cp.shortest_path(HTM, state, ["L", "F U2 R"])) == "D'"
    assert cp.cube_notation(HTM, cp.solve(HTM, scramble="F", target="F U2").path) == "U2"
    with pytest.raises(cp.InputError, match="53 facelets"):
        cp.shortest_path(HTM, state, SOLVED[1:])
    with pytest.raises(cp.InputError, match=r"no state.*no algorithm: cannot read 'Q'"):
        cp.shortest_path(HTM, state, "R Q")


def test_any_orientation():
    small = rubik_cube(2, "HTM")
    assert len(cp.solve(small, scramble="R L' U").path) == 3
    assert len(cp.solve(small, scramble="R L' U", any_orientation=True).path) == 1
    with pytest.raises(cp.InputError, match="needs a cube"):
        cp.solve(cp.families.lrx(4), scramble="L", any_orientation=True)


def test_fewer_moves():
    def usual(graph):
        return {cp.cube_notation(graph, [move]) for move in graph.names}

    assert usual(HTM.restricted("R,U")) == {"R", "R2", "R'", "U", "U2", "U'"}
    assert usual(HTM.restricted("U R2, F'")) == {"U", "U2", "U'", "R2", "F'"}
    assert usual(QSTM.restricted(["r1", "U"])) == {"M", "M'", "U", "U'"}
    assert usual(HTM.restricted("U,R2", quarter_turns=True)) == {"U", "U'", "R2"}
    assert HTM.restricted(quarter_turns=True) == QTM
    assert cp.Graph(HTM.generators).restricted(quarter_turns=True).generators.shape[0] == 12
    with pytest.raises(cp.InputError, match="'M' is no move"):
        HTM.restricted("M,U")
    scramble = "M2 U M U2 M' U M2"
    solution = cp.solve(HTM.restricted("R,U"), scramble=scramble)
    assert facelets_after(HTM, f"{scramble} {cp.cube_notation(HTM, solution.moves)}") == SOLVED
