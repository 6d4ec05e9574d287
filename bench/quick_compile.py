"""Settings for runs that check results, and spend nearly all of their time compiling."""

import os
from importlib.metadata import version


def compile_quickly() -> None:
    """Trades the code's speed for the compiler's. Call it before JAX is imported."""
    os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
    if version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it does not know.
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {flags}"
