"""The devices API and `cayley-pallas doctor`. Several devices are in engines/test_sharded.py."""

import json
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from cayley_pallas.engines.devices import select_devices


@dataclass(frozen=True)
class Chip:
    platform: str
    device_kind: str
    process_index: int
    in_use: int = 0
    client = SimpleNamespace(process_index=lambda: 0)

    def memory_stats(self):
        return {"bytes_limit": 1000, "bytes_in_use": self.in_use}


def attach(monkeypatch, **platforms):
    """Makes JAX report these accelerators, and no others."""
    platforms["cpu"] = jax.devices("cpu")[:1]

    def devices(platform):
        if platform not in platforms:
            raise RuntimeError(f"Unknown backend {platform}")
        return platforms[platform]

    monkeypatch.setattr(jax, "devices", devices)


def test_the_report_puts_the_best_devices_first(monkeypatch):
    chips = [Chip("tpu", "TPU v6 lite", host, used) for host, used in ((0, 1), (0, 30), (1, 99))]
    attach(monkeypatch, gpu=[Chip("gpu", "H100", 0)], tpu=chips)
    tpu, gpu, cpu = cp.devices.report().platforms
    assert tpu == cp.devices.DeviceGroup("tpu", "TPU v6 lite", 3, 2, 970, "pallas")
    assert [(p.name, p.engine) for p in (gpu, cpu)] == [("gpu", "xla"), ("cpu", "cpu")]
    assert select_devices("all") == tuple(chips)


def test_an_old_tpu_gets_the_xla_engine(monkeypatch):
    attach(monkeypatch, tpu=[Chip("tpu", "TPU v3", 0)])
    assert cp.devices.report().platforms[0].engine == "xla"


def test_a_missing_platform_is_an_error_and_no_fallback(monkeypatch):
    attach(monkeypatch)
    assert set(cp.devices.report().missing) == {"tpu", "gpu"}
    with pytest.raises(cp.DeviceNotFoundError, match="JAX found no TPU"):
        cp.bfs(cp.families.lrx(4), devices="tpu")


@pytest.mark.parametrize(
    ("devices", "message"),
    [("TPU", "must be"), (2, "must be"), ([0, 1], "must be"), ([], "empty"), (None, "twice")],
)
def test_bad_devices_are_refused(devices, message):
    with pytest.raises(cp.InputError, match=message):
        cp.bfs(cp.families.lrx(4), devices=jax.devices()[:1] * 2 if devices is None else devices)


def test_place_keeps_values_or_refuses():
    with jax.enable_x64(False):
        assert cp.devices.place([[1, -2]], "cpu").tolist() == [[1, -2]]
        for array, message in (
            ([1 << 40], "would cut"),
            (["a"], "only numbers"),
            ([[1], []], "cannot"),
        ):
            with pytest.raises(cp.InputError, match=message):
                cp.devices.place(array)
    with jax.enable_x64(True):
        assert cp.devices.place(np.array([1 << 40]), "cpu").tolist() == [1 << 40]


def test_the_supported_jax_is_the_one_that_the_package_requires():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert f"jax{cp.devices.report().versions[0].required}" in project["dependencies"]


@pytest.mark.parametrize(
    ("jax_version", "libtpu", "supported"),
    [
        ("0.10.2", "0.0.42.1", [True, True]),
        ("0.10.11.dev1", "0.0.421", [True, False]),
        ("0.10.1", "0.0.42", [False, True]),
        ("0.11.0rc1", "0.0.43", [False, False]),
    ],
)
def test_doctor_judges_versions(monkeypatch, capsys, jax_version, libtpu, supported):
    attach(monkeypatch)
    real = metadata.version
    versions = {"jax": jax_version, "libtpu": libtpu}
    monkeypatch.setattr(metadata, "version", lambda name: versions.get(name) or real(name))
    monkeypatch.setattr(metadata, "requires", lambda _: ['libtpu==0.0.42.*; extra == "tpu"'])
    assert main(["doctor", "--json"]) == (0 if all(supported) else 1)
    assert [v["supported"] for v in json.loads(capsys.readouterr().out)["versions"]] == supported


def test_doctor_reports_a_wrong_answer(monkeypatch, capsys):
    attach(monkeypatch)
    main(["doctor"])
    output = capsys.readouterr().out
    assert "cpu on cpu: passed" in output and "XLA_PYTHON_CLIENT_PREALLOCATE" in output
    monkeypatch.setattr(cp.devices, "bfs", lambda *_, **__: SimpleNamespace(layer_sizes=[1, 5]))
    assert main(["doctor"]) == 1
    assert "FAILED" in capsys.readouterr().out
