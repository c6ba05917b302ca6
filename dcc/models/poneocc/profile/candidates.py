"""A co-cluster in the making, and the pass that finds the rows of many at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.prepare.entries import ScaledEntries
from dcc.models.poneocc.prepare.scaling import ScaledBlock
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile import kernels as match_kernels
from dcc.results.overlapping import Ragged
from dcc.storage.records import record

# Residues are counted in bins of equal ratio, whose upper ends these are.
RESIDUE_BINS = np.geomspace(1e-7, 1, 141)


@record("Candidate")
class Candidate:
    """Its rows are implied: all whose residue to `profile` over `columns` is at most `limit`."""

    columns: np.ndarray
    profile: np.ndarray
    limit: float
    is_converged: bool = False

    @classmethod
    def of(cls, columns: np.ndarray, profile: np.ndarray, limit: float) -> "Candidate":
        return cls(columns.astype(np.int64), profile - profile.mean(), float(limit))


@dataclass(frozen=True)
class Query:
    """Candidates, packed for the kernels."""

    columns: Ragged
    profiles: np.ndarray
    limits: np.ndarray
    least_observed: np.ndarray
    standardise: bool

    @classmethod
    def of(cls, candidates: Sequence[Candidate], observed_share: float, standardise: bool) -> "Query":
        columns = Ragged.of([candidate.columns for candidate in candidates], np.int64)
        profiles = np.concatenate([candidate.profile for candidate in candidates])
        limits = np.array([candidate.limit for candidate in candidates])
        return cls(columns, profiles, limits, least_observed(np.diff(columns.offsets), observed_share), standardise)

    def match(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        offsets, columns = self.columns.offsets, self.columns.values
        return match_kernels.match_rows(tile, offsets, columns, self.profiles, self.least_observed, self.standardise)

    def residues_in(self, block: ScaledBlock) -> np.ndarray:
        """(candidates, rows)."""
        if block.is_sparse:
            return np.hstack([self.residues_by_entries(rows) for rows in block.entries()])
        return np.hstack([self.match(tile)[0].astype(np.float32) for _, tile in block.tiles()])

    def residues_by_entries(self, rows: ScaledEntries) -> np.ndarray:
        layout, shape = (self.columns.values, self.columns.offsets), (len(rows.batches), len(self.limits))
        profiles = [scipy.sparse.csc_array((self.profiles**power, *layout), shape).tocsr() for power in range(3)]
        powers = (0, 0), (1, 0), (2, 0), (1, 1), (0, 1), (0, 2)
        sums = np.array([rows.products(of_rows, profiles[of_profiles]).T for of_rows, of_profiles in powers])
        residues = np.empty(sums.shape[1:], np.float32)
        match_kernels.residues_from(sums, self.least_observed, self.standardise, residues)
        return residues


@dataclass(frozen=True)
class MemberStatistics:
    """Per candidate: its members' statistics over all columns, a histogram of their residues, and the rows it
    shares with each other candidate."""

    statistics: SufficientStatistics
    histogram: np.ndarray
    shared_rows: np.ndarray


def histogram_of(residues: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(RESIDUE_BINS, residues), minlength=len(RESIDUE_BINS) + 1)


def least_observed(size: np.ndarray, observed_share: float) -> np.ndarray:
    """A row or column with fewer observed cells in a co-cluster could fit it by having little to show."""
    return np.maximum(np.minimum(size, 3), 0.5 * observed_share * size)


def member_statistics(work: Work) -> Outcome:
    """A query is shared, and for how many of its first candidates the statistics are wanted."""
    query, n_summed = work.shared
    n_candidates, n_bins = len(query.limits), len(RESIDUE_BINS) + 1
    statistics = SufficientStatistics.zeros(min(n_summed, n_candidates), work.block.shape[1])
    histogram, shared_rows = np.zeros(n_candidates * n_bins), np.zeros((n_candidates, n_candidates))
    for _, tile in work.block.tiles():
        residues, means, weights = query.match(tile)
        is_member = residues <= query.limits[:, None]
        match_kernels.add_members(
            tile, is_member[:n_summed], means, weights, statistics.counts, statistics.sums, statistics.squares
        )
        bins = np.nonzero(is_member)[0] * n_bins + np.searchsorted(RESIDUE_BINS, residues[is_member])
        histogram += np.bincount(bins, minlength=len(histogram))
        indicators = is_member.astype(np.float32)
        shared_rows += indicators @ indicators.T
    return Outcome(MemberStatistics(statistics, histogram.reshape(n_candidates, n_bins), shared_rows))
