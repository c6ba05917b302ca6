"""Mondrian-process co-clustering: nested axis-aligned partitions."""
