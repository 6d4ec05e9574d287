"""Where compiled code is kept between processes. Nothing here loads JAX or Numba."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    """This package's folder in the user's cache. It may not exist yet."""
    if chosen := os.environ.get("CAYLEY_PALLAS_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    home = Path(os.path.expanduser("~"))
    if xdg := os.environ.get("XDG_CACHE_HOME"):
        base = Path(xdg)
    elif sys.platform == "darwin":
        base = home / "Library" / "Caches"
    elif sys.platform == "win32":
        base = Path(os.environ.get("LOCALAPPDATA") or home / "AppData" / "Local")
    else:
        base = home / ".cache"
    return base / "cayley-pallas"


def machine_code_folder() -> Path:
    """Where the `cpu` engine keeps its code: inside Numba's cache, if the user has set one."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "cayley-pallas"
    return cache_folder() / "cpu-code"
