"""A matrix's leading singular vectors, by a few passes of subspace iteration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.sample import MANY_COLUMNS
from dcc.engine.session import Engine, Swept
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.blocks import by_item

POWER_PASSES = 3


def _raw_values(work: Work) -> Any:
    return by_item(replace(work.block, values=np.nan_to_num(work.block.values)), "rows")


def _equal_weights(work: Work) -> np.ndarray:
    return np.ones(work.stop - work.start)


@dataclass(frozen=True)
class Operand:
    """The matrix to factor, as a model sees it. By default the raw values, with zeros in the gaps.

    `values` gives a block as a dense or sparse array; its work has the `form` and the per-row state `rows`.
    The weights say how much was seen of each row and column, so that items are not grouped by that.
    """

    values: Callable[[Work], Any] = _raw_values
    row_weights: Callable[[Work], np.ndarray] = _equal_weights
    column_weights: np.ndarray | float = 1.0
    form: Form | None = None
    rows: Arrays | None = None

    def sweep(self, engine: Engine, function: Callable[[Work], Outcome], shared: Any) -> Swept:
        return engine.sweep(function, shared, form=self.form, rows=self.rows)


@dataclass(frozen=True)
class Embedding:
    """Projects a block's rows on the (columns, rank) `basis`."""

    values: Callable[[Work], Any]
    row_weights: Callable[[Work], np.ndarray]
    basis: np.ndarray

    def __call__(self, work: Work) -> np.ndarray:
        values = self.values(work)
        return values @ self.basis.astype(values.dtype, copy=False) / np.sqrt(self.row_weights(work))[:, None]


def truncated_svd(
    engine: Engine, operand: Operand, rank: int, rng: np.random.Generator, n_passes: int = POWER_PASSES
) -> tuple[np.ndarray, np.ndarray]:
    """The right singular vectors, (columns, rank), and the singular values."""
    n_columns = engine.matrix.shape[1]
    products = rng.normal(size=(n_columns, min(rank, n_columns)))
    # Every block returns a product for each column, and with many columns those cost more than its entries do.
    dtype = np.float32 if n_columns > MANY_COLUMNS else np.float64
    for _ in range(n_passes):
        basis = np.linalg.qr(products)[0].astype(dtype)
        products = operand.sweep(engine, _multiply, (operand.values, basis)).statistics
    basis, squares, _ = np.linalg.svd(products, full_matrices=False)
    return basis, np.sqrt(squares)


def _multiply(work: Work) -> Outcome:
    values_of, basis = work.shared
    values = values_of(work)
    return Outcome((values.T @ (values @ basis.astype(values.dtype, copy=False))).astype(basis.dtype, copy=False))
