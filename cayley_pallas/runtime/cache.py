"""Where compiled code and tables are kept between processes. Nothing here loads JAX or Numba.

The folders that are emptied by `cache clear` have names that nobody else would give one,
because the folder around them may be any that the user has chosen.
"""

import hashlib
import os
import platform
from functools import cache
from pathlib import Path

_SEAL_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """This package's folder in the user's cache. It may not exist yet."""
    if chosen := os.environ.get("CAYLEY_PALLAS_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    if xdg := os.environ.get("XDG_CACHE_HOME"):  # platformdirs ignores it on Windows.
        return Path(xdg) / "cayley-pallas"
    from platformdirs import user_cache_path

    try:
        return user_cache_path("cayley-pallas", appauthor=False, opinion=False)
    except RuntimeError:  # A user without a home can still search; nothing is kept.
        return Path(os.devnull)


def machine_code_folder() -> Path:
    """Where the `cpu` engine keeps its code: inside Numba's cache, if the user has set one."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "cayley-pallas-cpu-code"
    return cache_folder() / "cayley-pallas-cpu-code"


def code_folder() -> Path:
    """The part of that folder which is for this very source."""
    return machine_code_folder() / _fingerprint()


@cache
def _fingerprint() -> str:
    """Covers the whole package, as compiled code may take functions and constants from any file."""
    from importlib.metadata import version

    digest = hashlib.sha256(version("numba").encode())
    for folder, folders, names in os.walk(Path(__file__).parents[1]):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".pyc")):
                digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()[:16]


def kernel_folder() -> Path:
    """JAX's compilation cache, unless the user has set another."""
    return cache_folder() / "cayley-pallas-jax-kernels"


def tables_folder() -> Path:
    """The tables of lower bounds that searches for shortest paths have built."""
    return cache_folder() / "cayley-pallas-tables"


def timings_file() -> Path:
    """What `engine="auto"` has learnt. A home folder may serve several machines."""
    machine = hashlib.sha256(platform.node().encode()).hexdigest()[:12]
    return timings_folder() / f"{machine}.json"


def timings_folder() -> Path:
    return cache_folder() / "cayley-pallas-timings"


def sealed(name: str, code: bytes) -> bytes:
    """With a checksum, as damaged machine code may run, and give a wrong count.

    It covers the name too, so that one entry cannot pass for another.
    """
    return code + hashlib.sha256(name.encode() + code).digest()


def unsealed(name: str, entry: bytes) -> bytes | None:
    """The code of an entry, or None if it is damaged."""
    code = entry[:-_SEAL_BYTES]
    return code if sealed(name, code) == entry else None
