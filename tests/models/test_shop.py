"""A shop's log: dislikes, new baskets, repeats, recency, and what is said of the items."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dcc
from dcc.cli.main import main
from tests.choices import groups_of, planted_log

pytestmark = pytest.mark.filterwarnings("ignore:The row clusters would not recur")
LOG = planted_log()
RNG = np.random.default_rng(0)
DAYS = RNG.integers(360, size=len(LOG))
# Items 0 to 5 sold only in the last month.
DATED = LOG.assign(
    date=pd.Timestamp("2011") + pd.to_timedelta(np.where(LOG.item.str[1:].astype(int) < 6, 330 + DAYS // 12, DAYS), "D")
)


@pytest.fixture(scope="module")
def model():
    return dcc.Recommender().fit(LOG)


def items_of(user, log=LOG):
    return set(log.item[log.user == user])


@pytest.mark.parametrize("weighted", [False, True])
def test_a_dislike_is_no_choice_and_no_hit(weighted):
    shifted = LOG.assign(item="i" + ((LOG.item.str[1:].astype(int) + 1) % 60).astype(str), rating=-1)
    log = pd.concat([LOG.assign(rating=1), shifted]).drop_duplicates(["user", "item"])
    model, disliked = dcc.Recommender(weighted=weighted, n_fits=2).fit(log), log[log.rating < 0]
    picks = model.recommend(log, 3)
    assert (groups_of(picks.row) == groups_of(picks.column)).all()
    everything = model.recommend(log, 60, include_seen=True)
    assert everything.merge(disliked, left_on=["row", "column"], right_on=["user", "item"]).empty
    first = picks.query("rank == 1").rename(columns={"row": "user", "column": "item"})[["user", "item"]]
    held = first.assign(rating=[1] + [-1] * 149)
    assert dcc.metrics.ndcg(picks[1:], held) == dcc.metrics.ndcg(picks[1:], dcc.open(held)) == 0


def test_a_new_basket_moves_a_known_user_and_past_purchases_stay_out(model, tmp_path):
    basket = pd.DataFrame({"user": "u21", "item": [f"i{item}" for item in range(1, 45, 3)]})
    model.save(tmp_path / "fit")
    alone = dcc.load(tmp_path / "fit").recommend(basket, 60)
    assert set(alone.column) == set(LOG.item) - items_of("u21") - set(basket.item)
    assert 1 in groups_of(alone.column[:5])
    pd.testing.assert_frame_equal(alone, model.recommend(pd.concat([LOG, basket]).drop_duplicates(), 60, rows="u21"))
    usual = model.recommend(LOG, 5, rows=["u3"])
    pd.testing.assert_frame_equal(model.recommend(basket, 5, rows=["u3"]), usual)


def test_users_who_were_added_are_remembered_too(model):
    guests = pd.DataFrame({"user": list("aab"), "item": ["i0", "i3", "i1"]})
    later = model.with_rows(guests[:2]).with_rows(guests[2:])
    picks = later.recommend(pd.DataFrame({"user": ["a", "b"], "item": "i6"}), 60)
    assert [set(LOG.item) - set(own) for _, own in picks.groupby("row").column] == [{"i0", "i3", "i6"}, {"i1", "i6"}]


def test_own_repeats_lead_by_their_lines_and_not_their_quantities():
    again = pd.DataFrame({"user": "u0", "item": ["i1"] * 6 + ["i2"], "quantity": [1] * 6 + [500]})
    log = pd.concat([DATED.assign(quantity=1), again.assign(date=DATED.date.max())], ignore_index=True)
    for X in log, log[["user", "item"]]:
        model = dcc.Recommender(n_fits=2).fit(X)
        assert model.recommend(X, 1, rows="u0", include_seen=True).column[0] == "i1"
        assert not items_of("u0", log) & set(model.recommend(X, 60, rows="u0").column)


def test_times_are_used_where_they_help(tmp_path):
    def share_of_new_items(model):
        return model.recommend(LOG, 1).column.isin([f"i{item}" for item in range(6)]).mean()

    timed, plain = (dcc.Recommender(n_fits=2, half_life=own).fit(DATED) for own in (None, False))
    assert share_of_new_items(timed) > 0.6 > 0.3 > share_of_new_items(plain)
    assert timed.half_life_ < pd.Timedelta("60D")
    assert (
        dcc.Recommender(n_fits=1).fit(DATED.assign(date=RNG.permutation(DATED.date))).half_life_
        is plain.half_life_
        is None
    )
    assert dcc.Recommender(n_fits=1).fit(dcc.holdout(DATED)[0]).half_life_ is None
    DATED.to_csv(tmp_path / "log.csv", index=False, date_format="%d.%m.%Y")
    dcc.convert(tmp_path / "log.csv", tmp_path / "log")
    for command in (
        "fit log -o fit --model recommender --half-life 30D",
        "predict fit log --top 2 --include-seen --explain -o top.csv",
    ):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert dcc.load(tmp_path / "fit").half_life_ == pd.Timedelta("30D")
    assert pd.read_csv(tmp_path / "top.csv").because.str.fullmatch(r"i\d+(; i\d+)*").all()
    with pytest.raises(dcc.InputError, match="as a duration"):
        dcc.Recommender(half_life=30).fit(DATED)


def test_a_half_life_weighs_each_line_by_its_age():
    model = dcc.Recommender(n_fits=1, half_life=pd.Timedelta("40D")).fit(DATED)
    weights = (0.5 ** ((DATED.date.max() - DATED.date) / pd.Timedelta("40D"))).groupby(DATED.item)
    expected = (weights.sum() * len(DATED) / weights.sum().sum() + 5) / (weights.size() + 5)
    plain = dcc.Recommender(n_fits=1, half_life=False).fit(DATED)
    np.testing.assert_allclose(
        model.predict("u0", expected.index) / plain.predict("u0", expected.index), expected, rtol=0.05
    )


def test_similar_items_are_of_the_same_kind_and_not_the_bestseller():
    everyone = pd.DataFrame({"user": LOG.user.unique(), "item": "i99"})
    model = dcc.Recommender().fit(pd.concat([LOG, everyone]))
    table = model.similar(["i4", "i5"], 5)
    assert list(table) == ["column", "rank", "similar", "score"]
    assert (groups_of(table.column) == groups_of(table.similar)).all()
    assert "i99" not in set(table.similar)
    assert (table.column != table.similar).all()
    with pytest.raises(dcc.InputError, match="no column 'typo'"):
        model.similar("typo")


def test_a_pick_is_explained_by_the_users_items_of_its_kind(model, cluster):
    mixed = pd.DataFrame({"user": "guest", "item": ["i0", "i3", "i6", "i1", "i4", "i7"]})
    picks = model.recommend(mixed, 12, explain=True)
    assert set(groups_of(picks.column)) == {0, 1}
    for pick in picks.itertuples():
        assert set(pick.because) == set(mixed.item[groups_of(mixed.item) == groups_of([pick.column])])
    assert model.recommend(mixed, 12, explain=True, client=cluster).because.equals(picks.because)


def test_the_summary_has_each_blocks_lift_and_typical_items():
    model = dcc.Recommender(n_clusters=3).fit(LOG)
    table = model.summary()
    is_own = table.row_cluster == table.column_cluster
    assert table.lift[is_own].between(2.5, 3.5).all()
    assert (table.lift[~is_own] < 0.3).all()
    for number, typical in table.typical_columns.str.split("; ").items():
        assert len(set(typical) & set(model.coclusters_[number].column_names)) == 5


@pytest.mark.parametrize("weighted", [False, True])
def test_what_was_bought_and_returned_is_never_picked_nor_a_hit(weighted):
    bought = DATED.assign(quantity=1)
    returned = bought.drop_duplicates("user").assign(quantity=-1)
    log = pd.concat([bought, returned])
    picks = dcc.Recommender(n_fits=2, weighted=weighted).fit(log).recommend(log, 60, include_seen=True)
    assert picks.merge(returned, left_on=["row", "column"], right_on=["user", "item"]).empty
    first = returned.rename(columns={"user": "row", "item": "column"}).assign(rank=1)
    assert dcc.metrics.ndcg(first, log) == 0


def test_a_random_part_of_invoices_sums_its_repeats_and_has_no_trend():
    train, _ = dcc.holdout(pd.concat([DATED, DATED]).assign(quantity=1), 0.2)
    assert dcc.open(train).to_numpy().sum() == len(train)
    assert dcc.Recommender(n_fits=2).fit(train).half_life_ is None


@pytest.mark.parametrize("form", ["{}", "{}.0"])
def test_customers_are_known_however_a_file_spells_their_numbers(form, tmp_path):
    log = LOG.assign(user=1000 + pd.factorize(LOG.user)[0])
    model, basket = dcc.Recommender(n_fits=2).fit(log), log.drop_duplicates("user")
    for name, lines in {"basket": basket, "log": log}.items():
        lines.assign(user=lines.user.map(form.format)).to_csv(tmp_path / f"{name}.csv", index=False)
    pd.testing.assert_frame_equal(model.recommend(tmp_path / "basket.csv"), model.recommend(basket))
    warm = dcc.Recommender().fit(tmp_path / "log.csv", init=model)
    assert warm.row_names_.equals(model.row_names_)


def test_the_lift_is_that_of_a_blocks_own_members(model):
    labels = model.to_pandas().cluster[LOG.user], model.to_pandas("columns").cluster[LOG.item]
    counts = pd.crosstab(*(own.to_numpy() for own in labels))
    lifts = (counts * len(LOG) / np.outer(counts.sum(axis=1), counts.sum())).stack()
    summary = model.summary().set_index(["row_cluster", "column_cluster"])
    np.testing.assert_allclose(summary.lift, lifts[summary.index])


@pytest.mark.parametrize("placeholder", ["1970-01-01", "2099-12-31"])
def test_a_few_placeholder_dates_leave_the_half_life_alone(placeholder):
    log = DATED.assign(date=DATED.date.mask(np.arange(len(DATED)) % 100 == 0, pd.Timestamp(placeholder)))
    clean, found = (dcc.Recommender(n_fits=1).fit(own).half_life_ for own in (DATED, log))
    assert clean / 2 <= found <= 2 * clean
    assert dcc.Recommender(n_fits=1, half_life="false").fit(log).half_life_ is None
