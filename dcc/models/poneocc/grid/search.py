"""The paper's first two steps: a grid of blocks, improved by moves of rows and columns."""

from dataclasses import dataclass

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.poneocc.grid import moves
from dcc.models.poneocc.grid.scoring import Grid, GridLabels, score_grid
from dcc.models.poneocc.grid.start import divisive_start
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.storage.records import record

# The grid has converged when an iteration closes less than this share of the gap between F and 1.
_TOLERANCE = 0.01
# Column moves need sums per block and column; default grids keep to this many.
_COLUMN_SUMS = 2**20


@record("GridState")
class GridState:
    partition: GridLabels
    grid: Grid
    iteration: int = 0


@dataclass(frozen=True)
class GridSearch:
    valid: ValidMask
    shape: tuple[int, int]
    top_fraction: float
    standardise: bool
    max_iter: int
    earlier: Arrays

    def init(self, engine: Engine) -> None:
        return None

    def step(self, state: GridState | None, engine: Engine) -> tuple[GridState, Report]:
        if state is None:
            state = self._start(engine)
            return state, Report("start", state.grid.objective, 1 / 12)
        iteration = state.iteration + 1
        partition, grid = moves.improve(engine, self.valid, state.partition, state.grid, iteration)
        is_stalled = grid.objective - state.grid.objective <= _TOLERANCE * (1 - grid.objective)
        is_done = (is_stalled and iteration >= moves.SHRINKING_ITERATIONS) or iteration >= self.max_iter
        # The number of iterations is not known ahead, so the stage approaches its end without reaching it.
        fraction = 1 if is_done else (iteration + 1) / max(iteration + 3, 12)
        return GridState(partition, grid, iteration), Report("grid", grid.objective, fraction)

    def finish(self, state: GridState, engine: Engine) -> GridState:
        return state

    def _start(self, engine: Engine) -> GridState:
        rows, columns = self.earlier.get("rows", np.empty(0)), self.earlier.get("columns", np.empty(0))
        if (len(rows), len(columns)) != (len(self.valid.usable_rows), self.valid.shape[1]):
            rows, columns = divisive_start(engine, self.valid, self.shape)
        partition = GridLabels(rows, np.ones(len(rows), np.int8), columns)
        outline = partition.outline(self.top_fraction, self.standardise)
        return GridState(partition, score_grid(engine, self.valid.form, partition, outline))


def grid_shape(shape: tuple[int, int], n_row_clusters: int | None, n_column_clusters: int | None) -> tuple[int, int]:
    affordable = max(int((_COLUMN_SUMS / shape[1]) ** 0.5), 4)
    rows = min(np.ceil(shape[0] ** 0.5 / 2), 20, 2 * affordable)
    columns = min(np.ceil(shape[1] ** 0.5 / 2), 8, affordable)
    return n_row_clusters or int(rows), n_column_clusters or int(columns)
