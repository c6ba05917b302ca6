"""Clusters' members as files."""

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
from dcc.matrix.names import Names
from dcc.results.accessors import result_of
from dcc.storage import spill
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output


def export(
    model: Any, output: PathLike, *, overwrite: bool = False, axis: str | None = None, names: str | None = None
) -> None:
    """Write the members of each cluster of `axis`, by default the rows, in the format that `output` ends in.

    `.csv` has a line per member, with its `position` and `name`. `.gmt` has each cluster as a gene set. Where
    co-clusters overlap, each one's rows of either sign are apart. `names` is an annotation by which to name the
    members, such as "gene_name". In CSV, a name that a spreadsheet would run gets a leading apostrophe.
    `.nc` has the labels of every axis of a cube on its coordinates, as `to_xarray` gives them.
    """
    location = Location.of(output)
    if (suffix := location.suffix) not in ("csv", "gmt", "nc") or (suffix == "nc" and location.is_compressed):
        raise InputError(f"Cannot tell the format of {output}. End its name in .csv or .gmt, or for a cube in .nc.")
    if suffix == "nc" and (axis or names):
        raise InputError("axis= (--axis) and names= (--names) apply to .csv and .gmt only.")
    result = result_of(model)
    inputs = result.fit.provenance.locations
    claimed = Output.claim(location, inputs=inputs, overwrite=overwrite, is_store=False)
    if suffix == "nc":
        _write_netcdf(labels_dataset(result), claimed)
    else:
        groups = Groups.of(result, axis := axis or "rows")
        known = result.names(axis)
        labels = known.loaded() if names is None else Names(known.size, names_by(known, names, axis).to_numpy())
        claimed.write_text(_csv_parts(groups, labels) if suffix == "csv" else _gene_sets(groups, labels, axis))


def _write_netcdf(dataset: Any, claimed: Output) -> None:
    require("netCDF4", "xarray")
    # netCDF4 writes only to local paths.
    with tempfile.TemporaryDirectory() as folder, claimed.building_file() as file:
        dataset.to_netcdf(path := Path(folder, "labels.nc"), engine="netcdf4")
        file.write(path.read_bytes())


def as_text(names: pd.Series) -> pd.Series:
    return names.astype(str).str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)


def safe_csv(table: pd.DataFrame, header: bool = True, digits: int = 6) -> str:
    headings, table = as_text(table.columns.to_series()).tolist(), table.set_axis(range(table.shape[1]), axis=1)
    for place in [place for place, dtype in table.dtypes.items() if dtype.kind == "O"]:
        table[place] = as_text(table[place])
    # Cells are quoted only for characters of the line ending. So lines end in both, and then lose the return.
    text = table.to_csv(header=header and headings, index=False, float_format=f"%.{digits}g", lineterminator="\r\n")
    return '"'.join(part if number % 2 else part.replace("\r", "") for number, part in enumerate(text.split('"')))


def _csv_parts(groups: Groups, labels: Names) -> Iterator[str]:
    def lines(group: int, positions: np.ndarray) -> pd.DataFrame:
        return groups.keyed(pd.DataFrame({"group": group, "position": positions, "name": labels.at(positions)}))

    yield safe_csv(lines(0, np.empty(0, int)))
    for group, members in enumerate(groups.members):
        for piece in spill.pieces(len(members)):
            yield safe_csv(lines(group, members[piece]), header=False)


def _gene_sets(groups: Groups, labels: Names, axis: str) -> Iterator[str]:
    for (number, *sign), members in zip(groups.keys.to_numpy(), groups.members, strict=True):
        title = f"{groups.keys.columns[0]}_{number}" if str(number).isdecimal() else number
        title += "".join("_up" if own > 0 else "_down" for own in sign)
        cells = labels.at(members).to_series().astype(str).str.replace(r"[\t\r\n]", " ", regex=True)
        yield "\t".join([title, f"{len(members)} {axis}", *cells]) + "\n"
