"""Data that no textbook likelihood fits: over-dispersed, fractional, heavy-tailed, or with errors in it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari

import dcc

BOARD = dcc.datasets.make_checkerboard((600, 90), means=[[0, 1, 2], [1, 0, 2], [2, 1, 0], [0, 2.5, 0.5]], noise=1)
MEANS = BOARD.means[BOARD.row_labels][:, BOARD.column_labels]
each_model = pytest.mark.parametrize(
    "model", [dcc.NBCC(max_iter=30), dcc.LDCC(n_row_clusters=4, n_column_clusters=3, max_iter=30)], ids=repr
)


def negative_binomial(means, rng):
    return rng.negative_binomial(2, 2 / (2 + means))


def tf_idf(rng):
    return TfidfTransformer().fit_transform(scipy.sparse.csr_array(rng.poisson(0.15 * np.exp(MEANS))))


@pytest.mark.parametrize(
    ("draw", "likelihood"),
    [
        (lambda rng: negative_binomial(2 * np.exp(MEANS), rng), "poisson"),
        (lambda rng: MEANS + rng.standard_t(3, MEANS.shape), "gaussian"),
        (lambda rng: tf_idf(rng).toarray(), "poisson"),
    ],
    ids=["over-dispersed", "heavy-tailed", "TF-IDF"],
)
def test_planted_clusters_are_found(draw, likelihood):
    model = dcc.NBCC(max_iter=60).fit(draw(np.random.default_rng(0)))
    assert model.likelihood_ == likelihood
    assert ari(model.row_labels_, BOARD.row_labels) >= 0.9
    assert ari(model.column_labels_, BOARD.column_labels) >= 0.9


def test_over_dispersed_noise_is_one_block():
    noise = negative_binomial(np.full((600, 90), 5.0), np.random.default_rng(0))
    assert len(dcc.NBCC(max_iter=60).fit(noise).coclusters_) == 1


def test_the_unit_of_weights_does_not_matter():
    weights = tf_idf(np.random.default_rng(0)).toarray()
    small, large = (dcc.NBCC(max_iter=30).fit(weights * unit) for unit in (1e-4, 1e4))
    assert ari(small.row_labels_, large.row_labels_) >= 0.95


@each_model
def test_one_wild_cell_is_named_and_withstood(model):
    frame = BOARD.matrix.to_pandas().rename(index="gene {}".format, columns="sample {}".format)
    frame += 2 * MEANS
    frame.iloc[7, 3] = 1e6
    with pytest.warns(UserWarning, match=r"1e\+06 in row 'gene 7', column 'sample 3'"):
        model.fit(dcc.open(frame, block_rows=250))
    assert ari(model.row_labels_, BOARD.row_labels) >= 0.9
    assert frame.iloc[7, 3] == 1e6


@pytest.mark.parametrize("model", [dcc.NBCC(max_iter=30), dcc.Mondrian(max_iter=30)], ids=repr)
@pytest.mark.parametrize("factor", [100, 10_000])
def test_a_row_on_another_scale_does_not_hide_the_others(model, factor):
    """It may take a cluster for itself, so the number of clusters must be free."""
    values = BOARD.matrix.to_pandas().to_numpy(copy=True)
    values[5] *= factor
    assert ari(model.fit(values).row_labels_, BOARD.row_labels) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("freedom", [2, 3])
def test_groups_that_differ_only_in_spread_are_found_under_heavy_tails(freedom):
    is_wide = np.arange(600) % 2
    values = np.random.default_rng(0).standard_t(freedom, (600, 90)) * (1 + 2 * is_wide[:, None])
    assert ari(dcc.NBCC().fit(values).row_labels_, is_wide) >= 0.9


@pytest.mark.parametrize("factor", [100, 10_000])
@pytest.mark.parametrize("cells", [np.s_[5], np.s_[:, :2]], ids=["a row", "two columns"])
def test_whole_numbers_on_another_scale_do_not_hide_the_others(cells, factor):
    counts = np.random.default_rng(0).poisson(2 * np.exp(MEANS))
    counts[cells] *= factor
    assert ari(dcc.NBCC(max_iter=30).fit(counts).row_labels_, BOARD.row_labels) >= 0.9


def test_counts_on_another_scale_are_named_where_they_must_stay_counts():
    counts = np.random.default_rng(0).poisson(3, (200, 40)) * np.where(np.arange(40) < 2, 10_000, 1)
    with pytest.warns(UserWarning, match="column 0, 1 are on a scale"):
        dcc.NBCC(likelihood="poisson", max_iter=4).fit(counts)


@pytest.mark.parametrize("block_rows", [300, 50])
def test_a_rare_marker_is_not_taken_for_wild_cells(block_rows):
    counts, is_marked = np.random.default_rng(0).poisson(0.5, (300, 60)), np.arange(300) % 30 == 0
    counts[is_marked, 0] = 200
    assert ari(dcc.NBCC(max_iter=30).fit(dcc.open(counts, block_rows=block_rows)).row_labels_, is_marked) == 1


def test_sparse_ratings_are_not_taken_for_counts():
    ratings = np.random.default_rng(0).choice(6, (100, 40), p=[0.8, 0.07, 0.02, 0.02, 0.03, 0.06])
    with pytest.raises(dcc.InputError, match="absent cell"):
        dcc.NBCC().fit(scipy.sparse.csr_array(ratings))


@pytest.mark.filterwarnings("error::UserWarning")
def test_tidy_data_gives_no_warning():
    assert len(dcc.NBCC(max_iter=40).fit(BOARD.matrix).coclusters_) == 12


def test_a_log_of_ones_and_a_tiny_matrix_get_their_remedies():
    chosen = np.argwhere(np.random.default_rng(0).random((20, 10)) < 0.3)
    with pytest.warns(UserWarning, match="Every observed value is 1.*absent='zero'"):
        dcc.NBCC(max_iter=2).fit(pd.DataFrame(chosen, columns=["user", "item"]).assign(rating=1))
    with pytest.warns(UserWarning, match="small a matrix.*significance=None"):
        dcc.PONEOCC().fit(np.random.default_rng(0).normal(size=(10, 10)))


@pytest.mark.parametrize(
    ("model", "axis"),
    [
        (dcc.NBCC(), 0),
        (dcc.NBCC(), 1),
        (dcc.LDCC(n_row_clusters=4, n_column_clusters=3, max_iter=100), 0),
        (dcc.LDCC(n_row_clusters=3, n_column_clusters=4, max_iter=100), 1),
    ],
    ids=repr,
)
def test_many_constant_rows_or_columns_do_not_hide_the_groups(model, axis):
    board = dcc.datasets.make_checkerboard((300, 30), means=2 * np.eye(3), noise=1)
    values = board.matrix.to_numpy()
    model.fit(np.concatenate([values, np.zeros_like(values), np.zeros_like(values)], axis))
    assert ari(board.row_labels, model.row_labels_[:300]) > 0.95
    assert ari(board.column_labels, model.column_labels_[:30]) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_ldcc_starts_with_no_two_groups_in_one_cluster(seed):
    board = dcc.datasets.make_checkerboard((300, 60), means=2 * np.eye(6), noise=1, random_state=seed)
    model = dcc.LDCC(n_row_clusters=6, n_column_clusters=6, max_iter=20).fit(board.matrix)
    assert ari(board.row_labels, model.row_labels_) > 0.95
    assert ari(board.column_labels, model.column_labels_) > 0.95


def test_a_constant_column_does_not_hide_small_differences_beside_a_large_one():
    board = dcc.datasets.make_checkerboard((300, 30), means=[[0, 0, 0], [0, 2, 0], [50, 0, 0], [50, 0, 2]], noise=1)
    assert ari(board.row_labels, dcc.NBCC().fit(np.c_[board.matrix.to_numpy(), np.zeros(300)]).row_labels_) > 0.95
