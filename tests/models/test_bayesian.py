import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.datasets import make_checkerboard, make_ratings
from dcc.engine.cluster import ClusterExecutor
from dcc.engine.state_store import StateStore
from dcc.models.start.spectral import spectral_labels

RATINGS = make_ratings((120, 60), n_clusters=(3, 2), density=0.5, random_state=1)
FRAME = RATINGS.matrix.to_pandas().rename(index="u{}".format, columns="m{}".format)
TRAIN, TEST = dcc.holdout(FRAME)
MODELS = [
    *(dcc.LDCC(inference=method, max_iter=12) for method in ("gibbs", "collapsed-gibbs", "cvb", "vb")),
    dcc.NBCC(max_iter=12, discount=0.1),
    dcc.Mondrian(max_iter=8),
    dcc.Ensemble(dcc.NBCC(max_iter=8), n_runs=2, max_iter=8),
    dcc.Ensemble(dcc.LDCC(max_iter=20), n_runs=2, max_iter=8, consensus="mondrian"),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
PAIRS = FRAME.index[:60], FRAME.columns


@each_model
def test_same_bits_on_threads_and_a_cluster(model, cluster, monkeypatch):
    monkeypatch.setattr(ClusterExecutor, "inline_state_bytes", 0)
    # Few enough entries make the variational methods' warm-up long, which only costs round trips here.
    monkeypatch.setattr("dcc.models.bayes.ldcc.estimator._MOST_SWEEPS", 100)
    matrix = dcc.open(TRAIN, block_rows=25)
    one, other = clone(model).fit(matrix, n_threads=2), clone(model).fit(matrix, client=cluster)
    pd.testing.assert_frame_equal(one.history_, other.history_, check_exact=True)
    np.testing.assert_array_equal(one.row_probabilities_, other.row_probabilities_)
    np.testing.assert_array_equal(one.predict_proba(*PAIRS), other.predict_proba(*PAIRS))


@each_model
def test_predicts_held_out_ratings_and_the_same_after_reloading(model, tmp_path, monkeypatch):
    model = clone(model).set_params(max_iter=60).fit(TRAIN)
    rows, columns = np.nonzero(~np.isnan(held := TEST.to_numpy()))
    chances = model.predict_proba(rows, columns, by="position")
    perplexity = np.exp(-np.log(chances[np.arange(len(rows)), held[rows, columns].astype(int) - 1]).mean())
    truth = RATINGS.means[RATINGS.row_labels[rows], RATINGS.column_labels[columns]]
    assert model.perplexity(TEST) == pytest.approx(perplexity)
    assert np.abs(chances @ model.classes_ - truth).mean() < 0.25
    np.testing.assert_allclose(model.predict(FRAME.index[rows], FRAME.columns[columns]), chances @ model.classes_, 1e-5)
    model.save(tmp_path / "fit")
    monkeypatch.setattr("dcc.results.saving._LAZY_BYTES", 0)
    for copy in (dcc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(*PAIRS), model.predict_proba(*PAIRS))
        pd.testing.assert_frame_equal(copy.summary(), model.summary())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@each_model
@pytest.mark.parametrize("likelihood", ["auto", "poisson", "gaussian"])
def test_tiny_constant_and_gappy_matrices_give_sensible_results(model, likelihood):
    prefix = "base__" if isinstance(model, dcc.Ensemble) else ""
    for values in (
        [[0, 1], [1, 1]],
        np.full((6, 5), 3.0),
        [[2.0]],
        [[1, np.nan, 4], [np.nan] * 3, [2, np.nan, 0]],
    ):
        fitted = clone(model).set_params(**{prefix + "likelihood": likelihood}).fit(values)
        is_point_estimate = getattr(model, "inference", None) in ("vb", "cvb")
        numbers = fitted.summary().select_dtypes("number")
        assert np.isfinite(numbers.drop(columns=["lower", "upper"] if is_point_estimate else [])).all(axis=None)
        assert np.isfinite(fitted.perplexity(values))
        assert 0 <= fitted.predict(0, 0)[0] <= 4
    assert (fitted.row_labels_[1], fitted.column_labels_[1]) == (-1, -1)


@pytest.mark.parametrize("likelihood", ["categorical", "poisson", "gaussian"])
def test_the_variational_bound_never_falls(likelihood):
    model = dcc.LDCC(inference="vb", likelihood=likelihood, max_iter=40).fit(dcc.open(TRAIN, block_rows=50))
    assert model.n_iter_ > 5
    assert model.history_.objective.diff().min() > -1e-7


@pytest.mark.parametrize("missing", [0, 0.3])
def test_nbcc_recovers_a_checkerboard_with_intervals_that_cover_it(missing):
    board = make_checkerboard((403, 91), missing=missing)
    model = dcc.NBCC(max_iter=80).fit(board.matrix)
    assert adjusted_rand_score(model.row_labels_, board.row_labels) == 1
    assert adjusted_rand_score(model.column_labels_, board.column_labels) == 1
    assert (np.diff(np.bincount(model.row_labels_)) <= 0).all()
    table = model.summary(level=0.9999)
    truth = [
        board.means[board.row_labels[one.rows[0]], board.column_labels[one.columns[0]]] for one in model.coclusters_
    ]
    assert ((table.lower < truth) & (truth < table.upper) & (table.upper - table.lower < 0.2)).all()


def test_nbcc_splits_beyond_its_seeds_and_merges_noise():
    many = make_checkerboard((500, 60), n_clusters=(45, 6), noise=0.3)
    assert adjusted_rand_score(dcc.NBCC(max_iter=80).fit(many.matrix).row_labels_, many.row_labels) > 0.99
    assert len(dcc.NBCC().fit(np.random.default_rng(0).normal(size=(300, 80))).coclusters_) == 1


def test_poisson_clusters_by_pattern_not_by_length():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    rates = np.array([[0.1, 0.6], [0.6, 0.1]])[labels][:, np.arange(80) % 2] * rng.uniform(1, 8, (200, 1))
    model = dcc.NBCC(max_iter=60).fit(scipy.sparse.csr_array(rng.poisson(rates)))
    assert model.likelihood_ == "poisson"
    assert adjusted_rand_score(model.row_labels_, labels) > 0.95


def test_features_place_rows_that_have_no_entries(tmp_path):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        {"city": np.array(list("abc"))[RATINGS.row_labels], "age": rng.normal(size=120)}, FRAME.index
    )
    features = features.mask(rng.random(features.shape) < 0.05).sample(frac=1, random_state=0)
    plain = dcc.NBCC(max_iter=60).fit(FRAME[:90])
    dcc.NBCC(max_iter=60).fit(FRAME[:90], row_features=features).save(tmp_path / "fit")
    enriched = dcc.load(tmp_path / "fit")
    assert enriched.perplexity(FRAME[90:]) < plain.perplexity(FRAME[90:], allow_unseen=True) - 0.3
    placed = enriched.place_rows(features=features.dropna())
    assert adjusted_rand_score(placed.idxmax(axis=1), features.dropna().city) == 1
    with pytest.raises(dcc.InputError, match="matches none"):
        dcc.NBCC().fit(FRAME, row_features=features.reset_index(drop=True))


@pytest.mark.parametrize("model", [dcc.NBCC(max_iter=60), dcc.LDCC(max_iter=100)], ids=repr)
def test_new_rows_and_columns_are_placed_by_their_entries(model):
    known, held = TRAIN.to_pandas(), TEST.to_pandas()
    model.fit(known.iloc[:90, :45])
    new_rows, new_columns = np.s_[90:, :45], np.s_[:90, 45:]
    for extend, part in ((model.with_rows, new_rows), (model.with_columns, new_columns)):
        assert (
            extend(known.iloc[part]).perplexity(held.iloc[part])
            < model.perplexity(held.iloc[part], allow_unseen=True) - 0.2
        )
    np.testing.assert_allclose(model.place_columns(known.iloc[new_columns]).sum(axis=1), 1, 1e-5)


def test_rows_without_names_never_replace_the_first_fitted_ones():
    values = TRAIN.to_numpy()
    with pytest.raises(dcc.InputError, match="new names"):
        dcc.NBCC(max_iter=2).fit(values).with_rows(values[:2])


def test_imputing_and_recommending_agree_with_predict(tmp_path):
    model, values = dcc.LDCC(max_iter=20).fit(TRAIN), TRAIN.to_numpy()
    means = model.predict(*np.indices(values.shape).reshape(2, -1), by="position").reshape(values.shape)
    filled = model.impute(TRAIN, tmp_path / "filled", block_rows=50)
    np.testing.assert_allclose(filled.to_numpy(), np.where(np.isnan(values), means, values), 1e-5)
    top = model.recommend(dcc.open(TRAIN, block_rows=50), 3, rows=["u70", "u3"])
    best = np.argsort(-np.where(np.isnan(values), means, 0))[[3, 70], :3]
    assert top.column.tolist() == FRAME.columns[best.ravel()].tolist()
    assert top["rank"].tolist() == [1, 2, 3] * 2


def test_unknown_names_are_flagged_or_refused():
    model = dcc.NBCC(max_iter=10).fit(RATINGS.matrix)
    with pytest.raises(dcc.InputError, match="'7'"):
        model.predict(["7"], [3])
    with pytest.warns(UserWarning, match="unseen: 999"):
        assert np.isfinite(model.predict([7, 999], 3)).all()
    with pytest.raises(dcc.InputError, match="from 0 to 119"):
        model.predict([-1], [0], by="position")
    with pytest.raises(dcc.InputError, match="9 is not one of"):
        model.perplexity([[9.0]])


@pytest.mark.filterwarnings("ignore:The chain")
def test_chains_are_pooled_the_same_on_a_cluster(cluster):
    model = dcc.NBCC(n_chains=3, max_iter=40, burn_in=20)
    one, other = clone(model).fit(TRAIN), clone(model).fit(TRAIN, client=cluster)
    assert one.history_.chain.value_counts().tolist() == [40] * 3
    assert one.rhat_ == other.rhat_ >= 1
    np.testing.assert_array_equal(one.predict(*PAIRS), other.predict(*PAIRS))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_chains_warn_only_when_they_disagree():
    model = dcc.NBCC(n_chains=3, n_row_clusters=3)
    # Rows around a circle can be cut in three at any angle.
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    circle = 3 * np.cos(angles[:, None] - angles[::5]) + np.random.default_rng(0).normal(size=(300, 60))
    assert any("do not agree" in note for note in clone(model).fit(circle).result_.notes)
    assert not clone(model).fit(make_checkerboard((300, 60), n_clusters=(3, 2)).matrix).result_.notes


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        (dcc.NBCC(likelihood="poisson"), [[1, -2]], "-2 is not a count"),
        (dcc.NBCC(likelihood="bernoulli"), [[1, 2]], "2 is not one of"),
        (dcc.NBCC(likelihood="categorical"), np.arange(400).reshape(20, 20), "distinct"),
        (dcc.NBCC(), scipy.sparse.csr_array([[0, 5], [3, 0]]), "absent"),
        (dcc.NBCC(), [[np.nan]], "missing"),
        (dcc.NBCC(discount=1), [[1]], "discount"),
        (dcc.NBCC(max_iter=5, burn_in=5), [[1]], "no room"),
        (dcc.LDCC(inference="vb", burn_in=5), [[1]], "apply to samplers"),
        (dcc.LDCC(n_row_clusters=3), [[1, 2]], "too many"),
    ],
)
def test_faults_are_named_before_the_fit(model, values, message):
    with pytest.raises(dcc.InputError, match=message):
        model.fit(values)


def test_kept_row_vectors_change_no_bit_and_values_may_be_of_any_scale(monkeypatch):
    board = dcc.datasets.make_checkerboard((200, 900), n_clusters=(3, 2), noise=4)
    matrix = dcc.open(board.matrix.to_numpy().astype(float) * 1e40, block_rows=50)
    kept = dcc.NBCC(max_iter=16).fit(matrix)
    assert len(kept.coclusters_) == 6
    monkeypatch.setattr(
        "dcc.engine.session.StateStore", lambda folder, size, _, marker: StateStore(folder, size, False, marker)
    )
    pd.testing.assert_frame_equal(dcc.NBCC(max_iter=16).fit(matrix).history_, kept.history_, check_exact=True)


def test_the_first_chain_starts_from_the_grid_that_measured_the_scatter(monkeypatch):
    starts = []

    def counted(*arguments):
        starts.append(spectral_labels(*arguments))
        return starts[-1]

    monkeypatch.setattr("dcc.models.bayes.data.seeding.spectral_labels", counted)
    dcc.NBCC(max_iter=4, n_chains=2).fit(dcc.datasets.make_checkerboard((400, 400)).matrix)
    assert len(starts) == 2
    assert not np.array_equal(starts[0][0], starts[1][0])
