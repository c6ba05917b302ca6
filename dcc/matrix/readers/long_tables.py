"""(row, column, value) tables: telling them from matrices, and turning them into one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.errors import InputError
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.readers.text_lines import is_missing, is_number
from dcc.matrix.sources import BLOCK_ENTRIES, RepeatedCellError
from dcc.matrix.triplets import Batch, sorted_into_rows
from dcc.storage.spill import Growing

Roles = tuple[int, int, int]
_SUFFIX = r"s?([ _.]?(id|name|index))?(:\w+)?"
_HEADINGS = [
    re.compile(f"({words}){_SUFFIX}", re.IGNORECASE)
    for words in (
        "row|user|customer|member|gene|document|doc",
        "column|col|item|movie|film|product|book|joke|song|sample|cell|term|word",
        "value|rating|count|score|weight|star",
    )
]


def find_roles(headings: Sequence[Any], columns: list[list[str]], triplets: Any) -> Roles | None:
    """Which columns hold the row, the column and the value. None for a matrix. `columns` are samples, as text."""
    if triplets is False:
        return None
    if triplets is not None and triplets is not True:
        if (
            np.shape(triplets) != (3,)
            or len(set(triplets)) < 3
            or any(name not in headings for name in triplets)
        ):
            raise InputError(
                f"triplets must name three of the columns ({listed(list(headings))}), not {triplets!r}."
            )
        return _roles([list(headings).index(name) for name in triplets])
    named = [position for position in roles_by_heading(headings) if position is not None]
    if len(named) == 3 and (triplets or len(columns) <= 6):
        return _roles(named)
    if triplets:
        if len(columns) < 3:
            raise InputError("A (row, column, value) table needs three columns.")
        return 0, 1, 2
    return (0, 1, 2) if _looks_like_triplets(columns) else None


def roles_by_heading(headings: Sequence[Any]) -> list[int | None]:
    """The one column, if any, whose heading suggests the row, the column, and the value."""
    matches = [
        [n for n, heading in enumerate(headings) if pattern.fullmatch(str(heading))] for pattern in _HEADINGS
    ]
    return [found[0] if len(found) == 1 else None for found in matches]


def _roles(positions: list[int]) -> Roles:
    return positions[0], positions[1], positions[2]


def _looks_like_triplets(columns: list[list[str]]) -> bool:
    is_timed = len(columns) == 4 and all(
        re.fullmatch(r"\d{9,13}|\d{4}-\d\d-\d\d.*", cell) for cell in columns[3]
    )
    if not (len(columns) == 3 or is_timed) or not all(
        is_number(cell) or is_missing(cell) for cell in columns[2]
    ):
        return False
    is_text = [not any(map(is_number, column)) for column in columns[:2]]
    if not all(text or all(map(str.isdigit, column)) for text, column in zip(is_text, columns, strict=False)):
        return False
    if is_timed or is_text[1]:
        return True
    if is_text[0]:
        return len(set(columns[0])) < len(columns[0])
    raise InputError(
        "Three numeric columns could be a matrix or (row, column, value) triplets. "
        "Pass triplets=True (--triplets) or triplets=False (--no-triplets)."
    )


def frame_roles(frame: pd.DataFrame, triplets: Any) -> Roles | None:
    if triplets is None and (frame.shape[1] > 6 or frame.index.dtype.kind not in "iu"):
        return None
    check_shape(frame.shape)
    samples = [column.head(10_000).dropna().astype(str).tolist() for _, column in frame.items()]
    return find_roles(frame.columns, samples, triplets)


def read_long_frame(frame: pd.DataFrame, roles: Roles) -> Matrix:
    rows, columns, values = (frame.iloc[:, position] for position in roles)
    try:
        numbers = values.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values in column {values.name!r} are not numeric: {error}.") from None
    return read_entries([(rows, columns, numbers)])


class _Numbering:
    """Numbers names as they arrive, and sorts them at the end so that the order of lines does not matter."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self.codes = Growing(np.int32)

    def add(self, names: pd.Series) -> None:
        codes, distinct = pd.factorize(names)
        labels = distinct.tolist()
        if (codes < 0).any() or "" in labels:
            raise InputError("A triplet lacks its row or column name. Complete or remove it.")
        numbers = [self._numbers.setdefault(label, len(self._numbers)) for label in labels]
        self.codes.extend(np.array(numbers, np.int32)[codes])

    def finish(self) -> tuple[pd.Index, np.ndarray]:
        """The sorted names, and each number's position among them."""
        names = Names.of(list(self._numbers)).index
        is_numbered = names.dtype.kind == "O" and all(map(str.isdigit, names))
        order = np.lexsort((names.argsort().argsort(), names.str.len())) if is_numbered else names.argsort()
        return names[order], np.argsort(order).astype(np.int32)


def read_entries(batches: Iterable[tuple[pd.Series, pd.Series, np.ndarray]]) -> Matrix:
    rows, columns, growing = _Numbering(), _Numbering(), Growing(np.float64)
    for row_names, column_names, values in batches:
        rows.add(row_names)
        columns.add(column_names)
        growing.extend(values)
    (row_index, row_places), (column_index, column_places) = rows.finish(), columns.finish()
    row_codes, column_codes, values = rows.codes.finish(), columns.codes.finish(), growing.finish()

    def numbered() -> Iterator[Batch]:
        for start in range(0, len(values), BLOCK_ENTRIES):
            part = slice(start, start + BLOCK_ENTRIES)
            yield row_places[row_codes[part]], column_places[column_codes[part]], values[part]

    try:
        source = sorted_into_rows(numbered, (len(row_index), len(column_index)), values.dtype)
    except RepeatedCellError as error:
        raise RepeatedCellError(
            row_index.tolist()[error.args[0]], column_index.tolist()[error.args[1]]
        ) from None
    return Matrix(
        replace(source, fill=np.nan), Names.of(row_index), Names.of(column_index), absent_stated=True
    )
