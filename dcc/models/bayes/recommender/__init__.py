"""The recommender: several fits of LDCC for counts to who chose what, averaged."""

from dcc.models.spec import MAX_ITER, Flag, ModelSpec

SPEC = ModelSpec(
    "Recommender",
    f"{__name__}.estimator",
    (
        Flag("n_clusters", int, "the clusters on each axis"),
        Flag("n_fits", int, "how many fits to average"),
        Flag("weighted", bool, "whether values weight the choices"),
        MAX_ITER,
    ),
)
