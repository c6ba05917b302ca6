"""What the coordinator and the scheduler spend on a sweep of NBCC, on real clusters of up to 32 processes.

The workers share a few cores, so the clock says nothing here. CPU time and bytes do not depend on that.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from distributed import Client, SubprocessCluster
from tornado.iostream import IOStream

import dcc
from benchmarks.harness.measuring import counting_passes
from benchmarks.harness.settings import sized
from dcc.models.base import Where

N_WORKERS = sized((2, 8, 32), (1, 2))
_traffic = [0]


def count_traffic():
    def counted(method):
        def call(stream, data):
            n_bytes = method(stream, data)
            _traffic[0] += n_bytes or 0
            return n_bytes

        return call

    IOStream.read_from_fd, IOStream.write_to_fd = counted(IOStream.read_from_fd), counted(IOStream.write_to_fd)


def spent():
    """This process's CPU seconds, and the bytes that it has sent and received."""
    return time.process_time(), _traffic[0]


def readings(client):
    return np.array([time.perf_counter(), *spent(), *client.run_on_scheduler(spent)])


def per_sweep(matrix, client):
    """CPU seconds and bytes of the coordinator, and then of the scheduler, after burn-in."""
    marks = []

    def observe(report):
        if report.stage == "sampling":
            marks.append([len(passes), *readings(client)])
        elif marks:
            raise StopIteration

    with counting_passes(matrix) as passes, suppress(StopIteration):
        dcc.NBCC(max_iter=20, burn_in=10)._fit_matrix(matrix, Where(client=client), observe, {})
    # Heartbeats go on whether or not there is work.
    before = readings(client)
    time.sleep(sized(3, 0.1))
    idle_seconds, *idle = readings(client) - before
    n_sweeps, took, *busy = np.subtract(marks[-1], marks[0])
    return (busy - np.array(idle) * took / idle_seconds) / n_sweeps


def measure_overheads(matrix):
    """The CPU seconds of both together, for each of `N_WORKERS`."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    found = []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_class": "distributed.Worker"}
    worker_options = {"memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        SubprocessCluster(n_workers=1, threads_per_worker=1, worker_kwargs=worker_options, **options) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        count_traffic()
        client.run_on_scheduler(count_traffic)
        for n_workers in N_WORKERS:
            cluster.scale(n_workers)
            client.wait_for_workers(n_workers)
            found.append(per_sweep(matrix, client))
            figures = "coordinator {:.0f} ms, {:.2f} MB; scheduler {:.0f} ms, {:.2f} MB"
            print(f"A sweep on {n_workers} workers: {figures.format(*found[-1] * [1e3, 1e-6, 1e3, 1e-6])}", flush=True)
    return [own[0] + own[2] for own in found]
