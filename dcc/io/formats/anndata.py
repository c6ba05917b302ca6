"""AnnData: objects, h5ad files and Zarr stores. Cells are rows, and genes are columns."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.optional import require
from dcc.io.formats.hdf5 import open_hdf5
from dcc.io.formats.zarr_stores import read_member
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.storage.location import Location


def is_anndata(node: Any) -> bool:
    return hasattr(node, "keys") and (node.attrs.get("encoding-type") == "anndata" or ("obs" in node and "var" in node))


def read_anndata(adata: Any, options: ReadOptions, read_object: Callable[[Any], Matrix]) -> Matrix:
    layers = {"X": adata, **({"raw": adata.raw} if adata.raw is not None else {})}
    layer = _chosen(options, [*layers, *filter(None, adata.layers)])
    if adata.isbacked and not adata.is_view and layer in layers:
        matrix = read_h5ad(Location.of(adata.filename), options)
    elif (values := layers[layer].X if layer in layers else adata.layers[layer]) is None:
        others = list(filter(None, adata.layers))
        advice = f"Choose one of its layers, {listed(others)}, with layer=." if others else "It holds no matrix."
        raise InputError(f"This AnnData has no X. {advice}")
    else:
        matrix = read_object(values)
    return _described(matrix, adata.obs, layers.get(layer, adata).var)


def read_anndata_group(group: Any, location: Location | None, options: ReadOptions) -> Matrix:
    path, var = _paths(group, options)
    read = require("anndata", "anndata").io.read_elem
    tables = read(group["obs"]), read(group[var])
    return _described(read_member(group[path], location and location / path), *tables)


def read_h5ad(location: Location, options: ReadOptions) -> Matrix:
    anndata, h5py = require("anndata", "anndata"), require("h5py", "anndata")
    with open_hdf5(location, "an h5ad file") as file:
        if "mod" in file.root:
            view = options.chosen("variable", _view_names(file.root))
            file, options = replace(file, root=file.root["mod"][view]), replace(options, variable=None)
        path, var = _paths(file.root, options)
        if isinstance(file.root["obs"], h5py.Dataset):
            obs, genes = _early_tables(anndata, location, is_raw=var != "var")
        else:
            obs, genes = anndata.io.read_elem(file.root["obs"]), anndata.io.read_elem(file.root[var])
        node = file.root[path]
        shape = (
            node.shape if isinstance(node, h5py.Dataset) else node.attrs.get("shape", node.attrs.get("h5sparse_shape"))
        )
        if tuple(shape) != (len(obs), len(genes)):
            raise InputError(
                f"{path} claims {shape[0]:,} x {shape[1]:,}, for {len(obs):,} cells and {len(genes):,} genes."
            )
        if isinstance(node, h5py.Dataset):
            return _described(file.dense(node), obs, genes)
        is_by_rows = "csr" in str(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format")))
        arrays = [node[name] for name in ("indptr", "indices", "data")]
        return _described(file.sparse(arrays, shape, is_by_rows), obs, genes)


def read_h5mu_contents(location: Location) -> tuple[list[str], pd.DataFrame]:
    """The names of its views, and its annotations of the cells."""
    with open_hdf5(location, "an h5mu file") as file:
        return _view_names(file.root), require("anndata", "anndata").io.read_elem(file.root["obs"])


def _view_names(root: Any) -> list[str]:
    return list(root["mod"].attrs.get("mod-order", root["mod"]))


def _early_tables(anndata: Any, location: Location, is_raw: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Before anndata 0.7, categories lay apart from their columns."""
    with location.as_local() as path, warnings.catch_warnings(action="ignore"):
        adata = anndata.read_h5ad(path, backed="r")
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
    return options.chosen("layer", layers, default="X")


def _described(matrix: Matrix, obs: Any, var: Any) -> Matrix:
    """AnnData's absent cells are zeros. The tables of `read_lazy` are not DataFrames until they are loaded."""
    obs, var = (table if isinstance(table, pd.DataFrame) else table.to_memory() for table in (obs, var))
    rows, columns = (
        Names.of(table.index.rename(usual if table.index.name in (None, "index") else table.index.name), table)
        for table, usual in ((obs, "observation (obs)"), (var, "variable (var)"))
    )
    return replace(matrix, rows=rows, columns=columns, absent_stated=True)
