"""The drop-in against CayleyPy itself where that is right, and against known answers where not."""

import contextlib
import logging
import math
import warnings

import numpy as np
import pytest

import cayley_pallas as cp

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Its imports' warnings are not ours to fix.
    cayleypy = pytest.importorskip("cayleypy")
    torch = pytest.importorskip("torch")

from cayleypy import CayleyGraph, CayleyGraphDef, MatrixGenerator, MatrixGroups, Predictor
from cayleypy import PermutationGroups as Groups
from cayleypy.algo import MeetInTheMiddle

from cayley_pallas.interop import (
    AcceleratedCayleyGraph,
    compare,
    disable_tpu_acceleration,
    enable_tpu_acceleration,
)

EVERYTHING = {"return_all_hashes": True, "return_all_edges": True, "max_layer_size_to_store": None}
SCRAMBLE = [3, 9, 0, 2, 7, 4, 5, 8, 6, 1]


def both(definition, **options):
    options |= {"random_seed": 5, "device": "cpu"}
    return AcceleratedCayleyGraph(definition, **options), CayleyGraph(definition, **options)


def assert_same_result(ours, theirs):
    assert type(ours) is type(theirs)
    assert (ours.bfs_completed, ours.layer_sizes) == (theirs.bfs_completed, theirs.layer_sizes)
    for name in ("layers", "layers_hashes", "edges_list_hashes"):
        torch.testing.assert_close(getattr(ours, name), getattr(theirs, name), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("definition", "width"),
    [
        (Groups.lrx(6), "auto"),
        (Groups.lx(5), None),
        (Groups.lrx(6).with_central_state("010213"), 40),
        (Groups.lrx(16), "auto"),  # It uses the sign bit.
        (Groups.lrx(22), "auto"),  # A label straddles two words.
        (MatrixGroups.heisenberg(modulo=3), "auto"),
        (MatrixGroups.heisenberg(), "auto"),
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        {"max_diameter": 6, **EVERYTHING},
        {"max_diameter": 9, "max_layer_size_to_store": 5},
        {"max_layer_size_to_explore": 20.0, "max_layer_size_to_store": 0, "return_all_edges": True},
    ],
)
def test_bfs_gives_the_very_tensors_of_cayleypy(definition, width, options):
    ours, theirs = both(definition, bit_encoding_width=width)
    assert_same_result(ours.bfs(**options), theirs.bfs(**options))


def test_layers_of_many_chunks_and_several_starts():
    ours, theirs = both(Groups.all_transpositions(8))
    starts = torch.tensor([[*range(8)], [1, 0, *range(2, 8)], [*range(8)]])
    options = {
        "start_states": starts,
        "return_all_hashes": True,
        "max_layer_size_to_store": math.inf,
    }
    assert_same_result(ours.bfs(**options), theirs.bfs(**options))


def test_a_stop_condition_sees_what_cayleypy_shows_it():
    def calls(graph, **options):
        seen = []

        def stop(states, hashes):
            seen.append((states.tolist(), hashes.tolist()))
            return torch.tensor(len(seen) == 4)

        return graph.bfs(stop_condition=stop, **options).layer_sizes, seen

    ours, theirs = both(Groups.lrx(20))
    for options in ({}, {"max_layer_size_to_explore": 12}):
        assert calls(ours, **options) == calls(theirs, **options)


def test_counts_are_exact_where_cayleypy_is_wrong(caplog):
    graph = AcceleratedCayleyGraph(Groups.pancake(64))
    assert graph.bfs(max_diameter=2).layer_sizes == [1, 63, 3906]
    assert not caplog.records
    result = graph.bfs(max_diameter=2, return_all_hashes=True)
    assert list(map(len, result.layers_hashes)) == [1, 63, 3906]
    assert "bit_encoding_width=None" in caplog.text
    start = np.arange(12, dtype=np.int8)
    narrow = AcceleratedCayleyGraph(Groups.lrx(12)).bfs(start_states=start, max_diameter=3)
    assert narrow.layer_sizes == [1, 3, 6, 12]


def test_integer_matrices_stop_with_a_warning_and_do_not_wrap(caplog):
    doubling = CayleyGraphDef.for_matrix_group(generators=[MatrixGenerator.create([[2]])])
    graph = AcceleratedCayleyGraph(doubling)
    result = graph.bfs()
    assert (result.bfs_completed, result.layer_sizes) == (False, [1] * 63)
    assert not graph.beam_search(start_state=[3]).path_found
    assert caplog.text.count("64 bits") == 2


def test_paths_meetings_and_exports_keep_working(tmp_path):
    graph = AcceleratedCayleyGraph(Groups.lrx(10))
    assert isinstance(graph.with_inverted_generators, AcceleratedCayleyGraph)
    ball = graph.bfs(max_diameter=14, return_all_hashes=True)
    path = MeetInTheMiddle.find_path_from(graph, SCRAMBLE, ball)
    graph.validate_path(SCRAMBLE, path)
    assert len(path) == len(cp.shortest_path(cp.families.lrx(10), SCRAMBLE))
    ball.save(tmp_path / "ball.h5")
    assert cayleypy.BfsResult.load(tmp_path / "ball.h5").layer_sizes == ball.layer_sizes
    pytest.importorskip("networkx")
    assert AcceleratedCayleyGraph(Groups.pancake(4)).to_networkx_graph().number_of_edges() == 36


class Scores(torch.nn.Module):
    """Integer weights, so that no score depends on rounding."""

    def __init__(self, outputs):
        super().__init__()
        self.n_outputs = outputs
        weights = torch.randint(0, 3, (10, outputs), generator=torch.Generator().manual_seed(0))
        self.weights = torch.nn.Parameter(weights.float())

    def forward(self, states):
        return ((states != torch.arange(10)).float() @ (1 + self.weights)).squeeze(1)


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        (None, {"return_path": True}),
        (None, {"beam_mode": "advanced"}),
        (1, {"return_path": True, "ball": 4}),
        (1, {"beam_mode": "advanced", "max_steps": 12}),
        (3, {"use_child_scores": True, "return_path": True}),
    ],
)
@pytest.mark.parametrize("width", [9, 300])
def test_beam_search_gives_the_beams_of_cayleypy(outputs, options, width):
    def search(graph, ball=None, **options):
        if outputs:
            options["predictor"] = Predictor(graph, Scores(outputs))
        if ball:
            options["bfs_result_for_mitm"] = graph.bfs(max_diameter=ball, return_all_hashes=True)
        start = graph.apply_path(range(10), [0, 2, 0, 0, 2, 0, 2, 1, 2, 0, 0, 0, 2, 1])[0]
        return graph.beam_search(start_state=start, beam_width=width, **{"max_steps": 25} | options)

    ours, theirs = (search(graph, **options) for graph in both(Groups.lrx(10)))
    assert ours == theirs
    assert ours.debug_scores or ours.path_found


@pytest.mark.parametrize("mode", ["simple", "advanced"])
def test_both_modes_honour_the_destination_the_path_and_the_history(mode):
    graph = AcceleratedCayleyGraph(Groups.pancake(10))
    options = {"start_state": range(10), "destination_state": SCRAMBLE, "beam_mode": mode}
    result = graph.beam_search(**options, return_path=True, history_depth=2)
    assert graph.apply_path(range(10), result.path)[0].tolist() == SCRAMBLE
    cycle = AcceleratedCayleyGraph(CayleyGraphDef.create([[1, 2, 0]]))
    lost = cycle.beam_search(start_state=[1, 0, 2], beam_mode=mode, history_depth=1)
    assert (lost.path_found, lost.path_length) == (False, 3 if mode == "advanced" else 0)


def test_a_colliding_hash_cannot_fake_a_meeting():
    graph = AcceleratedCayleyGraph(Groups.lrx(6), bit_encoding_width=None)
    graph.hasher.make_hashes = lambda states: states[:, 0].clone()
    ball, start = graph.bfs(max_diameter=2, return_all_hashes=True), [0, 3, 1, 5, 4, 2]
    result = graph.beam_search(start_state=start, bfs_result_for_mitm=ball, return_path=True)
    graph.validate_path(start, result.path)


@pytest.fixture
def searches(monkeypatch):
    """The engine of each bfs that was ours."""
    engines = []

    def spy(graph, **options):
        engines.append(options["engine"])
        return cp.bfs(graph, **options)

    monkeypatch.setattr(cp.interop.bfs, "bfs", spy)
    yield engines
    disable_tpu_acceleration()


def test_enabling_is_repeatable_and_can_be_undone(searches):
    graph, original = CayleyGraph(Groups.lrx(4)), CayleyGraph.bfs
    with contextlib.suppress(KeyError), enable_tpu_acceleration():
        with enable_tpu_acceleration(engine="cpu"):
            graph.bfs()
        graph.bfs()
        raise KeyError
    graph.bfs()
    assert searches == ["cpu", "auto"]
    enable_tpu_acceleration()
    enable_tpu_acceleration()
    graph.bfs()
    disable_tpu_acceleration()
    graph.bfs()
    assert searches == ["cpu", "auto", "auto"]
    assert CayleyGraph.bfs is original


def test_an_accelerated_graph_keeps_its_engine_in_copies(searches):
    AcceleratedCayleyGraph(Groups.lx(4), engine="cpu").with_inverted_generators.bfs()
    assert searches == ["cpu"]


class FirstMoveOnly(AcceleratedCayleyGraph):
    def apply_generator_batched(self, _, source, target):
        super().apply_generator_batched(0, source, target)


MIXED_MODULI = CayleyGraphDef.for_matrix_group(
    generators=[MatrixGenerator.create([[2]], 3), MatrixGenerator.create([[2]], 5)]
)


@pytest.mark.parametrize(
    ("kind", "definition", "sizes", "reason"),
    [
        (FirstMoveOnly, Groups.lrx(4), [1, 1, 1, 1], "overrides apply_generator_batched"),
        (AcceleratedCayleyGraph, MIXED_MODULI, [1, 1, 1, 1], "share one modulus"),
    ],
)
def test_cayleypy_runs_what_we_cannot(kind, definition, sizes, reason, searches, caplog):
    assert kind(definition).bfs(max_diameter=3).layer_sizes == sizes
    ((_, level, message),) = caplog.record_tuples
    assert (level, searches) == (logging.WARNING, [])
    assert reason in message
    with pytest.raises(cp.InputError, match=reason):
        kind(definition, engine="cpu").bfs()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("bfs", {"start_states": [0, 1, 2, 3] * 2}, "length 8"),
        ("bfs", {"start_states": torch.zeros(4)}, "only integers"),
        ("bfs", {"start_states": [0, 1, 2, 4]}, "bit_encoding_width=None"),
        ("bfs", {"max_diameter": -1}, "max_diameter"),
        ("bfs", {"max_layer_size_to_store": math.nan}, "max_layer_size_to_store"),
        ("bfs", {"stop_condition": 3}, "stop_condition"),
        ("beam_search", {"beam_width": 0}, "beam_width"),
        ("beam_search", {"predictor": "hamming"}, "must be a cayleypy.Predictor"),
        ("beam_search", {"predictor": lambda x: x, "beam_width": 1}, "one score for each"),
        ("beam_search", {"destination_state": [[0, 1, 2, 3]] * 2}, "one state"),
        ("beam_search", {"bfs_result_for_mitm": 3}, "what this graph's bfs returns"),
    ],
)
def test_bad_input(method, options, message):
    start = {"start_state": [2, 0, 3, 1]} if method == "beam_search" else {}
    with pytest.raises(cp.InputError, match=message):
        getattr(AcceleratedCayleyGraph(Groups.lrx(4)), method)(**start, **options)


def test_a_ball_needs_hashes_and_the_right_centre():
    graph, start = AcceleratedCayleyGraph(Groups.lrx(4)), [2, 0, 3, 1]
    for ball, message in [
        (graph.bfs(), "return_all_hashes"),
        (graph.bfs(start_states=start, return_all_hashes=True), "start from the destination"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            graph.beam_search(start_state=start, bfs_result_for_mitm=ball)


def test_an_unknown_option_is_left_to_cayleypy_to_refuse(caplog):
    with pytest.raises(TypeError, match="depth"):
        AcceleratedCayleyGraph(Groups.lrx(4)).bfs(depth=3)
    assert "'depth' is unknown" in caplog.text


def test_compare_reports_agreement_and_its_absence(searches):
    enable_tpu_acceleration(engine="cpu")
    same = compare(CayleyGraph(Groups.coxeter(20), batch_size=50), max_diameter=3)
    assert same.agree
    assert searches == ["auto", "auto"]
    assert same.speedup == same.their_seconds / same.our_seconds
    assert compare(Groups.lrx(5), **EVERYTHING).agree
    wrong = compare(Groups.pancake(64), max_diameter=1)
    assert not wrong.agree
    assert "layer 1 has 63 states, but CayleyPy counts 62" in str(wrong)


def test_compare_notices_different_states_of_equal_number():
    graph = CayleyGraph(Groups.lrx(5))
    honest = graph.string_encoder.decode
    graph.string_encoder.decode = lambda encoded: honest(encoded).flip(1)
    assert compare(graph).differences == ("the stored states are not the same",)


def test_the_core_takes_graphs_of_cayleypy():
    definition = Groups.pancake(5)
    expected = cp.bfs(cp.families.pancake(5)).layer_sizes
    for graph in (definition, CayleyGraph(definition)):
        assert cp.bfs(graph).layer_sizes == expected
        assert cp.shortest_path(graph, torch.tensor([1, 0, 2, 3, 4])) == [0]
        assert cp.beam_search(graph, [1, 0, 2, 3, 4]).path == [0]
    results = cp.bfs_many([definition, MatrixGroups.heisenberg(modulo=3)])
    assert [result.num_states for result in results] == [120, 27]
