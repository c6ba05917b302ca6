"""Extra starting points, for co-clusters too small to show in a grid.

A probe starts over all columns, from one anchor row or from a pattern in a tall matrix's sketch. It then alternates
between the rows that its profile explains best and the columns that those rows agree on, keeping fewer columns each
time. Probes are independent, so the workers share them out in batches.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import betaln

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.prepare.sampling import sampled_rows
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import FEW_CELLS, N_ROUNDS, SAMPLE_CELLS
from dcc.models.poneocc.prepare.sketch import leading_patterns
from dcc.models.poneocc.profile.candidates import Candidate
from dcc.models.poneocc.profile.probe_kernels import TINY, count_tracking, fit_columns, in_bands, row_residues, row_sums
from dcc.models.poneocc.rules import Rules

_N_PROBES = 512
_BATCH = 32
# Probes times rows or columns. A round holds about ten arrays of this size.
_SCORES_AT_ONCE = 2**21
_NARROWING_ROUNDS = 10
_SEEDS_KEPT = 96
# In a sample with more rows, few anchors lie in any one co-cluster, so there are more, and each must count.
_LARGE_SAMPLE = 8000
# In standard deviations of the anchor.
_WINDOW = 0.5


@dataclass(frozen=True)
class _Seed:
    rows: np.ndarray
    columns: np.ndarray
    profile: np.ndarray
    limit: float
    surprise: float


@dataclass(frozen=True)
class _Batch:
    """Probes that end with as many rows and columns. They start from rows of the sample, or else from patterns."""

    height: int
    width: int
    anchors: np.ndarray | None = None
    # An anchor that has had its turn looks through a random half of the columns, to end up elsewhere.
    takes_half: bool = False


def probe(engine: Engine, valid: ValidMask, rules: Rules, effort: float) -> list[Candidate]:
    rng, patterns = engine.rng(), None if valid.sketch is None else leading_patterns(valid.sketch)
    sample = sampled_rows(engine, valid, int(2 * SAMPLE_CELLS * np.clip(effort, 1 / 8, 2)))
    sample[np.isnan(sample)] = 0
    n_rows, n_columns = sample.shape
    # In a tiny matrix few starts lead anywhere, and each costs next to nothing.
    n_probes = _N_PROBES * (2 if n_rows > _LARGE_SAMPLE or sample.size < FEW_CELLS else 1)
    n_batches = int(np.ceil(effort * n_probes / _BATCH))
    # The sizes of co-clusters are unknown, so each batch tries another, evenly spread on a log scale.
    heights = _spread(max(min(n_rows // 3, 8), n_rows // 512, 2), n_rows // 8, n_batches, rng)
    widths = _spread(max(min(n_columns // 3, 8), rules.min_columns), n_columns // 5, n_batches, rng)
    anchors = np.resize(rng.permutation(n_rows), (n_batches, _BATCH))
    batches = [
        _Batch(height, width, own, number * _BATCH >= n_rows)
        for number, (height, width, own) in enumerate(zip(heights, widths, anchors, strict=True))
    ]
    if patterns is not None:
        batches += [_Batch(*sizes) for sizes in product(_quartiles(heights)[::2], _quartiles(widths))]
    seeds = engine.spread(_run_batch, (_Search(sample, patterns, rules.standardise), batches), len(batches))
    most = int(_SEEDS_KEPT * max(effort, 1) ** 0.5)
    return _unlike(sorted(seeds, key=lambda seed: -seed.surprise), sample.shape, most)


def _spread(low: int, high: int, count: int, rng: np.random.Generator) -> list[int]:
    return rng.permutation(np.geomspace(low, max(high, 2 * low), count).round().astype(int)).tolist()


def _quartiles(sizes: list[int]) -> list[int]:
    return np.quantile(sizes, [0.25, 0.5, 0.75], method="lower").tolist()


def _run_batch(work: Work) -> Outcome:
    search, batch, rng = work.shared[0], work.shared[1][work.index], work.rng()
    (n_rows, n_columns), seeds = search.values.shape, []
    starts = search.patterns if batch.anchors is None else search.values[batch.anchors]
    sizes, at_once = (min(batch.height, n_rows), min(batch.width, n_columns)), _SCORES_AT_ONCE // max(n_rows, n_columns)
    for profiles in np.array_split(starts, -(-len(starts) // max(at_once, 1))):
        columns = np.tile(np.arange(n_columns, dtype=np.uint32), (len(profiles), 1))
        if batch.takes_half:
            columns = np.sort(rng.permuted(columns, axis=1)[:, : max(n_columns // 2, 2)])
        seeds += search.run(profiles, columns, *sizes, tracks=batch.anchors is not None and n_rows > _LARGE_SAMPLE)
    return Outcome(seeds)


@dataclass(frozen=True)
class _Search:
    values: np.ndarray
    patterns: np.ndarray | None
    standardise: bool

    @cached_property
    def bands(self) -> np.ndarray:
        return in_bands(self.values)

    @cached_property
    def variances(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.values, self.values) / self.values.shape[1] + TINY

    def run(self, profiles: np.ndarray, columns: np.ndarray, height: int, width: int, tracks: bool) -> list[_Seed]:
        n_rows, n_columns = self.values.shape
        widths = np.geomspace(max(n_columns / 2, width), width, _NARROWING_ROUNDS).round().astype(int).tolist()
        for number, next_width in enumerate(widths + [width] * N_ROUNDS):
            is_polishing = number >= _NARROWING_ROUNDS
            if number == 0 and tracks:
                rows, means, slopes = self._tracking_rows(profiles, height)
            else:
                rows, means, slopes = self._best_rows(profiles, columns, height, is_polishing)
            profiles, residues, powers = fit_columns(self.values, self.variances, rows, means, slopes)
            typical = np.take_along_axis(residues, columns, 1).mean(axis=1, keepdims=True) + TINY
            # The log likelihood ratio of "varies as these rows do everywhere" to "follows the profile".
            columns = np.sort(_least(residues if is_polishing else residues / typical - powers, next_width))
        residue = np.take_along_axis(residues, columns, 1).mean(axis=1)
        chance = 1.0 if self.standardise else self.variances[rows].mean(axis=1)
        choices = -betaln(height, n_rows - height + 1) - betaln(width, n_columns - width + 1)
        surprises = -(height - 1) * (width - 2) / 2 * np.log(np.maximum(residue / chance, 1e-3)) - choices
        # Half of a seed's rows exceed their mean residue.
        limits = 1.5 * residue + 1e-6
        return list(map(_Seed, rows, columns, np.take_along_axis(profiles, columns, 1), limits, surprises))

    def _tracking_rows(self, anchors: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that stay near each anchor, or its mirror, in most columns.

        Where a co-cluster has few of the columns, this singles out its rows better than correlation does.
        """
        tracks = count_tracking(self.values, anchors, _WINDOW * anchors.std(axis=1))
        rows = _least(-np.abs(tracks), height)
        sizes = np.sqrt(self.variances[rows]) if self.standardise else 1
        return rows, np.zeros(rows.shape, np.float32), np.copysign(sizes, np.take_along_axis(tracks, rows, 1))

    def _best_rows(
        self, profiles: np.ndarray, columns: np.ndarray, height: int, is_polishing: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each probe's rows, and the mean and slope that fit each to the profile."""
        inside = np.take_along_axis(profiles, columns, 1)
        inside -= inside.mean(axis=1, keepdims=True)
        sums, width = row_sums(self.bands, columns, inside), columns.shape[1]
        energies = np.mean(inside**2, axis=1) + TINY
        rows = _least(row_residues(sums, width, energies, self.variances, self.standardise, is_polishing), height)
        means, powers, covariances = (np.take_along_axis(sums[:, part], rows, 1) / width for part in range(3))
        sizes = np.sqrt(np.maximum(powers - means**2, TINY)) if self.standardise else 1
        return rows, means, np.copysign(sizes, covariances)


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the least in each line."""
    return np.argpartition(values, count - 1)[:, :count].astype(np.uint32)


def _unlike(seeds: list[_Seed], shape: tuple[int, int], most: int) -> list[Candidate]:
    """The first `most` seeds that do not lie mostly in the rows and columns of an earlier one."""
    rows, columns = np.zeros((shape[0], most), bool), np.zeros((shape[1], most), bool)
    kept: list[Candidate] = []
    for seed in seeds:
        if len(kept) == most:
            break
        if (rows[seed.rows].mean(axis=0) * columns[seed.columns].mean(axis=0)).max() < 0.25:
            rows[seed.rows, len(kept)] = columns[seed.columns, len(kept)] = True
            kept.append(Candidate.of(seed.columns, seed.profile.astype(float), seed.limit))
    return kept
