"""What a sweep does to one axis: merges and splits of whole clusters, then a Gibbs update of each item."""

from dataclasses import dataclass

import numpy as np

from dcc.models.bayes.data.items import Items
from dcc.models.bayes.nbcc import gibbs, split_merge
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact

_RESTRUCTURINGS = 20
# Seeds cut each real cluster into many, and a round only joins pairs.
ALL_MERGES = 5
# One restructuring in so many splits from the worst-fitting members.
CYCLE = 3


@dataclass(frozen=True)
class Moves:
    """`merges` is the most rounds of them. Only sweeps that are `is_exact` draw from the posterior."""

    merges: int = 0
    splits: bool = False
    from_misfits: bool = False
    is_exact: bool = False
    # Whether a grid of one block starts anew.
    restarts: bool = False

    @classmethod
    def planned(cls, schedule: Schedule, sweep: int) -> "Moves":
        """Splits and merges at intervals through burn-in. The last quarter only merges, to leave no twins."""
        interval = interval_of(schedule)
        if sweep > schedule.burn_in or sweep % interval:
            return cls(is_exact=sweep > schedule.burn_in)
        if sweep > 0.75 * schedule.burn_in:
            return cls(merges=1)
        number = sweep // interval
        return cls(ALL_MERGES if number == 1 else 1, True, number % CYCLE == 0, restarts=number == 2)


def interval_of(schedule: Schedule) -> int:
    """Merging before the labels have settled would lose weak clusters, so a long chain restructures less often."""
    return schedule.interval or max(schedule.burn_in // _RESTRUCTURINGS, 2)


def update_axis(items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, moves: Moves) -> np.ndarray:
    """The new labels, after a whole sweep of `items`."""
    labels, sums = restructure(items, labels, sums, prior, moves)
    draw, state = gibbs.prepare(items, labels, sums, prior, items.rng, moves.is_exact)
    return compact(items.visit(gibbs.draw_labels, draw, state)[1]["labels"])[0]


def restructure(
    items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, moves: Moves
) -> tuple[np.ndarray, np.ndarray]:
    if not moves.splits:
        return _merged(items, labels, sums, prior, moves.merges)
    with items.remembered() as ready:
        labels, sums = _merged(ready, labels, sums, prior, moves.merges)
        return split_merge.split(ready, labels, sums, prior, moves.from_misfits)


def _merged(
    items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, n_rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(n_rounds):
        n_before, (labels, sums) = len(sums), split_merge.merge(items, labels, sums, prior)
        if len(sums) == n_before:
            break
    return labels, sums
