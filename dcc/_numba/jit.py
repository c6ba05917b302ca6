"""The one place that chooses how kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numba
from numba.core import event

# Full fastmath would assume that NaN, our missing cell, never occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`. Helpers outside `simd` must share its file, or numba's cache goes stale unnoticed.

    Each kind of array that a kernel allocates adds to a user's first fit, so most are given theirs.
    """
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:
        # numba found no folder that it may write to, as in a read-only install with no home.
        _Notice.outlook = "Set NUMBA_CACHE_DIR to a folder that can keep them, and later runs start faster."
        return numba.njit(function, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for inner loops. It may not allocate, so that it need not count references to its arrays."""
    return numba.njit(  # type: ignore[call-overload]
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS
    )


class _Notice(event.Listener):
    is_given = False
    outlook = "They are cached, so later runs start faster."

    def on_start(self, started: Any) -> None:
        if not _Notice.is_given and started.data["dispatcher"].py_func.__module__.startswith("dcc."):
            _Notice.is_given = True
            print(f"Compiling kernels for this machine. {self.outlook}", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


def announcing_compilation() -> AbstractContextManager[None]:
    """Says so, once, if a kernel is not in numba's cache."""
    return event.install_listener("numba:compile", _Notice())
