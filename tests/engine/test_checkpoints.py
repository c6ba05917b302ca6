from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
from sklearn.base import clone

import dcc
from dcc.engine.threads import ThreadExecutor
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical

PLANTED = dcc.open(dcc.datasets.make_planted(noise=0.1).matrix, block_rows=70)
RATINGS = dcc.open(dcc.datasets.make_ratings((90, 40), density=0.5).matrix, block_rows=40)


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
    def stop(report):
        raise CancelledError

    expected = clone(model).fit(matrix)
    monkeypatch.setattr(ThreadExecutor, "inline_state_bytes", 0)
    where, resumed = Where(n_threads=1, checkpoint=Location.of(tmp_path / "c")), clone(model)
    for n_stops in count():
        with suppress(CancelledError):
            resumed._fit_matrix(matrix, where, stop, {})
            break
        assert n_stops < 100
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
    (checkpoint / "run-0.npz").write_bytes((checkpoint / "run-0.npz").read_bytes()[:-30])
    with pytest.raises(dcc.InputError, match="damaged"):
        first.fit(values, checkpoint=checkpoint)
