"""NBCC and FE-NBCC: one label per row and column, under Pitman-Yor priors."""

from dcc.models.bayes import CONCENTRATION, SAMPLER_FLAGS
from dcc.models.spec import GRID_FLAGS, Flag, ModelSpec

SPEC = ModelSpec(
    "NBCC",
    f"{__name__}.estimator",
    (
        *GRID_FLAGS,
        Flag("max_clusters", int, "the most clusters on each axis at the finest level"),
        CONCENTRATION,
        Flag("discount", float, "the prior's discount"),
        *SAMPLER_FLAGS,
    ),
)
