"""How a fit went, step by step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class History:
    """`steps` has a value per step under "stage", "objective", and "chain" where there are chains.

    `is_iteration` marks the steps that work on the objective; by default all do. `burn_in` counts those at the
    start of each chain that were discarded.
    """

    steps: dict[str, np.ndarray]
    is_iteration: np.ndarray | None = None
    burn_in: int = 0

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.steps).rename_axis("step")

    def traces(self) -> list[np.ndarray]:
        """Each chain's objective at its iterations."""
        objective = self.steps["objective"]
        chains = self.steps.get("chain", np.zeros(len(objective), int))
        is_shown = True if self.is_iteration is None else self.is_iteration
        return [objective[(chains == chain) & is_shown] for chain in np.unique(chains)]

    @property
    def n_iterations(self) -> int:
        """Of the longest chain."""
        return max(map(len, self.traces()), default=0)
