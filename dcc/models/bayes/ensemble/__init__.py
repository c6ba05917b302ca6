"""Co-clustering ensembles: the Bayesian consensus of several fits."""
