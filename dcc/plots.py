"""Matplotlib plots of any fitted model. Each draws on `ax`, or on a new figure, and returns the axes."""

from dcc.analysis.plots.cubes import map, timeline
from dcc.analysis.plots.dots import markers
from dcc.analysis.plots.drawing import convergence, memberships, profiles
from dcc.analysis.plots.heatmaps import cocluster, heatmap, partition
from dcc.analysis.plots.survival import survival

__all__ = [
    "cocluster",
    "convergence",
    "heatmap",
    "map",
    "markers",
    "memberships",
    "partition",
    "profiles",
    "survival",
    "timeline",
]
