import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score, consensus_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dcc
from dcc.models.registry import BUILT_IN
from tests.comparing import assert_identical

MODELS = [
    dcc.PONEOCC(effort=0.05, max_iter=2),
    dcc.LDCC(max_iter=8),
    dcc.NBCC(max_iter=8),
    dcc.Mondrian(max_iter=2),
    dcc.Ensemble(dcc.NBCC(max_iter=4), n_runs=2, max_iter=4),
    dcc.Recommender(n_fits=2, max_iter=4),
    dcc.Triclustering(n_init=1),
]
BOARD = dcc.datasets.make_checkerboard((150, 24), n_clusters=(3, 2), means=[[0, 3], [3, 0], [6, 6]])
VALUES = BOARD.matrix.to_numpy()


def expected_failures(model):
    failures = {"check_dtype_object": "Cells that are not numbers raise dcc.InputError, a ValueError, not a TypeError."}
    if hasattr(model, "predict_proba"):
        reason = "After fitting and predicting, the check takes anything with predict_proba for a classifier."
        failures |= dict.fromkeys(["check_estimator_sparse_array", "check_estimator_sparse_matrix"], reason)
    if isinstance(model, dcc.Recommender):
        failures["check_clustering"] = "In the check's blobs no cell is zero, so every row has chosen the same."
    return failures


def test_every_model_is_checked():
    assert [type(model).__name__ for model in MODELS] == [spec.name for spec in BUILT_IN]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(MODELS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [dcc.NBCC(max_iter=40), dcc.LDCC(n_row_clusters=3, max_iter=40)], ids=repr)
def test_a_pipeline_puts_new_rows_with_their_kind(model):
    pipeline = make_pipeline(StandardScaler(), model).set_output(transform="pandas")
    fitted = pipeline.fit_predict(VALUES[:100])
    assert adjusted_rand_score(BOARD.row_labels, np.append(fitted, pipeline.predict(VALUES[100:]))) == 1
    np.testing.assert_allclose(pipeline.transform(VALUES[100:]).sum(axis=1), 1, 1e-5)


def test_a_grid_search_needs_no_scorer_and_rejects_too_few_clusters():
    search = GridSearchCV(dcc.LDCC(n_column_clusters=2, max_iter=40), {"n_row_clusters": [1, 3]}, error_score="raise")
    assert search.fit(VALUES).best_params_ == {"n_row_clusters": 3}


def test_the_score_of_one_block_is_the_mean_log_density_of_its_cells():
    noise = np.random.default_rng(0).normal(3, 2, (400, 20))
    model = dcc.LDCC(n_row_clusters=1, n_column_clusters=1, max_iter=2).fit(noise)
    assert model.score(noise) == pytest.approx(-np.log(model.perplexity(noise)))
    assert model.score(noise) == pytest.approx(-np.log(2 * np.pi * np.e * noise.var()) / 2, abs=1e-3)


def test_columns_match_by_name_where_both_have_names_and_else_by_position():
    frame = pd.DataFrame(VALUES).add_prefix("c")
    named, unnamed = (dcc.NBCC(max_iter=20).fit(X) for X in (frame, VALUES))
    for labels in (named.predict(frame.iloc[:, :3:-1]), named.predict(VALUES), unnamed.predict(frame)):
        np.testing.assert_array_equal(labels, named.row_labels_)
    assert named.feature_names_in_.tolist() == frame.columns.tolist()


def test_sparse_rows_are_treated_as_dense_ones():
    counts = np.random.default_rng(0).poisson(np.abs(VALUES))
    model = dcc.NBCC(likelihood="poisson", max_iter=20).fit(sparse := scipy.sparse.coo_matrix(counts))
    np.testing.assert_array_equal(model.predict_proba(sparse), model.transform(counts))
    assert model.score(sparse) == model.score(counts)


def test_the_bicluster_interface():
    model = dcc.NBCC(max_iter=20).fit(VALUES)
    truth = (
        np.repeat(np.eye(3, dtype=bool)[:, BOARD.row_labels], 2, 0),
        np.tile(np.eye(2, dtype=bool)[:, BOARD.column_labels], (3, 1)),
    )
    assert consensus_score(model.biclusters_, truth) == 1
    np.testing.assert_array_equal(model.get_submatrix(1, VALUES), VALUES[np.ix_(model.rows_[1], model.columns_[1])])
    assert model.get_shape(1) == (50, 12)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_a_seed_that_is_stored_and_resumed(generator, tmp_path):
    first = dcc.NBCC(max_iter=4, random_state=generator(1)).fit(VALUES, checkpoint=tmp_path / "c")
    assert_identical(dcc.NBCC(max_iter=4, random_state=generator(1)).fit(VALUES), first)
    assert_identical(
        first.fit(VALUES, checkpoint=tmp_path / "c"), dcc.NBCC(max_iter=4, random_state=generator(1)).fit(VALUES)
    )
    first.save(tmp_path / "fit")
    assert_identical(dcc.load(tmp_path / "fit").fit(VALUES), first)
