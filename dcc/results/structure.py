"""What every kind of result can say of itself."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import pandas as pd

from dcc.matrix.names import Names
from dcc.results.cocluster import Cocluster


class Structure(ABC):
    """Co-clusters, by position. An `axis` is one of `axes`."""

    axes: ClassVar[tuple[str, ...]] = ("rows", "columns")

    @abstractmethod
    def coclusters(self, row_names: Names, column_names: Names) -> list[Cocluster]: ...

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """One line per co-cluster."""

    @abstractmethod
    def memberships(self, axis: str) -> dict[str, np.ndarray]:
        """Columns of a table with a line per item. The first is "cluster", with -1 for none."""

    @abstractmethod
    def order(self, axis: str) -> np.ndarray:
        """The items' positions, with the members of a co-cluster together."""

    def n_clusters(self, axis: str) -> int:
        """Of those that `memberships` gives."""
        return int(self.memberships(axis)["cluster"].max()) + 1

    def cluster_means(self, axis: str) -> np.ndarray | None:
        """The mean value in each of the clusters that `memberships` gives, if it is known."""
        return None

    def unfolded(self, column_names: Names) -> "Structure":
        """As it lies in the fitted matrix, which has any layers side by side."""
        return self
