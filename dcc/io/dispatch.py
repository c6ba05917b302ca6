"""Picking the reader for a path or an object."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import scipy.sparse
import zarr

from dcc._utils.errors import ExtraDimensionError, InputError, unexpected_errors
from dcc.io.backing import backing_of
from dcc.io.formats import (
    anndata,
    array_files,
    arrays,
    cube_files,
    cubes,
    expression,
    frames,
    hdf5_matrices,
    matrix_market,
    zarr_stores,
)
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

_READERS: dict[str, Callable[[Location, ReadOptions], Matrix]] = {
    **dict.fromkeys(("xlsx", "xlsm", "xls"), read_excel),
    **dict.fromkeys(("parquet", "pq"), frames.read_parquet),
    **dict.fromkeys(("h5", "hdf5"), hdf5_matrices.read_10x_h5),
    "biom": array_files.read_biom,
    "gctx": hdf5_matrices.read_gctx,
    **dict.fromkeys(("h5ad", "h5mu"), anndata.read_h5ad),
    "loom": hdf5_matrices.read_loom,
    "mat": array_files.read_mat,
    "npy": read_npy,
    "npz": array_files.read_npz,
}
_NETCDF = ("nc", "nc4")
_FOREIGN = re.compile(r"arrow|feather|gzip|ods|pickle|pkl|rda|rdata|rds|tar|tiff?|xlsb|zst")


def read_path(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    """`codes` mark missing cells. Only a cube needs them this early, to tell which pixels are empty."""
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    try:
        with unexpected_errors():
            return (_read_file if location.is_file() else _read_folder)(location, options, codes)
    except InputError as error:
        if str(location) in str(error):
            raise
        kind = ExtraDimensionError if isinstance(error, ExtraDimensionError) else InputError
        raise kind(f"{location}: {error}") from error.__cause__


def _read_file(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if location.name.lower().endswith(".zip"):
        return read_path(_content_of(location), options, codes)
    suffix = location.suffix
    if location.is_compressed and suffix in (*_READERS, *_NETCDF):
        raise InputError("only text is read compressed. Unpack the file first.")
    if suffix in _READERS:
        return _READERS[suffix](location, options)
    if suffix in _NETCDF:
        return cube_files.read_netcdf(location, options, codes)
    if suffix in ("mtx", "mm"):
        return matrix_market.read_matrix_market(location, options)
    if _FOREIGN.fullmatch(suffix):
        raise InputError(f"dcc does not read .{suffix} files. Save the matrix as CSV, h5ad, .mtx or .npy.")
    options.allow("a text file", *TEXT_OPTIONS)
    return (expression.find_reader(location, options) or read_text)(location, options)


def _content_of(archive: Location) -> Location:
    """The one file, Zarr store or 10x folder in a zip."""
    place = archive.inside_zip()
    while not (place.is_zarr() or matrix_market.matrix_files(place) or place.is_file()):
        names = [name for name in place.children() if not name.startswith(("__MACOSX", "."))]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Name one, as in zip://NAME::{archive.name}.")
        place /= names[0]
    return place


def _read_folder(folder: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if not folder.is_zarr():
        if len(found := matrix_market.matrix_files(folder)) > 1:
            raise InputError(f"there are several matrices: {listed(found)}. Add one's name to the path.")
        if found:
            return _read_file(folder / found[0], options, codes)
        if folder.suffix == "parquet" or any(name.endswith(".parquet") for name in folder.children()):
            return frames.read_parquet(folder, options)
    node = open_node(folder)
    if zarr_stores.is_variable(node) and folder.parent != folder and folder.parent.is_zarr():
        return _read_cube(open_node(folder.parent), folder.parent, replace(options, variable=folder.name), codes)
    return _read_zarr(node, folder, options, codes)


def _read_zarr(node: Any, location: Location | None, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if isinstance(node, zarr.Group) and not header_of(node):
        if anndata.is_anndata(node):
            return anndata.read_anndata_group(node, location, options)
        if options.variable or any(zarr_stores.is_variable(array) for _, array in node.arrays()):
            return _read_cube(node, location, options, codes)
    is_matrix = header_of(node) or "encoding-type" in node.attrs
    options.allow("this Zarr store", *([] if is_matrix else ["layer_dims"]))
    return zarr_stores.read_member(node, location, options.layer_dims)


def _read_cube(group: Any, location: Location | None, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    with watching([Opened.at(location)] if location else []):
        return cube_files.read_zarr_cube(group, options, codes)


def read_object(X: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    X, package = flattened(X), type(X).__module__.partition(".")[0]
    if isinstance(X, pd.DataFrame):
        return frames.read_frame(X, options)
    if hasattr(X, "obs_names") and hasattr(X, "layers"):
        return anndata.read_anndata(X, options, lambda values: read_object(values, ReadOptions(), ()))
    if package == "xarray":
        with watching([Opened.at(location) for location in backing_of(X)]):
            return cubes.read_xarray(X, options, codes)
    if package == "zarr":
        location = zarr_stores.location_of(X)
        if location:
            return _read_folder(location, options, codes)
        if zarr_stores.is_variable(X) and X.path:
            group = zarr.open_group(X.store, path=X.path.rpartition("/")[0], mode="r")
            return _read_cube(group, None, replace(options, variable=X.basename), codes)
        return _read_zarr(X, None, options, codes)
    is_matrix = isinstance(X, Matrix) or scipy.sparse.issparse(X) or hasattr(X, "columns")
    options.allow(f"an input of type {type(X).__name__}", *([] if is_matrix else ["layer_dims"]))
    if isinstance(X, Matrix):
        return X
    if package == "dask":
        matrix = arrays.read_dask_frame(X) if hasattr(X, "columns") else arrays.read_dask_array(X, options.layer_dims)
    else:
        matrix = arrays.read_sparse(X) if scipy.sparse.issparse(X) else arrays.read_array(X, options.layer_dims)
    return replace(matrix, opened=tuple(map(Opened.at, backing_of(X))))
