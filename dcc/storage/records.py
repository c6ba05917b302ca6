"""Trees of frozen dataclasses, turned into JSON plus named arrays and back.

Only classes marked `@record` can be rebuilt, so loading runs no code that a file chose.
A record's class and field names are part of the stored format.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
_RECORDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that can be stored."""
    if _RECORDS.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two records are called {cls.__name__}.")
    _RECORDS[cls.__name__] = cls
    return dataclasses.dataclass(frozen=True, eq=False)(cls)


def fields_of(instance: Any) -> dict[str, Any]:
    stored = [field for field in dataclasses.fields(instance) if field.metadata.get("stored", True)]
    return {field.name: getattr(instance, field.name) for field in stored}


def encode(tree: Any, arrays: dict[str, Any], path: str) -> Any:
    """The JSON form of `tree`. Its arrays are added to `arrays`, named by their path."""

    def encode_items(items: dict[str, Any]) -> dict[str, Any]:
        return {key: encode(value, arrays, f"{path}.{key}") for key, value in items.items()}

    if isinstance(tree, np.generic):
        tree = tree.item()
    if isinstance(tree, float) and not math.isfinite(tree):
        return {"float": str(tree)}
    if tree is None or isinstance(tree, bool | int | float | str):
        return tree
    if isinstance(tree, tuple | list):
        return [encode(item, arrays, f"{path}.{position}") for position, item in enumerate(tree)]
    if isinstance(tree, dict):
        return {"dict": encode_items(tree)}
    if _RECORDS.get(type(tree).__name__) is type(tree):
        return {"record": type(tree).__name__, "fields": encode_items(fields_of(tree))}
    if hasattr(tree, "dtype"):
        arrays[path] = tree
        return {"array": path}
    raise TypeError(f"Cannot store {type(tree).__name__} at {path}.")


def decode(node: Any, read_array: Callable[[str], Any]) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    if isinstance(node, list):
        return tuple(decode(item, read_array) for item in node)
    if not isinstance(node, dict):
        return node
    if "float" in node:
        return float(node["float"])
    if "array" in node:
        return read_array(node["array"])
    items = {key: decode(value, read_array) for key, value in node["fields" if "record" in node else "dict"].items()}
    return _RECORDS[node["record"]](**items) if "record" in node else items


def find(tree: Any, kind: type[T]) -> Iterator[T]:
    """Every instance of `kind` in a tree of records and sequences."""
    if isinstance(tree, kind):
        yield tree
    elif isinstance(tree, tuple | list):
        for item in tree:
            yield from find(item, kind)
    elif dataclasses.is_dataclass(tree):
        for item in vars(tree).values():
            yield from find(item, kind)
