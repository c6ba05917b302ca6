"""Fits in Zarr stores."""

import math
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.results.fit import Fit, Provenance
from dcc.results.result import Result
from dcc.storage import migrations, records
from dcc.storage.location import Location
from dcc.storage.ownership import Output
from dcc.storage.stores import StoredArray, check_write_id, header_of, member, new_store, open_node, put_array
from dcc.version import __version__

_LAZY_BYTES = 2**25


@dataclass(frozen=True)
class LazyArray:
    """A large result that stays in its store until rows of it are asked for."""

    stored: StoredArray
    location: Location
    write_id: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def dtype(self) -> np.dtype:
        return self.stored.dtype

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, selection: Any) -> np.ndarray:
        check_write_id(self.location, self.write_id)
        return self.stored[selection]


def save_fit(output: Output, result: Result) -> None:
    arrays: dict[str, Any] = {}
    tree, provenance = records.encode(result.fit, arrays, "fit"), result.fit.provenance
    # So that they are known after the folder that holds both has been moved.
    local = [own.url for own in provenance.inputs if own.is_local and output.location.is_local]
    beside = [os.path.relpath(path, output.location.url) for path in local if _share_a_drive(path, output.location.url)]
    about = {"inputs": list(map(repr, provenance.inputs)), "relative_inputs": beside, "notes": result.notes}
    with new_store(output, "fit", model=result.model, dcc_version=__version__, **about) as group:
        group.attrs["fit"] = tree
        for name, values in arrays.items():
            put_array(group, name, values)


def _share_a_drive(first: str, second: str) -> bool:
    return Path(first).anchor == Path(second).anchor


class SavedFit:
    """A stored fit. `fit` can be read once the model's module has defined its records."""

    def __init__(self, location: Location) -> None:
        self._location, self._group = location, open_node(location)
        self._header = header_of(self._group) or {}
        if self._header.get("kind") != "fit":
            raise InputError(f"{location} is not a saved fit. Open a matrix with dcc.open.")
        self.model: str = self._header["model"]

    def fit(self) -> Fit:
        try:
            tree, read = migrations.migrated_fit(self._group.attrs["fit"], cache(self._read), self._header)
            fit, paths = records.decode(tree, read), migrations.inputs_in(tree, self._header)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self._location} is damaged: its description is unreadable ({error}).") from error
        moved = (os.path.normpath(Path(self._location.url, path)) for path in self._header.get("relative_inputs", ()))
        paths += filter(os.path.exists, moved if self._location.is_local else ())
        inputs = tuple(Location(path, self._location.options) for path in dict.fromkeys(paths))
        return replace(fit, provenance=Provenance(inputs, self._location))

    def _read(self, name: str, lazy: bool) -> Any:
        stored = member(self._group, name, self._location)
        is_large = math.prod(stored.shape) * stored.dtype.itemsize > _LAZY_BYTES
        if lazy and is_large:
            return LazyArray(stored, self._location, self._header["write_id"])
        values = stored[:]
        return values.astype(object) if values.dtype.kind in "UT" else values
