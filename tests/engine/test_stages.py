"""Every stage of a default fit shows itself, can be cancelled, and survives a kill."""

import signal
from concurrent.futures import CancelledError
from itertools import groupby
from types import SimpleNamespace

import pytest
from sklearn.base import clone

import dcc
from dcc.engine.progress import Forecast
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.processes import python
from tests.samples import shrink_samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOARD = dcc.open(dcc.datasets.make_checkerboard((6000, 40), n_clusters=(4, 3)).matrix.to_numpy(), block_rows=2500)
PLANTED = dcc.datasets.make_planted((4000, 60), cocluster_shape=(400, 20), noise=0.05).matrix
FITS = {
    "nbcc": (
        dcc.NBCC(n_row_clusters=3),
        BOARD,
        [
            "summarise",
            "adapt the likelihood",
            "search a sample",
            "assign all rows",
            "report",
            "refine the numbers given",
        ],
    ),
    "poneocc": (
        dcc.PONEOCC(effort=0.2, n_row_clusters=8),
        dcc.open(PLANTED.to_numpy(), block_rows=1500),
        [
            *("summarise", "find column effects", "search a grid", "propose", "refine"),
            *("find levels", "select", "report"),
        ],
    ),
    "triclustering": (dcc.Triclustering(), BOARD, ["summarise", "search a sample", "assign all rows"]),
}
KILLED = """
import os, signal, sys, pytest
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.engine.test_stages import FITS, shrink_samples

name, stage, folder = sys.argv[1:]
patch, begun = pytest.MonkeyPatch().setattr, []
shrink_samples(patch)
patch("dcc.engine.checkpoints.Checkpointer.is_due", lambda saver: True)

def observe(report):
    begun.append(report.stage if report.is_start else begun[-1])
    # A little way into the stage, or where it has no steps, as the next would begin.
    if begun.count(stage) > 2 or (stage in begun and begun[-1] != stage) or stage == begun[-1] == "report":
        os.kill(os.getpid(), signal.SIGKILL)

FITS[name][0]._fit_matrix(FITS[name][1], Where(checkpoint=Location.of(folder)), observe, {})
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    shrink_samples(monkeypatch.setattr)


@pytest.mark.parametrize("name", FITS)
def test_stages_come_in_order_and_progress_never_falls(name):
    (model, matrix, stages), reports = FITS[name], []
    clone(model)._fit_matrix(matrix, Where(), reports.append, {})
    assert [report.stage for report in reports if report.is_start] == stages
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert len(list(groupby(fractions))) > len(stages)


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_fit_that_is_cancelled_at_each_stage_never_repeats_a_step(name, tmp_path):
    (model, matrix, stages), undisturbed, steps = FITS[name], [], []
    (expected := clone(model))._fit_matrix(matrix, Where(), undisturbed.append, {})
    resumed, where, waiting = clone(model), Where(checkpoint=Location.of(tmp_path)), list(stages)

    def observe(report):
        steps.append(report)
        if waiting and report.stage == waiting[0]:
            del waiting[0]
            raise CancelledError

    for _ in stages:
        with pytest.raises(CancelledError):
            resumed._fit_matrix(matrix, where, observe, {})
    resumed._fit_matrix(matrix, where, observe, {})
    assert_identical(resumed, expected)
    assert sum(not report.is_start for report in steps) == sum(not report.is_start for report in undisturbed)


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_fit_that_is_killed_in_each_stage_resumes_to_the_same_bits(name, tmp_path):
    model, matrix, stages = FITS[name]
    expected = clone(model).fit(matrix)
    for stage in stages:
        with python("-c", KILLED, name, stage, tmp_path / stage) as killed:
            assert killed.wait() == -signal.SIGKILL, killed.stderr.read()
        assert_identical(clone(model).fit(matrix, checkpoint=tmp_path / stage), expected)


def test_the_time_left_leaves_out_compiling_and_what_was_done_before(monkeypatch):
    clock, compiling = [0.0], SimpleNamespace(done=True, duration=20.0)
    monkeypatch.setattr("dcc.engine.progress.time", SimpleNamespace(perf_counter=lambda: clock[0]))
    forecast = Forecast(compiling)
    assert forecast.seconds_left(0.5) is None
    clock[0] = 23.0
    assert forecast.seconds_left(0.6) == pytest.approx(12)
