"""PONEOCC: overlapping, arbitrarily placed co-clusters with mirrored rows."""

from dcc.models.spec import GRID_FLAGS, MAX_ITER, Flag, ModelSpec

SPEC = ModelSpec(
    "PONEOCC",
    f"{__name__}.estimator",
    (
        *GRID_FLAGS,
        Flag("measure", ("auto", "level", "correlation", "residue"), "which kind of co-cluster to look for"),
        Flag("min_correlation", float, "a member's least correlation"),
        Flag("max_residue", float, "a member's largest mean squared residue"),
        Flag("min_rows", int, "the smallest co-cluster"),
        Flag("min_columns", int, "the smallest co-cluster"),
        Flag("top_fraction", float, "the share of blocks in the objective"),
        Flag("significance", float, "the largest p-value to report; 1 keeps all"),
        Flag("effort", float, "scales the search for small co-clusters"),
        MAX_ITER,
    ),
)
