import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.models.bayes.mixing import mix
from tests.choices import planted_counts
from tests.comparing import assert_identical

COUNTS = planted_counts()


@pytest.fixture(scope="module")
def model():
    return dcc.LDCC(n_row_clusters=3).fit(COUNTS)


@pytest.mark.parametrize("seed", range(3))
def test_a_round_of_mixing_shares_each_count_out_by_bayes_rule(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.7, (6, 9)).astype(float)
    table, memberships = rng.random((9, 2, 4)), rng.dirichlet(np.ones(4), (6, 2))
    sparse = scipy.sparse.csr_array(counts)
    mixed = mix(sparse.indptr, sparse.indices, sparse.data, table, 0.3, memberships, 1, is_tallied=True)

    joint = memberships[:, None] * table
    shares = counts[..., None, None] * joint / joint.sum(axis=3, keepdims=True)
    expected = shares.sum(axis=1) + 0.3
    np.testing.assert_allclose(mixed.memberships, expected / expected.sum(axis=2, keepdims=True), rtol=1e-5)
    np.testing.assert_allclose(mixed.table_counts, shares.sum(axis=0), rtol=1e-5)
    log_likelihoods = (counts[..., None] * np.log(joint.sum(axis=3))).sum(axis=(0, 1))
    np.testing.assert_allclose(mixed.log_posteriors, log_likelihoods + 0.3 * np.log(memberships).sum((0, 2)), 1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_falls(seed, monkeypatch):
    monkeypatch.setattr("dcc.models.bayes.ldcc.estimator._COUNT_TOLERANCE", -np.inf)
    rng = np.random.default_rng(seed)
    counts = dcc.open(rng.poisson(rng.gamma(0.3, 3, (40, 25))), block_rows=15)
    sizes = {"n_row_clusters": int(rng.integers(2, 7)), "n_column_clusters": int(rng.integers(2, 7))}
    objective = dcc.LDCC(inference="em", max_iter=30, **sizes).fit(counts).history_.objective.to_numpy()
    assert len(objective) == 30
    assert objective[-1] > objective[0]
    # The kernel adds in float32.
    assert np.diff(objective).min() > 1e-6 * objective[-1]


def test_planted_groups_are_found_on_both_axes(model):
    assert adjusted_rand_score(np.arange(240) % 3, model.row_labels_) == 1
    assert adjusted_rand_score(np.arange(90) % 3, model.column_labels_) == 1
    np.testing.assert_allclose(model.row_probabilities_.sum(axis=1), 1, 1e-5)


def test_a_programme_has_one_number_on_both_axes():
    """The group with the most rows has the fewest columns."""
    rows, columns = np.arange(240), np.arange(90)
    rows, columns = rows[rows < 240 - 60 * (rows % 3)], columns[columns < 40 + 25 * (columns % 3)]
    model = dcc.LDCC(n_row_clusters=3).fit(COUNTS[rows][:, columns])
    for labels, items in ((model.row_labels_, rows), (model.column_labels_, columns)):
        assert pd.crosstab(items % 3, labels).idxmax(axis=1).tolist() == [0, 1, 2]


def test_a_row_of_two_groups_is_a_mixture_of_them(model):
    mixed = model.transform(COUNTS[[0]] * 3 + COUNTS[[1]] * 3)[0]
    assert (mixed[model.row_labels_[:2]] > 0.25).all()
    assert mixed[model.row_labels_[2]] < 0.1


def test_predictions_add_up_to_each_rows_total(model):
    totals = [model.predict(row, np.arange(90)).sum() for row in range(5)]
    np.testing.assert_allclose(totals, COUNTS[:5].sum(axis=1), rtol=0.05)


def test_dense_counts_give_the_fit_of_sparse_ones(model):
    dense = dcc.LDCC(n_row_clusters=3, likelihood="poisson").fit(COUNTS.toarray())
    np.testing.assert_allclose(dense.row_probabilities_, model.row_probabilities_, atol=1e-5)


def test_a_cluster_gives_the_same_bits_as_threads(cluster):
    matrix, model = dcc.open(COUNTS, block_rows=70), dcc.LDCC(n_row_clusters=3, n_chains=2, max_iter=5)
    assert_identical(dcc.LDCC(**model.get_params()).fit(matrix, n_threads=2), model.fit(matrix, client=cluster))


def test_ten_billion_zeros_cost_nothing():
    entries = COUNTS.tocoo()
    wide = scipy.sparse.csr_array((entries.data, (entries.row * 400, entries.col * 1100)), (100_000, 100_000))
    labels = dcc.LDCC(n_row_clusters=3, max_iter=3).fit(wide).row_labels_
    assert adjusted_rand_score(np.arange(240) % 3, labels[:96_000:400]) == 1
    assert (labels >= 0).sum() == 240


def test_memberships_are_annotated_by_name():
    cells = anndata.AnnData(scipy.sparse.csr_matrix(COUNTS))
    model, some = dcc.LDCC(n_row_clusters=3).fit(cells), cells[::-2].copy()
    model.annotate(some)
    np.testing.assert_array_equal(some.obsm["dcc_memberships"], model.row_probabilities_[::-2])
    np.testing.assert_array_equal(some.varm["dcc_memberships"], model.column_probabilities_)


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({}, [[1, np.nan], [2, 0]], "no missing cells"),
        ({}, [[1, -3], [2, 0]], "-3"),
        ({"likelihood": "gaussian"}, [[1, 3], [2, 0]], "is for counts"),
        ({"burn_in": 3}, [[1, 3], [2, 0]], "apply to samplers"),
    ],
)
def test_em_refuses_what_is_not_counts(options, values, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.LDCC(inference="em", **options).fit(pd.DataFrame(values).to_numpy())


def test_a_wild_cell_is_named_and_left_out():
    counts = COUNTS.tolil()
    counts[5, 7] = 999_999
    with pytest.warns(UserWarning, match="999"):
        model = dcc.LDCC(n_row_clusters=3).fit(counts.tocsr())
    assert adjusted_rand_score(np.arange(240) % 3, model.row_labels_) == 1
    assert model.predict(5, 7) < 1


def test_cells_that_were_not_measured_are_not_zeros(model):
    """Half of the new row's own group is missing, as gaps and as a panel of columns."""
    rates = np.where(np.arange(90) % 3 == 0, 20.0, 2)
    is_measured = (np.arange(90) % 3 > 0) | (np.arange(90) < 45)
    whole = pd.DataFrame([rates], ["new"])
    expected = model.with_rows(whole).predict("new", np.arange(90))
    for partial in (whole * np.where(is_measured, 1, np.nan), whole.loc[:, is_measured]):
        np.testing.assert_allclose(model.with_rows(partial).predict("new", np.arange(90)), expected, rtol=0.1)


def test_chains_have_their_own_history_and_fits_can_be_pooled(model):
    chains = dcc.LDCC(n_row_clusters=3, n_chains=2, random_state=1).fit(COUNTS)
    np.testing.assert_allclose(
        chains.history_.groupby("chain").objective.last(), [model.history_.objective.max()] * 2, 1e-3
    )
    pooled = dcc.Ensemble.from_results([model, chains])
    pairs = [0, 1, 2], [0, 0, 5]
    np.testing.assert_allclose(pooled.predict(*pairs), (model.predict(*pairs) + 2 * chains.predict(*pairs)) / 3, 1e-4)
