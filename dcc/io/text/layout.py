"""Working out, from its first lines, how a table is laid out. Where two readings are likely, it asks."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import find_decimal, is_mostly_text, is_number, is_text, split
from dcc.io.tables.column_kinds import ColumnKinds, find_kinds, is_name_heading
from dcc.io.tables.roles import Roles, find_roles
from dcc.io.tables.signatures import is_lone_position
from dcc.io.tables.times import find_time
from dcc.io.text.labels import is_header, is_numbered
from dcc.io.text.lines import Line
from dcc.io.text.separators import find_separator

# Only telling a log from a matrix takes more.
_LAYOUT_LINES = 200


@dataclass(frozen=True)
class Layout:
    """`headings` has one entry per field."""

    separator: str
    decimal: str | None
    first_line: int
    headings: list[str]
    kinds: ColumnKinds
    header_text: str | None = None
    # Lines that describe the columns, such as units: a heading, and one cell per field.
    text_rows: list[tuple[str, list[str]]] = field(default_factory=list)
    # Empty fields that trailing separators add to every line.
    n_trailing: int = 0
    missing_words: tuple[str, ...] = ()
    roles: Roles | None = None
    time: int | None = None


def find_layout(sample: list[Line], options: ReadOptions) -> Layout:
    if options.network:
        # KONECT's comments.
        sample = list(dropwhile(lambda line: line.text.startswith("%"), sample))
    if not sample:
        raise InputError("the file is empty.")
    separator = options.separator or find_separator(sample[:_LAYOUT_LINES])
    rows = [[cell.strip() for cell in split(line.text, separator)] for line in sample]
    if words := options.missing_words or ():
        rows = [[*row[:1], *("NA" if cell in words else cell for cell in row[1:])] for row in rows]
    n_titles = _count_titles(rows[:_LAYOUT_LINES])
    # Triplets may come under the matrix's two sizes.
    first, *body = rows[n_titles:]
    has_sizes = len(first) == 2 and all(map(str.isdigit, first)) and {len(row) for row in body} == {3}
    has_sizes = has_sizes and bool(options.as_log or len({row[0] for row in body}) < len(body))
    n_titles += has_sizes and not options.header
    sample, (first, *body) = sample[n_titles:], rows[n_titles:_LAYOUT_LINES]
    if not body and (options.header or not any(map(is_number, first))):
        raise InputError("it has a header, but no rows.")
    width = _table_width(first, body)
    body = [(row + [""] * width)[:width] for row in body]
    # R leaves out the heading above the row names, and its lines may all end in a separator.
    is_shifted = len(first) == width > 2 and not first[-1] and all(map(is_text, first[:-1]))
    is_short = len(first) == width - 1 or (is_shifted and all(row[-1] for row in body))
    first = ([""] * (is_short and not has_sizes and options.header is not False) + first + [""] * width)[:width]
    text_columns = [place for place, column in enumerate(zip(*body or [first], strict=True)) if is_mostly_text(column)]
    has_header = is_header(first, body, text_columns, is_short, options)
    text_rows = body[: _count_text_rows(first, body, text_columns) if has_header else 0]
    data = body[len(text_rows) :] if has_header else [first, *body]
    columns = [list(column) for column in zip(*data, strict=True)]
    headings = first if has_header else [str(position + 1) for position in range(width)]
    options = replace(options, triplets=True) if separator == "::" and options.triplets is None else options
    is_bare = options.row_names is None and not (has_header and first[0] == "")
    later = [row for row in rows[_LAYOUT_LINES:] if len(row) >= width and row != first]
    roles = find_roles(headings, lambda place: [row[place] for row in data + later], options, is_bare)
    kinds = ColumnKinds([*roles[2:]]) if roles else _find_kinds(headings, has_header, columns, text_columns, options)
    if n_titles and not has_header:
        note = f"No header was found, and {n_titles} line(s) above the table were skipped."
        kinds = replace(kinds, notes=(note, *kinds.notes))
    numbers = [cell for at in kinds.values[:10_000] for cell in columns[at]]
    return Layout(
        separator=separator,
        decimal=options.decimal or find_decimal(numbers, separator),
        first_line=sample[has_header + len(text_rows)].number,
        headings=headings,
        kinds=kinds,
        header_text=sample[0].text if has_header else None,
        text_rows=[(row[kinds.name or 0] or f"header {number}", row) for number, row in enumerate(text_rows, 2)],
        n_trailing=max(len(rows[:_LAYOUT_LINES][-1]) - width, 0),
        missing_words=words,
        roles=roles,
        time=find_time(headings, columns.__getitem__, roles, options) if roles else None,
    )


def _find_kinds(
    headings: list[str], has_header: bool, columns: list[list[str]], text_columns: list[int], options: ReadOptions
) -> ColumnKinds:
    not_data = {
        at for at, heading in enumerate(headings) if is_name_heading(heading) and any(map(is_text, columns[at]))
    }
    not_data.update(text_columns)
    if options.row_names is None and 0 not in not_data and headings[0] not in (options.set_aside or ()):
        options = replace(options, row_names=is_numbered(headings[0] if has_header else None, columns) or None)
    if options.row_names:
        not_data.add(0)
    place = min(set(range(len(headings) + 1)) - not_data)
    is_lone = place and options.set_aside is None and is_lone_position(headings[place:])
    # A position is a whole number, but a gene's length may be a mean over its transcripts.
    if is_lone and (headings[place].lower() == "length" or not any("." in cell for cell in columns[place])):
        not_data.add(place)
    return find_kinds(headings, columns.__getitem__, not_data, None, options)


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
