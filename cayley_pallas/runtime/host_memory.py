"""What the system says about this host's memory, and this process's use of it."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def physical_bytes() -> int:
    """On Windows, a guess."""
    if sys.platform == "win32":
        return 8 << 30
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def peak_resident_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def resident_bytes() -> int | None:
    """The memory that this process holds; where the system does not say, its peak."""
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return peak_resident_bytes()


def free_host_bytes() -> int:
    """The memory that this process could take without swapping, or being killed by its cgroup."""
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            return min(1024 * int(found[1]), *_cgroup_room(), sys.maxsize)
    return physical_bytes() // 2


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
