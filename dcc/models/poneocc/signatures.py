"""What it takes to score any column by a co-cluster's rows, and how firmly its own columns belong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import Block, tiles
from dcc.models.poneocc.found import Found
from dcc.models.poneocc.scaling import ValidMask
from dcc.models.poneocc.statistics import SufficientStatistics
from dcc.results.overlapping import Ragged
from dcc.storage.records import record

# A threshold lies midway between the weakest members and the strongest others, but for this share of each.
_STRAYS = 0.05


@record("poneocc.Signatures")
class Signatures:
    """Per co-cluster: its rows' means and standard deviations, and the least of `affinities` for a member column.

    `means` and `deviations` are over all columns, as a level's `centres` and `scales` are. A profile's are not.
    """

    means: Ragged
    deviations: Ragged
    centres: Ragged
    scales: Ragged
    thresholds: np.ndarray


@dataclass(frozen=True)
class _Rows:
    """A co-cluster's rows, their signs, and the columns to measure them over."""

    positions: np.ndarray
    signs: np.ndarray
    columns: np.ndarray


def affinities(kind: str, statistics: SufficientStatistics) -> tuple[np.ndarray, np.ndarray]:
    """Per column, a figure that is high in members, and its standard error.

    For a level it is the mean of the signed, standardised rows; for a profile, one minus their variance.
    """
    freedom = np.maximum(statistics.counts - 1, 1)
    variances = statistics.deviations() / freedom
    if kind == "level":
        figures, errors = statistics.profile(), np.sqrt(variances / np.maximum(statistics.counts, 1))
    else:
        figures, errors = 1 - variances, variances * np.sqrt(2 / freedom)
    return np.where(statistics.counts >= (1 if kind == "level" else 2), figures, np.nan), errors


def signatures_of(engine: Engine, valid: ValidMask, found: Sequence[Found]) -> tuple[Signatures, np.ndarray]:
    """Also each co-cluster's stability: that of its rows, times the expected Jaccard index of its columns."""
    members = [
        _Rows(one.rows, one.signs, valid.columns if one.kind == "level" else valid.columns[one.columns])
        for one in found
    ]
    moments, thresholds, stabilities = [], [], []
    if found:
        statistics, blocks = engine.sweep(_measure_rows, (members, valid.columns)).statistics
    for number, one in enumerate(found):
        moments.append(np.hstack([block[number] for block in blocks]))
        figures, errors = affinities(one.kind, statistics[number, valid.columns])
        is_inside, is_seen = np.isin(np.arange(len(figures)), one.columns), ~np.isnan(figures)
        thresholds.append(_threshold(figures[is_inside & is_seen], figures[~is_inside & is_seen]))
        chances = ndtr((figures - thresholds[-1]) / np.maximum(errors, 1e-9))
        column_stability = np.nansum(chances[is_inside]) / (is_inside.sum() + np.nansum(chances[~is_inside]))
        stabilities.append(one.row_stability * column_stability)
    means, deviations, centres, scales = (Ragged.of([own[line] for own in moments], np.float64) for line in range(4))
    return Signatures(means, deviations, centres, scales, np.array(thresholds, float)), np.array(stabilities, float)


def _threshold(inside: np.ndarray, outside: np.ndarray) -> float:
    if not len(inside):
        return np.inf
    weakest = np.quantile(inside, _STRAYS)
    # Only a profile can have every column. Twice its largest variance is then the limit.
    return float((weakest + np.quantile(outside, 1 - _STRAYS)) / 2 if len(outside) else 2 * inside.min() - 1 - 1e-6)


def _measure_rows(work: Work) -> Outcome:
    block, (coclusters, all_columns), moments = work.block, work.shared, []
    statistics = SufficientStatistics.zeros(len(coclusters), block.shape[1])
    for number, members in enumerate(coclusters):
        parts = [np.empty((4, 0))]
        for places, values in member_tiles(block, members.positions):
            centres, scales = moments_of(values[:, members.columns])
            statistics[number].add((values - centres[:, None]) / scales[:, None], members.signs[places])
            parts.append(np.array([*moments_of(values[:, all_columns]), centres, scales]))
        moments.append(np.hstack(parts))
    return Outcome((statistics, [moments]))


def moments_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard deviations. A row with no spread gets 1."""
    counts = np.maximum(np.sum(~np.isnan(rows), axis=1), 1)
    centres = np.nansum(rows, axis=1) / counts
    # Unlike a sum of squares, this does not overflow.
    scales = np.hypot.reduce(np.nan_to_num(rows - centres[:, None]), axis=1) / np.sqrt(counts)
    return centres, np.where(scales > 0, scales, 1)


def member_tiles(block: Block, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places in `positions` that this block holds, a tile at a time, and the rows there."""
    here = np.flatnonzero((positions >= block.start) & (positions < block.start + block.shape[0]))
    for span in tiles(len(here), block.shape[1]):
        yield here[span], block.dense_rows(positions[here[span]] - block.start).astype(np.float64)
