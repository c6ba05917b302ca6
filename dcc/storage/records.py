"""Trees of frozen dataclasses, turned into JSON plus named arrays and back.

Only classes marked `@record` can be rebuilt, so loading runs no code that a file chose. The stored names of
records and of their fields are part of the format; their names in Python are free to change.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
# Takes an array's name, and whether it may stay in its store.
ArrayReader = Callable[[str, bool], Any]

_CLASSES: dict[str, type] = {}
_STORED_NAMES: dict[type, str] = {}


class Sliceable(Protocol):
    """An array, or one that stays in its store until it is sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, selection: Any, /) -> np.ndarray: ...


def stored(*, name: str | None = None, lazy: bool = False, default: Any = dataclasses.MISSING) -> Any:
    """A field that is stored under another `name`, or that is `lazy`: an array that its record only ever slices."""
    return dataclasses.field(default=default, metadata={"name": name, "lazy": lazy})


def transient(*, default: Any) -> Any:
    """A field that is not stored."""
    return dataclasses.field(default=default, metadata={"transient": True})


@dataclass_transform(frozen_default=True, field_specifiers=(stored, transient))
def record(stored_name: str) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that can be stored."""

    def register(cls: type[T]) -> type[T]:
        if _CLASSES.get(stored_name, cls).__module__ != cls.__module__:
            raise TypeError(f"Two records are stored as {stored_name}.")
        _CLASSES[stored_name], _STORED_NAMES[cls] = cls, stored_name
        return dataclasses.dataclass(frozen=True, eq=False)(cls)

    return register


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _stored_fields(cls: type) -> dict[str, dataclasses.Field]:
    fields = (field for field in dataclasses.fields(cls) if not field.metadata.get("transient"))
    return {field.metadata.get("name") or field.name: field for field in fields}


def encode(tree: Any, arrays: dict[str, Any], path: str) -> Any:
    """The JSON form of `tree`. Its arrays are added to `arrays`, each once, named by the first path that has it."""
    return _encoded(tree, path, arrays, {})


def _encoded(tree: Any, path: str, arrays: dict[str, Any], paths: dict[int, str]) -> Any:
    def encode_items(items: dict[str, Any]) -> dict[str, Any]:
        return {key: _encoded(value, f"{path}.{key}", arrays, paths) for key, value in items.items()}

    if isinstance(tree, np.generic):
        tree = tree.item()
    if isinstance(tree, float) and not math.isfinite(tree):
        return {"float": str(tree)}
    if tree is None or isinstance(tree, bool | int | float | str):
        return tree
    if isinstance(tree, tuple | list):
        return [_encoded(item, f"{path}.{position}", arrays, paths) for position, item in enumerate(tree)]
    if isinstance(tree, dict):
        return {"dict": encode_items(tree)}
    if type(tree) in _STORED_NAMES:
        values = {name: getattr(tree, field.name) for name, field in _stored_fields(type(tree)).items()}
        return {"record": _STORED_NAMES[type(tree)], "fields": encode_items(values)}
    if hasattr(tree, "dtype"):
        arrays[first := paths.setdefault(id(tree), path)] = tree
        return {"array": first}
    raise TypeError(f"Cannot store {type(tree).__name__} at {path}. Mark its class with @record.")


def decode(node: Any, read_array: ArrayReader, lazy: bool = False) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    if isinstance(node, list):
        return tuple(decode(item, read_array) for item in node)
    if not isinstance(node, dict):
        return node
    if "float" in node:
        return float(node["float"])
    if "array" in node:
        return read_array(node["array"], lazy)
    if "dict" in node:
        return {key: decode(value, read_array) for key, value in node["dict"].items()}
    cls, values = _CLASSES[node["record"]], {}
    fields = _stored_fields(cls)
    for name, value in node["fields"].items():
        values[fields[name].name] = decode(value, read_array, fields[name].metadata.get("lazy", False))
    return cls(**values)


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
