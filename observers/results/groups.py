"""Named groups of trials, few enough to check and to draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from motionsim.circular import Array
from observers.model.conditions import levels_of
from observers.trials import Trials
from observers.trials.table import ONE_LEVEL

_MOST_LEVELS, _RANGES = 12, 6


class Groups(NamedTuple):
    """A division of the trials."""

    of_trial: Array
    """Each trial's group, or −1 if it is in none."""
    names: list[str]


def by_coherence(coherences: pd.Series) -> Groups:
    """Each level in order; or, for a staircase's many, ranges that hold about as many trials."""
    levels, level = levels_of(coherences.to_frame("coherence"), ["coherence"])
    if coherences.dtype.kind != "f":
        return Groups(level, [str(label) for (label,) in levels])
    if len(levels) <= _MOST_LEVELS:
        return Groups(level, [f"{100 * value:.4g}%" for (value,) in levels])
    counts = np.bincount(level)
    earlier = np.cumsum(counts) - counts
    group = np.unique(_RANGES * earlier // len(level), return_inverse=True)[1][level]
    ends = (100 * coherences).groupby(group).agg(["min", "max"]).to_numpy()
    return Groups(group, ["–".join(dict.fromkeys(f"{e:.3g}" for e in own)) + "%" for own in ends])


def stimulus_name(settings: dict[str, object]) -> str:
    """Such as `dots.speed=4`. A setting that is left empty is the base one."""
    return ", ".join(
        f"{key}={value if pd.notna(value) and value != '' else 'base'}"
        for key, value in settings.items()
    )


def by_stimulus(trials: Trials) -> Groups:
    """Each combination of the `dots.` columns. Without any, one group with an empty name."""
    keys = trials.stimulus_columns
    levels, level = levels_of(trials.table, keys)
    return Groups(level, [stimulus_name(dict(zip(keys, own, strict=True))) for own in levels])


def by_condition(trials: Trials) -> Groups:
    """Each combination of coherence, prior and stimulus."""
    coherence, stimulus = by_coherence(trials.table["coherence"]), by_stimulus(trials)
    table = trials.table[["prior"]].assign(level=coherence.of_trial, shown=stimulus.of_trial)
    levels, level = levels_of(table, ["level", "prior", "shown"])
    parts = (
        (
            f"coherence {coherence.names[at]}" if coherence.names != [ONE_LEVEL] else "",
            f"prior {prior}" if trials.has_prior else "",
            stimulus.names[shown],
        )
        for at, prior, shown in levels
    )
    return Groups(level, [", ".join(filter(None, own)) or ONE_LEVEL for own in parts])
