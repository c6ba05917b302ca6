"""Start a Dask cluster with TLS on SLURM, and keep it up until interrupted."""

import argparse
import re
import signal
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import SchedulerPlugin, Security

# Dask restarts a worker that has crashed, so a job has ended only once its workers stay away this long.
GRACE_SECONDS = 15
WORKER_FLAGS = ["--preload", "dcc.engine.allocator", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def walltime_seconds(text):
    """SLURM's forms are M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise ValueError("give --walltime as SLURM does, such as 12:00:00 or 2-00")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = 86400 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))
    if not seconds:
        raise ValueError("give a --walltime above zero")
    return seconds


def lifetime_flags(walltime):
    """Workers retire before SLURM kills them, so that a job's coordinator can save its checkpoint."""
    margin = min(walltime / 10, 300)
    return ["--lifetime", f"{walltime - margin:g}s", "--lifetime-stagger", f"{margin / 4:g}s"]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("certificates", type=Path, help="from make-certificates, on a shared file system")
    parser.add_argument("--host", default="127.0.0.1", help="this machine's address on the compute nodes' network")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--cores", type=int, default=8, help="per job, one worker process each")
    parser.add_argument("--memory", default="32GB", help="per job")
    parser.add_argument("--walltime", default="12:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--dry-run", action="store_true", help="print the job script and stop")
    arguments = parser.parse_args()
    if arguments.host == "127.0.0.1" and not arguments.dry_run:
        parser.error("compute nodes cannot reach 127.0.0.1: give --host")
    try:
        arguments.lifetime_flags = lifetime_flags(walltime_seconds(arguments.walltime))
    except ValueError as error:
        parser.error(str(error))
    return arguments


def security(folder):
    roles = ("scheduler", "worker", "client")
    files = {f"tls_{role}_{part}": str(folder / f"{part}.pem") for role in roles for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=str(folder / "ca.pem"), **files)


class Arrivals(SchedulerPlugin):
    """The name of every worker that has connected, however briefly."""

    def __init__(self):
        self.names = set()

    def add_worker(self, scheduler, worker):
        self.names.add(scheduler.workers[worker].name)


def keep_jobs_running(cluster, n_jobs):
    """Dask's own `adapt` loses track of a job that has several worker processes, and never replaces it."""
    numbers, arrivals, gone_since = count(), Arrivals(), {}
    cluster.scheduler.add_plugin(arrivals)
    while True:
        workers = {worker.name for worker in list(cluster.scheduler.workers.values())}
        for job, spec in list(cluster.worker_spec.items()):
            own = {job + suffix for suffix in spec.get("group", [""])}
            is_queued = own.isdisjoint(arrivals.names)
            if is_queued or own & workers:
                gone_since.pop(job, None)
            elif time.monotonic() - gone_since.setdefault(job, time.monotonic()) > GRACE_SECONDS:
                del cluster.worker_spec[job]
        if n_missing := n_jobs - len(cluster.worker_spec):
            # Under new names, or Dask would take them for the jobs that have ended.
            cluster.worker_spec.update({f"dcc-{next(numbers)}": cluster.new_spec for _ in range(n_missing)})
            cluster.scale(jobs=n_jobs)
            print(f"Waiting for SLURM to start {n_missing} job(s).", flush=True)
        time.sleep(1)


if __name__ == "__main__":
    # On SIGTERM too, the jobs are cancelled on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = parse_arguments()
    with SLURMCluster(
        job_name="dcc",
        queue=arguments.queue,
        cores=arguments.cores,
        processes=arguments.cores,
        memory=arguments.memory,
        walltime=arguments.walltime,
        protocol="tls://",
        security=security(arguments.certificates.resolve()),
        scheduler_options={"host": arguments.host, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=[*WORKER_FLAGS, *arguments.lifetime_flags],
    ) as cluster:
        if arguments.dry_run:
            print(cluster.job_script())
        else:
            print(f"Scheduler at {cluster.scheduler_address}", flush=True)
            with suppress(KeyboardInterrupt):
                keep_jobs_running(cluster, arguments.jobs)
