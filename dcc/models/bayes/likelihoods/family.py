"""The interface of a conjugate family.

A value's log density is linear in its statistics: `statistics(x) @ weights`, up to a term that no cluster
affects. Every method works on sums of statistics along the last axis, for any number of blocks at once.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from dcc._utils.errors import InputError
from dcc.storage.records import record

if TYPE_CHECKING:
    from dcc.models.bayes.likelihoods.value_summary import ValueSummary

# By the names that `likelihood=` takes.
FAMILIES: dict[str, type["Family"]] = {}


class Cells(NamedTuple):
    """A block's encoded entries as CSR, with the size factors. `zero` is as in `Entries`."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    row_factors: np.ndarray
    column_factors: np.ndarray
    zero: float


class Fitted(NamedTuple):
    """Some cells' raw values, their means under a rough grid, their blocks' means, and their rows' size factors."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    block_means: np.ndarray
    row_factors: np.ndarray
    n_columns: int


class Residuals(NamedTuple):
    """A family's `residual_sums` over some rows, and the share of those rows' cells that was not spent on fitting."""

    sums: np.ndarray
    free_share: float
    row_factors: np.ndarray
    # Per column: how many of those rows' cells are observed, the size factor, and the mean and variance of the
    # means of its blocks.
    n_cells: np.ndarray
    column_factors: np.ndarray
    block_means: np.ndarray
    block_variances: np.ndarray


@record("CellWeights")
class CellWeights:
    """How much a cell's evidence counts: its column's weight times its row's, which falls with its size factor."""

    columns: np.ndarray
    row_slope: float
    # Whether they are those of the transpose of the user's matrix.
    is_transposed: bool = False

    def of_rows(self, factors: np.ndarray, start: int = 0) -> np.ndarray:
        """For the rows from `start` on, which have these size factors."""
        return 1 / (1 + self.row_slope * (factors - 1))

    def transposed(self, row_factors: np.ndarray) -> "TransposedWeights":
        return TransposedWeights(self, self.of_rows(row_factors))

    def to_store(self) -> "CellWeights":
        return self


class TransposedWeights(NamedTuple):
    """`CellWeights` for the transposed matrix."""

    original: CellWeights
    columns: np.ndarray

    def of_rows(self, factors: np.ndarray, start: int = 0) -> np.ndarray:
        return self.original.columns[start : start + len(factors)]

    def transposed(self, row_factors: np.ndarray) -> CellWeights:
        return self.original

    def to_store(self) -> CellWeights:
        return replace(self.original, is_transposed=True)


class Family(ABC):
    """A subclass is a record, so that it is stored with a fit. Defining one with `names` makes it available."""

    names: ClassVar[tuple[str, ...]]
    # Whether a cell has an exposure: its row's size factor times its column's. Otherwise every exposure is 1.
    has_size_factors: ClassVar[bool] = False
    # Whether it has `residual_sums` and `adapted`.
    adapts: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        FAMILIES.update(dict.fromkeys(vars(cls).get("names", ()), cls))

    @classmethod
    @abstractmethod
    def for_data(cls, values: "ValueSummary", name: str) -> "Family":
        """With its prior scaled to the data. Values outside its domain are refused."""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of statistics."""

    @abstractmethod
    def encode(self, values: np.ndarray) -> np.ndarray:
        """Values as kernels take them. NaN stays NaN; a value outside the domain is refused."""

    @abstractmethod
    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        """(values, statistics), of float64 values without NaN. Those of a zero are proportional to its exposure."""

    def observed_statistics(self, encoded: np.ndarray, exposures: np.ndarray | float = 1.0) -> np.ndarray:
        """As `statistics`, of any values. Those of NaN are zero."""
        is_observed = ~np.isnan(encoded)
        statistics = np.zeros((len(encoded), self.width))
        exposures = np.broadcast_to(exposures, encoded.shape)[is_observed]
        statistics[is_observed] = self.statistics(encoded[is_observed].astype(np.float64), exposures)
        return statistics

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        """Add each entry of `rows[n]` in column `j` to `sums[row_groups[n], column_groups[j]]`, less any zero that
        it stands in place of. This is the hot loop, so a family may replace it with a kernel."""
        starts, lengths = cells.indptr[rows], np.diff(cells.indptr)[rows]
        entries = np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        columns = cells.columns[entries]
        exposures = np.repeat(cells.row_factors[rows], lengths).astype(np.float64) * cells.column_factors[columns]
        statistics = self.observed_statistics(cells.values[entries], exposures)
        statistics -= self.observed_statistics(np.full(len(entries), cells.zero), exposures)
        np.add.at(sums, (np.repeat(row_groups, lengths), column_groups[columns]), statistics)

    def deviations(self, cells: Cells) -> np.ndarray:
        """For the spectral start: the entries less a typical value, which is zero where zeros are left out."""
        return cells.values if np.isnan(cells.zero) else cells.values - cells.zero

    def size_factors(self, exposures: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Of rows or columns with these summed exposures and values."""
        return np.ones(len(totals), np.float32)

    def residual_sums(self, cells: Fitted) -> np.ndarray:
        """What `adapted` needs, to be added up over blocks. With size factors, zeros may be left out of `cells`."""
        raise NotImplementedError

    def adapted(self, residuals: Residuals) -> tuple["Family", CellWeights | None]:
        """This family, allowing for how the data really scatters. Only one with size factors may weight cells."""
        raise NotImplementedError

    def for_describing(self, values: np.ndarray) -> np.ndarray:
        """The values whose statistics `describe` takes. Zero stays zero."""
        return values

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        """(items, clusters across, statistics) as points, which are close where the items behave alike.

        There is a set of coordinates for each aspect in which blocks can differ, the main one first.
        """
        return [self.mean(sums)]

    def item_means(self, sums: np.ndarray) -> np.ndarray:
        """(items, clusters across), from the sums that `describe` takes. NaN where they say nothing."""
        return self.mean(sums)

    @abstractmethod
    def log_marginal(self, sums: np.ndarray) -> np.ndarray: ...

    def rough_log_marginal(self, sums: np.ndarray) -> np.ndarray:
        """Up to a constant, and good enough to rank all rows by."""
        return self.log_marginal(sums)

    @abstractmethod
    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The weights of parameters drawn from the posterior."""

    @abstractmethod
    def expected(self, sums: np.ndarray) -> np.ndarray:
        """The posterior mean of the weights."""

    @abstractmethod
    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """The log probability or density of new values, in the data's own units."""

    @abstractmethod
    def mean(self, sums: np.ndarray) -> np.ndarray:
        """The predictive mean, at an exposure of 1."""

    def bounded(self, means: np.ndarray) -> np.ndarray:
        """Cells' means, which their exposures may have taken beyond what a cell can hold."""
        return means

    @property
    def mean_range(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @abstractmethod
    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """A central credible interval for `mean`."""

    def parameters(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """What describes a block besides its mean."""
        return {}


class MomentFamily(Family):
    """A family whose statistics follow from counts, sums and squares. Dense blocks then need no list of entries."""

    @property
    @abstractmethod
    def origin(self) -> float:
        """What is subtracted from raw values before they are summed and squared."""

    @abstractmethod
    def from_moments(self, moments: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """`moments` has a table for each of `summed_arrays`, and `factors` are the items' own.

        The last axis has the observed cells' summed size factors, sum and squares.
        """

    def summed_arrays(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """The raw values, then any others whose moments are needed."""
        return (values,)

    @abstractmethod
    def dense_deviations(self, values: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray) -> np.ndarray:
        """As `deviations`, of the last of `summed_arrays`."""


def refuse(values: np.ndarray, wanted: str) -> None:
    if len(values):
        raise InputError(f"The value {values[0]:g} is not {wanted}. Correct it, or choose another likelihood.")
