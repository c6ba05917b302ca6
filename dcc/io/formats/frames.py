"""Typed tables: DataFrames, and Parquet files a batch at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.progress import bar
from dcc.io.options import TABLE_OPTIONS, ReadOptions
from dcc.io.tables import long_tables
from dcc.io.tables.categories import table_matrix
from dcc.io.tables.cells import is_mostly_text, is_text
from dcc.io.tables.column_kinds import ColumnKinds, find_kinds, is_name_heading
from dcc.io.tables.summaries import without_tool_summaries
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names
from dcc.matrix.sources import BLOCK_CELLS, SparseSource
from dcc.matrix.triplets import transposed
from dcc.storage.location import Location
from dcc.storage.spill import POOL, Growing

_SAMPLE_ROWS = 10_000


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Matrix:
    options.allow("a DataFrame", *TABLE_OPTIONS)
    check_shape(frame.shape)
    if all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return replace(_read_sparse(frame), rows=Names.of(frame.index), columns=Names.of(frame.columns))
    matrix = _read_batches(iter([frame]), options, is_in_memory=True)
    if matrix.lines and options.time is None and frame.attrs.get(long_tables.SPLIT_AT_RANDOM):
        return replace(matrix, lines=replace(matrix.lines, is_split_at_random=True))
    return matrix


def read_parquet(location: Location, options: ReadOptions) -> Matrix:
    options.allow("Parquet", *TABLE_OPTIONS)
    if not location.can_be_listed:
        # Not every web server lets one seek.
        with location.as_local() as path:
            return read_parquet(Location.of(path), options)
    return _read_batches(map(long_tables.flattened, _parquet_batches(location)), options, is_in_memory=False)


def _parquet_batches(location: Location) -> Iterator[pd.DataFrame]:
    import pyarrow.dataset

    # As categories, which describe rows and are not data.
    partitions = pyarrow.dataset.HivePartitioning.discover(infer_dictionary=True)
    with unreadable_as("Parquet"):
        reading = {"filesystem": location.fs, "partitioning": partitions}
        table = pyarrow.dataset.dataset(location.path, **reading)
        if len(table.files) > 1:
            files, base = sorted(table.files, key=_in_natural_order), location.fs._strip_protocol(location.path)
            table = pyarrow.dataset.dataset(files, partition_base_dir=base, **reading)
        if len({tuple(part.physical_schema.names) for part in table.get_fragments()}) > 1:
            raise InputError("its parts have different columns. Write them again with one schema.")
        check_shape((n_rows := table.count_rows(), len(table.schema)))
        # A RangeIndex is kept as three numbers, which a batch does not share.
        levels = (table.schema.pandas_metadata or {}).get("index_columns", [])
        steps = next(
            (level for level in levels if isinstance(level, dict) and len(table.files) == 1), {"start": 0, "step": 1}
        )
        batches = table.to_batches(
            batch_size=max(BLOCK_CELLS // len(table.schema), 256),
            batch_readahead=0,
            fragment_readahead=0,
            fragment_scan_options=pyarrow.dataset.ParquetFragmentScanOptions(
                use_buffered_stream=True, pre_buffer=False
            ),
            use_threads=False,
            memory_pool=POOL,
        )
        with bar("reading", n_rows, " rows") as progress:
            first = steps["start"]
            for batch in filter(len, batches):
                frame = batch.replace_schema_metadata(table.schema.metadata).to_pandas(memory_pool=POOL)
                if all(isinstance(level, dict) for level in levels):
                    frame.index = pd.RangeIndex(first, first := first + len(frame) * steps["step"], steps["step"])
                yield frame
                progress.update(len(frame))


def _in_natural_order(path: str) -> list[str | int]:
    """part.2 comes before part.10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]


def _read_batches(frames: Iterator[pd.DataFrame], options: ReadOptions, is_in_memory: bool) -> Matrix:
    first = next(frames)
    frames = chain([first], frames)
    if roles := long_tables.frame_roles(first, options):
        time = long_tables.frame_time(first, roles, options)
        entries = (
            (
                *(long_tables.as_arrow(frame.iloc[:, place]) for place in roles[:2]),
                _numbers(frame.iloc[:, [roles[2]]]) if roles[2:] else np.ones(len(frame)),
                None if time is None else frame.iloc[:, time],
            )
            for frame in frames
        )
        return long_tables.read_entries(entries, first.columns, roles, time, options)
    kinds = _find_kinds(first, options)
    described, growing = [], None
    for frame in frames:
        array = _numbers(frame if len(kinds.values) == frame.shape[1] else frame.iloc[:, kinds.values])
        names = frame.index if kinds.name is None else pd.Index(frame.iloc[:, kinds.name])
        described.append(frame.iloc[:, list(kinds.annotations)].set_axis(names).copy())
        if not is_in_memory:
            growing = growing or Growing(array.dtype)
            growing.extend(array)
    if growing:
        array = growing.finish().reshape(sum(map(len, described)), len(kinds.values))
    others = pd.concat(described)
    rows, columns = Names.of(others.index, others), Names.of(first.columns[kinds.values])
    return without_tool_summaries(table_matrix(array, rows, columns, kinds, options))


def _find_kinds(frame: pd.DataFrame, options: ReadOptions) -> ColumnKinds:
    def sample(place: int) -> list[str]:
        return list(filter(None, long_tables.sample_of(frame, _SAMPLE_ROWS, place)))

    not_data = {0} if options.row_names else set()
    for place, (heading, dtype) in enumerate(frame.dtypes.items()):
        is_label = dtype.kind in "mM" or isinstance(dtype, pd.CategoricalDtype) or is_name_heading(heading)
        is_yes_or_no = dtype.kind == "b" and options.categorical is True
        if is_yes_or_no or (dtype.kind not in "biufc" and (is_label or is_mostly_text(sample(place)))):
            not_data.add(place)
    index = None if frame.index.equals(pd.RangeIndex(len(frame))) else str(frame.index.name or "")
    return find_kinds(list(map(str, frame.columns)), sample, not_data, index, options)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    dtypes = frame.dtypes
    if all(dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(np.float32 if (dtypes == np.float32).all() else np.float64, na_value=np.nan)
    return np.stack([_column_of_numbers(column) for _, column in frame.items()], axis=1)


def _column_of_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise InputError(f"The values in column {column.name!r} are {column.dtype}, not real numbers.")
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    for row, cell in column[np.isnan(numbers) & column.notna()].items():
        if is_text(str(cell)) or any(map(str.isdigit, str(cell))):
            raise InputError(f"Row {row!r}, column {column.name!r}: {cell!r} is not a number. Correct it, or use NaN.")
    return numbers


def _read_sparse(frame: pd.DataFrame) -> Matrix:
    fills = np.unique([float(dtype.fill_value) for dtype in frame.dtypes])
    if len(fills) > 1 or not (fills[0] == 0 or np.isnan(fills[0])):
        raise InputError("The columns of a sparse DataFrame must all leave out zeros, or all leave out NaN.")
    columns = [column.array for _, column in frame.items()]
    by_columns = SparseSource(
        np.cumsum([0, *(column.npoints for column in columns)]),
        np.concatenate([column.sp_index.indices for column in columns]),
        np.concatenate([column.sp_values for column in columns]),
        frame.shape[::-1],
        float(fills[0]),
    )
    return replace(Matrix.unnamed(transposed(by_columns)), absent_stated=True)
