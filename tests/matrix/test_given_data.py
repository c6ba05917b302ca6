"""Data that is given to a fitted model is judged by its values, and not only by its names and shape."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

import dcc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TYPES = np.arange(240) % 3
RNG = np.random.default_rng(0)
RATES = np.where(TYPES[:, None] == np.arange(60) % 5, 4, 0.5) * RNG.lognormal(0, 0.7, 60)
COUNTS = pd.DataFrame(RNG.poisson(RATES * RNG.uniform(0.5, 2, (240, 1)))).rename("c{}".format).add_prefix("g")
MEASURED = COUNTS * 0 + RNG.normal(np.log(RATES), 0.5)
STEPS = {
    "standardize": (MEASURED * 3 + 20, lambda matrix: matrix.standardize("columns")),
    "standardize, near 0": (MEASURED, lambda matrix: matrix.standardize("columns")),
    "standardize counts": (COUNTS, lambda matrix: matrix.standardize("columns")),
    "log": (COUNTS, lambda matrix: matrix.normalize_total().log1p()),
    "log of fractions": (np.exp(MEASURED + 2), lambda matrix: matrix.log1p()),
    "log, standardize": (COUNTS, lambda matrix: matrix.log1p().most_variable(40).standardize("columns")),
    "tfidf": (COUNTS, lambda matrix: matrix.tfidf()),
    "binarize": (COUNTS, lambda matrix: matrix.binarize(2)),
}


@pytest.fixture(scope="module", params=STEPS)
def fitted(request, tmp_path_factory):
    """Through a stored matrix and a stored fit, which must both keep what they know."""
    (raw, prepare), folder = STEPS[request.param], tmp_path_factory.mktemp("given")
    matrix = dcc.convert(prepare(dcc.open(raw)), folder / "m")
    dcc.NBCC(max_iter=8).fit(matrix).save(folder / "fit")
    return dcc.load(folder / "fit"), raw, matrix.to_pandas()


def test_prepared_rows_never_get_the_steps_again(fitted):
    model, raw, prepared = fitted
    for rows in (slice(1, None), slice(0, 12)):
        with pytest.raises(dcc.InputError, match="prepared=True"):
            model.predict(prepared[rows])
        np.testing.assert_array_equal(model.predict(dcc.open(prepared[rows], prepared=True)), model.predict(raw[rows]))


def test_raw_rows_are_not_doubted_even_alone_or_from_one_cluster(fitted):
    model, raw, _ = fitted
    expected = model.predict(raw)
    for rows in [*(one == TYPES for one in range(3)), *(slice(row, row + 1) for row in range(12))]:
        np.testing.assert_array_equal(model.predict(raw[rows]), expected[rows])


def test_markers_and_plots_take_the_fitted_values_at_either_end_of_the_steps_and_no_others(fitted):
    model, raw, prepared = fitted
    expected, is_cut = dcc.markers(model, prepared, 3), prepared.shape != raw.shape
    # What most_variable left out is searched too.
    for given in (prepared.to_numpy(np.float32), *(() if is_cut else (raw, raw.astype(np.float32)))):
        pd.testing.assert_frame_equal(dcc.markers(model, given, 3), expected, atol=1e-4)
    for use in (dcc.markers, dcc.plots.heatmap, lambda own, X: dcc.plots.profiles(own.coclusters_[0], X)):
        with pytest.raises(dcc.InputError, match="other values.*prepared=True"):
            use(model, raw.to_numpy()[::-1])


def test_logged_cells_are_refused_until_the_user_says_what_they_are():
    model = dcc.NBCC(max_iter=8).fit(dcc.open(COUNTS).normalize_total().log1p())
    logged = np.log1p(COUNTS.div(COUNTS.sum(axis=1), axis=0) * 1e4)[:100]
    cells = anndata.AnnData(scipy.sparse.csr_matrix(logged), logged[[]], logged.T[[]])
    with pytest.raises(dcc.InputError, match="has had this step.*prepared=False"):
        model.place_rows(cells)
    twice = dcc.open(cells).normalize_total(COUNTS.sum(axis=1).median()).log1p()
    pd.testing.assert_frame_equal(model.place_rows(dcc.open(cells, prepared=False)), model.place_rows(twice))


@pytest.mark.parametrize(
    ("values", "other"),
    [(COUNTS, np.log1p(COUNTS)), (np.log1p(COUNTS), COUNTS), (MEASURED + 280, MEASURED + 6.85)],
    ids=["logs for counts", "counts for logs", "Celsius for Kelvin"],
)
def test_a_fit_without_steps_refuses_another_scale(values, other):
    model = dcc.NBCC(max_iter=8).fit(values)
    for use in (lambda X: model.predict(X), model.score, model.perplexity, lambda X: dcc.markers(model, X)):
        with pytest.raises(dcc.InputError, match="prepared=True"):
            use(other)
    assert len(model.predict(dcc.open(other, prepared=True))) == len(other)


@pytest.mark.parametrize("model", [dcc.NBCC(max_iter=8), dcc.LDCC(n_row_clusters=3, max_iter=8)], ids=["NBCC", "LDCC"])
def test_columns_that_the_fit_never_saw_are_no_evidence(model):
    unknown = pd.DataFrame(np.random.default_rng(1).normal(1000, 0.3, (240, 340)), MEASURED.index).add_prefix("other")
    model.fit(MEASURED)
    with pytest.warns(UserWarning, match="Unknown columns are left out"):
        placed = model.place_rows(unknown.join(MEASURED))
    pd.testing.assert_frame_equal(placed, model.place_rows(MEASURED))
    assert model.score(unknown.join(MEASURED)) == model.score(MEASURED)
    assert adjusted_rand_score(model.row_labels_, placed.idxmax(axis=1)) == 1


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_markers_shares_are_those_of_the_raw_cells(axis):
    matrix = dcc.open(COUNTS).log1p().standardize(axis)[:, ::2].T
    model = dcc.NBCC(max_iter=8).fit(matrix)
    table = dcc.markers(model, COUNTS, 3, axis="columns")
    shares = (COUNTS > 0).groupby(model.column_labels_).mean()
    np.testing.assert_allclose(
        table.share, [shares.at[pair] for pair in zip(table.iloc[:, 0], table.name, strict=True)]
    )
    assert np.isfinite(table.effect_size).all()


def test_one_row_of_z_scores_is_told_from_shallow_counts():
    model = dcc.NBCC(max_iter=8).fit(matrix := dcc.open(COUNTS).standardize("columns"))
    assert len(model.predict(COUNTS // 5)) == 240
    for row in range(10):
        with pytest.raises(dcc.InputError, match="prepared=True"):
            model.predict(matrix.to_pandas()[row : row + 1])


def test_zeros_that_became_gaps_are_other_values_and_halves_are_ratings():
    with pytest.raises(dcc.InputError, match="other values"):
        dcc.markers(dcc.NBCC(max_iter=8).fit(COUNTS), COUNTS.where(COUNTS > 0))
    ratings = COUNTS.clip(1, 5)
    assert len(dcc.NBCC(likelihood="gaussian", max_iter=8).fit(ratings).predict(ratings.clip(1.5, 4.5))) == 240
