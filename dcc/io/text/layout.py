"""Working out, from its first lines, how a table is laid out. Where two readings are likely, it asks."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.column_kinds import described_by_heading, find_name_column, is_id_heading, is_name_heading
from dcc.io.tables.long_tables import Roles, find_roles
from dcc.io.text.cells import (
    SEPARATORS,
    WHITESPACE,
    find_decimal,
    is_missing,
    is_mostly_text,
    is_number,
    is_text,
    split,
)
from dcc.io.text.labels import is_header, is_numbered
from dcc.io.text.lines import Line


@dataclass(frozen=True)
class Layout:
    """`headings` has one entry per field; the three kinds of column are positions in it."""

    separator: str
    decimal: str | None
    first_line: int
    headings: list[str]
    value_columns: list[int]
    header_text: str | None = None
    name_column: int | None = None
    text_columns: list[int] = field(default_factory=list)
    # Lines that describe the columns, such as units: a heading, and one cell per field.
    text_rows: list[tuple[str, list[str]]] = field(default_factory=list)
    # Empty fields that trailing separators add to every line.
    n_trailing: int = 0
    missing_words: tuple[str, ...] = ()
    roles: Roles | None = None
    notes: tuple[str, ...] = ()


def find_layout(sample: list[Line], options: ReadOptions) -> Layout:
    if not sample:
        raise InputError("the file is empty.")
    separator = options.separator or _find_separator(sample)
    rows = [[cell.strip() for cell in split(line.text, separator)] for line in sample]
    if words := options.missing_words or ():
        rows = [[*row[:1], *("NA" if cell in words else cell for cell in row[1:])] for row in rows]
    n_titles = _count_titles(rows)
    sample, (first, *body) = sample[n_titles:], rows[n_titles:]
    width = _table_width(first, body)
    n_trailing = max(len(rows[-1]) - width, 0)
    body = [(row + [""] * width)[:width] for row in body]
    columns = [list(column) for column in zip(*body, strict=True)] or [[cell] for cell in first[:width]]
    text_columns = [position for position, column in enumerate(columns) if is_mostly_text(column)]
    if not body and not any(map(is_number, first)):
        raise InputError("it has a header, but no rows.")
    if len(text_columns) == width:
        raise InputError(
            "no column is numeric. Write values as numbers (1 and 0 for true and false), or name the separator=."
        )

    # R leaves out the heading above the row names.
    is_short = len(first) == width - 1 or (len(first) == width and first[0] != "" and _is_shifted(first, body))
    if is_short:
        first = ["", *first]
    first = (first + [""] * width)[:width]
    has_header = options.header
    if has_header is None:
        has_header = is_header(first, body, text_columns, is_short)
    if not has_header:
        columns = [[cell, *column] for cell, column in zip(first, columns, strict=True)]
    elif not body:
        raise InputError("it has a header, but no rows.")
    text_rows = body[: _count_text_rows(first, body, text_columns) if has_header else 0]
    columns = [column[len(text_rows) :] for column in columns]
    headings = first if has_header else [str(position + 1) for position in range(width)]
    triplets = separator == "::" or None if options.triplets is None else options.triplets
    is_bare = options.row_names is None and not (has_header and first[0] == "")
    roles = find_roles(headings, columns, triplets, is_bare)
    name_column, text_columns = (
        (None, []) if roles else _find_names(headings, has_header, columns, text_columns, options)
    )
    value_columns = (
        [roles[2]] if roles else [place for place in range(width) if place not in (name_column, *text_columns)]
    )
    cells = [cell for position in value_columns for cell in columns[position]]
    return Layout(
        separator=separator,
        decimal=options.decimal or find_decimal(cells, separator),
        first_line=sample[has_header + len(text_rows)].number,
        headings=headings,
        value_columns=value_columns,
        header_text=sample[0].text if has_header else None,
        name_column=name_column,
        text_columns=text_columns,
        text_rows=[(row[name_column or 0] or f"header {number}", row) for number, row in enumerate(text_rows, 2)],
        n_trailing=n_trailing,
        missing_words=words,
        roles=roles,
        notes=(f"No header was found, and {n_titles} line(s) above the table were skipped.",)
        if n_titles and not has_header
        else (),
    )


def _find_names(
    headings: list[str], has_header: bool, columns: list[list[str]], text_columns: list[int], options: ReadOptions
) -> tuple[int | None, list[int]]:
    """The column of names, and the other columns that are not data."""
    ids = [
        place
        for place, (heading, column) in enumerate(zip(headings, columns, strict=True))
        if (is_id_heading(heading) and all(cell.isdigit() or is_missing(cell) for cell in column))
        or (is_name_heading(heading) and any(map(is_text, column)))
    ]
    others = sorted({*text_columns, *(ids if options.row_names is not False else ())})
    if options.row_names is not None:
        name_column = 0 if options.row_names else None
    elif (
        0 not in others
        and headings[0] not in (options.set_aside or ())
        and is_numbered(headings[0] if has_header else None, columns)
    ):
        name_column = 0
    else:
        name_column = find_name_column(headings, {place: columns[place] for place in others})
    not_data = [*others, 0] if name_column == 0 else others
    described = described_by_heading(headings, not_data, options.set_aside)
    return name_column, [place for place in sorted({*others, *described}) if place != name_column]


def _count_text_rows(header: list[str], body: list[list[str]], text_columns: list[int]) -> int:
    """Further lines of the header: no number anywhere, and text in most numeric columns, or else no name."""
    # pandas ends a header of several levels with the heading of the names, alone on its line.
    for position, row in enumerate(body[1:4] if len(set(header[1:]) - {""}) < len(header) - 1 else (), 1):
        if row[0] and not any(row[1:]) and position + 1 < len(body):
            return position + 1
    for position, row in enumerate(body):
        cells = [cell for place, cell in enumerate(row) if place not in text_columns]
        is_nameless = not any(row[place] for place in text_columns or [0])
        if any(map(is_number, cells)) or not (is_nameless or sum(map(is_text, cells)) > max(len(cells) / 2, 1)):
            return position
    return 0


def _find_separator(sample: list[Line]) -> str:
    """The one that cuts out the most numbers, net of the debris it leaves."""
    if len(sample) == 1 and (present := [mark for mark in SEPARATORS if mark in sample[0].text]):
        return present[0]

    def merit(separator: str) -> tuple[bool, float]:
        rows = [split(line.text, separator) for line in sample[-20:]]
        cuts = sum(len(row) > 1 for row in rows)
        clean = np.mean([not any(map(is_text, row[1:])) for row in rows])
        has_numbers = any(is_number(cell) for row in rows for cell in row)
        is_strong = separator not in (",", WHITESPACE)
        return has_numbers and cuts > len(rows) / 2, is_strong + float(clean) / 2 + cuts / len(rows)

    return max(SEPARATORS, key=merit)


def _filled_width(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def _count_titles(rows: list[list[str]]) -> int:
    """Lines above the table: comments, and text too narrow to be its header."""
    usual = Counter(map(_filled_width, rows[len(rows) // 2 :])).most_common(1)[0][0]
    for position, row in enumerate(rows[:-1]):
        filled, below = _filled_width(row), rows[position + 1]
        is_above_header = sum(map(is_text, below)) > sum(map(is_text, rows[-1])) and len(below) >= usual - 1
        is_narrow = filled < usual - 1 or (filled <= 1 < usual and is_above_header)
        is_comment = row[0].startswith(("#", "!")) and (is_above_header or filled != usual)
        is_data = (
            any(map(is_number, row[len(row) < usual :])) and not is_above_header and not row[0].startswith(("#", "!"))
        )
        if not (is_comment or is_narrow or (is_above_header and filled < usual)) or is_data:
            return position
    return len(rows) - 1


def _table_width(first: list[str], body: list[list[str]]) -> int:
    """The usual number of fields, without those that only trailing separators make."""
    usual = Counter(map(len, body or [first])).most_common(1)[0][0]
    filled = max(map(_filled_width, [first, *body]))
    has_header = sum(map(is_text, first)) > len(first) / 2
    return max(min(usual, filled), _filled_width(first) if has_header else 0)


def _is_shifted(first: list[str], body: list[list[str]]) -> bool:
    """R's short header, on lines that all end in a separator."""
    return first[-1] == "" and all(map(is_text, first[:-1])) and len(first) > 2 and all(r[-1] for r in body)
