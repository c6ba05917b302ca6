"""A number that tells whether a matrix holds the values that were fitted.

It is a sum over cells, so it does not depend on the blocks, the file's format, or whether zeros are stored.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dcc._numba.jit import kernel
from dcc.matrix.blocks import Block, DenseBlock

# As the bits of a float32. Those of NaN are above infinity's.
_ALL_BUT_SIGN, _INFINITY = 0x7FFFFFFF, 0x7F800000


def fingerprint(blocks: Iterable[Block]) -> int:
    return combined(map(_of_block, blocks))


def combined(fingerprints: Iterable[int]) -> int:
    return sum(fingerprints) % 2**64


def _of_block(block: Block) -> int:
    n_rows, n_columns = block.shape
    row_keys = _keys(2 * np.arange(block.start, block.start + n_rows))
    # As float32, since parsers differ in a number's last digits.
    with np.errstate(over="ignore"):
        bits = block.values.astype(np.float32, copy=False).view(np.uint32)
    if isinstance(block, DenseBlock):
        by_row = _keyed_sums(bits, _keys(2 * np.arange(n_columns) + 1))
        return int(by_row @ row_keys)
    cell_keys = row_keys[block.entry_rows()] * _keys(2 * block.indices.astype(np.int64) + 1)
    return int(_keyed_sums(bits[None], cell_keys)[0])


def _keys(numbers: np.ndarray) -> np.ndarray:
    """Odd, so that no change to one cell is lost when products wrap around."""
    return pd.util.hash_array(numbers) | np.uint64(1)


@kernel
def _keyed_sums(bits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each row of floats' `bits`. Zeros and gaps count nothing."""
    sums = np.empty(len(bits), np.uint64)
    for i in range(len(bits)):
        row, total = bits[i], np.uint64(0)
        for j in range(len(row)):
            size = row[j] & np.uint32(_ALL_BUT_SIGN)
            total += np.uint64(row[j] if 0 < size <= _INFINITY else np.uint32(0)) * keys[j]
        sums[i] = total
    return sums
