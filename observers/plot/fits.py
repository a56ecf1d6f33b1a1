"""Comparisons of observers and their parameters, as in the paper's Figures 5 and 6."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from motionsim._support import style
from observers.results.compare import differences
from observers.results.fit_result import FitResult

CRITERION_NAMES = {"aic": "AIC", "bic": "BIC", "held_out_deviance": "Held-out deviance"}
_TICKS_MOST = 20


def intervals(ax: Axes, table: pd.DataFrame, labels: Sequence[str], label: str) -> None:
    """Rows of `mean_difference` with its interval, the first on top."""
    rows = np.arange(len(table))
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.hlines(rows, table["ci_low"], table["ci_high"], color=style.COLOURS[0], lw=2)
    ax.plot(table["mean_difference"], rows, "o", color=style.COLOURS[0], label=label)
    ax.set_yticks(rows, [style.text(name, 46) for name in labels], fontsize="small")
    ax.set_ylim(len(table) - 0.5, -0.5)
    if table["mean_difference"].abs().max() > 1000:
        style.plain_log(ax, "x", linear_below=100)


def comparison(
    result: FitResult, criterion: str = "aic", reference: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each subject's difference from the reference, and the group's mean with its interval."""
    table = result.comparison(reference).query("criterion == @criterion")
    reference = table["reference"].iloc[0]
    name = CRITERION_NAMES[criterion]
    ax = style.axes(
        ax, f"{name} difference (lower is better)", "", f"Against {style.text(reference, 26)}"
    )
    gaps = differences(result.table, reference, criterion)[table["observer"]].to_numpy()
    rows = np.broadcast_to(np.arange(len(table)), gaps.shape)
    ax.plot(gaps.ravel(), rows.ravel(), "|", color=style.GREY, label="Subjects")
    intervals(ax, table, table["observer"].tolist(), "Mean and 95% interval")
    unsure = table["within_monte_carlo_error"].to_numpy()
    if unsure.any():
        means = table["mean_difference"][unsure]
        ax.plot(
            means,
            rows[0, unsure],
            "o",
            color=style.COLOURS[1],
            mfc="white",
            label="Within Monte Carlo error",
        )
    style.legend(ax)
    return ax


def _subject_ticks(ax: Axes, subjects: Sequence[str]) -> None:
    step = -(-len(subjects) // _TICKS_MOST)
    labels = [style.text(subject, 14) for subject in subjects[::step]]
    upright = sum(map(len, labels)) > 22
    ax.set_xticks(range(0, len(subjects), step), labels, rotation=90 * upright, fontsize="small")


def by_subject(result: FitResult, reference: str | None = None, ax: Axes | None = None) -> Axes:
    """AIC differences for every subject and observer."""
    table = result.comparison(reference).query("criterion == 'aic'")
    gaps = differences(result.table, table["reference"].iloc[0], "aic")[table["observer"]]
    ax = style.axes(ax, "Subject", "", "By subject")
    most = max(gaps.abs().max().max(), 20)
    image = ax.imshow(
        gaps.T, "RdBu_r", SymLogNorm(10, vmin=-most, vmax=most), aspect="auto", interpolation="none"
    )
    ax.set_yticks(range(len(table)), [style.text(name, 46) for name in gaps], fontsize="small")
    _subject_ticks(ax, gaps.index.tolist())
    ax.figure.colorbar(image, ax=ax, label="AIC difference (blue is better)", format="%g")
    return ax


def switching(table: pd.DataFrame, column: str = "p_prior", ax: Axes | None = None) -> Axes:
    """From one observer's `switching_probabilities`: subjects as dots, and their mean."""
    outcome = {"p_prior": "answering from the prior", "p_bayes": "Bayesian inference"}[column]
    ax = style.axes(ax, "Prior", f"Probability of {outcome}")
    priors = {prior: at for at, prior in enumerate(table["prior"].unique())}
    groups = table.groupby("coherence", sort=False)
    for number, ((coherence, own), colour) in enumerate(
        zip(groups, style.colours(len(groups)), strict=True)
    ):
        place = own["prior"].map(priors) + 0.3 * (number + 0.5) / len(groups) - 0.15
        ax.plot(place, own[column], ".", color=colour, alpha=0.4)
        ax.plot(
            own[column].groupby(place).mean(), "o-", color=colour, label=style.text(coherence, 16)
        )
    _subject_ticks(ax, list(priors))
    ax.set_ylim(-0.03, 1.03)
    style.legend(ax, "Coherence")
    return ax


def axis_name(result: FitResult, name: str) -> str:
    every = (
        each.structure.suited_to(result.trials).parameters for each in result.observers.values()
    )
    unit = next(each.unit for own in every for each in own if each.name == name)
    return style.text(f"{name} ({unit})" if unit else name)


def parameter(result: FitResult, observer: str, name: str, ax: Axes | None = None) -> Axes:
    """Each subject's value with its standard error. Open marks are at a bound."""
    table = result.parameters
    table = table[(table["observer"] == observer) & (table["parameter"] == name)]
    ax = style.axes(ax, "Subject", axis_name(result, name))
    subjects = {subject: at for at, subject in enumerate(result.trials.subjects)}
    groups = table.groupby("condition", sort=False)
    for number, ((condition, own), colour) in enumerate(
        zip(groups, style.colours(len(groups)), strict=True)
    ):
        place = own["subject"].map(subjects) + 0.5 * (number + 0.5) / len(groups) - 0.25
        ax.plot(
            place, own["value"], "o", color=colour, ms=4, label=style.text(condition, 16) or None
        )
        ax.plot(place[own["at_bound"]], own["value"][own["at_bound"]], "o", color="white", ms=2)
        error = own["se"].clip(upper=1e9)
        ax.vlines(place, own["value"] - error, own["value"] + error, color=colour, lw=1, zorder=1)
    top = (table["value"] + table["se"].fillna(0).clip(upper=table["value"].abs())).max()
    if name.startswith("kappa") and top > 20 * table["value"].min() and top > 10:
        style.plain_log(ax, linear_below=1)
    bottom = 1.3 * min(table["value"].min(), 0) - (
        0.1 if ax.get_yscale() != "linear" else 0.03 * abs(top)
    )
    ax.set_ylim(bottom, 1.3 * max(top, 0) or 0.1)
    _subject_ticks(ax, list(subjects))
    style.legend(ax, "Condition")
    return ax
