"""The data of a fit: one matrix, or several views of the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dcc.engine.sample import FOR_CHAINS, Sample, sampled_positions
from dcc.engine.session import Engine
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.views import Positions, on_all_rows
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.row_items import Across, RowItems


@dataclass(frozen=True)
class Views:
    """Each has its own likelihood and column clusters. Labels of rows are always those of all the rows."""

    each: tuple[Data, ...]

    def __iter__(self) -> Iterator[Data]:
        return iter(self.each)

    @property
    def first(self) -> Data:
        """What the user has asked of the rows is the same in all."""
        return self.each[0]

    @cached_property
    def shape(self) -> tuple[int, int]:
        ends = (data.summary.shape[0] if data.positions is None else int(data.positions[-1]) + 1 for data in self)
        return max(ends), sum(data.summary.shape[1] for data in self)

    @property
    def n_stored(self) -> int:
        return sum(data.summary.n_stored for data in self)

    @property
    def has_data(self) -> np.ndarray:
        """Whether anything is known of each row."""
        return np.any([on_all_rows(is_known(data, "rows"), data.positions, self.shape[0]) for data in self], axis=0)

    def with_rows_of_each(self, is_taken: np.ndarray) -> np.ndarray:
        known = [None if data.positions is None else data.positions[is_known(data, "rows")] for data in self]
        return with_rows_of_each(is_taken, known)

    def row_items(self, engine: Engine, column_labels: Sequence[np.ndarray]) -> RowItems:
        return RowItems(engine, self.each, tuple(map(Across.of, self.each, column_labels)))

    @property
    def has_sample(self) -> bool:
        return all(data.summary.sample for data in self)

    def of_sample(self) -> tuple["Views", Matrix]:
        """With the matrix that goes with them."""
        sampled = Views(tuple(data.of_sample() for data in self))
        return sampled.of_some_rows([data.summary.sample for data in self])

    def of_some_rows(self, samples: Sequence[Sample | None]) -> tuple["Views", Matrix]:
        """The views that have a sample, placed among the rows of all the samples, and the matrix of those."""
        views = [data for data, sample in zip(self, samples, strict=True) if sample]
        taken = [(data.positions, sample) for data, sample in zip(self, samples, strict=True) if sample]
        if len(taken) == 1:
            return Views((views[0].alone,)), taken[0][1].matrix
        places = [own.positions if positions is None else positions[own.positions] for positions, own in taken]
        rows = np.unique(np.concatenate(places))
        positions: list[Positions] = [None if len(own) == len(rows) else np.searchsorted(rows, own) for own in places]
        parts = [("", sample.matrix, own) for (_, sample), own in zip(taken, positions, strict=True)]
        each = (replace(data, number=number, positions=positions[number]) for number, data in enumerate(views))
        return Views(tuple(each)), Matrix.of_views(parts, Names(len(rows)))


def with_rows_of_each(is_taken: np.ndarray, positions: Sequence[Positions]) -> np.ndarray:
    """A choice of rows, with enough of those of any view that has few."""
    is_taken = is_taken.copy()
    for rows in positions:
        if rows is not None and is_taken[rows].sum() < FOR_CHAINS.fewest_items:
            is_taken[rows[sampled_positions(len(rows), FOR_CHAINS.fewest_items / len(rows))]] = True
    return is_taken


def is_known(data: Data, axis: str) -> np.ndarray:
    return (getattr(data.summary, axis).observed > 0) | ~np.isnan(getattr(data, axis).encoded).all(axis=1)
