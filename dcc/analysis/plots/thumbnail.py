"""A reordered matrix, averaged down to a picture on the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import Block, SparseBlock, observed_entries
from dcc.matrix.matrix import Matrix

_MOST_PIXELS = 400


@dataclass(frozen=True)
class _Canvas:
    height: int
    column_pixels: np.ndarray
    is_centred: bool
    prepare: Callable[[Block], Block] | None


def thumbnail(
    matrix: Matrix,
    orders: list[np.ndarray],
    is_centred: bool,
    client: Any,
    prepare: Callable[[Block], Block] | None = None,
) -> np.ndarray:
    """Pixel means, NaN where nothing is observed. With `is_centred`, of rows standardised first."""
    rows, columns = (
        (np.argsort(order) * min(len(order), _MOST_PIXELS) // len(order)).astype(np.int32) for order in orders
    )
    canvas = _Canvas(int(rows.max()) + 1, columns, is_centred, prepare)
    with open_session(matrix.with_zeros_bounded() if is_centred else matrix, client) as session:
        sums, counts = Engine(session).sweep(_paint, canvas, rows={"pixel": rows}).statistics
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _paint(work: Work) -> Outcome:
    canvas, row_pixels = work.shared, work.rows["pixel"]
    block = canvas.prepare(work.block) if canvas.prepare else work.block
    shape = canvas.height, int(canvas.column_pixels.max()) + 1
    has_zeros = isinstance(block, SparseBlock) and block.fill == 0 and not canvas.is_centred
    entries = block if has_zeros else observed_entries(block)
    rows, values = entries.entry_rows(), np.nan_to_num(entries.values)
    if canvas.is_centred:
        lengths = np.maximum(np.diff(entries.indptr), 1)
        values = values - (np.bincount(rows, values, len(lengths)) / lengths)[rows]
        values /= np.maximum(np.sqrt(np.bincount(rows, values**2, len(lengths)) / lengths), 1e-30)[rows]
    pixels = row_pixels[rows] * shape[1] + canvas.column_pixels[entries.indices]
    is_counted = np.isnan(entries.values) if has_zeros else None
    sums, counts = (
        np.bincount(pixels, weights, shape[0] * shape[1]).reshape(shape) for weights in (values, is_counted)
    )
    if has_zeros:
        counts = np.outer(np.bincount(row_pixels, minlength=shape[0]), np.bincount(canvas.column_pixels)) - counts
    return Outcome(np.array([sums, counts], np.float64))
