"""Drawing responses from an observer's predictions."""

import numpy as np

from motionsim.circular import BINS, Array, difference
from observers.pipeline.modifiers import Values
from observers.prediction.predictor import Predictor


def simulate_responses(
    predictor: Predictor, values: Values, draws: Array, generator: np.random.Generator
) -> Array:
    """Degrees for each trial. `draws` are its uniform random numbers."""
    trials, case = predictor.design.trials, predictor.design.case_of_trial
    cumulative = predictor.distributions(values).cumsum(axis=1)
    cumulative += np.arange(len(cumulative))[:, None] - cumulative[:, -1:] + 1
    bins = np.searchsorted(cumulative.ravel(), case + draws) - BINS * case
    degrees = bins.clip(0, BINS - 1) * trials.period / BINS
    if not trials.has_choices:
        return degrees
    options = trials.options()
    nearest = np.abs(
        difference(*(BINS / trials.period * a for a in (options, degrees[:, None])))
    ).argmin(axis=1)
    return options[np.arange(len(options)), nearest]
