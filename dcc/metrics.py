"""How well found co-clusters match known ones, and recommendations what was chosen."""

from dcc.analysis.metrics import recovery, relevance
from dcc.analysis.ranking_metrics import ndcg, recall

__all__ = ["ndcg", "recall", "recovery", "relevance"]
