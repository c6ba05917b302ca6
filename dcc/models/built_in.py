"""The models that come with dcc, and their flags."""

from dcc.models.spec import GRID_FLAGS, MAX_ITER, Flag, ModelSpec

SAMPLER_FLAGS = (
    Flag("likelihood", str, "auto, or a family such as categorical, bernoulli, poisson or gaussian"),
    Flag("burn_in", int, "sweeps to discard"),
    Flag("n_samples", int, "sweeps to keep"),
    Flag("n_chains", int, "chains to run"),
    MAX_ITER,
)
CONCENTRATION = Flag("concentration", float, "the prior's concentration")

BUILT_IN = (
    ModelSpec(
        "PONEOCC",
        "dcc.models.poneocc.estimator",
        (
            *GRID_FLAGS,
            Flag("measure", ("auto", "level", "correlation", "residue"), "which kind of co-cluster to look for"),
            Flag("search", ("auto", "grid"), "grid takes the paper's four steps alone"),
            Flag("min_correlation", float, "a member's least correlation"),
            Flag("max_residue", float, "a member's largest mean squared residue"),
            Flag("min_rows", int, "the smallest co-cluster"),
            Flag("min_columns", int, "the smallest co-cluster"),
            Flag("top_fraction", float, "the share of blocks in the objective"),
            Flag("significance", float, "the largest p-value to report; 1 keeps all"),
            Flag("effort", float, "scales the search for small co-clusters"),
            MAX_ITER,
        ),
    ),
    ModelSpec(
        "LDCC",
        "dcc.models.bayes.ldcc.estimator",
        (
            *GRID_FLAGS,
            Flag("inference", str, "auto, em, gibbs, collapsed-gibbs, cvb or vb"),
            CONCENTRATION,
            *SAMPLER_FLAGS,
        ),
    ),
    ModelSpec(
        "NBCC",
        "dcc.models.bayes.nbcc.estimator",
        (
            *GRID_FLAGS,
            Flag("max_clusters", int, "the most clusters on each axis at the finest level"),
            CONCENTRATION,
            Flag("discount", float, "the prior's discount"),
            *SAMPLER_FLAGS,
        ),
    ),
    ModelSpec(
        "Mondrian",
        "dcc.models.bayes.mondrian.estimator",
        (Flag("budget", float, "the prior's budget for cuts"), *SAMPLER_FLAGS),
    ),
    ModelSpec(
        "Ensemble",
        "dcc.models.bayes.ensemble.estimator",
        (Flag("n_runs", int, "how many base fits"), Flag("consensus", str, "grid or mondrian")),
        default_base="NBCC",
    ),
    ModelSpec(
        "Recommender",
        "dcc.models.bayes.recommender.estimator",
        (
            Flag("n_clusters", int, "the clusters on each axis"),
            Flag("n_fits", int, "how many fits to average"),
            Flag("weighted", bool, "whether values weight the choices"),
            Flag("half_life", str, "how soon a choice counts half, such as 30D, or false"),
            MAX_ITER,
        ),
    ),
    ModelSpec(
        "Triclustering",
        "dcc.models.triclustering.estimator",
        (
            *GRID_FLAGS,
            Flag("n_layer_clusters", int, "the grid's size"),
            Flag("scale_layers", bool, "give each layer a mean of 0 and a deviation of 1"),
            Flag("n_init", int, "how many starts to try on the sample"),
            MAX_ITER,
        ),
    ),
)
