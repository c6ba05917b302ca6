"""A table's clusters in the user's own terms: each number's mean in its unit, and each category's share and lift."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import present
from dcc.engine.statistics import single_pass
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.views import Positions, own_rows
from dcc.models.labels import sum_by_groups
from dcc.results.fit import Fit


def with_column_sums(fit: Fit, matrix: Matrix, rows: Positions, client: Any) -> Fit:
    """`rows` are the places of the matrix's among those that are labelled."""
    if matrix.columns.categories is None:
        return fit
    finest = fit.result.clustering
    clusters = {
        name: Batches("rows", np.arange(own.rows.n_clusters), own_rows(own.rows.labels[:], rows).clip(0))
        for name, own in {"finest": finest, "refined": finest.level.refined}.items()
        if own
    }
    return replace(fit, column_sums=single_pass(matrix, _column_sums, clusters, client).statistics)


def _column_sums(work: Work) -> Outcome:
    return Outcome({name: clusters.moments(work.block).whole()[:2] for name, clusters in work.shared.items()})


def profiles_of(fit: Fit, column_labels: np.ndarray) -> pd.DataFrame:
    """A line for each row cluster and column."""
    level, columns = fit.result.clustering.level, present(fit.columns.categories)
    sums = present(fit.column_sums)["refined" if level.refined else "finest"]
    counts, totals = sum_by_groups(sums, level.groups["rows"], axis=1)
    with np.errstate(invalid="ignore"):
        means, overall = totals / counts, totals.sum(axis=0) / counts.sum(axis=0)
        shares = np.where(columns.is_number, np.nan, means)
        lifts = shares / overall
    table = {
        "row_cluster": np.arange(len(means))[:, None],
        "column_cluster": column_labels,
        "column": columns.headings,
        "category": columns.categories,
        "mean": np.where(columns.is_number, means, np.nan),
        "share": shares,
        "overall": overall,
        "lift": lifts,
    }
    return pd.DataFrame({name: np.broadcast_to(values, means.shape).ravel() for name, values in table.items()})
