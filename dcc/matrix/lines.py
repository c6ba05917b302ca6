"""A log's lines with their times. Its matrix has only one value for each pair, and no time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from dcc.matrix.sources import BLOCK_ENTRIES, SparseSource
from dcc.matrix.steps import Select, Step, Transpose
from dcc.matrix.triplets import sorted_into_rows
from dcc.storage.records import Sliceable, record, stored
from dcc.storage.spill import Growing

# Rows, columns, values and times.
Part = tuple[np.ndarray, ...]


@record("Lines")
class Lines:
    """In the log's order. `times` are seconds since 1970 if they `are_dates`, and NaN where unknown.

    `duplicates` says what the matrix kept of a repeated pair.
    """

    rows: Sliceable = stored(lazy=True)
    columns: Sliceable = stored(lazy=True)
    values: Sliceable = stored(lazy=True)
    times: Sliceable = stored(lazy=True)
    heading: str
    are_dates: bool
    duplicates: str | None
    # Where the dates were written, if they say.
    zone: str | None = None
    # Then the held-out lines are of the same times, and a trend would be no forecast.
    is_split_at_random: bool = False

    def parts(self) -> Iterator[Part]:
        for start in range(0, len(self.times), BLOCK_ENTRIES):
            yield tuple(
                own[start : start + BLOCK_ENTRIES] for own in (self.rows, self.columns, self.values, self.times)
            )

    def with_parts(self, parts: Iterable[Part]) -> "Lines":
        growing = [Growing(dtype) for dtype in (np.int32, np.int32, np.float64, np.float64)]
        for part in parts:
            for array, values in zip(growing, part, strict=True):
                array.extend(values)
        rows, columns, values, times = (array.finish() for array in growing)
        return replace(self, rows=rows, columns=columns, values=values, times=times)

    def only(self, is_kept: np.ndarray) -> "Lines":
        marks = (is_kept[start : start + BLOCK_ENTRIES] for start in range(0, len(is_kept), BLOCK_ENTRIES))
        return self.with_parts(tuple(own[kept] for own in part) for part, kept in zip(self.parts(), marks, strict=True))

    def after(self, step: Step, shape: tuple[int, int]) -> "Lines":
        """For a matrix of `shape` that is given the step. They keep the values that were read."""
        if isinstance(step, Transpose):
            return replace(self, rows=self.columns, columns=self.rows)
        if not isinstance(step, Select):
            return self
        axis = int(step.axis == "columns")
        places = np.full(shape[axis], -1)
        places[step.positions] = np.arange(len(step.positions))

        def moved(part: Part) -> Part:
            new = places[part[axis]]
            return tuple((new if number == axis else own)[new >= 0] for number, own in enumerate(part))

        return self.with_parts(map(moved, self.parts()))

    def source(self, shape: tuple[int, int], counts_lines: bool = False) -> SparseSource:
        """Their matrix, or that of how many lines of each pair have a positive value."""

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            return (
                (rows, columns, values > 0 if counts_lines else values) for rows, columns, values, _ in self.parts()
            )

        return sorted_into_rows(batches, shape, np.dtype(np.float64), "sum" if counts_lines else self.duplicates)
