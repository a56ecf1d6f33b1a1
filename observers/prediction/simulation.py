"""Drawing responses from an observer's predictions."""

import numpy as np

from motionsim.circular import BINS, Array, difference
from observers.pipeline.modifiers import Values
from observers.pipeline.states import draw_states
from observers.prediction.design import Design
from observers.prediction.predictor import Predictor, StatesPredictor
from observers.prediction.shortcuts import QuickModel
from observers.trials.order import rows_before


def simulate_responses(
    predictor: Predictor, values: Values, draws: Array, generator: np.random.Generator
) -> Array:
    """Degrees for each trial. `draws` are its uniform random numbers."""
    design, states = predictor.design, np.zeros(len(draws), int)
    if isinstance(predictor, StatesPredictor):
        states = draw_states(generator.random(len(draws)), *predictor.chain(values)).astype(int)
    responses = _draw(predictor, values, draws, states)
    if not any(modifier.uses_previous for modifier in design.structure.modifiers):
        return responses

    # Draw a trial again, from the same number, whenever the response before it has changed. That
    # ends exactly where drawing one trial after another would, in far fewer steps.
    before, changed = rows_before(design.trials.table), np.ones(len(draws), bool)
    while (stale := changed[before] & (before >= 0)).any():
        trials = design.trials.with_estimates(responses, "")
        some = Design(design.structure, trials.where(stale), design.per, trials, responses=False)
        again = _draw(
            Predictor(some, predictor.evidence, QuickModel), values, draws[stale], states[stale]
        )
        changed = np.zeros(len(draws), bool)
        changed[stale] = again != responses[stale]
        responses[stale] = again
    return responses


def _draw(predictor: Predictor, values: Values, draws: Array, states: Array) -> Array:
    trials = predictor.design.trials
    masses = np.array([predictor.outcomes(values, state) for state in range(states.max() + 1)])
    row = states * masses.shape[1] + predictor.design.case_of_trial
    cumulative = masses.reshape(-1, BINS).cumsum(axis=1)
    cumulative += np.arange(len(cumulative))[:, None] - cumulative[:, -1:] + 1
    bins = (np.searchsorted(cumulative.ravel(), row + draws) - BINS * row).clip(0, BINS - 1)
    if not trials.has_choices:
        return bins * trials.period / BINS
    options = trials.options()
    distances = np.abs(difference(options * BINS / trials.period, bins[:, None]))
    return options[np.arange(len(options)), distances.argmin(axis=1)]
