"""Probabilities, intervals and warnings mean what they say. The benchmarks measure this more closely."""

import numpy as np
import pytest
from sklearn.metrics.cluster import contingency_matrix

import dcc
from dcc.models.bayes.convergence import _drift
from dcc.models.bayes.posterior.samples import Memberships


@pytest.mark.slow
def test_an_ensemble_is_unsure_of_the_rows_that_it_gets_wrong():
    board = dcc.datasets.make_checkerboard((600, 60), means=0.55 * (1 - np.eye(4, 3)), noise=1)
    model = dcc.Ensemble(dcc.NBCC(max_iter=100), n_runs=3).fit(board.matrix)
    assert model.row_labels_.max() + 1 == 4
    is_right = (
        contingency_matrix(model.row_labels_, board.row_labels).argmax(axis=1)[model.row_labels_] == board.row_labels
    )
    assert is_right.mean() < 0.9
    assert model.row_probabilities_.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("told", [None, 2])
def test_intervals_allow_for_doubtful_labels(told):
    covered = []
    for seed in range(8):
        board = dcc.datasets.make_checkerboard((1000, 12), means=0.7 * np.eye(2), noise=1, random_state=seed)
        blocks = dcc.NBCC(n_row_clusters=told, max_iter=100).fit(board.matrix).summary()
        truth = np.where(blocks["mean"] > 0.35, 0.7, 0)
        covered += list((blocks.lower <= truth) & (truth <= blocks.upper))
    assert np.mean(covered) >= 0.85
    assert (blocks.upper - blocks.lower).max() < 0.3


def test_ldcc_intervals_cover_the_latent_means():
    means, covered = np.array([[0.0, 2], [3, -1]]), []
    for rng in map(np.random.default_rng, range(6)):
        row_shares, column_shares = rng.beta(0.3, 0.3, (80, 1)), rng.beta(0.3, 0.3, 50)
        rows, columns = (1 * (rng.random((80, 50)) < shares) for shares in (row_shares, column_shares))
        model = dcc.LDCC(n_row_clusters=2, n_column_clusters=2, max_iter=300)
        blocks = model.fit(means[rows, columns] + rng.normal(size=(80, 50))).summary().sort_values("mean")
        covered += list((blocks.lower <= np.sort(means, None)) & (np.sort(means, None) <= blocks.upper))
    assert set(blocks.mean_of) == {"latent block"}
    assert np.mean(covered) >= 0.85
    assert (blocks.upper - blocks.lower).max() < 0.5


@pytest.mark.slow
def test_intervals_cover_the_mean_of_their_members_true_values():
    covered = []
    for seed in range(6):
        board = dcc.datasets.make_checkerboard((600, 60), means=0.4 * (1 - np.eye(4, 3)), noise=1, random_state=seed)
        model, cells = dcc.NBCC(max_iter=100).fit(board.matrix), board.means[board.row_labels][:, board.column_labels]
        truths = [cells[np.ix_(own.rows, own.columns)].mean() for own in model.coclusters_]
        covered += list((model.summary().lower <= truths) & (truths <= model.summary().upper))
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize("model", [dcc.LDCC(max_iter=5), dcc.LDCC(inference="vb", max_iter=5)], ids=["counts", "vb"])
def test_a_point_estimate_gives_no_interval(model):
    blocks = model.fit(np.random.default_rng(0).poisson(5, (60, 40))).summary()
    assert blocks["mean"].notna().all()
    assert blocks[["lower", "upper"]].isna().all(axis=None)


def test_groups_that_would_not_recur_are_said_to():
    faint = dcc.datasets.make_checkerboard((600, 60), means=0.5 * (1 - np.eye(4, 3)), noise=1).matrix
    with pytest.warns(UserWarning, match="another seed or sample may give other groups"):
        dcc.NBCC(max_iter=100).fit(faint)
    with pytest.warns(UserWarning, match="would not recur"):
        dcc.Recommender(n_fits=3).fit(np.random.default_rng(0).random((200, 100)) < 0.1)


def test_ldcc_says_when_its_labels_use_fewer_clusters_than_it_was_told():
    with pytest.warns(UserWarning, match="use only [1-4] of the 5 row clusters"):
        dcc.LDCC(n_row_clusters=5).fit(np.random.default_rng(0).normal(size=(120, 18)))


def test_one_chain_that_is_still_moving_warns():
    ratings = dcc.datasets.make_ratings((200, 100), density=0.3).matrix
    with pytest.warns(UserWarning, match="has not converged"):
        dcc.LDCC(n_row_clusters=8, n_column_clusters=8, max_iter=12, burn_in=0).fit(ratings)


def test_drift_is_seen_where_every_other_row_is_empty():
    labels = np.tile([-1, 0, -1, 1], 3000)
    members = np.where(np.arange(8) < 4, labels[:, None].clip(0), np.arange(12_000)[:, None] // 4 % 2)
    assert _drift(Memberships(members, np.ones((8, 2)), np.empty((8, 2, 0))), labels) == pytest.approx(0.5, abs=0.05)
