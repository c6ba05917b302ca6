"""What a worker does with one block under each of LDCC's four methods.

Block state holds `counts`, each row's entries per row cluster, and for the collapsed methods the entries' own
`pairs` or `marginals`. The first sweep has none, and starts from the rows' seed labels.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from dcc._numba.simd import WIDTH, padded
from dcc.engine.block_state import Arrays
from dcc.engine.tasks import Outcome, Work
from dcc.models.bayes.data.batch_entries import BatchEntries
from dcc.models.bayes.data.entries import Entries
from dcc.models.bayes.ldcc import kernels
from dcc.models.bayes.ldcc.random_draws import draw_memberships, uniforms
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.dirichlet import dirichlet_expected_log, dirichlet_log_marginal

# The share of an item's entries that starts in its seed cluster; the rest is spread evenly.
_SEED_SHARE = 0.5


@dataclass(frozen=True)
class Shared:
    row_prior: np.ndarray
    column_weights: np.ndarray
    table: np.ndarray
    is_live: bool
    is_learning: bool
    # In the first sweep, the mixture that a row with each seed label starts from.
    seed_mixtures: np.ndarray | None


@dataclass(frozen=True)
class PriorEvidence:
    """Sums over items from which their Dirichlet parameters are learned."""

    per_cluster: np.ndarray
    overall: float

    @classmethod
    def of(cls, counts: np.ndarray, prior: np.ndarray) -> "PriorEvidence":
        per_cluster = (digamma(counts + prior) - digamma(prior)).sum(axis=0)
        return cls(per_cluster, (digamma(counts.sum(axis=1) + prior.sum()) - digamma(prior.sum())).sum())


@dataclass(frozen=True)
class Statistics:
    columns: np.ndarray
    blocks: np.ndarray
    prior_evidence: PriorEvidence | None
    # This block's terms of the variational objective.
    bound: float


def mostly_one_cluster(n_clusters: int) -> np.ndarray:
    """A mixture for each cluster."""
    return _SEED_SHARE * np.eye(n_clusters) + (1 - _SEED_SHARE) / n_clusters


def dirichlet_bound(counts: np.ndarray, prior: np.ndarray, expected_logs: np.ndarray) -> float:
    """Minus the divergence of Dirichlet(counts + prior) from the prior."""
    return float(dirichlet_log_marginal(counts, prior).sum() - (counts * expected_logs).sum())


def gibbs(work: Work) -> Outcome:
    return _draw_pairs(work, keep_pairs=False)


def collapsed_gibbs(work: Work) -> Outcome:
    if not work.block_state:
        return _draw_pairs(work, keep_pairs=True)
    shared, (cells, before, counts) = work.shared, _begin(work)
    pairs, counts.rows[:] = work.block_state["pairs"].copy(), before
    noise = uniforms(pairs.size, work.rng()).reshape(pairs.shape)
    weights, table = shared.column_weights.astype(np.float64), shared.table.copy()
    kernels.redraw_pairs(cells, pairs, shared.row_prior.copy(), weights, table, shared.is_live, noise, counts)
    return _outcome(shared, counts, {"pairs": pairs})


def mean_field(work: Work) -> Outcome:
    shared, (cells, before, counts) = work.shared, _begin(work)
    logs, no_marginals = dirichlet_expected_log(before + shared.row_prior), np.empty((0, 0), np.float32)
    bound = kernels.spread_pairs(cells, np.exp(logs), shared.column_weights, shared.table, no_marginals, counts)
    return _outcome(shared, counts, {}, bound + dirichlet_bound(before, shared.row_prior, logs))


def collapsed_variational(work: Work) -> Outcome:
    shared, (cells, before, counts) = work.shared, _begin(work)
    marginals = np.zeros((len(cells.codes), sum(shared.table.shape[1:])), np.float32)
    marginals += work.block_state.get("marginals", 0)
    weights = before + shared.row_prior
    fit = kernels.spread_pairs(cells, weights, shared.column_weights, shared.table, marginals, counts)
    # Leaving each entry out makes this its predictive log likelihood, once the weights are normalised.
    lengths = np.diff(cells.indptr)
    fit -= lengths @ np.log(np.maximum(lengths - 1, 0) + shared.row_prior.sum())
    return _outcome(shared, counts, {"marginals": marginals}, fit)


def _draw_pairs(work: Work, keep_pairs: bool) -> Outcome:
    shared, rng, (cells, before, counts) = work.shared, work.rng(), _begin(work)
    memberships = draw_memberships(before + shared.row_prior, rng), shared.column_weights
    if cells.is_categorical:
        noise = uniforms(2 * len(cells.codes), rng).reshape(-1, 2)
        # One width serves all the usual sizes, since each is compiled anew.
        width = 3 * WIDTH * math.ceil(max(shared.table.shape[1:]) / (3 * WIDTH))
        lifted = (padded(weights * kernels.LIFT + kernels.FLOOR, width) for weights in memberships)
        pairs = kernels.draw_pairs(cells, *lifted, shared.table, noise, tuple(range(0, width, WIDTH)), counts)
    else:
        logs = (np.log(weights + np.float32(kernels.FLOOR / kernels.LIFT)) for weights in memberships)
        noise, parts = uniforms(len(cells.codes), rng), tuple(range(len(shared.table)))
        pairs = kernels.draw_pairs_of_numbers(cells, *logs, shared.table, noise, parts, counts)
    return _outcome(shared, counts, {"pairs": pairs} if keep_pairs else {})


def _begin(work: Work) -> tuple[kernels.Observations, np.ndarray, kernels.Counts]:
    """The entries, the rows' counts so far, and empty counts to fill."""
    cells, shared = _observations(work.block, work.rows["factors"]), work.shared
    if work.block_state:
        before = work.block_state["counts"].astype(np.float64)
    else:
        before = np.diff(cells.indptr)[:, None] * shared.seed_mixtures[work.rows["seeds"]]
    counts = kernels.Counts(np.zeros(before.shape), np.zeros(shared.column_weights.shape), np.zeros(shared.table.shape))
    return cells, before, counts


def _observations(block: Entries | BatchEntries, row_factors: np.ndarray) -> kernels.Observations:
    family, exposures = block.family, np.ones(1)
    entries = block.entries if isinstance(block, BatchEntries) else block
    if isinstance(block, BatchEntries):
        exposures = block.effects.per_value(block.block)
    if isinstance(family, Categorical):
        return kernels.Observations(entries.indptr, entries.columns, entries.values, np.empty((0, 0)), True)
    if family.has_size_factors:
        by_entry = np.repeat(row_factors.astype(np.float64), np.diff(entries.indptr))
        exposures = exposures * by_entry * entries.column_factors[entries.columns]
    statistics = np.ascontiguousarray(family.statistics(entries.values.astype(np.float64), exposures), np.float64)
    return kernels.Observations(entries.indptr, entries.columns, entries.values, statistics, False)


def _outcome(shared: Shared, counts: kernels.Counts, state: Arrays, bound: float | None = None) -> Outcome:
    evidence = PriorEvidence.of(counts.rows, shared.row_prior) if shared.is_learning else None
    # Drawn counts are whole numbers, which float32 holds exactly.
    rows = counts.rows.astype(np.float32) if bound is None else counts.rows
    statistics = Statistics(counts.columns, counts.blocks, evidence, bound or 0.0)
    return Outcome(statistics, block_state={"counts": rows, **state})
