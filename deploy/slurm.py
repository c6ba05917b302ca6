"""Start a Dask cluster with TLS on SLURM, and keep it up until interrupted."""

import argparse
import signal
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Security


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
    return arguments


def security(folder):
    roles = ("scheduler", "worker", "client")
    files = {f"tls_{role}_{part}": str(folder / f"{part}.pem") for role in roles for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=str(folder / "ca.pem"), **files)


if __name__ == "__main__":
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
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    ) as cluster:
        if arguments.dry_run:
            print(cluster.job_script())
        else:
            # Unlike scale, this replaces jobs that reach their time limit.
            cluster.adapt(minimum_jobs=arguments.jobs, maximum_jobs=arguments.jobs)
            print(f"Scheduler at {cluster.scheduler_address}", flush=True)
            signal.pause()
