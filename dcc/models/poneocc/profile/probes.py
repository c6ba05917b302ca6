"""Extra starting points, for co-clusters too small to show in a grid.

A probe starts over all columns, from one anchor row or from a pattern in a tall matrix's sketch. It then alternates
between the rows that its profile explains best and the columns that those rows agree on, keeping fewer columns each
time. Probes are independent, so a batch of them advances by a few matrix products.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betaln

from dcc._numba.jit import kernel
from dcc.engine.session import Engine
from dcc.models.poneocc.prepare.sampling import study_sample
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import N_ROUNDS, SAMPLE_CELLS
from dcc.models.poneocc.prepare.sketch import leading_patterns
from dcc.models.poneocc.profile.candidates import Candidate
from dcc.models.poneocc.rules import Rules

_N_PROBES = 512
_BATCH = 32
# Probes times rows. A round holds about a dozen arrays of this size.
_SCORES_AT_ONCE = 2**21
_NARROWING_ROUNDS = 10
_SEEDS_KEPT = 96
# In a sample with more rows, few anchors lie in any one co-cluster, so there are more, and each must count.
_LARGE_SAMPLE = 8000
# In standard deviations of the anchor.
_WINDOW = 0.5
_TINY = np.float32(1e-9)


@dataclass(frozen=True)
class _Seed:
    rows: np.ndarray
    candidate: Candidate
    surprise: float


def probe(engine: Engine, valid: ValidMask, rules: Rules, effort: float) -> list[Candidate]:
    n_cells = int(2 * SAMPLE_CELLS * np.clip(effort, 1 / 8, 2))
    patterns = None if valid.sketch is None else leading_patterns(valid.sketch)
    return study_sample(engine, valid, n_cells, _probe_sample, patterns, rules, effort, engine.rng())


def _probe_sample(
    sample: np.ndarray, patterns: np.ndarray | None, rules: Rules, effort: float, rng: np.random.Generator
) -> list[Candidate]:
    sample[np.isnan(sample)] = 0
    search = _Search(sample, rules.standardise)
    n_rows, n_columns = sample.shape
    is_large = n_rows > _LARGE_SAMPLE
    n_probes = 2 * _N_PROBES if is_large else _N_PROBES
    n_batches = int(np.ceil(effort * n_probes / _BATCH))
    # The sizes of co-clusters are unknown, so each batch tries another, evenly spread on a log scale.
    heights = _spread(max(min(n_rows // 3, 8), n_rows // 512, 2), n_rows // 8, n_batches, rng)
    widths = _spread(max(min(n_columns // 3, 8), rules.min_columns), n_columns // 5, n_batches, rng)
    anchors = np.resize(rng.permutation(n_rows), (n_batches, _BATCH))
    seeds, at_once = [], max(_SCORES_AT_ONCE // n_rows, 1)
    for number, (batch, height, width) in enumerate(zip(anchors, heights, widths, strict=True)):
        # An anchor that has had its turn looks through a random half of the columns, to end up elsewhere.
        inside = np.ones((_BATCH, n_columns), np.float32)
        if number * _BATCH >= n_rows:
            inside[:, max(n_columns // 2, 2) :] = 0
        inside = rng.permuted(inside, axis=1)
        for start in range(0, _BATCH, at_once):
            part = slice(start, start + at_once)
            seeds += search.run(
                search.values[batch[part]], inside[part], min(height, n_rows), min(width, n_columns), is_large
            )
    if patterns is not None:
        for height, width in product(_quartiles(heights)[::2], _quartiles(widths)):
            seeds += search.run(patterns, np.ones_like(patterns), height, min(width, n_columns), tracks=False)
    return _unlike(
        sorted(seeds, key=lambda seed: -seed.surprise), sample.shape, int(_SEEDS_KEPT * max(effort, 1) ** 0.5)
    )


def _spread(low: int, high: int, count: int, rng: np.random.Generator) -> list[int]:
    return rng.permutation(np.geomspace(low, max(high, 2 * low), count).round().astype(int)).tolist()


def _quartiles(sizes: list[int]) -> list[int]:
    return np.quantile(sizes, [0.25, 0.5, 0.75], method="lower").tolist()


class _Search:
    def __init__(self, sample: np.ndarray, standardise: bool) -> None:
        self.values, self.squares, self.standardise = sample, np.square(sample), standardise
        self.variances = self.squares.mean(axis=1) + _TINY

    def run(self, profiles: np.ndarray, inside: np.ndarray, height: int, width: int, tracks: bool) -> list[_Seed]:
        n_rows, n_columns = self.values.shape
        widths = np.geomspace(max(n_columns / 2, width), width, _NARROWING_ROUNDS).round().astype(int).tolist()
        for number, next_width in enumerate(widths + [width] * N_ROUNDS):
            is_polishing = number >= _NARROWING_ROUNDS
            if number == 0 and tracks:
                rows, means, slopes = self._tracking_rows(profiles, height)
            else:
                rows, means, slopes = self._best_rows(profiles, inside, height, is_polishing)
            profiles, residues, merits = self._columns(rows, means, slopes, inside, is_polishing)
            inside = np.zeros_like(inside)
            np.put_along_axis(inside, np.argpartition(-merits, next_width - 1)[:, :next_width], 1, axis=1)
        residue = (residues * inside).sum(axis=1) / width
        chance = 1.0 if self.standardise else self.variances[rows].mean(axis=1)
        choices = -betaln(height, n_rows - height + 1) - betaln(width, n_columns - width + 1)
        surprises = -(height - 1) * (width - 2) / 2 * np.log(np.maximum(residue / chance, 1e-3)) - choices
        # Half of a seed's rows exceed their mean residue.
        limits = 1.5 * residue + 1e-6
        # A copy, or each seed would keep the order of all the sample's rows alive.
        rows = rows.astype(np.int32)
        return [
            _Seed(rows[one], Candidate.of(columns, profiles[one, columns].astype(float), limits[one]), surprises[one])
            for one, columns in enumerate(map(np.flatnonzero, inside))
        ]

    def _tracking_rows(self, anchors: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that stay near each anchor, or its mirror, in most columns.

        Where a co-cluster has few of the columns, this singles out its rows better than correlation does.
        """
        tracks = _count_tracking(self.values, anchors, _WINDOW * anchors.std(axis=1))
        rows = np.argpartition(-np.abs(tracks), height - 1)[:, :height]
        slopes = np.copysign(
            np.sqrt(self.variances[rows]) if self.standardise else 1, np.take_along_axis(tracks, rows, 1)
        )
        return rows, np.zeros(rows.shape, np.float32), slopes

    def _best_rows(
        self, profiles: np.ndarray, inside: np.ndarray, height: int, is_polishing: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each probe's rows, and the mean and slope that fit each to the profile."""
        weights = inside / inside.sum(axis=1, keepdims=True)
        profiles = profiles - (profiles * weights).sum(axis=1, keepdims=True)
        energies = (profiles**2 * weights).sum(axis=1, keepdims=True) + _TINY
        means, covariances = np.split(np.vstack([weights, profiles * weights]) @ self.values.T, 2)
        powers = weights @ self.squares.T + _TINY
        variances = np.maximum(powers - means**2, _TINY)
        if self.standardise:
            # While narrowing, a row's level inside counts as explained too: it tells columns apart.
            residues = (variances - covariances**2 / energies) / (variances if is_polishing else powers)
        else:
            residues = variances + energies - 2 * np.abs(covariances)
            residues /= 1 if is_polishing else powers + self.variances
        rows = np.argpartition(residues, height - 1)[:, :height]
        means, covariances, variances = (np.take_along_axis(each, rows, 1) for each in (means, covariances, variances))
        return rows, means, np.copysign(np.sqrt(variances) if self.standardise else 1, covariances)

    def _columns(
        self, rows: np.ndarray, means: np.ndarray, slopes: np.ndarray, inside: np.ndarray, is_polishing: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per probe and column: the profile, the residue to it, and the evidence that the column belongs."""
        weights, n_probes = 1 / slopes, len(rows)
        linear = self._sums(rows, [weights, -2 * means * weights**2], self.values)
        square = self._sums(rows, [weights**2, 1 / self.variances[rows]], self.squares)
        profiles = (linear[:n_probes] - (means * weights).sum(axis=1, keepdims=True)) / rows.shape[1]
        powers = square[:n_probes] + linear[n_probes:] + ((means * weights) ** 2).sum(axis=1, keepdims=True)
        residues = np.maximum(powers / rows.shape[1] - profiles**2, 0)
        if is_polishing:
            return profiles, residues, -residues
        typical = (residues * inside).sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True) + _TINY
        # The log likelihood ratio of "follows the profile" to "varies as these rows do everywhere".
        return profiles, residues, square[n_probes:] / rows.shape[1] - residues / typical

    @staticmethod
    def _sums(rows: np.ndarray, weights: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        """For each set of `weights` in turn, each probe's weighted sum of its own rows."""
        spread = np.zeros((len(weights), len(rows), len(values)), np.float32)
        spread[:, np.arange(len(rows))[:, None], rows] = weights
        return spread.reshape(-1, len(values)) @ values


@kernel
def _count_tracking(values: np.ndarray, anchors: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Per anchor and row: the columns within its window, or minus those within its mirror's if they are more."""
    tracks = np.empty((len(anchors), len(values)), np.float32)
    for i in range(len(values)):
        for probe in range(len(anchors)):
            row, anchor, window, near, mirrored = values[i], anchors[probe], windows[probe], 0, 0
            for j in range(len(row)):
                near += abs(row[j] - anchor[j]) < window
                mirrored += abs(row[j] + anchor[j]) < window
            tracks[probe, i] = near if near >= mirrored else -mirrored
    return tracks


def _unlike(seeds: list[_Seed], shape: tuple[int, int], most: int) -> list[Candidate]:
    """The first `most` seeds that do not lie mostly in the rows and columns of an earlier one."""
    rows, columns = np.zeros((shape[0], most), bool), np.zeros((shape[1], most), bool)
    kept: list[Candidate] = []
    for seed in seeds:
        if len(kept) == most:
            break
        if (rows[seed.rows].mean(axis=0) * columns[seed.candidate.columns].mean(axis=0)).max() < 0.25:
            rows[seed.rows, len(kept)] = columns[seed.candidate.columns, len(kept)] = True
            kept.append(seed.candidate)
    return kept
