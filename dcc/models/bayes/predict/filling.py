"""Predictions for whole rows, a tile at a time: imputed matrices and top-N lists."""

from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import Block
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.predict.predictor import Predictor

_TILE_CELLS = 2**21


@dataclass(frozen=True)
class Aligned:
    """A matrix with the fit's position for each of its rows and columns. Sliced by rows, it has no gaps."""

    matrix: Matrix
    predictor: Predictor
    rows: np.ndarray
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.source.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        values = self.matrix.source.read(rows.start, rows.stop).dense_rows(slice(0, rows.stop - rows.start))
        return np.where(np.isnan(values), self.predictor.row_means(self.rows[rows], self.columns), values)


def best_unseen(seen: Aligned, wanted: np.ndarray, n_columns: int, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of the `wanted` rows of the matrix, the `n` best of the fit's columns that it has not seen.

    Rows past the matrix's last have seen nothing. Returns flat arrays of rows, the fit's columns and means.
    """
    height, bounds, parts = max(_TILE_CELLS // n_columns, 1), seen.matrix.bounds, []
    is_binary = seen.predictor.family.name == "bernoulli"
    owners = np.searchsorted(bounds, wanted, side="right") - 1
    for owner in np.unique(owners):
        in_block = wanted[owners == owner]
        block = seen.matrix.source.read(*bounds[owner : owner + 2].tolist()) if in_block[0] < bounds[-1] else None
        for start in range(0, len(in_block), height):
            rows = in_block[start : start + height]
            means = seen.predictor.row_means(seen.rows[rows], np.arange(n_columns))
            for place, row in enumerate(rows):
                if block is not None:
                    columns = seen.columns[_seen_columns(block, row - block.start, is_binary)]
                    means[place, columns[columns >= 0]] = -np.inf
            places, columns, values = _top_of(means, n)
            parts.append((rows[places], columns, values))
    rows, columns, values = (np.concatenate(part) for part in zip(*parts, strict=True))
    return rows, columns, values


def _top_of(means: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    best = np.sort(np.argpartition(-means, min(n, means.shape[1]) - 1, axis=1)[:, :n], axis=1)
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(means, best, 1), axis=1, kind="stable"), 1)
    values = np.take_along_axis(means, best, 1)
    is_unseen = values > -np.inf
    return np.nonzero(is_unseen)[0], best[is_unseen], values[is_unseen]


def _seen_columns(block: Block, row: int, is_binary: bool) -> np.ndarray:
    """Zeros count as unseen where they fill all the rest of a row, as with clicks."""
    values = block.dense_rows(slice(row, row + 1))[0]
    is_filled = getattr(block, "fill", np.nan) == 0 or (is_binary and not np.isnan(values).any())
    return np.flatnonzero(~np.isnan(values) & ~(is_filled & (values == 0)))
