"""Whether angles follow the trials' directions, or a mirror image or a turn of them."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from motionsim.circular import Array, difference, wrap

_FEWEST = 8  # trials, below which Student's t cannot be trusted
_ROUNDING = 1e-6  # two conventions can be the same on the directions that were shown


class Convention(NamedTuple):
    """Angles that are `offset` + direction, or `offset` − direction if `mirrored`, in degrees."""

    mirrored: bool
    offset: float

    def of(self, directions: Array) -> Array:
        return self.offset - directions if self.mirrored else self.offset + directions


def agreement(angles: Array, expected: Array | float) -> Array:
    """For each trial, 1 if the two are the same, 0 at right angles, and −1 if they are opposite."""
    return np.cos(np.radians(angles - expected))


def closest(angles: Array, directions: Array, mirrored: bool, weights: Array) -> Convention:
    """The mirror image, or else the turn, of the directions that the angles follow best."""
    offsets = angles - Convention(mirrored, 0).of(directions)
    mean = np.angle(weights @ np.exp(1j * np.radians(offsets)), deg=True)
    return Convention(mirrored, float(mean))


def named_offset(offset: float) -> float:
    """A fitted offset as the right angle that a convention would have, if one is near."""
    right_angle = 90 * round(offset / 90)
    return float(wrap(right_angle if abs(difference(offset, right_angle)) <= 15 else round(offset)))


def clearly_positive(values: Array, false_alarms: float) -> bool:
    """Whether the mean is above 0, by a one-sided t test with this chance of a false alarm."""
    if len(values) < _FEWEST:
        return False
    error = values.std(ddof=1) / np.sqrt(len(values))
    return bool(values.mean() > _ROUNDING + stdtrit(len(values) - 1, 1 - false_alarms) * error)


def strengths(coherences: Array) -> Array:
    """How much each trial can tell about direction: its coherence, or 1 if that is only a label."""
    return coherences.astype(float) if coherences.dtype.kind in "fiu" else np.ones(len(coherences))
