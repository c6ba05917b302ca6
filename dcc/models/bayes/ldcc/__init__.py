"""LDCC: soft memberships, with a latent pair of clusters per entry."""
