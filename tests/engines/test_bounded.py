"""Retrying and falling back, with the errors that JAX raises put into stand-in device engines."""

import logging
import weakref
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.engines import bounded
from cayley_pallas.engines import by_cost as auto
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.interface import key_set
from cayley_pallas.engines.pallas import engine as pallas
from cayley_pallas.engines.xla import one_device as xla
from cayley_pallas.keysets.on_device import Placer
from cayley_pallas.keysets.spiller import Spiller
from tests.search.faults import lost_tile
from tests.search.test_memory_limit import assert_same

GRAPH = cp.families.pancake(7)
NO_KEYS = np.zeros((2, 0), np.uint32)
HBM = jax.errors.JaxRuntimeError(
    "RESOURCE_EXHAUSTED: Error allocating device buffer: Attempting to allocate 4.00G. "
    "That was not possible. There are 1.20G free.; (0x0x0_HBM0)"
)
GPU = ValueError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.")
VMEM = jax.errors.JaxRuntimeError(
    "RESOURCE_EXHAUSTED: Ran out of memory in memory space vmem while allocating on stack"
)
MOSAIC = jax.errors.JaxRuntimeError(
    "INTERNAL: Mosaic failed to compile TPU kernel: Not implemented"
)
LOWERING = NotImplementedError("Unimplemented primitive in Pallas TPU lowering: sort")


@pytest.fixture
def device(monkeypatch, tmp_path):
    """Under "auto", every step goes to a "TPU". `errors[name]` is raised above `most` states."""
    device = SimpleNamespace(errors={}, most=100, unbuildable=None, wrong=())

    def stand_in(name):
        class Engine(CpuEngine):
            def __init__(self, action, *_, **__):
                if name == device.unbuildable:
                    raise LOWERING
                super().__init__(action)

            def step(self, frontier, seen):
                if name in device.errors and frontier.count > device.most:
                    raise type(device.errors[name])(*device.errors[name].args)
                new = super().step(frontier, seen)
                if name in device.wrong and frontier.count == 1357:
                    return key_set(lost_tile(new.to_numpy(), 256))
                return new

            def union(self, first, second):
                if name in device.errors and first.count > device.most:
                    raise type(device.errors[name])(*device.errors[name].args)
                return super().union(first, second)

        return lambda action, *_, **__: SimpleNamespace(
            step=(engine := Engine(action)).step, union=engine.union
        )

    monkeypatch.setattr(pallas, "PallasEngine", stand_in("pallas"))
    monkeypatch.setattr(xla, "XlaEngine", stand_in("xla"))
    monkeypatch.setattr(auto, "likely_accelerator", lambda: "tpu")
    monkeypatch.setattr(auto, "timings_file", lambda: tmp_path / "timings")
    monkeypatch.setattr(auto, "_started_platforms", {"tpu": "tpu"})
    monkeypatch.setattr(auto, "_compiled_shapes", set())
    monkeypatch.setattr(
        auto.CostModel, "run_seconds", lambda _, runner, *__: 1000.0 * (runner == "cpu")
    )
    cp.bfs(cp.families.lx(7), engine="cpu", memory_limit="100kB")  # so that no compiling is logged
    return device


def engines_of(result):
    return [step["engine"] for step in result.metrics["layers"]]


def test_a_real_allocation_failure_is_recognised():
    with pytest.raises(Exception) as caught:
        jax.numpy.zeros((2**25, 2**25), "uint8").block_until_ready()
    assert bounded.is_out_of_memory(caught.value)


@pytest.mark.parametrize("error", [HBM, GPU, MemoryError()], ids=["TPU", "GPU", "host"])
@pytest.mark.parametrize("engine", ["auto", "pallas"])
@pytest.mark.parametrize("graph", [GRAPH, cp.families.lx(7)], ids=str)
def test_a_device_out_of_memory_retries_in_smaller_pieces(device, error, engine, graph):
    device.errors = {"pallas": error}
    result = cp.bfs(graph, engine=engine, max_layer_size_to_store=None)
    assert_same(result, cp.bfs(graph, engine="cpu", max_layer_size_to_store=None))
    assert set(engines_of(result)) == {"pallas"}
    for size, step in zip(result.layer_sizes, result.metrics["layers"], strict=True):
        assert step["pieces"] >= size / device.most
    assert result.metrics["layers"][0]["pieces"] == 1
    assert result.metrics["fallbacks"] == []


@pytest.mark.parametrize(
    ("errors", "last"),
    [
        ({"pallas": MOSAIC}, "xla"),
        ({"pallas": LOWERING}, "xla"),
        ({"pallas": VMEM}, "xla"),
        ({"pallas": MOSAIC, "xla": jax.errors.JaxRuntimeError("INTERNAL: Core halted")}, "cpu"),
    ],
)
def test_auto_falls_back_from_the_last_finished_layer(device, errors, last, caplog):
    device.errors = errors
    caplog.clear()
    result = cp.bfs(GRAPH)
    (warning,) = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert_same(result, cp.bfs(GRAPH, engine="cpu"))
    assert engines_of(result) == ["pallas"] * 3 + [last] * 6
    assert [each["from"] for each in result.metrics["fallbacks"]] == list(errors)
    assert result.metrics["fallbacks"][-1]["to"] == last
    assert all(str(error)[:30] in warning.getMessage() for error in errors.values())


def test_auto_falls_back_past_an_engine_that_cannot_be_built(device):
    device.unbuildable = "pallas"
    assert set(engines_of(cp.bfs(GRAPH))) == {"xla"}
    device.unbuildable, device.errors = "xla", {"pallas": MOSAIC}
    assert engines_of(cp.bfs(GRAPH))[-1] == "cpu"


def test_a_device_with_no_memory_at_all(device):
    device.errors, device.most = {"pallas": HBM, "xla": HBM}, 0
    assert set(engines_of(cp.bfs(GRAPH))) == {"cpu"}
    with pytest.raises(cp.OutOfMemoryError, match=r"even one state.*Attempting to allocate"):
        cp.bfs(GRAPH, engine="xla")


@pytest.mark.parametrize("engine", ["pallas", "xla"])
def test_a_named_engine_raises_and_keeps_its_layers(device, engine):
    device.errors = {engine: MOSAIC}
    with pytest.raises(jax.errors.JaxRuntimeError, match="Mosaic") as caught:
        cp.bfs(GRAPH, engine=engine)
    assert caught.value.result.layer_sizes == [1, 6, 30, 149]
    assert caught.value.result.stop_reason == "failed"


@pytest.mark.parametrize("wrong", [("pallas",), ("pallas", "xla")])
def test_auto_falls_back_from_a_wrong_layer(device, wrong, tmp_path, caplog):
    device.wrong = wrong
    result = cp.bfs(GRAPH, checkpoint=tmp_path / "kept", max_layer_size_to_store=None)
    assert_same(result, cp.bfs(GRAPH, engine="cpu", max_layer_size_to_store=None))
    assert engines_of(result) == ["pallas"] * 5 + ["xla" if len(wrong) == 1 else "cpu"] * 4
    assert [each["from"] for each in result.metrics["fallbacks"]] == list(wrong)
    assert "SelfCheckError: the self-check failed on layer 6, from the pallas" in caplog.text
    assert_same(result, cp.bfs(GRAPH, checkpoint=tmp_path / "kept", max_layer_size_to_store=None))


def test_a_device_is_blamed_even_if_the_cpu_took_the_last_piece(device, monkeypatch):
    def by_size(self, costs, platform, size, *_):
        if not 300 < size.candidates // 6 <= 500:
            return auto.Choice("cpu", "", self.cpu)
        return auto.Choice("pallas", "", SimpleNamespace(step=lambda *_: key_set(NO_KEYS)))

    monkeypatch.setattr(auto.AutoEngine, "_choose", by_size)
    monkeypatch.setattr(CpuEngine, "most_states", lambda _: 400)
    monkeypatch.setattr(Spiller, "bring_in", lambda _, sets: sets[0].count != 1357)
    result = cp.bfs(GRAPH)
    assert result.num_states == 5040
    assert [each["from"] for each in result.metrics["fallbacks"]] == ["pallas"]


def test_a_shortest_path_falls_back_too(device):
    device.errors, device.most = {"pallas": MOSAIC, "xla": MOSAIC}, 5
    start = [0, 2, 4, 6, 1, 3, 5]
    assert cp.shortest_path(GRAPH, start) == cp.shortest_path(GRAPH, start, engine="cpu")


def test_a_set_that_moves_frees_its_copy_on_the_device():
    keys, placer = key_set(np.arange(8, dtype=np.uint32).reshape(2, 4)), Placer()
    copy = weakref.ref(placer.place(keys, (2, 64)))
    assert copy() is not None
    Spiller(2, 10**6).in_blocks(keys)
    assert copy() is None


def test_an_overflow_is_no_failure_of_the_device(device):
    result = cp.bfs(cp.Graph.from_matrices([[[2**20]]]))
    assert (result.stop_reason, result.metrics["fallbacks"]) == ("overflow", [])
