"""What the page's script shows: groups of items, the entries that one can choose, and the table of co-clusters."""

import json
from typing import Any

import numpy as np
import pandas as pd

from dcc.analysis.plots.style import sign_titles
from dcc.analysis.report.findings import N_MARKERS, Findings
from dcc.analysis.report.pictures import Picture, painted
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import OTHER
from dcc.results.batch_effects import BatchEffects
from dcc.results.result import Result

# Together with the figures, these keep the page under 10 MB.
_NAME_BYTES = 3_000_000
_MOST_PICTURES = 250
_MOST_FINDINGS = 12_000
_MOST_COCLUSTERS = 10_000
_MOST_EFFECTS, _MOST_BATCHES = 200, 50


def contents_of(result: Result, matrix: Matrix | None, findings: Findings) -> dict[str, Any]:
    """A partition's entries are its clusters, which its blocks share. Any other's are its co-clusters."""
    n_groups = sum(len(own.members) for own in findings.groups.values())
    most_names = _most_names(result, findings)
    entries: dict[str, dict[str, Any]] = {}
    pictures: dict[str, Picture] = {}
    for axis, groups in findings.groups.items():
        names = result.names(axis).index
        tables = {kind: _by_group(table, groups.keys) for kind, table in findings.tables[axis].items()}
        most_lines = min(N_MARKERS, _MOST_FINDINGS // (max(n_groups, 1) * max(len(tables), 1)) or 1)
        for key, members, *own in zip(groups.keys.to_dict("records"), groups.members, *tables.values(), strict=True):
            title, found = _entry_title(axis, key), dict(zip(tables, own, strict=True))
            group = {
                "title": _group_title(result, axis, key),
                "size": len(members),
                "names": names[members[:most_names]].astype(str).str.replace(r"[\r\n]", " ", regex=True).tolist(),
                "tables": {
                    kind: _encoded(table.drop(columns="position", errors="ignore"), most_lines)
                    for kind, table in found.items()
                },
            }
            entries.setdefault(title, {"title": title, "groups": []})["groups"].append(group)
            if matrix is not None and len(pictures) < _MOST_PICTURES and len(lines := _lines(result, axis, key, found)):
                pictures[title] = Picture.of(axis, lines, members, groups.n_items)
    if matrix is not None and pictures:
        drawn = painted(
            list(pictures.values()), result.without_effects(result.open_modelled(matrix)), result.is_of_counts
        )
        for title, picture in zip(pictures, drawn, strict=True):
            entries[title]["picture"] = picture
    return {
        "entries": list(entries.values()),
        "summary": _encoded(result.structure.summary().reset_index(), _MOST_COCLUSTERS),
        "batches": result.effects and _batch_tables(result, result.effects),
        "mostPictures": _MOST_PICTURES if len(pictures) == _MOST_PICTURES else None,
    }


def _batch_tables(result: Result, effects: BatchEffects) -> dict[str, Any]:
    """Each cluster's members by batch, and the items that differ most. Many batches would not fit side by side."""
    batches, other = effects.batches, OTHER[effects.axis]
    labels = result.unfolded.labels(effects.axis)
    counts = pd.crosstab(labels, batches.codes).reindex(columns=range(len(batches.names)), fill_value=0)
    counts = counts[counts.index >= 0].set_axis(batches.names, axis=1)
    table = effects.differences(getattr(result.fit, other).index).round(3)
    shown = np.sort(np.argsort(-batches.sizes, kind="stable")[:_MOST_BATCHES])
    tables = {
        "makeUp": counts.iloc[:, shown].rename_axis(f"{effects.axis[:-1]}_cluster"),
        "effects": table.iloc[:, shown].rename_axis(other[:-1]),
    }
    return {name: _encoded(own.reset_index(allow_duplicates=True), _MOST_EFFECTS) for name, own in tables.items()}


def _most_names(result: Result, findings: Findings) -> int:
    """The longest that any list may be, for all of them to fit."""
    sizes: list[int] = []
    widths = []
    for axis, groups in findings.groups.items():
        names = result.names(axis).index
        sample = names[:: max(len(names) // 1000, 1)].astype(str)
        sizes += map(len, groups.members)
        widths += [np.mean([len(json.dumps(name)) + 2 for name in sample])] * len(groups.members)
    most = max(sizes, default=1)
    while most > 1 and np.minimum(sizes, most) @ widths > _NAME_BYTES:
        most = int(0.95 * most)
    return most


def _by_group(table: pd.DataFrame, keys: pd.DataFrame) -> list[pd.DataFrame]:
    """Each group's lines, without its keys."""
    numbers = pd.MultiIndex.from_frame(keys).get_indexer(pd.MultiIndex.from_frame(table[keys.columns]))
    places, rest = pd.Series(numbers).groupby(numbers).indices, table.drop(columns=keys.columns)
    # pandas would copy them for every group.
    rest.attrs = {}
    return [rest.iloc[places.get(number, [])] for number in range(len(keys))]


def _entry_title(axis: str, key: dict[Any, Any]) -> str:
    return (
        f"{axis[:-1].capitalize()} cluster {key['cluster']}" if "cluster" in key else f"Co-cluster {key['cocluster']}"
    )


def _group_title(result: Result, axis: str, key: dict[Any, Any]) -> str:
    word = sign_titles(result.coclusters[key["cocluster"]])[key["sign"]] if "sign" in key else axis
    return axis if word == axis else f"{word} {axis}"


def _lines(result: Result, axis: str, key: dict[Any, Any], found: dict[str, pd.DataFrame]) -> np.ndarray:
    """What to draw across a group: a cluster's markers, or across a co-cluster's columns its rows."""
    if "cocluster" in key and axis == "columns":
        cocluster = result.coclusters[key["cocluster"]]
        return cocluster.rows[np.argsort(-cocluster.signs, kind="stable")]
    return found["markers"]["position"].to_numpy(int) if "markers" in found else np.empty(0, int)


def _encoded(table: pd.DataFrame, most: int) -> dict[str, Any]:
    """With four digits of every number. Anything else is text."""

    def cell(value: Any) -> Any:
        if isinstance(value, float) and np.isfinite(value):
            return float(f"{value:.4g}")
        return value if type(value) is int else "" if value != value else str(value)

    lines = [[cell(value) for value in line] for line in table.head(most).astype(object).to_numpy().tolist()]
    return {"headings": list(map(str, table.columns)), "lines": lines, "size": len(table)}
