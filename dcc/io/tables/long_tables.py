"""(row, column, value) tables: telling them from matrices, and turning them into one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcc._utils.errors import InputError
from dcc.io.text.cells import is_missing, is_mostly_text, is_number
from dcc.io.text.numbering import Numbering
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import listed
from dcc.matrix.sources import RepeatedCellError
from dcc.matrix.triplets import Batch, in_batches, sorted_into_rows
from dcc.storage.spill import Growing

Roles = tuple[int, int, int]
# A wider table is taken for a matrix, whatever its headings.
MOST_FIELDS = 20
_SUFFIX = r"s?([ _.]?(id|name|index))?(:\w+)?"
_HEADINGS = [
    re.compile(f"({words}){_SUFFIX}", re.IGNORECASE)
    for words in (
        "row|uid|user|customer|member|gene|document|doc",
        "column|col|iid|item|movie|film|product|book|joke|song|sample|cell|term|word",
        "value|(book.)?rating|count|score|weight|star",
    )
]


def find_roles(headings: Sequence[Any], columns: list[list[str]], triplets: Any, is_bare: bool) -> Roles | None:
    """Which columns hold the row, the column and the value. None for a matrix.

    `columns` are samples, as text. Unless the table `is_bare` of row names, only its headings can tell.
    """
    if triplets is False:
        return None
    if triplets is not None and triplets is not True:
        if np.shape(triplets) != (3,) or len(set(triplets)) < 3 or any(name not in headings for name in triplets):
            raise InputError(f"triplets must name three of the columns ({listed(list(headings))}), not {triplets!r}.")
        return _roles([list(headings).index(name) for name in triplets])
    if headings[0] in ("", "Unnamed: 0") and all(map(str.isdigit, columns[0])) and (triplets or len(columns) in (4, 5)):
        # R and pandas number the lines that they write.
        found = find_roles(headings[1:], columns[1:], triplets, is_bare=True)
        return found and _roles([position + 1 for position in found])
    named = roles_by_heading(headings)
    if None not in named and (triplets or len(columns) <= MOST_FIELDS):
        return _roles(named)
    if triplets:
        if len(columns) < 3:
            raise InputError("A (row, column, value) table needs three columns.")
        return 0, 1, 2
    if named[2] is not None and len(columns) <= MOST_FIELDS and _has_repeated_ids(columns, named):
        if len(columns) == 3 and named[2] == 2 and named[0] != 1 and named[1] != 0:
            return 0, 1, 2
        raise InputError(
            f"The column {headings[named[2]]!r} suggests (row, column, value) triplets. Name the three columns "
            "with triplets=[row, column, value] (--triplet-columns), or pass triplets=False (--no-triplets)."
        )
    return (0, 1, 2) if is_bare and _looks_like_triplets(columns) else None


def _has_repeated_ids(columns: list[list[str]], named: list[int | None]) -> bool:
    """Whether two columns besides the value's could be names, and one of those repeats a name."""
    ids = [column for position, column in enumerate(columns) if position != named[2] and _could_be_names(column)]
    return len(ids) >= 2 and any(len(set(column)) < len(column) for column in ids[:2])


def _could_be_names(column: list[str]) -> bool:
    return all(cell.isdigit() or not is_number(cell) for cell in column) or is_mostly_text(column)


def roles_by_heading(headings: Sequence[Any]) -> list[int | None]:
    """The one column, if any, whose heading suggests the row, the column, and the value."""
    matches = [[n for n, heading in enumerate(headings) if pattern.fullmatch(str(heading))] for pattern in _HEADINGS]
    return [found[0] if len(found) == 1 else None for found in matches]


def _roles(positions: list[Any]) -> Roles:
    return positions[0], positions[1], positions[2]


def _looks_like_triplets(columns: list[list[str]]) -> bool:
    is_timed = len(columns) == 4 and all(re.fullmatch(r"\d{9,13}|\d{4}-\d\d-\d\d.*", cell) for cell in columns[3])
    if not (len(columns) == 3 or is_timed) or not all(is_number(cell) or is_missing(cell) for cell in columns[2]):
        return False
    if not all(map(_could_be_names, columns[:2])):
        return False
    if not is_timed and is_mostly_text(columns[0]) and len(set(columns[0])) == len(columns[0]):
        return False
    if is_timed or is_mostly_text(columns[1]):
        return True
    raise InputError(
        "These three columns could be a matrix or (row, column, value) triplets. "
        "Pass triplets=True (--triplets) or triplets=False (--no-triplets)."
    )


def flattened(frame: Any) -> Any:
    """One column of values under two levels of names is triplets too."""
    if isinstance(frame, pa.Table):
        frame = frame.to_pandas()
    if isinstance(frame, pd.Series | pd.DataFrame) and frame.index.nlevels == 2 and frame.size == len(frame):
        return pd.DataFrame(frame).reset_index(allow_duplicates=True).set_axis(["row", "column", "value"], axis=1)
    return frame


def frame_roles(frame: pd.DataFrame, triplets: Any) -> Roles | None:
    if triplets is None and frame.shape[1] > MOST_FIELDS:
        return None
    check_shape(frame.shape)
    samples = [column.head(10_000).dropna().astype(str).tolist() for _, column in frame.items()]
    return find_roles(frame.columns, samples, triplets, is_bare=frame.index.dtype.kind in "iu")


def as_arrow(names: pd.Series) -> pa.Array:
    if (is_blank := names.isna() | names.isin([""])).any():
        raise InputError(f"Row {is_blank.idxmax()} of the table lacks its {names.name!r}. Complete or remove it.")
    plain = np.asarray(names)
    if plain.dtype.kind == "O" and pd.api.types.infer_dtype(plain) not in ("string", "integer"):
        plain = names.map(str).to_numpy(object)
        if len(set(plain)) != names.nunique():
            raise InputError(f"A name in {names.name!r} is given both as a number and as text. Use one type.")
    return pa.array(plain)


def read_entries(batches: Iterable[tuple[Any, ...]], headings: Sequence[Any], roles: Roles) -> Matrix:
    """From batches of row names, column names and values."""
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
        source = sorted_into_rows(numbered, shape, np.dtype(np.float64))
    except RepeatedCellError as error:
        row, column = error.args
        raise RepeatedCellError(*row_names.index[[row]].tolist(), *column_names.index[[column]].tolist()) from None
    unused = [heading for place, heading in enumerate(headings) if place not in roles and heading != ""]
    notes = (f"Columns not used: {listed(unused)}.",) if unused else ()
    return Matrix(replace(source, fill=np.nan), row_names, column_names, absent_stated=True, notes=notes)
