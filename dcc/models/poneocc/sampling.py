"""Work that needs random access to rows runs on a bounded sample, on one worker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.scaling import ValidMask

_FEWEST_ROWS = 128
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class _Request:
    share: float
    study: Callable[..., Any]
    arguments: tuple[Any, ...]


def study_sample(engine: Engine, valid: ValidMask, n_cells: int, study: Callable[..., Any], *arguments: Any) -> Any:
    """`study(sample, *arguments)`, for an evenly spread sample of scaled rows with about `n_cells` cells."""
    request = _Request(max(n_cells / valid.shape[1], _FEWEST_ROWS) / valid.shape[0], study, arguments)
    return engine.sweep(_sample, request, view=valid.view, rows={"rank": _ranks(valid)}, finish=_study).statistics


def _ranks(valid: ValidMask) -> np.ndarray:
    return np.where(valid.usable_rows, np.cumsum(valid.usable_rows, dtype=np.int32) - 1, -1)


def _sample(work: Work) -> Outcome:
    # Evenly spread like a stride, but never in step with periodic data.
    ranks = work.rows["rank"]
    chosen = (ranks >= 0) & (ranks * _GOLDEN_RATIO % 1 < work.shared.share)
    return Outcome([tile[chosen[span]] for span, tile in work.block.tiles()])


def _study(parts: list[np.ndarray], request: _Request) -> Any:
    return request.study(np.concatenate(parts), *request.arguments)
