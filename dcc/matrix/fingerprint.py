"""A number that tells whether a matrix holds the values that were fitted.

It is a sum over cells, so it does not depend on the blocks, the file's format, or whether zeros are stored.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dcc.matrix.blocks import Block, DenseBlock, tiles


def fingerprint(blocks: Iterable[Block]) -> int:
    return combined(map(_of_block, blocks))


def combined(fingerprints: Iterable[int]) -> int:
    return sum(fingerprints) % 2**64


def _of_block(block: Block) -> int:
    n_rows, n_columns = block.shape
    row_keys = _keys(2 * np.arange(block.start, block.start + n_rows))
    if isinstance(block, DenseBlock):
        column_keys = _keys(2 * np.arange(n_columns) + 1)
        by_row = [np.einsum("ij,j->i", _bits(block.values[span]), column_keys) for span in tiles(n_rows, n_columns)]
        return int(np.concatenate(by_row) @ row_keys)
    cell_keys = row_keys[block.entry_rows()] * _keys(2 * block.indices.astype(np.int64) + 1)
    return int(_bits(block.values) @ cell_keys)


def _keys(numbers: np.ndarray) -> np.ndarray:
    """Odd, so that no change to one cell is lost when products wrap around."""
    return pd.util.hash_array(numbers) | np.uint64(1)


def _bits(values: np.ndarray) -> np.ndarray:
    """As float32, since parsers differ in a number's last digits. Zeros and gaps count nothing."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32, copy=False)
    return rounded.view(np.uint32) * (np.abs(rounded) > 0)
