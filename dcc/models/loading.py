"""`dcc.load`."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from dcc._utils.errors import InputError
from dcc.models import MODELS
from dcc.results.saving import SavedFit
from dcc.storage.location import Location, PathLike


def model_class(name: str) -> Any:
    if name not in MODELS:
        raise InputError(f"This dcc has no model called {name!r}. It has {', '.join(MODELS)}.")
    return getattr(import_module(f"dcc.models.{name.lower()}.estimator"), name)


def load(path: PathLike, *, storage_options: dict[str, Any] | None = None) -> Any:
    """Open a fitted model that `save` stored. Loading runs no code from the store."""
    saved = SavedFit(Location.of(path, storage_options))
    cls = model_class(saved.model)
    fit = saved.content()
    model = cls._from_stored_options(fit.options)
    model._adopt(replace(fit, provenance=saved.provenance(fit.origin)))
    return model
