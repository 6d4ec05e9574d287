"""Reads a kernel's schedule as nested regions, each with the cost of running it once."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# A branch takes effect this many bundles after it is issued.
_BRANCH_DELAY = 5
_BRANCH = re.compile(r"^\s*(0x[0-9a-f]+|\d+) .*sbr\.rel.*target bundleno = (\d+)", re.MULTILINE)
_READ = re.compile(r"^\s*(0x[0-9a-f]+) .*= dma\.hbm_to_vmem", re.MULTILINE)


@dataclass(frozen=True)
class Region:
    """The whole kernel, a loop's body or a branch, less the regions inside it."""

    is_loop: bool
    cycles: int
    slots: Counter[str]  # operations issued, by the compiler's name for their slot
    cycles_after_read: int  # from its last read of HBM to its end: the most that can hide it


@dataclass(frozen=True)
class Schedule:
    regions: list[Region]  # in program order, starting with the whole kernel
    slots_per_cycle: dict[str, int]


class _Span(NamedTuple):
    start: int
    end: int
    is_loop: bool


def parse_schedule(bundles: str, utilization: str) -> Schedule:
    """Branches with no vector work, and those that skip an empty loop, count as always run."""
    _, header, capacities, _, *rows = utilization.strip().splitlines()
    names = header.replace(",", " ").split()
    used = np.array([row.split() for row in rows], np.int64)
    vector_work = used[:, [names.index("VALU"), names.index("VSTORE")]].sum(axis=1)

    branches = [(int(at, 0) + _BRANCH_DELAY, int(to)) for at, to in _BRANCH.findall(bundles)]
    loops = [_Span(to, after, True) for after, to in branches if to < after]
    skips = [
        _Span(after, to, False)
        for after, to in branches
        if vector_work[after:to].any() and not any(after <= loop.start < to for loop in loops)
    ]
    spans = [_Span(0, len(used), False), *sorted(loops + skips, key=lambda s: (s.start, -s.end))]
    owner = np.zeros(len(used), int)
    for index, span in enumerate(spans):
        owner[span.start : span.end] = index
    reads = [int(at, 0) for at in _READ.findall(bundles)]
    regions = []
    for index, span in enumerate(spans):
        own = used[owner == index]
        slots = Counter(dict(zip(names, own.sum(axis=0).tolist(), strict=True)))
        last_read = max((at for at in reads if owner[at] == index), default=span.start)
        after_read = int((owner[last_read:] == index).sum())
        regions.append(Region(span.is_loop, len(own), slots, after_read))
    return Schedule(regions, dict(zip(names, map(int, capacities.split()), strict=True)))
