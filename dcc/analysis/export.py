"""Co-clusters' members as files."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.optional import require
from dcc.analysis.netcdf import labels_dataset
from dcc.results.accessors import result_of
from dcc.results.cocluster import Cocluster
from dcc.results.result import Result
from dcc.results.tripartition import Tricluster
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output


def export(model: Any, output: PathLike, *, overwrite: bool = False) -> None:
    """Write the members of every co-cluster, in the format that `output` ends in.

    `.csv` has a line per member: `cocluster`, `axis`, `position`, `name` and `sign`. `.gmt` has each
    co-cluster's rows as a gene set. A name that a spreadsheet would run as a formula gets a leading apostrophe.
    `.nc` has the labels of a cube on its coordinates, as `to_xarray` gives them.
    """
    suffix = Location.of(output).name.lower().rpartition(".")[2]
    if suffix not in ("csv", "gmt", "nc"):
        raise InputError(f"Cannot tell the format of {output}. End its name in .csv or .gmt, or for a cube in .nc.")
    result = result_of(model)
    inputs = result.fit.provenance.locations
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False)
    if suffix == "nc":
        _write_netcdf(labels_dataset(result), claimed)
    else:
        claimed.write_text(safe_csv(_members(result)) if suffix == "csv" else _gene_sets(result))


def _write_netcdf(dataset: Any, claimed: Output) -> None:
    require("netCDF4", "xarray")
    # netCDF4 writes only to local paths.
    with tempfile.TemporaryDirectory() as folder, claimed.building_file() as draft:
        dataset.to_netcdf(path := Path(folder, "labels.nc"), engine="netcdf4")
        draft.write_bytes(path.read_bytes())


def as_text(names: pd.Series) -> pd.Series:
    return names.astype(str).str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)


def safe_csv(table: pd.DataFrame) -> str:
    texts = {name: as_text(column) for name, column in table.items() if column.dtype.kind == "O"}
    # Cells are quoted only for characters of the line ending. So lines end in both, and then lose the return.
    text = table.assign(**texts).to_csv(index=False, float_format="%.6g", lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r', r"\1", text)


def _members(result: Result) -> pd.DataFrame:
    headings = ["cocluster", "axis", "position", "name", "sign"]
    parts = [
        pd.DataFrame(dict(zip(headings, (number, *axis), strict=True)))
        for number, found in enumerate(result.coclusters)
        for axis in _axes_of(found)
    ]
    return pd.concat(parts) if parts else pd.DataFrame(columns=headings)


def _axes_of(found: Cocluster) -> Iterator[tuple[str, np.ndarray, pd.Index, Any]]:
    yield "row", found.rows, found.row_names, found.signs
    yield "column", found.columns, found.column_names, np.int8(1)
    if isinstance(found, Tricluster):
        yield "layer", found.layers, found.layer_names, np.int8(1)


def _gene_sets(result: Result) -> str:
    lines = []
    for number, found in enumerate(result.coclusters):
        names = as_text(found.row_names.to_series()).str.replace(r"[\t\r\n]", " ", regex=True)
        lines.append("\t".join([f"cocluster_{number}", "{} rows x {} columns".format(*found.shape), *names]) + "\n")
    return "".join(lines)
