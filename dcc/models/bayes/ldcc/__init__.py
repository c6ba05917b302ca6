"""LDCC: soft memberships, with a latent pair of clusters per entry."""

from dcc.models.bayes import CONCENTRATION, SAMPLER_FLAGS
from dcc.models.spec import GRID_FLAGS, Flag, ModelSpec

SPEC = ModelSpec(
    "LDCC",
    f"{__name__}.estimator",
    (*GRID_FLAGS, Flag("inference", str, "auto, em, gibbs, collapsed-gibbs, cvb or vb"), CONCENTRATION, *SAMPLER_FLAGS),
)
