"""How well recommended lists foresee what was chosen."""

from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer
from dcc.io.options import ReadOptions
from dcc.io.tables.long_tables import frame_roles
from dcc.matrix.blocks import DenseBlock
from dcc.matrix.names import listed
from dcc.prepare import opening


def ndcg(recommendations: pd.DataFrame, held_out: Any, n: int = 10) -> float:
    """The normalised discounted cumulative gain of the first `n` picks, averaged over the rows of `held_out`.

    `recommendations` is a table from `recommend`. `held_out` is a log or a matrix, and each of its positive
    entries is a relevant pair. A row that got no list scores 0.

    >>> picks = pd.DataFrame({"row": "ann", "rank": [1, 2], "column": ["tea", "jam"]})
    >>> round(ndcg(picks, pd.DataFrame({"user": ["ann"], "item": ["jam"]})), 2)
    0.63
    """
    hits, n_relevant = _hits(recommendations, held_out, n)
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits.row).sum()
    ideals = np.cumsum(1 / np.log2(np.arange(min(n, n_relevant.max())) + 2))[n_relevant.clip(upper=n) - 1]
    return float((gains.reindex(n_relevant.index, fill_value=0) / ideals).mean())


def recall(recommendations: pd.DataFrame, held_out: Any, n: int = 10) -> float:
    """The share of a row's held-out entries that are among its first `n` picks, averaged as in `ndcg`."""
    hits, n_relevant = _hits(recommendations, held_out, n)
    return float((hits.row.value_counts().reindex(n_relevant.index, fill_value=0) / n_relevant).mean())


def _hits(recommendations: pd.DataFrame, held_out: Any, n: int) -> tuple[pd.DataFrame, pd.Series]:
    """The picks that were relevant, and how many pairs were in each row. Names are compared as text."""
    check_integer("n", n, 1, required=True)
    if not isinstance(recommendations, pd.DataFrame) or not {"row", "column", "rank"} <= set(recommendations):
        raise InputError("recommendations must be a table with row, rank and column, as recommend gives.")
    relevant = _as_text(_pairs_of(held_out)).drop_duplicates()
    picks = _as_text(recommendations[recommendations["rank"] <= n])
    if not picks.row.isin(relevant.row).any():
        raise InputError(
            f"No held-out row ({listed(relevant.row.unique(), 3)}) has a list ({listed(picks.row.unique(), 3)})."
        )
    return picks.merge(relevant).drop_duplicates(["row", "column"]), relevant.row.value_counts()


def _as_text(pairs: pd.DataFrame) -> pd.DataFrame:
    """A merge leaves whole numbers as floats, and 7.0 is still the name 7."""
    return pairs.assign(**{axis: pairs[axis].convert_dtypes().astype(str) for axis in ("row", "column")})


def _pairs_of(held_out: Any) -> pd.DataFrame:
    if isinstance(held_out, pd.DataFrame) and (roles := frame_roles(held_out, ReadOptions())):
        pairs = held_out.iloc[:, list(roles[:2])].set_axis(["row", "column"], axis=1)
        values = held_out.iloc[:, roles[2]].astype(float) if len(roles) == 3 else 1
        totals = pairs.assign(total=values).groupby(["row", "column"], observed=True, sort=False).total.sum()
        return totals.index[totals > 0].to_frame(index=False)
    matrix, parts = opening.open(held_out), []
    for block in matrix.blocks():
        is_entry = block.values > 0
        if isinstance(block, DenseBlock):
            rows, columns = np.nonzero(is_entry)
        else:
            rows, columns = block.entry_rows()[is_entry], block.indices[is_entry]
        parts.append(
            pd.DataFrame({"row": matrix.row_names[block.start + rows], "column": matrix.column_names[columns]})
        )
    return pd.concat(parts)
