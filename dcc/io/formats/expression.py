"""The tab-separated formats of gene expression: GCT, Cluster's CDT and PCL, and GEO's series matrix."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import find_decimal, split
from dcc.io.tables.column_kinds import ColumnKinds
from dcc.io.text.layout import Layout
from dcc.io.text.lines import Line, read_chunks, read_lines
from dcc.io.text.reading import read_table, take_sample
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names
from dcc.storage.location import Location

CMAP_MISSING = -666
# As it stands in metadata that is text.
CMAP_NULLS = ("-666", "-666.0")
_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"
_CLUSTER_COLUMNS = ("NAME", "GWEIGHT", "GORDER")
_CLUSTER_ROWS = ("AID", "EWEIGHT", "EORDER")


def find_reader(location: Location, options: ReadOptions) -> Callable[[Location, ReadOptions], Matrix] | None:
    """These files say what they are in their first line, whatever they are called."""
    first = next(read_lines(location, options.encoding), Line(1, "")).text
    cells = [cell.strip('" ').upper() for cell in first.split("\t", 20)]
    if cells[0] in ("#1.2", "#1.3"):
        return _read_gct
    if cells[0].startswith(("!SERIES_", "!SAMPLE_")):
        return _read_geo
    return _read_cluster if "GWEIGHT" in cells or location.suffix in ("cdt", "pcl") else None


def _read_gct(location: Location, options: ReadOptions) -> Matrix:
    lines = read_lines(location, options.encoding)
    try:
        _, sizes, header = islice(lines, 3)
        # Version 1.2 has one description of each row, and none of the columns.
        n_rows, n_columns, n_text_columns, n_text_rows = [*map(int, sizes.text.split()), 1, 0][:4]
    except ValueError:
        raise InputError("a GCT file needs its numbers of rows and columns on line 2, and then a header.") from None
    check_shape((n_rows, n_columns))
    location.check_could_hold(n_rows * n_columns)
    if (found := len(_cells(header)) - 1 - n_text_columns) != n_columns or min(n_text_columns, n_text_rows) < 0:
        raise InputError(f"line {sizes.number} gives {n_columns:,} columns, but the header has {found:,}.")
    layout = _layout(header, list(islice(lines, n_text_rows)), take_sample(lines), 0, 1 + n_text_columns, options)
    matrix = read_table(read_chunks(location, options.encoding), layout)
    if matrix.shape[0] != n_rows:
        raise InputError(
            f"line {sizes.number} gives {n_rows:,} rows, but {matrix.shape[0]:,} follow. "
            "The file is truncated, or that line needs correcting."
        )
    matrix = replace(matrix, rows=_without_nulls(matrix.rows), columns=_without_nulls(matrix.columns))
    if any((block.values == CMAP_MISSING).any() for block in matrix.blocks()):
        note = f"Some values are {CMAP_MISSING}. If that marks a gap, as in CMap's files, pass missing={CMAP_MISSING}."
        return replace(matrix, notes=(*matrix.notes, note))
    return matrix


def _without_nulls(names: Names) -> Names:
    texts = [(own, own.values[:]) for own in names.annotations]
    annotations = (replace(own, values=np.where(np.isin(text, CMAP_NULLS), "", text)) for own, text in texts)
    return replace(names, annotations=tuple(annotations))


def _read_cluster(location: Location, options: ReadOptions) -> Matrix:
    header, *body = take_sample(read_lines(location, options.encoding))
    headings = [heading.upper() for heading in _cells(header)]
    name_column = int(headings[0] == "GID")
    last_text = max([name_column, *(place for place, heading in enumerate(headings) if heading in _CLUSTER_COLUMNS)])
    marks = [_cells(line)[0].upper() for line in body]
    n_text_rows = max((place + 1 for place, mark in enumerate(marks) if mark in _CLUSTER_ROWS), default=0)
    layout = _layout(header, body[:n_text_rows], body[n_text_rows:], name_column, last_text + 1, options)
    return read_table(read_chunks(location, options.encoding), layout)


def _read_geo(location: Location, options: ReadOptions) -> Matrix:
    lines, about_samples = read_lines(location, options.encoding), []
    for line in lines:
        if line.text.startswith(_GEO_BEGIN):
            break
        about_samples += [line] * line.text.startswith("!Sample_")
    if not (sample := take_sample(lines)):
        raise InputError(f"there is no table after {_GEO_BEGIN}. The file is truncated.")
    if len(sample) > 1 and sample[1].text.startswith(_GEO_END):
        raise InputError("the table is empty. GEO keeps the counts of such a series in its supplementary files.")
    layout = _layout(sample[0], about_samples, sample[1:], 0, 1, options)
    varying = [_geo_annotation(heading, cells) for heading, cells in layout.text_rows if len(set(cells[1:])) > 1]
    return read_table(_until_end(read_chunks(location, options.encoding)), replace(layout, text_rows=varying))


def _geo_annotation(heading: str, cells: list[str]) -> tuple[str, list[str]]:
    """Characteristics are written as "age: 58"."""
    keys, colons, values = zip(*(cell.partition(": ") for cell in cells[1:]), strict=True)
    if "characteristics" in heading and len(set(keys)) == 1 and all(colons):
        return keys[0], ["", *values]
    return heading.removeprefix("!Sample_"), cells


def _until_end(chunks: Iterable[Line]) -> Iterator[Line]:
    for number, text in chunks:
        table, end, _ = text.partition(_GEO_END)
        yield Line(number, table)
        if end:
            return
    raise InputError(f"the table has no closing {_GEO_END}. The file is truncated.")


def _cells(line: Line) -> list[str]:
    return [cell.strip() for cell in split(line.text.rstrip("\t"), "\t")]


def _layout(
    header: Line, text_rows: list[Line], body: list[Line], name_column: int, n_leading: int, options: ReadOptions
) -> Layout:
    """For a table whose values follow `n_leading` other columns."""
    options.allow("this format, which fixes its own layout", "encoding", "decimal", "missing_words")
    if not body:
        raise InputError("it has a header, but no rows.")
    headings = _cells(header)
    width, described = len(headings), [_cells(line) for line in text_rows]
    if width <= n_leading:
        raise InputError("it has no column of values.")
    return Layout(
        separator="\t",
        decimal=options.decimal or find_decimal([cell for line in body for cell in _cells(line)[n_leading:]]),
        first_line=body[0].number,
        headings=headings,
        kinds=ColumnKinds(list(range(n_leading, width)), name_column, sorted(set(range(n_leading)) - {name_column})),
        header_text=header.text,
        text_rows=[(cells[0], (cells + [""] * width)[:width]) for cells in described],
        n_trailing=max(len(split(body[0].text, "\t")) - width, 0),
        missing_words=options.missing_words or (),
    )
