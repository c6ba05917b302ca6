"""Writing a table that comes in parts, as Parquet or Zarr."""

from collections.abc import Iterable
from itertools import chain

import pandas as pd
import pyarrow as pa

from dcc._utils.errors import InputError
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output
from dcc.storage.spill import POOL
from dcc.storage.stores import new_array, new_store

_LINES_PER_CHUNK = 2**17


def is_table_path(path: PathLike) -> bool:
    return Location.of(path).suffix in ("parquet", "pq", "zarr")


def claim_table(path: PathLike, inputs: Iterable[Location], overwrite: bool) -> Output:
    if not is_table_path(path):
        raise InputError(f"End the output's name in .parquet or .zarr, not as in {Location.of(path).name!r}.")
    if (location := Location.of(path)).is_compressed:
        raise InputError(f"Parquet and Zarr compress their own parts. Take the last ending off {location.name!r}.")
    return Output.claim(location, inputs=inputs, overwrite=overwrite, is_store=location.suffix == "zarr")


def write_parts(parts: Iterable[pd.DataFrame], output: Output) -> None:
    """There is at least one part. In Zarr, each column is an array."""
    parts = iter(parts)
    first = next(parts)
    is_text = {heading: dtype.kind == "O" for heading, dtype in first.dtypes.items()}
    tables = (part.astype({heading: str for heading in part if is_text[heading]}) for part in chain([first], parts))
    if output.location.suffix == "zarr":
        with new_store(output, "table", columns=list(first)) as group:
            arrays = {name: new_array(group, name, (_LINES_PER_CHUNK,), first[name].to_numpy().dtype) for name in first}
            for array in arrays.values():
                array.resize((0,))
            for table in tables:
                for name, array in arrays.items() if len(table) else ():
                    array.append(table[name].to_numpy())
        return
    import pyarrow.parquet

    types = {name: pa.string() if is_text[name] else pa.from_numpy_dtype(first[name].dtype) for name in first}
    with (
        output.building_file() as file,
        pyarrow.parquet.ParquetWriter(file, schema := pa.schema(types), memory_pool=POOL) as writer,
    ):
        for table in tables:
            columns = [pa.array(table[name], types[name], memory_pool=POOL) for name in types]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
