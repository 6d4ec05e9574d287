"""Where a bitmap search runs, and how it shares out the memory limit."""

from typing import NamedTuple

from cayley_pallas.bitmaps.frame import Frame
from cayley_pallas.bitmaps.shapes import Shape, bitmap_bytes, table_bytes
from cayley_pallas.bitmaps.tables import route_bytes
from cayley_pallas.engines.by_cost import start_platform
from cayley_pallas.engines.choose import ASKED_FOR
from cayley_pallas.engines.interface import Choice
from cayley_pallas.errors import NoBitmapError
from cayley_pallas.runtime.budget import Budget
from cayley_pallas.runtime.hardware import likely_accelerator
from cayley_pallas.runtime.resources import Resources
from cayley_pallas.runtime.threads import thread_count
from cayley_pallas.terminal import short_count

_MOST_PAGE_BYTES = 1 << 19  # A page is also a task, and is written while it is in the cache.
_LEAST_TASKS = 8  # for each core
_GPU_CORE_SECONDS = 8.0  # A search that takes one core this long pays for starting a GPU.


class Room(NamedTuple):
    fixed: int  # the ball and the tables
    layers: int  # for bits; the rest of them go to disk
    keys: int  # for layers that are read, and as much again for sorting them
    page_blocks: int


def needed_bytes(frame: Frame, shape: Shape) -> int:
    return bitmap_bytes(frame, shape) + table_bytes(frame, shape) + route_bytes(frame, shape)


def check_fits(needed: int, budget: Budget, about: str = "", what: str = "its bitmap") -> None:
    if needed > budget.usable:
        limit = "memory_limit leaves" if budget.chosen else "the free memory leaves"
        raise NoBitmapError(
            f"{what} needs {about}{short_count(needed)}B, and {limit} "
            f"{short_count(budget.usable)}B for it"
        )


def room_for(frame: Frame, shape: Shape, budget: Budget) -> Room:
    fixed, block_bytes, cores = needed_bytes(frame, shape), 4 * shape.stride, thread_count()
    spare = max(0, budget.usable - fixed)
    page = min(_MOST_PAGE_BYTES, spare // (8 * cores), fixed // (_LEAST_TASKS * cores))
    return Room(fixed, spare * 3 // 4, spare // 8, max(1, page // block_bytes))


def choose_engine(resources: Resources, core_seconds: float) -> Choice:
    """For resources that a bitmap can run on."""
    if resources.engine != "auto":
        return Choice(resources.engine, ASKED_FOR)
    if resources.devices:
        if (platform := resources.devices[0].platform) == "cpu":
            return Choice("cpu", resources.why_cpu)
        return Choice("xla", f"on 1 {platform.upper()} device, as asked")
    if not (expected := likely_accelerator()):
        return Choice("cpu", "no accelerator was found")
    if expected == "tpu":
        return Choice("cpu", "the bitmap has no TPU kernel")
    if core_seconds / thread_count() < _GPU_CORE_SECONDS / 2:
        return Choice("cpu", "the search is too short to pay for starting the GPU")
    if (found := start_platform(expected)) != expected:
        return Choice("cpu", f"JAX cannot use the GPU: {found}")
    return Choice("xla", "the search is long enough to pay for starting the GPU")
