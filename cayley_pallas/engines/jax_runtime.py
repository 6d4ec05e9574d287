"""Readies JAX for an engine: its persistent cache, and the record of what it compiles."""

import logging
import os
import tempfile
import threading
from collections import deque
from functools import cache
from typing import Any

import jax

from cayley_pallas.engines import compile_log
from cayley_pallas.engines.cache import kernel_folder
from cayley_pallas.engines.device_keys import default_device

_logger = logging.getLogger(__name__)
_COMPILE_EVENTS = "/jax/core/compile/"
_MIN_COMPILE_OPTION = "jax_persistent_cache_min_compile_time_secs"
_JAX_MIN_COMPILE_SECONDS = 1.0
_MIN_COMPILE_SECONDS = 0.05  # A search compiles several steps, each quicker than JAX's default.
_thread = threading.local()


@cache
def prepare_jax() -> None:
    """Call before the first compilation. It starts no backend."""
    jax.monitoring.register_event_listener(_on_event)
    jax.monitoring.register_event_time_span_listener(_on_span)
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is not None:
        return
    if not settings["jax_enable_compilation_cache"]:
        return
    folder = kernel_folder()
    try:
        # Whoever can write to the cache can run code as this user.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        _logger.warning(
            "Cannot write to %s (%s), so every process will compile again. "
            "Set CAYLEY_PALLAS_CACHE_DIR to a writable folder.",
            folder,
            error.strerror,
        )
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    is_default = settings[_MIN_COMPILE_OPTION] == _JAX_MIN_COMPILE_SECONDS
    if is_default and _MIN_COMPILE_OPTION.upper() not in os.environ:
        jax.config.update(_MIN_COMPILE_OPTION, _MIN_COMPILE_SECONDS)


def default_platform() -> str:
    """Starts JAX's backends, and names the default device's."""
    return default_device().platform


def device_peak_bytes() -> int | None:
    """The most memory that the default device has held, if it says."""
    return (default_device().memory_stats() or {}).get("peak_bytes_in_use")


def _on_event(event: str, **_: Any) -> None:
    if event == "/jax/compilation_cache/cache_hits":
        _thread.hit = True


def _on_span(event: str, start_time: float, end_time: float, **_: Any) -> None:
    if not event.startswith(_COMPILE_EVENTS):
        return
    # Tracing a function traces those that it calls, whose spans have been counted already.
    spans = _thread.__dict__.setdefault("spans", deque(maxlen=4096))
    seconds = end_time - start_time
    while spans and spans[-1][0] >= start_time:
        seconds -= spans.pop()[1]
    spans.append((start_time, end_time - start_time))
    compile_log.record(seconds=max(0.0, seconds))
    if event.endswith("backend_compile_duration"):
        hit = _thread.__dict__.pop("hit", False)
        # The helpers that JAX compiles for single operations are too quick to be cached.
        missed = not hit and seconds >= _MIN_COMPILE_SECONDS
        compile_log.record(cache_hits=int(hit), cache_misses=int(missed))
