"""Matrices in delimited text files."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dcc.io.options import ReadOptions
from dcc.io.tables.categories import table_matrix
from dcc.io.tables.column_kinds import ColumnKinds
from dcc.io.tables.long_tables import read_entries
from dcc.io.tables.roles import SAMPLE_LINES
from dcc.io.tables.summaries import without_tool_summaries, without_totals
from dcc.io.text.layout import Layout, find_layout
from dcc.io.text.lines import Line, read_chunks, read_lines
from dcc.io.text.parsing import parse_rows
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Annotation, Names
from dcc.matrix.sources import DenseSource
from dcc.storage.location import Location
from dcc.storage.reading_ahead import ahead
from dcc.storage.spill import Growing, GrowingTexts

# Any of these is enough: so many lines, with so many characters in all.
_ENOUGH = ((SAMPLE_LINES, 0), (200, 2**17), (20, 2**20), (4, 2**23))


def read_text(location: Location, options: ReadOptions) -> Matrix:
    layout = find_layout(take_sample(read_lines(location, options.encoding)), options)
    chunks = read_chunks(location, options.encoding)
    if not (roles := layout.roles):
        return without_tool_summaries(without_totals(read_table(chunks, layout, options)))
    time = layout.time
    batches = (
        (
            rows.texts[roles[0]],
            rows.texts[roles[1]],
            rows.values,
            None if time is None else rows.texts[time].to_pandas(),
        )
        for rows in parse_rows(chunks, layout)
    )
    return read_entries(ahead(batches), layout.headings, roles, time, options)


def take_sample(lines: Iterable[Line]) -> list[Line]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line.text)
        if any(len(sample) >= n_lines and size >= n_characters for n_lines, n_characters in _ENOUGH):
            break
    return sample


def read_table(chunks: Iterable[Line], layout: Layout, options: ReadOptions | None = None) -> Matrix:
    kinds, values, n_empty = layout.kinds, Growing(np.float64), 0
    growing = {position: GrowingTexts() for position in (kinds.name, *kinds.annotations) if position is not None}
    for rows in ahead(parse_rows(chunks, layout)):
        values.extend(rows.values)
        n_empty += rows.n_empty
        for position, texts in growing.items():
            texts.extend(rows.texts[position])
    finished = {position: texts.finish() for position, texts in growing.items()}
    # Lines without a number are parsed as ones, as a log's pairs are.
    array = values.finish().reshape(-1, len(kinds.values) or 1)[:, : len(kinds.values)]
    of_rows = tuple(Annotation(layout.headings[position], finished[position]) for position in kinds.annotations)
    of_columns = tuple(Annotation(title, np.array(cells, object)[kinds.values]) for title, cells in layout.text_rows)
    row_names = Names(len(array), None if kinds.name is None else finished[kinds.name], of_rows)
    if layout.header_text and kinds.name is not None:
        row_names = replace(row_names, heading=layout.headings[kinds.name] or None)
    headings = np.array(layout.headings, object)[kinds.values] if layout.header_text else None
    column_names = Names(array.shape[1], headings, of_columns)
    if n_empty and kinds.name is None:
        note = f"Skipped {n_empty:,} empty row(s), so positions differ from the file's. Write NA to keep one."
        kinds = replace(kinds, notes=(*kinds.notes, note))
    if kinds.categorical:
        array, row_names, kinds = _without_other_lines(array, row_names, kinds)
    return table_matrix(array, row_names, column_names, kinds, options or ReadOptions())


def _without_other_lines(numbers: np.ndarray, rows: Names, kinds: ColumnKinds) -> tuple[np.ndarray, Names, ColumnKinds]:
    """Among categories, a repeated header and a line of totals read like any row."""
    texts = [own for place, own in zip(kinds.annotations, rows.annotations, strict=True) if place in kinds.categorical]
    if kinds.values:
        lines = without_totals(
            Matrix(DenseSource(numbers), Names(rows.size, texts[0].values), Names(len(kinds.values)))
        )
        kept, kinds = np.arange(lines.shape[0]), replace(kinds, notes=kinds.notes + lines.notes)
    else:
        kept = np.flatnonzero(np.any([own.values[:] != own.heading for own in texts], axis=0))
    if len(kept) == rows.size:
        return numbers, rows, kinds
    # Rows without names are counted anew, as they are after any skipped line.
    taken = rows.take(kept)
    return numbers[kept], replace(taken, labels=None) if rows.labels is None else taken, kinds
