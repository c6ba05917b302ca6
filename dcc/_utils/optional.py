"""Optional packages."""

from importlib import import_module
from typing import Any

from dcc._utils.errors import InputError


def require(package: str, extra: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(
            f'This needs {package}. Run `pip install {package}`, or `pip install ".[{extra}]"` in a clone of dcc.'
        ) from error
