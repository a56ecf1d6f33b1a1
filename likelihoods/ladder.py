"""Which coherences a bank needs, and how its coherences stand for others."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from motionsim import InputError
from motionsim._support.settings import as_text
from motionsim.circular import Array

Shown = Callable[[float], float]
"""The coherence that is really shown, which differs when signal dots are counted out."""

_MOST_LEVELS = 16  # more than this are interpolated
# The rungs are evenly spaced near zero coherence, and by a constant ratio above this.
_LINEAR_BELOW, _GAPS, _STEPS = 0.04, 12, 6
_FINE = _LINEAR_BELOW * np.sinh(np.linspace(0, np.arcsinh(1 / _LINEAR_BELOW), _GAPS * _STEPS + 1))


@lru_cache(256)
def _ladder(shown: Shown, every: int) -> Array:
    return np.unique([round(shown(rung), 9) for rung in _FINE[::every].round(7).tolist()])


def steps(coherence: float, shown: Shown) -> list[tuple[float, float]]:
    """The two coherences around this one on a finer ladder, with linear weights."""
    ladder, here = _ladder(shown, 1), shown(coherence)
    upper = min(max(int(np.searchsorted(ladder, here)), 1), len(ladder) - 1)
    below, above = ladder[upper - 1 : upper + 1].tolist()
    share = (here - below) / (above - below)
    return [(below, 1 - share), (above, share)]


def _rungs(coherence: float, shown: Shown) -> list[tuple[float, float]]:
    """The four rungs around a coherence, with Lagrange's weights."""
    ladder = _ladder(shown, _STEPS)
    first = max(min(int(np.searchsorted(ladder, shown(coherence))) - 2, len(ladder) - 4), 0)
    rungs = ladder[first : first + 4].tolist()
    here, *places = np.arcsinh(np.array([shown(coherence), *rungs]) / _LINEAR_BELOW)
    weights = [np.prod([(here - p) / (own - p) for p in places if p != own]) for own in places]
    return list(zip(rungs, map(float, weights), strict=True))


def bank_levels(coherences: Sequence[float], shown: Shown) -> list[float]:
    """The coherences themselves if they are few, and otherwise the rungs around them."""
    if len(coherences) <= _MOST_LEVELS:
        return list(coherences)
    return sorted({rung for coherence in coherences for rung, _ in _rungs(coherence, shown)})


def neighbours(
    coherence: float, available: Array, shown: Shown | None
) -> list[tuple[float, float]]:
    """The available coherences that stand for this one, with their weights.

    Without `shown`, only that coherence itself will do.
    """
    nearest = float(available[np.abs(available - coherence).argmin()])
    if abs(nearest - coherence) < 1e-8:
        return [(nearest, 1.0)]
    if not shown or not dict(rungs := _rungs(coherence, shown)).keys() <= set(available.tolist()):
        raise InputError(
            f"The bank lacks coherence {as_text(coherence)}; it has "
            f"{as_text(available.tolist())}. Build one with every coherence in the trials."
        )
    return rungs
