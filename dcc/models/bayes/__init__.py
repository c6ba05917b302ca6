"""What the Bayesian models share: likelihoods, statistics, posteriors and prediction."""

from dcc.models.spec import MAX_ITER, Flag

SAMPLER_FLAGS = (
    Flag("likelihood", str, "auto, or a family such as categorical, bernoulli, poisson or gaussian"),
    Flag("burn_in", int, "sweeps to discard"),
    Flag("n_samples", int, "sweeps to keep"),
    Flag("n_chains", int, "chains to run"),
    MAX_ITER,
)
CONCENTRATION = Flag("concentration", float, "the prior's concentration")
