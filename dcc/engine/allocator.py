"""Freed memory: a worker reuses it between blocks, and a fit returns it between stages.

This is a Dask preload, for the workers that dcc starts. Any other process keeps the settings that its owner chose.
"""

import ctypes
import platform
from typing import Any

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# The most that glibc would settle on by itself.
_LARGEST_REUSED = 2**25
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def dask_setup(worker: Any) -> None:
    """Dask starts workers with these limits fixed low, so each tile would be paged in afresh."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        _GLIBC.mallopt(_M_TOP_PAD, _LARGEST_REUSED)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def return_freed_memory() -> None:
    """Each thread keeps what it has freed, where no other can use it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
