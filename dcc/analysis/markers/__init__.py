"""For each cluster, the items of the other axis that set it apart."""
