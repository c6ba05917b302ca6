"""`dcc.open` and `dcc.convert`."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from dcc._utils.errors import ExtraDimensionError, InputError
from dcc._utils.progress import showing_bars, wants_progress
from dcc._utils.validation import check_choice, check_integer
from dcc.io import dispatch
from dcc.io.backing import inputs_of
from dcc.io.description import described, repeat_notes
from dcc.io.formats import zarr_stores
from dcc.io.options import FittedHeadings, ReadOptions
from dcc.io.several import view_inputs
from dcc.io.tables.categories import WithCategories
from dcc.io.writing import write_matrix
from dcc.matrix.derived import Transposed
from dcc.matrix.names import listed
from dcc.matrix.sources import DenseSource, SparseSource
from dcc.matrix.steps import MarkMissing, SetAbsent, Step, Transpose
from dcc.prepare.matrix import Matrix
from dcc.prepare.networks import as_network
from dcc.storage.changes import watching
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output


def open(
    X: Any,
    *,
    absent: str | None = None,
    missing: float | str | Sequence[float | str] | None = None,
    transpose: bool = False,
    block_rows: int | None = None,
    storage_options: dict[str, Any] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    triplets: bool | Sequence[str] | None = None,
    set_aside: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    duplicates: str | None = None,
    time: str | bool | None = None,
    categorical: bool | str | Sequence[str] | None = None,
    network: bool | None = None,
    feature_type: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    variable: str | Sequence[str] | None = None,
    row_dims: str | Sequence[str] | None = None,
    column_dims: str | Sequence[str] | None = None,
    layer_dims: str | int | Sequence[str] | None = None,
    prepared: bool | None = None,
    progress: bool | None = None,
) -> Matrix:
    """Open a matrix without loading it into memory.

    Parameters
    ----------
    X : path, URL, or a NumPy, SciPy, pandas, Zarr, Dask, xarray or AnnData object
        NaN marks a missing cell.
    absent : "zero" or "missing", optional
        What a cell absent from sparse input means. By default zero, but missing for triplets unless their
        values are headed as counts or quantities.
    missing : number, text or a list of them, optional
        Codes that also mark a missing cell, such as 99, -1 or "ND".
    transpose : bool, default False
        Swap rows and columns.
    block_rows : int, optional
        Rows per unit of work. By default a block has about 4 million cells, or 2 million sparse entries.
    storage_options : dict, optional
        Passed to fsspec for a URL.
    separator, decimal, encoding : str, optional
        For text files. The first two are detected; the encoding is UTF-8 unless given.
    header, row_names : bool, optional
        Whether a table's first row and first column hold names. Needed only when dcc asks.
    triplets : bool, or two or three column names, optional
        Whether a table is a log of (row, column, value) entries, or which of its columns are. Usually detected.
        Pairs without a value are counted.
    duplicates : "sum", "mean" or "last", optional
        What to keep of a pair that a log gives more than once. Without it, that is refused, but counts are summed, and
        so are quantities that have times.
    time : str or False, optional
        The heading of a log's dates or times, which `Recommender` and `holdout` use. By default, a column with a
        heading such as "date" or "timestamp". With False, none is kept.
    categorical : bool or list of str, optional
        Whether a table's text columns are data, or which columns are categories, even if they hold numbers. Each
        category becomes a column of 0 and 1, named as in "island=Biscoe".
    network : bool, optional
        Whether `X` is an edge list or a square matrix of links. The same nodes are then on both axes, each link counts
        in both directions, and `NBCC` gives one label a node.
    columns : str or list of str, optional
        The data columns of a table: a regular expression that their headings contain, or the headings.
    feature_type : str, optional
        Which features of a 10x matrix to keep, such as "Gene Expression".
    set_aside : str or list of str, optional
        Headings of numeric columns that describe the rows, to be kept as annotations like the text columns.
    sheet, layer, variable : str, optional
        Which part of an Excel workbook, of AnnData ("raw" too) or of a Dataset, .h5mu, .mat or .npz file to read.
    row_dims, column_dims : str or list of str, optional
        The dimensions of a cube that form the rows, and the columns. One is enough: the other gets the rest.
    layer_dims : str, list of str or int, optional
        For `Triclustering`: those that form the layers. "variable" stands for a Dataset's variables, which `variable`
        may list. For a plain array of three dimensions, it is the position of one.
    prepared : bool, optional
        For a fitted model: True to take `X` as it is, and False to give it the fit's steps. Needed only when dcc asks.
    progress : bool, optional
        Show progress while a file is read. By default only in terminals and notebooks.

    Examples
    --------
    >>> import dcc
    >>> dcc.open([[1, 2, 3], [4, 5, 6]]).shape
    (2, 3)
    """
    X, view_name = _only_view(X)
    if not isinstance(categorical, bool | FittedHeadings | None):
        categorical = tuple(map(str, np.atleast_1d(categorical)))
    if categorical and (network or duplicates or triplets not in (None, False)):
        raise InputError("categorical= applies to a table with a line for each row, and not to a log or a network.")
    triplets = list(triplets) if is_list_like(triplets) else triplets  # type: ignore[arg-type]
    check_choice("absent", absent, (None, "zero", "missing"))
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("duplicates", duplicates, (None, "sum", "mean", "last"))
    if (columns is not None and (duplicates or triplets not in (None, False))) or (duplicates and triplets is False):
        raise InputError("columns= applies to a matrix, and duplicates= to a log, whose columns triplets= names.")
    if (
        time is not None
        and time is not False
        and (not isinstance(time, str) or triplets is False or columns or categorical)
    ):
        raise InputError("time= takes the heading of a log's times, or False.")
    check_integer("block_rows", block_rows, 1)
    if separator is not None and (not isinstance(separator, str) or not separator or set(separator) & set('"\r\n')):
        raise InputError(f"separator must be text such as ',' or ';', not {separator!r}.")
    codes, words = _missing_codes(missing)
    aside = None if set_aside is None else tuple(map(str, np.atleast_1d(set_aside)))
    options = ReadOptions(
        separator, decimal, encoding, header, row_names, triplets, aside, sheet, layer, variable, row_dims, column_dims
    )
    picked = columns if columns is None or isinstance(columns, str) else tuple(map(str, np.atleast_1d(columns)))
    options = replace(options, columns=picked, duplicates=duplicates, feature_type=feature_type, layer_dims=layer_dims)
    options = replace(options, categorical=categorical or None, network=bool(network) or None, time=time)
    gaps = (*(f"{code:.15g}" for code in codes), *words)
    given, options = options.given(), replace(options, missing_words=words or None, missing_categories=gaps or None)
    with showing_bars(progress):
        if isinstance(X, str | os.PathLike):
            location = Location.of(X, storage_options)
            changes = {"absent": absent, "missing": (*codes, *words) or None, "transpose": bool(transpose)}
            matrix = Matrix.of(dispatch.read_path(location, options, codes))
            matrix = replace(matrix, origin={"X": repr(location), **changes, **given})
        else:
            matrix = Matrix.of(dispatch.read_object(X, options, codes))
            matrix = replace(matrix, origin=None) if absent or codes or transpose or network else matrix
        matrix = replace(matrix, inputs=inputs_of(X, storage_options), view_name=view_name or matrix.view_name)
        if absent is not None:
            matrix = _with_absent(matrix, absent)
        if codes:
            matrix = _with_codes(matrix, codes)
        if network:
            matrix = as_network(matrix)
        if transpose:
            matrix = _transposed(matrix)
    if prepared is not None:
        matrix = replace(matrix, is_prepared=bool(prepared))
    if not isinstance(X, Matrix) and not matrix.is_converted:
        matrix = replace(matrix, notes=matrix.notes + repeat_notes(matrix))
    return matrix if block_rows is None else replace(matrix, block_rows=int(block_rows))


def open_three_way(X: Any, **options: Any) -> Matrix:
    """Unless `options` say otherwise, a third dimension is the layers, and so are a Dataset's variables."""
    try:
        return open(X, **options)
    except ExtraDimensionError:
        if "layer_dims" in options:
            raise
    return open(X, **options, layer_dims=-1)


def convert(
    X: Any, output: PathLike, *, overwrite: bool = False, progress: bool | None = None, **options: Any
) -> Matrix:
    """Write any input of `dcc.open` as chunked Zarr, streaming, and return the stored matrix.

    `options` are those of `dcc.open`. An existing store is replaced only with `overwrite=True`, and only
    once the new one is whole. With `progress`, it ends by printing what it understood.
    """
    location = Location.of(output, options.get("storage_options"))
    claimed = Output.claim(location, inputs=inputs_of(X, options.get("storage_options")), overwrite=overwrite)
    matrix = open(X, progress=progress, **options)
    with showing_bars(progress):
        write_matrix(matrix, claimed)
    notes = tuple(note for note in matrix.notes if "dcc convert" not in note)
    stored = replace(Matrix.of(zarr_stores.read_store(location)), notes=notes, origin={"X": repr(location)})
    if wants_progress(progress):
        print(described(stored), file=sys.stderr)
    return stored


def _only_view(X: Any) -> tuple[Any, str | None]:
    """A dictionary or a MuData of one matrix is that matrix, under a name."""
    inputs = None if isinstance(X, str | os.PathLike) else view_inputs(X)
    if inputs is None:
        return X, None
    if len(inputs.each) > 1:
        raise InputError(
            f"This takes one matrix, and was given the views {listed(list(inputs.each))}. "
            "Choose one of them, or make a DataFrame if they are columns. Only NBCC fits several at once."
        )
    ((name, (own, options)),) = inputs.each.items()
    return open(own, **options) if options else own, name


def _missing_codes(missing: Any) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """Those that are numbers, and those that are words."""
    codes, words = [], []
    for code in [] if missing is None else missing if isinstance(missing, list | tuple | np.ndarray) else [missing]:
        if isinstance(code, Real):
            codes.append(float(code))
        elif not isinstance(code, str):
            raise InputError(f"missing must be a number, a word, or a list of them, not {missing!r}.")
        elif re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", code):
            codes.append(float(code.replace(",", ".")))
        else:
            words.append(code)
    return tuple(codes), tuple(words)


def _with_codes(matrix: Matrix, codes: tuple[float, ...]) -> Matrix:
    advice = [f"missing={code:g}." for code in codes]
    matrix = replace(matrix, notes=tuple(note for note in matrix.notes if not note.endswith(tuple(advice))))
    if 0 in codes and matrix.absent == "zero":
        matrix = _with_absent(matrix, "missing")
    if matrix.steps or not isinstance(matrix.source, DenseSource | SparseSource | WithCategories):
        return _changed(matrix, MarkMissing(codes))
    return replace(matrix, source=replace(matrix.source, codes=matrix.source.codes + codes), counted_missing=None)


def _with_absent(matrix: Matrix, absent: str) -> Matrix:
    if matrix.absent is None:
        raise InputError("absent= applies to sparse input only. In a dense matrix, mark missing cells with NaN.")
    if absent != matrix.absent:
        matrix = _changed(matrix, SetAbsent(0.0 if absent == "zero" else np.nan))
    return replace(matrix, absent_stated=True)


def _transposed(matrix: Matrix) -> Matrix:
    matrix = _changed(matrix, Transpose())
    if not (matrix.absent and isinstance(matrix.source, Transposed)):
        return matrix
    # Sorted now, while progress is shown. The input is then free to change.
    with watching(matrix.opened):
        return replace(matrix, source=matrix.source.source, opened=())


def _changed(matrix: Matrix, step: Step) -> Matrix:
    """An option is part of reading, but after a step it is one more."""
    return matrix.then(step) if matrix.steps else matrix.changed_by(step)
