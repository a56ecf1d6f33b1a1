"""When in a trial the motion mattered: energy time courses regressed on responses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from motionsim._support.errors import InputError
from motionsim.circular import Array, wrap


@dataclass(frozen=True, repr=False)
class ReverseCorrelation:
    """A kernel over time, as `reverse_correlation` gives it.

    Args:
        time: Seconds from the first frame.
        kernel: The opponent energy toward the response, beyond the condition's mean. With two
            opposite options it is half the difference between the trials of each choice.
        low: The lower end of each time's 95% interval.
        high: The upper end.
        trials: How many trials each time rests on.
    """

    time: Array
    kernel: Array
    low: Array
    high: Array
    trials: Array

    def __repr__(self) -> str:
        return f"ReverseCorrelation({len(self.time)} time points, {self.trials.max()} trials)"


def reverse_correlation(
    opponent: ArrayLike,
    time: ArrayLike,
    response: ArrayLike,
    direction: ArrayLike,
    condition: ArrayLike,
) -> ReverseCorrelation:
    """How chance fluctuations of motion energy at each time go with the response.

    Each moment's energy is a vector and each response a unit vector, both taken relative to the
    trial's direction. Their means in each direction × condition are removed, so that the signal
    does not pose as a kernel, and the kernel is the slope of the first on the second. Directions
    that occur once in a condition share a mean. The filters delay and blur the kernel.

    Args:
        opponent: (trial, time, direction), as in `TrialEnergies`, with NaN after a trial's end.
        time: Seconds, for the second axis.
        response: Each trial's estimate, or its chosen option, in degrees. NaN leaves a trial out.
        direction: The direction of each trial's signal, in degrees, or one for all.
        condition: Each trial's coherence, or any label that trials with one stimulus share.

    Returns:
        The kernel and its 95% interval over trials, from Student's t.

    Example:
        >>> from motionsim import DotField, dot_energy
        >>> energy = dot_energy(DotField().simulate(0.06, direction=90, samples=50))
        >>> reverse_correlation(energy.opponent, energy.time, energy.direction, 90, 0.06)
        ReverseCorrelation(205 time points, 50 trials)
    """
    opponent, time = np.asarray(opponent), np.asarray(time, float)
    if opponent.ndim != 3 or opponent.shape[1:2] != time.shape:
        raise InputError(
            f"Opponent energy has shape {opponent.shape}; expected (trial, {time.size} times, "
            "direction)."
        )
    if not opponent.size or opponent.dtype.kind not in "buif":
        raise InputError(f"Opponent energy is empty or {opponent.dtype}; expected numbers.")
    if max(-float(np.fmin.reduce(opponent, None)), float(np.fmax.reduce(opponent, None))) > 1e30:
        raise InputError("Opponent energy holds infinite or huge values; expected finite or NaN.")
    response, direction, condition = (
        _per_trial(name, values, len(opponent))
        for name, values in (
            ("response", np.asarray(response, float)),
            ("direction", np.asarray(direction, float)),
            ("condition", np.asarray(condition, str)),
        )
    )
    if not np.isfinite(direction).all() or np.isinf(response).any():
        raise InputError("Directions and responses must be finite; a missing response is NaN.")
    count, answered = opponent.shape[2], ~np.isnan(response)
    angles = 2 * np.pi * np.arange(count) / count
    # The cosine that fits the opponent energies has this amplitude and direction.
    axes = np.column_stack([np.cos(angles), np.sin(angles)]) * (2 if count > 2 else 1) / count
    motion = (opponent @ axes.astype(np.float32) @ [1, 1j])[answered]
    motion *= np.exp(-1j * np.radians(direction[answered]))[:, None]
    said = np.exp(1j * np.radians(wrap(response - direction)[answered]))
    cells = _cells(direction[answered], condition[answered])
    rows = np.array([_slope(moment, said, cells) for moment in motion.T])
    kernel, margin, trials = rows.T
    if np.isnan(kernel).all():
        raise InputError(
            "Too few responses differ within a condition to give a kernel. Give more trials, or "
            "bin the coherences so that trials share a condition."
        )
    return ReverseCorrelation(time, kernel, kernel - margin, kernel + margin, trials.astype(int))


def _per_trial(name: str, values: Array, count: int) -> Array:
    if values.shape not in ((), (count,)):
        raise InputError(f"The {name} has shape {values.shape}; expected one for each of {count}.")
    return np.broadcast_to(values, count)


def _cells(direction: Array, condition: Array) -> Array:
    """A number for each direction × condition, with a condition's lone directions together."""
    level = np.unique(condition, return_inverse=True)[1]
    angle = np.unique(wrap(direction.round(6)), return_inverse=True)[1]
    cells = np.unique(level * len(angle) + angle, return_inverse=True)[1]
    return np.where(np.bincount(cells)[cells] > 1, cells, len(cells) + level)


def _slope(motion: Array, said: Array, cells: Array) -> tuple[float, float, int]:
    """The slope within cells, the half-width of its interval, and the trials behind it."""
    used = ~np.isnan(motion)
    used &= np.bincount(cells, used)[cells] > 1
    motion, said, cells = motion[used], said[used], cells[used]
    sizes = np.bincount(cells)[cells]
    motion, said = (
        z - (np.bincount(cells, z.real) + 1j * np.bincount(cells, z.imag))[cells] / sizes
        for z in (motion, said)
    )
    freedom, variation = len(cells) - len(np.unique(cells)) - 1, np.sum(np.abs(said) ** 2)
    if freedom < 1 or variation < 1e-12:  # equal responses leave only rounding
        return np.nan, np.nan, len(cells)
    slope = (motion * said.conj()).real.sum() / variation
    # Each trial keeps its own variance, scaled up for the mean and the slope that were fitted.
    scores = ((motion - slope * said) * said.conj()).real
    error = np.sqrt(np.sum(scores**2 * sizes / (sizes - 1)) * (freedom + 1) / freedom) / variation
    return slope, stdtrit(freedom, 0.975) * error, len(cells)
