"""The rows that still show a step once the sample's levels are out of them. A sample misses rare levels, and a full
pass hands them back.
"""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.level.seeds import GaussianSteps
from dcc.models.poneocc.prepare.components import N_COMPONENTS
from dcc.models.poneocc.prepare.scaling import standardised
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS

# In standard deviations of the row. Trying every place for its step would take a sort.
_CUTS = np.arange(-3, 4, dtype=np.float32)


@dataclass(frozen=True)
class Screen:
    """`basis` is orthonormal, and spans the best of the levels that are known."""

    basis: np.ndarray
    reference: GaussianSteps
    min_columns: int

    @classmethod
    def of(cls, known: Candidates, criteria: Criteria) -> "Screen":
        n_columns = known.inside.shape[1]
        best = known.inside[: min(N_COMPONENTS, n_columns // 4)] * criteria.effects.spreads
        basis, sizes, _ = np.linalg.svd(criteria.effects.separated(best)[1].T, full_matrices=False)
        return cls(basis[:, sizes > 1e-3], GaussianSteps.of(n_columns), criteria.rules.min_columns)

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """Of standardised rows: how much more of each a step explains than of a Gaussian row."""
        rows = gaps_as_zeros(rows)
        if self.basis.size:
            rows = gaps_as_zeros(standardised(rows - rows @ self.basis @ self.basis.T))
        (n_below, sums), size = _below_cuts(rows, _CUTS), rows.shape[1]
        places = n_below.astype(int).clip(1, size - 1) - 1
        shares = sums**2 / np.maximum(n_below * (size - n_below), 1)
        surprises = (shares - self.reference.means[places]) / self.reference.deviations[places]
        return surprises.max(axis=1, where=np.minimum(n_below, size - n_below) >= self.min_columns, initial=-np.inf)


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
def _below_cuts(rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Per row and cut: how many values are below it, and their sum."""
    found, zero = np.empty((2, len(rows), len(cuts)), np.float32), np.float32(0)
    for i in range(len(rows)):
        for place in range(len(cuts)):
            row, cut, count, total = rows[i], cuts[place], zero, zero
            for j in range(len(row)):
                is_below = np.float32(row[j] < cut)
                count, total = count + is_below, total + is_below * row[j]
            found[0, i, place], found[1, i, place] = count, total
    return found
