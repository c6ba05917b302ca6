"""Prepared blocks, kept by the process that will see them again."""

import dataclasses
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dcc._utils.limits import memory_limit

_ABANDONED_AFTER_SECONDS = 300


def cache_limit(process_limit: int) -> int:
    """A quarter of the process's memory, unless DCC_CACHE says otherwise."""
    if (setting := os.environ.get("DCC_CACHE")) is None:
        return process_limit // 4
    from dask.utils import parse_bytes

    return parse_bytes(setting)


def size_of(block: Any) -> int:
    """The bytes that a prepared block holds, whatever containers and objects it is made of."""
    total, seen, pending = 0, set(), [block]
    while pending:
        part = pending.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
            continue
        seen.add(id(part))
        if isinstance(part, np.ndarray):
            total += part.nbytes
        else:
            total += sys.getsizeof(part)
            pending += gc.get_referents(part)
    return total


@dataclasses.dataclass
class _FitBlocks:
    blocks: dict[Hashable, Any] = dataclasses.field(default_factory=dict)
    # Once per fit, since finding the memory limit reads several files.
    limit: int = dataclasses.field(default_factory=lambda: cache_limit(memory_limit()))
    size: int = 0
    last_used: float = 0.0


class BlockCache:
    """Fills up and then stays as it is: sweeps are cyclic, so evicting the oldest block would never hit.

    Blocks belong to one fit, so a store that is rewritten between fits never serves stale ones.
    """

    def __init__(self) -> None:
        self._fits: dict[str, _FitBlocks] = {}
        self._lock = threading.Lock()

    def get(self, fit_id: str, key: Hashable, load: Callable[[], Any]) -> Any:
        with self._lock:
            if fit_id not in self._fits:
                self._fits[fit_id] = _FitBlocks()
            fit = self._fits[fit_id]
            fit.last_used = time.monotonic()
            if key in fit.blocks:
                return fit.blocks[key]
        block = load()
        size = size_of(block)
        with self._lock:
            # A coordinator that died never released its blocks.
            cutoff = fit.last_used - _ABANDONED_AFTER_SECONDS
            self._fits = {name: other for name, other in self._fits.items() if other.last_used >= cutoff}
            used = sum(other.size for other in self._fits.values())
            if key not in fit.blocks and used + size <= fit.limit:
                fit.blocks[key] = block
                fit.size += size
        return block

    def release(self, fit_id: str) -> None:
        with self._lock:
            self._fits.pop(fit_id, None)


BLOCKS = BlockCache()


def release(fit_id: str) -> None:
    BLOCKS.release(fit_id)
