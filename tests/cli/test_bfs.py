import json
import subprocess
import sys

import pytest

import cayley_pallas as cp
from cayley_pallas.cli import bfs as bfs_command
from cayley_pallas.cli.main import COMMANDS, main
from cayley_pallas.families import conjugacy_classes, heisenberg, lrx, lx, top_spin


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run_command(words, *whole_words, status=0):
        assert main([*words.split(), *whole_words]) == status
        return capsys.readouterr()

    return run_command


def sizes(output):
    return json.loads(output.out)["layer_sizes"]


def test_piped_output_is_a_plain_table(run):
    assert run("bfs pancake 3").out.splitlines() == [
        "pancake(3): 2 generators on 3 points",
        "distance  states  total",
        "       0       1      1",
        "       1       2      3",
        "       2       2      5",
        "       3       1      6",
        "6 states, diameter 3",
    ]


def test_a_terminal_gets_a_bar_for_each_layer(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    lines = run("bfs pancake 3").out.splitlines()
    assert [line.count("█") for line in lines[2:6]] == [15, 30, 30, 15]


@pytest.mark.parametrize(
    ("words", "graph"),
    [
        (["bfs lrx 6 2"], lrx(6, 2)),
        (["bfs Top-Spin k=3 6"], top_spin(6, 3)),
        (["bfs heisenberg modulo=3 add_inverses=no"], heisenberg(3, 3, False)),
        (["bfs conjugacy_classes 4 {(3,):None}"], conjugacy_classes(4, {(3,): None})),
        (["bfs lx 4 --inverses"], lx(4).with_inverses()),
        (["bfs lrx 4 --central-state 0011"], lrx(4).with_central_state("0011")),
        (["bfs lrx 3 --central-state=-1,10,10"], lrx(3).with_central_state([-1, 10, 10])),
        (
            ["bfs heisenberg 3 2 --central-state [[0],[0],[1]]"],
            heisenberg(3, 2).with_central_state([[0], [0], [1]]),
        ),
        (["bfs", "(1 2 3)", "x=(1,2)"], cp.Graph({"g0": [1, 2, 0], "x": [1, 0, 2]})),
        (["bfs --central-state 001", "(1,2), (2,3)"], cp.Graph([[1, 0, 2], [0, 2, 1]], "001")),
        (["bfs", "Group([ (1,2), (2,3) ])"], cp.Graph([[1, 0, 2], [0, 2, 1]])),
    ],
)
def test_ways_to_name_a_graph(run, words, graph):
    assert sizes(run(*words, "--json", "--save", "saved")) == cp.bfs(graph).layer_sizes
    assert cp.load_result("saved").graph == graph


def test_limits_on_the_search(run):
    assert sizes(run("bfs rubik_cube 3 QTM --max-diameter 2 --json")) == [1, 12, 114]
    assert sizes(run("bfs lrx 9 --max-layer-size-to-explore 5 --json")) == [1, 3, 6]
    assert "stopped by max_diameter" in run("bfs lrx 9 --max-diameter 1").out
    run("bfs lrx 4 --max-layer-size-to-store 0 --save few")
    run("bfs pancake 7 --max-layer-size-to-store all --save all")
    assert (len(cp.load_result("few").layers), len(cp.load_result("all").layers)) == (2, 9)


def test_a_file_and_its_own_search(run, tmp_path):
    (tmp_path / "ring.gap").write_text("a:=(1,2,3,4);")
    assert sizes(run("bfs ring.gap --json")) == [1, 2, 1]
    assert sizes(run("bfs ring.gap --json --no-inverses")) == [1, 1, 1, 1]
    case = {"generators": ["(1,2,3,4)"], "start_states": [[1, 0, 0, 0], [2, 0, 0, 0]]}
    (tmp_path / "cases.json").write_text(json.dumps([{}, case | {"name": "x", "max_diameter": 1}]))
    assert sizes(run("bfs cases.json --puzzle x --json")) == [2, 2]
    assert sizes(run("bfs cases.json --puzzle x --json --max-diameter 0")) == [2]


def test_overflow_is_reported_even_beside_json(run):
    output = run("bfs special_linear_root_weyl 2 --json --central-state", f"{2**62},{2**62}")
    assert json.loads(output.out)["stop_reason"] == "overflow"
    assert "beyond 64 bits" in output.err


def test_a_sweep(run, tmp_path):
    data = json.loads(run("bfs lrx 4..5 k=1..2 --json --save out.cpr --csv all.csv").out)
    assert [entry["graph"] for entry in data] == ["lrx(4)", "lrx(4, k=2)", "lrx(5)", "lrx(5, k=2)"]
    assert cp.load_result("out-lrx-5-k-2.cpr").layer_sizes == data[3]["layer_sizes"]
    rows = (tmp_path / "all.csv").read_text().splitlines()
    assert len(rows) == 1 + sum(len(entry["layer_sizes"]) for entry in data)
    assert run("bfs lrx 3..3").out == "lrx(3): 6 states, diameter 2\n  1 3 2\n"


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("3,5,4", [3, 5, 4]),
        ("n=[3,5]", [3, 5]),
        ("3..6..2", [3, 5]),
        ("[3,5..7]", [3, 5, 7]),
        ("5,4..3", [5, 4, 3]),
    ],
)
def test_lists_and_steps(run, words, values):
    assert [row["n"] for row in json.loads(run(f"bfs lrx {words} --summary --json").out)] == values


def test_a_summary(run, tmp_path):
    output = run("bfs lrx 2..4 --summary --csv rows.csv")
    assert output.out.splitlines() == [
        "n  states  diameter  antipodes    mean  variance",
        "3       6         2          2  1.1667    0.4722",
        "4      24         6          1  3.0000    2.1667",
    ]
    assert output.err.startswith("cayley-pallas: note: skipped n=2") and output.err.count("\n") == 1
    assert (tmp_path / "rows.csv").read_text() == run("bfs lrx 3,4 --summary --csv").out
    rows = [row for row in cp.sweep(lrx, n=[3, 4]) if row.pop("layer_sizes")]
    assert json.loads(run("bfs lrx 3,4 --summary --json").out) == rows
    (row,) = json.loads(run("bfs conjugacy_classes 3 {(2,1):None} --summary --json").out)
    assert (row["classes"], row["states"]) == ("{(2, 1): None}", 6)
    lines = run("bfs rubik_cube 2 QTM,HTM --max-diameter 1 --summary --csv").out.splitlines()
    assert lines[1:] == ["2,QTM,,,,,,max_diameter,1,13", "2,HTM,,,,,,max_diameter,1,19"]


def test_all_starts(run):
    command = "bfs lrx 10 --central-state balanced"
    assert run(command).out.endswith("252 states, eccentricity 18\n")
    command += " --all-starts --max-layer-size-to-store 3"
    assert run(command).out.endswith("252 states, eccentricity 18, diameter 19\n")
    assert "diameter 19" in run(command, "--csv").err
    data = json.loads(run(command, "--json").out)
    assert (data["eccentricity"], data["diameter"], data["graph_diameter"]) == (18, 19, 19)
    assert ",252,18,19," in run(command, "--summary", "--csv").out


def test_ctrl_c_among_the_starts_keeps_the_growth(run, monkeypatch, tmp_path):
    def interrupted(result, **_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bfs_command, "diameter_from", interrupted)
    (tmp_path / "old.csv").write_text("finished")
    output = run("bfs lrx 4 --central-state 0011 --all-starts --csv old.csv", status=130)
    assert output.out.endswith("6 states, eccentricity 2\n")
    assert (tmp_path / "old.csv").read_text() == "finished"


def test_bfiles(run, tmp_path):
    assert run("bfs lrx 3 --bfile --save saved").out == "0 1\n1 3\n2 2\n"
    assert run("show saved --bfile").out == "0 1\n1 3\n2 2\n"
    run("bfs lrx 3,4 --bfile b.txt")
    assert (tmp_path / "b-lrx-4.txt").read_text() == cp.bfs(lrx(4)).to_bfile()


def test_plot(run, tmp_path):
    pytest.importorskip("matplotlib")
    run("bfs lrx 3..4 --plot both.svg")
    assert "lrx(4)" in (tmp_path / "both.svg").read_text()


def test_show_repeats_what_was_saved(run):
    printed = run("bfs lrx 5 --save saved").out
    assert run("show saved").out == printed
    assert run("show saved --csv").out == cp.load_result("saved").to_csv()


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    own = capsys.readouterr().out
    main([])
    summary = own.split("\n\n")[1]
    assert "".join(summary.split()) in "".join(capsys.readouterr().out.split()) and summary


def test_list(run):
    listed = {line.partition(" ")[0] for line in run("list").out.splitlines()}
    assert listed >= set(cp.families.__all__)
    assert "quarter turn" in run("list rubik_cube").out
    assert run("list rubik-cube").out == run("list rubik_cube").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bsf lrx 5", "did you mean bfs?"),
        ("bfs lrx 5 --max-d 3", "unrecognized arguments: --max-d 3; did you mean --max-diameter?"),
        ("bfs lrx 5 --egnine=cpu", "did you mean --engine?"),
        ("bfs lrx 5 --colour", "unrecognized arguments: --colour (see cayley-pallas bfs --help)"),
        ("bfs", "required: GRAPH"),
        ("bfs pancak 5", "did you mean pancake"),
        ("bfs cube 3", "did you mean rubik_cube"),
        ("list lxr", "did you mean"),
        ("bfs lrx(5)", "lrx 5"),
        ("bfs lrx", "write: lrx N [k=1]"),
        ("bfs lrx 5 q=1", "write: lrx N [k=1]"),
        ("bfs lrx 5 k=1 k=2", "given twice"),
        ("bfs lrx five", "n must be an integer; got 'five'"),
        ("bfs lrx 2", "at least 3"),
        ("bfs lrx 9..5", "range 9..5 is empty"),
        ("bfs lrx 1..2", "no combination of the arguments is valid"),
        ("bfs lrx 3..9..0", "step of 0"),
        ("bfs lrx 3,4,6..9", "cannot read the range"),
        ("bfs lrx 3,x", "no list of values for n"),
        ("plan lrx 5 --central-state 0^m,1^rest", "names m"),
        ("bfs lrx 5 --all-starts --max-diameter 3", "whole graph"),
        ("bfs lrx 40 --all-starts --central-state balanced", "over 5,000,000 states"),
        ("bfs lrx 3,4 --bfile", "needs a file"),
        ("bfs lrx 5 --csv --bfile", "cannot both"),
        ("bfs lrx 5 --csv x --bfile x", "another output"),
        ("bfs lrx 3..99999999999", "at most 10,000"),
        ("bfs lrx 5 --max-diameter -1", "max_diameter must be"),
        ("bfs lrx 5 --engine fast", "invalid choice"),
        ("bfs lrx 5 --central-state 001", "has length 3"),
        ("bfs lrx 5 --central-state a,1", "cannot read the state"),
        ("bfs lrx 5 --puzzle x", "no file is given"),
        ("bfs lrx 5 --no-inverses", "--no-inverses"),
        ("bfs (1,2", "expected a cycle"),
        ("bfs missing.gap", "no such file"),
        ("bfs ring.gap 5", "means nothing"),
        ("bfs lrx 5 --json --csv", "cannot both"),
        ("bfs lrx 5 --save nowhere/x", "no folder"),
        ("bfs lrx 5 --save .", "it is a folder"),
        ("bfs lrx 5 --save x --csv x", "another output"),
        ("bfs ring.gap --csv ring.gap", "input"),
        ("show ring.gap", "not a result"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, tmp_path, command, message):
    (tmp_path / "ring.gap").write_text("a:=(1,2,3,4);")
    output = run(command, status=2)
    assert output.out == ""
    assert output.err.startswith("cayley-pallas: error: ") and output.err.count("\n") == 1
    assert message in output.err


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(KeyboardInterrupt(), 130, "interrupted"), (RuntimeError("a\nb"), 1, "RuntimeError: a b")],
)
def test_a_failure_in_a_sweep_keeps_what_is_finished(run, monkeypatch, failure, status, message):
    def failing_at_five(graph, **options):
        if graph.title == "lrx(5)":
            raise failure
        return cp.bfs(graph, **options)

    monkeypatch.setattr(bfs_command, "bfs", failing_at_five)
    output = run("bfs lrx 3..6 --json", status=status)
    assert [entry["num_states"] for entry in json.loads(output.out)] == [6, 24]
    assert message in output.err and output.err.count("\n") == 1


def test_the_program_loads_nothing_heavy_before_it_searches():
    code = (
        "import sys; from cayley_pallas.cli.main import main; main(['list']);"
        "print(*{'jax', 'numba', 'rich', 'matplotlib', 'scipy'} & {*sys.modules}, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "\n")


def test_a_reader_that_goes_away_causes_no_traceback():
    command = [sys.executable, "-m", "cayley_pallas", "list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 141


def test_the_classes_are_in_the_table_and_the_exports(run):
    command = "bfs coxeter 3 --symmetry conjugation"
    table = [line.split() for line in run(command).out.splitlines()[1:-1]]
    assert [row[3] for row in table] == ["classes", "1", "1", "1", "1"]
    assert json.loads(run(f"{command} --json").out)["layer_classes"] == [1, 1, 1, 1]
    header, _, second, *_ = run(f"{command} --csv").out.splitlines()
    assert (header.split(",")[4:], second.split(",")[2:]) == (
        ["stop_reason", "classes"],
        ["2", "3", "completed", "1"],
    )
    assert json.loads(run(f"{command} --summary --json").out)[0]["classes"] == 4
    assert "classes: 1 1 1 1" in run("bfs coxeter 3..4 --symmetry conjugation").out
    assert "classes" not in run("bfs coxeter 3").out + run("bfs coxeter 3 --csv").out
