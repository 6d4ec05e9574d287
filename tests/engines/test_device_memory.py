"""Planning from what is free, making do with less, and the step that fills a device."""

import gc
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.engines import full_step, placement
from cayley_pallas.engines.cpu.engine import CpuEngine
from cayley_pallas.engines.interface import KeySet, key_set
from cayley_pallas.engines.pallas import engine as pallas
from cayley_pallas.engines.pallas.ladder import ARRAYS_AT_PEAK
from cayley_pallas.engines.pallas.one_chip import KernelCalls
from cayley_pallas.engines.xla.one_device import XlaEngine
from cayley_pallas.keysets import on_device as device_keys
from tests.engines.test_bounded import HBM
from tests.search import faults

V5E_BYTES = 16_909_332_480


def chip(in_use=0):
    statistics = {"bytes_limit": V5E_BYTES, "bytes_in_use": int(in_use * V5E_BYTES)}
    return SimpleNamespace(platform="tpu", device_kind="TPU v5e", memory_stats=lambda: statistics)


def top_tiles(monkeypatch, in_use):
    monkeypatch.setattr(pallas, "default_device", lambda: chip(in_use))
    return pallas.device_ladder(2)[-1].tiles


@pytest.mark.parametrize("in_use", [0, 0.01, 0.14, 0.5, 0.8, 0.93, 0.99])
def test_the_plan_fits_what_is_free_and_uses_most_of_it(monkeypatch, in_use):
    planned = ARRAYS_AT_PEAK * top_tiles(monkeypatch, in_use) * 2**20
    assert 0.6 < planned / ((1 - in_use) * V5E_BYTES) < 1


def test_a_little_more_in_use_needs_no_new_compilation(monkeypatch):
    assert top_tiles(monkeypatch, 0) == top_tiles(monkeypatch, 0.01)
    assert top_tiles(monkeypatch, 0.28) == top_tiles(monkeypatch, 0.3)


def test_after_running_out_of_memory_the_capacity_is_lower(monkeypatch):
    """The real engine and plan, on a v5e that in truth has room for a third of what it says."""
    tried = []

    class Calls(KernelCalls):
        def __init__(self, action):
            self.cpu = CpuEngine(action)

        def piece(self, frontier, visited, tiles, rung):
            tried.append(rung.tiles)
            if frontier.count > 100 and ARRAYS_AT_PEAK * rung.tiles * 2**20 > V5E_BYTES / 3:
                raise type(HBM)(*HBM.args)
            return self.cpu.step(frontier, [visited])

        def subtract(self, keys, visited, rung):
            planes = keys.to_numpy()
            return key_set(planes[:, cp.graphs.keys.find(visited.to_numpy(), planes) < 0])

    real_ladder = pallas.chip_ladder
    monkeypatch.setattr(pallas, "chip_ladder", lambda *sizes: real_ladder(*sizes)[-1:])
    monkeypatch.setattr(pallas, "KernelCalls", Calls)
    monkeypatch.setattr(pallas, "default_device", chip)
    monkeypatch.setattr(placement, "device_memory", lambda _: device_keys.memory_bytes(chip()))
    result = cp.bfs(cp.families.pancake(7), engine="pallas")
    assert result.num_states == 5040
    assert list(dict.fromkeys(tried)) == [2284, 1142, 571]
    assert {step["pieces"] for step in result.metrics["layers"]} == {1}


@pytest.mark.parametrize("how", ["listed", "abandoned", "kept by a condition"])
def test_layers_that_outlive_their_use_leave_the_device(how):
    graph, layers = cp.families.lrx(4), []
    if how == "listed":
        layers = list(cp.bfs_layers(graph, engine="xla"))
    elif how == "abandoned":
        for layer in cp.bfs_layers(graph, engine="xla"):
            layers.append(layer)
            if layer.depth == 4:
                break
    else:
        cp.bfs(graph, engine="xla", stop_condition=layers.append)
    gc.collect()
    assert len(layers) > 4 and not any(isinstance(x._keys.planes, jax.Array) for x in layers)
    expected = cp.bfs(graph, engine="cpu").layers
    for layer in layers:
        np.testing.assert_array_equal(layer.states, expected[layer.depth])


@pytest.fixture
def small_device(monkeypatch):
    monkeypatch.setattr(full_step, "device_memory", lambda _: 10**7)
    return tuple(jax.devices()[:1])


@pytest.mark.parametrize(("engine", "states"), [("xla", 2**15), ("pallas", 64 * 1024)])
def test_the_full_step_fills_the_largest_piece(small_device, engine, states):
    assert full_step.check_full_step(engine, small_device) == states


@pytest.mark.parametrize(
    ("fault", "finding"),
    [(faults.lost_tile, "made 32,512 states, and not 32,768"), (faults.short_plane, "lost")],
)
def test_the_full_step_finds_a_fault(monkeypatch, small_device, fault, finding):
    real = XlaEngine.step

    def step(*arguments):
        planes = fault(real(*arguments).to_numpy().copy(), 256)
        return KeySet(planes, planes.shape[1])

    monkeypatch.setattr(XlaEngine, "step", step)
    with pytest.raises(cp.SelfCheckError, match=f"xla engine at its top capacity {finding}"):
        full_step.check_full_step("xla", small_device)


@pytest.mark.parametrize("chips", [1, 8, 256])
def test_on_real_chips_the_full_step_nearly_fills_each(monkeypatch, chips):
    monkeypatch.setattr(full_step, "local", lambda _: [chip()])
    states, moves = full_step._sizes("pallas", (None,) * chips, V5E_BYTES)
    assert 0.95 < states * moves / (chips * top_tiles(monkeypatch, 0) * 2**17) < 1
    assert states < 2**32 and moves <= 512
