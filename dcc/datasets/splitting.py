"""`dcc.holdout`."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.io.options import ReadOptions
from dcc.io.tables.long_tables import SPLIT_AT_RANDOM, frame_roles, frame_time
from dcc.io.tables.times import Times, moment_of
from dcc.matrix.blocks import observed_entries
from dcc.matrix.lines import Lines
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import counted, listed
from dcc.matrix.sources import SparseSource
from dcc.matrix.steps import ValueStep
from dcc.prepare import opening
from dcc.storage.location import Location
from dcc.storage.spill import Growing

_MANY_CELLS = 10**9
_NO_TIMES = "A split by time needs a log with times. Name their column with time=."


def holdout(
    X: Any,
    fraction: float = 0.25,
    *,
    cold_rows: float = 0.0,
    cold_columns: float = 0.0,
    triplets: Any = None,
    time: str | None = None,
    at: Any = None,
    per_row: bool = False,
    random_state: int = 0,
    **options: Any,
) -> tuple[Any, Any]:
    """Split observed cells into training and held-out data.

    Cell number `i` is held out if `default_rng(random_state).random(n)[i] < fraction`. For a cold start,
    all cells of a share `cold_rows` of the rows and `cold_columns` of the columns are held out too.

    `time` names a log's column of dates or numbers, which may be text. The latest `fraction` of its lines is then held
    out instead, and lines of the same moment stay together. With `per_row` it is that of each row's lines, and with
    `at` it is every line from that time on.

    A DataFrame of triplets is taken in its own order, and gives two DataFrames. Anything else, such as a file, is taken
    row by row, and gives two matrices with all its names. `triplets` and other `options` are as for `dcc.open`.
    Only the parts of a split by time have times for a `Recommender` to use.
    """
    for name, share in {"fraction": fraction, "cold_rows": cold_rows, "cold_columns": cold_columns}.items():
        check_number(name, share, "[0, 1)", required=True)
    check_integer("random_state", random_state, 0, required=True)
    if time is not None or at is not None or per_row:
        if cold_rows or cold_columns or (per_row and at is not None):
            raise InputError("A split by time takes at most one of at= and per_row=, and no cold_rows or cold_columns.")
        by_time = _frames_by_time if isinstance(X, pd.DataFrame) else _matrices_by_time
        return by_time(X, _Latest(fraction, at, per_row), {"time": time, "triplets": triplets, **options})
    roles = frame_roles(X, ReadOptions(triplets=triplets)) if isinstance(X, pd.DataFrame) else None
    # Of a log only the names are needed, so its repeats are no obstacle.
    options = {"duplicates": "last", "time": False} | options if roles else options
    matrix, rng = opening.open(X, triplets=triplets, **options), np.random.default_rng(random_state)
    is_cold_row, is_cold_column = (
        stream.permutation(size) < round(share * size)
        for stream, size, share in zip(rng.spawn(2), matrix.shape, (cold_rows, cold_columns), strict=True)
    )
    if roles:
        is_held = rng.random(len(X)) < fraction
        is_held |= X.iloc[:, roles[0]].isin(matrix.row_names[is_cold_row]).to_numpy()
        is_held |= X.iloc[:, roles[1]].isin(matrix.column_names[is_cold_column]).to_numpy()
        train, test = X[~is_held], X[is_held]
        train.attrs = test.attrs = {**X.attrs, SPLIT_AT_RANDOM: True}
        return train, test
    if matrix.absent == "zero" and matrix.shape[0] * matrix.shape[1] > _MANY_CELLS:
        warnings.warn(
            "Zeros are observed cells, so over a billion will be listed. To split only the entries, as for a "
            "Recommender, pass dcc.open(X, absent='missing').",
            stacklevel=2,
        )
    parts = [(Growing(np.int64), Growing(np.int32), Growing(matrix.source.dtype)) for _ in range(2)]
    for entries in map(observed_entries, matrix.with_zeros_bounded().blocks()):
        rows = entries.entry_rows()
        is_held = (
            (rng.random(len(rows)) < fraction) | is_cold_row[entries.start + rows] | is_cold_column[entries.indices]
        )
        for (lengths, indices, values), kept in zip(parts, (~is_held, is_held), strict=True):
            lengths.extend(np.bincount(rows[kept], minlength=entries.shape[0]))
            indices.extend(entries.indices[kept])
            values.extend(entries.values[kept])
    train, test = (
        SparseSource(np.append(0, lengths.finish().cumsum()), indices.finish(), values.finish(), matrix.shape, np.nan)
        for lengths, indices, values in parts
    )
    split = replace(_detached(matrix), absent_stated=False, lines=None)
    return replace(split, source=train), replace(split, source=test)


def _detached(matrix: Matrix) -> Matrix:
    return replace(matrix, location=None, opened=(), notes=(), origin=None, counted_missing=None)


@dataclass(frozen=True)
class _Latest:
    """The lines to hold out."""

    fraction: float
    at: Any
    per_row: bool

    def among(self, times: np.ndarray, rows: Any, log: Times | Lines) -> np.ndarray:
        heading = log.heading
        if np.isnan(times).any():
            raise InputError(
                f"{counted(np.isnan(times).sum(), 'line')} of the log had no {heading!r}. Leave those out."
            )
        if self.at is not None:
            is_late = times >= moment_of(self.at, log, "at")
            if is_late.all() or not is_late.any():
                raise InputError(f"at={self.at!r} is not within the times in {heading!r}.")
            return is_late
        ranks = pd.Series(times).groupby(rows if self.per_row else np.zeros(len(times)), dropna=False)
        # Every row keeps its first line.
        earlier = ranks.rank(method="min") - 1
        is_late = (earlier >= np.maximum(np.floor((1 - self.fraction) * ranks.transform("size")), 1)).to_numpy()
        if self.fraction and not is_late.any():
            raise InputError(f"No line is later than the rest in {heading!r}. Use a finer time, or a larger fraction.")
        return is_late


def _frames_by_time(log: pd.DataFrame, latest: _Latest, options: dict[str, Any]) -> tuple[Any, Any]:
    if others := options.keys() - {"triplets", "time"}:
        raise InputError(f"{min(others)}= does not apply to a split of a DataFrame by time.")
    reading, heading = ReadOptions(**options), options["time"]
    roles = frame_roles(log, reading) if latest.per_row or heading is None else None
    if heading is None:
        if (place := frame_time(log, roles or (), reading)) is None:
            raise InputError(_NO_TIMES)
        heading = log.columns[place]
    if heading not in log:
        raise InputError(f"There is no column {heading!r}. The log has {listed(log.columns, 20)}.")
    times = Times(heading)
    times.add(log[heading])
    is_late = latest.among(times.finish(), roles and log.iloc[:, roles[0]].to_numpy(), times)
    return log[~is_late], log[is_late]


def _matrices_by_time(X: Any, latest: _Latest, options: dict[str, Any]) -> tuple[Any, Any]:
    has_them = getattr(getattr(X, "lines", None), "heading", None) == options["time"]
    is_store = isinstance(X, str | os.PathLike) and Location.of(X, options.get("storage_options")).is_zarr()
    matrix = opening.open(X, **(options | {"time": None} if has_them or is_store else options))
    if (lines := matrix.lines) is None:
        raise InputError(_NO_TIMES)
    if any(isinstance(step, ValueStep) for step in matrix.steps):
        raise InputError("Split the log by time first, and then give its parts the steps that change values.")
    is_late = latest.among(lines.times[:], lines.rows[:], lines)
    like: dict[str, Any] = {"fill": matrix.source.fill, "codes": getattr(matrix.source, "codes", ())}
    train, test = (
        replace(_detached(matrix), source=replace(own.source(matrix.shape), **like), lines=own)
        for own in (lines.only(~is_late), lines.only(is_late))
    )
    return train, test
