"""Results put back on the user's own objects."""

from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import AXES, listed, positions_of
from dcc.matrix.stacked_index import StackedIndex
from dcc.results.naming import named_labels, named_summary
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.result import Result


def to_pandas(result: Result, axis: str) -> pd.DataFrame:
    memberships = _membership_table(result, axis)
    renamed = {heading: f"input_{heading}" for heading in memberships}
    return pd.concat([memberships, result.names(axis).table().rename(columns=renamed)], axis=1)


def _membership_table(result: Result, axis: str) -> pd.DataFrame:
    columns = result.structure.memberships(axis)
    return pd.DataFrame(columns | {"cluster": named_labels(result, axis, columns["cluster"])}, result.names(axis).index)


def to_xarray(result: Result, axis: str) -> Any:
    if isinstance(structure := result.structure, Overlapping):
        signs = _stacked_index(result, axis).spread(structure.sign_table(axis), 0, "cocluster")
        return signs.assign_coords(cocluster=range(len(structure))).rename("sign")
    return cube_labels(result, axis)


def cube_labels(result: Result, axis: str) -> Any:
    """Each item's cluster, or where co-clusters overlap the best that holds it."""
    labels = result.structure.memberships(axis)["cluster"].astype(np.int32)
    array = _stacked_index(result, axis).spread(labels, -1).rename("cluster").assign_attrs(_FillValue=np.int32(-1))
    if names := (result.fit.cluster_names or {}).get(axis):
        # CF conventions, 3.5.
        meanings = " ".join(name.replace(" ", "_") for name in names)
        return array.assign_attrs(flag_values=np.arange(len(names), dtype=np.int32), flag_meanings=meanings)
    return array


def _stacked_index(result: Result, axis: str) -> StackedIndex:
    if (index := result.names(axis).stacked_index) is None:
        raise InputError("This fit is not of an xarray cube. Use to_pandas.")
    return index


def into_anndata(result: Result, adata: Any, description: str, key: str, rows: str | None) -> None:
    """Nothing is changed unless all can be. An earlier fit's columns under the same key go."""
    axes = [_membership_table(result, axis) for axis in ("rows", "columns")]
    if not hasattr(adata, "obs_names"):
        raise InputError(f"annotate takes an AnnData object, not {type(adata).__name__}. Use anndata.read_h5ad.")
    known = [table.index.astype(str) for table in axes]
    sides, tables = _sides(adata, known, rows), {}
    if not hasattr(before := adata.uns.get(key, {}), "keys") or (before and "model" not in before):
        raise InputError(f"uns[{key!r}] holds something else. Choose another key=.")
    earlier = [f"{key}_{name}" for name in before.get("columns", ())]
    for side, names, results in zip(sides, known, axes, strict=True):
        table = getattr(adata, side).drop(columns=earlier, errors="ignore")
        if names.has_duplicates and not names.equals(table.index):
            raise InputError(f"The fit has duplicate names, so {side}_names must be the same, in the same order.")
        places = positions_of(names, table.index, side)
        aligned = pd.DataFrame(_aligned(results, places), table.index).add_prefix(f"{key}_")
        tables[side] = pd.concat([table.drop(columns=aligned.columns, errors="ignore"), aligned], axis=1)
    adata.obs, adata.var = tables["obs"], tables["var"]
    for side, names, axis in zip(sides, known, AXES, strict=True):
        arrays, structure = getattr(adata, f"{side}m"), result.structure
        arrays.pop(f"{key}_memberships", None)
        if isinstance(structure, Partition):
            places = positions_of(names, tables[side].index, side)
            arrays[f"{key}_memberships"] = structure.along(axis).probabilities_at(places) * (places >= 0)[:, None]
    summary = named_summary(result, result.structure.summary())
    summary = summary.apply(lambda column: column.map(str) if column.dtype.kind == "O" else column)
    adata.uns[key] = {"model": description, "summary": summary, "rows": sides[0], "columns": list(axes[0].columns)}


def _sides(adata: Any, known: list[pd.Index], rows: str | None) -> tuple[str, str]:
    """Which of "obs" and "var" are the fit's rows, and which its columns."""
    ways = [way for way in (("obs", "var"), ("var", "obs")) if rows in (None, way[0])]
    names = {way: [getattr(adata, side).index for side in way] for way in ways}
    for match in (pd.Index.equals, _is_nested):
        if len(found := [way for way in ways if all(map(match, known, names[way]))]) > 1:
            raise InputError("The names match both ways. Say what the fit's rows are with rows='obs' or rows='var'.")
        if found:
            return found[0]
    raise InputError(
        f"The fit's names ({listed(known[0], 2)}; {listed(known[1], 2)}) are not this AnnData's "
        f"({listed(adata.obs_names, 2)}; {listed(adata.var_names, 2)})."
    )


def _is_nested(ours: pd.Index, theirs: pd.Index) -> bool:
    return bool(ours.isin(theirs).all() or theirs.isin(ours).all())


def _aligned(results: pd.DataFrame, places: np.ndarray) -> dict[Any, Any]:
    """Clusters become categories, as Scanpy's plots expect. Place -1, an item that was not fitted, is in none."""
    clusters = results["cluster"]
    if not isinstance(clusters.dtype, pd.CategoricalDtype):
        clusters = pd.Series(pd.Categorical.from_codes(clusters, [str(label) for label in range(clusters.max() + 1)]))
    others = {name: np.append(own, own.dtype.type(0))[places] for name, own in results.drop(columns="cluster").items()}
    return {"cluster": clusters.array.take(places, allow_fill=True), **others}
