"""A candidate stays only for what it adds to the others."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
Adds = Callable[[T, Sequence[T]], bool]


def forward(candidates: Iterable[T], adds: Adds[T]) -> list[T]:
    """Those that add to the ones taken before them."""
    chosen: list[T] = []
    for candidate in candidates:
        if adds(candidate, chosen):
            chosen.append(candidate)
    return chosen


def backward(chosen: list[T], adds: Adds[T]) -> list[T]:
    """Without those that add nothing to all the others. The last are the first to go."""
    for candidate in chosen[::-1]:
        others = [other for other in chosen if other is not candidate]
        if not adds(candidate, others):
            chosen = others
    return chosen
