"""Letting a worker reuse the memory that it frees between blocks.

A Dask preload, for the workers that dcc starts. Any other process keeps the settings that its owner chose.
"""

import ctypes
import platform
from typing import Any

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# The most that glibc would settle on by itself.
_LARGEST_REUSED = 2**25


def dask_setup(worker: Any) -> None:
    """Dask starts workers with these limits fixed low, so each tile would be paged in afresh."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TOP_PAD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
