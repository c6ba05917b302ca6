"""How surprising a co-cluster is, given that a search went looking for it.

The null hypothesis is that each row's values, apart from the column effects, could be in any order. The p-value is
a union bound: the chance that so many rows fit one profile, times the number of column sets and profiles on offer.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from dcc.matrix.blocks import tiles
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, Candidate, Query

_TRIAL_CELLS = SAMPLE_CELLS // 2
_MOST_TRIALS = 2**15
# Rates that rest on fewer shuffled rows than this are extrapolated.
_RELIABLE_COUNT = 20


@dataclass(frozen=True)
class Chance:
    """For one candidate: the log chance that a shuffled row's residue is within each of `RESIDUE_BINS`."""

    log_rates: np.ndarray
    width: int
    shape: tuple[int, int]

    def log_p_value(self, histogram: np.ndarray) -> float:
        """Of a co-cluster with this histogram of residues, at the limit where it is most surprising."""
        n_rows, n_columns = self.shape
        # The profile is fitted, so one row comes free.
        counts = np.maximum(np.cumsum(histogram)[: len(RESIDUE_BINS)] - 1, 0)
        fractions, rates = counts / n_rows, np.minimum(np.exp(self.log_rates), 1 - 1e-12)
        # Chernoff's bound on the binomial tail.
        tails = counts * self.log_rates - xlogy(counts, fractions) + (n_rows - counts) * np.log1p(-rates)
        tails -= xlog1py(n_rows - counts, -fractions)
        column_sets = gammaln(n_columns + 1) - gammaln(self.width + 1) - gammaln(n_columns - self.width + 1)
        profiles = (self.width - 1) / 2 * (np.log1p(counts) + 1)
        return float(min((np.where(fractions > rates, tails, 0) + profiles).min() + column_sets + np.log(n_rows), 0))


@dataclass(frozen=True)
class Shuffles:
    """Sample rows under the null hypothesis: their `multiples` of the trends and the rest `shuffled`, and `redealt`."""

    multiples: np.ndarray
    shuffled: np.ndarray
    redealt: np.ndarray
    criteria: Criteria
    rng: np.random.Generator

    @classmethod
    def of(cls, sample: np.ndarray, criteria: Criteria, rng: np.random.Generator) -> "Shuffles":
        sample = sample[: max(_TRIAL_CELLS // sample.shape[1], FEWEST_ROWS)]
        # Several copies of a short matrix, so that the loop over decoys is short.
        n_copies = max(min(1024 // len(sample), _TRIAL_CELLS // sample.size), 1)
        multiples, rest = criteria.effects.separated(np.tile(sample, (n_copies, 1)) if n_copies > 1 else sample)
        return cls(multiples, rng.permuted(rest, axis=1, out=rest), _redealt(sample, rng), criteria, rng)

    def chance(self, candidate: Candidate, n_rows: int) -> Chance:
        """In a matrix of `n_rows`."""
        width, standardise = len(candidate.columns), self.criteria.rules.standardise
        query = Query.of([replace(candidate, columns=np.arange(width))], self.criteria.observed_share, standardise)
        n_decoys = int(np.ceil(np.clip(_TRIAL_CELLS / width, FEWEST_ROWS, _MOST_TRIALS) / len(self.shuffled)))
        decoys = (self._decoys(candidate.columns) for _ in range(n_decoys))
        residues = np.concatenate(
            [query.match(rows[span])[0].ravel() for rows in decoys for span in tiles(*rows.shape)]
        )
        in_place = query.match(np.ascontiguousarray(self.redealt[:, candidate.columns]))[0].ravel()
        rates = np.maximum(_log_rates(np.sort(residues), width, standardise), _seen_rates(in_place))
        return Chance(rates, width, (n_rows, self.shuffled.shape[1]))

    def _decoys(self, columns: np.ndarray) -> np.ndarray:
        """Each row with values drawn for these columns. As in the real rows, only its multiples follow the trends."""
        trends, spreads = self.criteria.effects.trends[:, columns], self.criteria.effects.spreads[columns]
        drawn = self.shuffled.take(self.rng.choice(self.shuffled.shape[1], len(columns), replace=False), axis=1)
        drawn += (self.multiples - gaps_as_zeros(drawn) @ trends.T) @ trends
        drawn *= spreads
        return drawn


def _redealt(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows with their own values, in the order of a row drawn column by column: zeros fall where they usually do."""
    # With fewer rows, a column's values would be mostly those of the co-cluster.
    if len(sample) < FEWEST_ROWS:
        return sample[:0].copy()
    n_copies = max(min(_MOST_TRIALS // len(sample), _TRIAL_CELLS // sample.size), 1)
    rows = np.tile(sample, (n_copies, 1))
    drawn = rng.permuted(rows, axis=0)
    np.put_along_axis(drawn, np.argsort(drawn, axis=1), np.sort(rows, axis=1), axis=1)
    return drawn


def _seen_rates(residues: np.ndarray) -> np.ndarray:
    counts = np.searchsorted(np.sort(residues), RESIDUE_BINS, side="right")
    return np.where(counts > 0, _counted_rates(counts, max(len(residues), 1)), -np.inf)


def _counted_rates(counts: np.ndarray, n_trials: int) -> np.ndarray:
    return np.log(np.minimum((counts + np.sqrt(counts) + 1) / n_trials, 1))


def _log_rates(residues: np.ndarray, width: int, standardise: bool) -> np.ndarray:
    """Counted where enough rows fit, and continued from there along the shape of a Gaussian tail."""
    counts = np.searchsorted(residues, RESIDUE_BINS, side="right")
    counted = _counted_rates(counts, len(residues))
    anchor = residues[min(_RELIABLE_COUNT, len(residues) - 1)]
    centre = 1.0 if standardise else np.median(residues)
    if not RESIDUE_BINS[0] < anchor < centre < np.inf:
        return counted
    ratios = np.append(np.minimum(RESIDUE_BINS, anchor), anchor) / centre
    depths = -np.log(ratios) + (0 if standardise else ratios - 1)
    at_anchor = np.log(_RELIABLE_COUNT / len(residues))
    # Bounded data has a steep tail, but deep inside it a rate falls only as the volume of the ball does.
    by_volume = at_anchor + (width - 1) / 2 * np.log(ratios[:-1] / ratios[-1])
    extrapolated = np.maximum(at_anchor * depths[:-1] / depths[-1], by_volume)
    return np.where(counts > 0, counted, np.minimum(extrapolated, counted))
