"""Adding blocks' statistics in one fixed binary tree, however the blocks were shared out."""

import dataclasses
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
# Partitions are cut at one of this many places each, or up to twice as many. More would even them out further,
# but a partition returns a sum for each subtree that it cannot complete.
_CUTS_PER_PARTITION = 8


class Subtree(NamedTuple):
    """The sum of `size` blocks from `start` on. `size` is a power of two, and divides `start`."""

    start: int
    size: int
    statistics: Any


def add(left: Any, right: Any) -> Any:
    """Tuples, dicts and dataclasses without a `+` of their own add part by part. Lists join. None adds nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        parts = [add(*pair) for pair in zip(left, right, strict=True)]
        return left._make(parts) if hasattr(left, "_make") else tuple(parts)
    if isinstance(left, dict):
        return {key: add(left.get(key), right.get(key)) for key in left | right}
    if dataclasses.is_dataclass(left) and not hasattr(left, "__add__"):
        names = [field.name for field in dataclasses.fields(left)]
        return left.__class__(**{name: add(getattr(left, name), getattr(right, name)) for name in names})
    return left + right


def extend(sums: list[Subtree], following: Iterable[Subtree]) -> None:
    """Append the subtrees that come next, adding siblings as they meet."""
    for right in following:
        while sums and (left := sums[-1]).size == right.size and left.start % (2 * left.size) == 0:
            right = Subtree(left.start, 2 * left.size, add(sums.pop().statistics, right.statistics))
        sums.append(right)


def total(sums: Sequence[Subtree]) -> Any:
    statistics = None
    for subtree in reversed(sums):
        statistics = add(subtree.statistics, statistics)
    return statistics


def partitions(blocks: Sequence[T], count: int) -> list[Sequence[T]]:
    """Up to `count` runs of consecutive blocks, of nearly equal length."""
    grain = 1 << (max(len(blocks) // (count * _CUTS_PER_PARTITION), 1).bit_length() - 1)
    cuts = {round(number * len(blocks) / (count * grain)) * grain for number in range(count)}
    return [blocks[start:stop] for start, stop in pairwise(sorted({*cuts, len(blocks)}))]
