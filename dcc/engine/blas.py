"""One BLAS thread while we work: more change the last bits of sums, and compete with our own threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS before the controller looks)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limit: Any = None


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def blas_kernels() -> list[str]:
    """The families of processor that the BLAS of NumPy and SciPy is tuned for. Other packages may bring their own."""
    libraries = (library for library in _controller().info() if library["prefix"] == "libscipy_openblas")
    return sorted({library["architecture"] for library in libraries})


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is process-wide, so it is lifted only when the last of our threads leaves."""
    global _users, _limit
    with _lock:
        if _users == 0:
            _limit = _controller().limit(limits=1, user_api="blas")
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.restore_original_limits()
