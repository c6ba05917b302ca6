"""The tables that describe each group of a fit: markers, subclusters, enrichment and associations."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import check_choice
from dcc.analysis.associations.table import associate
from dcc.analysis.enrichment import enrich
from dcc.analysis.groups import annotated_axis
from dcc.analysis.markers.table import of_all_views
from dcc.analysis.report.groupings import Grouping
from dcc.analysis.report.reading import Reading
from dcc.matrix.names import Names
from dcc.results.accessors import result_of
from dcc.results.partition import Partition
from dcc.results.result import Result

N_MARKERS = 20
_N_SUBCLUSTER_MARKERS = 10


@dataclass(frozen=True)
class Known:
    """What the user knows besides the matrix, as `dcc.report` takes it."""

    gene_sets: Any = None
    annotations: Any = None
    samples: Any = None
    survival: Any = None


@dataclass(frozen=True)
class Findings:
    """`tables` are by a grouping's key and then by kind. Each starts with the keys of its groups."""

    tables: dict[tuple[str, bool], dict[str, pd.DataFrame]]
    notes: list[str]
    # The arguments of `dcc.plots.survival`, after the model.
    survival: dict[str, Any]


def findings_of(model: Any, groupings: list[Grouping], readings: dict[str | None, Reading], known: Known) -> Findings:
    """`readings` has that of the fitted matrix under None, or else those of the views by name."""
    result, found = result_of(model), Findings({own.key: {} for own in groupings}, [], {})
    if isinstance(result.structure, Partition) and result.structure.view_shares is not None:
        found.tables["rows", False]["views"] = _view_shares(result, result.structure.view_shares)
    for own in groupings:
        tables = {
            name: own.groups.keyed(one.markers[own.key]) for name, one in readings.items() if own.key in one.markers
        }
        if tables:
            table = tables[None] if None in tables else of_all_views(tables)
            found.tables[own.key]["markers"] = _of_levels(table, result) if "cocluster" in table else table
        if own.parents is not None:
            found.tables[own.axis, False]["subclusters"] = _subclusters(
                own.parents, found.tables[own.key].get("markers")
            )
    if known.gene_sets is not None:
        table = enrich(model, known.gene_sets)
        found.tables[axis := table.attrs["axis"], False]["enrichment"] = table
        if n_unmapped := len(table.attrs["unmapped"]):
            found.notes.append(f"{n_unmapped:,} {axis} are in no gene set.")
    _add_associations(found, model, known)
    return found


def _view_shares(result: Result, shares: np.ndarray) -> pd.DataFrame:
    views = pd.Index([view.name for view in result.views], name="view")
    table = pd.DataFrame(shares.T, pd.Index(result.cluster_titles("rows"), name="cluster"), views)
    table = table.groupby("cluster").mean().melt(value_name="contribution", ignore_index=False).reset_index()
    return table.sort_values("contribution", ascending=False).round(2)


def _of_levels(markers: pd.DataFrame, result: Result) -> pd.DataFrame:
    """With whether each is a member. A profile's rows are neither higher nor lower in its columns, so it has none."""
    parts = [markers.iloc[:0].assign(member="")]
    for title, cocluster in zip(result.cluster_titles("columns"), result.coclusters, strict=True):
        if cocluster.kind == "level":
            own = markers[markers["cocluster"] == title]
            signs = pd.Series(np.where(cocluster.signs > 0, "raised", "lowered"), cocluster.rows)
            parts.append(own.assign(member=own["position"].map(signs).fillna("no")))
    return pd.concat(parts)[["cocluster", "name", "member", *markers.columns[2:]]]


def _subclusters(parents: pd.DataFrame, markers: pd.DataFrame | None) -> pd.DataFrame:
    """A cluster's own markers say nothing of a small part of it."""
    if markers is None:
        return parents
    names = markers.groupby("cluster").head(_N_SUBCLUSTER_MARKERS).groupby("cluster")["name"].agg("; ".join)
    return parents.assign(markers=names.reindex(parents["subcluster"], fill_value="").to_numpy())


def _add_associations(found: Findings, model: Any, known: Known) -> None:
    """`samples` and `survival` are for the axis whose annotations have those headings."""
    result = result_of(model)
    given = _by_axis(result, known.annotations)
    axes = [
        axis
        for axis in result.structure.axes
        if axis in given or (result.names(axis).annotations and (result.has_one_matrix or axis == "rows"))
    ]
    headings = {axis: _headings(given.get(axis), result.names(axis)) for axis in axes}
    options: dict[str, dict[str, Any]] = {axis: {} for axis in axes}
    for name, value in {"samples": known.samples, "survival": known.survival}.items():
        if value is not None:
            first = value[0] if name == "survival" else value
            having = [axis for axis in axes if isinstance(first, str) and first in headings[axis]]
            options.setdefault(next(iter([*having, *given, *axes, "rows"])), {})[name] = value
    for axis, own in options.items():
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            table = associate(model, given.get(axis), axis, **own)
        for warning in caught:
            warnings.warn(warning.message, stacklevel=4)
            found.notes.append(str(warning.message))
        # What a group has tells more than what it lacks.
        found.tables[axis, False]["associations"] = table.sort_values(
            "effect_size", key=lambda one: one < 0, kind="stable"
        )
        if "survival" in own:
            time, event = own["survival"]
            found.survival.update(
                annotations=given.get(axis), time=time, event=event, axis=axis, samples=own.get("samples")
            )


def _headings(table: Any, items: Names) -> list[Any]:
    return [*(() if table is None else pd.DataFrame(table).columns), *(own.heading for own in items.annotations)]


def _by_axis(result: Result, annotations: Any) -> dict[str, Any]:
    if not isinstance(annotations, dict | None):
        return {annotated_axis(result, annotations): annotations}
    for axis in annotations or ():
        check_choice("A key of annotations", axis, result.structure.axes)
    return annotations or {}
