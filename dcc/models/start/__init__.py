"""First labels for any model, from a distributed SVD and k-means."""
