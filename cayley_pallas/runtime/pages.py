"""Arrays whose memory goes back to the system as soon as they are freed."""

import mmap

import numpy as np

# The C library keeps freed blocks of up to 32 MB. Under a small limit, its holes add half again.
_OWN_PAGES = range(1 << 20, 1 << 25)


def planes_on_own_pages(words: int, count: int) -> np.ndarray:
    """Like `np.empty((words, count), np.uint32)`, but slower to fill."""
    if (size := 4 * words * count) not in _OWN_PAGES:
        return np.empty((words, count), np.uint32)
    return np.ndarray((words, count), np.uint32, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
