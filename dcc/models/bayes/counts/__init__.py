"""LDCC for counts: each count has a latent pair of clusters, so a zero costs nothing. `Recommender` uses it too."""
