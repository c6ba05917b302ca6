"""The HDF5 layouts of 10x Genomics, loom and GCTX. Genes are rows, as in those formats' own tools."""

import html
from dataclasses import replace

import pandas as pd

from dcc._utils.errors import InputError
from dcc.io.formats.expression import CMAP_MISSING, CMAP_NULLS
from dcc.io.formats.hdf5 import Hdf5, open_hdf5, table_of
from dcc.io.formats.tenx import with_features
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.steps import MarkMissing, Transpose
from dcc.storage.location import Location

_ARRAYS = ("barcodes", "data", "indices", "indptr", "shape", "_all_tag_keys")
_10X_HEADINGS = {"gene_names": "name", "genes": "gene_id", "id": "gene_id"}


def read_10x_h5(location: Location, options: ReadOptions) -> Matrix:
    """Cell Ranger 2 wrote a group for each genome, and later versions write one called "matrix"."""
    options.allow("a 10x file", "variable", "feature_type")
    with open_hdf5(location, "an HDF5 file") as file:
        groups = [name for name, group in file.root.items() if hasattr(group, "keys") and "barcodes" in group]
        if not groups:
            raise InputError(
                f"this HDF5 file is not in 10x's layout: it holds {listed(list(file.root))}. "
                "If it is AnnData, loom, GCTX, BIOM or NetCDF, give its name that format's ending."
            )
        group = file.root[options.chosen("variable", groups)]
        n_genes, n_cells = group["shape"][:].tolist()
        by_cell = file.sparse([group[name] for name in ("indptr", "indices", "data")], (n_cells, n_genes))
        features = group.get("features", group)
        genes = table_of({name: features[name] for name in features if name not in _ARRAYS}, n_genes)
        cells = Names.of(pd.Index(group["barcodes"].asstr("utf-8")[:], name="barcode"))
        matrix = replace(by_cell.changed_by(Transpose()), columns=cells)
        return with_features(matrix, genes.rename(columns=_10X_HEADINGS), options)


def read_loom(location: Location, options: ReadOptions) -> Matrix:
    options.allow("a loom file", "layer")
    with open_hdf5(location, "a loom file") as file:
        layers = {"X": file.root["matrix"], **file.root.get("layers", {})}
        matrix = file.dense(layers[options.chosen("layer", list(layers), default="X")])
        rows = _names(_loom_table(file, "row_attrs", matrix.shape[0]), "Gene", "var_names", "gene_names", "Accession")
        columns = _names(_loom_table(file, "col_attrs", matrix.shape[1]), "CellID", "obs_names", "cell_names")
    return replace(matrix, rows=rows, columns=columns)


def read_gctx(location: Location, options: ReadOptions) -> Matrix:
    options.allow("a GCTX file")
    with open_hdf5(location, "a GCTX file") as file:
        matrix = file.dense(file.root["0/DATA/0/matrix"]).changed_by(MarkMissing((CMAP_MISSING,)))
        rows = _names(_gctx_table(file, "0/META/COL", matrix.shape[0]), "id")
        columns = _names(_gctx_table(file, "0/META/ROW", matrix.shape[1]), "id")
    return replace(matrix, rows=rows, columns=columns).changed_by(Transpose())


def _loom_table(file: Hdf5, group: str, size: int) -> pd.DataFrame:
    """Loom writes what is not ASCII as XML's character references."""
    table = table_of(file.root.get(group, {}), size)
    return table.apply(lambda column: column.map(html.unescape) if column.dtype.kind == "O" else column)


def _gctx_table(file: Hdf5, group: str, size: int) -> pd.DataFrame:
    table = table_of(file.root.get(group, {}), size)
    is_null = table.isin([CMAP_MISSING, *CMAP_NULLS]) & (table.columns != "id")
    return table.mask(is_null)


def _names(table: pd.DataFrame, *headings: str) -> Names:
    """From the first of `headings` that the table has."""
    heading = next((heading for heading in headings if heading in table), None)
    return Names.of(pd.RangeIndex(len(table)) if heading is None else table.pop(heading), table)
