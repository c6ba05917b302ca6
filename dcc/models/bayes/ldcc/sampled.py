"""LDCC on a tall matrix: a chain on a sample of the rows, from which all of them start."""

from dataclasses import replace
from functools import partial

import numpy as np

from dcc._utils.validation import present
from dcc.engine.sample import enough_of
from dcc.engine.session import Engine
from dcc.engine.stages import Run
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.items import draw_clusters
from dcc.models.bayes.ldcc.algorithm import Ldcc, LdccState, SampledStart
from dcc.models.bayes.ldcc.random_draws import draw_memberships
from dcc.models.bayes.settling import sampling_sweeps
from dcc.models.labels import compact, narrowed, sum_by_label
from dcc.models.start.kmeans import kmeans, nearest

# Of items with like mixtures, on the rows and on the columns.
_ROW_GROUPS, _COLUMN_GROUPS = 128, 16
# A sweep of the sample costs enough to share among threads.
_SAMPLE_BLOCKS = 8


def started_on_sample(run: Run, whole: Ldcc, of_sample: Ldcc, until: float) -> Ldcc:
    """With as many sweeps as its rows' mixtures need, up to those that it had."""
    sample, limit = present(whole.data.summary.sample).matrix, whole.schedule
    with run.in_memory(replace(sample, block_rows=-(-sample.shape[0] // _SAMPLE_BLOCKS))) as local:
        found = local.repeat("search a sample", of_sample.until_settled(), until)
        state = found.chain
        start = run.kept("start all rows", partial(_start, whole.data, of_sample.data, state, local.engine))
    # Where the sample is a good part of the rows, sweeps are cheap beside its chain.
    affordable = state.sweep * sample.shape[0] // run.matrix.shape[0] // 2
    wanted = max(sampling_sweeps(start.moved, whole.data.summary), affordable, 1)
    n_more = min(wanted, limit.n_sweeps - limit.burn_in)
    schedule = limit.shortened(min(n_more // 2, limit.burn_in), n_more, found.is_settled and n_more == wanted)
    return replace(whole, sampled=start, schedule=schedule)


def _start(whole: Data, sample: Data, state: LdccState, local: Engine, engine: Engine) -> SampledStart:
    """Each row takes the mixture of the sampled rows that it is most like. That pass costs far less than a sweep."""
    now, rng = state.now, engine.rng()
    counts = np.vstack([kept["counts"] for _, kept in local.read_state(present(now.rows))]) + now.row_prior
    rows, columns = _groups(counts, _ROW_GROUPS, rng), _groups(now.columns + now.column_prior, _COLUMN_GROUPS, rng)
    sampled, items = (
        replace(data, form=replace(data.summary.form(), name=None)).row_items(own, columns)
        for data, own in ((sample, local), (whole, engine))
    )
    sizes = np.bincount(rows)
    weights = sampled.evidence.weights(sampled.summed(rows, len(sizes)))
    seeds = items.visit(draw_clusters, (weights, sizes), {})[1]["labels"]
    totals = sum_by_label(counts, rows, len(sizes))
    moved = np.abs(draw_memberships(counts, rng) - draw_memberships(counts, rng)).sum(axis=1).mean() / 2
    blocks = np.array([own.blocks for own in state.samples])
    mixtures = totals / totals.sum(axis=1, keepdims=True)
    return SampledStart(replace(now, rows=None), narrowed(seeds, len(sizes)), mixtures, blocks, float(moved))


def _groups(counts: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The roots of shares are as noisy for small ones as for large."""
    points = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    return compact(nearest(points, kmeans(points[enough_of(len(points))], most, rng)))[0]
