"""What the benchmarks share."""

import os
import resource
import sys
import time
from contextlib import contextmanager

import psutil


def cap_memory(gigabytes):
    """Limit the data segment of this process, and of the workers it will start, from a new start."""
    limit = int(gigabytes * 10**9)
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != limit:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        os.execv(sys.executable, sys.orig_argv)


def data_limit():
    return psutil.Process().rlimit(psutil.RLIMIT_DATA)[0]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6


def show_memory(client):
    limits, peaks = (
        client.run(lambda: resource.getrlimit(resource.RLIMIT_DATA)[0]),
        client.run(peak_megabytes),
    )
    print(f"caps (bytes): coordinator {data_limit()}, workers {list(limits.values())}")
    print(f"peak resident MB: coordinator {peak_megabytes()}, workers {list(peaks.values())}")


@contextmanager
def timed(title):
    start = time.perf_counter()
    yield
    print(f"{title}: {time.perf_counter() - start:.1f} s", flush=True)
