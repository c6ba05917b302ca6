"""The markers, enrichment and associations of every group of a fit."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dcc._utils.validation import check_choice
from dcc.analysis.associations import associate
from dcc.analysis.enrichment import enrich
from dcc.analysis.groups import Groups, annotated_axis
from dcc.analysis.markers import markers
from dcc.matrix.folding import has_layers
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.result import Result

N_MARKERS = 20
_N_SUBCLUSTER_MARKERS = 10
# Row groups times columns, each with four numbers in every task.
_MOST_MARKER_SUMS = 2**23


# The fitted matrix under None, or else those of the views by name.
Drawn = dict[str | None, Matrix]


@dataclass(frozen=True)
class Findings:
    """`tables` are by axis and then by kind. Each starts with the keys of that axis's `groups`."""

    groups: dict[str, Groups]
    tables: dict[str, dict[str, pd.DataFrame]]
    notes: list[str] = field(default_factory=list)


def findings_of(model: Any, drawn: Drawn, gene_sets: Any, annotations: Any) -> Findings:
    result = result_of(model)
    axes = result.structure.axes
    found = Findings({axis: Groups.of(result, axis) for axis in axes}, {axis: {} for axis in axes})
    if isinstance(result.structure, Partition) and result.structure.view_shares is not None:
        shares = pd.DataFrame(result.structure.view_shares, pd.Index([view.name for view in result.views], name="view"))
        table = shares.melt(var_name="cluster", value_name="contribution", ignore_index=False).reset_index()
        found.tables["rows"]["views"] = table.sort_values("contribution", ascending=False).round(2)
    if drawn and not has_layers(result.fit.columns):
        _add_markers(found, model, drawn.get(None, drawn))
    if gene_sets is not None:
        table = enrich(model, gene_sets)
        found.tables[axis := table.attrs["axis"]]["enrichment"] = table
        if n_unmapped := len(table.attrs["unmapped"]):
            found.notes.append(f"{n_unmapped:,} {axis} are in no gene set.")
    given = _by_axis(result, annotations)
    for axis in axes:
        if axis in given or (result.names(axis).annotations and (result.has_one_matrix or axis == "rows")):
            table = associate(model, given.get(axis), axis)
            # What a group has tells more than what it lacks.
            found.tables[axis]["associations"] = table.sort_values(
                "effect_size", key=lambda own: own < 0, kind="stable"
            )
    return found


def _add_markers(found: Findings, model: Any, matrix: Matrix | Drawn) -> None:
    """What sets an overlapping co-cluster's rows apart is its columns, so only those get markers."""
    finest, n_views = getattr(model, "finest_", model), len(matrix) if isinstance(matrix, dict) else 1
    axes = ["columns"] if isinstance(result_of(model).structure, Overlapping) else AXES
    for axis in axes if result_of(model).has_one_matrix else ["rows"]:
        n_groups, n_finest = len(found.groups[axis].members), len(Groups.of(result_of(finest), axis).members)
        most_groups = _MOST_MARKER_SUMS // result_of(model).shape[1] if axis == "rows" else math.inf
        if n_groups > most_groups:
            found.notes.append("With so many columns, the row clusters' markers are left to dcc.markers.")
            continue
        found.tables[axis]["markers"] = markers(model, matrix, max(N_MARKERS // n_views, 1), axis=axis)
        if n_finest > max(n_groups, most_groups):
            found.notes.append("With so many columns, the rows' subclusters are left to the model's finest_.")
        elif n_finest > n_groups:
            found.tables[axis]["subclusters"] = _subclusters(
                model, finest, matrix, max(_N_SUBCLUSTER_MARKERS // n_views, 1), axis
            )


def _subclusters(model: Any, finest: Any, matrix: Matrix | Drawn, n: int, axis: str) -> pd.DataFrame:
    """The finest clusters within each cluster. A cluster's own markers say nothing of a small part of it."""
    coarse, fine = (getattr(own, f"{axis[:-1]}_labels_") for own in (model, finest))
    sizes = pd.DataFrame({"cluster": coarse, "subcluster": fine})[fine >= 0].value_counts()
    table = sizes.reset_index(name="members")
    names = markers(finest, matrix, n, axis=axis).astype({"name": str}).groupby("cluster")["name"]
    table["markers"] = names.agg(", ".join).reindex(table["subcluster"], fill_value="").to_numpy()
    return table[table.duplicated("cluster", keep=False)]


def _by_axis(result: Result, annotations: Any) -> dict[str, Any]:
    if not isinstance(annotations, dict | None):
        return {annotated_axis(result, annotations): annotations}
    for axis in annotations or ():
        check_choice("A key of annotations", axis, result.structure.axes)
    return annotations or {}
