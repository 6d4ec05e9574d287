import gc
import os
import signal
import time
from types import SimpleNamespace

import pytest

from bench.quick_compile import compile_quickly

# Set JAX_PLATFORMS=tpu,cpu or cuda,cpu to run the same tests on an accelerator.
if not os.environ.setdefault("JAX_PLATFORMS", "cpu").startswith("tpu"):
    # Otherwise libtpu may ask a cloud metadata address for chips that are not there.
    os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
if os.environ["JAX_PLATFORMS"] == "cpu":
    compile_quickly()  # It saves two fifths of the tests' time.
os.environ.setdefault("JAX_NUMPY_DTYPE_PROMOTION", "strict")
# Keep compiled code out of the user's own cache, but share it between test processes.
os.environ.setdefault(
    "CAYLEY_PALLAS_CACHE_DIR",
    os.path.join(os.path.dirname(__file__), os.pardir, ".pytest_cache", "compiled"),
)

from hypothesis import HealthCheck, settings

from cayley_pallas.runtime.native import rent

rent.buy()  # Or the order of the tests would decide which of them run in NumPy.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """JAX's tracing makes many objects, and each full collection would visit every module's too."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


@pytest.fixture
def checkpoint_clock(monkeypatch):
    """The time as checkpoints see it, which is `ahead` by as many seconds as a test likes."""
    clock = SimpleNamespace(ahead=0.0, perf_counter=lambda: time.perf_counter() + clock.ahead)
    monkeypatch.setattr("cayley_pallas.search.checkpoint.commits.time", clock)
    return clock


@pytest.fixture
def commits_every_layer(checkpoint_clock, monkeypatch):
    """Each step seems to take a minute, which is more than a checkpoint leaves at risk."""
    from cayley_pallas.search.driver import Driver

    def slowly(*arguments, advance=Driver.advance):
        checkpoint_clock.ahead += 60
        return advance(*arguments)

    monkeypatch.setattr(Driver, "advance", slowly)


@pytest.fixture
def no_distance_table(monkeypatch):
    """A search for a path would otherwise take one, sooner or later by the clock."""
    monkeypatch.setattr("cayley_pallas.solving.exact.account_for", lambda *_: None)
