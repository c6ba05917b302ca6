"""Checks of users' options. None, which leaves a choice to dcc, passes unless it is `required`."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from dcc._utils.errors import InputError

T = TypeVar("T")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        allowed = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise InputError(f"{name} must be one of {allowed}, not {value!r}.")


def check_integer(name: str, value: Any, least: int, most: float = math.inf, required: bool = False) -> None:
    if value is None and not required:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number, {bounds}, not {value!r}.")


def check_number(name: str, value: Any, interval: str, required: bool = False) -> None:
    """`interval` is written as in mathematics, such as "(0, 1]"."""
    if value is None and not required:
        return
    low, high = map(float, interval[1:-1].split(","))
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (number, interval[0]) == (low, "[") or (number, interval[-1]) == (high, "]"):
            return
    raise InputError(f"{name} must be a number in {interval}, not {value!r}.")


def check_boolean(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def present(value: T | None) -> T:
    """For an optional part that the caller knows to be there."""
    assert value is not None
    return value
