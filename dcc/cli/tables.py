"""Small tables that commands read and write: pairs, features and predictions."""

from dataclasses import replace
from functools import partial
from typing import Any

import click
import pandas as pd

from dcc._utils.errors import InputError
from dcc.analysis.export import safe_csv
from dcc.io.tables.cells import find_decimal, is_missing, is_number, to_number
from dcc.io.tables.roles import roles_by_heading
from dcc.io.text.lines import read_lines
from dcc.io.text.small_tables import read_cells
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.storage.location import Location
from dcc.storage.ownership import Output


def read_names(path: str, known: pd.Index) -> pd.Index:
    """One a line."""
    return _typed_like([line.text.strip().strip('"') for line in read_lines(Location.of(path), None)], known)


def read_features(path: str, names: pd.Index, options: dict[str, Any]) -> pd.DataFrame:
    """A header, then a name and its features on each line."""
    headings, *lines = read_cells(Location.of(path), options)
    index = _typed_like([headings[0], *(line[0] for line in lines)], names)
    if index[0] in names:
        raise InputError(f"{path} starts with the name {index[0]!r}. Add a header line that names the features.")
    table = pd.DataFrame([line[1:] for line in lines], index[1:].infer_objects(), headings[1:])
    return table.mask(table.map(is_missing)).apply(_numeric_if_possible)


def read_batches(path: str, names: pd.Index, options: dict[str, Any]) -> pd.Series:
    """A name and its batch on each line, under any header. Batches stay text: plate 1.1 is not plate 1.10."""
    lines = read_cells(Location.of(path), options)
    if len(lines[0]) != 2:
        raise InputError(f"{path} must have two columns, a name and its batch. It has {len(lines[0])}.")
    index = _typed_like([line[0] for line in lines], names)
    return pd.Series([line[1] for line in lines], index).iloc[int(index[0] not in names) :]


def _numeric_if_possible(column: pd.Series) -> pd.Series:
    cells = column.dropna().tolist()
    if not all(map(is_number, cells)):
        return column
    try:
        return column.map(partial(to_number, decimal=find_decimal(cells)), na_action="ignore").astype(float)
    except ValueError as error:
        raise InputError(
            f"The feature {column.name!r} has unclear numbers. Use decimal points, and no thousands separator."
        ) from error


def with_names_like(matrix: Matrix, rows: pd.Index, columns: pd.Index) -> Matrix:
    pairs = (matrix.rows, rows), (matrix.columns, columns)
    ours, theirs = (
        Names.of(_typed_like(names.index.astype(str).tolist(), known)) if _needs_typing(names, known, matrix) else names
        for names, known in pairs
    )
    return replace(matrix, rows=ours, columns=theirs)


def _needs_typing(names: Names, known: pd.Index, matrix: Matrix) -> bool:
    """One log has text for names as CSV, and numbers as Parquet."""
    return names.index.dtype.kind == "O" or (matrix.is_log and known.dtype.kind == "O")


def read_pairs(path: str, rows: pd.Index, columns: pd.Index, options: dict[str, Any]) -> pd.DataFrame:
    """The first two columns, or those whose headings say so. A first line that names nothing known is a header."""
    lines = read_cells(Location.of(path), options)
    found = roles_by_heading(lines[0])
    first, second = (found[0], found[1]) if found[0] is not None and found[1] is not None else (0, 1)
    table = pd.DataFrame(
        {
            "row": _typed_like([line[first] for line in lines], rows),
            "column": _typed_like([line[second] for line in lines], columns),
        }
    )
    is_strange = table.row[0] not in rows and table.column[0] not in columns
    is_worded = not any(character.isdigit() for character in lines[0][first] + lines[0][second])
    return table[int(options.get("header", is_strange and is_worded)) :].infer_objects().copy()


def write_table(table: pd.DataFrame, output: Output | None) -> None:
    if output is None:
        click.echo(safe_csv(table), nl=False)
    else:
        output.write_text(safe_csv(table))


def _typed_like(texts: list[str], known: pd.Index) -> pd.Index:
    """A file has only text, so "7" means 7 where the fit's names are numbers."""
    if known.dtype.kind in "iu":
        digits = (text.removesuffix(".0") for text in texts)
        return pd.Index([int(own) if own.removeprefix("-").isdecimal() else own for own in digits])
    if known.dtype.kind in "fM":
        typed = (
            pd.to_numeric(texts, "coerce")
            if known.dtype.kind == "f"
            else pd.to_datetime(texts, "coerce", format="ISO8601")
        )
        return pd.Index([text if pd.isna(name) else name for text, name in zip(texts, typed, strict=True)])
    return pd.Index(texts)
