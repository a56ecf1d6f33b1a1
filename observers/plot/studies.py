"""Figures of sweeps, recovery and the reproduction of the paper."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from motionsim._support import style
from observers.plot.fits import CRITERION_NAMES, axis_name, intervals
from observers.results.groups import stimulus_name
from observers.studies.recovery import Recovery
from observers.studies.sweep_result import Sweep

ROWS_MOST = 40


def _key_names(sweep: Sweep) -> str:
    names = (key.partition(".")[2] for key in sweep.keys if not sweep.baseline)
    return fill(", ".join(names), 34)


def sweep_precision(
    sweep: Sweep, measure: str = "resultant_length", ax: Axes | None = None
) -> Axes:
    """How well the banks decode direction, in a row for each point and stimulus: the first 40.

    Args:
        sweep: From `sweep`.
        measure: `resultant_length`, or `bias` in degrees.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    label = {"resultant_length": "Mean resultant length (1 is exact)", "bias": "Bias (deg)"}[
        measure
    ]
    ax = style.axes(ax, label, "", _key_names(sweep))
    banks = sweep.banks
    names = sweep.names(banks)
    if sweep.stimulus_columns:
        stimuli = map(stimulus_name, banks[sweep.stimulus_columns].to_dict("records"))
        names = [f"{a}; {b.replace('dots.', '')}" for a, b in zip(names, stimuli, strict=True)]
    row, labels = pd.factorize(np.array(names, object))
    groups = banks.assign(row=row)[row < ROWS_MOST].groupby("coherence")
    for (coherence, level_rows), colour in zip(groups, style.colours(len(groups)), strict=True):
        ax.plot(
            level_rows[measure],
            level_rows["row"],
            "o",
            color=colour,
            label=style.level(float(coherence)),
        )
    shown = [style.text(name) for name in labels[:ROWS_MOST]]
    ax.set_yticks(range(len(shown)), shown, fontsize="small")
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.grid(axis="y", color="#e5e5e5")
    style.legend(ax, "Coherence")
    return ax


def sweep_fits(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """The 40 best fits, as mean differences from the very best, with 95% intervals.

    Args:
        sweep: From `sweep`, with trials.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    table = sweep.comparison[:ROWS_MOST]
    names = sweep.names(table)
    if table["observer"].nunique() > 1:
        parts = [set(name.split("+")[1:]) for name in table["observer"] if "+" in name]
        shared = set.intersection(*parts) if parts else set()
        rules = (
            "+".join(p for p in name.split("+") if p not in shared) for name in table["observer"]
        )
        names = [f"{rule}: {name}" for rule, name in zip(rules, names, strict=True)]
    label = f"{CRITERION_NAMES[sweep.criterion]} above the best"
    ax = style.axes(ax, label, "", _key_names(sweep))
    intervals(ax, table, names, "Mean and 95% interval")
    style.legend(ax)
    return ax


def confusion(recovery: Recovery, ax: Axes | None = None) -> Axes:
    """How often each observer wins on the subjects simulated from each.

    Args:
        recovery: From `recover`.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    shares = recovery.confusion
    ax = style.axes(
        ax,
        "Best by AIC (by row number)",
        "Generating observer",
        "Share of simulated subjects",
    )
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax)
    numbers = np.arange(len(shares))
    ax.set_xticks(numbers, map(str, numbers + 1), fontsize="x-small")
    names = [f"{at}. {style.text(name)}" for at, name in enumerate(shares.index, 1)]
    ax.set_yticks(numbers, names, fontsize="small")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        if share and len(shares) <= 6:
            colour = "white" if share > 0.6 else "black"
            ax.text(
                column,
                row,
                f"{share:.0%}",
                ha="center",
                va="center",
                color=colour,
                fontsize="x-small",
            )
    return ax


def recovered(recovery: Recovery, name: str, ax: Axes | None = None) -> Axes:
    """One parameter's fitted values against the true ones, with standard errors where finite.

    Args:
        recovery: From `recover`.
        name: The parameter.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    table = recovery.parameters[recovery.parameters["parameter"] == name]
    ax = style.axes(ax, f"True {axis_name(recovery.fits, name)}", "Fitted value")
    true, value, error = table["true_value"], table["value"], table["se"].replace(np.inf, np.nan)
    error = error.clip(upper=value.abs().max() if value.min() < 0 else value)
    ax.errorbar(true, value, error.fillna(0), fmt="o", ms=3, color=style.COLOURS[0], lw=0.8)
    ends = [min(true.min(), 0), max(true.max(), 0)]
    ax.plot(ends, ends, color=style.GREY, lw=0.8, ls=":")
    if true.min() >= 0 and true.max() > 20 * max(true.min(), 0.05):
        for which in "xy":
            style.plain_log(ax, which, linear_below=1)
    return ax


def against_paper(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Our mean AIC differences from `switching` beside the paper's.

    Args:
        table: A reproduction's `paper_comparison`.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Mean AIC less switching's", "", "Ours and the paper's")
    intervals(ax, table, table["observer"].tolist(), "Ours, with 95% interval")
    ax.plot(table["paper"], range(len(table)), "D", color=style.COLOURS[1], ms=4, label="Paper")
    style.legend(ax)
    return ax
