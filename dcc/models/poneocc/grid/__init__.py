"""The paper's first three steps: a grid of clusters, moves that improve it, and merging its best blocks."""
