"""Turning a log of (row, column, value) or (row, column) lines into a matrix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.numbering import Numbering
from dcc.io.tables.roles import AMOUNT, SAMPLE_LINES, Roles, find_roles
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import listed
from dcc.matrix.sources import RepeatedCellError
from dcc.matrix.triplets import Batch, in_batches, sorted_into_rows
from dcc.storage.spill import Growing


def flattened(frame: Any) -> Any:
    """One column of values under two levels of names is triplets too."""
    if isinstance(frame, pa.Table):
        frame = frame.to_pandas()
    if isinstance(frame, pd.Series | pd.DataFrame) and frame.index.nlevels == 2 and frame.size == len(frame):
        return pd.DataFrame(frame).reset_index(allow_duplicates=True).set_axis(["row", "column", "value"], axis=1)
    return frame


def sample_of(frame: pd.DataFrame, n_rows: int, place: int) -> list[str]:
    cells = frame.iloc[:n_rows, place]
    return cells.astype(str).where(cells.notna(), "").tolist()


def frame_roles(frame: pd.DataFrame, options: ReadOptions) -> Roles | None:
    check_shape(frame.shape)
    return find_roles(frame.columns, partial(sample_of, frame, SAMPLE_LINES), options, frame.index.dtype.kind in "iu")


def as_arrow(names: pd.Series) -> pa.Array:
    if (is_blank := names.isna() | names.isin([""])).any():
        raise InputError(f"Row {is_blank.idxmax()} of the table lacks its {names.name!r}. Complete or remove it.")
    plain = np.asarray(names)
    if plain.dtype.kind == "O" and pd.api.types.infer_dtype(plain) not in ("string", "integer"):
        plain = names.map(str).to_numpy(object)
        if len(set(plain)) != names.nunique():
            raise InputError(f"A name in {names.name!r} is given both as a number and as text. Use one type.")
    return pa.array(plain)


def read_entries(
    batches: Iterable[tuple[Any, ...]], headings: Sequence[Any], roles: Roles, duplicates: str | None
) -> Matrix:
    """From batches of row names, column names and values. Pairs come with ones, and are counted."""
    are_pairs = len(roles) == 2
    rows, columns, growing = Numbering(), Numbering(), Growing(np.float64)
    for some_rows, some_columns, values in batches:
        rows.add(some_rows)
        columns.add(some_columns)
        growing.extend(values)
    (row_names, row_places), (column_names, column_places) = rows.finish(), columns.finish()
    coded = in_batches(rows.codes.finish(), columns.codes.finish(), growing.finish())

    def numbered() -> Iterator[Batch]:
        for row_codes, column_codes, values in coded():
            yield row_places[row_codes], column_places[column_codes], values

    check_shape(shape := (row_names.size, column_names.size))
    try:
        source = sorted_into_rows(numbered, shape, np.dtype(np.float64), duplicates or ("sum" if are_pairs else None))
    except RepeatedCellError as error:
        row, column = row_names.index.tolist()[error.args[0]], column_names.index.tolist()[error.args[1]]
        raise InputError(
            f"Row {row!r}, column {column!r} is given more than once. "
            "Say what to keep with duplicates='sum', 'mean' or 'last' (--duplicates)."
        ) from None
    notes = (*rows.notes("row"), *columns.notes("column"))
    if unused := [heading for place, heading in enumerate(headings) if place not in roles and heading != ""]:
        notes += (f"Columns not used: {listed(unused)}.",)
    are_amounts = are_pairs or bool(AMOUNT.fullmatch(str(headings[roles[2]])))
    source = replace(source, fill=0.0 if are_amounts else np.nan)
    row_names, column_names = (
        replace(names, heading=headings[place] if isinstance(headings[place], str) else None)
        for names, place in zip((row_names, column_names), roles, strict=False)
    )
    return Matrix(source, row_names, column_names, absent_stated=are_amounts, notes=notes, is_log=True)
