"""How surprising a co-cluster is, given that a search went looking for it.

The null hypothesis is that each row's values, apart from the column effects, could be in any order. The p-value is
a union bound: the chance that so many rows fit one profile, times the number of column sets and profiles on offer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from dcc.engine.session import Engine
from dcc.matrix.blocks import tiles
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.sampling import study_sample
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, Candidate, Query

_SAMPLE_CELLS = 2**21
_TRIAL_CELLS = 2**21
_TRIALS = (2**11, 2**15)
# Rates that rest on fewer shuffled rows than this are extrapolated.
_RELIABLE_COUNT = 20
# With fewer rows, a column's values would be mostly those of the co-cluster.
_FEWEST_DONORS = 100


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


def chances(
    engine: Engine,
    valid: ValidMask,
    effects: ColumnEffects,
    candidates: list[Candidate],
    wanted: Sequence[int],
    standardise: bool,
) -> dict[int, Chance]:
    """For the `wanted` ones of the candidates, by number."""
    arguments = effects, candidates, wanted, valid.observed_share, standardise, engine.rng()
    rates = study_sample(engine, valid, _SAMPLE_CELLS, _shuffled_rates, *arguments)
    return {number: Chance(rates[number], len(candidates[number].columns), valid.shape) for number in wanted}


def _shuffled_rates(
    sample: np.ndarray,
    effects: ColumnEffects,
    candidates: list[Candidate],
    wanted: Sequence[int],
    observed_share: float,
    standardise: bool,
    rng: np.random.Generator,
) -> dict[int, np.ndarray]:
    # Several copies of a short matrix, so that the loop over decoys below is short.
    n_copies = max(min(1024 // len(sample), _SAMPLE_CELLS // sample.size), 1)
    multiples, rest = effects.separated(np.tile(sample, (n_copies, 1)))
    shuffled, rates = rng.permuted(rest, axis=1), {}
    redealt = _redealt(sample, rng)
    for number, candidate in enumerate(candidates):
        width = len(candidate.columns)
        n_decoys = int(np.ceil(np.clip(_TRIAL_CELLS / width, *_TRIALS) / len(shuffled)))
        # Drawn for all, so that a candidate's decoys do not depend on which others are wanted.
        decoy_columns = [rng.choice(sample.shape[1], width, replace=False) for _ in range(n_decoys)]
        if number in wanted:
            query = Query.of([replace(candidate, columns=np.arange(width))], observed_share, standardise)
            common = multiples @ effects.trends[:, candidate.columns]
            spreads = effects.spreads[candidate.columns]
            decoys = ((shuffled.take(drawn, axis=1) + common) * spreads for drawn in decoy_columns)
            residues = np.concatenate(
                [query.match(rows[span])[0].ravel() for rows in decoys for span in tiles(*rows.shape)]
            )
            in_place = query.match(np.ascontiguousarray(redealt[:, candidate.columns]))[0].ravel()
            rates[number] = np.maximum(_log_rates(np.sort(residues), width, standardise), _seen_rates(in_place))
    return rates


def _redealt(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows with their own values, in the order of a row drawn column by column: zeros fall where they usually do."""
    if len(sample) < _FEWEST_DONORS:
        return sample[:0]
    n_copies = max(min(_TRIALS[1] // len(sample), _SAMPLE_CELLS // sample.size), 1)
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
