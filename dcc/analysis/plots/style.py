"""What the plots share, so that a colour means the same in all of them."""

import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize

SIGN_COLOURS = {1: "#0072b2", -1: "#d55e00"}
# The strong shades first. Grey is kept for what is in no cluster.
_PALETTE = np.vstack(
    [
        colormaps["tab20"]([shade for first in (0, 1) for shade in range(first, 20, 2) if shade // 2 != 7]),
        colormaps["tab20b"]([shade for first in (0, 2) for shade in range(first, 20, 4)]),
    ]
)
NO_COLOUR = (0.92, 0.92, 0.92, 1.0)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def cluster_colours(labels: Any) -> np.ndarray:
    labels = np.asarray(labels)
    return np.where(labels[..., None] >= 0, _PALETTE[labels % len(_PALETTE)], NO_COLOUR)


def value_scale(values: np.ndarray, is_centred: bool = False) -> dict[str, Any]:
    """Zero is white if the values lie about it. Extremes do not set the range."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.01, 0.99]) if len(finite) else (0, 1)
    if is_centred or min(-low, high) > 0.25 * max(-low, high):
        return {"cmap": "RdBu_r", "norm": CenteredNorm(0, max(-low, high) or 1)}
    return {"cmap": "viridis", "norm": Normalize(low, high)}


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    return ax


def evenly(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).astype(int)


def as_text(name: Any) -> str:
    """Matplotlib would read what lies between dollar signs as a formula, and write control characters into SVG."""
    return _UNPRINTABLE.sub(" ", str(name)).replace("$", r"\$")


def shortened(name: Any, longest: int) -> str:
    """As text. The cut is in the middle, since long names often differ only in their ends."""
    text, half = str(name), longest // 2
    return as_text(text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}")


def sign_titles(cocluster: Any) -> dict[int, str]:
    return {1: "raised", -1: "lowered"} if cocluster.kind == "level" else {1: "rows", -1: "mirrored"}
