"""What a fit keeps of its matrix's values, to know them when they are given again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcc._numba.jit import kernel
from dcc.matrix.blocks import Block, DenseBlock, count_missing
from dcc.matrix.histogram import Histogram
from dcc.storage.records import record

# As the bits of a float32. Those of NaN are above infinity's.
_ALL_BUT_SIGN, _INFINITY = 0x7FFFFFFF, 0x7F800000
# Some ten times the rounding of a float32, or of a number that is written with six digits.
_TOLERANCE = 1e-5


@record("Digest")
class Digest:
    """The first three are sums over cells, whatever the blocks and the file's format, and whether zeros are stored.

    The `fingerprint` changes with any bit. The `projection` on random weights hardly changes with rounding, which
    differs between processors and types once a step has been applied. None stands for what was not noted.
    """

    fingerprint: int
    projection: float = np.nan
    squares: float = np.nan
    n_missing: int | None = None
    histogram: Histogram | None = None

    @classmethod
    def of(cls, block: Block) -> "Digest":
        row_keys = _keys(2 * np.arange(block.start, block.start + block.shape[0]))
        # As float32, since parsers differ in a number's last digits.
        with np.errstate(over="ignore"):
            values = block.values.astype(np.float32, copy=False)
        if isinstance(block, DenseBlock):
            keys, ends = _keys(2 * np.arange(block.shape[1]) + 1), block.shape[1] * np.arange(block.shape[0] + 1)
        elif block.shape[1] < len(values):
            keys, ends = _keys(2 * np.arange(block.shape[1]) + 1).take(block.indices), block.indptr
        else:
            keys, ends = _keys(2 * block.indices.astype(np.int64) + 1), block.indptr
        values, ends = values.ravel(), np.array(ends, np.int64)
        by_row, sums = np.empty(len(row_keys), np.uint64), np.empty((2, len(row_keys)))
        _keyed_sums(values, values.view(np.uint32), ends, keys, _weights(keys), by_row, sums)
        fingerprint, projection, squares = by_row @ row_keys, (sums[0] * _weights(row_keys)).sum(), sums[1].sum()
        return cls(
            int(fingerprint), float(projection), float(squares), count_missing(block), Histogram.of(block.values)
        )

    def __add__(self, other: "Digest") -> "Digest":
        assert self.histogram
        assert other.histogram
        return Digest(
            (self.fingerprint + other.fingerprint) % 2**64,
            self.projection + other.projection,
            self.squares + other.squares,
            (self.n_missing or 0) + (other.n_missing or 0),
            self.histogram + other.histogram,
        )

    def beside(self, other: "Digest") -> "Digest":
        """Of two views, which differs if they change places."""
        return self + replace(other, fingerprint=3 * other.fingerprint, projection=3 * other.projection)

    def matches(self, other: "Digest") -> bool:
        is_close = abs(self.projection - other.projection) <= _TOLERANCE * np.sqrt(self.squares)
        return self.fingerprint == other.fingerprint or bool(is_close)


def _keys(numbers: np.ndarray) -> np.ndarray:
    """Odd, so that no change to one cell is lost when products wrap around."""
    return pd.util.hash_array(numbers) | np.uint64(1)


def _weights(keys: np.ndarray) -> np.ndarray:
    """Uniform about 0, with a variance of 1."""
    return keys.view(np.int64) * (3**0.5 / 2**63)


@kernel
def _keyed_sums(
    values: np.ndarray,
    bits: np.ndarray,
    ends: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    fingerprints: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each row's fingerprint, and in `sums` its projection and its squares. Zeros and gaps count nothing.

    There is a key and a weight for each value, or else every row has them all.
    """
    for i in range(len(ends) - 1):
        start, stop, first = ends[i], ends[i + 1], ends[i] if len(keys) == len(values) else 0
        row, row_bits, row_keys, row_weights = values[start:stop], bits[start:stop], keys[first:], weights[first:]
        fingerprint, projection, squares = np.uint64(0), 0.0, 0.0
        for j in range(len(row)):
            size = row_bits[j] & np.uint32(_ALL_BUT_SIGN)
            fingerprint += np.uint64(row_bits[j] if 0 < size <= _INFINITY else np.uint32(0)) * row_keys[j]
            value = np.float64(row[j] if size < _INFINITY else np.float32(0))
            projection += value * row_weights[j]
            squares += value * value
        fingerprints[i], sums[0, i], sums[1, i] = fingerprint, projection, squares
