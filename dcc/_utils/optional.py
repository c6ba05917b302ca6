"""Optional packages."""

from importlib import import_module
from typing import Any

from dcc._utils.errors import InputError


def require(package: str, extra: str, distribution: str | None = None) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        name = distribution or package
        raise InputError(
            f'This needs {name}. Run `pip install {name}`, or `pip install ".[{extra}]"` in a clone of dcc.'
        ) from error
