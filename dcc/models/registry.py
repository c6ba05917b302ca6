"""Every model that dcc can fit and load. `dcc.load`, `--model` and the flags of `dcc fit` all follow from this."""

from functools import cache
from importlib import import_module
from typing import Any

from dcc._utils.errors import InputError
from dcc.models.built_in import BUILT_IN
from dcc.models.spec import ModelSpec

_REGISTERED: dict[str, ModelSpec] = {}


def register(spec: ModelSpec) -> None:
    """Add a model for this process. An installed package names its spec in the entry points `dcc.models` instead."""
    if any(spec.name == built_in.name for built_in in BUILT_IN):
        raise InputError(f"dcc has a model called {spec.name} already. Choose another name.")
    _REGISTERED[spec.name] = spec


def specs() -> dict[str, ModelSpec]:
    found: dict[str, ModelSpec] = {}
    for spec in (*BUILT_IN, *_REGISTERED.values(), *_installed()):
        found.setdefault(spec.name, spec)
    return found


def model_class(name: str) -> Any:
    if name not in (known := specs()):
        raise InputError(
            f"This dcc has no model called {name!r}. It has {', '.join(known)}. "
            "Upgrade dcc, or install or import the package that defines it."
        )
    return getattr(import_module(known[name].module), name)


@cache
def _installed() -> tuple[ModelSpec, ...]:
    from importlib.metadata import entry_points

    return tuple(entry_point.load() for entry_point in entry_points(group="dcc.models"))
