"""What a Bayesian fit leaves: its samples, its clustering at each level, and the result that is stored."""
