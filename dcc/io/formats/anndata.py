"""AnnData: objects, h5ad files and Zarr stores. Cells are rows, and genes are columns."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc.io.formats.zarr_stores import read_chunked, read_compressed, read_member
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import default_block_rows
from dcc.storage.location import Location
from dcc.storage.stores import StoredArray


@dataclass(frozen=True)
class _Hdf5Array:
    """Opens its file for each read, so that workers can too, and the user stays free to write results to it."""

    location: Location
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]
    stamp: str

    def __getitem__(self, selection: Any) -> np.ndarray:
        if self.location.stamp != self.stamp:
            raise InputError(f"{self.location} was changed after it was opened. Open it again.")
        with self.location.fs.open(self.location.url, "rb") as raw, require("h5py", "anndata").File(raw) as file:
            return file[self.path][selection]


def is_anndata(node: Any) -> bool:
    return hasattr(node, "keys") and (
        node.attrs.get("encoding-type") == "anndata" or {"obs", "var"} <= set(node.keys())
    )


def read_anndata(adata: Any, options: ReadOptions, read_object: Callable[[Any], Matrix]) -> Matrix:
    layers = {"X": adata, **({"raw": adata.raw} if adata.raw is not None else {})}
    layer = _chosen(options, [*layers, *filter(None, adata.layers)])
    if adata.isbacked and not adata.is_view and layer in layers:
        matrix = read_h5ad(Location.of(adata.filename), options)
    elif (values := layers[layer].X if layer in layers else adata.layers[layer]) is None:
        raise InputError(f"This AnnData has no X. Choose one of its layers, {listed(list(adata.layers))}, with layer=.")
    else:
        matrix = read_object(values)
    return _described(matrix, adata.obs, layers.get(layer, adata).var)


def read_anndata_group(group: Any, location: Location | None, options: ReadOptions) -> Matrix:
    path, var = _paths(group, options)
    read = require("anndata", "anndata").io.read_elem
    with unreadable_as("an AnnData store"):
        tables = read(group["obs"]), read(group[var])
    return _described(read_member(group[path], location and location / path), *tables)


def read_h5ad(location: Location, options: ReadOptions) -> Matrix:
    anndata, h5py = require("anndata", "anndata"), require("h5py", "anndata")
    stamp = location.stamp

    def lazy(dataset: Any) -> StoredArray:
        chunks = dataset.chunks or (default_block_rows(dataset.shape[-1] or 1), *dataset.shape[1:])
        return StoredArray(
            _Hdf5Array(location, dataset.name, dataset.shape, dataset.dtype, chunks, stamp), str(location)
        )

    with unreadable_as("an h5ad file"), location.fs.open(location.url, "rb") as raw, h5py.File(raw) as file:
        path, var = _paths(file, options)
        if isinstance(file["obs"], h5py.Dataset):
            obs, genes = _early_tables(anndata, location, is_raw=var != "var")
        else:
            obs, genes = anndata.io.read_elem(file["obs"]), anndata.io.read_elem(file[var])
        node = file[path]
        shape = (
            node.shape if isinstance(node, h5py.Dataset) else node.attrs.get("shape", node.attrs.get("h5sparse_shape"))
        )
        if tuple(shape) != (len(obs), len(genes)):
            raise InputError(
                f"{path} claims {shape[0]:,} x {shape[1]:,}, for {len(obs):,} cells and {len(genes):,} genes."
            )
        if isinstance(node, h5py.Dataset):
            return _described(read_chunked(lazy(node), location), obs, genes)
        is_by_rows = "csr" in str(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format")))
        arrays = [lazy(node[name]) for name in ("indptr", "indices", "data")]
    return _described(read_compressed(arrays, shape, is_by_rows, location), obs, genes)


def _early_tables(anndata: Any, location: Location, is_raw: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Before anndata 0.7, categories lay apart from their columns."""
    with warnings.catch_warnings(action="ignore"):
        adata = anndata.read_h5ad(location.url, backed="r")
    adata.file.close()
    return adata.obs, (adata.raw if is_raw else adata).var


def _paths(group: Any, options: ReadOptions) -> tuple[str, str]:
    """Where the chosen layer and its genes are."""
    raw = "raw." if "raw.X" in group else "raw/"
    layers = {
        name: paths for name, paths in {"X": ("X", "var"), "raw": (f"{raw}X", f"{raw}var")}.items() if paths[0] in group
    }
    layers |= {name: (f"layers/{name}", "var") for name in group.get("layers") or ()}
    return layers[_chosen(options, list(layers))]


def _chosen(options: ReadOptions, layers: list[str]) -> str:
    options.allow("AnnData", "layer")
    if (layer := options.layer or "X") not in layers:
        raise InputError(f"There is no layer {layer!r}. Choose one of {listed(layers, 20)} with layer= (--layer).")
    return layer


def _described(matrix: Matrix, obs: pd.DataFrame, var: pd.DataFrame) -> Matrix:
    return replace(matrix, rows=Names.of(obs.index, obs), columns=Names.of(var.index, var))
