"""The names of a 10x Genomics matrix: its features, and its barcodes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.text.lines import read_lines
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.steps import Select
from dcc.storage.location import Location

_FEATURE_HEADINGS = {0: "gene_id", 1: "name", 2: "feature_type", 3: "chromosome", 4: "start", 5: "end"}
_SHARED_FEATURES = re.compile(r"[^.].*(features|genes)\.tsv(\.gz)?")


def name_files(location: Location) -> dict[str, Location]:
    """The "genes" and "barcodes" beside a matrix. GEO gives the files of a sample one prefix, or shares the genes."""
    prefix, is_10x, _ = location.name.rpartition("matrix.mtx")
    found: dict[str, Location] = {}
    for role, stem in (("genes", "features"), ("genes", "genes"), ("barcodes", "barcodes")) if is_10x else ():
        for ending in (".tsv", ".tsv.gz"):
            if (file := location.parent / f"{prefix}{stem}{ending}").exists():
                found.setdefault(role, file)
    if found.keys() == {"barcodes"}:
        shared = list(filter(_SHARED_FEATURES.fullmatch, location.parent.children()))
        if len(shared) == 1:
            found["genes"] = location.parent / shared[0]
    return found


def with_10x_names(matrix: Matrix, location: Location, options: ReadOptions) -> Matrix:
    tables = {
        role: pd.DataFrame(line.text.split("\t") for line in read_lines(file, None))
        for role, file in name_files(location).items()
    }
    if (barcodes := tables.get("barcodes")) is not None:
        matrix = replace(matrix, columns=Names.of(pd.Index(barcodes.get(0, []), name="barcode")), absent_stated=True)
    if (genes := tables.get("genes")) is not None:
        return with_features(matrix, genes.rename(columns=_FEATURE_HEADINGS), options)
    options.allow("a matrix without a file of features")
    return matrix if barcodes is None else replace(matrix, notes=("No file of features was found to name the rows.",))


def with_features(matrix: Matrix, features: pd.DataFrame, options: ReadOptions) -> Matrix:
    """Genes are named by symbol, as in Scanpy and Seurat."""
    symbols = features.pop("name" if "name" in features else "gene_id").fillna("")
    matrix = replace(matrix, rows=Names.of(symbols.rename("feature"), features), absent_stated=True)
    types = features.get("feature_type", pd.Series("Gene Expression", features.index))
    kinds = listed(types.unique().tolist(), 20)
    if options.feature_type is not None:
        if not len(kept := np.flatnonzero(types == options.feature_type)):
            raise InputError(f"no feature is of the type {options.feature_type!r}. It has {kinds}.")
        return matrix.changed_by(Select("rows", kept, "of one feature type"))
    note = f"The features are of several types: {kinds}. Choose one with feature_type= (--feature-type)."
    return replace(matrix, notes=(*matrix.notes, note)) if types.nunique() > 1 else matrix
