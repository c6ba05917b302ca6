import numpy as np
import pandas as pd
import pytest

import dcc
from tests.choices import groups_of, planted_counts, planted_log
from tests.comparing import assert_identical

LOG = planted_log()
IS_NEW = LOG.user.isin([f"u{user}" for user in range(12)])


@pytest.fixture(scope="module")
def model():
    return dcc.Recommender().fit(LOG[~IS_NEW])


def test_picks_are_the_best_unseen_predictions(model):
    picks = model.recommend(LOG, 4, rows=["u20", "u21"])
    for user, own in picks.groupby("row"):
        unseen = model.column_names_.difference(LOG.item[LOG.user == user])
        best = pd.Series(model.predict(user, unseen), unseen).nlargest(4)
        assert own.column.tolist() == best.index.tolist()
        np.testing.assert_allclose(own.prediction, best, rtol=1e-4)
        assert own["rank"].tolist() == [1, 2, 3, 4]


def test_picks_come_from_the_users_own_group(model):
    picks = model.recommend(LOG, 3)
    assert picks.row.nunique() == 150
    assert (groups_of(picks.row) == groups_of(picks.column)).all()


def test_each_pick_names_a_cocluster_that_holds_the_pair():
    model = dcc.Recommender(n_clusters=12).fit(LOG)
    for pick in model.recommend(LOG, 2).itertuples():
        cocluster = model.coclusters_[pick.cocluster]
        assert pick.row in cocluster.row_names
        assert pick.column in cocluster.column_names


def test_candidates_limit_the_picks_and_keep_their_order(model):
    candidates = ["i0", "i1", "i2", "i3", "i4"]
    everything = model.recommend(LOG, 60, rows="u20")
    with pytest.warns(UserWarning, match="cannot be recommended: 'typo'"):
        limited = model.recommend(LOG, 2, rows="u20", columns=[*candidates, "typo"])
    assert limited.column.tolist() == everything.column[everything.column.isin(candidates)].tolist()[:2]


def test_new_users_get_the_same_lists_singly_and_in_a_batch(model):
    new = LOG[IS_NEW]
    singly = pd.concat([model.with_rows(own).recommend(own) for _, own in new.groupby("user")], ignore_index=True)
    pd.testing.assert_frame_equal(singly, model.with_rows(new).recommend(new), rtol=1e-4)


def test_a_single_new_row_of_a_log_has_zeros_under_nbcc_too():
    model = dcc.NBCC(likelihood="poisson", max_iter=20).fit(dcc.open(LOG[~IS_NEW], absent="zero"))
    own = LOG[LOG.user == "u1"]
    in_full = pd.DataFrame([model.column_names_.isin(own.item) * 1.0], ["u1"], model.column_names_)
    ours, theirs = (model.with_rows(entries).predict("u1", model.column_names_) for entries in (own, in_full))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_known_user_is_placed_again_and_the_model_stays_as_it_was(model, tmp_path):
    converted = pd.DataFrame({"user": "u21", "item": [f"i{item}" for item in range(1, 30, 3)]})
    model.with_rows(converted).save(tmp_path / "fit")
    again = dcc.load(tmp_path / "fit")
    assert (groups_of(again.recommend(converted, 3).column) == 1).all()
    assert (groups_of(model.recommend(LOG, 3, rows="u21").column) == 0).all()
    np.testing.assert_array_equal(again.predict("u22", ["i0", "i1"]), model.predict("u22", ["i0", "i1"]))


def test_features_place_users_and_items_without_entries():
    users, items = (pd.Index([f"{kind}{number}" for number in range(size)]) for kind, size in (("u", 153), ("i", 63)))
    row_features, column_features = (
        pd.DataFrame({"taste": groups_of(names).astype(str)}, names) for names in (users, items)
    )
    model = dcc.Recommender().fit(LOG, row_features=row_features, column_features=column_features)
    for_new_users = model.recommend(LOG, 3, rows=users[150:])
    of_new_items = model.recommend(LOG, 1, columns=items[60:])
    for picks in (for_new_users, of_new_items):
        assert (groups_of(picks.row) == groups_of(picks.column)).all()


def test_values_count_only_if_weighted_and_their_unit_never():
    plays = LOG.assign(plays=np.where(LOG.item == "i0", 20, 1))

    def picks(log, weighted):
        return dcc.Recommender(weighted=weighted, n_fits=2).fit(log).recommend(log, 1)

    pd.testing.assert_frame_equal(picks(plays, False), picks(LOG, False))
    weighted = picks(plays, True)
    assert (weighted.column == "i0").sum() > (picks(LOG, False).column == "i0").sum()
    assert picks(plays.assign(plays=plays.plays * 64), True).column.equals(weighted.column)


def test_a_dense_frame_of_zeros_and_ones_is_read_as_choices(model):
    frame = pd.crosstab(LOG.user[~IS_NEW], LOG.item[~IS_NEW]).loc[model.row_names_, model.column_names_]
    picks = dcc.Recommender().fit(frame).recommend(frame)
    assert picks.column.equals(model.recommend(LOG[~IS_NEW]).column)


def test_a_cluster_gives_the_same_bits_as_threads(cluster):
    matrix = dcc.open(LOG, block_rows=40)
    here, there = (
        dcc.Recommender(max_iter=4).fit(matrix, **where) for where in ({"n_threads": 1}, {"client": cluster})
    )
    assert_identical(here, there)


def test_lists_that_would_be_arbitrary_or_empty_get_a_warning_with_the_remedy():
    with pytest.warns(UserWarning, match="Every observed value is 1.*Recommender"):
        dcc.LDCC(max_iter=2).fit(LOG.assign(value=1))
    with pytest.warns(UserWarning, match="Write 0 or NaN"):
        dcc.Recommender(max_iter=2).fit(np.ones((6, 5)))
    frame = pd.crosstab(LOG.user, LOG.item)
    with pytest.warns(UserWarning, match="nothing to recommend.*missing=0"):
        assert dcc.NBCC(likelihood="gaussian", max_iter=2).fit(frame).recommend(frame).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weighted": "yes"}, "True or False"),
        ({"half_life": "soon"}, "a duration"),
        ({"half_life": "3D"}, "with times"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.Recommender(**options).fit(LOG)


def test_zeros_that_a_split_lists_are_neither_seen_nor_relevant():
    train, test = dcc.holdout(dcc.open(LOG), 0.2)
    model = dcc.Recommender(n_fits=2).fit(train)
    bare_train, bare_test = (dcc.open(part.to_pandas(), missing=0) for part in (train, test))
    picks = model.recommend(train)
    pd.testing.assert_frame_equal(picks, model.recommend(bare_train))
    pd.testing.assert_frame_equal(picks, model.recommend(train.to_pandas()))
    assert dcc.metrics.ndcg(picks, test) == dcc.metrics.ndcg(picks, bare_test)


def test_entries_count_for_more_than_features_which_say_nothing():
    users = pd.DataFrame({"city": list("ab") * 75}, [f"u{user}" for user in range(150)])
    model = dcc.Recommender(n_fits=2).fit(LOG[~IS_NEW], row_features=users)
    for served in (model, model.with_rows(LOG[IS_NEW], features=users)):
        picks = served.recommend(LOG, 3)
        assert (groups_of(picks.row) == groups_of(picks.column)).all()
    with pytest.raises(dcc.InputError, match="give their entries"):
        model.with_rows(features=users)


def test_a_slice_without_names_is_served_by_its_own_entries():
    counts = planted_counts()
    picks = dcc.Recommender(n_fits=2).fit(counts).recommend(counts[[4, 8]], 2)
    assert (picks.column % 3).tolist() == [1, 1, 2, 2]


def test_a_visitor_who_chose_only_new_items_gets_a_list_and_a_warning(model):
    with pytest.warns(UserWarning, match="'novelty'"):
        assert len(model.recommend(pd.DataFrame({"user": ["guest"], "item": ["novelty"]}), 3)) == 3


def test_an_added_column_is_not_recommended_to_those_who_chose_it(tmp_path):
    def log(users, items):
        return pd.DataFrame([(f"u{user}", item) for user in users for item in items], columns=["user", "item"])

    def offered(model, item):
        return set(model.recommend(first, 50, rows=[f"u{user}" for user in (0, 1, 2, 40)], columns=[item]).row)

    first = pd.concat([log(range(20), "abc"), log(range(20, 41), "def")])
    model = dcc.Recommender(n_fits=2).fit(first).with_columns(log([0], "x")).with_columns(log([1], "y"))
    model = model.with_columns(log([2], "x")).with_rows(log([40], "dy"))
    model.save(tmp_path / "fit.zarr")
    for own in model, dcc.load(tmp_path / "fit.zarr"):
        assert (offered(own, "x"), offered(own, "y")) == ({"u1", "u40"}, {"u0", "u2"})


def test_a_name_that_is_text_makes_it_forget_none_that_is_a_number():
    def log(users, items):
        return pd.DataFrame([(user, item) for user in users for item in items], columns=["user", "item"])

    first = pd.concat([log(range(20), [10, 11, 12]), log(range(20, 41), [13, 14, 15])])
    model = dcc.Recommender(n_fits=2).fit(first).with_columns(log([1], ["x"])).with_columns(log([0], [99]))
    model = model.with_rows(log([0], [10, 13])).with_rows(log(["guest"], [10]))
    assert set(model.recommend(first, 9, rows=[0]).column.astype(str)) == {"14", "15", "x"}
