"""The one place that chooses how kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`. Its helpers must share its file, or numba's cache goes stale unnoticed."""
    # Full fastmath would assume that NaN, our missing cell, never occurs.
    return numba.njit(function, nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
