"""Engines by name. Each is imported on first use, because JAX and Numba are slow to load."""

from functools import partial
from typing import Any

from cayley_pallas.engines.interface import Engine, KeySet
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.runtime.budget import Budget

ENGINE_NAMES = ("auto", "cpu", "pallas", "xla")


def check_engine_name(name: Any) -> None:
    if not isinstance(name, str) or name not in ENGINE_NAMES:
        raise InputError(f"unknown engine {name!r}; choose one of {', '.join(ENGINE_NAMES)}")


def create_engine(
    name: str,
    action: Action,
    search_from: KeySet | None = None,
    devices: Any = None,
    budget: Budget | None = None,
) -> Engine:
    """An engine for one action.

    Args:
        search_from: Promises that every step belongs to one breadth-first search from these
            keys. The engine may then remember what it has visited, in place of reading `seen`.
        devices: What `select_devices` gave. The default is JAX's default device.
        budget: An operation that does not fit raises OutOfMemoryError.
    """
    check_engine_name(name)
    device_bytes = budget.device if budget else None
    if devices is not None:
        from cayley_pallas.engines.placement import engine_on
        from cayley_pallas.runtime.jax_devices import preferred_engine

        if name not in ("auto", "cpu") or preferred_engine(devices) != "cpu":
            return engine_on(name, action, devices, device_bytes)
        name = "cpu"
    if name in ("auto", "cpu"):
        from cayley_pallas.engines.by_cost import AutoEngine
        from cayley_pallas.engines.cpu.engine import CpuEngine

        cpu = CpuEngine(
            action, search_from=search_from, memory_bytes=budget.work if budget else None
        )
        return (
            cpu if name == "cpu" else AutoEngine(action, cpu, partial(create_engine, budget=budget))
        )

    from cayley_pallas.runtime.jax_runtime import default_platform, prepare_jax

    prepare_jax()
    default_platform()  # JAX starts here, where its first error is kept.
    if name == "pallas":
        from cayley_pallas.engines.pallas.engine import PallasEngine, device_ladder

        return PallasEngine(
            action, device_ladder(action.words, device_bytes) if device_bytes else None
        )
    from cayley_pallas.engines.xla.one_device import XlaEngine

    return XlaEngine(action, most_bytes=device_bytes)
