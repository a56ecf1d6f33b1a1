"""Figures of banks. Each function draws on `ax`, or on new axes, and returns it."""

import numpy as np
from matplotlib.axes import Axes

from likelihoods.bank import Bank
from motionsim._support import style
from motionsim.circular import BINS, DEGREES, difference, log_normalise

_OFFSETS = DEGREES - BINS // 2
_ERROR = "Direction from the true one (deg)"


def evidence(bank: Bank, kappa: float = 1.5, ax: Axes | None = None) -> Axes:
    """Where the evidence falls. For per-dot banks, at the listed κ nearest to `kappa`."""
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
    """Single stimuli's curves on a log axis, where their long tails show."""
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
