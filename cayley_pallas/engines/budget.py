"""How much memory a search may use, and how it is shared out."""

import os
import re
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.checks import is_integer

_LEAST_LIMIT = 100_000
_LEAST_DEFAULT = 64_000_000
_SHARE_OF_FREE = 0.8
_COMPILER_BYTES = 130_000_000  # what loading Numba adds to a process, with room to spare
_SIZE = re.compile(
    r"\s*([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})\s*(?:([kmgt])(i?)b?|b)?\s*", re.I
)
_CGROUPS = Path("/sys/fs/cgroup")


class Budget(NamedTuple):
    limit: int
    chosen: bool  # by the user, in which case it binds accelerators too

    @property
    def work(self) -> int:
        """For one operation of an engine, with its result."""
        return self._usable() * 6 // 10

    @property
    def layers(self) -> int:
        """For the key sets that are held between operations."""
        return self._usable() * 4 // 10

    def _usable(self) -> int:
        return max(self.limit * 6 // 10, self.limit * 9 // 10 - _COMPILER_BYTES)


def budget_for(memory_limit: Any) -> Budget:
    if memory_limit is None:
        return Budget(max(_LEAST_DEFAULT, int(free_host_bytes() * _SHARE_OF_FREE)), chosen=False)
    limit = _parse_size(memory_limit)
    if limit < _LEAST_LIMIT:
        raise InputError(
            f"memory_limit must be at least 100kB, but {memory_limit!r} is {limit:,} bytes; "
            'give a unit, as in "2GB"'
        )
    return Budget(limit, chosen=True)


def _parse_size(value: Any) -> int:
    if is_integer(value) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        return int(Fraction(number) * (1024 if binary else 1000) ** power)
    raise InputError(
        f'memory_limit must be a number of bytes, or a size such as "500MB" or "1.5GiB"; '
        f"got {value!r:.60}"
    )


def free_host_bytes() -> int:
    """The memory that this process could take without swapping, or being killed by its cgroup."""
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            return min(1024 * int(found[1]), *_cgroup_room(), sys.maxsize)
    if sys.platform == "win32":
        return 4 << 30
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


def _cgroup_room() -> list[int]:
    """What is left under each limit on this process, as set by a container or a batch system."""
    rooms = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            root, limit, used = (
                (_CGROUPS / "memory", "memory.limit_in_bytes", "total_rss")
                if controllers
                else (_CGROUPS, "memory.max", "anon")
            )
            group = Path(name.lstrip("/"))
            for folder in (root / part for part in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):  # A limit of "max" is none.
                    most = int((folder / limit).read_text())
                    statistics = dict(
                        map(str.split, (folder / "memory.stat").read_text().splitlines())
                    )
                    rooms.append(most - int(statistics[used]))
    return rooms
