"""Co-clustering ensembles: the Bayesian consensus of several fits."""

from dcc.models.spec import Flag, ModelSpec

SPEC = ModelSpec(
    "Ensemble",
    f"{__name__}.estimator",
    (Flag("n_runs", int, "how many base fits"), Flag("consensus", str, "grid or mondrian")),
    default_base="NBCC",
)
