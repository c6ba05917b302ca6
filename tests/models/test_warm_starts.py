import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import dcc
from tests.choices import groups_of, planted_counts, planted_log

BOARD = dcc.datasets.make_checkerboard((120, 30), n_clusters=(3, 2), means=[[0, 4], [4, 0], [8, 8]]).matrix.to_numpy()


def named(values):
    return pd.DataFrame(values).rename(index="r{}".format, columns="c{}".format)


@pytest.mark.parametrize(
    ("model", "frame"),
    [
        (dcc.NBCC(), named(BOARD)),
        (dcc.LDCC(n_row_clusters=3, n_column_clusters=2), named(BOARD)),
        (dcc.LDCC(n_row_clusters=3, inference="em"), named(planted_counts().toarray())),
    ],
    ids=["NBCC", "LDCC", "counts"],
)
def test_a_start_is_matched_by_name_and_takes_new_rows_and_columns(model, frame):
    earlier = clone(model).set_params(max_iter=30).fit(frame.iloc[:-9, :-3])
    shuffled = frame.sample(frac=1, random_state=0).sample(frac=1, random_state=0, axis=1)
    warm = clone(model).set_params(max_iter=4).fit(shuffled, init=earlier)
    labels = pd.Series(warm.row_labels_, warm.row_names_)
    expected = pd.Series(earlier.predict(frame.iloc[:, :-3]), frame.index)
    assert labels.nunique() == 3
    assert (expected.groupby(labels).nunique() == 1).all()


def test_a_warm_recommender_goes_on_from_the_earlier_objective_in_a_quarter_of_the_sweeps():
    log = planted_log()
    earlier = dcc.Recommender().fit(log)
    warm = dcc.Recommender(random_state=1).fit(log[::-1], init=earlier)
    assert warm.n_iter_ * 4 == earlier.n_iter_
    objective = earlier.history_.objective
    assert warm.history_.objective[0] > objective[len(objective) // 2]


def test_a_warm_recommender_serves_new_users_with_new_items():
    log = planted_log()
    is_late = log.user.isin(["u0", "u1", "u2"]) | log.item.isin(["i0", "i1", "i2"])
    warm = dcc.Recommender().fit(log, init=dcc.Recommender().fit(log[~is_late]))
    picks = warm.recommend(log[~is_late], 1, rows=["u0", "u1", "u2"], columns=["i0", "i1", "i2"], include_seen=True)
    np.testing.assert_array_equal(groups_of(picks.column), groups_of(picks.row))


def test_a_start_that_does_not_suit_is_refused():
    log = planted_log()
    earlier = dcc.Recommender(n_clusters=3, max_iter=2).fit(log)
    for model, data, init, message in [
        (dcc.Recommender(), log, dcc.Recommender(), "must be a fitted Recommender"),
        (dcc.NBCC(), BOARD, earlier, "must be a fitted NBCC"),
        (dcc.Recommender(n_clusters=4), log, earlier, "n_clusters is 4, but init has 3"),
        (dcc.Recommender(), log.assign(item=log.item.str.upper()), earlier, "None of the matrix's columns"),
        (dcc.Mondrian(), BOARD, earlier, "init does not apply"),
    ]:
        with pytest.raises(dcc.InputError, match=message):
            model.fit(data, init=init)


def test_a_sampler_begins_at_the_earlier_clusters_even_where_others_are_better():
    """Columns 0 to 9 part the rows one way, and the rest, more clearly, another."""
    rows = np.arange(200)[:, None]
    frame = named(np.where(np.arange(30) < 10, 6 * (rows % 2), 8 * (rows // 100)).astype(float))
    frame += np.random.default_rng(0).normal(0, 0.5, frame.shape)
    model = dcc.LDCC(n_row_clusters=2, n_column_clusters=2, max_iter=2)
    earlier = clone(model).fit(frame * (np.arange(30) < 10))
    for init, expected in ((None, rows[:, 0] // 100), (earlier, rows[:, 0] % 2)):
        assert adjusted_rand_score(expected, clone(model).fit(frame, init=init).row_labels_) > 0.9


def weeks(n_weeks):
    """Customers with blurred tastes, so that fresh fits disagree. Each week brings more lines, and new customers."""
    rng = np.random.default_rng(0)
    tastes, items = rng.dirichlet(np.full(5, 0.3), 400), rng.dirichlet(np.full(80, 0.2), 5)
    counts = sum(
        rng.poisson(tastes @ items * 3) * (np.arange(400) < 300 + 10 * week)[:, None] for week in range(n_weeks)
    )
    return named(counts)[counts.any(axis=1)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        dcc.Recommender(),
        dcc.NBCC(),
        dcc.NBCC(n_row_clusters=6),
        dcc.LDCC(),
        dcc.LDCC(inference="gibbs", n_row_clusters=5, n_column_clusters=5, max_iter=60),
    ],
    ids=["Recommender", "NBCC", "told", "counts", "Gibbs"],
)
@pytest.mark.slow
def test_clusters_keep_their_numbers_level_and_names(model):
    earlier = clone(model).fit(weeks(9)).with_cluster_names({1: "regulars"})
    labels = earlier.to_pandas().cluster.astype(str)
    for data, least in (weeks(9), 0.95), (weeks(10)[::-1], 0.85):
        warm = clone(model).set_params(random_state=1).fit(data, init=earlier)
        assert (warm.to_pandas().cluster.astype(str)[labels.index] == labels).mean() >= least
        assert warm.row_probabilities_.shape[1] == earlier.row_probabilities_.shape[1]


def test_a_new_kind_of_row_gets_the_next_number_and_changed_data_new_clusters():
    earlier, rng = dcc.NBCC().fit(named(BOARD)), np.random.default_rng(0)
    warm = dcc.NBCC().fit(named(np.vstack([BOARD, rng.normal(-6, 1, (70, 30))])), init=earlier)
    assert warm.row_labels_.tolist() == [*earlier.row_labels_, *[3] * 70]
    halves = np.arange(120) % 2
    changed = dcc.NBCC().fit(named(rng.normal(6 * (halves[:, None] == np.arange(30) % 2))), init=earlier)
    assert adjusted_rand_score(halves, changed.row_labels_) == 1


def test_rows_that_a_warm_start_lacks_are_told_of():
    log = planted_log()
    with pytest.warns(UserWarning, match="X lacks 147 of init's 150 rows"):
        dcc.Recommender(max_iter=2).fit(
            log[log.user.isin(["u0", "u1", "u2"])], init=dcc.Recommender(max_iter=2).fit(log)
        )
