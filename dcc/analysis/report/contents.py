"""What the page's script shows: groups of items, the entries that one can choose, and the table of co-clusters."""

import json
from bisect import bisect_right
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.analysis.plots.style import evenly
from dcc.analysis.report.findings import N_MARKERS, Findings
from dcc.analysis.report.groupings import Grouping
from dcc.analysis.report.reading import MOST_PICTURES
from dcc.analysis.titles import item_titles
from dcc.matrix.names import OTHER, Names
from dcc.results.batch_effects import BatchEffects
from dcc.results.naming import named_summary
from dcc.results.result import Result

# Together with the figures, these keep the page under 10 MB.
_NAME_BYTES = 3_000_000
_MOST_FINDINGS = 12_000
_MOST_COCLUSTERS = 10_000
_MOST_EFFECTS, _MOST_BATCHES = 200, 50
# A member is listed as a number, which points to its name.
_MEMBER_BYTES = 7
# In the table of a cube's blocks.
_MOST_NAMED = 4


def contents_of(
    result: Result, groupings: list[Grouping], findings: Findings, pictures: dict[str, Any]
) -> dict[str, Any]:
    """A partition's entries are its clusters and subclusters. Any other's are its co-clusters."""
    n_groups, most = sum(len(own.groups.members) for own in groupings), _most_members(result, groupings)
    listed = {axis: _listed(groupings, axis, most) for axis in result.structure.axes}
    entries: dict[str, dict[str, Any]] = {}
    for own in groupings:
        tables = {kind: _by_group(table, own.groups.keys) for kind, table in findings.tables[own.key].items()}
        most_lines = min(N_MARKERS, _MOST_FINDINGS // (max(n_groups, 1) * max(len(tables), 1)) or 1)
        for number, (title, members) in enumerate(zip(own.entry_titles, own.groups.members, strict=True)):
            found = {kind: parts[number] for kind, parts in tables.items()}
            if (cocluster := own.cocluster(number)) and cocluster.kind != "level":
                found.pop("markers", None)
            group = {
                "title": own.members_title(number),
                "axis": own.axis,
                "size": len(members),
                "members": np.searchsorted(listed[own.axis], members[:most]).tolist(),
                "tables": {kind: _finding(kind, table, own, most_lines) for kind, table in found.items()},
            }
            entry: dict[str, Any] = {
                "title": title,
                "kind": f"{own.noun}s",
                "picture": pictures.get(title),
                "groups": [],
            }
            entries.setdefault(title, entry)["groups"].append(group)
    return {
        "entries": list(entries.values()),
        "names": {
            axis: item_titles(result.names(axis), own).str.replace(r"[\r\n]", " ", regex=True).tolist()
            for axis, own in listed.items()
        },
        "summary": _summary(result, {own.axis: own for own in groupings if own.parents is None}),
        "batches": result.effects and _batch_tables(result, result.effects),
        "mostPictures": MOST_PICTURES if len(pictures) == MOST_PICTURES else None,
    }


def _finding(kind: str, table: pd.DataFrame, grouping: Grouping, most_lines: int) -> dict[str, Any]:
    """With the entries that each line leads to, if any."""
    if kind != "subclusters":
        return _encoded(table.drop(columns="position", errors="ignore"), most_lines)
    finer = replace(grouping, parents=table)
    return _encoded(table, len(table)) | {"entries": [[finer.entry_title(own)] for own in table["subcluster"]]}


def _summary(result: Result, groupings: dict[str, Grouping]) -> dict[str, Any]:
    """A block leads to the clusters that cross in it. A cube's say which years or variables they have."""
    table = named_summary(result, result.structure.summary()).reset_index()
    size, table = len(table), table.head(_MOST_COCLUSTERS)
    entries: list[list[str]] = [[] for _ in range(len(table))]
    for axis, own in groupings.items():
        column = table.get(f"{axis[:-1]}_cluster", table.get("name", table["cocluster"]))
        clusters = [some if isinstance(some, tuple) else (some,) for some in column]
        for titles, some in zip(entries, clusters, strict=True):
            titles += map(own.entry_title, some)
        if result.names(axis).stacked_index and axis != "rows":
            members = dict(zip(own.groups.keys.iloc[:, 0], own.groups.members, strict=True))
            positions = {
                some: np.concatenate([members.get(one, []) for one in some]).astype(int) for some in set(clusters)
            }
            texts = {some: _first_names(result.names(axis), found) for some, found in positions.items()}
            table[axis] = [texts[some] for some in clusters]
    return _encoded(table, len(table)) | {"size": size, "entries": [list(dict.fromkeys(own)) for own in entries]}


def _first_names(items: Names, positions: np.ndarray) -> str:
    more = f" and {len(positions) - _MOST_NAMED:,} more" * (len(positions) > _MOST_NAMED)
    return "; ".join(item_titles(items, positions[:_MOST_NAMED])) + more


def _batch_tables(result: Result, effects: BatchEffects) -> dict[str, Any]:
    """Each cluster's members by batch, and the items that differ most. Many batches would not fit side by side."""
    batches, other = effects.batches, OTHER[effects.axis]
    labels, unfolded = result.unfolded.labels(effects.axis), result.unfolded is not result and effects.axis != "rows"
    counts = pd.crosstab(labels, batches.codes).reindex(columns=range(len(batches.names)), fill_value=0)
    counts = counts[counts.index >= 0].set_axis(batches.names, axis=1)
    counts = counts if unfolded else counts.set_axis(result.cluster_titles(effects.axis)[counts.index])
    items = getattr(result.fit, other)
    table = effects.differences(pd.RangeIndex(items.size)).round(3).head(_MOST_EFFECTS)
    table.index = item_titles(items, table.index.to_numpy())
    shown = np.sort(np.argsort(-batches.sizes, kind="stable")[:_MOST_BATCHES])
    tables = {
        "makeUp": counts.iloc[:, shown].rename_axis(f"{effects.axis[:-1]}_cluster"),
        "effects": table.iloc[:, shown].rename_axis(other[:-1]),
    }
    encoded = {name: _encoded(own.reset_index(allow_duplicates=True), _MOST_EFFECTS) for name, own in tables.items()}
    encoded["effects"]["size"] = items.size
    return encoded


def _listed(groupings: list[Grouping], axis: str, most: int) -> np.ndarray:
    """The positions of the items that the page names."""
    parts = [members[:most] for own in groupings if own.axis == axis for members in own.groups.members]
    return np.unique(np.concatenate([np.empty(0, int), *parts]))


def _most_members(result: Result, groupings: list[Grouping]) -> int:
    """The longest that any list may be, for all of them to fit."""
    sizes, widths = [len(members) for own in groupings for members in own.groups.members], {}
    for axis in result.structure.axes:
        sample = item_titles(result.names(axis), evenly(result.names(axis).size, 1000))
        widths[axis] = np.mean([len(json.dumps(name)) + 2 for name in sample])

    def n_bytes(most: int) -> int:
        names = sum(width * len(_listed(groupings, axis, most)) for axis, width in widths.items())
        return int(names + _MEMBER_BYTES * np.minimum(sizes, most).sum())

    return (
        bisect_right(range(2, min(max(sizes, default=1), _NAME_BYTES // _MEMBER_BYTES) + 1), _NAME_BYTES, key=n_bytes)
        + 1
    )


def _by_group(table: pd.DataFrame, keys: pd.DataFrame) -> list[pd.DataFrame]:
    """Each group's lines, without its keys."""
    numbers = pd.MultiIndex.from_frame(keys).get_indexer(pd.MultiIndex.from_frame(table[keys.columns]))
    places, rest = pd.Series(numbers).groupby(numbers).indices, table.drop(columns=keys.columns)
    # pandas would copy them for every group.
    rest.attrs = {}
    return [rest.iloc[places.get(number, [])] for number in range(len(keys))]


def _encoded(table: pd.DataFrame, most: int) -> dict[str, Any]:
    """With four digits of every number. Anything else is text."""

    def cell(value: Any) -> Any:
        if isinstance(value, float) and np.isfinite(value):
            return float(f"{value:.4g}")
        return value if type(value) is int else "" if value != value else str(value)

    lines = [[cell(value) for value in line] for line in table.head(most).astype(object).to_numpy().tolist()]
    return {"headings": list(map(str, table.columns)), "lines": lines, "size": len(table)}
