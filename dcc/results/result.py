"""A finished fit: as it is stored, and as its consumers read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dcc.matrix.names import Names
from dcc.matrix.steps import Preparation
from dcc.results.cocluster import Cocluster
from dcc.results.history import History
from dcc.results.structure import Structure
from dcc.storage.location import Location
from dcc.storage.records import record, transient


@dataclass(frozen=True)
class Provenance:
    """What a fit was made from: its files, and the matrix's fingerprint. `store` is where it was loaded from."""

    inputs: tuple[Location, ...] = ()
    fingerprint: int | None = None
    store: Location | None = None
    # Counted with the fingerprint, and not stored.
    n_missing: int | None = None

    @property
    def locations(self) -> tuple[Location, ...]:
        """The inputs of anything that is made from the fit."""
        return (*self.inputs, self.store) if self.store else self.inputs


@record("Fit")
class Fit:
    """All that is stored. `result` is the model's own record."""

    options: dict[str, Any]
    rows: Names
    columns: Names
    history: dict[str, np.ndarray]
    result: Any
    # The arguments of `dcc.open` that give the matrix again, if it came from a path.
    origin: dict[str, Any] | None = None
    # The store's header has it.
    provenance: Provenance = transient(default=Provenance())
    preparation: Preparation | None = None


@dataclass(frozen=True)
class Result:
    """A fit in terms that no model owns. `settings` are the options as used, and `notes` what the user should know."""

    model: str
    fit: Fit
    structure: Structure
    history: History
    settings: dict[str, Any]
    notes: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return self.fit.rows.size, self.fit.columns.size

    def names(self, axis: str) -> Names:
        return self.fit.rows if axis == "rows" else self.fit.columns

    @cached_property
    def coclusters(self) -> list[Cocluster]:
        return self.structure.coclusters(self.fit.rows, self.fit.columns)
