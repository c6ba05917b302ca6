"""`dcc.load`."""

from typing import Any

from dcc.models.registry import model_class
from dcc.results.saving import SavedFit
from dcc.storage.location import Location, PathLike


def load(path: PathLike, *, storage_options: dict[str, Any] | None = None) -> Any:
    """Open a fitted model that `save` stored. Loading runs no code from the store."""
    saved = SavedFit(Location.of(path, storage_options))
    # Importing the model defines its records.
    cls = model_class(saved.model)
    fit = saved.fit()
    return cls._from_stored_options(fit.options)._adopt(fit)
