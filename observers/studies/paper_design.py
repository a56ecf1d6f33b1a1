"""Stimuli in the design of Laquitaine & Gardner (2018)."""

import numpy as np
import pandas as pd

from likelihoods.bank import PAPER_COHERENCES
from motionsim import InputError
from motionsim._support import limits
from motionsim.circular import difference
from motionsim.stimuli.dots import random_stream
from observers.trials import Trials

_MEAN = 225.0
_DIRECTIONS = np.arange(5.0, 360, 10)
_WIDTHS = (80, 10, 40, 80, 20)  # the priors' standard deviations over a session
_COHERENCE_SHARES = (0.5, 0.35, 0.15)
_BLOCK = 200


def paper_design(trials: int = 8000, seed: int = 0) -> Trials:
    """One subject's stimuli, to simulate from. The estimates are placeholders: the directions.

    Args:
        trials: How many, in blocks of 200.
        seed: Of the random numbers.

    Returns:
        Trials with the paper's four priors and three coherences.
    """
    if trials < 1:
        raise InputError(f"Cannot simulate {trials} trials; expected at least one.")
    limits.ROWS.check(trials)
    generator = np.random.default_rng(random_stream(seed, 0, 3))  # apart from a simulation's own
    block, trial = divmod(np.arange(trials), _BLOCK)
    width = np.array(_WIDTHS)[block % len(_WIDTHS)]
    direction = np.empty(trials)
    for prior_width in sorted(set(_WIDTHS)):
        weights = np.exp(-((difference(_DIRECTIONS, _MEAN) / prior_width) ** 2) / 2)
        chosen = width == prior_width
        direction[chosen] = generator.choice(_DIRECTIONS, chosen.sum(), p=weights / weights.sum())
    columns = {
        "subject": "1",
        "block": block + 1,
        "trial": trial,
        "coherence": generator.choice(PAPER_COHERENCES, trials, p=_COHERENCE_SHARES),
        "prior": width.astype(str),
        "prior_mean": _MEAN,
        "direction": direction,
        "estimate": direction,
    }
    return Trials(pd.DataFrame(columns))
