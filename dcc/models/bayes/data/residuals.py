"""Adapting a likelihood to how the data scatters about a rough grid. Real data scatters more than any assumes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.stages import Run
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import DenseBlock, SparseBlock, observed_entries
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.entries import Encoding
from dcc.models.bayes.data.grid import BlockGrid
from dcc.models.bayes.data.seeding import MOST_SEEDS, seed_grid
from dcc.models.bayes.likelihoods.family import CellWeights, Family, Fitted, Residuals
from dcc.models.bayes.likelihoods.gaussian import Gaussian

_SAMPLED_VALUES = 4 * 10**6


Adapted = tuple[Family, CellWeights | None, BlockGrid | None]


@dataclass(frozen=True)
class _RoughFit:
    encoding: Encoding
    means: np.ndarray
    column_labels: np.ndarray
    row_stride: int


def with_adapted_likelihood(run: Run, data: Data, until: float) -> Data:
    return with_adapted_likelihoods(run, [data], until)[0]


def with_adapted_likelihoods(run: Run, views: list[Data], until: float) -> list[Data]:
    def adapt(engine: Engine) -> list[Adapted | None]:
        return [
            _adapted(replace(data.alone, start=None), engine.of_view(data.number))
            if data.summary.family.adapts
            else None
            for data in views
        ]

    if not any(data.summary.family.adapts for data in views):
        return views
    found = run.kept("adapt the likelihood", adapt, until)
    return [_with(data, *own) if own else data for data, own in zip(views, found, strict=True)]


def adapted(data: Data, engine: Engine) -> Data:
    """The same, within a stage."""
    return _with(data, *_adapted(data, engine)) if data.summary.family.adapts else data


def with_jitter(run: Run, data: Data) -> Data:
    """Guards against constant rows and columns, and adapts nothing else."""
    family = data.summary.family
    if not (data.summary.has_constant_items and isinstance(family, Gaussian)):
        return data
    found = run.kept("measure the noise", partial(_rough_blocks, replace(data, start=None)))
    return _with(data, replace(family, jitter=family.jitter_for(found, family)), None, None)


def _rough_blocks(data: Data, engine: Engine) -> np.ndarray:
    if data.summary.sample:
        with engine.in_memory(data.summary.sample.matrix) as local:
            return _rough_blocks(data.of_sample(), local)
    return _rough_grid(data, engine).blocks


def _rough_grid(data: Data, engine: Engine) -> BlockGrid:
    # A grid that is too coarse would pass structure off as scatter. One that is too fine does no harm.
    n_rows, n_columns = (min(-(-size // 2), MOST_SEEDS) for size in data.summary.shape)
    # The chain may need blocks in another form, and a full cache makes no room.
    return seed_grid(engine, replace(data, form=replace(data.form, name=None)), (n_rows, n_columns))


def _with(data: Data, family: Family, weights: CellWeights | None, rough_grid: BlockGrid | None) -> Data:
    summary = replace(data.summary, family=family, weights=weights)
    return replace(data, summary=summary, form=summary.form(), rough_grid=rough_grid)


def _adapted(data: Data, engine: Engine) -> Adapted:
    """With the rough grid, if the likelihood stays as it was and the grid can serve as a start."""
    summary, family = data.summary, data.summary.family
    if summary.sample:
        with engine.in_memory(summary.sample.matrix) as local:
            return _adapted(data.of_sample(), local)
    grid = _rough_grid(data, engine)
    n_observed = int(summary.columns.observed.sum())
    n_values = summary.n_stored if family.has_size_factors else n_observed
    stride = n_values // _SAMPLED_VALUES + 1
    n_parameters = np.count_nonzero(grid.rows.sizes) * np.count_nonzero(grid.columns.sizes)
    n_parameters += sum(summary.shape) if family.has_size_factors else 0
    sampled_share = summary.rows.observed[::stride].sum() / n_observed
    if n_parameters >= n_observed or not sampled_share:
        return family, None, None
    rough = _RoughFit(summary.encoding(), family.mean(grid.blocks), grid.columns.labels, stride)
    swept = engine.sweep(_residual_sums, rough, rows={"labels": grid.rows.labels, "factors": summary.rows.factors})
    shares = np.bincount(grid.rows.labels[::stride], minlength=len(rough.means)) / len(grid.rows.labels[::stride])
    means = shares @ rough.means
    residuals = Residuals(
        swept.statistics,
        1 - n_parameters / n_observed,
        summary.rows.factors[::stride],
        summary.columns.observed * sampled_share,
        summary.columns.factors,
        means[grid.columns.labels],
        (shares @ (rough.means - means) ** 2)[grid.columns.labels],
    )
    family, weights = family.adapted(residuals)
    if summary.has_constant_items and isinstance(summary.family, Gaussian) and isinstance(family, Gaussian):
        family = replace(family, jitter=summary.family.jitter_for(grid.blocks, family))
    return family, weights, grid if family is summary.family and weights is None else None


def _residual_sums(work: Work) -> Outcome:
    rough, family, block = work.shared, work.shared.encoding.family, work.shared.encoding.cleaned(work.block)
    sampled = np.arange(-work.start % rough.row_stride, block.shape[0], rough.row_stride)
    if isinstance(block, SparseBlock) and (family.has_size_factors or block.fill != 0):
        entries = observed_entries(replace(block.take(sampled, "rows"), fill=np.nan))
    else:
        entries = observed_entries(DenseBlock(0, block.dense_rows(sampled)))
    rows, labels, factors = (
        entries.per_value(own, "rows") for own in (sampled, work.rows["labels"][sampled], work.rows["factors"][sampled])
    )
    columns = entries.indices.astype(np.intp)
    block_means = rough.means[labels, rough.column_labels[columns]]
    means = block_means * factors * rough.encoding.column_factors[columns]
    values = entries.values.astype(np.float64)
    if effects := rough.encoding.effects:
        own = effects.at(work.start + rows, columns)
        values, means = (values, means * own) if effects.are_factors else (values - own, means)
    cells = Fitted(rows, columns, values, means, block_means, factors, block.shape[1])
    return Outcome(family.residual_sums(cells))
