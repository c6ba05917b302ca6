"""Scoring columns that the fit never saw, such as the samples of a validation cohort."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.models.poneocc.prepare.cleaning import batch_means
from dcc.models.poneocc.prepare.statistics import SufficientStatistics, moments_of
from dcc.models.poneocc.result import PoneoccResult
from dcc.models.poneocc.signatures import RowScales, member_tiles
from dcc.results.fit import Fit

# A mean over fewer columns says little about a cohort.
_SMALLEST_COHORT = 10


def place_columns(fit: Fit, matrix: Matrix, standardize: bool, given_batches: Any) -> pd.DataFrame:
    result: PoneoccResult = fit.result
    if result.signatures is None:
        raise InputError("This fit was saved without its rows' levels, so it cannot place columns. Fit it again.")
    if result.controls is None:
        raise InputError("This fit has no co-clusters to place columns in.")
    if standardize and matrix.shape[1] < _SMALLEST_COHORT:
        raise InputError(f"standardize=True needs {_SMALLEST_COHORT} columns or more, and X has {matrix.shape[1]}.")
    known = [*(signature.rows for signature in result.signatures), result.controls]
    places = _places(fit, matrix, known)
    matched = [replace(rows, positions=positions) for rows, positions in zip(known, places, strict=True)]
    batches = _batches(result.batches, matrix, given_batches)
    with open_session(matrix) as session:
        statistics, (n_seen, n_shifted) = Engine(session).sweep(_add_rows, (matched, standardize, batches)).statistics
    for doubt in _doubts(fit, known, matched, n_seen, n_shifted):
        warnings.warn(doubt, stacklevel=3)
    scores = pd.DataFrame(
        {number: one.scores(statistics[number], statistics[-1])[0] for number, one in enumerate(result.signatures)},
        matrix.column_names,
    )
    is_member = (scores >= [signature.threshold for signature in result.signatures]).astype("boolean")
    return pd.concat({"score": scores, "member": is_member.mask(scores.isna())}, axis=1, names=[None, "cocluster"])


@dataclass(frozen=True)
class _NewBatches:
    """Each new column's batch, and each batch's number in the fit, or -1."""

    codes: np.ndarray
    in_fit: np.ndarray

    def removed_from(self, values: np.ndarray, rows: RowScales, places: np.ndarray) -> np.ndarray:
        offsets = batch_means(values, self.codes, len(self.in_fit)) - rows.means[places, None]
        if rows.batch_offsets is not None:
            offsets = np.where(self.in_fit < 0, offsets, rows.batch_offsets[:, places][self.in_fit].T)
        return values - offsets[:, self.codes]


def _batches(fitted: Batches | None, matrix: Matrix, given: Any) -> _NewBatches | None:
    if given is None and fitted and fitted.heading and Batches.is_in(fitted.heading, matrix.columns):
        given = fitted.heading
    if given is None and fitted is None:
        return None
    labels = np.full(matrix.shape[1], "of all new columns") if given is None else given
    batches = Batches.of(labels, matrix.columns, "columns", "batches")
    in_fit = pd.Index(fitted.names if fitted else []).get_indexer(batches.names)
    if len(small := batches.names[(in_fit < 0) & (batches.sizes < _SMALLEST_COHORT)]):
        known = f" If they are from one of the fit's ({listed(fitted.names)}), say so with batches=." if fitted else ""
        raise InputError(
            f"The effects of a new batch can be estimated from {_SMALLEST_COHORT} columns or more, and the batch "
            f"{listed(small)} has fewer.{known}"
        )
    return _NewBatches(batches.codes, in_fit)


def _places(fit: Fit, matrix: Matrix, wanted: list[RowScales]) -> list[np.ndarray]:
    """Where each set of the fit's rows is in `matrix`, or -1. A control row whose name is ambiguous is skipped."""
    known, given = fit.rows.index, matrix.row_names
    if fit.rows.labels is None and matrix.rows.labels is None and len(known) != len(given):
        raise InputError(f"Rows without names are matched by position, but X has {len(given):,}, not {len(known):,}.")
    if known.equals(given):
        return [rows.positions for rows in wanted]
    # A file gives numeric identifiers as text.
    known, given = known.astype(str), given.astype(str)
    if not given.isin(known).any():
        raise InputError(
            f"None of X's rows ({listed(given, 3)}) is among the fitted ones ({listed(known, 3)}). "
            "X needs the fit's row names, and the new items in its columns."
        )
    repeated = known[known.duplicated()].append(given[given.duplicated()])
    members = known[np.concatenate([rows.positions for rows in wanted[:-1]])]
    if len(ambiguous := members[members.isin(repeated)]):
        raise InputError(f"More than one row is named {listed(ambiguous.unique())}. Give rows names of their own.")
    usable = np.flatnonzero(~given.isin(repeated))
    places = np.append(usable, -1)[given[usable].get_indexer(known)]
    return [places[rows.positions] for rows in wanted]


def _doubts(
    fit: Fit, known: list[RowScales], matched: list[RowScales], n_seen: np.ndarray, n_shifted: np.ndarray
) -> Iterator[str]:
    absent = [ours.positions[theirs.positions < 0] for ours, theirs in zip(known[:-1], matched, strict=False)]
    if len(names := fit.rows.index[np.unique(np.concatenate(absent))]):
        yield f"X lacks {len(names):,} of the co-clusters' rows: {listed(names)}."
    if thin := [number for number, rows in enumerate(known[:-1]) if n_seen[number] < len(rows.positions) / 2]:
        yield f"X has no values for most rows of co-cluster(s) {listed(thin)}, so their scores are doubtful."
    if n_shifted.sum() > n_seen.sum() / 2:
        yield (
            "Most rows lie at other levels in X than in the fit. If X is of another batch, platform or scale, "
            "and has a similar mix of columns, pass standardize=True."
        )


def _add_rows(work: Work) -> Outcome:
    """Per set of rows: its statistics, and how many of them have values, and have them far from the fit's."""
    matched, standardize, batches = work.shared
    statistics, tallies = SufficientStatistics.zeros(len(matched), work.block.shape[1]), np.zeros((2, len(matched)))
    # In standard deviations, with room for the chance in a mean of few columns.
    far = 0.5 + 2 / np.sqrt(work.block.shape[1])
    for number, rows in enumerate(matched):
        for places, values in member_tiles(work.block, rows.positions):
            values = batches.removed_from(values, rows, places) if batches else values
            (means, deviations), is_seen = moments_of(values), ~np.isnan(values).all(axis=1)
            is_shifted = is_seen & (np.abs(means - rows.means[places]) > far * rows.deviations[places])
            tallies[:, number] += is_seen.sum(), 0 if standardize else is_shifted.sum()
            if standardize:
                standardised = (values - means[:, None]) / deviations[:, None]
                values = rows.means[places, None] + rows.deviations[places, None] * standardised
            statistics[number].add(
                (values - rows.centres[places, None]) / rows.scales[places, None], rows.signs[places]
            )
    return Outcome((statistics, tallies))
