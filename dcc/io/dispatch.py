"""Picking the reader for a path or an object."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.io.backing import backing_of
from dcc.io.formats import anndata, arrays, cubes, expression, frames, matrix_market, zarr_stores
from dcc.io.formats.excel import read_excel
from dcc.io.formats.npy import read_npy
from dcc.io.options import TEXT_OPTIONS, ReadOptions
from dcc.io.tables.long_tables import flattened
from dcc.io.text.reading import read_text
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.storage.changes import Opened, watching
from dcc.storage.location import Location
from dcc.storage.stores import header_of, open_node

_FOREIGN = re.compile(r"arrow|feather|gzip|h5|hdf5|loom|mat|npz|ods|pickle|pkl|rda|rdata|rds|tar|tiff?|xlsb|zst")
_BINARY = ("h5ad", "nc", "nc4", "npy", "parquet", "pq", "xls", "xlsm", "xlsx")


def read_path(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    """`codes` mark missing cells. Only a cube needs them this early, to tell which pixels are empty."""
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    try:
        if location.fs.isfile(location.url):
            return _read_file(location, options, codes)
        return _read_folder(location, options, codes)
    except InputError as error:
        if str(location) in str(error):
            raise
        raise InputError(f"{location}: {error}") from None


def _read_file(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if location.is_compressed and location.suffix in _BINARY:
        raise InputError("only text is read compressed. Unpack the file first.")
    match location.suffix:
        case "xlsx" | "xlsm" | "xls":
            return read_excel(location, options)
        case "parquet" | "pq":
            return frames.read_parquet(location, options)
        case "h5ad":
            return anndata.read_h5ad(location, options)
        case "nc" | "nc4":
            return cubes.read_cube_file(location, options, codes, is_zarr=False)
        case "npy":
            options.allow("a NumPy file")
            return read_npy(location)
        case "mtx" | "mm":
            options.allow("MatrixMarket")
            return matrix_market.read_matrix_market(location)
        case suffix if _FOREIGN.fullmatch(suffix):
            raise InputError(f"dcc does not read .{suffix} files. Save the matrix as CSV, h5ad, .mtx or .npy.")
    options.allow("a text file", *TEXT_OPTIONS)
    return (expression.find_reader(location, options) or read_text)(location, options)


def _read_folder(folder: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if not folder.is_zarr():
        if len(found := matrix_market.matrix_files(folder)) > 1:
            raise InputError(f"there are several matrices: {listed(found)}. Add one's name to the path.")
        if found:
            return _read_file(folder / found[0], options, codes)
        if folder.suffix == "parquet" or any(name.endswith(".parquet") for name in folder.children()):
            return frames.read_parquet(folder, options)
    node = open_node(folder)
    if zarr_stores.is_variable(node) and folder.parent.is_zarr():
        return cubes.read_cube_file(folder.parent, replace(options, variable=folder.name), codes, is_zarr=True)
    if (
        hasattr(node, "arrays")
        and not header_of(node)
        and any(zarr_stores.is_variable(array) for _, array in node.arrays())
    ):
        return cubes.read_cube_file(folder, options, codes, is_zarr=True)
    return _read_zarr(node, folder, options)


def _read_zarr(node: Any, location: Location | None, options: ReadOptions) -> Matrix:
    if not header_of(node) and anndata.is_anndata(node):
        return anndata.read_anndata_group(node, location, options)
    options.allow("this Zarr store")
    return zarr_stores.read_member(node, location)


def read_object(X: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    X, package = flattened(X), type(X).__module__.partition(".")[0]
    if isinstance(X, pd.DataFrame):
        return frames.read_frame(X, options)
    if hasattr(X, "obs_names") and hasattr(X, "layers"):
        return anndata.read_anndata(X, options, lambda values: read_object(values, ReadOptions(), ()))
    if package == "xarray":
        with watching([Opened.at(location) for location in backing_of(X)]):
            return cubes.read_cube(X, options, codes)
    if package == "zarr":
        location = zarr_stores.location_of(X)
        return _read_folder(location, options, codes) if location else _read_zarr(X, None, options)
    options.allow(f"an input of type {type(X).__name__}")
    if isinstance(X, Matrix):
        return X
    if package == "dask":
        matrix = arrays.read_dask_frame(X) if hasattr(X, "columns") else arrays.read_dask_array(X)
    else:
        matrix = arrays.read_sparse(X) if scipy.sparse.issparse(X) else arrays.read_array(X)
    return replace(matrix, opened=tuple(map(Opened.at, backing_of(X))))
