"""Parsing the rows of a text table, a batch at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dcc.errors import InputError
from dcc.matrix.readers.text_layout import Layout
from dcc.matrix.readers.text_lines import MISSING_SPELLINGS, WHITESPACE, Line, is_missing, split

_BATCH_CHARACTERS = 2**24
_NULLS = sorted({form for word in MISSING_SPELLINGS for form in (word, word.upper(), word.title())} | {"NaN"})


@dataclass(frozen=True)
class Rows:
    """A batch: its value columns as one array, and its other columns by position."""

    values: np.ndarray
    texts: dict[int, pa.ChunkedArray]


def parse_rows(lines: Iterable[Line], layout: Layout) -> Iterator[Rows]:
    batch, size = [], 0
    for line in lines:
        if line.number < layout.first_line:
            continue
        batch.append(line)
        size += len(line.text) + 100
        if size >= _BATCH_CHARACTERS:
            yield _parse(batch, layout)
            batch, size = [], 0
    if batch:
        yield _parse(batch, layout)


def _parse(batch: list[Line], layout: Layout) -> Rows:
    try:
        rows = _parse_regular("\n".join(line.text for line in batch), layout.separator, layout.decimal, layout)
        if len(rows.values) == len(batch):
            return rows
    except pa.ArrowInvalid:
        pass
    # Arrow is fast but strict, and cannot say which line of the file it stumbled on.
    tidy = io.StringIO()
    csv.writer(tidy, quoting=csv.QUOTE_ALL).writerows(_tidy_cells(line, layout) for line in batch)
    return _parse_regular(tidy.getvalue(), ",", ".", layout)


def _parse_regular(text: str, separator: str, decimal: str, layout: Layout) -> Rows:
    if len(separator) > 1:
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    if separator == WHITESPACE and ("  " in text or "\t" in text or "\n " in text or " \n" in text):
        raise pa.ArrowInvalid("runs of spaces would be read as empty cells")
    width, numeric = len(layout.headings), set(layout.value_columns)
    types = {str(position): pa.float64() if position in numeric else pa.string() for position in range(width)}
    content = text.encode()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS, decimal_point=decimal),
    )
    values = np.array([table.column(position).to_numpy() for position in layout.value_columns]).T
    return Rows(values, {position: table.column(position) for position in range(width) if position not in numeric})


def _tidy_cells(line: Line, layout: Layout) -> list[str]:
    cells, width = split(line.text, layout.separator), len(layout.headings)
    if len(cells) < width or any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"line {line.number} has {len(cells)} fields where the table has {width}. "
            "Complete or remove that line; if it is the last, the file may be truncated."
        )
    for position in layout.value_columns:
        try:
            cells[position] = repr(_number(cells[position], layout.decimal))
        except ValueError:
            raise InputError(
                f"line {line.number}, column {layout.headings[position]!r}: {cells[position]!r} is not a "
                "number. Correct it, or leave the cell empty if it is missing."
            ) from None
    return cells[:width]


def _number(cell: str, decimal: str) -> float:
    if is_missing(cell):
        return np.nan
    if "_" in cell or (decimal != "." and "." in cell):
        raise ValueError(cell)
    return float(cell.replace("\u2212", "-").replace(decimal, "."))
