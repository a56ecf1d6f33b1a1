"""Which coherences a bank needs, and how its coherences stand for others."""

from collections.abc import Sequence

import numpy as np

from likelihoods.interpolation import stencil
from motionsim import InputError
from motionsim._support.settings import as_text
from motionsim.circular import Array

_MOST_LEVELS = 16  # more than this are interpolated
# The rungs are evenly spaced near zero coherence, and by a constant ratio above this.
_LINEAR_BELOW, _RUNGS = 0.04, 13
_SPACING = np.arcsinh(1 / _LINEAR_BELOW) / (_RUNGS - 1)
LADDER = (_LINEAR_BELOW * np.sinh(_SPACING * np.arange(_RUNGS))).round(7)


def _rungs(coherence: float) -> tuple[list[float], Array]:
    first, weights = stencil(np.arcsinh(coherence / _LINEAR_BELOW) / _SPACING, _RUNGS)
    return LADDER[first : first + 4].tolist(), weights


def bank_levels(coherences: Sequence[float]) -> list[float]:
    """The coherences themselves if they are few, and otherwise the rungs around them."""
    if len(coherences) <= _MOST_LEVELS:
        return list(coherences)
    return sorted({rung for coherence in coherences for rung in _rungs(coherence)[0]})


def neighbours(
    coherence: float, available: Array, exactly: bool = False
) -> list[tuple[float, float]]:
    """The available coherences that stand for this one, with their weights."""
    nearest = float(available[np.abs(available - coherence).argmin()])
    if abs(nearest - coherence) < 1e-8:
        return [(nearest, 1.0)]
    rungs, weights = _rungs(coherence)
    if exactly or not set(rungs) <= set(available.tolist()):
        raise InputError(
            f"The bank lacks coherence {as_text(coherence)}; it has "
            f"{as_text(available.tolist())}. Build one with every coherence in the trials."
        )
    return list(zip(rungs, weights.tolist(), strict=True))
