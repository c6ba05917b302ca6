"""Whether the Bayesian models find the right groups with their defaults, beside peers."""
