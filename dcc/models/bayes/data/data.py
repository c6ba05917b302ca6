"""What a sampler knows of one matrix."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Form
from dcc.matrix.names import OTHER
from dcc.matrix.views import Positions, own_rows
from dcc.models.bayes.data.items import Items, local_items, swapped_to_items
from dcc.models.bayes.data.row_items import Across, Relabelled, RowItems, summed_columns
from dcc.models.bayes.data.summary import DataSummary
from dcc.models.bayes.data.warm_start import WarmStart
from dcc.models.bayes.likelihoods.features import Side

if TYPE_CHECKING:
    from dcc.models.bayes.data.grid import BlockGrid


@dataclass(frozen=True)
class Data:
    """A summarised matrix, the features of its two axes, and what the user has asked of them."""

    summary: DataSummary
    rows: Side
    columns: Side
    form: Form
    # By axis, the numbers of clusters that were given.
    wanted: dict[str, int] = field(default_factory=dict)
    start: WarmStart | None = None
    # Of the rows and the columns, from an earlier release's checkpoint.
    first_labels: tuple[np.ndarray, np.ndarray] | None = None
    # Fitted to adapt the likelihood.
    rough_grid: "BlockGrid | None" = None
    # Whether its rows are the user's columns.
    is_transposed: bool = False
    has_categories: bool = False
    # Whether a row and its column are to share their label.
    is_network: bool = False
    # Of one view among several: which it is, and where its rows are among them all.
    number: int = 0
    positions: Positions = None
    # How much of one view it is, if it is a table's numbers or its categories.
    part: float = 1.0

    def of_sample(self) -> "Data":
        """Where there is a sample, the `rough_grid` is of that."""
        assert self.summary.sample
        summary, positions = self.summary.of_sample(), self.summary.sample.positions
        labels = self.first_labels and (self.first_labels[0][positions], self.first_labels[1])
        return replace(self, summary=summary, rows=self.rows.take(positions), form=summary.form(), first_labels=labels)

    @property
    def has_many_columns(self) -> bool:
        return not summed_columns(self.summary.shape[1])

    @cached_property
    def transposed(self) -> "Data":
        summary, start = self.summary.transposed(), self.start and self.start.transposed()
        # A form without a name is not cached.
        form = summary.form() if self.form.name else replace(summary.form(), name=None)
        wanted = {OTHER[axis]: number for axis, number in reversed(self.wanted.items())}
        return Data(summary, self.columns, self.rows, form, wanted, start, is_transposed=not self.is_transposed)

    @property
    def alone(self) -> "Data":
        """For sweeps of this view's own rows."""
        return self if self.positions is None else replace(self, positions=None)

    def row_items(self, engine: Engine, column_labels: np.ndarray, n_clusters: int | None = None) -> RowItems:
        return RowItems(engine, (self,), (Across.of(self, column_labels, n_clusters),))

    def column_items(self, engine: Engine, rows: Relabelled) -> Items:
        statistics = rows.sums.columns
        if self.has_many_columns:
            across, labels = engine.of_view(self.number).transposed(), own_rows(rows.labels, self.positions)
            return self.transposed.row_items(across, labels, len(statistics))
        return local_items(
            self.summary.family,
            swapped_to_items(np.require(statistics, requirements=["C", "W"])),
            self.columns,
            engine.rng(),
        )
