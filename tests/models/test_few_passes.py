"""Default fits start on a sample, read the matrix a few times, and stop when they have settled."""

from concurrent.futures import CancelledError
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.engine.sample import SampleSize, is_sampled
from dcc.engine.threads import ThreadExecutor
from dcc.metrics import recovery, relevance
from dcc.models.base import Where
from dcc.models.bayes.data.summary import sample_share
from dcc.models.bayes.likelihoods.poisson import NegativeBinomial
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.level.misfits import Screen
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.samples import shrink_samples
from tests.stopping import stop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOARD = dcc.datasets.make_checkerboard((6000, 40), n_clusters=(4, 3), noise=1)
TALL = dcc.open(BOARD.matrix.to_numpy(), block_rows=2500)
PLANTED = dcc.datasets.make_planted((4000, 60), cocluster_shape=(400, 20), noise=0.05, mirrored=0.3)


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    shrink_samples(monkeypatch.setattr)


def count_passes(model, matrix, monkeypatch, **inputs):
    passes, run = [], ThreadExecutor.run

    def counting(executor, sweep, *rest):
        passes.append(sweep.source is not None and sweep.source.shape == matrix.shape)
        return run(executor, sweep, *rest)

    monkeypatch.setattr(ThreadExecutor, "run", counting)
    model.fit(matrix, **inputs)
    return sum(passes)


def sparse_counts():
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.5, 2, (4, 3))[BOARD.row_labels][:, BOARD.column_labels]
    counts = rng.negative_binomial(3, 3 / (3 + rates)).astype(np.float32)
    counts[rng.random(counts.shape) < 0.01] = np.nan
    return dcc.open(scipy.sparse.csr_array(counts), block_rows=2500)


def test_nbcc_reads_a_tall_matrix_four_times_and_says_why_it_stopped(monkeypatch):
    model = dcc.NBCC()
    assert count_passes(model, TALL, monkeypatch) == 4
    assert ari(BOARD.row_labels, model.row_labels_) == ari(BOARD.column_labels, model.column_labels_) == 1
    assert model.history_.stop.tolist() == [""] * (model.n_iter_ - 1) + ["converged"]
    assert count_passes(dcc.NBCC(), TALL, monkeypatch, init=model) <= 6


@pytest.mark.parametrize(
    ("model", "most"), [(dcc.LDCC(n_row_clusters=4, n_column_clusters=3), 12), (dcc.Mondrian(), 80)]
)
def test_the_other_samplers_start_on_the_sample(model, most, monkeypatch):
    """A chain of the usual length would take over 400 passes."""
    assert count_passes(model, TALL, monkeypatch) <= most
    assert min(ari(BOARD.row_labels, model.row_labels_), ari(BOARD.column_labels, model.column_labels_)) > 0.99
    assert model.summary()[["lower", "upper"]].notna().all(axis=None)
    assert model.history_.stop.iloc[-1] == "converged"


@pytest.mark.parametrize("kind", [dcc.LDCC, dcc.Mondrian])
@pytest.mark.slow
def test_a_chain_that_has_settled_stops_and_predicts_as_well_as_a_long_one(kind):
    train, test = dcc.holdout(dcc.datasets.make_checkerboard((200, 40), n_clusters=(3, 2)).matrix)
    default, long = kind().fit(train), kind(max_iter=600).fit(train)
    assert default.history_.stop.iloc[-1] == "converged"
    assert default.n_iter_ < long.n_iter_ == 600
    assert default.perplexity(test) < 1.01 * long.perplexity(test)


@pytest.mark.slow
def test_a_mondrian_with_gaps_samples_beyond_its_burn_in_only_where_its_tree_drifts():
    board = dcc.datasets.make_checkerboard((200, 40), n_clusters=(3, 2), missing=0.6).matrix.to_numpy()

    def further_sweeps(values):
        sweeps = dcc.Mondrian().fit(values).history_.stage.value_counts()
        return sweeps["sampling"] - sweeps["burn-in"]

    assert further_sweeps(board) == further_sweeps(np.vstack([board, board * np.nan])) == 0
    # Offsets make each cluster a continuum, which can be cut anywhere.
    assert any(further_sweeps(board + offsets) > 0 for offsets in np.random.default_rng(0).normal(0, 0.3, (9, 200, 1)))


def test_a_level_too_rare_for_the_sample_is_found_among_rows_that_have_common_ones():
    rng = np.random.default_rng(0)
    values = dcc.datasets.make_checkerboard((4000, 120), means=[[0, 4, 0], [4, 0, 0], [0, 0, 4]]).matrix.to_numpy()
    rows, columns = np.flatnonzero(~is_sampled(np.arange(4000), 0.2))[::200], np.sort(rng.choice(120, 12, False))
    values[np.ix_(rows, columns)] += 6
    found = dcc.PONEOCC(measure="level").fit(values).coclusters_
    assert any(np.array_equal(one.rows, rows) and np.array_equal(one.columns, columns) for one in found)


def test_rows_are_ranked_as_misfits_by_nearly_their_exact_evidence():
    rng, family = np.random.default_rng(0), NegativeBinomial(1.0, 2.0, 1.5, None, 0.3)
    exposures = 10 ** rng.uniform(-1, 4, 1000)
    sums = np.column_stack([rng.poisson(exposures * rng.gamma(0.5, 1, 1000)), exposures])
    assert np.ptp(family.rough_log_marginal(sums) - family.log_marginal(sums)) < 0.02


def test_the_screen_for_misfits_sees_most_of_a_levels_rows_through_heavy_tails():
    rows = np.random.default_rng(0).standard_t(3, (4000, 1000)).astype(np.float32)
    rows[:10, :100] += 2 * 3**0.5
    effects = ColumnEffects(np.full((1, 1000), 1000**-0.5, np.float32), np.ones(1000, np.float32), 0.0)
    surprises = Screen.of(Candidates.none(1000), effects, rows[10:]).surprises(effects.removed_from(rows))
    assert np.median(surprises[:10]) > np.quantile(surprises[10:], 0.95)


@pytest.mark.slow
def test_summing_for_a_few_candidates_at_a_time_changes_nothing(monkeypatch):
    values = dcc.datasets.make_planted().matrix.to_numpy()
    values[:30, :20] += 2
    expected = dcc.PONEOCC(effort=0.2).fit(values).summary()
    for part in ("profile", "level"):
        monkeypatch.setattr(f"dcc.models.poneocc.{part}.refinement.at_once", lambda *_: 3)
    pd.testing.assert_frame_equal(dcc.PONEOCC(effort=0.2).fit(values).summary(), expected)
    assert set(expected.kind) == {"level", "profile"}


def test_a_matrix_that_is_long_both_ways_takes_two_passes_a_sweep(monkeypatch):
    for module in ("engine.sample", "models.bayes.data.row_items", "models.start.spectral"):
        monkeypatch.setattr(f"dcc.{module}.MANY_COLUMNS", 1000)
    monkeypatch.setattr("dcc.models.bayes.nbcc.both_ways._SAMPLED_ITEMS", 500)
    rng, groups = np.random.default_rng(0), np.arange(3000) % 4
    rates = 0.004 + 0.04 * (groups[:, None] == groups)
    model, matrix = dcc.NBCC(), dcc.open(scipy.sparse.csr_array(rng.poisson(rates)), block_rows=1000)
    monkeypatch.setattr("dcc.models.bayes.data.summary.FOR_CHAINS", SampleSize(8192, 256, 2**24))
    assert count_passes(model, matrix, monkeypatch) <= 25
    assert min(ari(groups, model.row_labels_), ari(groups, model.column_labels_)) > 0.99
    assert model.finest_.row_labels_.max() == 3


def test_rare_groups_that_the_sample_lacks_are_found():
    rng, values, truth = np.random.default_rng(0), BOARD.matrix.to_numpy(), BOARD.row_labels.copy()
    unsampled = rng.permutation(np.flatnonzero(~is_sampled(np.arange(len(values)), sample_share(TALL))))
    for label, rows in ((4, unsampled[:8]), (5, unsampled[8:28])):
        means = rng.uniform(2, 10, 3)[BOARD.column_labels]
        values[rows], truth[rows] = means + rng.normal(size=(len(rows), 40)), label
    assert ari(truth, dcc.NBCC().fit(values).row_labels_) == 1


def test_a_matrix_whose_sampled_rows_are_empty_is_searched_whole():
    values = BOARD.matrix.to_numpy()
    has_data = ~is_sampled(np.arange(len(values)), 0.9)
    values[~has_data] = np.nan
    assert ari(BOARD.row_labels[has_data], dcc.NBCC().fit(values).row_labels_[has_data]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_worst_rows_of_noise_get_no_cluster(seed):
    noise = np.random.default_rng(seed).normal(size=(6000, 40))
    assert len(dcc.NBCC(random_state=seed).fit(noise).coclusters_) == 1


@pytest.mark.parametrize(
    ("options", "n_burn_in", "n_sweeps"),
    [({"max_iter": 14, "n_samples": 2}, 7, 14), ({"burn_in": 3, "max_iter": 5}, 3, 5)],
)
def test_a_given_number_of_sweeps_is_made_in_full(options, n_burn_in, n_sweeps):
    history = dcc.NBCC(**options).fit(TALL).history_
    assert ((history.stage == "burn-in").sum(), len(history)) == (n_burn_in, n_sweeps)
    assert history.stop.iloc[-1] == "sweep limit"


@pytest.mark.slow
@pytest.mark.parametrize("matrix", [TALL, TALL[:300]], ids=["tall", "short"])
def test_the_samples_that_are_asked_for_are_drawn(matrix):
    assert len(dcc.NBCC(n_samples=25).fit(matrix).result_.fit.result.posterior.blocks) == 25


@pytest.mark.slow
def test_a_short_matrix_stops_early_unless_its_signal_is_weak_or_it_has_cells_to_predict():
    def sweeps(means, missing):
        matrix = dcc.datasets.make_checkerboard((1000, 40), means=means, noise=1, missing=missing).matrix
        history = dcc.NBCC().fit(matrix).history_
        return history.stop.iloc[-1], (history.stage == "sampling").sum()

    strong = [[0, 30], [1.5, 30], [30, 0]]
    (why, n_sampled), (why_with_gaps, n_sampled_with_gaps) = sweeps(strong, 0), sweeps(strong, 0.7)
    assert why == why_with_gaps == "converged"
    assert n_sampled < n_sampled_with_gaps
    assert sweeps([[0, 0.3], [0.3, 0]], 0) == ("sweep limit", 300)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "matrix", "inputs"),
    [
        (dcc.NBCC(n_chains=2), TALL, {"row_features": pd.DataFrame({"kind": BOARD.row_labels % 2 == 0})}),
        (dcc.NBCC(n_row_clusters=3), sparse_counts(), {}),
        (dcc.PONEOCC(effort=0.2), dcc.open(PLANTED.matrix.to_numpy(), block_rows=1500), {}),
        (dcc.LDCC(n_row_clusters=4, n_column_clusters=3), TALL, {}),
        (dcc.Mondrian(), TALL, {}),
    ],
    ids=["features", "counts", "poneocc", "ldcc", "mondrian"],
)
def test_a_sampled_fit_is_the_same_on_a_cluster_and_after_stops(model, matrix, inputs, cluster, tmp_path):
    expected = clone(model).fit(matrix, **inputs)
    assert_identical(clone(model).fit(matrix, client=cluster, **inputs), expected)
    for _ in range(3):
        with suppress(CancelledError):
            clone(model)._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path)), stop, inputs)
    assert_identical(clone(model).fit(matrix, checkpoint=tmp_path, **inputs), expected)


@pytest.mark.parametrize("matrix", [TALL, TALL[:300]], ids=["tall", "short"])
@pytest.mark.slow
def test_max_iter_is_a_cap_on_the_default_fit(matrix, monkeypatch):
    default = dcc.NBCC()
    n_passes = count_passes(default, matrix, monkeypatch)
    for cap in (200, 10**6):
        capped = dcc.NBCC(max_iter=cap)
        assert count_passes(capped, matrix, monkeypatch) == n_passes
        assert_identical(capped, default, but=["max_iter"])
    assert all(dcc.NBCC(max_iter=cap).fit(matrix).n_iter_ <= cap for cap in (1, 2, 3))


@pytest.mark.slow
def test_max_iter_is_a_cap_on_poneoccs_grid(monkeypatch):
    matrix, default = dcc.open(PLANTED.matrix.to_numpy()), dcc.PONEOCC(search="grid")
    n_passes = count_passes(default, matrix, monkeypatch)
    capped = clone(default).set_params(max_iter=1000)
    assert count_passes(capped, matrix, monkeypatch) == n_passes
    assert_identical(capped, default, but=["max_iter"])
    assert capped.set_params(max_iter=2).fit(matrix).n_iter_ == 2


def test_a_checkpoint_costs_no_pass(monkeypatch, tmp_path):
    without = count_passes(dcc.NBCC(), TALL, monkeypatch)
    assert count_passes(dcc.NBCC(), TALL, monkeypatch, checkpoint=tmp_path) == without


def test_poneocc_reads_a_tall_matrix_four_times(monkeypatch):
    # Or the selection would hold all rows of so small a matrix, and its sweep of them would count.
    monkeypatch.setattr("dcc.models.poneocc.selection.witnesses.sampled_share", lambda valid: 0.2)
    values = PLANTED.matrix.to_numpy()
    rows = np.setdiff1d(np.arange(len(values)), np.concatenate([one.rows for one in PLANTED.coclusters]))
    # Raised rows that the sample lacks. Only a full pass can hand them back.
    raised = rows[~is_sampled(rows, 0.2)][:25]
    values[raised, :8] += 3
    model = dcc.PONEOCC(effort=0.2)
    assert count_passes(model, dcc.open(values), monkeypatch) == 4
    profiles, levels = ([one for one in model.coclusters_ if one.kind == kind] for kind in ("profile", "level"))
    assert min(score(profiles, PLANTED.coclusters) for score in (recovery, relevance)) > 0.99
    assert any(set(raised) <= set(one.rows) and list(one.columns) == list(range(8)) for one in levels)


@pytest.mark.slow
def test_a_profile_that_is_too_faint_in_the_sample_shows_in_the_sketch(monkeypatch):
    monkeypatch.setattr("dcc.models.poneocc.prepare.scaling.ROWS_FOR_COCLUSTERS", SampleSize(np.inf, 512, 600_000))
    planted = dcc.datasets.make_planted((40_000, 600), cocluster_shape=(800, 24), noise=0.05, mirrored=0.4)
    model, values = dcc.PONEOCC(measure="correlation", effort=0.2), planted.matrix.to_numpy()
    assert recovery(model.fit(values).coclusters_, planted.coclusters) > 0.95
    monkeypatch.setattr("dcc.models.poneocc.profile.probes.leading_patterns", lambda sketch: None)
    assert recovery(model.fit(values).coclusters_, planted.coclusters) < 0.6


def test_a_tall_matrix_of_two_columns_is_sketched():
    assert dcc.PONEOCC(effort=0.1).fit(np.random.default_rng(0).random((90_000, 2))).coclusters_ == []


def similar_types():
    """Five types, and a sixth that is the first but for a few columns. The columns differ in more ways than 30."""
    rng = np.random.default_rng(0)
    types, rates = rng.choice(6, 12_000, p=[0.3, 0.17, 0.17, 0.17, 0.17, 0.02]), rng.gamma(1, 1, (6, 300))
    rates[5] = rates[0] * rng.choice([0.3, 1, 2.5], 300, p=[0.15, 0.7, 0.15])
    return dcc.open(scipy.sparse.csr_array(rng.poisson(rates[types]).astype(np.float32)), block_rows=2500), types


@pytest.mark.slow
def test_a_type_that_the_column_clusters_hide_is_found_within_its_cluster(tmp_path):
    (counts, types), model = similar_types(), dcc.NBCC(max_clusters=30)
    labels = model.fit(counts).row_labels_
    assert ari(labels == np.bincount(labels[types == 5]).argmax(), types == 5) >= 0.8

    def stop_within(report):
        if report.stage == "search the subclusters" and not report.is_start:
            raise CancelledError

    with pytest.raises(CancelledError):
        clone(model)._fit_matrix(counts, Where(checkpoint=Location.of(tmp_path)), stop_within, {})
    assert_identical(clone(model).fit(counts, checkpoint=tmp_path), model)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["units", "gaps", "ratings", "sparse ones", "odd rows"])
def test_clusters_of_any_kind_of_data_can_be_searched_again(kind):
    rng, types = np.random.default_rng(0), np.arange(6000) % 3
    values = rng.normal(0, 2, (3, 80))[types] + rng.normal(size=(6000, 80))
    is_odd = np.arange(6000)[:, None] % 1000 == 0
    values = {
        "units": values * 10 ** rng.uniform(0, 4, 80),
        "gaps": np.where(is_odd | (rng.random(values.shape) < 0.3), np.nan, values),
        "ratings": values.round().clip(-2, 2),
        "sparse ones": scipy.sparse.csr_array(values > 2.5),
        "odd rows": np.where(is_odd, 9, values),
    }[kind]
    model = dcc.NBCC(max_clusters=8).fit(dcc.open(values, block_rows=2500))
    assert model.finest_.column_labels_.max() >= 8
    assert ari(model.row_labels_, types) >= 0.95
