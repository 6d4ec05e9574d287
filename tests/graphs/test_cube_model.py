"""Every text of a cube, against a model in space, on sizes 2 to 5 and in each metric."""

import itertools
import json
import random
import re
from functools import cache
from pathlib import Path

import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from tests.cube_model import FACELET_ORDER, STICKER_ORDER, Cube

CASES = [(size, metric) for size in (2, 3, 4, 5) for metric in ("QSTM", "QTM", "HTM")]
CASES += [(2, "ATM"), (3, "ATM"), (4, "ATM"), (2, "fixed_QTM"), (2, "fixed_HTM")]
# Colours in which R and B are not those faces, the faces' letters elsewhere, and Santa's letters.
ALPHABETS = ["URFDLB", "WRGYOB", "ybrwgo", "RUFLDB", "ABCDEF", "aAbBcC"]
ROTATIONS = ["x", "y'", "z2", "x y", "z' y2"]
HOLDINGS = [
    f"{top} {spin}" for top in ("", "x", "x2", "x'", "z", "z'") for spin in ("", "y", "y2", "y'")
]
every_cube = pytest.mark.parametrize(("size", "metric"), CASES)
graph_of = cache(cp.families.rubik_cube)


def every_cube_in(alphabets, each):
    """Each cube in so many of the alphabets, which take turns."""
    letters = itertools.cycle(alphabets)
    cases = [(*case, next(letters)) for case in CASES for _ in range(each)]
    return pytest.mark.parametrize(("size", "metric", "letters"), cases)


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


@pytest.fixture
def solve(size, metric, capsys):
    """The first line that the command prints."""

    def run(*arguments, status=0):
        found = main(["solve", "rubik_cube", str(size), metric, *map(str, arguments)])
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out.split("\n")[0]

    return run


def numbered(size):
    return Cube(size, range(6 * size**2))


def effect(graph, size, path):
    return graph.apply_path(numbered(size).listed(STICKER_ORDER), path).tolist()


def scrambled(cube, metric, rng, length=2):
    names = graph_of(cube.size, metric).names
    return cube.after_names(rng.choices(names, k=length), metric)


def followed(cube, metric, path):
    return cube.after_names([graph_of(cube.size, metric).names[move] for move in path], metric)


def usual_moves(size):
    stems = [*"URFDLBurfdlbxyz", *"MES" * (size % 2)]
    for face in "URFDLB":
        stems += [f"{face}w", f"[{face.lower()}"]
        for depth in range(2, size + 1):
            stems += [f"{depth}{face}", f"{depth}{face}w", f"{depth}{face.lower()}"]
    return [stem + end + "]" * ("[" in stem) for stem in stems for end in ("", "2", "'", "2'")]


def test_the_model_agrees_with_a_published_solution():
    cube = Cube(3, "DRLUUBFBRBLURRLRUBLRDDFDLFUFUFFDBRDUBRUFLLFDDBFLUBLRBD")
    assert cube.after("D2 R' D' F2 B D R2 D2 R' F2 D' F2 U' B2 L2 U2 D R2 U").faces() == "URFDLB"


@every_cube
def test_lists_and_dotted_paths_are_names(size, metric, rng):
    graph = graph_of(size, metric)
    paths = [[name] for name in rng.sample(graph.names, min(len(graph.names), 45))]
    for names in paths + [rng.choices(graph.names, k=4) for _ in range(5)]:
        expected = numbered(size).after_names(names, metric).listed(STICKER_ORDER)
        for path in names, ".".join(names) + ".", cp.cube_notation(graph, names):
            assert effect(graph, size, path) == expected
        written = cp.cube_notation(graph, names)
        assert numbered(size).after(written).listed(STICKER_ORDER) == expected


@every_cube
def test_usual_moves_mean_what_a_cuber_means(size, metric):
    graph, cube = graph_of(size, metric), numbered(size)
    for move in usual_moves(size):
        text, fixed = f"{move} F", metric.startswith("fixed")
        after = cube.after(text)
        if fixed:  # These metrics keep a corner in place, and QTM and HTM the centres.
            is_possible = after.at[-1, 2, -1] == cube.at[-1, 2, -1]
        else:
            centres = slice(size**2 // 2, None, size**2)
            is_possible = after.listed()[centres] == cube.listed()[centres]
            is_possible |= size % 2 == 0 or metric in ("QSTM", "ATM")
        made = effect(graph, size, text)
        if is_possible:
            assert made == after.listed(STICKER_ORDER), text
        else:
            assert made in (after.after(held).listed(STICKER_ORDER) for held in HOLDINGS), text


@every_cube
def test_an_answer_solves_the_cube_as_its_scramble_leaves_it(size, metric, solve, rng):
    small = [move for move in usual_moves(size) if move[0] in "URFDLB"[: 6 * (size < 4)] + "UL"]
    small = [move for move in small if "w" not in move or size == 3]
    rotates = metric.startswith("fixed") or (size % 2 and metric in ("QTM", "HTM"))
    for _ in range(3):
        moves = [*rng.choices(small, k=2), *rng.choices(ROTATIONS, k=bool(rotates))]
        scramble = " ".join(rng.sample(moves, len(moves)))
        answer = solve("--scramble", scramble, "--usual-notation")
        assert Cube(size, FACELET_ORDER).after(scramble).after(answer).faces(), scramble


@pytest.mark.parametrize(
    ("size", "metric"), [(3, "QSTM"), (4, "QSTM"), (5, "QSTM"), (4, "QTM"), (4, "HTM")]
)
@pytest.mark.parametrize("text", ["r2", "r2 f2 d2", "r2f2", "(r2 d2)2", "f2 . r2 // so"])
def test_a_text_of_two_meanings_is_refused_with_a_spelling_for_each(size, metric, text):
    graph, moves = graph_of(size, metric), re.findall("[rfd]2", text) * (1 + (")2" in text))
    with pytest.raises(cp.InputError, match="two meanings") as refusal:
        effect(graph, size, text)
    spellings = re.search(r"write '(.*)' for the names, or '(.*)' for", str(refusal.value))
    meanings = numbered(size).after_names(moves, metric), numbered(size).after(" ".join(moves))
    for spelling, meaning in zip(spellings.groups(), meanings, strict=True):
        assert effect(graph, size, spelling) == meaning.listed(STICKER_ORDER)


@every_cube
def test_a_printed_answer_reads_back(size, metric, solve, rng):
    graph, home = graph_of(size, metric), Cube(size, FACELET_ORDER)
    undoing_r2 = [[name] for name in graph.names if name in ("r2'", "r2_inv", "d2")]
    for names in *undoing_r2, rng.choices(graph.names, k=2):
        scramble, cube = ".".join(names) + ".", home.after_names(names, metric)
        printed, usual = (solve("--scramble", scramble, *end) for end in ([], ["--usual-notation"]))
        assert cube.after(usual).faces() == FACELET_ORDER
        assert cube.after_names(printed.replace(".", " ").split(), metric).faces() == FACELET_ORDER
        assert effect(graph, size, printed) == effect(graph, size, usual)


@pytest.mark.parametrize(("size", "metric"), [(3, "QSTM"), (4, "HTM")])
def test_a_printed_word_reads_back(size, metric, solve):
    graph = graph_of(size, metric)
    for word in ["r2"], ["r2", "f2"]:
        element = graph.product(word).tolist()
        printed = solve("--element", ",".join(map(str, element)))
        assert graph.apply_path(range(len(element)), printed).tolist() == element
        assert graph.product(printed).tolist() == element


@every_cube
def test_facelets_are_read_and_written_in_their_order(size, metric, rng):
    graph, cube = graph_of(size, metric), scrambled(Cube(size, FACELET_ORDER), metric, rng, 30)
    state = [STICKER_ORDER.index(face) for face in cube.listed(STICKER_ORDER)]
    assert cp.cube_facelets(graph, state) == str(cube)
    assert graph.with_central_state(str(cube)).central_state.tolist() == state
    santa = ["ABCDEF"[label] for label in state]
    for text in str(cube), cube.listed(), santa, ";".join(santa), [f"N{n}" for n in state]:
        assert graph.apply_path(text, []).tolist() == state
    assert graph.with_central_state(santa).central_state.tolist() == state


@every_cube_in(ALPHABETS, 4)
def test_a_cube_is_solved_in_any_letters_however_it_is_held(size, metric, letters, rng):
    graph, home = graph_of(size, metric), Cube(size, letters)
    for held in "", rng.choice(ROTATIONS):
        if held and size % 2 == 0 and letters in ("URFDLB", "ABCDEF") and "fixed" not in metric:
            continue  # These name the faces, and moves can bring each home.
        cube = home.after(held).after("F D'")
        path = cp.shortest_path(graph, str(cube))
        assert followed(cube, metric, path).faces()
        assert len(path) == 2
    cube = scrambled(home, metric, rng, 1 + (size < 4))
    for central in graph, graph.with_central_state(str(home)):
        faces = followed(cube, metric, cp.solve(central, str(cube)).path).faces()
        assert faces == cube.centres() if size % 2 else faces


@pytest.mark.parametrize("metric", ["QSTM", "QTM", "HTM", "ATM"])
@pytest.mark.parametrize("size", [3, 5])
def test_a_cube_whose_centres_have_moved_is_solved_to_them(size, metric, solve):
    cube = Cube(size, FACELET_ORDER).after("U M")
    answer = solve("--state", cube)
    assert cube.after(answer).faces() == cube.centres() != FACELET_ORDER
    if metric in ("QSTM", "ATM"):
        answer = solve("--state", cube, "--target", Cube(size, FACELET_ORDER))
        assert cube.after(answer).faces() == FACELET_ORDER


@every_cube_in(ALPHABETS[:5], 3)
def test_a_pattern_is_the_same_as_a_target_and_as_a_central_state(size, metric, letters, rng):
    graph = graph_of(size, metric)
    pattern = scrambled(Cube(size, letters), metric, rng, 20)
    cube, other = (scrambled(pattern, metric, rng, length) for length in (1, 9))
    central = graph.with_central_state(str(pattern))
    for path in (
        cp.shortest_path(graph, str(cube), str(pattern)),
        cp.shortest_path(graph, str(cube), [str(other), str(pattern)]),
        cp.shortest_path(central, str(cube)),
    ):
        assert str(followed(cube, metric, path)) == str(pattern)
    [path] = cp.paths_to(cp.bfs(central, max_diameter=1, max_layer_size_to_store=None), str(cube))
    assert str(followed(pattern, metric, path)) == str(cube)


@pytest.mark.parametrize(("size", "metric"), [(2, "fixed_HTM"), (3, "HTM"), (5, "QTM")])
@pytest.mark.parametrize("held", ROTATIONS)
def test_a_target_that_no_moves_can_hold_so_is_held_as_the_state(size, metric, held):
    graph, home = graph_of(size, metric), Cube(size, FACELET_ORDER)
    target = str(home.after("F R").after(held))
    for start in str(home), graph.central_state:
        assert cp.cube_notation(graph, cp.shortest_path(graph, start, target)) == "F R"


@every_cube_in(ALPHABETS[:2], 1)
def test_a_mask_has_the_order_of_facelets_everywhere(size, metric, letters, solve, rng, tmp_path):
    mask = Cube(size, letters).masked(lambda x, y, z: x >= size - 1)  # The layer that R turns.
    graph = graph_of(size, metric).with_central_state(str(mask))
    neighbours = {str(mask.after_names([name], metric)) for name in graph.names} - {str(mask)}
    cp.bfs(graph, max_diameter=1, max_layer_size_to_store=None).save(tmp_path / "ball")
    ball = cp.load_result(tmp_path / "ball")
    assert {cp.cube_facelets(ball.graph, state) for state in ball.layers[1]} == neighbours
    some = rng.sample(sorted(neighbours), 3)
    assert cp.distances(ball, [str(mask), *some]).tolist() == [0, 1, 1, 1]
    assert [some[0] in layer for layer in cp.bfs_layers(graph, max_diameter=1)] == [False, True]
    for option in "--central-state", "--target":
        assert solve(option, mask, "--scramble", "F") == "F'"
        assert "fixed" in metric or solve(option, mask, "--scramble", "L") == ""
        cube = Cube(size, some[0])
        assert str(cube.after(solve(option, mask, "--state", cube))) == str(mask)
        whole = Cube(size, letters).after("F")
        assert solve(option, mask, "--state", whole) == "F'"


@pytest.mark.parametrize(("size", "metric"), [(2, "fixed_HTM"), (3, "HTM"), (4, "QSTM")])
def test_facelets_in_files(size, metric, solve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph, home = graph_of(size, metric), Cube(size, "WRGYOB")
    cubes = [home.after("R F'"), home.after("x D")]
    rows = f"0,{cubes[0]}\n1,{';'.join(cubes[1].listed())}\n"
    Path("test.csv").write_text(f"initial_state_id,initial_state\n{rows}")
    solve("--puzzles", "test.csv", "-o", "out.csv")
    for cube, row in zip(cubes, Path("out.csv").read_text().split()[1:], strict=True):
        assert cube.after_names(row[2:].split("."), metric).faces()
    moves = dict(zip(graph.names, graph.generators.tolist(), strict=True))
    mask = str(home.masked(lambda x, y, z: z > 0))
    Path("cube.json").write_text(json.dumps({"generators": moves, "central_state": mask}))
    assert cp.load_graph("cube.json") == graph.with_central_state(mask)


def test_a_table_takes_facelets(tmp_path):
    two_faces = graph_of(2, "fixed_HTM").with_generators(["r1", "r1'", "f0", "f0'"])
    home = Cube(2, "WRGYOB")
    for graph in two_faces, two_faces.with_central_state(str(home)):
        cp.distance_table(graph).save(tmp_path / "table")
        states = [str(home.after(moves)) for moves in ("", "R F", "y R F R", "D")]
        assert cp.distances(cp.load_table(tmp_path / "table"), states).tolist() == [0, 2, 3, -1]


def test_the_moves_decide_how_a_cube_is_held():
    slice_and_face = graph_of(3, "QSTM").with_generators(["r1", "r1_inv", "d2", "d2_inv"])
    for letters in ALPHABETS[:2]:
        path = cp.shortest_path(slice_and_face, str(Cube(3, letters).after("U M")))
        assert cp.cube_notation(slice_and_face, path) == "M' U'"


def test_colours_may_be_words():
    graph, home = graph_of(3, "HTM"), Cube(3, ["white", "red", "green", "yellow", "orange", "blue"])
    for central in graph, graph.with_central_state(home.listed()):
        path = cp.shortest_path(central, " ".join(home.after("F U'").listed()))
        assert cp.cube_notation(graph, path) == "U F'"


def test_words_ignore_a_central_state_in_facelets():
    mask = Cube(3, FACELET_ORDER).masked(lambda x, y, z: y < 0)
    graph = graph_of(3, "HTM").with_central_state(str(mask))
    assert cp.word(graph, graph.product("d2*r0")) == ["d2", "r0"]
