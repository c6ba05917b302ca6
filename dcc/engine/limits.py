"""What this process may use."""

import sys
from contextlib import suppress
from typing import Any

import joblib
import psutil


def available_threads() -> int:
    """The cores that affinity and any container quota allow."""
    return joblib.cpu_count()


def memory_limit(dask_worker: Any = None) -> int:
    """The least of the machine's memory, the process's data limit and its Dask worker's limit."""
    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_DATA"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_DATA)[0])
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            limits.append((dask_worker or distributed.get_worker()).memory_manager.memory_limit or 0)
    return min(limit for limit in limits if limit > 0)
