"""NBCC and FE-NBCC: one label per row and column, under Pitman-Yor priors."""

from dcc.models.bayes import CONCENTRATION, SAMPLER_FLAGS
from dcc.models.spec import Flag, ModelSpec

SPEC = ModelSpec(
    "NBCC", f"{__name__}.estimator", (CONCENTRATION, Flag("discount", float, "the prior's discount"), *SAMPLER_FLAGS)
)
