"""What the options ask of a co-cluster."""

from dataclasses import dataclass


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
