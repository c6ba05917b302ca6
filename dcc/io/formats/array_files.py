"""Files of named arrays, which their libraries load whole: NumPy's .npz, MATLAB's .mat, and BIOM."""

import json
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import unreadable_as
from dcc._utils.optional import require
from dcc.io.formats.arrays import read_array, read_sparse
from dcc.io.formats.hdf5 import open_hdf5
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.steps import Transpose
from dcc.storage.location import Location

_NUMERIC_CLASS = re.compile(rb"double|single|logical|u?int\d+")


def read_npz(location: Location, options: ReadOptions) -> Matrix:
    options.allow("a .npz file", "variable")
    with location.as_local() as path, unreadable_as("a .npz file of numbers"), np.load(path) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            options.allow("a sparse .npz file")
            return read_sparse(scipy.sparse.load_npz(path))
        shapes = {name: _npy_shape(arrays.zip.open(f"{name}.npy")) for name in arrays}
        return read_array(arrays[_chosen(shapes, options)])


def _npy_shape(file: Any) -> tuple[int, ...]:
    formats = np.lib.format
    with file:
        is_first_version = formats.read_magic(file) == (1, 0)
        return (formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0)(file)[0]


def read_mat(location: Location, options: ReadOptions) -> Matrix:
    from scipy.io import matlab

    options.allow("a .mat file", "variable")
    with unreadable_as("a .mat file"), location.open() as file:
        is_hdf5 = matlab.matfile_version(file)[0] == 2
        # SciPy's listing fails on a string or a table. Its reader may give them all one name, and warn of that.
        with warnings.catch_warnings(action="ignore", category=matlab.MatReadWarning):
            arrays = {} if is_hdf5 else _numeric(matlab.loadmat(file, variable_names=[options.variable]))
            if not is_hdf5 and not arrays:
                arrays = _numeric(matlab.loadmat(file))
    if is_hdf5:
        return _read_hdf5_mat(location, options)
    values = arrays[_chosen({name: own.shape for name, own in arrays.items()}, options)]
    return read_sparse(values) if scipy.sparse.issparse(values) else read_array(values)


def _numeric(loaded: dict[str, Any]) -> dict[str, Any]:
    return {name: own for name, own in loaded.items() if not name.startswith("__") and own.dtype.kind in "biufc"}


def _read_hdf5_mat(location: Location, options: ReadOptions) -> Matrix:
    """Version 7.3, which SciPy does not read. Its arrays lie by columns."""
    with open_hdf5(location, "a .mat file") as file:
        shapes: dict[str, tuple[int, ...]] = {}
        for name, node in file.root.items():
            if "MATLAB_sparse" in node.attrs:
                shapes[name] = (len(node["jc"]) - 1, int(node.attrs["MATLAB_sparse"]))
            elif _NUMERIC_CLASS.fullmatch(node.attrs.get("MATLAB_class", b"")) and hasattr(node, "shape"):
                shapes[name] = node.shape
        node = file.root[name := _chosen(shapes, options)]
        if "MATLAB_sparse" in node.attrs:
            return file.sparse([node["jc"], node["ir"], node["data"]], shapes[name]).changed_by(Transpose())
        return file.dense(node).changed_by(Transpose())


def _chosen(shapes: dict[str, tuple[int, ...]], options: ReadOptions) -> str:
    """A vector, such as of labels, is taken only when it is asked for."""
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    return options.variable if options.variable in shapes else options.chosen("variable", matrices)


def read_biom(location: Location, options: ReadOptions) -> Matrix:
    options.allow("a BIOM file")
    biom = require("biom", "biom", distribution="biom-format")
    with location.as_local() as path, unreadable_as("a BIOM file"):
        if require("h5py", "anndata").is_hdf5(path):
            table = biom.load_table(path)
        else:
            # The library insists on two fields that some writers leave out.
            table = biom.Table.from_json({"date": None, "generated_by": None} | json.loads(Path(path).read_bytes()))
    rows, columns = (_biom_names(table, axis) for axis in ("observation", "sample"))
    return replace(read_sparse(table.matrix_data), rows=rows, columns=columns, absent_stated=True)


def _biom_names(table: Any, axis: str) -> Names:
    """A list, such as a taxonomy, becomes one text."""
    metadata = pd.DataFrame([dict(item or {}) for item in table.metadata(axis=axis) or ()])
    joined = metadata.map(lambda cell: "; ".join(map(str, cell)) if isinstance(cell, list) else cell)
    return Names.of(table.ids(axis), joined)
