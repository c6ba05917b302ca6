"""Letting a process reuse the memory that it frees between blocks."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# The most that glibc would settle on by itself.
_LARGEST_REUSED = 2**25


@cache
def reuse_freed_memory() -> None:
    """Or each tile is paged in afresh, above all on Dask's workers, which start with these limits fixed low."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TOP_PAD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
