"""A GPU plugin that fails, in a process of its own, since JAX starts only once."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cayley_pallas.engines import hardware

PLUGINS = {
    "as it loads": "def initialize():\n    raise RuntimeError('cuInit(0) failed: error 803')\n",
    "as it starts": """
from jax.extend.backend import register_backend_factory

def start():
    raise RuntimeError('cuInit(0) failed: error 803')

def initialize():
    register_backend_factory('rocm', start, priority=500, fail_quietly=False)
""",
}
PROGRAM = """
import json, sys
sys.modules["libtpu"] = None  # With no platform named, JAX would start that too.
import cayley_pallas as cp
from cayley_pallas.cli.main import main

def reason(devices):
    try:
        return cp.bfs(cp.families.lrx(4), devices=devices).metrics["layers"][0]["reason"]
    except cp.DeviceNotFoundError as error:
        return f"refused: {error}"

print(json.dumps([*map(reason, ["all", "all", "gpu", "tpu", "cpu"]), main(["doctor"])]))
"""


@pytest.mark.skipif(bool(hardware._attached()), reason="this machine has an accelerator")
@pytest.mark.parametrize("when", PLUGINS)
def test_the_first_error_is_kept_and_shown(tmp_path, when):
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "broken.py").write_text(PLUGINS[when])
    path = os.pathsep.join(map(str, [tmp_path, Path(__file__).parents[2]]))
    environment = {**os.environ, "PYTHONPATH": path, "JAX_PLATFORMS": "", "TPU_SKIP_MDS_QUERY": "1"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *doctor, last = done.stdout.splitlines()
    first, second, gpu, tpu, cpu, status = json.loads(last)
    assert first == second and "could not start" in first and "error 803" in first
    assert gpu.startswith("refused") and "error 803" in gpu and "install the extra" not in gpu
    assert tpu.startswith("refused") and "error 803" not in tpu
    assert cpu == "the CPU was asked for"
    assert "Using the CPU. JAX could not start an accelerator" in done.stderr
    assert status == 1 and any(line.startswith("PROBLEM") and "803" in line for line in doctor)
