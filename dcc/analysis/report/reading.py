"""All that the report takes from a matrix, in two passes: one for the markers, and one for the pictures of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.analysis.markers.comparison import Comparison, Search
from dcc.analysis.markers.table import marker_table
from dcc.analysis.passes import Question, Reader, with_reader
from dcc.analysis.plots.heatmaps import heatmap_question
from dcc.analysis.report.groupings import Grouping
from dcc.analysis.report.pictures import Picture
from dcc.analysis.titles import item_titles
from dcc.matrix.folding import has_layers
from dcc.matrix.names import AXES, OTHER
from dcc.prepare import opening
from dcc.results.new_data import OtherValuesError, open_like_fit
from dcc.results.result import Result

MOST_PICTURES = 250
# Row groups times columns, each with four numbers in every task.
_MOST_MARKER_SUMS = 2**23


@dataclass(frozen=True)
class Reading:
    """`markers` are by the key of their grouping, and `pictures` by the title of their entry."""

    heatmap: np.ndarray | None = None
    markers: dict[tuple[str, bool], pd.DataFrame] = field(default_factory=dict)
    pictures: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # What is wrong with the matrix.
    doubts: list[str] = field(default_factory=list)


def reading_of(result: Result, X: Any, groupings: list[Grouping], n_markers: int, has_pictures: bool = True) -> Reading:
    """Without `X`, of the matrix at the fit's own path, if it has one."""

    def read(reader: Reader, n_markers: int = n_markers) -> Reading:
        return _read(result, reader, groupings, n_markers, has_pictures)

    fit = result.fit
    if X is not None:
        given = open_like_fit(X, fit)
        try:
            return with_reader(result, given, None, read)
        except OtherValuesError:
            doubt = "The matrix that is drawn differs from the one that was fitted, so markers are left out."
            found = with_reader(result, replace(given, is_prepared=False), None, lambda reader: read(reader, 0))
            return replace(found, doubts=[doubt])
    if not fit.origin:
        return Reading()
    try:
        return with_reader(result, opening.open(**fit.origin), None, read)  # type: ignore[arg-type]
    except OtherValuesError:
        return Reading(doubts=[f"{fit.origin['X']} has changed since it was fitted, so it is not drawn."])
    except InputError as error:
        return Reading(doubts=[str(error)])


def _read(result: Result, reader: Reader, groupings: list[Grouping], n_markers: int, has_pictures: bool) -> Reading:
    is_flat = not has_layers(result.fit.columns)
    # What sets an overlapping co-cluster's rows apart is its columns.
    wanted = [own for own in groupings if is_flat and own.axis in AXES and "sign" not in own.groups.keys]
    searches = {own.axis: Search.of(result, reader, own.axis) for own in wanted}
    asked, notes = {}, []
    for own in wanted if n_markers else ():
        if own.axis == "rows" and len(own.groups.members) * searches["rows"].items.size > _MOST_MARKER_SUMS:
            notes.append(f"With so many columns, the markers of each {own.noun.lower()} are left to dcc.markers.")
        else:
            comparison = Comparison.of(result, searches[own.axis], own.axis, own.groups)
            asked[own] = comparison.best(n_markers, 0 if "cocluster" in own.groups.keys else 1)
    # If an axis is searched in more than was fitted, the first pass is its own, and the other's markers come second.
    markers: dict[Grouping, pd.DataFrame] = {}
    for axis in [axis for axis, search in searches.items() if search.fitted is not None]:
        markers |= searches[axis].answers({own: asked.pop(own) for own in list(asked) if own.axis == axis})
    if asked and not markers:
        markers, asked = reader.answers(asked), {}
    tables = {own: _table(best, searches[own.axis]) for own, best in markers.items()}
    pictures = _pictures(result, wanted, tables) if has_pictures else {}
    found = reader.answers({None: heatmap_question(result.unfolded), **asked, **pictures})
    tables |= {own: _table(found[own], searches[own.axis]) for own in asked}
    painted = {title: found[title] for title in pictures}
    return Reading(found[None], {own.key: table for own, table in tables.items()}, painted, notes)


def _table(best: pd.DataFrame, search: Search) -> pd.DataFrame:
    return marker_table(best, search, item_titles(search.items, best["position"].to_numpy(int)))


def _pictures(result: Result, groupings: list[Grouping], markers: dict[Grouping, pd.DataFrame]) -> dict[str, Question]:
    """Across each group are drawn its markers, a co-cluster's rows, or else a sample of the other axis."""
    questions: dict[str, Question] = {}
    for own in groupings:
        in_order = result.structure.order(OTHER[own.axis])
        for group, title in enumerate(own.entry_titles[: MOST_PICTURES - len(questions)]):
            if cocluster := own.cocluster(group):
                lines, caption = cocluster.rows[np.argsort(-cocluster.signs, kind="stable")], "Its rows"
            elif own in markers:
                lines = markers[own]["position"][markers[own]["group"] == group].dropna().to_numpy(int)
                caption = "Its markers that were fitted, best first"
            else:
                lines, caption = in_order, f"A sample of the {OTHER[own.axis]}, cluster by cluster"
            if len(lines):
                picture = Picture.of(own.axis, lines, own.groups.members[group], own.groups.n_items, caption)
                questions[title] = picture.question(result.steps_to_show(), result.is_of_counts)
    return questions
