"""A reordered matrix, averaged down to a picture on the workers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcc.analysis.passes import Question
from dcc.matrix.blocks import Block, SparseBlock, observed_entries
from dcc.results.result import Result

_MOST_PIXELS = 400


@dataclass(frozen=True)
class _Canvas:
    height: int
    row_pixels: np.ndarray
    column_pixels: np.ndarray
    is_centred: bool
    prepare: Callable[[Block], Block] | None


def thumbnail(result: Result, orders: list[np.ndarray], is_centred: bool, keeps_effects: bool) -> Question:
    """Pixel means, NaN where nothing is observed. With `is_centred`, of rows standardised first."""
    rows, columns = (
        (np.argsort(order) * min(len(order), _MOST_PIXELS) // len(order)).astype(np.int32) for order in orders
    )
    canvas = _Canvas(int(rows.max()) + 1, rows, columns, is_centred, result.standardise)
    return Question(_paint, canvas, result.steps_to_show(keeps_effects), _means, lists_zeros=is_centred)


def _means(totals: np.ndarray) -> np.ndarray:
    sums, counts = totals
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _paint(block: Block, canvas: _Canvas) -> np.ndarray:
    row_pixels = canvas.row_pixels[block.start : block.start + block.shape[0]]
    block = canvas.prepare(block) if canvas.prepare else block
    shape = canvas.height, int(canvas.column_pixels.max()) + 1
    has_zeros = isinstance(block, SparseBlock) and block.fill == 0 and not canvas.is_centred
    entries = block if has_zeros and isinstance(block, SparseBlock) else observed_entries(block)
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
    return np.array([sums, counts], np.float64)
