"""Which columns of a table name or describe its rows, be it text, a sheet or a DataFrame."""

import re
from collections.abc import Collection, Mapping, Sequence

from dcc._utils.errors import InputError
from dcc.matrix.names import Names, listed

_ID_HEADING = re.compile(
    r"(?i:(.*[ _.])?ids?|(entrez|gene|probe|sample|user|item|row|cell|orf)s?id|entrez)|.*[a-z]I[Dd]"
)
_NAME_HEADING = re.compile(
    r"(.*[ _.])?names?|index|(gene|probe|sample|user|item|row|cell|orf|symbol)s?|unnamed: 0", re.IGNORECASE
)
_PLACE_HEADING = re.compile(r"chr(om(osome)?)?|start|end|length|pos(ition)?|lat(itude)?|lon(g|gitude)?", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def is_id_heading(heading: object) -> bool:
    """Whole numbers under such a heading are not measurements, wherever the column stands."""
    return _ID_HEADING.fullmatch(str(heading)) is not None


def is_name_heading(heading: object) -> bool:
    return is_id_heading(heading) or _NAME_HEADING.fullmatch(str(heading)) is not None


def is_total(name: object) -> bool:
    return _TOTAL.fullmatch(str(name)) is not None


def described_by_heading(headings: Sequence[object], others: Collection[int], asked: Sequence[str] | None) -> list[int]:
    """Numeric columns that are not data: those `asked` for, and positions that follow the leading `others`."""
    texts, found = [str(heading) for heading in headings], []
    for heading in set(asked or ()) - set(texts):
        raise InputError(f"there is no column {heading!r} to set aside. It has {listed(texts)}.")
    for place, heading in enumerate(texts[:-1] if asked is None else ()):
        if place not in others and not _PLACE_HEADING.fullmatch(heading):
            break
        found.append(place)
    return found + [place for place, heading in enumerate(texts) if heading in (asked or ())]


def find_name_column(headings: Sequence[object], samples: Mapping[int, Sequence[object]]) -> int | None:
    """Among the columns that are not data, the first that reads like names, or else the one that leads the table."""
    varied = [place for place, sample in samples.items() if len(set(sample)) > len(sample) / 2]
    distinct = [place for place in varied if len(set(samples[place])) == len(samples[place])]
    headed = [place for place in samples if is_name_heading(headings[place])]
    if 0 in varied:
        return 0
    if headed:
        return headed[0]
    if distinct:
        return distinct[0]
    return 0 if 0 in samples else None


def set_aside_notes(rows: Names, columns: Names) -> tuple[str, ...]:
    return tuple(
        f"{kind} set aside as annotations: {listed([annotation.heading for annotation in names.annotations])}."
        for kind, names in {"Columns": rows, "Rows": columns}.items()
        if names.annotations
    )
