"""A wide matrix is fitted as its transpose, and one that is long both ways has its columns swept by the workers."""

from concurrent.futures import CancelledError
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.engine.sample import MANY_COLUMNS, SampleSize
from dcc.engine.threads import ThreadExecutor
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.stopping import stop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LONG = MANY_COLUMNS + 2
MEANS = [[0, 4, 8], [8, 0, 4]]
BOARD = dcc.datasets.make_checkerboard((12, LONG), means=MEANS, missing=0.01)
WIDE = dcc.open(BOARD.matrix.to_numpy(), block_rows=5)


def long_both_ways():
    """Even rows have their counts in even columns, and odd rows in odd ones."""
    rows = np.repeat(np.arange(LONG), 16)
    columns = 2 * np.random.default_rng(0).integers(LONG // 2, size=len(rows)) + rows % 2
    return dcc.open(scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns))), block_rows=LONG // 2)


@pytest.fixture(scope="module")
def fitted():
    return dcc.NBCC().fit(WIDE)


def test_a_wide_fit_speaks_of_the_axes_as_they_were_given(fitted, tmp_path):
    fitted.save(tmp_path / "fit")
    model = dcc.load(tmp_path / "fit")
    assert ari(BOARD.row_labels, model.row_labels_) == ari(BOARD.column_labels, model.column_labels_) == 1
    assert model.history_.n_row_clusters.iloc[-1] == 2
    rows, columns = np.arange(12), np.arange(12) * 1000
    expected = BOARD.means[BOARD.row_labels[rows], BOARD.column_labels[columns]]
    assert model.predict(rows, columns, by="position") == pytest.approx(expected, abs=0.05)
    assert model.predict(WIDE).tolist() == model.row_labels_.tolist()
    assert model.cut(n_row_clusters=1, n_column_clusters=2).column_labels_.max() == 1


def test_numbers_features_and_an_earlier_fit_apply_to_their_own_axes(fitted):
    features = pd.DataFrame({"kind": BOARD.row_labels == 0})
    model = dcc.NBCC(n_row_clusters=1, n_column_clusters=2).fit(WIDE, init=fitted, row_features=features)
    assert (model.row_labels_.max(), model.column_labels_.max()) == (0, 1)
    with pytest.raises(dcc.InputError, match="n_row_clusters=13 is too many for 12 rows"):
        dcc.NBCC(n_row_clusters=13).fit(WIDE)


def test_wide_ldcc_is_the_fit_of_the_transpose():
    wide = dcc.LDCC(n_row_clusters=2, n_column_clusters=3, max_iter=4).fit(WIDE.to_numpy())
    tall = dcc.LDCC(n_row_clusters=3, n_column_clusters=2, max_iter=4).fit(WIDE.to_numpy().T)
    assert wide.row_probabilities_ == pytest.approx(tall.column_probabilities_, abs=0.01)
    assert ari(wide.column_labels_, tall.row_labels_) > 0.99


def test_wide_ldcc_names_the_axis_that_differs_from_init():
    first = dcc.LDCC(n_row_clusters=2, n_column_clusters=3, max_iter=2).fit(WIDE)
    with pytest.raises(dcc.InputError, match="n_row_clusters is 4, but init has 2"):
        dcc.LDCC(n_row_clusters=4).fit(WIDE, init=first)


@pytest.mark.slow
def test_overdispersed_columns_are_placed_like_the_rows_of_the_transpose(tmp_path):
    rng = np.random.default_rng(0)
    rates = np.exp(BOARD.means[BOARD.row_labels][:, BOARD.column_labels] / 3 + rng.normal(size=LONG))
    counts = rng.negative_binomial(2, 2 / (2 + rates * rng.lognormal(size=(12, 1))))
    wide, tall = (dcc.NBCC(likelihood="poisson", max_iter=4).fit(values) for values in (counts, counts.T))
    wide.save(tmp_path / "fit")
    placed = dcc.load(tmp_path / "fit").place_columns(counts[:, :500]).to_numpy()
    assert placed == pytest.approx(tall.place_rows(counts.T[:500]).to_numpy(), abs=0.02)


@pytest.mark.slow
def test_columns_are_clustered_without_statistics_of_each(monkeypatch):
    sizes, run = [], ThreadExecutor.run

    def measuring(executor, sweep, *rest):
        whole = run(executor, sweep, *rest)
        if sweep.function.__name__ == "_visit_rows" and (sums := whole.subtrees[0].statistics[1]):
            sizes.extend(of_view.columns.size for of_view in sums)
        return whole

    monkeypatch.setattr(ThreadExecutor, "run", measuring)
    model = dcc.NBCC().fit(long_both_ways())
    assert min(ari(np.arange(LONG) % 2, labels) for labels in (model.row_labels_, model.column_labels_)) > 0.99
    assert set(sizes) == {0}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "make"),
    [(dcc.NBCC(), lambda: WIDE), (dcc.LDCC(max_iter=4), lambda: WIDE), (dcc.NBCC(max_iter=4), long_both_ways)],
    ids=["wide", "ldcc", "both"],
)
def test_the_same_on_a_cluster_and_after_stops(model, make, cluster, tmp_path):
    matrix = make()
    expected = clone(model).fit(matrix)
    assert_identical(clone(model).fit(matrix, client=cluster), expected)
    for _ in range(2):
        with suppress(CancelledError):
            clone(model)._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path)), stop, {})
    assert_identical(clone(model).fit(matrix, checkpoint=tmp_path), expected)


@pytest.mark.parametrize("measure", ["auto", "residue"])
def test_poneocc_searches_some_columns_and_reports_all(measure, monkeypatch, cluster, tmp_path):
    monkeypatch.setattr("dcc.engine.sample.MANY_COLUMNS", 1000)
    monkeypatch.setattr("dcc.models.poneocc.prepare.scaling.COLUMNS_FOR_COCLUSTERS", SampleSize(np.inf, 512, 0))
    planted = dcc.datasets.make_planted((60, 2400), cocluster_shape=(20, 600), noise=0.03, mirrored=0.3)
    values = np.hstack([planted.matrix.to_numpy(), np.zeros((60, 1))])
    matrix, model = dcc.open(values, block_rows=25), dcc.PONEOCC(measure=measure, effort=0.2, min_columns=400)
    expected = clone(model).fit(matrix)
    assert dcc.metrics.recovery(expected.coclusters_, planted.coclusters) > 0.95
    with suppress(CancelledError):
        clone(model)._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path)), stop, {})
    assert_identical(clone(model).fit(matrix, checkpoint=tmp_path, client=cluster), expected)
