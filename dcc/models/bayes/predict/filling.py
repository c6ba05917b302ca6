"""Predictions in bulk, a part at a time: of listed pairs, and of a matrix's missing cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc.engine.streaming import streamed
from dcc.matrix.blocks import Block
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.predict.predictor import Predictor, RowPart

_PAIRS_PER_PART = 2**16


@dataclass(frozen=True)
class Aligned:
    """A matrix with the fit's position for each of its rows and columns."""

    matrix: Matrix
    predictor: Predictor
    rows: np.ndarray
    columns: np.ndarray


def pair_means(predictor: Predictor, rows: np.ndarray, columns: np.ndarray, client: Any) -> Iterator[np.ndarray]:
    spans = (slice(start, start + _PAIRS_PER_PART) for start in range(0, len(rows), _PAIRS_PER_PART))
    parts = ((predictor.part_for(rows[span]), columns[span]) for span in spans)
    return streamed(_pair_means, predictor.without_rows(), parts, client)


def _pair_means(predictor: Predictor, part: tuple[RowPart, np.ndarray]) -> np.ndarray:
    return predictor.with_part(part[0]).means(part[0].rows, part[1])


class Filled:
    """The matrix without gaps, as an array whose blocks must be read once each, and in order."""

    def __init__(self, aligned: Aligned, client: Any) -> None:
        self._aligned, self._client = aligned, client
        self.shape, self.dtype = aligned.matrix.shape, aligned.matrix.source.dtype
        self._blocks: Iterator[np.ndarray] | None = None

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self._blocks is None:
            matrix, predictor = replace(self._aligned.matrix, block_rows=rows.stop), self._aligned.predictor
            parts = ((predictor.part_for(self._rows_of(block)), block) for block in matrix.blocks())
            self._blocks = streamed(_fill, (predictor.without_rows(), self._aligned.columns), parts, self._client)
        return next(self._blocks)

    def _rows_of(self, block: Block) -> np.ndarray:
        return self._aligned.rows[block.start : block.start + block.shape[0]]


def _fill(shared: tuple[Predictor, np.ndarray], part: tuple[RowPart, Block]) -> np.ndarray:
    (predictor, columns), (own, block) = shared, part
    values = block.dense_rows(slice(None))
    return np.where(np.isnan(values), predictor.with_part(own).row_means(columns)(own.rows), values).astype(
        values.dtype
    )
