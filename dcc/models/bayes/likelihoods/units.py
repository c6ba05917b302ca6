"""Columns in different units, such as grams and millimetres. The likelihood sees each in its standard deviations."""

from dataclasses import replace

import numpy as np

from dcc.matrix.blocks import Block
from dcc.storage import spill
from dcc.storage.records import record

# Beside the matrix's own deviation, columns this many times narrower would look constant.
_NARROW = 10


@record("Units")
class Units:
    """The centre and the scale of each item along `axis`."""

    centres: np.ndarray
    scales: np.ndarray
    axis: str = "columns"

    @classmethod
    def of(cls, moments: np.ndarray, keeps_zeros: bool = False, axis: str = "columns") -> "Units":
        """From each item's number of cells, sum and sum of squares. Centring would make a sparse matrix dense."""
        means, deviations = _means_and_deviations(moments)
        return cls(means * (not keeps_zeros), np.where(deviations > 0, deviations, np.maximum(np.abs(means), 1)), axis)

    def transposed(self) -> "Units":
        return replace(self, axis="rows" if self.axis == "columns" else "columns")

    def take(self, positions: np.ndarray) -> "Units":
        """An item that the fit never saw gets the median."""
        places = np.where(positions < len(self.scales), positions, -1)
        centres, scales = (np.append(own, np.median(own))[places] for own in (self.centres, self.scales))
        return Units(centres, scales, self.axis)

    def standardised(self, block: Block) -> Block:
        span = slice(block.start, block.start + block.shape[0]) if self.axis == "rows" else slice(None)
        centres, scales = (block.per_value(own[span], self.axis) for own in (self.centres, self.scales))
        return replace(block, values=((block.values - centres) / scales).astype(np.float32))

    def pooled(self, moments: np.ndarray) -> tuple[float, float]:
        """The mean and the deviation of all standardised cells."""
        means, deviations = _means_and_deviations(moments)
        means, deviations = (means - self.centres) / self.scales, deviations / self.scales
        mean = np.average(means, weights=moments[0])
        return float(mean), float(np.sqrt(np.average((means - mean) ** 2 + deviations**2, weights=moments[0]))) or 1.0


def are_in_different_units(moments: np.ndarray) -> bool:
    """Whether a quarter of the columns that vary at all are too narrow to be seen.

    If most columns share their level with another, levels are a signal. Then only far wider columns count against it.
    """
    means, deviations = _means_and_deviations(moments)
    varying = np.flatnonzero(deviations)[np.argsort(means[deviations > 0])]
    if not len(varying):
        return False
    errors = deviations[varying] / np.sqrt(moments[0, varying])
    are_twins = np.diff(means[varying]) < 3 * np.minimum(errors[1:], errors[:-1])
    shares_levels = np.mean(np.append(are_twins, False) | np.append(False, are_twins)) > 0.5
    widest = deviations.max() / _NARROW if shares_levels else _means_and_deviations(moments.sum(axis=1))[1]
    return bool(widest > _NARROW * np.quantile(deviations[varying], 0.25))


def count_constant_cells(moments: np.ndarray) -> float:
    """Those of the items that never vary. A single cell could not."""
    pieces = (moments[:, piece] for piece in spill.pieces(moments.shape[1]))
    return sum(np.maximum(own[0] - 1, 0) @ (_means_and_deviations(own)[1] == 0) for own in pieces)


def _means_and_deviations(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, squares = moments[1:] / np.maximum(moments[0], 1)
    variances = squares - means**2
    # Less than this is what rounding leaves of a constant.
    return means, np.sqrt(variances * (variances > 1e-13 * squares))
