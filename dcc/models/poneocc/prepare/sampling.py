"""Work that needs random access to rows runs on a bounded sample."""

from typing import cast

import numpy as np

from dcc.engine.sample import is_sampled
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS


def sampled_rows(engine: Engine, valid: ValidMask, n_cells: int) -> np.ndarray:
    """Evenly spread scaled rows, with about `n_cells` cells."""
    share = sampled_share(valid, n_cells)
    if valid.sample:
        return cast(DenseSource, valid.sample.matrix.source).array[is_sampled(valid.sample.positions, share)]
    return np.concatenate(engine.sweep(_sample, share, form=valid.form, rows={"rank": valid.ranks}).statistics)


def sampled_share(valid: ValidMask, n_cells: int = SAMPLE_CELLS) -> float:
    return max(n_cells / valid.shape[1], FEWEST_ROWS) / valid.shape[0]


def _sample(work: Work) -> Outcome:
    ranks = work.rows["rank"]
    chosen = (ranks >= 0) & is_sampled(ranks, work.shared)
    return Outcome([tile[chosen[span]] for span, tile in work.block.tiles()])
