"""Responses against coherence, direction, the previous trial and time, with predictions."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from likelihoods.thresholds import THRESHOLD_ACCURACY
from motionsim import InputError
from motionsim._support import style
from motionsim._support.errors import unknown
from motionsim.circular import BINS, Array, difference
from observers.plot.kept import kept
from observers.results.checks import to_previous
from observers.results.fit_result import FitResult
from observers.results.groups import by_coherence, by_stimulus

_FEWEST = 10  # trials behind a plotted point
_scores, _states = kept(FitResult._scores_under), kept(FitResult.state_probabilities)


def need_estimates(result: FitResult) -> None:
    """Refuse a figure of estimates when the trials are choices.

    Args:
        result: The fits.
    """
    if result.trials.has_choices:
        raise InputError("These trials are choices, not estimates; draw `psychometric` instead.")


def _of_subject(result: FitResult, subject: object) -> tuple[Array, str]:
    """Which trials to draw, and a title that says whose they are."""
    subjects = result.trials.subjects
    if subject is None:
        return np.ones(len(result.trials), bool), "All subjects" if len(subjects) > 1 else ""
    if str(subject) not in subjects:
        raise unknown("subject", str(subject), subjects)
    is_subject = (result.trials.table["subject"] == str(subject)).to_numpy()
    return is_subject, f"Subject {style.text(subject, 24)}"


def _against_coherence(
    result: FitResult, observers: str | Sequence[str], subject: object, label: str, ax: Axes | None
) -> Axes:
    observers = [observers] if isinstance(observers, str) else observers
    (selected, title), coherence = _of_subject(result, subject), result.trials.table["coherence"]
    levels, stimuli = by_coherence(coherence), by_stimulus(result.trials)
    numeric, several = coherence.dtype.kind == "f", len(stimuli.names) > 1
    ax = style.axes(ax, "Coherence", label, title)
    scores = [_scores(result, name)["precision"] for name in observers]
    table = pd.DataFrame(
        {"x": coherence if numeric else levels.of_trial, "observed": scores[0].observed}
        | {at: score.mean for at, score in enumerate(scores)}
    )
    for at, colour in enumerate(style.colours(len(stimuli.names))):
        if not (rows := selected & (stimuli.of_trial == at)).any():
            continue
        groups = table[rows].groupby(levels.of_trial[rows])
        means, error = groups.mean(), groups["observed"].sem().fillna(0)
        name = style.text(stimuli.names[at].replace("dots.", "")) if several else "Data"
        _points(ax, means["x"], means["observed"], error, colour if several else "black", name)
        lines = zip(observers, cycle(("-", "--", ":")), cycle(style.COLOURS))
        for number, (observer, dashes, own_colour) in enumerate(lines):
            ax.plot(
                means["x"],
                means[number],
                ls=dashes,
                marker="_" if len(means) == 1 else "",
                color=colour if several else own_colour,
                label=None if several else style.text(observer),
            )
    for observer, dashes in zip(observers if several else (), cycle(("-", "--", ":"))):
        ax.plot([], [], ls=dashes, color="black", label=style.text(observer))
    if numeric:
        ax.xaxis.set_major_formatter(lambda value, _: style.level(float(value)))
    else:
        ax.set_xticks(range(len(levels.names)), [style.text(name, 12) for name in levels.names])
    return ax


def _points(ax: Axes, x: Array, y: Array, error: Array, colour: object, label: str) -> None:
    ax.vlines(x, y - error, y + error, color=colour, lw=0.8)
    ax.plot(x, y, "o", color=colour, ms=3.5, label=label, zorder=3)


def psychometric(
    result: FitResult,
    observers: str | Sequence[str],
    subject: object = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of choices that were right, against coherence, with a curve for each stimulus.

    Dots are the data, with standard errors. More than 12 coherences are merged into six ranges.

    Args:
        result: Fits to choices.
        observers: One or more of those fitted, whose predictions are the lines.
        subject: Whose trials to draw. By default, everyone's together.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    if not result.trials.has_choices:
        raise InputError("These trials are estimates, not choices; draw `precision` instead.")
    ax = _against_coherence(result, observers, subject, "Share correct", ax)
    ax.axhline(THRESHOLD_ACCURACY, color=style.GREY, lw=0.6, ls="--", label="81.6%")
    ax.axhline(1 / result.trials.options().shape[1], color=style.GREY, lw=0.6, label="Guessing")
    style.legend(ax)
    return ax


def precision(
    result: FitResult,
    observers: str | Sequence[str],
    subject: object = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean cosine of the error, against coherence, with a curve for each stimulus.

    Args:
        result: Fits to estimates.
        observers: One or more of those fitted, whose predictions are the lines.
        subject: Whose trials to draw. By default, everyone's together.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    need_estimates(result)
    ax = _against_coherence(result, observers, subject, "Mean cosine of the error", ax)
    style.legend(ax)
    return ax


def _mean_errors(
    result: FitResult,
    observer: str,
    subject: object,
    residual: bool,
    along: tuple[str, Array, Array],
    ax: Axes | None,
) -> Axes:
    """`along` is the axis's label, each trial's place on it in bins or NaN, and its group."""
    need_estimates(result)
    if not result.trials.has_directions:
        raise InputError("This figure needs each trial's direction, and the file had only errors.")
    (selected, title), (label, place, group) = _of_subject(result, subject), along
    ax = style.axes(ax, label, "Error less prediction (deg)" if residual else "Mean error (deg)")
    ax.set_title("" if subject is None else title, fontsize="medium")
    scores, scale = _scores(result, observer), result.trials.period / (2 * np.pi)
    cos, sin = scores["precision"], scores["lean"]
    columns = {"x": place * result.trials.period / BINS, "cos": cos.observed, "sin": sin.observed}
    table = pd.DataFrame(columns | {"fit_cos": cos.mean, "fit_sin": sin.mean})
    selected = selected & ~np.isnan(place)
    groups = table[selected].groupby(group[selected])
    enough = groups.size() >= min(_FEWEST, groups.size().median())
    means = groups.mean()[enough]
    data = means["cos"].to_numpy() + 1j * means["sin"].to_numpy()
    fitted = means["fit_cos"].to_numpy() + 1j * means["fit_sin"].to_numpy()
    # A circular mean's standard error comes from the scatter across it.
    turn = np.arctan2(table["sin"], table["cos"])[selected] - pd.Series(group)[selected].map(
        pd.Series(np.angle(data), means.index)
    )
    across = np.sin(turn).groupby(group[selected]).sem()[enough].fillna(0).to_numpy()
    error = np.minimum(across / np.maximum(np.abs(data), 1e-9), np.pi)
    if residual:
        data, fitted = data * fitted.conj(), np.ones(len(data))
    ax.axhline(0, color=style.GREY, lw=0.6)
    x = means["x"].to_numpy()
    _points(ax, x, scale * np.angle(data), scale * error, "black", "Data, with standard errors")
    ax.plot(x, scale * np.angle(fitted), color=style.COLOURS[0], label=style.text(observer, 60))
    style.legend(ax)
    return ax


def error_by_direction(
    result: FitResult,
    observer: str,
    subject: object = None,
    residual: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The circular mean error in degrees, anticlockwise, in 36 ranges of the true direction.

    Args:
        result: Fits to estimates.
        observer: One of those fitted, whose prediction is the line.
        subject: Whose trials to draw. By default, everyone's together.
        residual: Take the prediction away, so that a small bias shows beside a large one.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    direction, period = result.trials.bins("direction"), result.trials.period
    label = "Direction (deg)" if period == 360 else "Orientation (deg)"
    ax = _mean_errors(result, observer, subject, residual, (label, direction, direction // 10), ax)
    ax.set_xticks(np.linspace(0, period, 5))
    return ax


def serial_dependence(
    result: FitResult,
    observer: str,
    previous: str = "direction",
    subject: object = None,
    residual: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The circular mean error against where the previous trial lay, both in degrees.

    An error of the same sign as the distance is a pull toward that trial.

    Args:
        result: Fits to estimates.
        observer: One of those fitted, whose prediction is the line.
        previous: The previous trial's `direction`, or its `estimate`.
        subject: Whose trials to draw. By default, everyone's together.
        residual: Take the prediction away, and with it what a prior explains.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    if previous not in ("direction", "estimate"):
        raise unknown("previous", previous, ["direction", "estimate"])
    apart = to_previous(result.trials, previous)
    label = f"Previous {previous} less this direction (deg)"
    group = np.rint(difference(np.nan_to_num(apart), 0) / 20)
    ax = _mean_errors(result, observer, subject, residual, (label, apart, group), ax)
    ax.set_xticks(np.linspace(-0.5, 0.5, 5) * result.trials.period)
    return ax


def states(
    result: FitResult, observer: str, subject: object = None, ax: Axes | None = None
) -> Axes:
    """Each trial's probability of the second state, given the block's earlier responses.

    Args:
        result: The fits.
        observer: One of those fitted, with `+states`.
        subject: Whose trials to draw. By default, the first subject's.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    selected, title = _of_subject(result, result.trials.subjects[0] if subject is None else subject)
    table = result.trials.table[selected]
    block = pd.factorize(table["block"])[0]
    order = np.lexsort((table["trial"], block))
    chances = _states(result, observer)[selected][order]
    ax = style.axes(ax, "Trial", "Probability of the second state", title)
    starts = np.flatnonzero(np.diff(block[order])) + 1.5
    if len(starts):
        ax.vlines(starts, 0, 1, color="#dddddd", lw=0.5, label="A block begins")
    ax.plot(np.arange(len(chances)) + 1, chances, color=style.COLOURS[0], lw=0.6)
    ax.set_ylim(-0.03, 1.03)
    style.legend(ax)
    return ax
