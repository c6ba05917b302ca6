"""Kaplan-Meier curves."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dcc._utils.errors import InputError
from dcc.analysis.associations.samples import Replication
from dcc.analysis.associations.survival import Survival, arms_of, compared
from dcc.analysis.groups import Groups, aligned_annotations, annotated_axis
from dcc.analysis.plots.style import as_text, axes_or_new, cluster_colours, shortened
from dcc.results.accessors import result_of
from dcc.results.naming import numbers_of
from dcc.results.overlapping import Overlapping

_MOST_CURVES, _LONGEST_NAME = 12, 30


def survival(
    model: Any,
    annotations: Any,
    time: str,
    event: str,
    *,
    cluster: Any = None,
    axis: str | None = None,
    samples: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A Kaplan-Meier curve for each cluster, or for one `cluster` and the rest with their 95% intervals.

    The arguments are those of `dcc.associate`, and so are the p-values, which are not corrected here. A tick marks a
    censored time. Co-clusters that overlap are drawn one at a time, by default the first. So are clusters of cells
    whose donors have the times: the donors with more of the cluster than the median, against the others.
    """
    result = result_of(model)
    groups = Groups.of(result, axis := axis or annotated_axis(result, annotations))
    if not groups.members:
        raise InputError("The fit found no co-cluster, so there is nothing to compare.")
    table = aligned_annotations(annotations, result.names(axis), axis)
    times, titles = Survival.of(table, (time, event)), result.cluster_titles(axis)
    unit = Replication.of(samples, table, result, axis).samples_of(time, times.outcomes)
    if cluster is not None or unit or isinstance(result.structure, Overlapping):
        groups = groups.titled(titles[numbers_of(result, axis, 0 if cluster is None else cluster)])
    ax, arms = axes_or_new(ax), arms_of(groups.indicators()[:_MOST_CURVES], times, unit)
    for (title, *sign), (inside, outside) in zip(groups.keys.to_numpy(), arms, strict=False):
        name = shortened(title, _LONGEST_NAME) + "".join(" +" if own > 0 else " -" for own in sign)
        colour = cluster_colours(numbers_of(result, axis, title)[0] + (sign == [-1]))
        test = f", p = {p_value:.2g}" if np.isfinite(p_value := compared(inside, outside)[-1]) else ""
        _draw_curve(ax, inside, f"more of {name}" if unit else name, test, colour, len(groups.members) == 1)
    if len(groups.members) == 1:
        _draw_curve(ax, outside, "the others", "", "0.4", has_band=True)
    noun = groups.keys.columns[0].replace("coc", "co-c")
    shown = f", the first {_MOST_CURVES} of {len(groups.members)}" * (len(groups.members) > _MOST_CURVES)
    ax.legend(title=f"{noun}{shown} (log-rank p against the rest)", fontsize=9, title_fontsize=9, frameon=False)
    ax.set(xlabel=as_text(time), ylabel=as_text(f"share of {unit.heading if unit else axis} without the event"))
    ax.set(xlim=(0, None), ylim=(0, 1.03))
    return ax


def _draw_curve(ax: Axes, arm: Survival, name: str, test: str, colour: Any, has_band: bool) -> None:
    if not len(arm.times):
        return
    curve, censored = arm.curve, np.unique(arm.times[~arm.has_event])
    times, label = (
        np.append(0, curve.quantiles),
        f"{name}: n = {len(arm.times):,}, {arm.has_event.sum():,} events{test}",
    )
    ax.step(times, np.append(1, curve.probabilities), where="post", color=colour, label=label)
    ax.scatter(censored, curve.evaluate(censored), marker="|", color=colour)
    if has_band:
        # It is undefined where the curve is at 0 or 1.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            lower, upper = [np.append(1, end.probabilities) for end in curve.confidence_interval(method="log-log")]
        ax.fill_between(times, lower, upper, step="post", color=colour, alpha=0.15, linewidth=0)
