"""Levels of detail: hierarchies over a fit's finest clusters, and the level that it reports."""
