"""Turning a log of (row, column, value) or (row, column) lines into a matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.numbering import Numbering, as_mask
from dcc.io.tables.roles import AMOUNT, SAMPLE_LINES, Roles, find_roles
from dcc.io.tables.times import Times, find_time
from dcc.matrix.lines import Lines
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import counted, listed
from dcc.matrix.sources import RepeatedCellError
from dcc.matrix.triplets import in_batches, sorted_into_rows
from dcc.storage.spill import POOL, Growing

# Marks the parts of a random split, in `attrs`. What is held out is not their future, so their times would mislead.
SPLIT_AT_RANDOM = "dcc: split at random"
_GAPS = pa.array([None, "", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", r"\N"], memory_pool=POOL)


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


def frame_time(frame: pd.DataFrame, roles: Roles, options: ReadOptions) -> int | None:
    return find_time(frame.columns, partial(sample_of, frame, SAMPLE_LINES), roles, options)


def as_arrow(names: pd.Series) -> pa.Array:
    """With nulls for those that are missing. A gap makes floats of whole numbers."""
    is_blank, plain = names.isna().to_numpy(), np.asarray(names)
    if plain.dtype.kind == "O":
        is_blank = is_blank | pd.Series(plain, dtype=object).isin(["", " "]).to_numpy()
    if plain.dtype.kind == "f" and (plain[~is_blank] % 1 == 0).all():
        plain = np.nan_to_num(plain).astype(np.int64)
    elif plain.dtype.kind == "O" and pd.api.types.infer_dtype(plain[~is_blank]) not in ("string", "integer"):
        plain = names.map(str).to_numpy(object)
        if len(set(plain[~is_blank])) != names[~is_blank].nunique():
            raise InputError(f"A name in {names.name!r} is given both as a number and as text. Use one type.")
    return pa.array(plain, mask=is_blank, memory_pool=POOL)


def _has_name(names: pa.Array) -> np.ndarray:
    """Among numbers, a word such as NA is a gap too. Among words it may be Namibia."""
    if not pa.types.is_string(names.type):
        return as_mask(pc.is_valid(names, memory_pool=POOL))
    is_gap = as_mask(pc.is_in(names, _GAPS, memory_pool=POOL))
    if is_gap.any():
        are_numbers = pc.match_substring_regex(_only(names, ~is_gap), r"^[\d.]+$", memory_pool=POOL)
        if are_numbers.false_count:
            is_gap = as_mask(pc.is_in(names, _GAPS[:2], memory_pool=POOL))
    return ~is_gap


def _only(names: pa.Array, is_kept: np.ndarray) -> pa.Array:
    return pc.take(names, np.flatnonzero(is_kept), memory_pool=POOL)


def read_entries(
    batches: Iterable[tuple[Any, ...]], headings: Sequence[Any], roles: Roles, time: int | None, options: ReadOptions
) -> Matrix:
    """From batches of row names, column names, values and any times. Pairs come with ones, and are counted."""
    rows, columns, growing, n_nameless = Numbering(), Numbering(), Growing(np.float64), 0
    times = None if time is None else Times(headings[time])
    for some_rows, some_columns, values, when in batches:
        if not (is_named := _has_name(some_rows) & _has_name(some_columns)).all():
            some_rows, some_columns = _only(some_rows, is_named), _only(some_columns, is_named)
            values = values[is_named]
            n_nameless += int(np.sum(~is_named))
        if is_named.any():
            rows.add(some_rows)
            columns.add(some_columns)
            growing.extend(values)
            if times:
                times.add(when[is_named])
    (row_names, row_places), (column_names, column_places) = rows.finish(), columns.finish()
    arrays = rows.codes.finish(), columns.codes.finish(), growing.finish()
    for row_codes, column_codes, _ in in_batches(*arrays)():
        row_codes[:], column_codes[:] = row_places[row_codes], column_places[column_codes]
    nameless = f"{counted(n_nameless, 'line')} without {headings[roles[0]]!r} or {headings[roles[1]]!r}"
    if n_nameless and not row_names.size:
        raise InputError(f"The log has only {nameless}.")
    are_amounts = len(roles) == 2 or bool(AMOUNT.fullmatch(str(headings[roles[2]])))
    # Where lines have times, buying again is no slip.
    duplicates = options.duplicates or ("sum" if len(roles) == 2 or (are_amounts and times) else None)
    check_shape(shape := (row_names.size, column_names.size))
    try:
        source = sorted_into_rows(in_batches(*arrays), shape, np.dtype(np.float64), duplicates)
    except RepeatedCellError as error:
        row, column = row_names.index.tolist()[error.args[0]], column_names.index.tolist()[error.args[1]]
        raise InputError(
            f"Row {row!r}, column {column!r} is given more than once. "
            "Say what to keep with duplicates='sum', 'mean' or 'last' (--duplicates)."
        ) from None
    notes, lines = (*rows.notes("row"), *columns.notes("column"), *[f"Left out {nameless}."] * bool(n_nameless)), None
    try:
        if times:
            lines = Lines(*arrays, times.finish(), str(times.heading), times.are_dates, duplicates, times.zone)
    except InputError as error:
        if options.time is not None:
            raise
        notes += (f"The times are not kept. {error}",)
    if unused := [heading for place, heading in enumerate(headings) if place not in (*roles, time) and heading != ""]:
        notes += (f"Columns not used: {listed(unused)}.",)
    source = replace(source, fill=0.0 if are_amounts else np.nan)
    row_names, column_names = (
        replace(names, heading=headings[place] if isinstance(headings[place], str) else None)
        for names, place in zip((row_names, column_names), roles, strict=False)
    )
    return Matrix(source, row_names, column_names, absent_stated=are_amounts, notes=notes, is_log=True, lines=lines)
