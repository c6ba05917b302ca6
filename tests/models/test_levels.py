"""Levels of detail: the hierarchy, the default level, cuts, and numbers that the user gives."""

import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.cluster import contingency_matrix

import dcc
from dcc.models.hierarchy.linkage import _SIZE_POWER, cut_linkage, linkage_of, merges
from tests.comparing import assert_identical

# Two families of two row clusters each.
MEANS = np.array([[0.0, 0, 4], [0, 1.5, 4], [5, 4, 0], [5, 4, 1.5]])
BOARD = dcc.datasets.make_checkerboard((400, 60), means=MEANS, noise=1)


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=40).fit(BOARD.matrix)


def with_row_offsets(n_rows):
    board = dcc.datasets.make_checkerboard((n_rows, 90), means=[[0, 1, 2], [1, 0, 2], [2, 1, 0]], noise=1)
    return board.matrix.to_numpy() + np.random.default_rng(0).normal(0, 0.3, (n_rows, 1)), board.row_labels


def random_links(rng, n=12):
    links = rng.random((n, n)) ** 4
    return links + links.T


@pytest.mark.parametrize("seed", range(5))
def test_each_merge_is_of_the_two_branches_with_the_highest_affinity(seed):
    links = random_links(np.random.default_rng(seed))
    shares, branches = links / links.sum(), {leaf: [leaf] for leaf in range(12)}

    def affinity(pair):
        one, other = (branches[number] for number in pair)
        return shares[np.ix_(one, other)].sum() / (shares[one].sum() * shares[other].sum()) ** _SIZE_POWER

    for kept, gone, found in merges(links):
        assert (kept, gone) == max(combinations(branches, 2), key=affinity)
        assert found == pytest.approx(affinity((kept, gone)))
        branches[kept] += branches.pop(gone)
    assert len(branches) == 1


@pytest.mark.parametrize("seed", range(5))
def test_given_groups_are_a_level_that_scipy_can_cut(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(12) % 3
    linkage = linkage_of(random_links(rng), rng.normal(size=(12, 3)), groups)
    assert hierarchy.is_valid_linkage(linkage)
    assert ari(groups, hierarchy.fcluster(linkage, 3, "maxclust")) == ari(groups, cut_linkage(linkage, 3)) == 1


def planted(means, rows, n_columns, noise=1):
    cells = np.asarray(means)[rows][:, np.arange(n_columns) % len(means[0])]
    return cells + np.random.default_rng(0).normal(0, noise, cells.shape)


RANDOM_MEANS = np.random.default_rng(1).normal(0, 2, (30, 10))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("means", "rows", "noise"),
    [
        (RANDOM_MEANS, np.arange(180) % 30, 1),
        (RANDOM_MEANS, np.arange(180) % 30, 0),
        (RANDOM_MEANS, np.arange(18) % 6, 1),
        (RANDOM_MEANS, np.r_[np.arange(1000) % 2, 2, 2, 2, 2, 3], 1),
        (np.outer(range(5), [1, 2]), np.arange(300) % 5, 1),
    ],
    ids=["many small", "no noise", "few rows", "rare", "levels of one pattern"],
)
def test_groups_that_are_clearly_apart_stay_apart(means, rows, noise):
    assert ari(dcc.NBCC().fit(planted(means, rows, 60, noise)).row_labels_, rows) == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_rows", [60, 100, 300])
def test_five_copies_of_each_row_give_the_same_groups(n_rows):
    values = planted(RANDOM_MEANS[:, :3], np.arange(n_rows) % 4, 90)
    once, five_times = (dcc.NBCC().fit(np.repeat(values, n_copies, axis=0)).row_labels_ for n_copies in (1, 5))
    assert ari(np.repeat(once, 5), five_times) == 1


def test_slices_of_a_continuum_are_merged_but_still_predict():
    values, truth = with_row_offsets(1000)
    model = dcc.NBCC(max_iter=60).fit(values)
    finest, pairs = model.finest_, (np.arange(90), np.arange(90))
    assert ari(truth, model.row_labels_) >= 0.9
    assert finest.row_labels_.max() > model.row_labels_.max() == 2
    assert (np.count_nonzero(contingency_matrix(finest.row_labels_, model.row_labels_), axis=1) == 1).all()
    assert len(model.row_linkage_) == finest.row_labels_.max()
    np.testing.assert_allclose(model.row_probabilities_.sum(axis=1), 1, atol=1e-4)
    np.testing.assert_array_equal(model.cut(1, 1).predict(*pairs), finest.predict(*pairs))
    assert ari(model.predict(values), model.row_labels_) >= 0.95


def test_a_cut_joins_similar_clusters_and_describes_their_members(model):
    coarse, values = model.cut(n_row_clusters=2), BOARD.matrix.to_numpy()
    assert ari(coarse.row_labels_, BOARD.row_labels // 2) == ari(model.row_labels_, BOARD.row_labels) == 1
    np.testing.assert_array_equal(coarse.column_labels_, model.column_labels_)
    means = [values[np.ix_(found.rows, found.columns)].mean() for found in coarse.coclusters_]
    np.testing.assert_allclose(coarse.summary()["mean"], means, atol=1e-3)
    np.testing.assert_array_equal(coarse.cut(4).row_labels_, model.row_labels_)


def test_similar_clusters_are_neighbours(model):
    families = BOARD.row_labels // 2
    listed = [families[found.rows[0]] for found in model.coclusters_]
    for order in (families[model.result_.structure.order("rows")], listed):
        assert np.count_nonzero(np.diff(order)) == 1


def test_a_loaded_fit_can_be_cut_and_a_cut_can_be_saved(model, tmp_path, monkeypatch):
    monkeypatch.setattr("dcc.results.saving._LAZY_BYTES", 0)
    model.save(tmp_path / "fit")
    dcc.load(tmp_path / "fit").cut(2, 2).save(tmp_path / "cut")
    loaded = dcc.load(tmp_path / "cut")
    pd.testing.assert_frame_equal(loaded.summary(), model.cut(2, 2).summary())
    np.testing.assert_array_equal(loaded.finest_.row_labels_, model.finest_.row_labels_)


@pytest.mark.parametrize("name", ["nbcc", "mondrian", "ensemble"])
def test_a_fit_of_format_1_can_be_cut(name, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.tar.xz", tmp_path, filter="data")
    old = dcc.load(tmp_path / name)
    np.testing.assert_array_equal(old.finest_.row_labels_, old.row_labels_)
    assert old.cut(1, 1).summary().n_rows.tolist() == [np.count_nonzero(old.row_labels_ >= 0)]


@pytest.mark.parametrize(
    ("numbers", "message"),
    [((), "Give n_row"), ((0,), "n_row_clusters"), ((2.5,), "n_row_clusters"), ((2, 50), "finest level has 3")],
)
def test_impossible_cuts_are_refused(model, numbers, message):
    with pytest.raises(dcc.InputError, match=message):
        model.cut(*numbers)


@pytest.mark.parametrize(("n_rows", "n_columns", "shape"), [(2, None, (2, 3)), (None, 2, (4, 2)), (3, 2, (3, 2))])
def test_given_numbers_are_kept_to(n_rows, n_columns, shape):
    told = dcc.NBCC(n_row_clusters=n_rows, n_column_clusters=n_columns, max_iter=20).fit(BOARD.matrix)
    assert (len(set(told.row_labels_)), len(set(told.column_labels_))) == shape
    assert (np.count_nonzero(contingency_matrix(BOARD.row_labels, told.row_labels_), axis=1) == 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_neither_of_two_overlapping_clusters_swallows_the_other(seed):
    board = dcc.datasets.make_checkerboard((1000, 12), means=0.6 * np.eye(2), noise=1, random_state=seed)
    assert dcc.NBCC(n_row_clusters=2, max_iter=100).fit(board.matrix).row_labels_.mean() > 0.25


def test_close_clusters_are_not_taken_for_one_wide_one():
    chances = np.array([[0.01, 0, 0.82], [0.98, 0.37, 0.03], [0.97, 0, 0.08], [0.88, 0, 0.8]])
    rows, columns = np.arange(200) % 4, np.arange(40) % 3
    values = 1.0 * (np.random.default_rng(0).random((200, 40)) < chances[rows][:, columns])
    model = dcc.NBCC(max_iter=60).fit(values)
    assert model.row_labels_[0] != model.row_labels_[3]


@pytest.mark.filterwarnings("ignore:The data supports only")
@pytest.mark.parametrize(
    "cells", [np.random.default_rng(0).normal(size=(100, 20)), np.ones((8, 20))], ids=["noise", "flat"]
)
def test_rows_without_data_do_not_count_as_a_cluster(cells):
    told = dcc.NBCC(n_row_clusters=8, max_iter=10).fit(np.vstack([np.full((100, 20), np.nan), cells]))
    assert set(told.row_labels_[:100]) == {-1}
    assert set(told.row_labels_[100:]) == set(range(8))


def test_rows_are_placed_as_they_were_labelled_when_only_the_columns_are_told():
    told = dcc.NBCC(n_column_clusters=1, max_iter=20).fit(BOARD.matrix)
    np.testing.assert_array_equal(told.predict(BOARD.matrix), told.row_labels_)


def test_a_gap_in_a_few_of_many_columns_parts_two_types():
    """Two of the six types differ in 12 of 300 columns. Their cells' nearest neighbours are of both."""
    rng, types = np.random.default_rng(0), np.arange(1800) % 6
    rates = np.repeat(rng.gamma(2, 0.5, (6, 25)), 12, axis=1)
    rates[1], rates[:2, :12] = rates[0], [[0.3], [1.8]]
    assert ari(dcc.NBCC().fit(rng.poisson(rates[types])).row_labels_, types) >= 0.95


def test_a_class_with_nearly_all_rows_is_not_cut_into_slices():
    rng, is_rare = np.random.default_rng(0), np.arange(2000) < 60
    means = np.tile([[0.0, 1, 2], [1, 0, 2]], 30)[1 * is_rare] + rng.normal(0, 0.3, (2000, 1)) + rng.normal(0, 0.3, 90)
    assert ari(dcc.NBCC().fit(means + rng.normal(size=means.shape)).row_labels_, is_rare) >= 0.95


def test_more_clusters_than_the_data_has_are_given_with_a_warning():
    with pytest.warns(UserWarning, match="supports only 4 row clusters"):
        told = dcc.NBCC(n_row_clusters=6, max_iter=20).fit(BOARD.matrix)
    assert len(set(told.row_labels_)) == 6
    np.testing.assert_array_equal(told.cut(None, 2).row_labels_, told.row_labels_)
    assert not told.cut(2).result_.notes
    with pytest.warns(UserWarning, match="supports only"):
        told.set_params(n_column_clusters=3).fit(BOARD.matrix)
    with pytest.raises(dcc.InputError, match="n_row_clusters=6 is too many"):
        told.cut(None, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_column_clusters": 61}, "too many for 60 columns"), ({"n_row_clusters": 101}, "above max_clusters")],
)
def test_impossible_numbers_are_refused(options, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.NBCC(**options).fit(BOARD.matrix)


@pytest.mark.slow
def test_levels_have_the_same_bits_on_a_cluster(cluster):
    counts = np.random.default_rng(0).negative_binomial(2, 2 / (3 + MEANS[BOARD.row_labels][:, BOARD.column_labels]))
    matrix, options = dcc.open(counts, block_rows=150), {"n_row_clusters": 3, "max_iter": 10}
    assert_identical(dcc.NBCC(**options).fit(matrix), dcc.NBCC(**options).fit(matrix, client=cluster))


def test_forty_clusters_are_found_unless_the_cap_binds():
    board = dcc.datasets.make_checkerboard((1200, 100), means=np.random.default_rng(0).normal(size=(40, 10)), noise=1)
    assert ari(dcc.NBCC(max_iter=40).fit(board.matrix).row_labels_, board.row_labels) >= 0.9
    with pytest.warns(UserWarning, match="max_clusters=15 clusters on the rows"):
        capped = dcc.NBCC(max_clusters=15, max_iter=20).fit(board.matrix)
    assert capped.finest_.row_labels_.max() < 15


def test_a_smooth_field_is_said_to_have_no_natural_number():
    values = np.linspace(0, 5, 500)[:, None] + np.random.default_rng(0).normal(size=(500, 40))
    with pytest.warns(UserWarning, match="rows vary smoothly"):
        dcc.NBCC(max_iter=40).fit(values)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_faint_minority_is_found_after_the_grid_has_collapsed(seed):
    rng = np.random.default_rng(0)
    is_rare, rates = rng.random(71_000) < 0.09, np.full((2, 60), 3.0)
    rates[1, :30] *= 1.35
    counts = rng.poisson(rates[is_rare.astype(int)] * rng.lognormal(0, 0.3, (71_000, 1)))
    shares = rates / rates.sum(axis=1, keepdims=True)
    best_possible = ari(is_rare, (counts @ np.log(shares).T + np.log([0.91, 0.09])).argmax(axis=1))
    assert ari(is_rare, dcc.NBCC(random_state=seed).fit(counts).row_labels_) >= 0.9 * best_possible


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_zeros_and_ones_are_not_clustered_by_their_totals(tmp_path):
    rng, groups = np.random.default_rng(0), np.arange(600) % 2
    activity = rng.lognormal(0, 0.8, 600)
    links = 1.0 * (
        rng.random((600, 600)) < np.outer(activity, activity) * (0.005 + 0.04 * np.equal.outer(groups, groups))
    )
    train, test = dcc.holdout(links)
    dcc.NBCC().fit(train).save(tmp_path / "fit")
    model, plain = dcc.load(tmp_path / "fit"), dcc.NBCC(likelihood="bernoulli").fit(train)
    assert ari(model.row_labels_, groups) >= 0.8
    assert (model.likelihood_, model.classes_.tolist()) == ("bernoulli", [0, 1])
    assert model.perplexity(test) <= plain.perplexity(test)
    busiest = np.argsort(activity)[-50:]
    chances = model.predict_proba(busiest, busiest)
    assert 0 < chances.min() < chances.max() < 1
    np.testing.assert_allclose(chances[:, 1], model.predict(busiest, busiest))
    assert ari(model.predict(train), model.row_labels_) >= 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_log_of_counts_is_clustered_by_who_chose_what():
    groups = np.arange(200) % 2
    counts = np.random.default_rng(0).poisson(0.02 + 0.4 * np.equal.outer(groups, np.arange(80) % 2))
    log = pd.DataFrame(np.argwhere(counts), columns=["user", "item"]).assign(count=counts[counts > 0])
    for clear in (log, log.rename(columns={"count": "Quantity"})):
        assert ari(dcc.NBCC().fit(clear).to_pandas().cluster.sort_index(), groups) == 1
    assert dcc.open(log.rename(columns={"count": "rating"})).absent == "missing"
    with pytest.raises(dcc.InputError, match="zero or a missing value"):
        dcc.NBCC().fit(log.rename(columns={"count": "value"}))
