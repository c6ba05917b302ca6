"""What the user should know of the level that is reported."""

from collections.abc import Sequence

from dcc._utils.validation import present
from dcc.matrix.names import AXES, counted
from dcc.models.bayes.posterior.clustering import Clustering


def level_notes(finest: Clustering, axes: Sequence[str] = AXES) -> list[str]:
    level, notes = finest.level, []
    if level is None:
        return []
    for axis in (axis for axis in level.refined_axes if axis in axes):
        found, wanted = finest.along(axis).n_clusters, present(level.refined).along(axis).n_clusters
        if wanted > found:
            notes.append(
                f"The data supports only {counted(found, f'{axis[:-1]} cluster')}, so {wanted} cut through them."
            )
    if smooth := [axis for axis in level.smooth_axes if axis in axes]:
        notes.append(
            f"The {' and the '.join(smooth)} vary smoothly, with no gap between clusters, so no number of "
            "clusters is the natural one. Use cut for another level of detail."
        )
    # Columns such as genes or words nearly always shade into each other.
    if "rows" in level.blurred_axes:
        notes.append(
            "The row clusters overlap so much that another seed or sample may give other groups. "
            "Fit again with another random_state, and see with dcc.compare which ones recur."
        )
    return notes
