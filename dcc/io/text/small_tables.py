"""Tables that are read whole, as text: pairs, features and gene sets."""

from typing import Any

from dcc._utils.errors import InputError
from dcc.io.tables.cells import is_number, split
from dcc.io.text.lines import read_lines
from dcc.io.text.separators import find_separator
from dcc.storage.location import Location


def read_cells(location: Location, options: dict[str, Any]) -> list[list[str]]:
    """The lines below any titles. Of `options`, it heeds `encoding` and `separator`."""
    lines = list(read_lines(location, options.get("encoding")))
    separator = options.get("separator") or find_separator(lines[:200], needs_numbers=False)
    cells = {line.number: [cell.strip() for cell in split(line.text, separator)] for line in lines}
    # Title lines above the table have a single field.
    while len(cells) > 1 and sum(map(bool, cells[min(cells)])) < 2 and cells[min(cells)][0]:
        title = cells.pop(min(cells))
        if len(title) == 1 and len(below := cells[min(cells)]) == 2 and is_number(below[1]) and not is_number(below[0]):
            cells = {0: title, **cells}
            break
    if not cells:
        raise InputError(f"{location} has no lines of two or more fields.")
    width = len(cells[max(cells)])
    # R leaves out the heading above the names.
    header = cells[min(cells)]
    if len(header) == width - 1:
        header.insert(0, "")
    for number, line in cells.items():
        if len(line) != width:
            raise InputError(f"{location}: line {number} has {len(line)} fields where the table has {width}.")
    return list(cells.values())
