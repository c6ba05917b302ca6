"""Whether a table's first row and first column are labels or data. Where both are likely, it asks."""

import re

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import is_number, is_text
from dcc.io.tables.column_kinds import is_name_heading
from dcc.io.tables.roles import ends_by_heading, roles_by_heading
from dcc.io.tables.signatures import SUMMARY_ROWS


def is_header(
    first: list[str], body: list[list[str]], text_columns: list[int], is_short: bool, options: ReadOptions
) -> bool:
    if options.header is not None:
        return options.header
    if not body or any(first[0] in names for names in SUMMARY_ROWS.values()):
        return False
    if None not in roles_by_heading(first)[:2] or any(name in first and is_text(name) for name in options.headings):
        return True
    if options.network and ends_by_heading(first):
        return True
    positions = [position for position in range(len(first)) if position not in text_columns]
    cells = [first[position] for position in positions]
    unclear = InputError(
        f"the first row ({', '.join(first[:4])}, ...) could be column names or data. "
        "Pass header=True (--header) or header=False (--no-header)."
    )
    if not cells:
        if options.network:
            return _heads_edges(first, body, unclear)
        if options.categorical:
            return not _has_categories_of(first, body)
        if len(first) > 2 or _is_odd_name(first[0], body) or any(map(is_name_heading, first)):
            return True
        if re.search(r"\d", first[0]) or any(row[0] == first[0] or row[-1] == first[-1] for row in body):
            return False
        raise unclear
    if sum(map(is_text, cells)) >= max(sum(map(is_number, cells)), 1) or is_name_heading(first[0]):
        return True
    names = [row[0] for row in (first, *body)]
    has_corner = first[0] == "" and all(names[1:]) and (0 in text_columns or _are_ids(names[1:]))
    if has_corner and (0 in text_columns or any(map(is_text, cells)) or _is_ordered(cells[1:])):
        return True
    if any(map(is_text, cells)):
        if is_text(first[0]) and 0 not in text_columns and _are_ids(cells[1:]):
            return True
        raise InputError(
            f"the first row mixes numbers with text such as {next(filter(is_text, cells))!r}. "
            "Pass header=True (--header) if it names the columns, or else correct that cell."
        )
    if cells == [str(position) for position in range(len(cells))] and len(cells) > 3:
        return True
    others = [[row[position] for position in positions] for row in body]
    # A first name without a digit could as well be the heading of the names, unless names repeat as in triplets.
    is_named = 0 in text_columns and len(set(names)) > 0.9 * len(names) and 1 not in text_columns
    is_odd = _is_odd_name(first[0], body) or (is_named and not re.search(r"\d", first[0]))
    if is_short or has_corner or (0 in text_columns and is_odd) or (len(first) > 4 and _stands_out(cells, others)):
        raise unclear
    return False


def _heads_edges(first: list[str], body: list[list[str]], unclear: InputError) -> bool:
    """A node usually has other links. The two headings are usually twins, such as gene1 and gene2."""
    if any(cell in row for row in body for cell in first):
        return False
    if len(first) > 2 or (first[0][:-1] == first[1][:-1] and first[0][-1] + first[1][-1] in ("12", "ab", "AB")):
        return True
    raise unclear


def _has_categories_of(first: list[str], body: list[list[str]]) -> bool:
    """A line or two just like the first are a repeated header."""
    others = [row for row in body if row != first]
    recurring = [any(row[place] == cell for row in others) for place, cell in enumerate(first)]
    return len(body) - len(others) > 2 or sum(recurring) >= len(first) / 2


def _is_odd_name(corner: str, body: list[list[str]]) -> bool:
    """A plain word above names that all carry a number is more likely their heading than one of them."""
    return not re.search(r"\d", corner) and all(re.search(r"\d", row[0]) for row in body)


def _are_ids(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _is_ordered(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"-?\d+([.,]\d+)?", cell) for cell in cells):
        return False
    steps = np.diff([float(cell.replace(",", ".")) for cell in cells])
    return bool((steps > 0).all() or (steps < 0).all())


def _stands_out(cells: list[str], others: list[list[str]]) -> bool:
    """Whether these numbers look like labels (years, doses, identifiers) beside the `others`."""
    if len(cells) >= 4 and _is_ordered(cells) and sum(map(_is_ordered, others)) <= len(others) / 4:
        return True
    whole = sum(all(not is_number(cell) or cell.lstrip("-").isdigit() for cell in other) for other in others)
    return len(cells) >= 3 and all(map(str.isdigit, cells)) and len(set(cells)) > 1 and whole <= len(others) / 4


def is_numbered(heading: str | None, columns: list[list[str]]) -> bool:
    """Whether a first column of numbers holds the rows' names."""
    if len(columns) == 1:
        return False
    if heading is not None and (heading == "" or is_name_heading(heading)):
        return True
    if any(re.fullmatch(r"0\d+", cell) for cell in columns[0]):
        return True
    if (_are_ids(columns[0]) or heading is None) and _stands_out(columns[0], columns[1:50]):
        raise InputError(
            f"the first column ({', '.join(columns[0][:3])}, ...) could be row names or data. "
            "Pass row_names=True (--row-names) or False (--no-row-names), or set_aside= its heading or number."
        )
    return False
