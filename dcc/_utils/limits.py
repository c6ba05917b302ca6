"""What this process may use."""

import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import joblib
import psutil


def available_threads() -> int:
    """The cores that affinity and any container quota allow."""
    return joblib.cpu_count()


def memory_limit(dask_worker: Any = None) -> int:
    """The least of the machine's memory and the limits of the process, its cgroups and its Dask worker."""
    limits = [psutil.virtual_memory().total, *cgroup_memory_limits()]
    if hasattr(psutil, "RLIMIT_DATA"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_DATA)[0])
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            limits.append((dask_worker or distributed.get_worker()).memory_manager.memory_limit or 0)
    return min(limit for limit in limits if limit > 0)


def cgroup_memory_limits(root: Path = Path("/")) -> list[int]:
    """Of this process's cgroup and all above it. Dask reads the top one only, which misses a SLURM job's."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    limits = []
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers:
            mount, name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        innermost = PurePosixPath(group.lstrip("/"))
        for level in (innermost, *innermost.parents):
            # A container mounts only its own level, and a level with no limit reads "max".
            with suppress(OSError, ValueError):
                limits.append(int((mount / level / name).read_text()))
    return limits
