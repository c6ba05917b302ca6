"""The tables of the Bayesian co-clustering paper, and planted structure."""
