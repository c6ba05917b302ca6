import errno
import signal
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import fsspec
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import dcc
from dcc.cli.main import main
from dcc.engine.threads import ThreadExecutor
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.processes import output_of, python
from tests.stopping import stop

PLANTED = dcc.open(dcc.datasets.make_planted(noise=0.1).matrix, block_rows=70)
RATINGS = dcc.open(dcc.datasets.make_ratings((90, 40), density=0.5).matrix, block_rows=40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "matrix"),
    [
        (dcc.PONEOCC(effort=0.2), PLANTED),
        (dcc.LDCC(inference="collapsed-gibbs", max_iter=8), RATINGS),
        (dcc.LDCC(inference="cvb", max_iter=4), RATINGS),
        (dcc.NBCC(max_iter=8, n_chains=2), PLANTED),
        (dcc.Mondrian(max_iter=6), RATINGS),
        (dcc.Ensemble(dcc.NBCC(max_iter=4), n_runs=2, consensus="mondrian", max_iter=8), RATINGS),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore:The chains")
def test_a_fit_stopped_after_every_step_equals_an_undisturbed_one(model, matrix, tmp_path, monkeypatch):
    # Few entries make the variational methods' warm-up long.
    monkeypatch.setattr("dcc.models.bayes.ldcc.estimator._MOST_SWEEPS", 100)
    expected = clone(model).fit(matrix)
    monkeypatch.setattr(ThreadExecutor, "inline_state_bytes", 0)
    where, resumed = Where(n_threads=1, checkpoint=Location.of(tmp_path / "c")), clone(model)
    for n_stops in count():
        with suppress(CancelledError):
            resumed._fit_matrix(matrix, where, stop, {})
            break
        assert n_stops < 200
    assert n_stops >= 4
    assert_identical(resumed, expected)


def test_a_checkpoint_of_another_fit_is_refused_with_the_reason(tmp_path):
    values, checkpoint = np.random.default_rng(0).random((20, 10)), tmp_path / "c"
    first = dcc.NBCC(max_iter=4, random_state=None).fit(values, checkpoint=checkpoint)
    assert_identical(clone(first).fit(values, checkpoint=checkpoint), first)
    for model, data, message in [
        (clone(first).set_params(max_iter=5), values, "max_iter=4, not 5"),
        (dcc.LDCC(), values, "model='NBCC'"),
        (first, values[::-1], "other data"),
    ]:
        with pytest.raises(dcc.InputError, match=message):
            model.fit(data, checkpoint=checkpoint)
    with pytest.raises(dcc.InputError, match="not a checkpoint"):
        first.fit(values, checkpoint=tmp_path)
    (checkpoint / "run-0-search-and-sample.npz").write_bytes(
        (checkpoint / "run-0-search-and-sample.npz").read_bytes()[:-30]
    )
    with pytest.raises(dcc.InputError, match="damaged"):
        first.fit(values, checkpoint=checkpoint)


def test_the_same_bytes_in_another_shape_are_other_data(tmp_path):
    values = np.random.default_rng(0).random((20, 10))
    dcc.NBCC(max_iter=4).fit(values, checkpoint=tmp_path / "c")
    with pytest.raises(dcc.InputError, match="shape='20 x 10', not '10 x 20'"):
        dcc.NBCC(max_iter=4).fit(values.reshape(10, 20), checkpoint=tmp_path / "c")


@pytest.mark.parametrize("flag", ["--overwrite", "--resume"])
def test_a_second_fit_is_kept_out_of_a_checkpoint_in_use(flag, tmp_path):
    matrix, results = dcc.convert(RATINGS, tmp_path / "m"), []
    line = f"fit {tmp_path}/m -o {tmp_path}/fit --model nbcc --max-iter 4 {flag}"

    def intrude(report):
        with ThreadPoolExecutor(1) as elsewhere:
            results.append(elsewhere.submit(CliRunner().invoke, main, line).result())

    model = dcc.NBCC(max_iter=4)
    model._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path / "fit.checkpoint")), intrude, {})
    assert "Another fit is using the checkpoint" in results[0].stderr
    assert_identical(model, dcc.NBCC(max_iter=4).fit(matrix))


def test_without_locks_a_fit_notices_that_its_checkpoint_was_taken_over(tmp_path):
    url, memory = f"memory://{tmp_path.name}", fsspec.filesystem("memory")

    def take_over(report):
        memory.rm(url, recursive=True)
        dcc.NBCC(max_iter=2).fit(RATINGS, checkpoint=url)

    with pytest.raises(dcc.InputError, match="Another fit is using"):
        dcc.NBCC(max_iter=4)._fit_matrix(RATINGS, Where(checkpoint=Location.of(url)), take_over, {})


def test_a_run_of_another_fit_is_not_resumed(tmp_path):
    for seed in range(2):
        dcc.NBCC(max_iter=4, random_state=seed).fit(RATINGS, checkpoint=tmp_path / str(seed))
    (tmp_path / "1/run-0-search-and-sample.npz").replace(tmp_path / "0/run-0-search-and-sample.npz")
    with pytest.raises(dcc.InputError, match="progress of another fit"):
        dcc.NBCC(max_iter=4).fit(RATINGS, checkpoint=tmp_path / "0")


WITHOUT_FLOCK = """
import fcntl, os, signal, socket, sys
from dcc.cli.main import main
from dcc.engine.checkpoints import Checkpointer

code, host = int(sys.argv.pop(1)), sys.argv.pop(1)
def flock(*_):
    raise OSError(code, os.strerror(code))
fcntl.flock, socket.gethostname, save = flock, lambda: host, Checkpointer.save
if host == "first":
    Checkpointer.save = lambda *arguments: save(*arguments) or os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_killed_command_resumes_on_another_machine(code, tmp_path):
    matrix = dcc.convert(RATINGS, tmp_path / "m")
    line = f"fit {tmp_path}/m -o {tmp_path}/fit --model nbcc --max-iter 4".split()
    with python("-c", WITHOUT_FLOCK, code, "first", *line) as killed:
        assert killed.wait() == -signal.SIGKILL, killed.stderr.read()
    output_of("-c", WITHOUT_FLOCK, code, "second", *line, "--resume")
    assert_identical(dcc.load(tmp_path / "fit"), dcc.NBCC(max_iter=4).fit(matrix))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit", "m"]


def test_a_fit_that_resumes_on_another_processor_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, suppress(CancelledError):
        patch.setattr("dcc.engine.session.arithmetic", lambda: "an abacus")
        dcc.NBCC(max_iter=4)._fit_matrix(RATINGS, Where(checkpoint=Location.of(tmp_path / "c")), stop, {})
    with pytest.warns(UserWarning, match="round differently: an abacus"):
        dcc.NBCC(max_iter=4).fit(RATINGS, checkpoint=tmp_path / "c")


def test_one_large_value_does_not_hide_that_the_data_is_another(tmp_path):
    ours, theirs = np.random.default_rng(0).random((2, 20, 10)) + 1e6
    dcc.NBCC(max_iter=4).fit(ours, checkpoint=tmp_path)
    with pytest.raises(dcc.InputError, match="other data"):
        dcc.NBCC(max_iter=4).fit(theirs, checkpoint=tmp_path)
