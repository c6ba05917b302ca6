"""A finished fit: as it is stored, and as its consumers read it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dcc.matrix.folding import Folding
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.steps import Preparation, ValueStep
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
    view: ValueStep | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.names(axis).size for axis in self.structure.axes)

    @property
    def is_of_counts(self) -> bool:
        return self.settings.get("likelihood") == "poisson"

    def as_modelled(self, matrix: Matrix) -> Matrix:
        """The fitted matrix as the model sees it, which is what tells its clusters apart."""
        return matrix.changed_by(self.view) if self.view else matrix

    def names(self, axis: str) -> Names:
        if axis == "rows" or "layers" not in self.structure.axes:
            return getattr(self.fit, axis)
        return getattr(self._folding, axis)

    @cached_property
    def _folding(self) -> Folding:
        return Folding.of(self.fit.columns)

    @property
    def unfolded(self) -> "Result":
        """As it lies in the fitted matrix, which has any layers side by side."""
        structure = self.structure.unfolded(self.fit.columns)
        return self if structure is self.structure else replace(self, structure=structure)

    @cached_property
    def coclusters(self) -> list[Cocluster]:
        found, preparation = self.structure.coclusters(self.fit.rows, self.fit.columns), self.fit.preparation
        return [replace(one, _preparation=preparation) for one in found] if preparation else found
