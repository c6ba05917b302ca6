"""Work that needs random access to rows runs on a bounded sample, in one process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from dcc.engine.sample import is_sampled
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS


@dataclass(frozen=True)
class _Request:
    share: float
    study: Callable[..., Any]
    arguments: tuple[Any, ...]


def study_sample(engine: Engine, valid: ValidMask, n_cells: int, study: Callable[..., Any], *arguments: Any) -> Any:
    """`study(sample, *arguments)`, for an evenly spread sample of scaled rows with about `n_cells` cells."""
    if valid.sample:
        rows = cast(DenseSource, valid.sample.matrix.source).array
        return study(rows[is_sampled(valid.sample.positions, sampled_share(valid, n_cells))], *arguments)
    request = _Request(sampled_share(valid, n_cells), study, arguments)
    return engine.sweep(_sample, request, form=valid.form, rows={"rank": valid.ranks}, finish=_study).statistics


def sampled_share(valid: ValidMask, n_cells: int = SAMPLE_CELLS) -> float:
    return max(n_cells / valid.shape[1], FEWEST_ROWS) / valid.shape[0]


def _sample(work: Work) -> Outcome:
    ranks = work.rows["rank"]
    chosen = (ranks >= 0) & is_sampled(ranks, work.shared.share)
    return Outcome([tile[chosen[span]] for span, tile in work.block.tiles()])


def _study(parts: list[np.ndarray], request: _Request) -> Any:
    return request.study(np.concatenate(parts), *request.arguments)
