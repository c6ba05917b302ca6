"""Matrices in delimited text files."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow.compute

from dcc.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.readers.long_tables import read_entries
from dcc.matrix.readers.options import ReadOptions
from dcc.matrix.readers.text_layout import Layout, find_layout
from dcc.matrix.readers.text_lines import Line, read_lines
from dcc.matrix.readers.text_table import Rows, parse_rows
from dcc.matrix.sources import DenseSource
from dcc.storage.location import Location
from dcc.storage.spill import Growing

_SUMMARY_NAMES = {"total", "totals", "grand total"}
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**20


def read_text(location: Location, options: ReadOptions) -> Matrix:
    lines = read_lines(location, options.encoding)
    sample = _take_sample(lines)
    try:
        layout = find_layout(sample, options)
        return (_read_triplets if layout.roles else _read_matrix)(chain(sample, lines), layout)
    except InputError as error:
        if str(location) in str(error):
            raise
        raise InputError(f"{location}: {error}") from None


def _take_sample(lines: Iterable[Line]) -> list[Line]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line.text)
        if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) >= 20):
            break
    return sample


def _read_triplets(lines: Iterable[Line], layout: Layout) -> Matrix:
    def names(rows: Rows, role: int) -> pd.Series:
        assert layout.roles
        return pyarrow.compute.utf8_trim_whitespace(rows.texts[layout.roles[role]]).dictionary_encode().to_pandas()

    return read_entries((names(rows, 0), names(rows, 1), rows.values) for rows in parse_rows(lines, layout))


def _read_matrix(lines: Iterable[Line], layout: Layout) -> Matrix:
    if not layout.value_columns:
        raise InputError("no column is numeric.")
    values, names = Growing(np.float64), []
    for rows in parse_rows(lines, layout):
        values.extend(rows.values)
        if layout.name_column is not None:
            names += [name.strip() for name in rows.texts[layout.name_column].to_pylist()]
    array = values.finish().reshape(-1, len(layout.value_columns))
    headings = [layout.headings[position] for position in layout.value_columns]
    if names[:1] == [""] and len(array) > 1 and np.isnan(array[0]).all():
        # A line of units, which are all "-" for plain numbers.
        names, array = names[1:], array[1:]
    notes = []
    if set_aside := [layout.headings[position] for position in layout.text_columns]:
        notes.append(f"Text columns set aside: {listed(set_aside)}.")
    if names and names[-1].lower() in _SUMMARY_NAMES:
        raise InputError(
            f"the last row, {names[-1]!r}, looks like a summary of the others. Remove it, or rename it if it is data."
        )
    return Matrix(
        DenseSource(array),
        Names.of(names) if names else Names(len(array)),
        Names.of(headings) if layout.has_header else Names(len(headings)),
        notes=tuple(notes),
    )
