"""Estimates and predictions, pooled over subjects, as in the paper's Figures 3 and 4."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from motionsim._support import style
from motionsim.circular import BINS, Array, difference, mean_direction, mirror, rotate, spread
from observers.prediction.cases import distinct
from observers.results.fit_result import FitResult

_FEWEST = 10  # trials behind a plotted point
_kept: WeakKeyDictionary[FitResult, dict[str | None, Any]] = WeakKeyDictionary()


def errors(result: FitResult, observer: str | None) -> tuple[pd.DataFrame, Array]:
    """Distinct stimuli, and the counts (stimulus, bin) of their errors: predicted, or observed.

    `offset` is the direction in bins from the prior's mean, merged in tens if there are many.
    """
    kept, trials = _kept.setdefault(result, {}), result.trials
    if observer not in kept:
        direction, mean = trials.bins("direction"), trials.bins("prior_mean")
        codes = [pd.factorize(trials.table[column])[0] for column in ("coherence", "prior")]
        first, group = distinct(*codes, mean, direction)
        if observer:
            counts = result.predict(observer, group)
        else:
            counts = np.zeros((len(first), BINS))
            np.add.at(counts, (group, trials.bins("estimate")), 1)
        offset = difference(direction, mean)[first] if trials.has_prior else direction[first]
        if len(np.unique(offset)) > 40:
            offset = 10 * np.rint(offset / 10)
        stimuli = trials.table.iloc[first][["coherence", "prior"]].reset_index(drop=True)
        kept[observer] = stimuli.assign(offset=offset), rotate(counts, -direction[first])
    return kept[observer]


def _against_direction(
    result: FitResult,
    observer: str,
    coherence: Any,
    ax: Axes,
    statistic: Callable[[Array, Array], Array],
) -> Axes:
    priors, scale = result.trials.levels("prior"), result.trials.period / BINS
    for prior, colour in zip(priors, style.colours(len(priors)), strict=True):
        for source in (observer, None):
            stimuli, counts = errors(result, source)
            own = (stimuli["coherence"] == coherence) & (stimuli["prior"] == prior)
            pooled = pd.DataFrame(counts[own]).groupby(stimuli["offset"][own].to_numpy()).sum()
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
    ax.set_title(f"Coherence {style.level(coherence)}", fontsize="medium")
    style.legend(ax, "Prior")
    return ax


def estimate_means(
    result: FitResult, observer: str, coherence: Any, ax: Axes | None = None
) -> Axes:
    """Circular means: dots are data and lines the observer."""

    def means(offsets: Array, counts: Array) -> Array:
        return offsets + difference(mean_direction(counts), 0)

    ax = style.axes(ax, "", "Mean estimate (deg)")
    ax.axline((0, 0), slope=1, color=style.GREY, lw=0.6, ls=":")
    return _against_direction(result, observer, coherence, ax, means)


def estimate_spreads(
    result: FitResult, observer: str, coherence: Any, ax: Axes | None = None
) -> Axes:
    """Standard deviations: dots are data and lines the observer."""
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
    """Errors with predictions on top.

    `distance` picks directions that far from the prior's mean, in bins. Both sides are then
    pooled, reflected so that the mean lies to the left.
    """
    scale, width = result.trials.period / BINS, 8
    title = f"Coherence {style.level(coherence)}" + f", prior {style.text(prior, 16)}" * bool(prior)
    ax = style.axes(ax, "Estimate from the true direction (deg)", "Probability (per deg)", title)
    edges = scale * (np.arange(0, BINS + 1, width) - BINS / 2 - 0.5)
    for source, colour in zip([None, *observers], ["#c9c9c9", *style.COLOURS], strict=False):
        stimuli, counts = errors(result, source)
        offset = stimuli["offset"].to_numpy()
        own = (stimuli["coherence"] == coherence) & ((stimuli["prior"] == prior) | (prior is None))
        if distance:
            own &= (np.abs(offset) >= distance[0]) & (np.abs(offset) <= distance[1])
            counts = np.where(offset[:, None] < 0, mirror(counts), counts)
        total = np.roll(counts[own].sum(axis=0), BINS // 2)
        density = total / max(total.sum(), 1) / scale
        if source:
            ax.plot(
                scale * (np.arange(BINS) - BINS / 2),
                density,
                color=colour,
                label=style.text(source),
            )
            continue
        label = f"Data ({total.sum():,.0f} trials)"
        ax.stairs(
            density.reshape(-1, width).mean(axis=1), edges, fill=True, color=colour, label=label
        )
        if distance and total.any():
            mean = -scale * np.average(np.abs(offset[own]), weights=counts[own].sum(axis=1))
            ax.axvline(mean, color="black", lw=0.8, ls="--", label="Prior's mean")
    ax.set_xticks(scale * np.arange(-180, 181, 90))
    style.legend(ax)
    return ax
