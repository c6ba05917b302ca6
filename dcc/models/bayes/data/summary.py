"""The pass before a fit: it chooses the likelihood, checks its domain, and scales its prior to the data."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.sample import FOR_CHAINS, Sample, SampleSize, sampled_from, sampled_positions
from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import Block, SparseBlock
from dcc.matrix.matrix import Matrix
from dcc.models.batches.effects import estimate_effects
from dcc.models.batches.survey import BatchSample, BatchSurvey, Gathered
from dcc.models.bayes.data.batch_likelihood import family_for_batches, for_residuals, within_batches
from dcc.models.bayes.data.entries import Encoding, prepare_entries
from dcc.models.bayes.data.margins import Margin, counts_and_totals, moments_of
from dcc.models.bayes.data.scales import count_scale_notes, out_of_scale, wild_cell_notes
from dcc.models.bayes.data.wild_cells import WildCells, find_wild_cells
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.family import FAMILIES, CellWeights, Family, TransposedWeights
from dcc.models.bayes.likelihoods.gaussian import Gaussian, HeavyTailed
from dcc.models.bayes.likelihoods.sparse_binary import LinkWeights, SparseBinary
from dcc.models.bayes.likelihoods.units import Units, are_in_different_units, count_constant_cells
from dcc.models.bayes.likelihoods.value_summary import ValueSummary
from dcc.results.batch_effects import BatchEffects
from dcc.storage import spill

_AUTO_CLASSES = 12
# With a larger share of ones, a Poisson is too far from a Bernoulli.
_SPARSE_ONES = 0.2
# Larger whole numbers are measurements, such as days, unless they are as skewed as counts are.
_AUTO_MEAN_COUNT = 50
# Constant rows and columns with up to this share of the cells do no harm.
_FEW_CONSTANT = 0.01
_UNITS_NOTE = (
    "The columns seem to be in different units, so each is standardised. The blocks' means are in standard "
    "deviations, and predictions in each column's own unit."
)


@dataclass(frozen=True)
class DataSummary:
    family: Family
    rows: Margin
    columns: Margin
    n_stored: int
    wild_cells: WildCells
    notes: tuple[str, ...]
    weights: CellWeights | TransposedWeights | None = None
    units: Units | None = None
    # Without wild cells, and standardised by any `units`. A sample of columns is that of the transposed matrix.
    sample: Sample | None = None
    column_sample: Sample | None = None
    # In any `units`, like the samples.
    effects: BatchEffects | None = None
    # Kept where the effects are factors, which do not come off the items' descriptions so simply.
    batch_sample: BatchSample | None = None
    has_constant_items: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.observed), len(self.columns.observed)

    @property
    def missing_share(self) -> float:
        return float(1 - self.columns.observed.mean() / self.shape[0])

    @cached_property
    def weighted_row_factors(self) -> np.ndarray:
        """The size factors that go with the values of `form`."""
        return (
            self.rows.factors if self.weights is None else self.rows.factors * self.weights.of_rows(self.rows.factors)
        )

    def of_sample(self) -> "DataSummary":
        """With the likelihood and size factors of the whole."""
        assert self.sample
        positions, matrix = self.sample.positions, self.sample.matrix
        observed = sum(counts_and_totals(block, "columns")[0] for block in matrix.blocks())
        return replace(
            self,
            rows=Margin(self.rows.observed[positions], self.rows.factors[positions]),
            columns=Margin(np.asarray(observed, np.int64), self.columns.factors),
            n_stored=matrix.source.n_stored,
            wild_cells=WildCells(),
            units=None,
            sample=None,
            batch_sample=None,
            effects=self.effects and self.effects.take(positions, "rows"),
        )

    def transposed(self) -> "DataSummary":
        return replace(
            self,
            rows=self.columns,
            columns=self.rows,
            wild_cells=self.wild_cells.transposed(),
            weights=self.weights and self.weights.transposed(self.rows.factors),
            units=self.units and self.units.transposed(),
            sample=self.column_sample,
            column_sample=self.sample,
            effects=self.effects and self.effects.transposed(),
        )

    def encoding(self, lists_all: bool = False) -> Encoding:
        has_gaps = bool(self.columns.observed.min() < self.shape[0])
        effects = None if self.effects and self.effects.is_neutral else self.effects
        return Encoding(
            self.family, self.columns.factors, has_gaps, lists_all, self.wild_cells, self.weights, self.units, effects
        )

    def form(self, lists_all: bool = False) -> Form:
        """Blocks as entries. `lists_all` is as in `Encoding`."""
        return Form(f"entries-{lists_all}", prepare_entries, self.encoding(lists_all))


@dataclass(frozen=True)
class _Statistics:
    values: ValueSummary
    # The number of observed cells, their sum and their sum of squares.
    column_moments: np.ndarray
    wild_cells: WildCells
    sampled: list[Block]
    by_batch: Gathered | None


def sample_share(matrix: Matrix, axis: str = "rows", size: SampleSize | None = None) -> float:
    return (size or FOR_CHAINS).share(matrix.shape if axis == "rows" else matrix.shape[::-1], matrix.source.n_stored)


def summarise_data(
    engine: Engine,
    likelihood: str,
    sampled_axis: str | None = None,
    evens_totals: bool = True,
    batches: Batches | None = None,
    is_view: bool = False,
    share: float | np.ndarray | None = None,
) -> DataSummary:
    """The same pass samples the rows or the columns: the `share` given, or else one that pays.

    `evens_totals` applies to sparse 0/1 data. If it `is_view`, measurements are standardised in any case.
    """
    keeps_all = likelihood in Categorical.names
    if share is None:
        share = sample_share(engine.matrix, sampled_axis) if sampled_axis else 0.0
    survey = BatchSurvey.of(batches, engine.matrix) if batches else None
    swept = engine.sweep(_summarise_block, (WildCells() if keeps_all else None, share, sampled_axis, survey))
    wild_cells = swept.statistics.wild_cells.lone()
    if len(wild_cells) < len(swept.statistics.wild_cells):
        swept = engine.sweep(_summarise_block, (wild_cells, share, sampled_axis, survey))
    found, matrix = swept.statistics, engine.matrix
    if found.values.count == 0:
        raise InputError("Every cell of the matrix is missing.")
    if not np.isfinite(found.values.squares):
        raise InputError("The values are too large to square. Divide the matrix by a constant.")
    by_row, by_column = swept.rows["moments"].T, found.column_moments
    large_rows, large_columns = out_of_scale(by_row), out_of_scale(by_column)
    has_one_scale = not (large_rows.any() or large_columns.any())
    family = _family_for(found.values, likelihood, has_one_scale, evens_totals, matrix)
    if not matrix.absent_stated and _is_absent_unclear(matrix.absent, found.values, family):
        raise InputError(
            "In this sparse matrix, is an absent cell a zero or a missing value? Say so with "
            "dcc.open(X, absent='missing'), as for ratings, or absent='zero', as for counts (--absent)."
        )
    limits = (min(found.values.frequencies), max(found.values.frequencies)) if family.name == "categorical" else None
    family = family_for_batches(family, found.values, likelihood) if batches else family
    units = None
    if isinstance(family, Gaussian) and large_rows.any():
        family = HeavyTailed.of_moments(by_row[:, ~large_rows].sum(axis=1))
    # Batches of columns explain why those differ.
    elif isinstance(family, Gaussian) and (batches is None or batches.axis == "rows"):
        moments = within_batches(found.by_batch.moments.whole()) if batches else by_column
        if is_view or are_in_different_units(moments):
            units = Units.of(moments, keeps_zeros=matrix.absent == "zero")
            family = Gaussian(*units.pooled(moments))
    rows, columns = (
        Margin(
            spill.by_pieces(partial(np.array, dtype=dtype), counts),
            spill.by_pieces(family.size_factors, counts, totals),
        )
        for (counts, totals, _), dtype in ((by_row, np.int32), (by_column, np.int64))
    )
    notes = (*_constant_notes(found.values, matrix.absent, is_view), *wild_cell_notes(wild_cells, matrix))
    notes += (_UNITS_NOTE,) if units and not is_view else ()
    if family.has_size_factors:
        notes += (
            *count_scale_notes("row", matrix.rows, large_rows),
            *count_scale_notes("column", matrix.columns, large_columns),
        )
    summary = DataSummary(family, rows, columns, matrix.source.n_stored, wild_cells, notes, units=units)
    if survey:
        is_large = {"rows": large_rows, "columns": large_columns}
        summary = _with_effects(summary, engine, survey, found.by_batch, is_large, limits)
    if isinstance(summary.family, Gaussian):
        n_constant = count_constant_cells(by_row) + count_constant_cells(by_column)
        summary = replace(summary, has_constant_items=n_constant > _FEW_CONSTANT * found.values.count)
    if not np.any(share):
        return summary
    if sampled_axis == "columns":
        taken = units and units.take(sampled_positions(matrix.shape[1], share))
        blocks = [taken.standardised(block) for block in found.sampled] if taken else found.sampled
        return replace(summary, column_sample=Sample.of(blocks, columns.observed > 0, share, "columns"))
    blocks = [units.standardised(block) for block in found.sampled] if units else found.sampled
    return replace(summary, sample=Sample.of(blocks, rows.observed > 0, share))


def _with_effects(
    summary: DataSummary,
    engine: Engine,
    survey: BatchSurvey,
    gathered: Gathered,
    is_large: dict[str, np.ndarray],
    limits: tuple[float, float] | None,
) -> DataSummary:
    """Items that are out of scale would decide their batch's means, so they cost another pass."""
    family, axis = summary.family, survey.batches.axis
    if is_large[axis].any():
        survey = survey.without(is_large[axis])
        gathered = engine.sweep(_gather_batches, (survey, summary.wild_cells)).statistics
    effects, sample = estimate_effects(survey, gathered, are_factors=family.has_size_factors)
    effects = replace(effects, limits=limits)
    if effects.are_factors or effects.is_neutral:
        return replace(summary, effects=effects, batch_sample=sample)
    is_counted = ~is_large["rows"] if axis == "columns" else slice(None)
    scaling, effects = for_residuals(effects, gathered.moments.whole(), summary.units, is_counted)
    kind = HeavyTailed if is_large["rows"].any() or is_large[axis].any() else Gaussian
    return replace(summary, family=kind(*scaling), effects=effects)


def _gather_batches(work: Work) -> Outcome:
    survey, wild_cells = work.shared
    return Outcome(survey.gather(wild_cells.removed_from(work.block)))


def _is_absent_unclear(absent: str | None, values: ValueSummary, family: Family) -> bool:
    """Ratings in a sparse matrix would get zeros, and counts in a log would lose theirs."""
    if absent != "missing":
        return absent == "zero" and family.name == "categorical"
    commonest = max(values.frequencies, key=values.frequencies.__getitem__)
    return commonest == 1 and len(values.frequencies) > 1 and not values.not_count and not values.n_zeros


def _constant_notes(values: ValueSummary, absent: str | None, is_view: bool) -> list[str]:
    if len(values.frequencies) > 1:
        return []
    if is_view:
        return ["Every observed value is the same, so this says nothing of the rows."]
    remedy = "open it with absent='zero' (--absent zero)" if absent else "write 0 for what was not chosen"
    return [
        f"Every observed value is {next(iter(values.frequencies)):g}, so the clusters are arbitrary. "
        f"If the matrix records who chose what, {remedy}, or fit a Recommender."
    ]


def _family_for(
    values: ValueSummary, likelihood: str, has_one_scale: bool, evens_totals: bool, matrix: Matrix
) -> Family:
    name = _likelihood_for(values, has_one_scale) if likelihood == "auto" else likelihood
    if name == "bernoulli" and (table := matrix.columns.categories):
        return replace(Categorical.for_data(values, name), weight=table.free_share)
    if likelihood == "auto" and evens_totals:
        if name == "bernoulli" and 0 < values.mean < _SPARSE_ONES:
            return SparseBinary.for_data(values, name)
        if name != "bernoulli" and matrix.is_network and not values.negative:
            return LinkWeights.for_data(values, name)
    return FAMILIES[name].for_data(values, name)


def _likelihood_for(values: ValueSummary, has_one_scale: bool) -> str:
    """What "auto" chooses."""
    if not values.not_binary:
        return "bernoulli"
    is_sparse = not values.negative and values.n_zeros > values.count / 2
    if len(values.frequencies) <= _AUTO_CLASSES:
        # Most small counts are 1, as most ratings are not.
        are_counts = values.frequencies.get(1, 0) > (values.count - values.n_zeros) / 2
        return "poisson" if is_sparse and are_counts else "categorical"
    has_scale_of_counts = values.mean <= _AUTO_MEAN_COUNT or values.variance > values.mean**2
    are_counts = has_one_scale and has_scale_of_counts and not values.not_count
    # Such as estimated counts of reads: fractional, with zeros, and far more skewed than any measurements.
    are_abundances = (
        not values.negative and values.n_zeros > values.count / 10 and values.variance > 10 * values.mean**2
    )
    return "poisson" if is_sparse or are_counts or are_abundances else "gaussian"


def _summarise_block(work: Work) -> Outcome:
    """The cells to leave out are shared, or else None, and are then looked for."""
    left_out, share, axis, survey = work.shared
    wild_cells = find_wild_cells(work.block) if left_out is None else WildCells()
    block = (left_out or wild_cells).removed_from(work.block)
    omits_zeros = isinstance(block, SparseBlock) and block.fill == 0
    n_zeros = block.shape[0] * block.shape[1] - block.values.size if omits_zeros else 0
    by_row, by_column = moments_of(block)
    has_gaps = by_row[0].sum() < block.values.size + n_zeros
    values = ValueSummary.of(block.values[~np.isnan(block.values)] if has_gaps else block.values.ravel(), n_zeros)
    sampled = [sampled_from(block, share, axis)] if np.any(share) else []
    statistics = _Statistics(values, by_column, wild_cells, sampled, survey and survey.gather(block))
    return Outcome(statistics, {"moments": by_row.T})
