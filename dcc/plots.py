"""Matplotlib plots of any fitted model. Each draws on `ax`, or on a new figure, and returns the axes."""

from dcc.analysis.plots.cubes import map, timeline
from dcc.analysis.plots.drawing import convergence, heatmap, memberships, partition, profiles

__all__ = ["convergence", "heatmap", "map", "memberships", "partition", "profiles", "timeline"]
