"""Scoring columns that the fit never saw, such as the samples of a validation cohort."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed, positions_of
from dcc.models.poneocc.result import PoneoccResult
from dcc.models.poneocc.signatures import affinities, member_tiles, moments_of
from dcc.models.poneocc.statistics import SufficientStatistics
from dcc.results.result import Fit

# A mean over fewer columns says little about a cohort.
_SMALLEST_COHORT = 10


@dataclass(frozen=True)
class _Rows:
    """A co-cluster's rows: `positions` in the new matrix (-1 if absent), and their moments in the fit."""

    positions: np.ndarray
    signs: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    centres: np.ndarray
    scales: np.ndarray


def place_columns(fit: Fit, matrix: Matrix, standardize: bool) -> pd.DataFrame:
    result: PoneoccResult = fit.result
    if (signatures := result.signatures) is None or result.kinds is None:
        raise InputError("This fit was saved without its rows' levels, so it cannot place columns. Fit it again.")
    if standardize and matrix.shape[1] < _SMALLEST_COHORT:
        raise InputError(f"standardize=True needs {_SMALLEST_COHORT} columns or more, and X has {matrix.shape[1]}.")
    moments = signatures.means, signatures.deviations, signatures.centres, signatures.scales
    coclusters = [
        _Rows(positions, result.signs[number], *(moment[number] for moment in moments))
        for number, positions in enumerate(_matched_rows(fit, matrix))
    ]
    with open_session(matrix) as session:
        statistics, (n_rows, n_shifted) = Engine(session).sweep(_add_rows, (coclusters, standardize)).statistics
    if not standardize and n_shifted > n_rows / 2:
        warnings.warn(
            "Most of the co-clusters' rows lie at other levels in X than in the fit. If X is of another batch, "
            "platform or scale, and has a similar mix of columns, pass standardize=True.",
            stacklevel=3,
        )
    scores = pd.DataFrame(
        {number: affinities(kind, statistics[number])[0] for number, kind in enumerate(result.kinds)},
        matrix.column_names,
    )
    parts = {"score": scores, "member": scores >= signatures.thresholds}
    return pd.concat(parts, axis=1, names=[None, "cocluster"])


def _matched_rows(fit: Fit, matrix: Matrix) -> list[np.ndarray]:
    """Where each co-cluster's rows are in `matrix`, or -1."""
    known, given, rows = fit.rows.index, matrix.row_names, fit.result.rows
    if fit.rows.labels is None and matrix.rows.labels is None and len(known) != len(given):
        raise InputError(f"Rows without names are matched by position, but X has {len(given):,}, not {len(known):,}.")
    if known.equals(given):
        return [rows[number] for number in range(len(rows))]
    if not given.isin(known).any():
        raise InputError(
            f"None of X's rows ({listed(given, 3)}) is among the fitted ones ({listed(known, 3)}). "
            "X needs the fit's row names, and the new items in its columns."
        )
    names = [known[rows[number]] for number in range(len(rows))]
    members = known[np.unique(rows.values[:])]
    if len(twice := members[members.isin(known[known.duplicated()]) | members.isin(given[given.duplicated()])]):
        raise InputError(f"More than one row is named {listed(twice.unique())}. Give rows names of their own.")
    matched = [positions_of(given, own, "row") for own in names]
    if len(absent := members[~members.isin(given)]):
        thin = [number for number, positions in enumerate(matched) if np.mean(positions < 0) > 0.5]
        doubt = f" Co-cluster(s) {listed(thin)} lack most of theirs." if thin else ""
        warnings.warn(f"X lacks {len(absent):,} of the co-clusters' rows: {listed(absent)}.{doubt}", stacklevel=4)
    return matched


def _add_rows(work: Work) -> Outcome:
    coclusters, standardize = work.shared
    statistics, tallies = SufficientStatistics.zeros(len(coclusters), work.block.shape[1]), np.zeros(2)
    for number, rows in enumerate(coclusters):
        for places, values in member_tiles(work.block, rows.positions):
            means, deviations = moments_of(values)
            distances = np.abs(means - rows.means[places]) / rows.deviations[places]
            # A few columns may all be members, and so lie further from the mean.
            tallies += len(places), np.sum(distances > 1 + _SMALLEST_COHORT / values.shape[1])
            if standardize:
                standardised = (values - means[:, None]) / deviations[:, None]
                values = rows.means[places, None] + rows.deviations[places, None] * standardised
            statistics[number].add(
                (values - rows.centres[places, None]) / rows.scales[places, None], rows.signs[places]
            )
    return Outcome((statistics, tallies))
