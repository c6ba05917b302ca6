"""Associations across donors, and with censored times."""

from itertools import combinations

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

import dcc
from dcc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:The (rows|columns):UserWarning")
RNG = np.random.default_rng(0)
DONORS = np.repeat(np.arange(20), 100)
# Donors differ in their make-up, and the odd ones have twice as much of type 0.
SHARES = RNG.lognormal(0, 0.2, (20, 4)) * np.where(np.outer(np.arange(20) % 2, [1, 0, 0, 0]), 2.5, 1)
TYPES = np.array([RNG.choice(4, p=own / own.sum()) for own in SHARES[DONORS]])
OBS = pd.DataFrame({"id": [f"d{donor}" for donor in DONORS]}).rename(index="cell{}".format)
CELLS = anndata.AnnData(RNG.normal(6 * (TYPES[:, None] == np.arange(12) % 4)), OBS)
IS_TREATED = pd.Series(DONORS % 2 == 1, OBS.index, name="treated")


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=20).fit(CELLS)


@pytest.fixture(scope="module")
def first(model):
    """The cluster of type 0."""
    return model.row_labels_[TYPES == 0][0]


def angles(model, cluster):
    return np.arcsin(np.sqrt(pd.Series(model.row_labels_ == cluster).groupby(DONORS).mean()))


@pytest.mark.parametrize("samples", [None, "id", OBS.id[::-1], DONORS], ids=["found", "heading", "Series", "array"])
def test_a_treatment_is_tested_across_donors_and_listed_once(model, first, samples):
    table = dcc.associate(model, IS_TREATED, samples=samples, level=1)
    assert (len(table), set(table.test), set(table.n_units)) == (4, {"Welch's t"}, {20})
    own, line = angles(model, first), table.iloc[0]
    assert (line.cluster, line.value) == (first, True)
    assert line.p_value == pytest.approx(stats.ttest_ind(own[1::2], own[::2], equal_var=False).pvalue, rel=0.3)
    assert line.adjusted_p_value < 0.001


def test_meaningless_arms_seldom_give_anything():
    kept = DONORS < 8
    types = np.where(RNG.random(800) < RNG.uniform(0.2, 0.8, 8)[DONORS[kept]], 0, 1)
    model = dcc.NBCC(max_iter=20).fit(RNG.normal(6 * (types[:, None] == np.arange(8) % 2)), row_batches=DONORS[kept])
    arms = [pd.Series(np.isin(DONORS[kept], [0, *some])) for some in combinations(range(1, 8), 3)]
    assert sum(len(dcc.associate(model, arm, "rows")) > 0 for arm in arms) <= 3
    assert sum(len(dcc.associate(model, arm, "rows", samples=False)) > 0 for arm in arms) > 10


def test_the_donor_is_the_unit_and_not_its_wells_or_a_coarse_grade(model):
    known = pd.DataFrame({"well": np.arange(2000) // 25, "grade": np.where(IS_TREATED, DONORS % 4, 0)}, OBS.index)
    table = dcc.associate(model, known.assign(treated=IS_TREATED), level=1)
    assert set(table.query("annotation == 'treated'").unit) == {"id"}


def test_a_finer_class_is_no_replicate_and_a_doubtful_unit_is_named(model):
    known = pd.DataFrame({"subtype": 2 * TYPES + np.arange(2000) % 2, "is lymphoid": TYPES < 2}, OBS.index)
    assert set(dcc.associate(model, known).unit) == {"rows"}
    with pytest.warns(UserWarning, match="'treated' is constant within 'id'"):
        dcc.associate(model, IS_TREATED)


@pytest.mark.parametrize("samples", [None, "id"])
def test_a_mislabelled_cell_does_not_make_replicates_of_the_others(model, samples):
    with pytest.warns(UserWarning, match="in 1 of the items"):
        table = dcc.associate(model, IS_TREATED ^ (np.arange(2000) == 0), samples=samples)
    assert set(table.n_units) == {20}


def test_a_donors_number_is_a_trend_across_donors(model, first):
    ages = RNG.permutation(20) + 30 + 40 * (np.arange(20) % 2)
    table = dcc.associate(model, pd.Series(ages[DONORS], OBS.index), level=1).set_index("cluster")
    expected = stats.pearsonr(stats.rankdata(ages), angles(model, first))
    assert (len(table), set(table.test)) == (4, {"trend"})
    assert table.loc[first, ["effect_size", "p_value"]].tolist() == pytest.approx(list(expected))


def test_what_varies_within_donors_is_paired_if_they_are_named(model, first):
    is_late = pd.Series(RNG.random(2000) < np.where(TYPES == 0, RNG.uniform(0.3, 1, 20)[DONORS], 0.4), OBS.index)
    assert set(dcc.associate(model, is_late).unit) == {"rows"}
    line = dcc.associate(model, is_late, samples="id", level=1).set_index("cluster").loc[first]
    shares = is_late.groupby([DONORS, model.row_labels_ == first]).mean().unstack()
    expected = stats.ttest_rel(shares[True], shares[False]).pvalue
    assert (line.test, line.n_units, line.p_value) == ("paired t", 20, pytest.approx(expected))


def test_a_value_of_one_donor_is_not_tested_and_says_so(model):
    with pytest.warns(UserWarning, match="only one has 'ill'"):
        assert dcc.associate(model, pd.Series(np.where(DONORS == 3, "ill", "well"), OBS.index), level=1).empty


def test_whole_numbers_are_categories_too(model, first):
    batches = pd.Series(np.where(TYPES == 0, 2, 1 + 2 * (np.arange(2000) % 2)), OBS.index)
    line = dcc.associate(model, batches).iloc[0]
    assert (line.cluster, line.value, line.inside, line.outside) == (first, 2, 1, 0)


def clinical(hazards, seed=0):
    times, ends = np.random.default_rng(seed).exponential([300 / hazards, np.full(len(hazards), 400)]).round()
    return pd.DataFrame({"time": np.minimum(times, ends), "event": (times <= ends).astype(int)})


CLINICAL = clinical(np.where(TYPES == 0, 1.5, 1)).set_axis(OBS.index)


def log_rank(table, is_in):
    excess = variance = 0
    for time in table.time[table.event == 1].unique():
        at_risk, dies = table.time >= time, (table.time == time) & (table.event == 1)
        share, n, d = is_in[at_risk].mean(), at_risk.sum(), dies.sum()
        excess += (dies & is_in).sum() - d * share
        variance += d * share * (1 - share) * (n - d) / max(n - 1, 1)
    return stats.chi2.sf(excess**2 / variance, 1)


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("Alive", "Dead"), ("0:LIVING", "1:DECEASED")])
def test_survival_has_the_log_rank_test(model, first, words):
    table = dcc.associate(model, CLINICAL.assign(event=np.array(words)[CLINICAL.event]), survival=("time", "event"))
    line = table.iloc[0]
    assert (line.cluster, set(table.test), line.n_units) == (first, {"log-rank"}, 2000)
    assert line.p_value == pytest.approx(log_rank(CLINICAL, model.row_labels_ == first))
    assert line.effect_size < 0
    assert [line.inside, line.outside] == pytest.approx(np.log(2) * np.array([200, 300]), rel=0.15)


def test_the_survival_of_donors_is_tested_and_drawn_across_donors(model, first):
    donors = clinical(np.where(np.arange(20) % 2, 5, 1))
    by_cell, own = donors.loc[DONORS].set_axis(OBS.index), angles(model, first)
    line = dcc.associate(model, by_cell, survival=("time", "event"), level=1).set_index("cluster").loc[first]
    assert (line.unit, line.n_units, line.p_value) == ("id", 20, pytest.approx(log_rank(donors, own > own.median())))
    ax = dcc.plots.survival(model, by_cell, "time", "event", cluster=first, ax=Figure().subplots())
    assert f"more of {first}: n = 10" in ax.get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    "headings", [("time", "status"), ("OS_MONTHS", "OS_STATUS"), ("OS.time", "OS"), ("futime", "fustat")]
)
def test_a_time_beside_an_event_gets_no_rank_test(model, headings):
    with pytest.warns(UserWarning, match="looks like a time to the event"):
        table = dcc.associate(
            model, CLINICAL.set_axis(headings, axis=1).assign(age_years=np.arange(2000) * 0.1), level=1
        )
    assert set(table.annotation) == {headings[1], "age_years"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLINICAL.assign(event=CLINICAL.event + 1), "which of"),
        (CLINICAL.rename(columns={"event": "censored"}), "which of"),
        (CLINICAL.rename(columns={"event": "survived"}), "which of"),
        (CLINICAL.assign(time=-1), "length of time"),
        (CLINICAL.assign(time=pd.Timestamp("2020")), "length of time"),
        (CLINICAL.assign(event=0), "no event"),
    ],
)
def test_unclear_times_and_events_are_refused(model, table, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.associate(model, table, survival=tuple(table))


def test_each_cluster_has_its_kaplan_meier_curve(model, tmp_path):
    own = CLINICAL[model.row_labels_ == 0]
    curve = dcc.plots.survival(model, CLINICAL, "time", "event", ax=Figure().subplots()).lines[0]
    hazards = [own.event[own.time == time].sum() / (own.time >= time).sum() for time in np.unique(own.time)]
    np.testing.assert_allclose(curve.get_ydata()[1:], np.cumprod(1 - np.array(hazards)))
    model.save(tmp_path / "fit")
    CLINICAL.rename_axis("cell").to_csv(tmp_path / "clinical.csv")
    command = f"report {tmp_path}/fit --annotations {tmp_path}/clinical.csv --survival time event"
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert all(word in (tmp_path / "fit.html").read_text() for word in ("Kaplan-Meier", "log-rank"))
