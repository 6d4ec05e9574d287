"""What the system says about this host's memory, and this process's use of it."""

import sys
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def physical_bytes() -> int:
    import psutil

    return psutil.virtual_memory().total


def peak_resident_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def free_host_bytes() -> int:
    """The memory that this process could take without swapping, or being killed by its cgroup."""
    import psutil

    memory = psutil.virtual_memory()
    return min([memory.available, *_cgroup_room(memory.total)])


def _cgroup_room(physical: int) -> list[int]:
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
                    if most > physical:  # It cannot bind, and the statistics are slow to read.
                        continue
                    statistics = dict(
                        map(str.split, (folder / "memory.stat").read_text().splitlines())
                    )
                    rooms.append(most - int(statistics[used]))
    return rooms
