"""What the options ask of a co-cluster."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rules:
    """`budget` is a profile's largest residue. With `is_adaptive`, it is only the loosest limit allowed."""

    budget: float
    is_adaptive: bool
    min_rows: int
    min_columns: int
    standardise: bool
    significance: float | None
    finds_levels: bool
    finds_profiles: bool
    is_grid_alone: bool

    @property
    def lets_profiles_add_up(self) -> bool:
        """The paper's method, and a budget that the user gave, judge each row as it is."""
        return self.standardise and self.is_adaptive and not self.is_grid_alone

    def accepts(self, n_rows: int, log_p_value: float) -> bool:
        return bool(n_rows >= self.min_rows and log_p_value <= np.log(self.significance or 1))
