import numpy as np
import pytest
import scipy.sparse
from scipy.stats import zscore
from sklearn.base import clone
from sklearn.datasets import make_biclusters
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dcc
from dcc.metrics import recovery, relevance
from dcc.models.poneocc.joint.steps import best_steps
from dcc.models.poneocc.level.evidence import row_evidence
from tests import naive
from tests.models.test_poneocc import assert_same_fit

BLOCK = np.arange(60), np.arange(25)


def raised(shift=3, seed=0):
    values = np.random.default_rng(seed).normal(size=(500, 100))
    values[np.ix_(*BLOCK)] += shift
    return values


def test_a_raised_block_is_one_level_with_true_figures():
    values = raised()
    values[:15] *= -1
    model = dcc.PONEOCC().fit(values)
    (found,) = model.coclusters_
    assert recovery([found], [BLOCK]) >= 0.95
    assert model.summary().kind.tolist() == [found.kind] == ["level"]
    np.testing.assert_array_equal(found.signs, np.where(found.rows < 15, -1, 1))
    assert found.effect_size == pytest.approx(3, rel=0.1)
    assert found.score == pytest.approx(naive.score(values, found.rows, found.columns, found.signs), abs=1e-5)
    assert "level, 15 lowered" in repr(found)


def test_both_kinds_come_in_one_list_and_each_measure_gives_its_own():
    values, rng = raised(), np.random.default_rng(1)
    values[100:160, 50:80] = 2 * rng.normal(size=30) + 0.3 * rng.normal(size=(60, 30))
    truth = {"level": BLOCK, "profile": (np.arange(100, 160), np.arange(50, 80))}
    found = dcc.PONEOCC().fit(values).coclusters_
    assert sorted(one.kind for one in found) == ["level", "profile"]
    assert all(relevance([one], [truth[one.kind]]) >= 0.95 for one in found)
    for measure, kind in {"level": "level", "correlation": "profile"}.items():
        found = dcc.PONEOCC(measure=measure).fit(values).coclusters_
        assert {one.kind for one in found} == {kind}
        assert recovery(found, [truth[kind]]) >= 0.95


def test_a_handful_of_rows_is_found_beside_a_large_overlapping_module():
    values = np.random.default_rng(0).normal(size=(3000, 200))
    truth = [(np.arange(5), np.arange(10)), (np.arange(100, 600), np.arange(5, 105))]
    for block in truth:
        values[np.ix_(*block)] += 4
    found = dcc.PONEOCC(measure="level").fit(values).coclusters_
    assert min(recovery(found, truth), relevance(found, truth)) >= 0.9


@pytest.mark.parametrize(("shape", "block"), [((4000, 12), (400, 4)), ((200, 1000), (30, 10)), ((1000, 2000), (6, 10))])
def test_a_strong_step_keeps_its_size_among_few_columns_or_many(shape, block):
    values = np.random.default_rng(0).normal(size=shape)
    values[: block[0], : block[1]] += 8
    found = dcc.PONEOCC(measure="level").fit(values).coclusters_[0]
    assert recovery([found], [tuple(map(np.arange, block))]) >= 0.95
    assert found.effect_size == pytest.approx(8, rel=0.25)


@pytest.mark.parametrize("seed", range(6))
def test_large_subtypes_are_not_taken_for_the_columns_levels(seed):
    rng = np.random.default_rng(seed)
    values, subtypes = rng.normal(size=(4000, 100)), np.split(rng.permutation(100), [5, 15, 40, 90])[:4]
    truth = [(np.arange(200) + 200 * number, columns) for number, columns in enumerate(subtypes)]
    for block in truth:
        values[np.ix_(*block)] += 4
    assert recovery(dcc.PONEOCC(measure="level").fit(values).coclusters_, truth) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_diagonal_blocks_come_without_their_unions_or_edges(seed):
    values, rows, columns = make_biclusters((300, 300), 5, noise=5, random_state=seed)
    found, truth = dcc.PONEOCC().fit(values).coclusters_, list(zip(rows, columns, strict=True))
    assert min(recovery(found, truth), relevance(found, truth)) >= 0.95


def test_pieces_of_two_profiles_that_share_rows_are_not_levels():
    planted = dcc.datasets.make_planted(noise=0.1, row_overlap=0.4)
    assert dcc.PONEOCC().fit(planted.matrix).summary().kind.tolist() == ["profile", "profile"]


def test_markers_in_sparse_counts_come_with_the_cells_that_express_them():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.15, (300, 400))
    counts[:4, :20] += rng.poisson(8, (4, 20))
    (found,) = dcc.PONEOCC(effort=0.3).fit(scipy.sparse.csr_array(np.log1p(counts))).coclusters_
    assert recovery([found], [(np.arange(4), np.arange(20))]) >= 0.9


def test_extreme_columns_do_not_bring_flat_ones_into_a_profile():
    values = np.random.default_rng(0).normal(size=(400, 80))
    values[:40, :6] += [30, -25, 20, -15, 12, -35]
    found = dcc.PONEOCC(measure="correlation").fit(values).coclusters_
    assert recovery(found, [(np.arange(40), np.arange(6))]) >= 0.85


@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_gaps_and_floors_give_the_same_sparse_and_dense(absent):
    values = raised(4)
    values[values < 0 if absent == "zero" else np.random.default_rng(1).random(values.shape) < 0.2] = 0
    model = dcc.PONEOCC(measure="level").fit(dcc.open(scipy.sparse.csr_array(values), absent=absent))
    assert recovery(model.coclusters_, [BLOCK]) >= 0.95
    assert_same_fit(model, clone(model).fit(values if absent == "zero" else np.where(values == 0, np.nan, values)))


def test_same_bits_on_threads_a_cluster_and_after_saving(cluster, tmp_path):
    matrix, model = dcc.convert(raised(), tmp_path / "m.zarr", block_rows=70), dcc.PONEOCC(measure="level")
    alone = clone(model).fit(matrix, n_threads=1)
    assert_same_fit(alone, clone(model).fit(matrix, n_threads=2))
    assert_same_fit(alone, clone(model).fit(matrix, client=cluster))
    alone.save(tmp_path / "fit.zarr")
    assert_same_fit(alone, dcc.load(tmp_path / "fit.zarr"))


def test_few_weak_rows_are_less_stable_than_many_strong_ones():
    values = raised()
    values[100:106, 50:90] += 1.8
    strong, weak = dcc.PONEOCC(measure="level").fit(values).coclusters_
    assert weak.stability < 0.95 < strong.stability


SHAPE = (500, 50)
NULLS = {
    "column means": lambda rng: rng.normal(rng.normal(0, 0.5, SHAPE[1]), size=SHAPE),
    "column spreads": lambda rng: rng.normal(0, rng.lognormal(0, 0.3, SHAPE[1]), SHAPE),
    "means and gaps": lambda rng: np.where(
        rng.random(SHAPE) < rng.uniform(0, 0.7, SHAPE[1]), np.nan, rng.normal(rng.normal(0, 4, SHAPE[1]), size=SHAPE)
    ),
    "units": lambda rng: rng.normal(rng.lognormal(0, 2, SHAPE[1]), rng.lognormal(0, 1, SHAPE[1]), SHAPE),
    "size factors": lambda rng: rng.poisson(np.outer(rng.lognormal(1, 1, SHAPE[0]), rng.lognormal(0, 0.5, SHAPE[1]))),
    "zero rates": lambda rng: rng.lognormal(size=SHAPE) * (rng.random(SHAPE) < rng.uniform(0.1, 0.9, SHAPE[1])),
    "rare counts": lambda rng: np.log1p(rng.poisson(0.1, (300, 150))),
    "heavy tails": lambda rng: rng.standard_t(3, SHAPE),
    "shuffled columns": lambda rng: rng.permuted(raised(), axis=0),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("null", NULLS)
def test_nothing_is_found_where_only_the_columns_differ(null):
    assert dcc.PONEOCC().fit(NULLS[null](np.random.default_rng(0))).coclusters_ == []


@pytest.mark.filterwarnings("ignore:No significant")
@pytest.mark.parametrize(("null", "cause"), [("column means", "their levels"), ("units", "the spread")])
def test_gross_differences_between_columns_are_noted(null, cause):
    with pytest.warns(UserWarning, match=f"columns differ grossly.*{cause}"):
        dcc.PONEOCC(measure="level").fit(NULLS[null](np.random.default_rng(0)))
    assert dcc.PONEOCC(measure="level").fit(raised()).result_.notes == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", [(2, 2), (2, 30), (30, 2), (3, 9), (5, 4), (60, 8)])
def test_degenerate_matrices_do_not_crash(shape):
    rng = np.random.default_rng(0)
    steps = np.resize(np.arange(shape[1]) % 2 == np.arange(2)[:, None], shape) * 1.0
    gappy = np.where(rng.random(shape) < 0.2 * (min(shape) > 2), np.nan, steps)
    for values in (rng.random(shape), steps, steps * 1e200, gappy):
        for measure in ("auto", "level"):
            model = dcc.PONEOCC(measure=measure, significance=None, effort=0.1).fit(values)
            assert np.isfinite(model.summary().drop(columns=["kind", "mostly"]).to_numpy(float)).all()


def test_the_best_step_is_the_best_of_all_thresholds():
    vectors = np.random.default_rng(0).normal(size=(20, 15)).round(1)
    for vector, side, share in zip(vectors, *best_steps(vectors), strict=True):
        best = max(np.corrcoef(vector, vector > threshold)[0, 1] ** 2 for threshold in np.unique(vector)[:-1])
        assert share == pytest.approx(best) == np.corrcoef(vector, side)[0, 1] ** 2


def test_a_rows_evidence_is_that_of_a_logistic_regression():
    inside = np.arange(80) < 20
    rows = zscore(
        np.random.default_rng(0).standard_t(4, (10, 80)) + np.outer(np.linspace(0.5, 2.5, 10), inside), axis=1
    )
    found = row_evidence(rows.astype(np.float32), inside)
    for row, evidence in zip(rows[:, :, None], found, strict=True):
        chances = LogisticRegression(C=1e9).fit(row, inside).predict_proba(row)
        assert evidence == pytest.approx(80 * (log_loss(inside, [0.25] * 80) - log_loss(inside, chances)), abs=0.1)


@pytest.mark.parametrize("shift", [0.3, 1, 3])
def test_a_long_row_has_the_evidence_of_a_logistic_regression(shift):
    inside = np.arange(2000) < 150
    row = np.random.default_rng(0).standard_t(4, 2000) + shift * inside
    row = ((row - row.mean()) / row.std()).astype(np.float32)
    chances = LogisticRegression(C=1e6).fit(row[:, None], inside).predict_proba(row[:, None])[:, 1]
    expected = log_loss(inside, np.full(2000, inside.mean()), normalize=False) - log_loss(
        inside, chances, normalize=False
    )
    assert row_evidence(row[None], inside)[0] == pytest.approx(expected, rel=0.02, abs=0.1)


def test_a_level_without_noise_has_a_far_larger_effect_than_one_with_a_little():
    def effect_size(noise):
        values = np.random.default_rng(0).normal(size=(200, 60))
        values[:30] = noise * values[:30] + (np.arange(60) < 15)
        return dcc.PONEOCC(measure="level").fit(values).summary().effect_size[0]

    assert effect_size(0.1) == pytest.approx(10, rel=0.2)
    assert effect_size(0) > 2 * effect_size(0.1)
