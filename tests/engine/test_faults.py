"""Real processes are killed, added and left behind, and the result keeps every bit."""

import html
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import dcc
from dcc.cli.main import main
from dcc.engine.cluster import local_cluster
from tests.comparing import assert_identical
from tests.processes import wait_until

pytestmark = pytest.mark.slow

CASES = {
    "poneocc": (dcc.PONEOCC(effort=0.2), dcc.datasets.make_planted(noise=0.1).matrix, "--effort 0.2"),
    "ldcc": (
        dcc.LDCC(inference="collapsed-gibbs", max_iter=30),
        dcc.datasets.make_ratings((200, 60), density=0.5).matrix,
        "--model ldcc --inference collapsed-gibbs --max-iter 30",
    ),
}
SUBMIT = """
import sys, dcc, distributed
address, source, output, reference = sys.argv[1:]
dcc.submit(dcc.load(reference), source, output=output, client=distributed.Client(address))
"""
# The command, but it dies by `signal` in its third checkpoint, with half of the file written.
DIE_WRITING = """
import os, pathlib, sys
from signal import SIGINT, default_int_handler, signal
signal(SIGINT, default_int_handler)  # A shell's background jobs start with it ignored.
from dcc.cli.main import main
from dcc.engine import checkpoints
checkpoints.Checkpointer.is_due = lambda self: True
write, calls, signal = pathlib.Path.write_bytes, [], int(sys.argv.pop(1))
def dying(path, content):
    if "run-0" in path.name and (calls.append(path) or len(calls) == 3):
        write(path, content[: len(content) // 2])
        os.kill(os.getpid(), signal)
    return write(path, content)
pathlib.Path.write_bytes = dying
main()
"""


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    model, source, flags = CASES[request.param]
    matrix = dcc.convert(source, tmp_path / "m.zarr", block_rows=50)
    return clone(model).fit(matrix), matrix, flags


def coordinator_process(client):
    """Of the worker on which a job's task runs."""

    def find(dask_scheduler):
        return next(task.processing_on.address for key, task in dask_scheduler.tasks.items() if "dcc-job" in str(key))

    return client.run(os.getpid)[client.run_on_scheduler(find)]


class DiesOnce:
    """An array whose reader is killed, in the middle of a sweep, the first time it asks for the last block."""

    def __init__(self, array, flag):
        self.array, self.flag = array, flag

    def __getattr__(self, name):
        return (
            getattr(vars(self).get("array"), name)
            if name in ("shape", "dtype")
            else object.__getattribute__(self, name)
        )

    def __getitem__(self, span):
        if span.stop == self.array.shape[0] and not self.flag.exists():
            self.flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.array[span]


def test_a_worker_killed_mid_sweep_then_one_added_then_the_coordinators(case, tmp_path):
    expected, matrix, _ = case
    part = "values" if matrix.absent else "array"
    dying = replace(matrix.source, **{part: DiesOnce(getattr(matrix.source, part), tmp_path / "died")})
    with local_cluster(1) as client:
        assert_identical(clone(expected).fit(replace(matrix, source=dying), client=client), expected)
        assert (tmp_path / "died").exists()
        # On one worker with one thread, which the coordinator must share with the sweeps.
        job = dcc.submit(expected, matrix, output=tmp_path / "fit", client=client)
        wait_until(lambda: any((tmp_path / "fit.job/checkpoint").glob("run-0-*.npz")))
        victim = coordinator_process(client)
        os.kill(victim, signal.SIGSTOP)
        assert json.loads((tmp_path / "fit.job/status.json").read_text())["status"]["state"] == "running"
        client.cluster.scale(2)
        client.wait_for_workers(2)
        os.kill(victim, signal.SIGKILL)
        assert_identical(job.result(timeout=120), expected)


@pytest.mark.parametrize("way", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda way: way.name)
def test_a_command_killed_while_it_writes_a_checkpoint_resumes(case, way, cluster, tmp_path):
    expected, _, flags = case
    line = [
        "fit",
        f"{tmp_path}/m.zarr",
        "-o",
        f"{tmp_path}/fit",
        "--scheduler",
        cluster.scheduler.address,
        *flags.split(),
    ]
    died = subprocess.run([sys.executable, "-c", DIE_WRITING, str(way.value), *line], capture_output=True)
    assert died.returncode == (-9 if way == signal.SIGKILL else 128 + way), died.stderr
    assert "--resume" in CliRunner().invoke(main, line).stderr
    assert CliRunner().invoke(main, [*line, "--resume"]).exit_code == 0
    assert_identical(dcc.load(tmp_path / "fit"), expected)
    assert not (tmp_path / "fit.checkpoint").exists()


def test_a_job_outlives_its_submitter_beside_another_job(case, cluster, tmp_path):
    expected, matrix, _ = case
    expected.save(tmp_path / "reference")
    paths = [tmp_path / name for name in ("m.zarr", "fit", "reference")]
    endless = dcc.submit(dcc.NBCC(burn_in=10**6), matrix.to_numpy(), output=tmp_path / "endless", client=cluster)
    subprocess.run([sys.executable, "-c", SUBMIT, cluster.scheduler.address, *paths], check=True)
    assert_identical(dcc.attach(tmp_path / "fit", client=cluster).result(timeout=120), expected)
    assert "running" in endless._repr_html_()
    with pytest.raises(dcc.InputError, match="already writing"):
        dcc.submit(dcc.NBCC(), matrix, output=tmp_path / "endless", client=cluster)
    endless.cancel(timeout=60)
    wait_until(lambda: not any(cluster.processing().values()))
    with pytest.raises(CancelledError):
        endless.result()


def test_a_job_reports_its_fault(cluster, tmp_path):
    job = dcc.submit(dcc.NBCC(likelihood="poisson"), [[-1, 1]], output=tmp_path / "fit", client=cluster)
    with pytest.raises(dcc.InputError, match="not a count"):
        job.result(timeout=60)
    with pytest.raises(dcc.InputError, match="No job"):
        dcc.attach(tmp_path / "typo")


def test_a_jobs_warnings_reach_its_result_its_repr_and_the_command(cluster, tmp_path):
    values, note = np.random.default_rng(0).random((300, 5)), "The feature 'street' has over"
    streets = pd.DataFrame({"street": [f"no. {number}" for number in range(300)]})
    job = dcc.submit(dcc.NBCC(max_iter=4), values, output=tmp_path / "fit", client=cluster, row_features=streets)
    with pytest.warns(UserWarning, match=note):
        model = job.result(timeout=60)
    shown = [repr(job), repr(model), CliRunner().invoke(main, ["info", f"{tmp_path}/fit"]).output]
    assert all(note in text for text in [*shown, job._repr_html_(), html.unescape(model._repr_html_())])
