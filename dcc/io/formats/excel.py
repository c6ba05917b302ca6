"""Excel workbooks. A sheet is written out as text, so that titles, headers and names are found as in a CSV."""

import csv
import datetime
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc._utils.signals import sigterm_as_interrupt
from dcc.io.options import SHEET_OPTIONS, ReadOptions
from dcc.io.text.cells import find_decimal, is_number
from dcc.io.text.reading import read_text
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.storage.location import Location

Sheet = Callable[[], Iterator[list[Any]]]
_SAMPLE_ROWS = 200
_MOST_CELLS = 10**8


def read_excel(location: Location, options: ReadOptions) -> Matrix:
    options.allow("an Excel workbook", "sheet", *SHEET_OPTIONS)
    with sigterm_as_interrupt(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.tsv")
        with (
            location.fs.open(location.url, "rb") as file,
            unreadable_as("an Excel workbook; if it is text, end its name in .txt"),
        ):
            sheets = (_xls_sheets if location.suffix == "xls" else _xlsx_sheets)(file)
            name = _chosen(sheets, options.sheet)
            _write_text(sheets[name], path, options.decimal)
        matrix = read_text(Location.of(path), replace(options, separator="\t", sheet=None))
    is_chosen = len(sheets) > 1 and options.sheet is None
    return replace(matrix, notes=(f"Read the sheet {name!r}, the only one with numbers.",) * is_chosen + matrix.notes)


def _chosen(sheets: dict[str, Sheet], name: str | None) -> str:
    if name is not None:
        if name not in sheets:
            raise InputError(f"there is no sheet {name!r}. It has {listed(list(sheets), 20)}.")
        return name
    tables = [
        name
        for name, rows in sheets.items()
        if len(sheets) == 1
        or sum(any(is_number(str(cell)) for cell in row) for row in islice(rows(), _SAMPLE_ROWS)) > 1
    ]
    if len(tables) != 1:
        raise InputError(f"choose one of the sheets {listed(tables or list(sheets), 20)} with sheet= (--sheet).")
    return tables[0]


def _write_text(sheet: Sheet, path: Path, decimal: str | None) -> None:
    """Line numbers are the sheet's row numbers. Empty columns are left out, and short rows filled up."""
    rows, used, n_cells = [], set[int](), 0
    for row in sheet():
        rows.append({place: cell for place, cell in enumerate(row) if cell not in (None, "")})
        used |= rows[-1].keys()
        if (n_cells := n_cells + len(row)) > _MOST_CELLS or len(rows) * len(used) > _MOST_CELLS:
            raise InputError(f"the sheet spans more than the limit of {_MOST_CELLS:,} cells. Save it as CSV.")
    # Footnotes: lone cells below an empty row.
    end = max((number + 1 for number, row in enumerate(rows) if len(row) > 1), default=len(rows))
    rows = rows[:end] + list(takewhile(bool, rows[end:]))
    typed = [cell for row in rows[:_SAMPLE_ROWS] for cell in row.values() if isinstance(cell, str)]
    decimal, columns = decimal or find_decimal(typed) or ".", sorted(used)
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = ([_as_text(row.get(place, ""), decimal) for place in columns] if row else [] for row in rows)
        csv.writer(file, delimiter="\t").writerows(lines)


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0").replace(".", decimal)
        # Three digits after a comma could be thousands.
        return text + "0" * (text[-4:-3] == ",")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return " ".join(str(cell).splitlines())


def _xlsx_sheets(file: IO[bytes]) -> dict[str, Sheet]:
    load = partial(require("openpyxl", "excel").load_workbook, file, read_only=True)
    typed, computed = load(), load(data_only=True)

    def rows(name: str) -> Iterator[list[Any]]:
        # Some programs write a wrong size for the sheet.
        typed[name].reset_dimensions()
        computed[name].reset_dimensions()
        results = enumerate(computed[name].iter_rows())
        for number, row in enumerate(typed[name].iter_rows()):
            if formulas := [place for place, cell in enumerate(row) if cell.data_type == "f"]:
                row = next(cells for place, cells in results if place == number)
                if any(row[place].value is None and row[place].data_type == "n" for place in formulas):
                    raise InputError(f"row {number + 1} has a formula with no result. Open and save the workbook.")
            yield [_shown(cell) for cell in row]

    return {sheet.title: partial(rows, sheet.title) for sheet in typed.worksheets}


def _shown(cell: Any) -> Any:
    """A format such as 0000 is how a sheet keeps an identifier's leading zeros."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _xls_sheets(file: IO[bytes]) -> dict[str, Sheet]:
    xlrd = require("xlrd", "excel")
    book = xlrd.open_workbook(file_contents=file.read())
    readers = {
        xlrd.XL_CELL_DATE: partial(xlrd.xldate_as_datetime, datemode=book.datemode),
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
        xlrd.XL_CELL_BOOLEAN: bool,
    }

    def rows(sheet: Any) -> Iterator[list[Any]]:
        for row in sheet.get_rows():
            yield [readers[cell.ctype](cell.value) if cell.ctype in readers else cell.value for cell in row]

    return {sheet.name: partial(rows, sheet) for sheet in book.sheets()}
