"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe & Ito's palette, which colour-blind readers can tell apart."""
GREY = "#8a8a8a"
LEGEND: dict[str, Any] = {
    "frameon": False,
    "fontsize": "small",
    "title_fontsize": "small",
    "columnspacing": 1,
    "handlelength": 1.5,
}
_LEGEND_MOST = 12


def colours(count: int) -> list:
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(colormaps["viridis"](np.linspace(0, 0.9, count)))


def text(label: object, most: int = 40) -> str:
    """A user's label as plain text of bounded length."""
    label = " ".join(str(label).split())
    return (label if len(label) <= most else label[: most - 1] + "…").replace("$", r"\$")


def level(coherence: object) -> str:
    return f"{100 * coherence:.4g}%" if isinstance(coherence, float) else text(coherence, 16)


def axes(ax: Axes | None, xlabel: str, ylabel: str, title: str = "") -> Axes:
    """The given axes, or new ones, labelled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_columns(labels: list[str], across: int = 1) -> int:
    """How many of these labels fit side by side beneath this many sets of axes."""
    return int(np.clip(46 * across // (max(map(len, labels), default=0) + 6), 1, 4 * across))


def legend(ax: Axes, title: str = "") -> None:
    """Beneath the axis label, where it cannot cover data."""
    handles, labels = ax.get_legend_handles_labels()
    step = -(-len(labels) // _LEGEND_MOST) or 1
    handles, labels = handles[::step], labels[::step]
    if labels:
        ax.legend(
            handles,
            labels,
            title=title or None,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4.4,
            ncols=legend_columns(labels),
            **LEGEND,
        )


def plain_log(ax: Axes, which: str = "y", linear_below: float | None = None) -> None:
    """A logarithmic axis with ordinary numbers on it."""
    scale = ax.set_yscale if which == "y" else ax.set_xscale
    scale("symlog", linthresh=linear_below) if linear_below else scale("log")
    axis = ax.yaxis if which == "y" else ax.xaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−")))
    axis.set_minor_formatter(NullFormatter())
