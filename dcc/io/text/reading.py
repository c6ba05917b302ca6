"""Matrices in delimited text files."""

from collections.abc import Iterable

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.column_kinds import set_aside_notes
from dcc.io.tables.long_tables import read_entries
from dcc.io.text.layout import Layout, find_layout
from dcc.io.text.lines import Line, read_chunks, read_lines
from dcc.io.text.parsing import parse_rows
from dcc.io.text.totals import without_totals
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Annotation, Names
from dcc.matrix.sources import DenseSource
from dcc.storage.location import Location
from dcc.storage.spill import Growing, GrowingTexts

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**20


def read_text(location: Location, options: ReadOptions) -> Matrix:
    layout = find_layout(take_sample(read_lines(location, options.encoding)), options)
    chunks = read_chunks(location, options.encoding)
    if not (roles := layout.roles):
        return without_totals(read_table(chunks, layout))
    batches = ((rows.texts[roles[0]], rows.texts[roles[1]], rows.values) for rows in parse_rows(chunks, layout))
    return read_entries(batches, layout.headings, roles)


def take_sample(lines: Iterable[Line]) -> list[Line]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line.text)
        if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) >= 20):
            break
    return sample


def read_table(chunks: Iterable[Line], layout: Layout) -> Matrix:
    if not layout.value_columns:
        raise InputError("no column is numeric.")
    values, n_empty = Growing(np.float64), 0
    growing = {
        position: GrowingTexts() for position in (layout.name_column, *layout.text_columns) if position is not None
    }
    for rows in parse_rows(chunks, layout):
        values.extend(rows.values)
        n_empty += rows.n_empty
        for position, texts in growing.items():
            texts.extend(rows.texts[position])
    array = values.finish().reshape(-1, len(layout.value_columns))
    finished = {position: texts.finish() for position, texts in growing.items()}
    described = tuple(Annotation(layout.headings[position], finished[position]) for position in layout.text_columns)
    row_names = Names(len(array), None if layout.name_column is None else finished[layout.name_column], described)

    def of_values(cells: list[str]) -> np.ndarray:
        return np.array(cells, object)[layout.value_columns]

    column_names = Names(
        array.shape[1],
        of_values(layout.headings) if layout.header_text else None,
        tuple(Annotation(heading, of_values(cells)) for heading, cells in layout.text_rows),
    )
    notes = layout.notes + set_aside_notes(row_names, column_names)
    if n_empty and layout.name_column is None:
        notes += (
            f"Skipped {n_empty:,} empty row(s), so positions differ from the file's. Write NA to keep such a row.",
        )
    return Matrix(DenseSource(array), row_names, column_names, notes=notes)
