"""Level co-clusters in the making, and how rows are scored against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dcc.engine.tasks import Work
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.joint.steps import first_of_each
from dcc.models.poneocc.prepare.entries import ScaledEntries
from dcc.storage.records import record

# A shift is the difference between a row's means inside and outside, in pooled standard deviations.
LEAST_SHIFT = 1.2
# This much is always enough, however strong the best rows are.
_AMPLE_SHIFT = 2.5
N_BEST = 3
_MOST_CORRELATION = 0.9999


@record("poneocc.LevelCandidates")
class Candidates:
    """(candidates, columns): which are `inside`. Rows are implied: those with a significant shift of `least_shifts`.

    Their `merits` are as those of finished co-clusters.
    """

    inside: np.ndarray
    least_shifts: np.ndarray
    merits: np.ndarray

    @classmethod
    def of(cls, inside: np.ndarray) -> "Candidates":
        return cls(inside, np.full(len(inside), LEAST_SHIFT), np.zeros(len(inside)))

    @classmethod
    def none(cls, n_columns: int) -> "Candidates":
        return cls.of(np.empty((0, n_columns), bool))

    def __len__(self) -> int:
        return len(self.inside)

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def distinct(self) -> "Candidates":
        return self[np.sort(first_of_each(self.inside))]

    def __getitem__(self, chosen: np.ndarray | slice) -> "Candidates":
        return Candidates(self.inside[chosen], self.least_shifts[chosen], self.merits[chosen])


@dataclass(frozen=True)
class Query:
    candidates: Candidates
    criteria: Criteria


@dataclass(frozen=True)
class Scores:
    """A tile's rows without column effects, and per row and candidate a correlation and a shift: 0 unless a member."""

    rows: np.ndarray
    correlations: np.ndarray
    shifts: np.ndarray


def least_shifts(shifts: np.ndarray) -> np.ndarray:
    """From each row's: about half the best rows', so that a tight set is not diluted by a loose crowd."""
    return np.clip(np.sort(shifts, axis=0)[-N_BEST:][0] / 2, LEAST_SHIFT, _AMPLE_SHIFT)


def scored_tiles(work: Work, query: Query) -> Iterator[Scores]:
    inside = np.ascontiguousarray(query.candidates.inside.T, np.float32)
    sizes = inside.sum(axis=0)
    for _, tile in work.block.tall_tiles():
        rows = query.criteria.effects.removed_from(tile)
        is_observed = ~np.isnan(rows)
        if is_observed.all():
            sums, n_inside = rows @ inside, sizes
            n_observed = np.full(len(rows), len(inside))
        else:
            sums, n_inside = np.where(is_observed, rows, 0) @ inside, is_observed.astype(np.float32) @ inside
            n_observed = is_observed.sum(axis=1)
        yield Scores(rows, *_members(query, sums, n_inside, n_observed))


def members_by_entries(rows: ScaledEntries, query: Query) -> np.ndarray:
    """Whether each row belongs to each candidate."""
    inside = query.candidates.inside.T.astype(float)
    sums, n_inside = query.criteria.effects.products(rows, inside), rows.products(0, inside)
    return _members(query, sums, n_inside, rows.n_observed())[1] > 0


def _members(query: Query, sums: np.ndarray, n_inside: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    """The correlations and the shifts. Few pairs of a row and a candidate get as far as a shift."""
    counts = np.maximum(n_observed, 1).astype(np.float32)[:, None]
    pairs, least_squares = n_inside * (counts - n_inside), -np.expm1(-2 * query.criteria.least_evidence / counts)
    places = np.flatnonzero((sums**2 > least_squares * pairs) & (pairs > 0))
    (rows, candidates), pairs = np.divmod(places, sums.shape[1]), pairs.take(places).astype(float)
    correlations = (sums.take(places) / np.sqrt(pairs)).clip(-_MOST_CORRELATION, _MOST_CORRELATION)
    shifts = n_observed[rows] * np.abs(correlations) / np.sqrt((1 - correlations**2) * pairs)
    is_member, found = shifts >= query.candidates.least_shifts[candidates], np.zeros((2, sums.size), np.float32)
    found[:, places[is_member]] = correlations[is_member], shifts[is_member]
    return found.reshape(2, *sums.shape)
