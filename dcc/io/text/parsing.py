"""Parsing the rows of a text table, a chunk at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from dcc._utils.errors import InputError
from dcc.io.tables.cells import MISSING_SPELLINGS, WHITESPACE, is_number, split, to_number
from dcc.io.tables.column_kinds import is_total
from dcc.io.text.layout import Layout
from dcc.io.text.lines import Line, lines_of
from dcc.matrix.names import counted
from dcc.storage.spill import POOL

_NULLS = sorted({form for word in MISSING_SPELLINGS for form in (word, word.upper(), word.title())} | {"NaN"})
# Arrow takes some 10 kB for each.
_MOST_ARROW_COLUMNS = 2**15


@dataclass(frozen=True)
class Rows:
    """A chunk: its value columns as one array, and its other columns by position."""

    values: np.ndarray
    texts: dict[int, pa.Array]
    # Lines of bare separators that were skipped among these.
    n_empty: int = 0


def parse_rows(chunks: Iterable[Line], layout: Layout) -> Iterator[Rows]:
    for chunk in chunks:
        if (n_skipped := layout.first_line - chunk.number) > 0:
            chunk = Line(layout.first_line, "".join(chunk.text.split("\n", n_skipped)[n_skipped:]))
        if rows := _parse(chunk, layout):
            yield rows


def _parse(chunk: Line, layout: Layout) -> Rows | None:
    """Arrow is fast but strict, and cannot say where it stumbled. So each attempt tidies more than the last."""
    n_lines = chunk.text.count("\n") + (not chunk.text.endswith("\n"))
    # A row without values may be a line of bare separators.
    if (rows := _by_arrow(chunk.text, n_lines, layout)) and not np.isnan(rows.values).all(axis=1).any():
        return rows
    rows = _parse_lines(chunk, layout)
    n_empty = sum(bool(text) and not text.replace(layout.separator, "") for text in chunk.text.split("\n"))
    return rows and replace(rows, n_empty=n_empty)


def _parse_lines(chunk: Line, layout: Layout) -> Rows | None:
    if not (lines := [line for line in lines_of([chunk]) if not _is_remark(line, layout)]):
        return None
    is_spaced = layout.separator == WHITESPACE and '"' not in chunk.text
    texts = (" ".join(line.text.split()) if is_spaced else line.text for line in lines)
    if rows := _by_arrow("\n".join(texts), len(lines), layout):
        return rows
    numbers, cells = zip(*(_by_cell(line, layout) for line in lines), strict=True)
    others = set(range(len(layout.headings))) - set(layout.kinds.values)
    return Rows(np.array(numbers), {at: pa.array([own[at] for own in cells], memory_pool=POOL) for at in others})


def _is_remark(line: Line, layout: Layout) -> bool:
    """A comment, the header again where files were joined, or the total below triplets."""
    if line.text.startswith("#"):
        return len(cells := split(line.text, layout.separator)) < len(layout.headings) or not any(cells[1:])
    if line.text == layout.header_text:
        return not any(map(is_number, split(line.text, layout.separator)))
    if layout.roles and is_total(line.text[:20].partition(layout.separator)[0].strip('"')):
        cells = split(line.text, layout.separator) + [""] * len(layout.headings)
        return not all(cells[position] for position in layout.roles[:2])
    return False


def _by_arrow(text: str, n_lines: int, layout: Layout) -> Rows | None:
    separator, width, numeric = layout.separator, len(layout.headings), set(layout.kinds.values)
    if len(separator.encode()) > 1:
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    is_padded = separator == WHITESPACE and (text[:1] == " " or any(run in text for run in ("  ", "\t", "\n ", " \n")))
    if is_padded or width > _MOST_ARROW_COLUMNS:
        return None
    types = [pa.float64() if position in numeric else pa.string() for position in range(width)]
    named = {str(position): kind for position, kind in enumerate(types + [pa.null()] * layout.n_trailing)}
    content = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=list(named), use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=named, null_values=[*_NULLS, *layout.missing_words], decimal_point=layout.decimal or "."
            ),
            memory_pool=POOL,
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != n_lines:
        return None
    batch = table.combine_chunks(POOL).to_batches()[0]
    numbers = batch.select(layout.kinds.values)
    values = numbers.to_tensor(null_to_nan=True, memory_pool=POOL).to_numpy() if numeric else np.ones((n_lines, 1))
    others = (position for position in range(width) if position not in numeric)
    texts = {at: pyarrow.compute.utf8_trim_whitespace(batch[at], memory_pool=POOL) for at in others}
    return None if np.isinf(values).any() else Rows(values, texts)


def _by_cell(line: Line, layout: Layout) -> tuple[np.ndarray, list[str]]:
    cells, width = [cell.strip() for cell in split(line.text, layout.separator)], len(layout.headings)
    if len(cells) < width or any(cells[width:]):
        raise InputError(
            f"line {line.number} has {counted(len(cells), 'field')} where the table has {width}. "
            "Complete or remove that line; if it is the last, the file may be truncated."
        )
    numbers = np.ones(max(len(layout.kinds.values), 1))
    for place, at in enumerate(layout.kinds.values):
        try:
            numbers[place] = np.nan if cells[at] in layout.missing_words else to_number(cells[at], layout.decimal)
        except ValueError as error:
            advice = "Correct it, name it with missing= if it marks a gap, or pick the data with columns= (--columns)."
            if layout.kinds.categorical:
                advice += " If it is a category, list all columns of categories in categorical= (--category)."
            raise InputError(f"line {line.number}, column {layout.headings[at]!r}: {error}. {advice}") from None
    return numbers, cells
