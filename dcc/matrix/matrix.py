"""The lazy matrix that every model fits."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from dcc._utils.errors import ExtraDimensionError, InputError
from dcc.matrix import derived
from dcc.matrix.blocks import Block, check_finite, count_missing
from dcc.matrix.lines import Lines
from dcc.matrix.names import AXES, Names, counted
from dcc.matrix.selecting import positions_at, positions_named
from dcc.matrix.sources import Source, default_block_rows, even_bounds
from dcc.matrix.steps import Preparation, Select, Step, Transpose
from dcc.matrix.views import Positions, View, source_of_views
from dcc.storage.changes import Opened, watching
from dcc.storage.location import Location

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 10**8


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 3:
        raise ExtraDimensionError(
            f"The input is 3-dimensional, of shape {shape}. Reshape your data to two dimensions. Or fit it with "
            "Triclustering; layer_dims= (--layer-dims) gives the position of its layers, such as 2."
        )
    if len(shape) != 2:
        kind = "one-dimensional" if len(shape) == 1 else f"{len(shape)}-dimensional"
        raise InputError(f"The input is {kind}, of shape {shape}. Reshape your data to two dimensions.")
    if min(shape) < 1:
        lacking = "sample" if shape[0] < 1 else "feature"
        raise InputError(
            f"The matrix is empty: it has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
        )
    if shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The input claims {shape[0]:,} rows and {shape[1]:,} columns. "
            f"The limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
        )


@dataclass(frozen=True, repr=False, eq=False)
class Matrix:
    """What readers give and the engine sweeps. Users hold its subclass in `dcc.prepare`."""

    source: Source
    rows: Names
    columns: Names
    # Set where other processes can read the source in place.
    location: Location | None = None
    block_rows: int | None = None
    # False while "absent means zero" is only the format's default.
    absent_stated: bool = False
    notes: tuple[str, ...] = ()
    # Whether `dcc.convert` wrote it.
    is_converted: bool = False
    # Every file and store that it came from, and those of them that `source` goes on reading.
    inputs: tuple[Location, ...] = ()
    opened: tuple[Opened, ...] = ()
    # The path that it was opened from, without credentials, and the options that were given.
    origin: dict[str, Any] | None = None
    # Set where a store of ours has the count, which saves a pass.
    counted_missing: int | None = None
    preparation: Preparation | None = None
    # Whether a fit is to take it as it is, or to apply its own steps. If neither is stated, the values must tell.
    is_prepared: bool | None = None
    # A log has only the rows and columns that occur in it.
    is_log: bool = False
    # Of a log that has times.
    lines: Lines | None = None
    # Where it stands for several matrices on the same rows.
    views: tuple[View, ...] = ()
    # If it was given as the only one of them.
    view_name: str | None = None

    def __post_init__(self) -> None:
        check_shape(self.source.shape)
        self.source.dtype  # noqa: B018 (refuses what is not numeric)
        if (self.rows.size, self.columns.size) != self.shape:
            raise InputError(
                f"The matrix is {self.shape[0]} x {self.shape[1]}, "
                f"but has {self.rows.size} row names and {self.columns.size} column names."
            )

    @classmethod
    def unnamed(cls, source: Source) -> Self:
        check_shape(source.shape)
        return cls(source, Names(source.shape[0]), Names(source.shape[1]))

    @classmethod
    def of_views(
        cls, parts: Sequence[tuple[str, "Matrix", Positions]], rows: Names, columns: Names | None = None
    ) -> Self:
        """From each view's name, its matrix, and the places of its rows."""
        edges = np.cumsum([0, *(matrix.shape[1] for _, matrix, _ in parts)])
        views = tuple(View(*part, np.arange(*span)) for part, span in zip(parts, pairwise(edges), strict=True))
        matrices = [view.matrix for view in views]
        return cls(
            source_of_views(views, rows.size),
            rows,
            columns or Names(int(edges[-1])),
            block_rows=min((matrix.block_rows for matrix in matrices if matrix.block_rows), default=None),
            inputs=tuple(place for matrix in matrices for place in matrix.inputs),
            opened=tuple(opened for matrix in matrices for opened in matrix.opened),
            views=views,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return int(self.source.shape[0]), int(self.source.shape[1])

    @property
    def row_names(self) -> pd.Index:
        """The rows' names, or their positions if they have none."""
        return self.rows.index

    @property
    def column_names(self) -> pd.Index:
        """The columns' names, or their positions if they have none."""
        return self.columns.index

    @property
    def row_annotations(self) -> pd.DataFrame:
        """What the input says about each row besides its values: text columns, AnnData's `obs`, coordinates."""
        return self.rows.table()

    @property
    def column_annotations(self) -> pd.DataFrame:
        """As `row_annotations`, for the columns."""
        return self.columns.table()

    @cached_property
    def n_missing(self) -> int:
        """How many cells are missing. Unless `dcc.convert` wrote the matrix, this reads all of it."""
        return sum(map(count_missing, self.blocks())) if self.counted_missing is None else self.counted_missing

    @property
    def absent(self) -> str | None:
        """What a cell absent from sparse input means, "zero" or "missing". None if dense."""
        if self.source.fill is None:
            return None
        return "zero" if self.source.fill == 0 else "missing"

    @property
    def is_network(self) -> bool:
        return self.rows.are_nodes and self.columns.are_nodes and self.row_names.equals(self.column_names)

    @property
    def n_blocks(self) -> int:
        """How many row blocks a pass over the matrix is cut into."""
        return len(self.bounds) - 1

    @cached_property
    def bounds(self) -> np.ndarray:
        # Where blocks begin and end follows from the matrix alone, so results do too.
        if self.block_rows is None:
            return self.source.default_bounds()
        return even_bounds(self.shape[0], self.block_rows)

    @property
    def steps(self) -> tuple[Step, ...]:
        """What has been done to the matrix since it was opened. Printing a step describes it."""
        return self.preparation.steps if self.preparation else ()

    def names(self, axis: str) -> Names:
        return self.rows if axis == "rows" else self.columns

    def __getitem__(self, key: Any) -> Self:
        """By positions, slices or masks. Two lists give every pairing of them, and a single position keeps its axis."""
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > 2:
            raise InputError(f"A matrix takes two indices, not {len(keys)}.")
        matrix = self
        for axis, part in zip(AXES, keys, strict=False):
            if part is not Ellipsis and not (isinstance(part, slice) and part == slice(None)):
                positions = positions_at(part, self.names(axis), axis)
                matrix = matrix.then(Select(axis, positions, "chosen by position"))
        return matrix

    # Python would otherwise iterate by indexing.
    __iter__ = None

    def sel(self, rows: Any = None, columns: Any = None) -> Self:
        """The rows and the columns with these names, in that order."""
        matrix = self
        for axis, asked in zip(AXES, (rows, columns), strict=True):
            if asked is not None:
                positions = positions_named(asked, self.names(axis), axis)
                matrix = matrix.then(Select(axis, positions, "chosen by name"))
        return matrix

    @property
    def T(self) -> Self:
        """With rows and columns swapped."""
        return self.then(Transpose())

    def then(self, step: Step) -> Self:
        rows, columns = (
            Names(names.size, names.labels, categories=names.categories) for names in (self.rows, self.columns)
        )
        start = self.preparation or Preparation(rows, columns, ())
        return replace(self.changed_by(step), preparation=replace(start, steps=(*start.steps, step)))

    def changed_by(self, step: Step) -> Self:
        # Without a record of the step, for what is part of reading.
        changes: dict[str, Any]
        if isinstance(step, Transpose):
            changes = {"rows": self.columns, "columns": self.rows, "block_rows": None}
            source = derived.transposed(self.source)
        elif isinstance(step, Select):
            if np.array_equal(step.positions, np.arange(self.names(step.axis).size)):
                return self
            changes = {step.axis: self.names(step.axis).take(step.positions), "counted_missing": None}
            source = derived.selected(self.source, step.axis, step.positions, self.block_rows)
        else:
            changes, source = {"counted_missing": None}, derived.Mapped(self.source, step)
        changes["lines"] = self.lines and self.lines.after(step, self.shape)
        is_in_place = not isinstance(step, Transpose) and not isinstance(source, derived.Deferred)
        return replace(self, source=source, location=self.location if is_in_place else None, **changes)

    def with_zeros_bounded(self) -> Self:
        # Blocks must stay small even once the zeros that sparse input leaves out are listed.
        if self.absent != "zero" or self.block_rows:
            return self
        return replace(self, block_rows=default_block_rows(self.shape[1]))

    def blocks(self) -> Iterator[Block]:
        with watching(self.opened):
            for start, stop in pairwise(self.bounds.tolist()):
                block = self.source.read(start, stop)
                check_finite(block)
                yield block

    def to_numpy(self) -> np.ndarray:
        """The whole matrix in memory, dense, with NaN for missing cells."""
        whole = np.empty(self.shape, self.source.dtype)
        for block in self.blocks():
            whole[block.start : block.start + block.shape[0]] = block.dense_rows(slice(0, block.shape[0]))
        return whole

    def to_pandas(self) -> pd.DataFrame:
        """The whole matrix in memory, with its names."""
        return pd.DataFrame(self.to_numpy(), self.row_names, self.column_names, copy=False)

    def _repr_html_(self) -> str:
        corner = self.source.read(0, min(5, self.shape[0])).dense_rows(slice(0, min(5, self.shape[0])))[:, :8]
        names = (axis.first(size) for axis, size in zip((self.rows, self.columns), corner.shape, strict=True))
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{pd.DataFrame(corner, *names).to_html()}"

    def __repr__(self) -> str:
        # Counting the entries or the blocks could set off the steps.
        entries = f"{self.source.n_stored:,} entries, " if self.absent and not self.steps else ""
        layout = f"sparse ({entries}absent cells are {self.absent})" if self.absent else "dense"
        work = f"after {counted(len(self.steps), 'step')}" if self.steps else counted(self.n_blocks, "block")
        place = f", at {self.location}" if self.location else ""
        return f"<Matrix {self.shape[0]:,} x {self.shape[1]:,}, {self.source.dtype}, {layout}, {work}{place}>"
