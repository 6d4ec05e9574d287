"""Compiles for a TPU ahead of time, on a machine that has libtpu but no chip."""

import os
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

TOPOLOGIES = {"v5e": "v5e:2x4", "v5p": "v5p:2x2x1", "v6e": "v6e:2x2", "tpu7x": "tpu7x:2x2x1"}
LIBTPU_EXISTS = find_spec("libtpu") is not None
WHY_NO_LIBTPU = "libtpu, the TPU compiler, is missing; the extra 'tpu' brings it on x86-64 Linux"

_UNOPTIMISED = "jax_disable_most_optimizations"
_ENVIRONMENT = {
    "TPU_SKIP_MDS_QUERY": "1",  # Otherwise libtpu asks a cloud metadata address.
    "TPU_ACCELERATOR_TYPE": "v6e-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
}


def compiler_version() -> str:
    return f"jax {version('jax')}, libtpu {version('libtpu')}"


@cache
def devices(topology: str) -> list[Any]:
    """The devices of a chip's name, or of a topology such as "v6e:4x4". They only compile."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    return topologies.get_topology_desc(TOPOLOGIES.get(topology, topology), "tpu").devices


def memory_bytes(chip: str) -> int:
    return devices(chip)[0].device_memory_bytes_limit


class Build(NamedTuple):
    jaxpr: Any
    executable: Any


def build_on(mesh: Mesh, function: Callable[..., Any], *shapes: Any) -> Build:
    """Compiles `function` for shapes that are sharded over `mesh`."""
    # The tests turn optimising off for the CPU's sake, but this must be the code that ships.
    # It stays out of the persistent cache, as nothing without a chip can read it back.
    wanted = {_UNOPTIMISED: False, "jax_persistent_cache_min_compile_time_secs": 1e9}
    before = {name: jax.config.values[name] for name in wanted}
    for setting in wanted.items():
        jax.config.update(*setting)
    try:
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            traced = jax.jit(function).trace(*shapes)
            return Build(traced.jaxpr, traced.lower().compile())
    finally:
        for setting in before.items():
            jax.config.update(*setting)


def build_for(chip: str, function: Callable[..., Any], *arguments: Any) -> Build:
    """Compiles `function` for one chip. Only the arguments' shapes and types matter."""
    mesh = Mesh(np.array(devices(chip)[:1]), ("chips",))
    on_chip = NamedSharding(mesh, PartitionSpec())
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=on_chip), arguments
    )
    return build_on(mesh, function, *shapes)


def compile_for(chip: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return build_for(chip, function, *arguments).executable
