import ctypes
import linecache
import os
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from cayley_pallas.runtime.native import compiling
from cayley_pallas.runtime.signals import interruptible
from tests.search.test_memory_limit import assert_same

LRX = cp.families.lrx(6)
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def send_at(depth, number):
    return lambda layer: layer.depth == depth and signal.raise_signal(number)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_exception_carries_the_finished_layers(number, tmp_path):
    with pytest.raises(cp.SearchInterrupted) as caught:
        cp.bfs(LRX, stop_condition=send_at(4, number), checkpoint=tmp_path)
    so_far = caught.value.result
    assert caught.value.signal == number
    assert not isinstance(caught.value, Exception)
    assert (so_far.layer_sizes, so_far.stop_reason) == ([1, 3, 6, 11, 20], "interrupted")
    assert len(so_far.last_layer) == 20
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    resumed = cp.bfs(LRX, checkpoint=tmp_path)
    assert resumed.metrics["resumed_at"] == 4
    assert_same(resumed, cp.bfs(LRX))


def test_an_interrupt_anywhere_leaves_a_true_result_and_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    graph, driver = cp.families.lx(5), str(Path(cp.__file__).parent / "search")
    expected, partials = cp.bfs(graph), 0
    for point in range(150, 1500, 23):
        lines = iter(range(10**9))

        def trace(frame, event, _, lines=lines, point=point):
            name = frame.f_code.co_filename
            if not name.startswith(driver) or name.endswith(("signals.py", "_files.py")):
                return None
            # A tracer could also raise between a `with` block and its exit, and so skip that.
            is_with = linecache.getline(name, frame.f_lineno).lstrip().startswith("with ")
            if event == "line" and not is_with and next(lines) == point:
                raise KeyboardInterrupt
            return trace

        old_trace = sys.gettrace()
        try:
            sys.settrace(trace)
            cp.bfs(graph, checkpoint=tmp_path / str(point))
        except KeyboardInterrupt as interrupt:
            if result := getattr(interrupt, "result", None):
                partials += 1
                assert result.layer_sizes == expected.layer_sizes[: len(result.layer_sizes)]
                assert list(result.layers) == list(range(len(result.layer_sizes)))
        finally:
            sys.settrace(old_trace)
        assert_same(cp.bfs(graph, checkpoint=tmp_path / str(point)), expected)
    assert partials > 40


def test_a_programs_own_handler_stays():
    received = []
    before = signal.signal(signal.SIGTERM, lambda *_: received.append(True))
    try:
        assert cp.bfs(LRX, stop_condition=send_at(2, signal.SIGTERM)).completed
    finally:
        signal.signal(signal.SIGTERM, before)
    assert received == [True]


def test_other_threads_can_search():
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(cp.bfs, LRX).result().completed


def test_a_sweep_keeps_its_finished_graphs():
    graphs = [cp.families.lrx(4), cp.families.lrx(6), cp.families.lrx(3)]
    with pytest.raises(cp.SearchInterrupted) as caught:
        cp.bfs_many(graphs, stop_condition=send_at(9, signal.SIGTERM))
    assert [result and result.depth for result in caught.value.results] == [6, None, None]


def test_the_command_line_prints_what_is_finished():
    script = (
        "import logging, sys; from cayley_pallas.cli.main import main;"
        "logging.basicConfig(level=logging.INFO); sys.exit(main())"
    )
    arguments = ["bfs", "pancake", "14", "--method", "sorted", "--memory-limit", "200MB"]
    command = [sys.executable, "-c", script, *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(cp.__file__).parents[1], **options) as search:
        try:
            assert any("Layer 6:" in line for line in search.stderr)
            search.terminate()
            printed, said = search.communicate(timeout=30)
        finally:
            search.kill()
    assert search.returncode in (130, 143)
    assert "interrupted" in printed
    assert "Traceback" not in said
    # Layer 6 is logged a moment before it is recorded.
    assert 5 <= int(printed.split("\n")[-3].split()[0]) < 10


def test_an_unfinished_run_replaces_no_file(tmp_path, monkeypatch, capsys):
    outputs = ["--save", str(tmp_path / "out.cpr"), "--csv", str(tmp_path / "out.csv")]
    assert main(["bfs", "lrx", "6", *outputs]) == 0
    finished = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def stopped(graph, **options):
        return cp.bfs(graph, **options | {"stop_condition": send_at(2, signal.SIGTERM)})

    monkeypatch.setattr("cayley_pallas.cli.bfs.bfs", stopped)
    assert main(["bfs", "lrx", "6", *outputs]) == 143
    assert all(path.read_bytes() == data for path, data in finished.items())
    assert cp.load_result(tmp_path / "out.partial.cpr").layer_sizes == [1, 3, 6]
    assert (tmp_path / "out.partial.csv").exists()
    assert "out.csv is kept" in capsys.readouterr().err

    (tmp_path / "out.partial.csv").write_text("an earlier, longer run")
    earlier = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["bfs", "lrx", "6", *outputs]) == 143
    assert all(path.read_bytes() == data for path, data in earlier.items())
    new = {path.name for path in tmp_path.iterdir() if path not in earlier}
    assert new == {"out.partial1.cpr", "out.partial1.csv"}


both_signals = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])


def in_a_finaliser(number):
    weakref.finalize(set(), signal.raise_signal, number)


def in_a_callback(number):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()


def in_an_import(number):
    try:
        signal.raise_signal(number)
    except BaseException:
        raise ImportError("initialisation failed") from None


@both_signals
@pytest.mark.parametrize("send", [in_a_finaliser, in_a_callback, in_an_import])
def test_a_signal_is_neither_dropped_nor_disguised(send, number, monkeypatch, capsys):
    hook = sys.unraisablehook
    monkeypatch.setattr("cayley_pallas.cli.solve.solve_state", lambda _: send(number))
    assert main(["solve", "lrx", "4", "--state", "1023"]) == 128 + number
    assert capsys.readouterr().err == "cayley-pallas: error: interrupted\n"
    assert sys.unraisablehook is hook
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@both_signals
def test_a_signal_while_llvm_hands_over_its_code(number, monkeypatch):
    from numba.core.codegen import JITCodeLibrary

    keep = JITCodeLibrary._object_compiled_hook.__func__
    helper = compiling._compiled(lambda x: x + 1)  # An `inner` one gets no code of its own.
    compiled = compiling._compiled(lambda x: helper(x))
    engine = compiled.targetctx.codegen()._engine._ee

    def signalled(module, code):
        signal.raise_signal(number)
        keep(JITCodeLibrary, module, code)
        finished.append(True)

    finished = []
    with monkeypatch.context() as patch:
        patch.setattr(engine, "_object_cache_notify", signalled)
        with pytest.raises(cp.SearchInterrupted) as caught, interruptible():
            compiled(1)
    assert (caught.value.signal, any(finished), compiled.signatures) == (number, True, [])
    assert compiled(1) == 2
