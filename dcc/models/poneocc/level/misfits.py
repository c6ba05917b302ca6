"""The rows that still show a step once the sample's levels are out of them. A sample misses rare levels, and a full
pass hands them back.
"""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.components import N_COMPONENTS
from dcc.models.poneocc.prepare.scaling import standardised
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS

# In standard deviations of the row. Trying every place for its step would take a sort.
_CUTS = np.arange(-3, 4, dtype=np.float32)


@dataclass(frozen=True)
class Screen:
    """`basis` is orthonormal, and spans the best of the levels that are known.

    `means` and `deviations` are those of the sample's tails, since real noise has heavier ones than a Gaussian.
    """

    basis: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, known: Candidates, effects: ColumnEffects, sample: np.ndarray) -> "Screen":
        best = known.inside[: min(N_COMPONENTS, sample.shape[1] // 4)] * effects.spreads
        basis, sizes, _ = np.linalg.svd(effects.separated(best)[1].T, full_matrices=False)
        basis = basis[:, sizes > 1e-3]
        tails = _tails(effects.removed_from(sample), basis)
        return cls(basis, tails.mean(axis=0), tails.std(axis=0) + 1)

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """Of standardised rows: how much more lies beyond some cut than in the sample's."""
        return ((_tails(rows, self.basis) - self.means) / self.deviations).max(axis=1)


def _tails(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Per row and cut: the sum of the values beyond it, once the known levels are out."""
    rows = gaps_as_zeros(rows)
    if basis.size:
        rows = gaps_as_zeros(standardised(rows - rows @ basis @ basis.T))
    return -_sums_below(rows, _CUTS)


@dataclass(frozen=True)
class Misfits:
    """Scaled rows, the most surprising first, with their `ranks` among the usable ones."""

    surprises: np.ndarray
    ranks: np.ndarray
    rows: np.ndarray

    def __add__(self, other: "Misfits") -> "Misfits":
        surprises, ranks, rows = map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        kept = np.argsort(-surprises, kind="stable")[: max(SAMPLE_CELLS // 2 // rows.shape[1], FEWEST_ROWS)]
        return Misfits(surprises[kept], ranks[kept], rows[kept])


@kernel
def _sums_below(rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    sums, zero = np.empty((len(rows), len(cuts)), np.float32), np.float32(0)
    for i in range(len(rows)):
        for place in range(len(cuts)):
            row, cut, total = rows[i], cuts[place], zero
            for j in range(len(row)):
                total += row[j] if row[j] < cut else zero
            sums[i, place] = total
    return sums
