"""Figures of banks. Each function draws on `ax`, or on new axes, and returns it."""

import numpy as np
from matplotlib.axes import Axes

from likelihoods.bank import Bank
from likelihoods.motion_energy import Population
from motionsim._support import style
from motionsim.circular import BINS, DEGREES, Array, difference, log_normalise

_OFFSETS = DEGREES - BINS // 2
_CLOUDS, _POINTS = 4, 250
_ERROR = "Direction from the true one (deg)"


def evidence(bank: Bank, kappa: float = 1.5, ax: Axes | None = None) -> Axes:
    """How the evidence is spread around the true direction, at each coherence.

    Args:
        bank: Of either kind.
        kappa: For per-dot banks, the concentration of each dot's evidence; the nearest listed one.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    title, samples = bank._decoded(kappa)
    ax = style.axes(ax, _ERROR, "Probability (per deg)", title)
    rows = zip(bank.coherences, samples, style.colours(len(samples)), strict=True)
    for coherence, decoded, colour in rows:
        heights, edges = np.histogram(difference(decoded, 0), 72, (-180, 180), density=True)
        ax.stairs(heights, edges, color=colour, label=style.level(coherence))
    ax.set_xticks(range(-180, 181, 90))
    style.legend(ax, "Coherence")
    return ax


def likelihoods(bank: Bank, kappa: float = 1.5, ax: Axes | None = None) -> Axes:
    """Single stimuli's likelihood curves on a log axis, where their long tails show.

    Args:
        bank: Of either kind.
        kappa: For per-dot banks, the concentration of each dot's evidence.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    title = f"{bank.kind.capitalize()}: single likelihood curves"
    ax = style.axes(ax, _ERROR, "Likelihood (log₁₀, per deg)", title)
    for at, colour in enumerate(style.colours(len(bank.coherences))):
        coherence = bank.coherences[at]
        curves = log_normalise(bank.log_likelihoods(coherence, kappa, 3))
        lines = ax.plot(_OFFSETS, curves[:, _OFFSETS].T / np.log(10), color=colour, lw=1)
        lines[0].set_label(style.level(coherence))
    ax.set_xticks(range(-180, 181, 90))
    style.legend(ax, "Coherence")
    return ax


def _responses(population: Population, level: int) -> Array:
    with population.bank._reopened() as file:
        return file["responses"][level, :_POINTS]


def population_vectors(population: Population, ax: Axes | None = None) -> Axes:
    """The cloud of vectors, noise included, for motion at 0° at up to four coherences.

    The unit is the standard deviation across the motion, at the lowest coherence.

    Args:
        population: A bank, as a `+population` observer with some noise reads it.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Along the motion (SD)", "Across the motion (SD)", "Population vectors")
    coherences = population.bank.coherences
    order, unit = np.argsort(coherences), population.summary()["across"][coherences.argmin()]
    shown = order[np.unique(np.linspace(0, len(order) - 1, _CLOUDS).round().astype(int))]
    for level, colour in zip(shown, style.colours(len(shown)), strict=True):
        vectors = population.vectors(_responses(population, level), seed=level) / unit
        label = style.level(coherences[level])
        ax.plot(vectors.real, vectors.imag, ".", color=colour, ms=3, alpha=0.6, label=label)
    ax.plot(0, 0, "+", color="black")
    ax.set_aspect("equal", "datalim")
    style.legend(ax, "Coherence")
    return ax


def population_likelihoods(population: Population, ax: Axes | None = None) -> Axes:
    """The likelihoods of a weak and a strong stimulus, before noise is added to their vectors.

    Each has the median length of vector, at the lowest coherence and at the highest.

    Args:
        population: A bank, as a `+population` observer with some noise reads it.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    ax = style.axes(ax, _ERROR, "Likelihood (per deg)", "A longer vector, a sharper likelihood")
    coherences = population.bank.coherences
    levels = {"Weak": int(coherences.argmin()), "Strong": int(coherences.argmax())}
    for (name, level), colour in zip(levels.items(), style.COLOURS, strict=False):
        responses = _responses(population, level)
        order = np.argsort(np.abs(population.vectors(responses)))
        # With one coherence, the two are its shortest and longest vectors.
        at = len(order) // 2 if len(coherences) > 1 else 0 if name == "Weak" else -1
        curve = np.exp(population.log_likelihoods(responses[order[[at]]])[0])
        label = f"{name} ({style.level(coherences[level])})"
        ax.plot(_OFFSETS, curve[_OFFSETS], color=colour, label=label)
    ax.set_xticks(range(-180, 181, 90))
    style.legend(ax)
    return ax


def channel_weights(population: Population, ax: Axes | None = None) -> Axes:
    """The weight of each channel's vector, as a share of the largest. It may be negative.

    Args:
        population: A bank, as a `+population` observer with some noise reads it.
        ax: Where to draw. By default, new axes.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Spatial frequency (cycles/deg)", "Relative weight", "Channels' weights")
    filters, weights = population.bank.settings["filters"], population.weights
    weights = weights / (np.abs(weights).max() or 1)
    places, count = np.arange(len(weights)), weights.shape[1]
    for at, colour in enumerate(style.colours(count)):
        label, shift = f"{filters['temporal_frequencies'][at]:.3g} Hz", (at + 0.5) / count - 0.5
        ax.bar(places + 0.8 * shift, weights[:, at], 0.8 / count, color=colour, label=label)
    ax.axhline(0, color=style.GREY, lw=0.8)
    ax.set_xticks(places, [f"{each:.3g}" for each in filters["spatial_frequencies"]])
    style.legend(ax, "Temporal frequency")
    return ax
