"""`engine="auto"`, on a pretend accelerator: the cpu engine behind a clock that tests set."""

import json
import logging
from types import SimpleNamespace

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.engines import by_cost as auto
from cayley_pallas.engines import costs
from cayley_pallas.engines import create as registry
from cayley_pallas.engines.cpu import engine as cpu_engine
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.runtime import compile_log, hardware, jax_runtime
from cayley_pallas.runtime.cache import timings_file
from cayley_pallas.search import many

GRAPH = cp.families.pancake(8)
SIZES = [1, 7, 42, 251, 1191, 4281, 10561, 15011, 8520, 455]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A TPU that compiles in 20 s, beside a CPU so slow that pancake(8) takes a minute."""
    machine = SimpleNamespace(
        now=0.0, cpu_rate=2e-4, device_rate=1e-8, compile=20.0, platform="tpu", refuses=()
    )
    machine.started, machine.compiled = [], set()

    class Pretend(CpuEngine):
        def __init__(self, action, name="cpu", **options):
            if name in machine.refuses:
                raise cp.InputError("too wide")
            super().__init__(action, **options)
            self.name = name

        def step(self, frontier, seen):
            new = super().step(frontier, seen)
            size = costs.StepSize(2, frontier.count * 7, sum(keys.count for keys in seen))
            rate = machine.cpu_rate if self.name == "cpu" else machine.device_rate
            machine.now += rate * size.work
            if self.name != "cpu" and self.name not in machine.compiled:
                machine.compiled.add(self.name)
                machine.now += machine.compile
                compile_log.record(seconds=machine.compile, cache_misses=1)
            return new

    def default_platform():
        machine.started.append(True)
        if isinstance(machine.platform, Exception):
            raise machine.platform
        return machine.platform

    def new_process():
        machine.compiled.clear()
        for name, empty in (("_started_platforms", {}), ("_compiled_shapes", set())):
            monkeypatch.setattr(auto, name, empty)
        monkeypatch.setattr(auto, "_seconds_forgone", {})

    cp.bfs(GRAPH, max_diameter=1)  # Load the real code, from the real cache.
    monkeypatch.setenv("CAYLEY_PALLAS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(auto, "likely_accelerator", lambda: "tpu")
    monkeypatch.setattr(cpu_engine, "CpuEngine", Pretend)
    monkeypatch.setattr(auto, "time", SimpleNamespace(perf_counter=lambda: machine.now))
    monkeypatch.setattr(costs, "_MIN_TIMED_WORK", 100)
    monkeypatch.setattr(jax_runtime, "default_platform", default_platform)
    monkeypatch.setattr(registry, "create_engine", lambda name, action, **_: Pretend(action, name))
    machine.new_process = new_process
    new_process()
    return machine


def search():
    result = cp.bfs(GRAPH)
    assert result.layer_sizes == SIZES
    return [step["engine"] for step in result.metrics["layers"]], result.metrics["layers"]


def test_small_layers_stay_on_the_cpu_and_start_no_backend(machine):
    machine.cpu_rate = 1e-8
    engines, steps = search()
    assert set(engines) == {"cpu"}
    assert "on the CPU and" in steps[0]["reason"]
    assert not machine.started


def test_it_moves_to_the_accelerator_once_a_layer_pays(machine):
    engines, steps = search()
    assert engines == ["cpu"] * 5 + ["pallas"] * 5
    assert "does not yet pay for 25 s of compiling" in steps[4]["reason"]
    assert "pays for 25 s of compiling" in steps[5]["reason"]
    assert "compiling" not in steps[6]["reason"]


def test_what_is_compiled_or_cached_is_used_sooner(machine):
    first = search()[0].index("pallas")
    same_process = search()[0].index("pallas")
    machine.new_process()
    next_process = search()[0].index("pallas")
    assert same_process < next_process < first


def test_many_searches_add_up_to_a_compilation(machine):
    machine.cpu_rate = 2e-5
    used = ["pallas" in search()[0] for _ in range(5)]
    assert not used[0] and used[-1]


def test_an_accelerator_that_proves_slow_is_left(machine):
    machine.device_rate = 1e-2
    engines, _ = search()
    assert engines.count("pallas") == 1
    assert engines[-1] == "cpu"
    machine.new_process()
    assert "pallas" not in search()[0]


def test_one_slow_timing_is_not_held_against_it_for_ever(machine):
    machine.device_rate = 4e-4
    search()
    machine.device_rate = 1e-8
    used = ["pallas" in search()[0] for _ in range(8)]
    assert not used[0] and used[-1]


def test_a_graph_that_pallas_refuses_goes_to_xla(machine):
    machine.refuses = ("pallas",)
    assert set(search()[0]) == {"cpu", "xla"}


@pytest.mark.parametrize("platform", ["cpu", RuntimeError("the TPU is already in use")])
def test_an_accelerator_that_jax_cannot_use_is_reported_once(machine, platform, caplog):
    machine.platform = platform
    for _ in range(2):
        engines, steps = search()
        assert set(engines) == {"cpu"}
        assert "JAX cannot use the TPU" in steps[-1]["reason"]
        assert str(platform) in steps[-1]["reason"]
    assert len([r for r in caplog.records if r.levelno == logging.WARNING]) == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"version": 1, "seconds": 3}',
        '{"version": 2, "seconds": {"compile pallas/tpu": 1.0}}',
        '{"version": 1, "seconds": {"compile pallas/tpu": NaN}}',
        '{"version": 1, "seconds": {"compile pallas/tpu": "1"}}',
    ],
)
def test_unusable_timings_count_as_none(machine, text):
    timings_file().parent.mkdir()
    timings_file().write_text(text)
    assert "25 s of compiling" in search()[1][5]["reason"]
    assert json.loads(timings_file().read_text())["seconds"]["compile pallas/tpu"] >= 20


def test_timings_that_cannot_be_written_are_still_used(machine, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAYLEY_PALLAS_CACHE_DIR", str(tmp_path / "file"))
    assert "pallas" in search()[0]


def test_a_search_changes_between_real_engines(machine, monkeypatch):
    from cayley_pallas.engines.xla.one_device import XlaEngine

    def alternate(self, costs, platform, size, *_):
        self._device = self._device or XlaEngine(self._action)
        on_device = size.candidates % 4 == 0
        return auto.Choice(*(("xla", "", self._device) if on_device else ("cpu", "", self.cpu)))

    monkeypatch.setattr(auto.AutoEngine, "_choose", alternate)
    graph = cp.families.lx(4)
    mixed, plain = cp.bfs(graph), cp.bfs(graph, engine="cpu")
    assert {step["engine"] for step in mixed.metrics["layers"]} == {"cpu", "xla"}
    np.testing.assert_equal(dict(mixed.layers), dict(plain.layers))


@pytest.mark.parametrize("free", [False, True])
def test_a_sweep_goes_to_the_accelerator_only_if_that_pays(machine, monkeypatch, free):
    monkeypatch.setattr(many, "likely_accelerator", lambda: "tpu")
    if free:
        monkeypatch.setitem(costs._GUESSES, "xla/tpu", costs._Guess(0.0, 0.0))
        monkeypatch.setitem(costs.BACKEND_START_SECONDS, "tpu", 0.0)
    results = cp.bfs_many([cp.families.lrx(4)] * 18)
    assert all(result.layer_sizes == [1, 3, 5, 6, 5, 3, 1] for result in results)
    engines = [result.metrics["layers"][0]["engine"] for result in results]
    assert engines == ["cpu"] * 16 + ["xla" if free else "cpu"] * 2
    assert bool(machine.started) == free


def test_a_batch_that_fails_goes_to_the_cpu_unless_xla_was_named(machine, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("INTERNAL: Core halted")

    monkeypatch.setattr(many, "likely_accelerator", lambda: "tpu")
    monkeypatch.setattr(auto, "batch_pays", lambda *_: True)
    monkeypatch.setattr("cayley_pallas.engines.batch.step_many", fail)
    graphs = [cp.families.lrx(4)] * 18
    assert [result.diameter for result in cp.bfs_many(graphs)] == [6] * 18
    assert "Searching 2 graphs apart" in caplog.text
    with pytest.raises(RuntimeError, match="Core halted"):
        cp.bfs_many(graphs, engine="xla")


@pytest.mark.parametrize(
    ("pci_id", "gpu_file", "drivers", "platforms", "expected"),
    [
        ("0x006f", False, ["libtpu"], None, "tpu"),
        ("0x006f", False, ["libtpu"], "tpu,cpu", "tpu"),
        ("0x006f", False, ["libtpu"], "cpu,tpu", None),
        ("0x006f", False, [], None, None),
        ("0x0042", False, ["libtpu", "jax_plugins"], None, None),  # a network card
        ("0x0042", False, ["libtpu"], "tpu", None),
        ("0x0042", True, ["libtpu"], None, None),
        ("0x0042", True, ["jax_plugins"], "", "gpu"),
        ("0x006f", True, ["libtpu", "jax_plugins"], "cuda", "gpu"),
    ],
)
def test_finding_an_accelerator(
    pci_id, gpu_file, drivers, platforms, expected, monkeypatch, tmp_path
):
    card = tmp_path / "pci" / "0000:00:04.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x1ae0\n")
    (card / "device").write_text(f"{pci_id}\n")
    jax = SimpleNamespace(config=SimpleNamespace(jax_platforms=platforms))
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(modules={"jax": jax}))
    monkeypatch.setattr(hardware, "_PCI_DEVICES", card.parent)
    monkeypatch.setattr(hardware, "_GPU_FILES", [card if gpu_file else card / "absent"])
    monkeypatch.setattr(hardware, "find_spec", drivers.__contains__)
    monkeypatch.setattr(hardware, "_attached", hardware._attached.__wrapped__)
    monkeypatch.delenv("TPU_LIBRARY_PATH", raising=False)
    assert hardware.likely_accelerator() == expected
