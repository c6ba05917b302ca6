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
from dcc.analysis.groups import Groups, names_by
from dcc.analysis.netcdf import labels_dataset
from dcc.results.accessors import result_of
from dcc.results.cocluster import Cocluster
from dcc.results.result import Result
from dcc.results.tripartition import Tricluster
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output

_LINES_AT_ONCE = 2**16


def export(
    model: Any, output: PathLike, *, overwrite: bool = False, axis: str | None = None, names: str | None = None
) -> None:
    """Write the members of every co-cluster, in the format that `output` ends in.

    `.csv` has a line per member: `cocluster`, `axis`, `position`, `name` and `sign`. `.gmt` has each
    co-cluster's rows as a gene set. In CSV, a name that a spreadsheet would run gets a leading apostrophe.
    `.nc` has the labels of a cube on its coordinates, as `to_xarray` gives them.

    With `axis`, only its items are written: each cluster once, and a co-cluster's rows of either sign apart.
    `names` is then an annotation by which to name them, such as "gene_name".
    """
    location = Location.of(output)
    if (suffix := location.suffix) not in ("csv", "gmt", "nc") or (suffix == "nc" and location.is_compressed):
        raise InputError(f"Cannot tell the format of {output}. End its name in .csv or .gmt, or for a cube in .nc.")
    if (names and not axis) or (axis and suffix == "nc"):
        raise InputError("names= (--names) needs axis= (--axis), and both apply to .csv and .gmt only.")
    result = result_of(model)
    inputs = result.fit.provenance.locations
    claimed = Output.claim(location, inputs=inputs, overwrite=overwrite, is_store=False)
    if suffix == "nc":
        _write_netcdf(labels_dataset(result), claimed)
    elif axis:
        groups, labels = Groups.of(result, axis), names_by(result.names(axis), names, axis)
        claimed.write_text(_csv_parts(_items(groups, labels)) if suffix == "csv" else _sets(groups, labels, axis))
    else:
        claimed.write_text(_csv_parts(_members(result)) if suffix == "csv" else _gene_sets(result))


def _write_netcdf(dataset: Any, claimed: Output) -> None:
    require("netCDF4", "xarray")
    # netCDF4 writes only to local paths.
    with tempfile.TemporaryDirectory() as folder, claimed.building_file() as file:
        dataset.to_netcdf(path := Path(folder, "labels.nc"), engine="netcdf4")
        file.write(path.read_bytes())


def as_text(names: pd.Series) -> pd.Series:
    return names.astype(str).str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)


def safe_csv(table: pd.DataFrame, header: bool = True) -> str:
    texts = {name: as_text(column) for name, column in table.items() if column.dtype.kind == "O"}
    # Cells are quoted only for characters of the line ending. So lines end in both, and then lose the return.
    text = table.assign(**texts).to_csv(header=header, index=False, float_format="%.6g", lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r', r"\1", text)


def _csv_parts(tables: Iterator[pd.DataFrame]) -> Iterator[str]:
    """The first table may be empty, and gives the header."""
    return (safe_csv(table, header=not number) for number, table in enumerate(tables))


def _pieces(size: int) -> Iterator[slice]:
    return (slice(start, start + _LINES_AT_ONCE) for start in range(0, size, _LINES_AT_ONCE))


def _members(result: Result) -> Iterator[pd.DataFrame]:
    headings = ["cocluster", "axis", "position", "name", "sign"]
    yield pd.DataFrame(columns=headings)
    for number, found in enumerate(result.coclusters):
        for axis, positions, names, signs in _axes_of(found):
            for piece in _pieces(len(positions)):
                columns = number, axis, positions[piece], names[piece], signs[piece]
                yield pd.DataFrame(dict(zip(headings, columns, strict=True)))


def _axes_of(found: Cocluster) -> Iterator[tuple[str, np.ndarray, pd.Index, np.ndarray]]:
    yield "row", found.rows, found.row_names, found.signs
    yield "column", found.columns, found.column_names, np.ones(len(found.columns), np.int8)
    if isinstance(found, Tricluster):
        yield "layer", found.layers, found.layer_names, np.ones(len(found.layers), np.int8)


def _items(groups: Groups, labels: pd.Index) -> Iterator[pd.DataFrame]:
    numbers, positions = groups.indicators().nonzero()
    for piece in (slice(0), *_pieces(len(positions))):
        own = positions[piece]
        yield groups.keyed(pd.DataFrame({"group": numbers[piece], "position": own, "name": labels[own]}))


def _sets(groups: Groups, labels: pd.Index, axis: str) -> Iterator[str]:
    for (number, *sign), members in zip(groups.keys.to_numpy(), groups.members, strict=True):
        title = f"{groups.keys.columns[0]}_{number}" + "".join("_up" if own > 0 else "_down" for own in sign)
        yield _gmt_line(title, f"{len(members)} {axis}", labels[members])


def _gene_sets(result: Result) -> Iterator[str]:
    for number, found in enumerate(result.coclusters):
        yield _gmt_line(f"cocluster_{number}", "{} rows x {} columns".format(*found.shape), found.row_names)


def _gmt_line(title: str, description: str, names: pd.Index) -> str:
    cells = names.to_series().astype(str).str.replace(r"[\t\r\n]", " ", regex=True)
    return "\t".join([title, description, *cells]) + "\n"
