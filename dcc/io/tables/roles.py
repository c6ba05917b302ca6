"""Telling a log of (row, column, value) or (row, column) lines from a matrix. Where both are likely, it asks."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from dcc._utils.errors import InputError
from dcc.io.text.cells import is_missing, is_mostly_text, is_number
from dcc.matrix.names import listed

# The positions of the row, the column and any value.
Roles = tuple[int, ...]
# A wider table is taken for a matrix, whatever its headings.
MOST_FIELDS = 20
_SUFFIX = r"s?([ _.]?(id|name|index))?(:\w+)?"
_ROW, _COLUMN, _VALUE, _AMOUNT = (
    re.compile(f"({words}){_SUFFIX}", re.IGNORECASE)
    for words in (
        "row|uid|user|customer|member|gene|document|doc",
        "column|col|iid|item|movie|film|product|book|joke|song|sample|cell|term|word",
        "value|(book.)?rating|count|score|weight|star",
        "quantity|qty",
    )
)
_PERSON_OR_ID = re.compile("user|customer|member|id", re.IGNORECASE)
_TIME = re.compile(r"\d{9,13}(\.\d+)?|\d{4}-\d\d-\d\d.*")
# Not "time", which may be how long something took.
_TIME_HEADING = re.compile(r"(.*[ _])?(timestamp|date(time)?|ts)|day", re.IGNORECASE)
_RECENT_SECONDS = re.compile(r"1\d{9}(\d{3})?")
_WORDED_VALUE = re.compile(
    r"true|false|yes|no|[yntf]|(dis)?like|up|down|[$€£¥] ?[\d.,]+|[\d.,]+ ?[$€£¥]", re.IGNORECASE
)
# Chance gives no repeated pair, where it should give this many, under once in a hundred tables.
_TELLING_REPEATS = 5
_MOST_RATINGS = 11


def find_roles(headings: Sequence[Any], columns: list[list[str]], triplets: Any, is_bare: bool) -> Roles | None:
    """None for a matrix. `columns` are samples, as text. The table `is_bare` if its rows have no names apart."""
    if triplets is not None and not isinstance(triplets, bool):
        return _listed_roles(list(headings), triplets)
    if triplets is False or (not triplets and len(columns) > MOST_FIELDS):
        return None
    if headings[0] in ("", "Unnamed: 0") and all(map(str.isdigit, columns[0])) and (triplets or 2 < len(columns) < 6):
        # R and pandas number the lines that they write.
        if len(columns) == 3 and not triplets and not all(map(is_mostly_text, columns[1:])):
            return None
        found = find_roles(headings[1:], columns[1:], triplets, is_bare=True)
        return found and tuple(position + 1 for position in found)
    row, column, value = roles_by_heading(headings)
    if row is not None and column is not None:
        roles = (row, column) if value is None else (row, column, value)
        pair, others = [columns[row], columns[column]], [at for at in range(len(columns)) if at not in roles]
        are_others_idle = all(_is_no_value(headings[at], columns[at]) for at in others)
        # Under such headings, the numbers in rows that have names may be counts of the terms "gene" and "cell".
        is_labelled = not is_bare or (0 in others and is_mostly_text(columns[0]) and not _repeats(columns[0]))
        if is_labelled and not triplets and not any(map(is_mostly_text, pair)):
            is_log = value is not None and all(map(_could_be_names, pair)) and not _repeats([*zip(*pair, strict=False)])
            has_ids = _PERSON_OR_ID.search(str(headings[row])) and are_others_idle
            return roles if is_log and (has_ids or _looks_logged(*(columns[at] for at in roles))) else None
        are_names = (
            any(map(_repeats, pair)) or all(map(is_mostly_text, pair)) or _PERSON_OR_ID.search(str(headings[row]))
        )
        if value is not None:
            return roles
        if are_others_idle and (triplets or (are_names and all(map(_could_be_names, pair)))):
            _refuse_worded_values({headings[at]: columns[at] for at in others})
            return roles
    if triplets:
        if len(columns) < 2:
            raise InputError("A log needs two or three columns: the row, the column and any value.")
        return (0, 1, 2)[: len(columns)]
    if value is not None and _has_repeated_ids(columns, value, is_bare):
        if len(columns) == 3 and value == 2 and row != 1 and column != 0:
            return 0, 1, 2
        raise _ambiguous(f"The column {headings[value]!r} suggests a log of (row, column, value) triplets.")
    return _by_contents(headings, columns) if is_bare else None


def _listed_roles(headings: list[Any], names: Any) -> Roles:
    is_list = isinstance(names, Sequence) and not isinstance(names, str)
    if not is_list or len(names) not in (2, 3) or len(set(names) & set(headings)) < len(names):
        raise InputError(f"triplets must name two or three of the columns ({listed(headings)}), not {names!r}.")
    return tuple(map(headings.index, names))


def roles_by_heading(headings: Sequence[Any]) -> list[int | None]:
    """The one column, if any, whose heading suggests the row, the column, and the value."""
    rows, columns, values, amounts = (
        [place for place, heading in enumerate(headings) if pattern.fullmatch(str(heading))]
        for pattern in (_ROW, _COLUMN, _VALUE, _AMOUNT)
    )
    return [found[0] if len(found) == 1 else None for found in (rows, columns, values or amounts)]


def _by_contents(headings: Sequence[Any], columns: list[list[str]]) -> Roles | None:
    if len(columns) < 2 or not all(map(_could_be_names, columns[:2])):
        return None
    rows, items, *others = columns
    if not others and all(map(is_mostly_text, columns)):
        return 0, 1
    if not others:
        if not is_mostly_text(rows) and all(2 < len(set(ids)) < 0.9 * len(ids) for ids in columns):
            raise _ambiguous("These two columns could be a matrix or a log of (row, column) pairs.")
        return None
    if len(others) == 1 and is_mostly_text(items) and _TIME_HEADING.fullmatch(str(headings[2])):
        return 0, 1
    if not all(is_number(cell) or is_missing(cell) for cell in others[0]):
        return None
    if len(others) == 2 and all(map(_TIME.fullmatch, others[1])):
        return 0, 1, 2
    if is_mostly_text(rows) and not _repeats(rows):
        return None
    if len(others) == 1 and is_mostly_text(items):
        if all(map(_RECENT_SECONDS.fullmatch, others[0])):
            raise InputError(
                "The third column could hold values or times. For values, pass triplets=True (--triplets). To count "
                "the pairs, name the first two columns with triplets=[row, column] (--pair-columns)."
            )
        return 0, 1, 2
    has_headings = not all(str(heading).isdigit() for heading in headings)
    is_full_design = has_headings and is_mostly_text(items) and len(set(rows)) * len(set(items)) == len(rows)
    is_narrow = len(others) <= (2 if has_headings else 3)
    if len(others) == 1 or (is_narrow and not is_full_design and _looks_logged(rows, items, others[0])):
        raise _ambiguous("The first three columns could be a matrix's, or a log of (row, column, value) triplets.")
    return None


def _looks_logged(rows: list[str], items: list[str], values: list[str]) -> bool:
    """A log has each pair once. So may a matrix, by chance, unless its first two columns differ from the rest."""
    size = len(rows)
    n_repeated = size - len(set(zip(rows, items, strict=False)))
    if n_repeated > 0.05 * size or (is_mostly_text(items) and not _repeats(items)):
        return False
    n_alike = [sum(count * (count - 1) for count in Counter(ids).values()) for ids in (rows, items)]
    n_expected = n_alike[0] * n_alike[1] / max(2 * size * (size - 1), 1)
    is_grouped = any(len(list(groupby(ids))) == len(set(ids)) <= size / 2 for ids in (rows, items))
    are_ratings = len(set(values)) <= min(_MOST_RATINGS, len(set(rows)) / 3, len(set(items)) / 3)
    return n_expected > _TELLING_REPEATS * (1 + n_repeated) or is_grouped or are_ratings


def _has_repeated_ids(columns: list[list[str]], value: int, is_bare: bool) -> bool:
    """Whether two columns besides the value's could be names, and one of those repeats a name."""
    could_be = _could_be_names if is_bare else is_mostly_text
    ids = [column for position, column in enumerate(columns) if position != value and could_be(column)]
    return len(ids) >= 2 and any(map(_repeats, ids[:2]))


def _refuse_worded_values(others: dict[Any, list[str]]) -> None:
    """Counting the pairs would make a dislike a like."""
    for heading, column in others.items():
        if all(_WORDED_VALUE.fullmatch(cell) or is_missing(cell) for cell in column) and len(set(column)) > 1:
            raise InputError(
                f"The column {heading!r} seems to hold the log's values, such as {column[0]!r}. Write them as plain "
                "numbers, or count the pairs alone with triplets=[row, column] (--pair-columns)."
            )


def _is_no_value(heading: Any, column: list[str]) -> bool:
    return is_mostly_text(column) or bool(_TIME_HEADING.fullmatch(str(heading))) or all(map(_TIME.fullmatch, column))


def _could_be_names(column: list[str]) -> bool:
    return all(cell.isdigit() or not is_number(cell) for cell in column) or is_mostly_text(column)


def _repeats(column: list[Any]) -> bool:
    return len(set(column)) < len(column)


def _ambiguous(doubt: str) -> InputError:
    return InputError(
        f"{doubt} For a log, pass triplets=True (--triplets), or name its columns with triplets=[row, column, value] "
        "(--triplet-columns), and settle any repeated pairs with duplicates= (--duplicates). "
        "For a matrix, pass triplets=False (--no-triplets)."
    )
