"""Comparisons of observers and their parameters, as in the paper's Figures 5 and 6."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from likelihoods import Parameter
from motionsim._support import style
from motionsim._support.errors import unknown
from observers.results.compare import differences
from observers.results.fit_result import FitResult
from observers.results.groups import by_coherence

CRITERION_NAMES = {"aic": "AIC", "bic": "BIC", "held_out_deviance": "Held-out deviance"}
_TICKS_MOST = 20


def intervals(ax: Axes, table: pd.DataFrame, labels: Sequence[str], label: str) -> None:
    """Draw mean differences with their intervals, the first on top.

    Args:
        ax: Where to draw.
        table: With `mean_difference`, `ci_low` and `ci_high`.
        labels: One for each row.
        label: For the legend.
    """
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
    """Each subject's difference from the reference, and the group's mean with its 95% interval.

    Args:
        result: The fits.
        criterion: `aic`, `bic` or, with folds, `held_out_deviance`.
        reference: What to take differences from. By default `switching`, else the first.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    table = result.comparison(reference).query("criterion == @criterion")
    reference = table["reference"].iloc[0]
    name = CRITERION_NAMES[criterion]
    ax = style.axes(
        ax, f"{name} difference (lower is better)", "", f"Against {style.text(reference, 26)}"
    )
    gaps = differences(result.table, reference, criterion)[table["observer"]].to_numpy()
    rows = np.broadcast_to(np.arange(len(table)), gaps.shape)
    if several := len(gaps) > 1:
        ax.plot(gaps.ravel(), rows.ravel(), "|", color=style.GREY, label="Subjects")
    intervals(ax, table, table["observer"].tolist(), "Mean and 95% interval" if several else "")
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
    rotation = 90 if sum(map(len, labels)) > 22 else 0
    ax.set_xticks(range(0, len(subjects), step), labels, rotation=rotation, fontsize="small")


def by_subject(result: FitResult, reference: str | None = None, ax: Axes | None = None) -> Axes:
    """AIC differences for every subject and observer, as colours.

    Args:
        result: The fits.
        reference: What to take differences from. By default `switching`, else the first.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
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
    """How often an observer switches, by prior and coherence: subjects as dots, and their mean.

    Args:
        table: One observer's rows of `FitResult.switching_probabilities`.
        column: `p_prior`, or `p_bayes` in the table of Chan's comparison.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    outcome = {"p_prior": "answering from the prior", "p_bayes": "Bayesian inference"}[column]
    ax = style.axes(ax, "Prior", f"Probability of {outcome}")
    priors = {prior: at for at, prior in enumerate(table["prior"].unique())}
    numbers = pd.to_numeric(table["coherence"], errors="coerce").astype(float)
    level, names = by_coherence(table["coherence"] if numbers.isna().any() else numbers)
    groups = table.groupby(level)
    for number, ((coherence, level_rows), colour) in enumerate(
        zip(groups, style.colours(len(groups)), strict=True)
    ):
        place = level_rows["prior"].map(priors) + 0.3 * (number + 0.5) / len(groups) - 0.15
        ax.plot(place, level_rows[column], ".", color=colour, alpha=0.4)
        ax.plot(
            level_rows[column].groupby(place).mean(),
            "o-",
            color=colour,
            label=style.text(names[coherence], 16),
        )
    _subject_ticks(ax, list(priors))
    ax.set_ylim(-0.03, 1.03)
    style.legend(ax, "Coherence")
    return ax


def _described(result: FitResult, name: str) -> Parameter:
    every = (
        each.structure.suited_to(result.trials).parameters for each in result.observers.values()
    )
    return next(each for own in every for each in own if each.name == name)


def axis_name(result: FitResult, name: str) -> str:
    """A parameter's name with its unit, for an axis.

    Args:
        result: The fits.
        name: A parameter of any of their observers.

    Returns:
        The label.
    """
    unit = _described(result, name).unit
    return style.text(f"{name} ({unit})" if unit else name)


def parameter(result: FitResult, observer: str, name: str, ax: Axes | None = None) -> Axes:
    """Each subject's fitted value of a parameter, with its standard error.

    Open marks are at a bound, and a dotted line is an infinite error. With one subject or a pooled
    fit, the parameter's conditions lie along the axis.

    Args:
        result: The fits.
        observer: One of those fitted.
        name: One of its parameters.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    every = result.parameters[result.parameters["observer"] == observer]
    if (table := every[every["parameter"] == name]).empty:
        raise unknown(f"parameter of {observer},", name, every["parameter"].unique())
    along, apart = "subject", "condition"
    label, title = "Subject", style.text(table["per"].iloc[0], 30).capitalize() or "Component"
    if table["subject"].nunique() == 1 < table["condition"].nunique():
        along, apart, label, title = apart, along, title, ""
    ax = style.axes(ax, label, axis_name(result, name))
    places = {each: at for at, each in enumerate(table[along].unique())}
    groups = table.groupby(apart, sort=False)
    for number, ((group, group_rows), colour) in enumerate(
        zip(groups, style.colours(len(groups)), strict=True)
    ):
        place = group_rows[along].map(places) + 0.5 * (number + 0.5) / len(groups) - 0.25
        value, endless = group_rows["value"], np.isinf(group_rows["se"])
        entry = style.text(group, 16) if title else ""
        ax.plot(place, value, "o", color=colour, ms=4, label=entry)
        ax.plot(
            place[group_rows["at_bound"]], value[group_rows["at_bound"]], "o", color="white", ms=2
        )
        error = group_rows["se"].mask(endless)
        ax.vlines(place, value - error, value + error, color=colour, lw=1, zorder=1)
        for at in place[endless]:
            ax.axvline(at, color=colour, lw=1, ls=":")
    errors = table["se"].replace(np.inf, np.nan).fillna(0)
    _limits(ax, table["value"], errors, _described(result, name))
    _subject_ticks(ax, list(places))
    ax.set_xlim(-0.5, len(places) - 0.5)
    style.legend(ax, title)
    return ax


def _limits(ax: Axes, values: pd.Series, errors: pd.Series, of: Parameter) -> None:
    """Show zero and every value, without letting one huge error flatten the rest."""
    errors = errors.clip(upper=max(values.abs().max(), errors.median()))
    top = max((values + errors).max(), 0)
    bottom = min((values - errors).min(), 0) if of.limits[0] < 0 else 0
    margin = 0.05 * (top - bottom) or 0.1
    if of.name.startswith("kappa") and top > 20 * values.min() and top > 10:
        style.plain_log(ax, linear_below=1)
        ax.set_ylim(-0.1, 1.5 * top)
    else:
        ax.set_ylim(bottom - margin, top + margin)
