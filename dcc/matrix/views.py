"""Several matrices on the same rows, read together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dcc.matrix.blocks import Block
from dcc.matrix.sources import Source, sparse_bounds

if TYPE_CHECKING:
    from dcc.matrix.matrix import Matrix

# Ascending places among all rows. None stands for every row.
Positions = np.ndarray | None


class View(NamedTuple):
    """One of the matrices. `rows` and `columns` say where its own are among those of them all."""

    name: str
    matrix: "Matrix"
    rows: Positions
    columns: np.ndarray


class ViewBlock(NamedTuple):
    """What one view has of a run of rows, and which of those rows that is."""

    rows: Positions
    block: Block


def own_rows(values: Any, positions: Positions) -> Any:
    """Of something with a line for every row, the lines of one view's."""
    return values if positions is None else values[positions]


def on_all_rows(values: np.ndarray, positions: Positions, n_rows: int, fill: float = 0) -> np.ndarray:
    """The inverse of `own_rows`."""
    if positions is None:
        return values
    spread = np.full((n_rows, *values.shape[1:]), fill, values.dtype)
    spread[positions] = values
    return spread


def among(chosen: np.ndarray, positions: Positions) -> tuple[Positions, np.ndarray]:
    """Which of the `chosen` rows a view has, and where those are in it."""
    if positions is None:
        return None, chosen
    places = np.searchsorted(positions, chosen).clip(max=len(positions) - 1)
    is_there = positions[places] == chosen
    return np.flatnonzero(is_there), places[is_there]


@dataclass(frozen=True, eq=False)
class SideBySide:
    """A source whose blocks have a `ViewBlock` for each view, or None for one that lacks all of those rows."""

    sources: tuple[Source, ...]
    positions: tuple[Positions, ...]
    shape: tuple[int, int]

    fill = 0.0

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(source.dtype for source in self.sources))

    @cached_property
    def n_stored(self) -> int:
        return sum(source.n_stored for source in self.sources)

    def row_lengths(self) -> np.ndarray:
        lengths = np.zeros(self.shape[0], np.int64)
        for source, positions in zip(self.sources, self.positions, strict=True):
            lengths += on_all_rows(source.row_lengths(), positions, self.shape[0])
        return lengths

    def default_bounds(self) -> np.ndarray:
        return sparse_bounds(np.append(0, self.row_lengths().cumsum()))

    def read(self, start: int, stop: int) -> Any:
        blocks = []
        for source, positions in zip(self.sources, self.positions, strict=True):
            rows, own = among(np.arange(start, stop), positions)
            blocks.append(ViewBlock(rows, source.read(int(own[0]), int(own[-1]) + 1)) if len(own) else None)
        return blocks


def source_of_views(views: Sequence[View], n_rows: int) -> SideBySide:
    shape = n_rows, sum(len(view.columns) for view in views)
    return SideBySide(tuple(view.matrix.source for view in views), tuple(view.rows for view in views), shape)


def with_matrices(whole: "Matrix", matrices: Sequence["Matrix"]) -> "Matrix":
    """With its views read from these copies."""
    views = tuple(view._replace(matrix=matrix) for view, matrix in zip(whole.views, matrices, strict=True))
    return replace(whole, source=source_of_views(views, whole.shape[0]), views=views)


def matrices_of(matrix: "Matrix") -> list["Matrix"]:
    """Its views, or else itself."""
    return [view.matrix for view in matrix.views] or [matrix]
