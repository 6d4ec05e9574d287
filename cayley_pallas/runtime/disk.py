"""Where temporary files go, and how much of a disk a search may take."""

import errno
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

# What is left is for the search's own outputs, and for every other program.
_MOST_LEFT_FREE, _SHARE_LEFT_FREE = 10**9, 0.05


def spill_folder() -> str:
    if chosen := os.environ.get("CAYLEY_PALLAS_SPILL_DIR"):
        return os.path.expanduser(chosen)
    folder = tempfile.gettempdir()
    with suppress(OSError):  # Where /tmp is held in memory, spilling to it would free nothing.
        in_memory = re.search(r"^\S+ /tmp tmpfs ", Path("/proc/mounts").read_text(), re.M)
        if folder == "/tmp" and in_memory and os.access("/var/tmp", os.W_OK):
            return "/var/tmp"
    return folder


def room_in(folder: str | Path, taken: int) -> float:
    """How many more bytes may be written by a search that has taken this many already."""
    total, _, free = shutil.disk_usage(folder)
    if not total:  # Some network file systems give no sizes.
        return float("inf")
    return free - min(_MOST_LEFT_FREE, _SHARE_LEFT_FREE * (free + taken))


def check_room(folder: str | Path, size: int, taken: int) -> None:
    """Raises the error of a full disk, before it is full."""
    if size > room_in(folder, taken):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
