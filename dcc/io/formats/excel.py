"""Excel workbooks. A sheet is written out as text, so that titles, headers and names are found as in a CSV."""

import csv
import datetime
import io
import re
import tempfile
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc._utils.signals import sigterm_as_interrupt
from dcc.io.options import SHEET_OPTIONS, ReadOptions
from dcc.io.tables.cells import find_decimal, is_number
from dcc.io.text.reading import read_text
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.storage.location import Location

_SAMPLE_ROWS = 200
_MOST_CELLS = 10**8


def read_excel(location: Location, options: ReadOptions) -> Matrix:
    options.allow("an Excel workbook", "sheet", *SHEET_OPTIONS)
    engine = "xlrd" if location.suffix == "xls" else "openpyxl"
    require(engine, "excel")
    content = location.read_bytes()
    with (
        unreadable_as("an Excel workbook; if it is text, end its name in .txt"),
        pd.ExcelFile(io.BytesIO(content), engine) as workbook,
    ):
        name = _chosen(workbook, options.sheet)
        cells = _xls_cells(workbook, name) if engine == "xlrd" else _xlsx_cells(workbook, name, content)
        is_guessed = options.sheet is None and len(workbook.sheet_names) > 1
    with sigterm_as_interrupt(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.tsv")
        _write_text(cells, path, options.decimal)
        matrix = read_text(Location.of(path), replace(options, separator="\t", sheet=None))
    notes = (f"Read the sheet {name!r}, the only one with numbers.",) if is_guessed else ()
    return replace(matrix, notes=notes + matrix.notes)


def _cells(workbook: pd.ExcelFile, name: str, n_rows: int | None = None) -> np.ndarray:
    """An empty cell is "", and any error NaN."""
    table = pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False, nrows=n_rows)
    return table.to_numpy(object, copy=True)


def _chosen(workbook: pd.ExcelFile, name: str | None) -> str:
    names = workbook.sheet_names
    if name is not None:
        if name not in names:
            raise InputError(f"there is no sheet {name!r}. It has {listed(names, 20)}.")
        return name
    tables = [name for name in names if len(names) == 1 or _has_numbers(_cells(workbook, name, _SAMPLE_ROWS))]
    if len(tables) != 1:
        raise InputError(f"choose one of the sheets {listed(tables or names, 20)} with sheet= (--sheet).")
    return tables[0]


def _has_numbers(cells: np.ndarray) -> bool:
    return sum(any(is_number(str(cell)) for cell in row) for row in cells) > 1


def _xls_cells(workbook: pd.ExcelFile, name: str) -> np.ndarray:
    """With errors spelled out: #N/A is a missing cell, and #DIV/0! is not."""
    cells, sheet = _cells(workbook, name), workbook.book.sheet_by_name(name)
    for row, column in np.argwhere(pd.isna(cells)):
        cells[row, column] = require("xlrd", "excel").error_text_from_code[sheet.cell_value(row, column)]
    return cells


def _xlsx_cells(workbook: pd.ExcelFile, name: str, content: bytes) -> np.ndarray:
    """With what pandas does not show: which error a cell has, leading zeros, and formulas that were never run."""
    typed = require("openpyxl", "excel").load_workbook(io.BytesIO(content), read_only=True)[name]
    # Some programs write a wrong size for the sheet.
    typed.reset_dimensions()
    formulas, texts, width = set(), {}, 0
    for number, row in enumerate(typed.iter_rows()):
        for column, cell in enumerate(row):
            if cell.value is not None:
                width = max(width, column + 1)
            if cell.data_type == "f":
                formulas.add((number, column))
            elif text := _hidden_text(cell):
                texts[number, column] = text
        if row and (number + 1) * width > _MOST_CELLS:
            raise InputError(f"the sheet spans more than the limit of {_MOST_CELLS:,} cells. Save it as CSV.")
    cells = _cells(workbook, name)
    for number, row in enumerate(workbook.book[name].iter_rows()) if formulas else ():
        for column, cell in enumerate(row):
            if text := _hidden_text(cell):
                texts[number, column] = text
            elif (number, column) in formulas and cell.value is None and cell.data_type == "n":
                raise InputError(f"row {number + 1} has a formula with no result. Open and save the workbook.")
    for place, text in texts.items():
        cells[place] = text
    return cells


def _hidden_text(cell: Any) -> str | None:
    """A format such as 0000 is how a sheet keeps an identifier's leading zeros."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value if cell.data_type == "e" else None


def _write_text(cells: np.ndarray, path: Path, decimal: str | None) -> None:
    """Line numbers are the sheet's row numbers. Empty columns are left out."""
    is_filled = cells != ""
    cells, counts = cells[:, is_filled.any(axis=0)], is_filled.sum(axis=1)
    # Footnotes are lone cells below an empty row.
    end = max(np.flatnonzero(counts > 1) + 1, default=len(cells))
    end += len(list(takewhile(bool, counts[end:])))
    typed = [cell for cell in cells[: min(end, _SAMPLE_ROWS)].flat if isinstance(cell, str) and cell]
    decimal = decimal or find_decimal(typed) or "."
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t")
        for row, count in zip(cells[:end], counts, strict=False):
            writer.writerow([_as_text(cell, decimal) for cell in row] if count else [])


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0").replace(".", decimal)
        # Three digits after a comma could be thousands.
        return f"{text}0" if text[-4:-3] == "," else text
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return " ".join(str(cell).splitlines())
