"""A finished fit, as it is stored."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from dcc.matrix.digest import Digest
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.stages import preparation_to_store
from dcc.matrix.steps import Preparation
from dcc.storage.location import Location
from dcc.storage.records import record, transient

Found = TypeVar("Found")


@dataclass(frozen=True)
class Provenance:
    """The files that a fit was made from, and the `store` that it was loaded from."""

    inputs: tuple[Location, ...] = ()
    store: Location | None = None

    @property
    def locations(self) -> tuple[Location, ...]:
        """The inputs of anything that is made from the fit."""
        return (*self.inputs, self.store) if self.store else self.inputs


@record("Fit")
class Fit(Generic[Found]):
    """All that is stored. `result` is the model's own record."""

    options: dict[str, object]
    rows: Names
    columns: Names
    history: dict[str, np.ndarray]
    result: Found
    # The arguments of `dcc.open` that give the matrix again, if it came from a path.
    origin: dict[str, object] | None = None
    # The store's header has it.
    provenance: Provenance = transient(default=Provenance())
    preparation: Preparation | None = None
    # On how it ran. The model has its own, on what was found.
    notes: tuple[str, ...] = ()
    digest: Digest | None = None
    # If the matrix was given as a dictionary's only view.
    view_name: str | None = None
    # Of a table with categories: each column's observed cells and their sum, in each row cluster, by clustering.
    column_sums: dict[str, np.ndarray] | None = None
    # By axis, what the user calls each cluster. One without a name has its number, as text.
    cluster_names: dict[str, tuple[str, ...]] | None = None

    @classmethod
    def of(cls, matrix: Matrix, result: Found) -> "Fit[Found]":
        """With all that it keeps of the matrix, in memory."""
        preparation = preparation_to_store(matrix)
        parts = matrix.origin, Provenance(matrix.inputs), preparation and preparation.loaded()
        return cls({}, matrix.rows.loaded(), matrix.columns.loaded(), {}, result, *parts, view_name=matrix.view_name)


@record("ViewFit")
class ViewFit:
    """A view's part of a fit. `rows` and `columns` say where its own are among all; None stands for every row."""

    name: str
    rows: np.ndarray | None
    columns: np.ndarray
    fit: Fit
