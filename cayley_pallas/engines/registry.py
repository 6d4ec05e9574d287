"""Engines by name. Each is imported on first use, because JAX and Numba are slow to load."""

from typing import Any

from cayley_pallas.engines.interface import Engine, KeySet
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action

ENGINE_NAMES = ("auto", "cpu", "pallas", "xla")


def check_engine_name(name: Any) -> None:
    if not isinstance(name, str) or name not in ENGINE_NAMES:
        raise InputError(f"unknown engine {name!r}; choose one of {', '.join(ENGINE_NAMES)}")


def create_engine(name: str, action: Action, search_from: KeySet | None = None) -> Engine:
    """`search_from` promises that every step belongs to one breadth-first search from those keys.

    The engine may then remember what it has visited, in place of reading `seen`.
    """
    check_engine_name(name)
    if name == "auto":
        from cayley_pallas.engines.auto import AutoEngine

        return AutoEngine(action, create_engine, search_from)
    if name == "cpu":
        from cayley_pallas.engines.cpu.engine import CpuEngine

        return CpuEngine(action, search_from=search_from)

    from cayley_pallas.engines.jax_runtime import prepare_jax

    prepare_jax()
    if name == "pallas":
        from cayley_pallas.engines.pallas import PallasEngine

        return PallasEngine(action)
    from cayley_pallas.engines.xla import XlaEngine

    return XlaEngine(action)
