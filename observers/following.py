"""Whether recorded dots move as their trials say. If not, they would spoil a fit in silence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from likelihoods.motion_energy.moments import channel_vectors
from motionsim import InputError, Setup
from motionsim.circular import Array
from motionsim.filtering.responses import respond_together
from observers.conventions import Convention, agreement, clearly_positive, strengths
from observers.trials import Trials

_FALSE_ALARMS = 1e-4  # shared among all the comparisons
_SOME_FOLLOWING = 1e-3  # the false-alarm rate at which dots count as following their directions
_COHERENT_SAMPLES = 16
_LEVELS, _SAMPLES = 5, 64  # coherences, and stimuli at each, that show how well dots can agree
_LEAST_SHARE = 0.5  # of that agreement, which leaves room for settings that are only roughly right
_SHIFTS = (1, -1, 2, -2, 3, -3)
_CONVENTIONS = {
    Convention(True, 0): "mirrored top to bottom, as when y points down. Negate y",
    Convention(True, 180): "mirrored left to right. Negate x",
    Convention(True, 90): "mirrored on a diagonal, as when x and y are swapped. Swap them",
    Convention(True, 270): "mirrored on a diagonal. Swap x and y, and negate both",
    Convention(False, 180): "reversed, as when the frames run backward. Reverse them",
    Convention(False, 90): "turned anticlockwise by 90°. Turn the coordinates back",
    Convention(False, 270): "turned clockwise by 90°. Turn the coordinates back",
}


def _simulated_vectors(setup: Setup, coherence: float, samples: int) -> Array:
    field = setup.dots.replace(signal_count="chance")  # which takes any coherence
    stimuli = (field.simulate(coherence, first=at) for at in range(samples))  # each may be huge
    return channel_vectors(*respond_together([setup.filters], stimuli))


def motion_of(vectors: Array, setup: Setup) -> Array:
    """Each stimulus's direction in degrees, from its `channel_vectors`, or NaN if it has none.

    A channel counts as it responds to coherent dots, since a long step can look reversed to it.
    """
    pooled = vectors @ _simulated_vectors(setup, 1, _COHERENT_SAMPLES).real.mean(axis=0)
    has_motion = (pooled != 0) & (setup.dots.speed > 0)
    return np.where(has_motion, np.angle(pooled, deg=True), np.nan)


def simulated_agreement(coherences: Array, setup: Setup) -> Array:
    """The least that dots with these settings agree with their direction, on average."""
    if coherences.dtype.kind != "f":  # mere labels
        return np.zeros(len(coherences))
    least = []
    levels = np.unique(np.quantile(coherences, np.linspace(0, 1, _LEVELS), method="nearest"))
    for level in levels:
        motion = motion_of(_simulated_vectors(setup, level, _SAMPLES), setup)
        agreements = np.nan_to_num(agreement(motion, 0))
        least.append(max(agreements.mean() - 2 * agreements.std() / np.sqrt(_SAMPLES), 0))
    return np.interp(coherences, levels, least)


def _groups(table: pd.DataFrame) -> Iterator[tuple[str, Array]]:
    """The rows of all trials, each subject and each block, since a fault may spoil only some."""
    yield "", np.arange(len(table))
    if table["subject"].nunique() > 1:
        for subject, rows in table.groupby("subject", sort=False).indices.items():
            yield f" of subject {subject}", rows
    if table["block"].nunique() > 1:
        for (subject, block), rows in table.groupby(["subject", "block"]).indices.items():
            label = table["file_block"].iloc[rows[0]] if "file_block" in table else block
            yield f" of subject {subject} in block {label}", rows


def _rivals(directions: Array) -> dict[str, Array]:
    """What the dots would follow after each common mistake."""
    rivals = {f"look {fault}": rule.of(directions) for rule, fault in _CONVENTIONS.items()}
    for shift in _SHIFTS:
        fault = (
            f"follow the trial {abs(shift)} {'earlier' if shift > 0 else 'later'}. Give the dots "
            "and the trials the same numbers, or the same rows"
        )
        rivals[fault] = np.roll(directions, shift)
    return rivals


def check_following(trials: Trials, motion: Array, expected: Array | None = None) -> None:
    """Refuse dots that clearly follow something other than their trials' directions.

    Weak motion follows nothing clearly, and so is not refused.

    Args:
        trials: With the directions on the screen.
        motion: For each trial, from `motion_of`.
        expected: From `simulated_agreement`, if the stimulus is known. Dots that follow nothing at
            all, when they should, are then refused too.
    """
    directions = trials.table["direction"].to_numpy(float)
    weights = strengths(trials.table["coherence"].to_numpy())
    usable = (weights > 0) & np.isfinite(motion)
    stated = weights * agreement(motion, directions)
    rivals = {
        fault: weights * agreement(motion, angles) for fault, angles in _rivals(directions).items()
    }
    groups = [(whose, rows[usable[rows]]) for whose, rows in _groups(trials.table)]
    false_alarms = _FALSE_ALARMS / (len(groups) * (len(rivals) + 1))
    for whose, rows in groups:
        gains = {fault: (rival - stated)[rows] for fault, rival in rivals.items()}
        best = max(gains, key=lambda fault: gains[fault].sum().round(6))
        if clearly_positive(gains[best], false_alarms):
            raise InputError(
                f"The dots{whose} do not move in their trials' directions, but {best}. If the dots "
                "are right, correct the directions with --clockwise, --zero or --column."
            )
    if expected is None:
        return
    for whose, rows in groups:
        shortfall = (_LEAST_SHARE * weights * expected - stated)[rows]
        follows = clearly_positive(stated[rows], _SOME_FOLLOWING)
        if clearly_positive(shortfall, false_alarms) and not follows:
            raise InputError(
                f"The dots{whose} do not move in their trials' directions, though dots with these "
                "settings and coherences clearly would. Check that they are these trials' dots, in "
                "the same order, and describe the stimulus with --set dots.KEY=VALUE."
            )
