"""The blocks of a grid, gathered into the nested rectangles that suit them best."""

import numpy as np

from dcc.models.bayes.trees import start
from dcc.models.bayes.trees.layout import Layout
from dcc.models.bayes.trees.moves import BlockScore
from dcc.models.bayes.trees.tree import intervals, leaf_boxes, nodes, painted
from dcc.models.labels import sum_blocks


def nested_regions(score: BlockScore, blocks: np.ndarray) -> tuple[np.ndarray, Layout]:
    """Each block's rectangle, and their tree. The search has a fixed seed, so one grid always gives one tree."""
    groups = [start.coarsened(score, blocks, axis) for axis in (0, 1)]
    coarse = sum_blocks(blocks, *groups)
    arranged, n_bins = start.arrange(score, coarse, np.random.default_rng(0)), max(coarse.shape[:2])
    rows, columns = (np.argsort(order)[group] for order, group in zip(arranged.orders, groups, strict=True))
    boxes = leaf_boxes(nodes(arranged.tree, n_bins))
    regions = painted(boxes)[np.ix_(intervals(boxes, 0)[rows], intervals(boxes, 1)[columns])]
    return regions, Layout(arranged.tree, n_bins, rows, columns)
