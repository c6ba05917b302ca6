"""What real clusters do to a fit: start empty, end jobs, kill workers again and again, and lose their scheduler."""

import os
import signal
import socket
from contextlib import ExitStack

import dask.config
import numpy as np
import pytest
from distributed import Client

import dcc
from dcc.engine.cluster import local_cluster
from tests.comparing import assert_identical
from tests.engine.test_faults import coordinator_process
from tests.processes import python, wait_until

pytestmark = pytest.mark.slow

BOARD = dcc.open(dcc.datasets.make_checkerboard((60, 20)).matrix, block_rows=30)
HUGE = "dcc.datasets.make_checkerboard((10**7, 500)).matrix"


@pytest.mark.parametrize(
    ("call", "sign_of_work"),
    [
        (f"dcc.convert({HUGE}, 'out')", "out.partial-*/X/c/1"),
        ("dcc.convert(dask.array.random.random((10**7, 500), chunks=(4096, 500)), 'out')", "out.partial-*/X/c/*"),
        ("dcc.NBCC(burn_in=10**6).fit(numpy.eye(20), scratch='.')", "dcc-*/marker"),
    ],
    ids=["convert", "convert from dask", "fit"],
)
def test_sigterm_leaves_nothing_behind(call, sign_of_work, tmp_path):
    with python("-c", f"import dask.array, numpy, dcc; {call}", cwd=tmp_path) as process:
        try:
            wait_until(lambda: list(tmp_path.glob(sign_of_work)))
        finally:
            process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert os.listdir(tmp_path) == []
    assert process.returncode == 128 + signal.SIGTERM


@pytest.fixture
def log(caplog, monkeypatch):
    monkeypatch.setattr("dcc._utils.waiting.PATIENCE_SECONDS", 0.1)
    # While the shared cluster lives, Dask silences the root logger's handlers, and pytest's is one of them.
    caplog.set_level("WARNING")
    return caplog


@pytest.mark.timeout(120)
def test_a_fit_makes_an_empty_adaptive_cluster_start_a_worker_and_says_so(log):
    with local_cluster(0, silence_logs=False) as client:
        client.cluster.adapt(minimum=0, maximum=1)
        assert_identical(dcc.NBCC(max_iter=4).fit(BOARD, client=client), dcc.NBCC(max_iter=4).fit(BOARD))
    assert "Waiting for a worker" in log.text


def test_a_job_says_that_it_waits_for_a_worker(log, tmp_path):
    with local_cluster(0, silence_logs=False) as client, pytest.raises(TimeoutError, match="queued"):
        dcc.submit(dcc.NBCC(), BOARD, output=tmp_path / "fit", client=client).result(timeout=1)
    assert "Waiting for a free worker" in log.text


def test_a_job_outlives_more_deaths_than_dask_allows_and_a_retirement(tmp_path):
    model, checkpoint = dcc.NBCC(max_iter=100, burn_in=50), tmp_path / "fit.job/checkpoint/run-0-sample.npz"

    def wait_for_a_step():
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        wait_until(lambda: checkpoint.exists() and checkpoint.stat().st_mtime_ns != before)

    with local_cluster(1) as client:
        dcc.submit(model, BOARD, output=tmp_path / "fit", client=client, scratch=tmp_path / "scratch")
        for _ in range(5):
            wait_for_a_step()
            os.kill(coordinator_process(client), signal.SIGKILL)
            wait_until(lambda: not client.nthreads())
        wait_for_a_step()
        retiring = list(client.nthreads())
        client.cluster.scale(2)
        client.wait_for_workers(2)
        client.retire_workers(retiring)
        with Client(client.scheduler.address, set_as_default=False) as newcomer:
            assert_identical(dcc.attach(tmp_path / "fit", client=newcomer).result(timeout=120), model.fit(BOARD))
    assert os.listdir(tmp_path / "scratch") == []


def test_a_local_worker_that_is_slow_to_restart_is_not_given_up():
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}), local_cluster(1) as client:
        ((address, process),) = client.run(os.getpid).items()
        os.kill(process, signal.SIGKILL)
        wait_until(lambda: set(client.nthreads()) - {address})
        assert len(client.cluster.workers) == 1


def test_a_job_that_kills_every_worker_fails_and_can_be_submitted_again(tmp_path):
    class Deadly(dcc.NBCC):
        def _fit_matrix(self, *arguments):
            os.kill(os.getpid(), signal.SIGKILL)

    with local_cluster(2) as client:
        dcc.submit(Deadly(), BOARD, output=tmp_path / "fit", client=client)
        with Client(client.scheduler.address, set_as_default=False) as newcomer:
            with pytest.raises(dcc.InputError, match="died 10 times in a row"):
                dcc.attach(tmp_path / "fit", client=newcomer).result(timeout=200)
            job = dcc.submit(dcc.NBCC(max_iter=2), BOARD, output=tmp_path / "fit", client=newcomer)
            assert job.result(timeout=120).n_iter_ == 2


def test_a_killed_scheduler_is_one_message_and_the_fit_resumes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    dcc.convert(BOARD, tmp_path / "m")
    loopback = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    fit = "dcc fit m -o fit --model nbcc --max-iter 400"
    with ExitStack() as stack:

        def start(line):
            process = stack.enter_context(python("-m", *line.split(), cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start(f"dask scheduler --port {address.rpartition(':')[2]} {loopback}")
        start(f"dask worker {address} --no-nanny --nthreads 1 {loopback}")
        client = stack.enter_context(Client(address, set_as_default=False, timeout=20))
        job = dcc.submit(dcc.NBCC(burn_in=10**6), np.eye(9), output=tmp_path / "job", client=client)
        command = start(f"{fit} --scheduler {address}")
        wait_until(lambda: any((tmp_path / "fit.checkpoint").glob("run-0-*.npz")))
        scheduler.kill()
        errors = command.communicate(timeout=120)[1]
        assert "Traceback" not in errors
        assert "connection to the Dask scheduler was lost" in errors
        assert job.status().state == "lost"
        assert start(f"{fit} --resume").wait() == 0
    assert_identical(dcc.load(tmp_path / "fit"), dcc.NBCC(max_iter=400).fit(BOARD))
