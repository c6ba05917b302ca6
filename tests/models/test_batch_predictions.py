"""Predicting cells and placing new items, after a fit with batches."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from tests.batches import COUNTS, MODELS, by_name, in_batches

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_an_ensemble_s_fits_and_fit_transform_keep_the_batches():
    model = dcc.Ensemble(dcc.NBCC(max_iter=10), n_runs=2, max_iter=10)
    memberships = model.fit_transform(COUNTS.values, row_batches=COUNTS.batches)
    np.testing.assert_array_equal(memberships, model.place_rows(COUNTS.values, batches=COUNTS.batches))
    pairs = np.arange(100), np.arange(100)
    np.testing.assert_allclose(dcc.Ensemble.from_results(model.estimators_).predict(*pairs), model.predict(*pairs))


def test_a_new_batch_is_placed_beside_columns_that_only_have_features():
    features = pd.DataFrame({"length": np.arange(121.0)})
    model = dcc.NBCC(max_iter=20).fit(COUNTS.values, row_batches=COUNTS.batches, column_features=features)
    assert ari(model.place_rows(COUNTS.values, batches=COUNTS.batches + 5).idxmax(axis=1), COUNTS.types) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, **by_name)
@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_cells_are_predicted_with_their_batch(model, kind):
    data = in_batches(kind, shape=(300, 120))
    model, (rows, columns) = clone(model).fit(data.values, row_batches=data.batches), np.indices((300, 120))
    predicted = model.predict(rows.ravel(), columns.ravel()).reshape(rows.shape)
    assert np.corrcoef(predicted.ravel(), data.means.ravel())[0, 1] > 0.95
    assert np.mean(predicted) == pytest.approx(data.means.mean(), rel=0.03)
    gaps = scipy.sparse.csr_array(([data.values[7, 0]], ([7], [0])), (300, 120))
    best = model.recommend(dcc.open(gaps, absent="missing"), 3, rows=[7])
    np.testing.assert_allclose(best.prediction, np.sort(predicted[7, 1:])[:-4:-1], rtol=1e-4)
    truth = scipy.stats.poisson(data.means).logpmf if kind == "counts" else scipy.stats.norm(data.means).logpdf
    assert model.perplexity(data.values) == pytest.approx(np.exp(-truth(data.values).mean()), rel=0.1)


@pytest.mark.parametrize("model", MODELS[::2], **by_name)
@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_new_rows_are_placed_from_a_known_batch_or_a_new_one(model, kind):
    data = in_batches(kind, [[1, 1, 1], [1, 1, 1], [8, 1, 1]], (900, 120), effect=1.2)
    is_new = (data.batches == 2) | (np.arange(900) >= 600)
    model = clone(model).fit(data.values[~is_new], row_batches=data.batches[~is_new])
    placed = model.place_rows(data.values[is_new], batches=data.batches[is_new]).to_numpy().argmax(axis=1)
    labels, types = np.append(model.row_labels_, placed), np.append(data.types[~is_new], data.types[is_new])
    assert ari(labels, types) >= 0.95


def test_new_rows_take_their_batches_from_the_same_annotation_or_else_warn():
    cells = COUNTS.to_anndata()
    model = dcc.NBCC(max_iter=20).fit(cells[:300], row_batches="donor")
    expected = model.place_rows(cells[300:].to_df(), batches=cells.obs.donor)
    pd.testing.assert_frame_equal(model.place_rows(cells[300:]), expected, atol=1e-5)
    assert model.score(cells[300:]) > model.score(cells[300:].to_df())
    with pytest.warns(UserWarning, match="those of these rows are unknown"):
        model.predict(cells[300:].to_df())
    with pytest.raises(dcc.InputError, match="after a fit with column_batches"):
        model.place_columns(cells[:300], batches="donor")


def test_fitted_rows_are_known_by_name_but_not_by_number():
    named = COUNTS.to_anndata().to_df()
    model = dcc.NBCC(max_iter=6).fit(named, row_batches=COUNTS.batches)
    pd.testing.assert_frame_equal(
        model.place_rows(named[:50]), model.place_rows(named[:50], batches=COUNTS.batches[:50])
    )
    numbered = named.reset_index(drop=True).rename(index=str)
    with pytest.warns(UserWarning, match="those of these rows are unknown"):
        model.fit(numbered, row_batches=COUNTS.batches).place_rows(numbered[:50])


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_items_across_the_batches_tell_their_own_effects(kind):
    data = in_batches(kind)
    model = dcc.NBCC(max_iter=30).fit(data.values.T[:90], column_batches=data.batches)
    labels = np.append(model.row_labels_, model.predict(data.values.T[90:]))
    assert ari(labels, np.minimum(np.arange(120) % 6, 3)) >= 0.95
    with pytest.raises(dcc.InputError, match="cannot be predicted"):
        model.with_rows(data.values.T[90:])
