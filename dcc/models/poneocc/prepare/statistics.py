"""Per-column sums over a set of rows, from which every residue follows."""

import numpy as np

from dcc._numba.jit import kernel
from dcc.storage.records import record


@record("Tally")
class SufficientStatistics:
    """Counts, sums and sums of squares of signed, centred rows. The last axis is the columns."""

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def zeros(cls, *shape: int) -> "SufficientStatistics":
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape))

    def __getitem__(self, index: object) -> "SufficientStatistics":
        return SufficientStatistics(self.counts[index], self.sums[index], self.squares[index])  # type: ignore[call-overload]

    def add(self, rows: np.ndarray, signs: np.ndarray) -> None:
        """In place, to a statistics of one set."""
        _add_rows(np.ascontiguousarray(rows), signs, self.counts, self.sums, self.squares)

    def profile(self) -> np.ndarray:
        return self.sums / np.maximum(self.counts, 1)

    def residues(self) -> np.ndarray:
        """Each column's mean squared residue."""
        return self.deviations() / np.maximum(self.counts, 1)

    def deviations(self) -> np.ndarray:
        """Each column's sum of squared residues."""
        return np.maximum(self.squares - self.sums * self.profile(), 0)


@kernel
def _add_rows(rows: np.ndarray, signs: np.ndarray, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(rows)):
        row, sign = rows[i], np.float64(signs[i])
        for j in range(len(row)):
            value = sign * row[j] if row[j] == row[j] else 0.0
            counts[j] += 1.0 if row[j] == row[j] else 0.0
            sums[j] += value
            squares[j] += value * value


def moments_of(rows: np.ndarray) -> np.ndarray:
    """Means and standard deviations. A row with no spread gets 1."""
    moments = np.empty((2, len(rows)))
    _fill_moments(np.ascontiguousarray(rows, np.float64), *moments)
    return moments


@kernel
def _fill_moments(rows: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> None:
    for i in range(len(rows)):
        row, count, total, sizes, squares = rows[i], 0.0, 0.0, 0.0, 0.0
        for j in range(len(row)):
            count += 1.0 if row[j] == row[j] else 0.0
            total += row[j] if row[j] == row[j] else 0.0
        mean = total / max(count, 1.0)
        for j in range(len(row)):
            sizes += abs(row[j] - mean) if row[j] == row[j] else 0.0
        # Squares of the deviations themselves could overflow.
        for j in range(len(row)):
            share = (row[j] - mean) / sizes if row[j] == row[j] else 0.0
            squares += share * share
        means[i], deviations[i] = mean, sizes * np.sqrt(squares / count) if sizes > 0 else 1.0
