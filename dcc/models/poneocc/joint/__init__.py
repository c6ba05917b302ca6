"""What levels and profiles share: steps, the regression of each row on many co-clusters, and greedy choice."""
