"""Letting a process reuse the memory that it frees between blocks."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# The most that glibc would settle on by itself.
_LARGEST_REUSED = 2**25


@cache
def reuse_freed_memory() -> None:
    """Dask starts workers with glibc set to give back every freed array, so each tile would be paged in afresh."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TOP_PAD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
