"""Which columns of a table name or describe its rows, be it text, a sheet or a DataFrame."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.io.options import FittedHeadings, ReadOptions
from dcc.io.tables.signatures import bookkeeping_columns, is_lone_position, refuse_mixtures
from dcc.matrix.names import Names, listed, spelled_as

_ID_HEADING = re.compile(
    r"(?i:id(_ref)?|.*[ _.]ids?|(entrez|gene|probe|sample|user|item|row|cell|orf)s?id|entrez)|.*[a-z]I[Dd]|[Ii]ds"
)
_NAME_HEADING = re.compile(
    r"(.*[ _.])?names?|index|(gene|probe|sample|user|item|row|cell|orf|symbol)s?|unnamed: 0", re.IGNORECASE
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_COLUMNS_COMPARED = 20


@dataclass(frozen=True)
class ColumnKinds:
    """Positions in a table."""

    values: list[int]
    name: int | None = None
    annotations: Sequence[int] = ()
    notes: tuple[str, ...] = ()
    # Those of the `annotations` that are data, as categories.
    categorical: Sequence[int] = ()


def is_id_heading(heading: object) -> bool:
    return _ID_HEADING.fullmatch(str(heading)) is not None


def is_name_heading(heading: object) -> bool:
    return is_id_heading(heading) or _NAME_HEADING.fullmatch(str(heading)) is not None


def is_total(name: object) -> bool:
    return _TOTAL.fullmatch(str(name)) is not None


def find_kinds(
    headings: list[str], sample: Callable[[int], list[str]], not_data: set[int], index: str | None, options: ReadOptions
) -> ColumnKinds:
    """`not_data` are the columns known to be so. `index` is the heading of the rows' names, if they have some apart."""
    for heading in set(options.set_aside or ()) - set(headings):
        raise InputError(f"there is no column {heading!r} to set aside. It has {listed(headings)}.")
    if isinstance(options.categorical, FittedHeadings):
        not_data = not_data - _among(headings, options.categorical.numbers)
    elif options.categorical and options.row_names is None and index is None and _counts_up(sample(0)):
        not_data = not_data | {0}
    numeric = [place for place in range(len(headings)) if place not in not_data]
    ids, notes = _id_columns(headings, sample, numeric, index is None, options)
    aside = {place for place, heading in enumerate(headings) if heading in (options.set_aside or ())}
    if options.set_aside is None:
        by_index = {place - 1 for place in bookkeeping_columns([index, *headings])} if index else set()
        aside = bookkeeping_columns(headings) | by_index - {-1}
    listed_as_categories = _listed_as_categories(headings, options)
    labels, aside = {*not_data, *ids, *listed_as_categories}, aside - listed_as_categories
    texts = not_data - aside if options.categorical is True else listed_as_categories
    if options.columns is None:
        if options.set_aside is None:
            refuse_mixtures([index, *headings] if index else headings)
        values = [place for place in numeric if place not in labels and place not in aside]
    else:
        picked = _picked(headings, options.columns)
        values, texts = [place for place in picked if place not in texts], texts & set(picked)
        labels, aside, notes = labels - set(values), aside - set(values), ()
    name = 0 if options.row_names else None
    if options.row_names is None and index is None:
        numbered = {place for place in aside if place and all(map(str.isdigit, sample(place)))}
        positions = {place for place in numbered if not is_name_heading(headings[place])}
        samples = {place: sample(place) for place in sorted(labels - positions - listed_as_categories)}
        if options.categorical:
            samples = {place: own for place, own in samples.items() if _names_its_rows(place, headings[place], own)}
        name = _name_column(headings, samples)
    if name is not None and not options.row_names and (name or name not in not_data):
        notes += (f"The column {headings[name]!r} names the rows.",)
    categorical = sorted(texts - {name})
    if not values and not categorical:
        raise InputError(
            "no column is numeric. If its text columns are the data, pass categorical=True (--categorical). "
            "Or else name the separator=, or a log's triplets=."
        )
    return ColumnKinds(values, name, sorted((labels | aside) - {name}), notes, categorical)


def _listed_as_categories(headings: list[str], options: ReadOptions) -> set[int]:
    asked = options.categorical if isinstance(options.categorical, Sequence) else ()
    if isinstance(asked, FittedHeadings):
        return _among(headings, asked)
    return set(_picked(headings, asked))


def _among(headings: list[str], known: Sequence[str]) -> set[int]:
    return {place for place, heading in enumerate(spelled_as(headings, known)) if heading in known}


def _counts_up(sample: list[str]) -> bool:
    return len(sample) > 2 and all(map(str.isdecimal, sample)) and set(np.diff(list(map(int, sample)))) == {1}


def _names_its_rows(place: int, heading: str, sample: list[str]) -> bool:
    """Among columns of categories."""
    return len(set(sample)) > 0.9 * len(sample) and (place == 0 or is_name_heading(heading))


def _picked(headings: list[str], asked: str | Sequence[str]) -> list[int]:
    """Those that a pattern finds, or those listed, in the table's order."""
    if not isinstance(asked, str):
        if unknown := sorted(set(asked) - set(headings)):
            raise InputError(f"there is no column {listed(unknown)}. The table has {listed(headings, 20)}.")
        wanted = set(asked)
        return [place for place, heading in enumerate(headings) if heading in wanted]
    try:
        places = [place for place, heading in enumerate(headings) if re.search(asked, heading)]
    except re.error as error:
        raise InputError(f"columns={asked!r} is not a regular expression ({error}). Pass a list of headings.") from None
    if not places:
        raise InputError(f"no heading matches {asked!r}. The table has {listed(headings, 20)}.")
    return places


def _id_columns(
    headings: list[str], sample: Callable[[int], list[str]], numeric: list[int], lacks_names: bool, options: ReadOptions
) -> tuple[list[int], tuple[str, ...]]:
    """Whole numbers that are headed as identifiers and are unlike the data; and a note on those that are like it."""

    def numbers(place: int) -> np.ndarray:
        cells = pd.Series(sample(place), dtype=object).str.replace(",", ".")
        return pd.to_numeric(cells, errors="coerce").dropna().to_numpy(np.float64)

    if not numeric or options.row_names is False:
        return [], ()
    first, headed = numeric[0], [place for place in numeric if is_id_heading(headings[place])]
    is_lone = first and options.set_aside is None and is_lone_position(headings[first:])
    if is_lone or (lacks_names and not first and _NAME_HEADING.fullmatch(headings[0])):
        headed.insert(0, first)
    others = [place for place in numeric if place not in headed][:_COLUMNS_COMPARED]
    data = [numbers(place) for place in others] if headed else []
    whole = [place for place in headed if data and not (numbers(place) % 1).any()]
    # An identifier's place is before the data: after the names, or with a number of its own for each row.
    leading = [place for place in whole if place < others[0] and is_id_heading(headings[place])]
    placed = [place for place in leading if first or len(set(sample(place))) == len(sample(place))]
    ids = [place for place in whole if place in placed or _is_unlike(numbers(place), data)]
    if doubtful := [headings[place] for place in whole if place not in ids]:
        return ids, (f"Read as data: {listed(doubtful)}. If that is wrong, name it with set_aside= (--set-aside).",)
    return ids, ()


def _is_unlike(column: np.ndarray, data: list[np.ndarray]) -> bool:
    """In its kind of number, its order, its lack of repeats or its size."""
    if not column.any() or not len(values := np.concatenate(data)):
        return False
    have_repeats = np.mean([len(set(other)) < 0.9 * len(other) for other in data]) > 0.5
    stands_alone = have_repeats and len(set(column)) >= 0.9 * len(column)
    return bool((values % 1).any() or (np.diff(column) > 0).all() or stands_alone or column.min() > values.max())


def _name_column(headings: list[str], samples: dict[int, list[str]]) -> int | None:
    """Among the columns that are not data, the first that reads like names, or else the one that leads the table."""
    varied = [place for place, sample in samples.items() if len(set(sample)) > len(sample) / 2]
    distinct = [place for place in varied if len(set(samples[place])) == len(samples[place])]
    headed = [place for place in samples if is_name_heading(headings[place])]
    if 0 in varied:
        return 0
    return next(iter(headed + distinct), 0 if 0 in samples else None)


def set_aside_notes(rows: Names, columns: Names) -> tuple[str, ...]:
    return tuple(
        f"{kind} set aside as annotations: {listed([annotation.heading for annotation in names.annotations])}."
        for kind, names in {"Columns": rows, "Rows": columns}.items()
        if names.annotations
    )
