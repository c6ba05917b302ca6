"""A finished fit, as its consumers read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import Block
from dcc.matrix.digest import Digest
from dcc.matrix.folding import Folding
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.steps import ValueStep
from dcc.results.batch_effects import BatchEffects, WithoutEffects
from dcc.results.cocluster import Cocluster
from dcc.results.fit import Fit, ViewFit
from dcc.results.history import History
from dcc.results.new_data import T, open_new, read_fitted
from dcc.results.partition import Partition
from dcc.results.structure import Structure


@dataclass(frozen=True)
class Result:
    """A fit in terms that no model owns. `settings` are the options as used, and `notes` what the user should know."""

    model: str
    fit: Fit
    structure: Structure
    history: History
    settings: dict[str, object]
    notes: list[str]
    reading: ValueStep | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.names(axis).size for axis in self.structure.axes)

    @property
    def is_of_counts(self) -> bool:
        return self.settings.get("likelihood") == "poisson"

    @property
    def standardise(self) -> Callable[[Block], Block] | None:
        """What puts a block's columns on one scale, if the fit did so."""
        units = getattr(self.fit.result, "units", None)
        return units.standardised if units else None

    @property
    def effects(self) -> BatchEffects | None:
        """Those of the batches, if the fit was given any."""
        return getattr(self.fit.result, "effects", None)

    @property
    def batches(self) -> Batches | None:
        """Those that the fit was given."""
        for own in self.fit.result, *(view.fit.result for view in self.views):
            if batches := getattr(getattr(own, "effects", None) or own, "batches", None):
                return batches
        return None

    def cluster_titles(self, axis: str) -> np.ndarray:
        """Each cluster's number, or once any has a name, text. Co-clusters that overlap have one on both axes."""
        names = (self.fit.cluster_names or {}).get(axis)
        return np.arange(self.structure.n_clusters(axis)) if names is None else np.array(names, object)

    @property
    def views(self) -> tuple[ViewFit, ...]:
        """Those of a fit of several, which a table's numbers and categories are too."""
        return getattr(self.fit.result, "views", ())

    @property
    def has_one_matrix(self) -> bool:
        return not self.views or self.fit.columns.categories is not None

    def check_has_one_matrix(self) -> None:
        if not self.has_one_matrix:
            raise one_view_needed(self.views)

    def labels(self, axis: str) -> np.ndarray:
        """Of a model that gives each item one cluster."""
        return cast(Partition, self.structure).along(axis).labels[:]

    def size_factors(self, axis: str) -> np.ndarray:
        """In a fit of counts, each item's mean count over that of the matrix."""
        return getattr(self.fit.result, axis).factors[: self.names(axis).size]

    def steps_to_show(self, keeps_effects: bool = False) -> tuple[ValueStep, ...]:
        """What makes of the fit's matrix the one that the model saw, less any effects of batches."""
        effects = None if keeps_effects or self.effects is None else WithoutEffects(self.effects)
        return tuple(step for step in (self.reading, effects) if step)

    def read_fitted(self, X: Any, read: Callable[[Matrix, Matrix], tuple[T, Digest | None]], client: Any = None) -> T:
        """As `new_data.read_fitted`. A model's reading may make zeros of gaps."""
        self.check_has_one_matrix()
        digest = self.fit.digest and replace(self.fit.digest, n_missing=None) if self.reading else self.fit.digest
        return read_fitted(replace(self.fit, digest=digest), X, read, client)

    def open_fitted(self, X: Any, client: Any = None) -> Matrix:
        """The fit's matrix, given from before its steps or after."""
        return self.read_fitted(X, lambda _, matrix: (matrix, None), client)

    def open_modelled(self, X: Any, client: Any = None) -> Matrix:
        """The same, as the model saw it."""
        matrix = self.open_fitted(X, client)
        return matrix.changed_by(self.reading) if self.reading else matrix

    def open_new(self, X: Any, new_axis: str | None = None) -> Matrix:
        """Other data, after the fit's steps. A model with a reading of its own takes values on any scale."""
        return open_new(self.fit, X, new_axis, needs_fitted_scale=self.reading is None)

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
        found = self.structure.coclusters(self.fit.rows, self.fit.columns)
        return [replace(one, _open_modelled=self.open_modelled) for one in found]


def one_view_needed(views: Sequence[ViewFit]) -> InputError:
    return InputError(
        f"This needs one matrix, and the model has the views {listed([view.name for view in views], 10)}. "
        f"Use one of them, as in model.views_[{views[0].name!r}] (--view)."
    )
