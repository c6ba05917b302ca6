"""Mondrian-process co-clustering: nested axis-aligned partitions."""

from dcc.models.bayes import SAMPLER_FLAGS
from dcc.models.spec import Flag, ModelSpec

SPEC = ModelSpec(
    "Mondrian", f"{__name__}.estimator", (Flag("budget", float, "the prior's budget for cuts"), *SAMPLER_FLAGS)
)
