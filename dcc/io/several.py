"""Inputs that hold several matrices by name: a dictionary, a MuData, or its file."""

import os
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.io.formats.anndata import read_h5mu_contents
from dcc.matrix.names import Names
from dcc.storage.location import Location


@dataclass(frozen=True)
class ViewInputs:
    """For each view, what to open and with which options. `annotations` describe the rows of them all."""

    each: dict[str, tuple[Any, dict[str, Any]]]
    annotations: pd.DataFrame | None = None

    def described(self, rows: Names) -> Names:
        if self.annotations is None or self.annotations.index.has_duplicates:
            return rows
        shared = Names.of(rows.index, self.annotations.reindex(rows.index)).annotations
        # MuData repeats each view's own, after its name and a colon.
        shared = tuple(own for own in shared if own.heading.partition(":")[0] not in self.each)
        headings = {own.heading for own in shared}
        return replace(rows, annotations=shared + tuple(own for own in rows.annotations if own.heading not in headings))


def is_by_name(X: Any) -> bool:
    """One of SciPy's sparse formats is a dictionary too."""
    return isinstance(X, dict) and not scipy.sparse.issparse(X)


def view_inputs(X: Any, storage_options: dict[str, Any] | None = None) -> ViewInputs | None:
    """None for any other input."""
    if isinstance(X, ViewInputs):
        return X
    is_mudata = hasattr(X, "mod") and hasattr(X, "obs_names")
    if is_mudata and not X.isbacked:
        return ViewInputs({name: (own, {}) for name, own in X.mod.items()}, X.obs)
    path = X.filename if is_mudata else X
    if isinstance(path, str | os.PathLike) and (location := Location.of(path, storage_options)).suffix == "h5mu":
        if not location.exists():
            return None
        names, annotations = read_h5mu_contents(location)
        return ViewInputs({name: (path, {"variable": name}) for name in names}, X.obs if is_mudata else annotations)
    if not is_by_name(X):
        return None
    if not X or not all(isinstance(name, str) and name for name in X):
        raise InputError("A dictionary of views needs at least one matrix, and text as the name of each.")
    return ViewInputs({name: (own, {}) for name, own in X.items()})
