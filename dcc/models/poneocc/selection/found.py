"""Co-clusters of either kind, and one ranked list of them."""

from dataclasses import dataclass

import numpy as np

from dcc.models.poneocc.joint.steps import correlations, merit


@dataclass(frozen=True)
class Found:
    """`columns` are numbered within the valid ones.

    `row_stability` is a member row's mean chance of belonging again, were its noise drawn afresh.
    `sharpness` is how much the members' mean is like a step, up to 1; a profile has 0.
    `gain` is the log likelihood that it adds to a typical member. `pattern` is the members' mean over all columns.
    """

    kind: str
    rows: np.ndarray
    signs: np.ndarray
    columns: np.ndarray
    profile: np.ndarray
    score: float
    coherence: float
    effect_size: float
    log_p_value: float
    row_stability: float
    sharpness: float
    gain: float
    pattern: np.ndarray


def ranked(found: list[Found]) -> list[Found]:
    """Best first. A co-cluster moves down as far as a better one has its pattern, so no signal fills the list."""
    if not found:
        return []
    differences = np.sqrt(np.maximum(1 - correlations(np.array([one.pattern for one in found])) ** 2, 0))
    merits = merit(*np.array([(one.sharpness, one.gain, len(one.rows)) for one in found]).T)
    novelties = np.ones(len(found))
    order: list[int] = []
    for _ in found:
        scores = merits * novelties
        scores[order] = -1
        order.append(int(scores.argmax()))
        novelties = np.minimum(novelties, differences[order[-1]])
    return [found[number] for number in order]
