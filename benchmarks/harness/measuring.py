"""Times, passes and memory."""

import os
import re
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from benchmarks.harness.settings import sized
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Form, Outcome


def cap_memory(gigabytes):
    """Limit the data segment of this process, and of the workers it will start, from a new start."""
    limit = int(gigabytes * 10**9)
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != limit:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        os.execv(sys.executable, sys.orig_argv)


def data_limit():
    return psutil.Process().rlimit(psutil.RLIMIT_DATA)[0]


def peak_megabytes():
    # A worker's ru_maxrss starts at the peak of the process that started it.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 // 10**6


def show_memory(client):
    limits, peaks = (client.run(lambda: resource.getrlimit(resource.RLIMIT_DATA)[0]), client.run(peak_megabytes))
    print(f"caps (bytes): coordinator {data_limit()}, workers {list(limits.values())}")
    print(f"peak resident MB: coordinator {peak_megabytes()}, workers {list(peaks.values())}")


def seconds(work, repeats=1):
    """The median time that `work()` takes."""
    times = []
    for _ in range(sized(repeats, 1)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def interleaved(works, repeats):
    """The median time of each, when they take turns."""
    return np.median([[seconds(work) for work in works] for _ in range(sized(repeats, 1))], axis=0)


def cpu_seconds(model, matrix, client):
    """Of a fit: in this process, which also has the scheduler, and in the workers."""

    def spent():
        return np.array([time.process_time(), sum(client.run(time.process_time).values())])

    before = spent()
    model.fit(matrix, client=client)
    return spent() - before


def _nothing(*_):
    return Outcome()


def read(matrix, client=None):
    """A pass that only decodes."""
    with open_session(matrix, client, is_single_pass=True) as session:
        Engine(session).sweep(_nothing, form=Form(None, _nothing))


def in_new_process(function, *arguments):
    """So that it has a peak of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def sampling_times(model, matrix, **where):
    """Fit `model`, and return the seconds of each sweep after burn-in."""
    from dcc.models.base import Where

    ends = []
    model._fit_matrix(matrix, Where(**where), lambda report: ends.append((report, time.perf_counter())), {})
    return [end - start for (_, start), (report, end) in pairwise(ends) if report.stage == "sampling"]


@contextmanager
def counting_passes(matrix):
    """Gives a list with the seconds of each sweep that reads all of `matrix`, or of its transpose."""
    passes, sweep = [], Engine.sweep

    def timed_sweep(engine, *arguments, **options):
        start, swept = time.perf_counter(), sweep(engine, *arguments, **options)
        if sorted(engine.matrix.shape) == sorted(matrix.shape) and options.get("reads_matrix", True):
            passes.append(time.perf_counter() - start)
        return swept

    with mock.patch.object(Engine, "sweep", timed_sweep):
        yield passes


def show_ratio(title, ratio, target, details):
    """`target` is such as ">= 3"."""
    sign, bound = target.split()
    is_met = ratio >= float(bound) if sign == ">=" else ratio <= float(bound)
    print(f"{title:52}{ratio:7.2f}  (target {target}{'' if is_met else ', MISSED'})  {details}", flush=True)


@contextmanager
def timed(title):
    start = time.perf_counter()
    yield
    print(f"{title}: {time.perf_counter() - start:.1f} s", flush=True)
