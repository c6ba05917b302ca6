"""How well found co-clusters match known ones."""

from dcc.analysis.metrics import recovery, relevance

__all__ = ["recovery", "relevance"]
