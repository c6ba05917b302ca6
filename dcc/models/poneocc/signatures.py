"""What it takes to score any column by a co-cluster's rows, and how firmly its own columns belong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import Block, tiles
from dcc.models.poneocc.prepare.cleaning import batch_means
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.statistics import SufficientStatistics, moments_of
from dcc.models.poneocc.selection.found import Found
from dcc.storage.records import record

_CONTROL_ROWS = 1000
# A threshold lies midway between the weakest members and the strongest others, but for this share of each.
_STRAYS = 0.05


@record("poneocc.RowScales")
class RowScales:
    """The rows at `positions`, their means and deviations over all columns, and what standardises each.

    A profile's rows are standardised over its own columns, and other rows over all. All of that is after their
    `batch_offsets` are taken out, which are (batches, rows).
    """

    positions: np.ndarray
    signs: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    batch_offsets: np.ndarray | None = None


@record("poneocc.Signature")
class Signature:
    """A member column's score reaches `threshold`.

    `response` relates the rows to the control rows, which show how high and how noisy a column is for any row:
    for a level, it is the slope of their mean on the controls'; for a profile, the ratio of their variances.
    """

    kind: str
    rows: RowScales
    response: float
    threshold: float = np.inf

    def scores(self, own: SufficientStatistics, controls: SufficientStatistics) -> tuple[np.ndarray, np.ndarray]:
        """Per column, with its standard error. It is NaN where too few rows are observed."""
        freedom = np.maximum(own.counts - 1, 1)
        variances = own.deviations() / freedom
        if self.kind == "level":
            scores = own.profile() - self.response * controls.profile()
            return np.where(own.counts >= 1, scores, np.nan), np.sqrt(variances / np.maximum(own.counts, 1))
        unexplained = (variances + 1e-9) / (own.profile() ** 2 + self.response * _noise(controls) + 1e-9)
        unexplained = np.minimum(unexplained, 1)
        return np.where(own.counts >= 2, 1 - unexplained, np.nan), unexplained * np.sqrt(2 / freedom)


@dataclass(frozen=True)
class _Request:
    """Rows, and the columns to standardise them over."""

    positions: np.ndarray
    signs: np.ndarray
    columns: np.ndarray


def signatures_of(
    engine: Engine, valid: ValidMask, effects: ColumnEffects, found: Sequence[Found], batches: Batches | None
) -> tuple[tuple[Signature, ...], RowScales | None, np.ndarray]:
    """Also the control rows, and the stabilities: the rows', times the expected Jaccard index of the columns."""
    if not found:
        return (), None, np.empty(0)
    usable = np.flatnonzero(valid.usable_rows)
    control_rows = np.sort(engine.rng().choice(usable, min(_CONTROL_ROWS, len(usable)), replace=False))
    requests = [
        _Request(one.rows, one.signs, valid.columns if one.kind == "level" else valid.columns[one.columns])
        for one in found
    ]
    requests.append(_Request(control_rows, np.ones(len(control_rows), np.int8), valid.columns))
    statistics, blocks = engine.sweep(_measure_rows, (requests, valid.columns, batches)).statistics
    rows = []
    for number, request in enumerate(requests):
        means, deviations, centres, scales, *offsets = np.hstack([block[number] for block in blocks])
        rows.append(
            RowScales(
                request.positions,
                request.signs,
                means,
                deviations,
                centres,
                scales,
                np.array(offsets) if batches else None,
            )
        )
    controls, signatures, stabilities = statistics[-1, valid.columns], [], []
    for number, one in enumerate(found):
        own, is_inside = statistics[number, valid.columns], np.isin(np.arange(valid.shape[1]), one.columns)
        signature = Signature(one.kind, rows[number], _response(one.kind, own, controls, is_inside, effects))
        scores, errors = signature.scores(own, controls)
        threshold = _threshold(*(scores[side & ~np.isnan(scores)] for side in (is_inside, ~is_inside)))
        signatures.append(replace(signature, threshold=threshold))
        chances = np.nan_to_num(ndtr((scores - threshold) / np.maximum(errors, 1e-9)))
        stabilities.append(one.row_stability * chances[is_inside].sum() / (is_inside.sum() + chances[~is_inside].sum()))
    return tuple(signatures), rows[-1], np.array(stabilities)


def _noise(controls: SufficientStatistics) -> np.ndarray:
    """Each column's variance in the control rows, or 1 where it has too few of them to tell."""
    return np.where(controls.counts >= 10, controls.residues(), 1)


def _response(
    kind: str, own: SufficientStatistics, controls: SufficientStatistics, is_inside: np.ndarray, effects: ColumnEffects
) -> float:
    if kind == "profile":
        ratios = own.residues() / (_noise(controls) + 1e-9)
        return 1.0 if is_inside.all() else float(np.median(ratios[~is_inside]))
    if not effects.has_levels:
        return 0.0
    predictors = np.column_stack([controls.profile(), is_inside, ~is_inside])
    return float(np.linalg.lstsq(predictors, own.profile(), rcond=None)[0][0])


def _threshold(inside: np.ndarray, outside: np.ndarray) -> float:
    if not len(inside):
        return np.inf
    # Only a profile can have every column. Unrelated rows score 0 on it.
    return float(np.quantile(inside, _STRAYS) + (np.quantile(outside, 1 - _STRAYS) if len(outside) else 0)) / 2


def _measure_rows(work: Work) -> Outcome:
    block, (requests, all_columns, batches), moments = work.block, work.shared, []
    statistics, n_batches = (
        SufficientStatistics.zeros(len(requests), block.shape[1]),
        len(batches.names) if batches else 0,
    )
    for number, request in enumerate(requests):
        parts = [np.empty((4 + n_batches, 0))]
        for places, values in member_tiles(block, request.positions):
            offsets = np.empty((len(values), 0))
            if batches:
                used = _in_columns(values, all_columns)
                offsets = batch_means(used, batches.codes[all_columns], n_batches) - moments_of(used)[0][:, None]
                values = values - offsets[:, batches.codes]
            overall = moments_of(_in_columns(values, all_columns))
            is_over_all = len(request.columns) == len(all_columns)
            centres, scales = overall if is_over_all else moments_of(values.take(request.columns, axis=1))
            unit = (values - centres[:, None]) / scales[:, None]
            statistics[number].add(unit.astype(np.float32), request.signs[places])
            parts.append(np.array([*overall, centres, scales, *offsets.T]))
        moments.append(np.hstack(parts))
    return Outcome((statistics, [moments]))


def _in_columns(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values if len(columns) == values.shape[1] else values.take(columns, axis=1)


def member_tiles(block: Block, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places in `positions` that this block holds, a tile at a time, and the rows there."""
    here = np.flatnonzero((positions >= block.start) & (positions < block.start + block.shape[0]))
    for span in tiles(len(here), block.shape[1]):
        yield here[span], block.dense_rows(positions[here[span]] - block.start).astype(np.float64)
