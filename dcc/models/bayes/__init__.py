"""What the Bayesian models share: likelihoods, statistics, posteriors and prediction."""
