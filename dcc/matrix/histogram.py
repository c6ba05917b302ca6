"""The scale of some values: enough to tell counts from their logarithms, or measurements from z-scores."""

import numpy as np
from scipy.ndimage import convolve1d

from dcc.storage.records import record

_MOST_VALUES = 2**15
# Bins are half a power of two wide, from 2**-32 to 2**32 on either side of zero.
_BINS_PER_SIGN = 128
# The share that a bin gets although no value fell in it.
_UNSEEN_SHARE = 1e-6


@record("Histogram")
class Histogram:
    """`counts` is (fractional or whole, bins in ascending order). Zeros and gaps are the same on any scale."""

    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Histogram":
        values = values.ravel()
        if len(values) > _MOST_VALUES:
            values = values[np.random.default_rng(0).integers(len(values), size=_MOST_VALUES)]
        values = values[np.isfinite(values) & (values != 0)].astype(np.float64)
        sizes = np.clip(2 * np.log2(np.abs(values)) + _BINS_PER_SIGN / 2, 0, _BINS_PER_SIGN - 1).astype(int)
        bins = np.where(values > 0, _BINS_PER_SIGN + sizes, _BINS_PER_SIGN - 1 - sizes)
        counts = np.bincount(bins + 2 * _BINS_PER_SIGN * (values == np.floor(values)), minlength=4 * _BINS_PER_SIGN)
        return cls(counts.reshape(2, -1))

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram(self.counts + other.counts)

    @property
    def shares(self) -> np.ndarray:
        return self.counts / max(self.counts.sum(), 1)

    def log_likelihood(self, other: "Histogram") -> float:
        """Per value of `other`, had it been drawn like these."""
        smooth = convolve1d(self.shares, [0.25, 0.5, 0.25], axis=1)
        return float((other.shares * np.log(smooth + _UNSEEN_SHARE)).sum())

    def is_on_another_scale(self, other: "Histogram") -> bool:
        """Whether most of `other` is over a factor of two beyond these values, or one is of counts and one is not."""
        occupied = np.flatnonzero(self.counts.any(axis=0))
        if not len(occupied):
            return False
        bins = np.arange(self.counts.shape[1])
        beyond = other.shares[:, (bins < occupied[0] - 2) | (bins > occupied[-1] + 2)].sum()
        our_fractions, their_fractions = self.shares[0].sum(), other.shares[0].sum()
        if our_fractions == 0 and their_fractions > 0.5:
            # Logarithms of counts lie below 1, or far below the largest count. Halves between ratings do neither.
            theirs = np.flatnonzero(other.counts.any(axis=0))
            return bool(beyond > 0.5 or theirs[0] < occupied[0] or theirs[-1] < occupied[-1] - 4)
        # Most raw counts are as small as their logarithms.
        return bool(beyond > (0 if our_fractions > 0.5 and their_fractions == 0 else 0.5))

    def __str__(self) -> str:
        sizes = 2 ** ((np.arange(_BINS_PER_SIGN + 1) - _BINS_PER_SIGN / 2) / 2)
        edges, occupied = np.concatenate([-sizes[:0:-1], [0], sizes[1:]]), np.flatnonzero(self.counts.any(axis=0))
        if not len(occupied):
            return "zeros"
        low, high = (float(f"{edge:.2g}") for edge in edges[[occupied[0], occupied[-1] + 1]])
        return f"{'fractions' if self.counts[0].any() else 'whole numbers'} between about {low:g} and {high:g}"
