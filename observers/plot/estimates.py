"""Estimates and predictions, pooled over subjects, as in the paper's Figures 3 and 4."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from motionsim._support import style
from motionsim._support.errors import unknown
from motionsim.circular import BINS, Array, difference, mean_direction, mirror, rotate, spread
from observers.model.conditions import distinct
from observers.plot.kept import kept
from observers.plot.responses import need_estimates
from observers.results.fit_result import FitResult
from observers.results.groups import by_coherence
from observers.trials.table import ONE_LEVEL

_FEWEST = 10  # trials behind a plotted point


@kept
def errors(result: FitResult, observer: str | None) -> tuple[pd.DataFrame, Array]:
    """The errors for each distinct stimulus.

    Args:
        result: Fits to estimates.
        observer: Whose predictions to count, or None for the data.

    Returns:
        The stimuli, and counts as (stimulus, bin). `level` numbers the group of coherences.
        `offset` is the direction in bins from the prior's mean, merged in tens if there are many.
    """
    need_estimates(result)
    trials = result.trials
    direction, mean = trials.bins("direction"), trials.bins("prior_mean")
    level = by_coherence(trials.table["coherence"]).of_trial
    first, group = distinct(level, pd.factorize(trials.table["prior"])[0], mean, direction)
    if observer:
        counts = result.predict(observer, group)
    else:
        counts = np.zeros((len(first), BINS))
        np.add.at(counts, (group, trials.bins("estimate")), 1)
    offset = difference(direction, mean)[first] if trials.has_prior else direction[first]
    if len(np.unique(offset)) > 40:
        offset = 10 * np.rint(offset / 10)
    stimuli = trials.table.iloc[first][["prior"]].reset_index(drop=True)
    return stimuli.assign(level=level[first], offset=offset), rotate(counts, -direction[first])


def _level(result: FitResult, coherence: Any) -> tuple[int, str]:
    """The group that holds a coherence, and a title for it."""
    coherences = result.trials.table["coherence"]
    if not (same := (coherences == coherence).to_numpy()).any():
        raise unknown("coherence", str(coherence), map(str, result.trials.levels("coherence")))
    groups = by_coherence(coherences)
    level = groups.of_trial[same.argmax()]
    name = style.text(groups.names[level], 16)
    return level, "All trials" if groups.names == [ONE_LEVEL] else f"Coherence {name}"


def _against_direction(
    result: FitResult,
    observer: str,
    coherence: Any,
    ax: Axes,
    statistic: Callable[[Array, Array], Array],
) -> Axes:
    priors, scale = result.trials.levels("prior"), result.trials.period / BINS
    level, title = _level(result, coherence)
    for prior, colour in zip(priors, style.colours(len(priors)), strict=True):
        for source in (observer, None):
            stimuli, counts = errors(result, source)
            in_condition = (stimuli["level"] == level) & (stimuli["prior"] == prior)
            pooled = (
                pd.DataFrame(counts[in_condition])
                .groupby(stimuli["offset"][in_condition].to_numpy())
                .sum()
            )
            pooled = pooled[pooled.sum(axis=1) > min(_FEWEST, pooled.sum(axis=1).median()) - 0.5]
            offsets = pooled.index.to_numpy(float)
            label = style.text(prior, 16) if result.trials.has_prior and not source else None
            heights = scale * statistic(offsets, pooled.to_numpy())
            ax.plot(
                scale * offsets, heights, "-" if source else "o", color=colour, ms=3, label=label
            )
    ax.set_xlabel(
        "Direction from the prior's mean (deg)" if result.trials.has_prior else "Direction (deg)"
    )
    ax.set_title(title, fontsize="medium")
    style.legend(ax, "Prior")
    return ax


def estimate_means(
    result: FitResult, observer: str, coherence: Any, ax: Axes | None = None
) -> Axes:
    """Circular means of the estimates in degrees, by direction: dots are data, lines the observer.

    Args:
        result: The fits.
        observer: One of those fitted.
        coherence: One of the trials'. Among more than 12, it stands for the range that holds it.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """

    def means(offsets: Array, counts: Array) -> Array:
        return offsets + difference(mean_direction(counts), 0)

    ax = style.axes(ax, "", "Mean estimate (deg)")
    ax.axline((0, 0), slope=1, color=style.GREY, lw=0.6, ls=":")
    return _against_direction(result, observer, coherence, ax, means)


def estimate_spreads(
    result: FitResult, observer: str, coherence: Any, ax: Axes | None = None
) -> Axes:
    """Standard deviations in degrees, by direction: dots are data, and lines the observer.

    Args:
        result: The fits.
        observer: One of those fitted.
        coherence: One of the trials'. Among more than 12, it stands for the range that holds it.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "", "Standard deviation (deg)")
    _against_direction(result, observer, coherence, ax, lambda _, counts: spread(counts))
    ax.set_ylim(bottom=0)
    return ax


def histogram(
    result: FitResult,
    observers: Sequence[str],
    coherence: Any,
    prior: str | None = None,
    distance: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The distribution of all subjects' errors, with predictions on top.

    Args:
        result: The fits.
        observers: Some of those fitted.
        coherence: One of the trials'. Among more than 12, it stands for the range that holds it.
        prior: Only trials with this prior. By default, all.
        distance: Only directions this far from the prior's mean, as (least, most) in bins, of which
            a period has 360. Both sides are pooled, reflected so that the mean lies to the left.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    scale, width = result.trials.period / BINS, 8
    level, title = _level(result, coherence)
    if prior:
        title += f", prior {style.text(prior, 16)}"
    title += "\n"
    if distance:
        least, most = distance[0], distance[1]
        title += f"{scale * least:g}–{scale * most:g}° from its mean, "
    ax = style.axes(ax, "Estimate from the true direction (deg)", "Probability (per deg)")
    edges = scale * (np.arange(0, BINS + 1, width) - BINS / 2 - 0.5)
    for source, colour in zip([None, *observers], ["#c9c9c9", *style.COLOURS], strict=False):
        stimuli, counts = errors(result, source)
        offset = stimuli["offset"].to_numpy()
        selected = (stimuli["level"] == level) & ((stimuli["prior"] == prior) | (prior is None))
        if distance:
            selected &= (np.abs(offset) >= least) & (np.abs(offset) <= most)
            counts = np.where(offset[:, None] < 0, mirror(counts), counts)
        total = np.roll(counts[selected].sum(axis=0), BINS // 2)
        density = total / max(total.sum(), 1) / scale
        if source:
            ax.plot(
                scale * (np.arange(BINS) - BINS / 2),
                density,
                color=colour,
                label=style.text(source, 60),
            )
            continue
        ax.set_title(f"{title}{total.sum():,.0f} trials", fontsize="medium")
        ax.stairs(
            density.reshape(-1, width).mean(axis=1), edges, fill=True, color=colour, label="Data"
        )
        if distance and total.any():
            mean = -scale * np.average(
                np.abs(offset[selected]), weights=counts[selected].sum(axis=1)
            )
            ax.axvline(mean, color="black", lw=0.8, ls="--", label="Prior's mean")
    ax.set_xticks(scale * np.arange(-180, 181, 90))
    style.legend(ax)
    return ax
