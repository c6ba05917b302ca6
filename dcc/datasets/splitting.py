"""`dcc.holdout`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.io.options import ReadOptions
from dcc.io.tables.long_tables import frame_roles
from dcc.matrix.blocks import observed_entries
from dcc.matrix.names import listed
from dcc.matrix.sources import SparseSource
from dcc.prepare import opening
from dcc.storage.spill import Growing

_MANY_CELLS = 10**9


def holdout(
    X: Any,
    fraction: float = 0.25,
    *,
    cold_rows: float = 0.0,
    cold_columns: float = 0.0,
    triplets: Any = None,
    time: str | None = None,
    random_state: int = 0,
) -> tuple[Any, Any]:
    """Split observed cells into training and held-out data.

    Cell number `i` is held out if `default_rng(random_state).random(n)[i] < fraction`. For a cold start,
    all cells of a share `cold_rows` of the rows and `cold_columns` of the columns are held out too.

    `time` names a column of a DataFrame's numbers or dates. The latest `fraction` of its lines is then held out
    instead, and lines of the same moment stay together.

    A DataFrame of triplets is taken in its own order, and gives two DataFrames. Anything else is taken row
    by row, and gives two matrices with all its names. `triplets` is as for `dcc.open`.
    """
    for name, share in {"fraction": fraction, "cold_rows": cold_rows, "cold_columns": cold_columns}.items():
        check_number(name, share, "[0, 1)", required=True)
    check_integer("random_state", random_state, 0, required=True)
    if time is not None:
        if cold_rows or cold_columns:
            raise InputError("A split by time makes its own newcomers. Leave out cold_rows and cold_columns.")
        is_late = _is_late(X, time, fraction)
        return X[~is_late], X[is_late]
    roles = frame_roles(X, ReadOptions(triplets=triplets)) if isinstance(X, pd.DataFrame) else None
    # Of a log only the names are needed, so its repeats are no obstacle.
    matrix, rng = (
        opening.open(X, triplets=triplets, duplicates="last" if roles else None),
        np.random.default_rng(random_state),
    )
    is_cold_row, is_cold_column = (
        stream.permutation(size) < round(share * size)
        for stream, size, share in zip(rng.spawn(2), matrix.shape, (cold_rows, cold_columns), strict=True)
    )
    if roles:
        is_held = rng.random(len(X)) < fraction
        is_held |= X.iloc[:, roles[0]].isin(matrix.row_names[is_cold_row]).to_numpy()
        is_held |= X.iloc[:, roles[1]].isin(matrix.column_names[is_cold_column]).to_numpy()
        return X[~is_held], X[is_held]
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
    split = replace(matrix, location=None, opened=(), absent_stated=False, notes=(), origin=None, counted_missing=None)
    return replace(split, source=train), replace(split, source=test)


def _is_late(log: Any, time: str, fraction: float) -> np.ndarray:
    if not isinstance(log, pd.DataFrame):
        raise InputError("A split by time needs the log as a DataFrame. Read it with pandas.")
    if time not in log:
        raise InputError(f"There is no column {time!r}. The log has {listed(log.columns, 20)}.")
    if log[time].dtype.kind not in "iufM" or log[time].isna().any():
        raise InputError(f"{time!r} must hold a number or a date on every line. Convert it with pandas.to_datetime.")
    is_late = (log[time].rank(method="min") > (1 - fraction) * len(log)).to_numpy()
    if fraction and not is_late.any():
        raise InputError(f"No line is later than the rest in {time!r}. Use a finer time, or a larger fraction.")
    return is_late
