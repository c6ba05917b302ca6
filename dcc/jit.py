"""The one place that chooses how kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Full fastmath would assume that NaN, our missing cell, never occurs.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`. Its helpers must share its file, or numba's cache goes stale unnoticed."""
    return numba.njit(function, cache=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for inner loops. It may not allocate, so that it need not count references to its arrays."""
    return numba.njit(  # type: ignore[call-overload]
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )
