"""Telling a log of (row, column, value) or (row, column) lines from a matrix. Where both are likely, it asks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from dcc._utils.errors import InputError, LogOrMatrixError
from dcc.io.options import ReadOptions
from dcc.io.tables.column_kinds import is_id_heading
from dcc.io.tables.identifiers import Column, n_repeats, suggests_log
from dcc.matrix.names import listed

# The positions of the row, the column and any value.
Roles = tuple[int, ...]
SAMPLE_LINES = 2000
# A wider table is a matrix.
_MOST_FIELDS = 30
_SUFFIX = r"s?([ _.]?(id|name|index))?(:\w+)?"
_ROW, _COLUMN, _VALUE, AMOUNT = (
    re.compile(f"({words}){_SUFFIX}", re.IGNORECASE)
    for words in (
        "row|uid|user|customer|member|gene|document|doc",
        "column|col|iid|item|movie|film|product|book|joke|song|sample|cell|term|word",
        "value|(book.)?rating|score|weight|star",
        "count|quantity|qty",
    )
)
_FROM, _TO = (
    re.compile(f"#? ?({words})([ _.]?node)?{_SUFFIX}", re.IGNORECASE)
    for words in ("source|src|from|sender|origin|node[ _]?[1a]", "target|dst|to|receiver|destination|node[ _]?[2b]")
)
_PERSON_OR_ID = re.compile("user|customer|member|id", re.IGNORECASE)
# Not "time", which may be how long something took.
_TIME_HEADING = re.compile(r"(.*[ _])?(timestamp|date(time)?|ts)|day", re.IGNORECASE)
_WORDED_VALUE = re.compile(r"(?i)true|false|yes|no|[yntf]|(dis)?like|up|down|[$€£¥] ?[\d.,]+|[\d.,]+ ?[$€£¥]")


def find_roles(
    headings: Sequence[Any], sample: Callable[[int], list[str]], options: ReadOptions, is_bare: bool
) -> Roles | None:
    """None for a matrix. `sample` gives a column's first cells as text. A table `is_bare` if it has no index."""
    if isinstance(names := options.as_log, Sequence):
        if isinstance(names, str) or len(names) not in (2, 3) or len(set(names) & set(headings)) < len(names):
            raise InputError(f"triplets must name two or three of the columns ({listed(headings)}), not {names!r}.")
        return tuple(map(list(headings).index, names))
    if names is False or (not names and len(headings) > _MOST_FIELDS):
        return None
    # R and pandas number the lines that they write.
    skipped = int(headings[0] in ("", "Unnamed: 0") and all(map(str.isdigit, sample(0))))
    columns = [Column(headings[place], sample(place)) for place in range(skipped, len(headings))]
    if options.network:
        roles = _of_edges(columns, bool(names))
        return roles and tuple(place + skipped for place in roles)
    is_bare = is_bare or bool(skipped and len(columns) < 5)
    if roles := _by_headings(columns, options, is_bare) or _by_position(columns, options, is_bare):
        return tuple(place + skipped for place in roles)
    columns, aside = [own for own in columns if own.heading not in (options.set_aside or ())], options.set_aside
    value = roles_by_heading([own.heading for own in columns])[2]
    if names or (columns and options.row_names is None and suggests_log(columns, value, is_bare and not aside)):
        raise LogOrMatrixError(
            f"The columns ({listed(headings, 8)}) could be a matrix's, or a log's names, values or times. Name a log's "
            "row, column and any value with triplets=[...] (--triplet-columns, --pair-columns), or if they come first "
            "pass triplets=True; duplicates= settles repeated pairs. For a matrix, pass triplets=False "
            "(--no-triplets), or categorical=True (--categorical) if its text columns are data."
        )
    return None


def roles_by_heading(headings: Sequence[Any]) -> list[int | None]:
    """The one column, if any, whose heading suggests the row, the column, and the value."""
    rows, columns, values, amounts = (
        [place for place, heading in enumerate(headings) if pattern.fullmatch(str(heading))]
        for pattern in (_ROW, _COLUMN, _VALUE, AMOUNT)
    )
    return [found[0] if len(found) == 1 else None for found in (rows, columns, values or amounts)]


def ends_by_heading(headings: Sequence[Any]) -> Roles | None:
    """The columns of an edge list that have its two nodes."""
    first, second = ([at for at, own in enumerate(headings) if end.fullmatch(str(own))] for end in (_FROM, _TO))
    return (first[0], second[0]) if first and second else None


def _of_edges(columns: list[Column], is_stated: bool) -> Roles | None:
    """None for a square matrix. A weight is headed as one, or else is the only other column."""
    headings = [own.heading for own in columns]
    is_square = len(columns) - len(columns[0].cells) in (0, 1)
    if len(columns) < 2 or (is_square and not is_stated and not ends_by_heading(headings)):
        return None
    could_be_nodes = [place for place, own in enumerate(columns) if not _describes_edges(own, place)]
    ends = ends_by_heading(headings) or (could_be_nodes if len(could_be_nodes) > 1 else [0, 1])[:2]
    others = [place for place in could_be_nodes if place not in ends and not columns[place].is_text]
    others = [place for place in others if not is_id_heading(headings[place])]
    weight = roles_by_heading(headings)[2]
    if weight not in others and len(others) > 1:
        raise InputError(
            f"The table ({listed(headings, 8)}) is not square, and as an edge list it has no clear weights. Name the "
            "columns of the two nodes, and of any weight, with triplets=[...] (--triplet-columns, --pair-columns)."
        )
    return (*ends, *([weight] if weight in others else others))


def _describes_edges(column: Column, place: int) -> bool:
    """Their running number, their time, or the kind of link that Cytoscape writes between the nodes."""
    is_number = (
        place == 0 and not column.repeats and re.fullmatch(r"(edge|link)?[ _.]?id", column.heading, re.IGNORECASE)
    )
    is_time = (
        (column.is_time and (place > 1 or column.is_text))
        or _TIME_HEADING.fullmatch(column.heading)
        or column.heading.lower() == "year"
    )
    return bool(is_number or is_time or (place == 1 and column.is_text and column.n_distinct == 1))


def _by_headings(columns: list[Column], options: ReadOptions, is_bare: bool) -> Roles | None:
    row, column, value = roles_by_heading([own.heading for own in columns])
    if row is None or column is None:
        return None
    roles = (row, column) if value is None else (row, column, value)
    pair, others = (columns[row], columns[column]), [own for at, own in enumerate(columns) if at not in roles]
    are_others_idle = all(own.is_text or own.is_time or _TIME_HEADING.fullmatch(own.heading) for own in others)
    are_names, are_ids = all(own.could_be_names for own in pair), bool(_PERSON_OR_ID.search(pair[0].heading))
    # Under such headings, the numbers in rows that have names may be counts of the terms "gene" and "cell".
    is_labelled = not is_bare or (columns[0] in others and columns[0].is_text and not columns[0].repeats)
    if is_labelled and not options.as_log and not any(own.is_text for own in pair):
        is_log = value is not None and are_names and not n_repeats(*pair)
        return roles if is_log and ((are_ids and are_others_idle) or suggests_log(list(pair), None, False)) else None
    if value is not None:
        return roles
    are_ids = are_ids or any(own.repeats for own in pair) or all(own.is_text for own in pair)
    if not are_others_idle or not (options.as_log or (are_names and are_ids)):
        return None
    for own in others:
        # Counting the pairs would make a dislike a like.
        if own.n_distinct > 1 and all(map(_WORDED_VALUE.fullmatch, own.filled)):
            raise InputError(
                f"The column {own.heading!r} seems to hold the log's values, such as {own.filled[0]!r}. Write them as "
                "plain numbers, or count the pairs alone with triplets=[row, column] (--pair-columns)."
            )
    return roles


def _by_position(columns: list[Column], options: ReadOptions, is_bare: bool) -> Roles | None:
    """The row, the column, any value and any time, in that order, where nothing speaks against it."""
    if len(columns) < 2 or not (is_bare or options.as_log):
        return None
    if options.as_log and (len(columns) < 4 or (options.triplets and not any(own.is_time for own in columns[:3]))):
        return (0, 1) if len(columns) == 2 or (columns[2].is_time and columns[2].is_text) else (0, 1, 2)
    (first, second, *others), (row, column, value) = columns, roles_by_heading([own.heading for own in columns])
    if not (first.could_be_names and second.could_be_names) or {row, column} - {None, 0, 1} or value not in (None, 2):
        return None
    roles = (1, 0) if (row, column) == (1, 0) else (0, 1)
    if not others or (len(others) == 1 and _TIME_HEADING.fullmatch(others[0].heading)):
        return roles if second.is_text and (others or first.is_text) else None
    number, *times = others
    # Eight digits may be a date, or any other number.
    if number.is_text or len(times) > 1 or not all(own.is_time and len(own.filled[0]) != 8 for own in times):
        return None
    if value == 2:
        return (*roles, 2) if times or first.repeats or second.repeats else None
    # The columns could as well be an amount, a user and an item.
    is_name = number.is_time or any(_could_be_value(*pair, number) for pair in ((first, second), (second, first)))
    # Dates are the rows or the columns only of a grid that is mostly full.
    is_name |= (first.is_time or second.is_time) and first.n_distinct * second.n_distinct > 2 * len(first.cells)
    are_names = times or (second.is_text and (first.repeats or not first.is_text))
    return (*roles, 2) if are_names and not is_name and (options.as_log or not n_repeats(first, second)) else None


def _could_be_value(column: Column, name: Column, number: Column) -> bool:
    is_other_key = number.is_whole and number.repeats and number.n_distinct >= 5 and not n_repeats(name, number)
    return not column.is_text and (is_other_key or column.n_distinct > max(0.8 * len(column.cells), 20))
