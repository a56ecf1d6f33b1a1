"""Drawing responses from an observer's predictions."""

import numpy as np

from motionsim.circular import BINS, Array, difference
from observers.model.design import PREVIOUS_ESTIMATE, Design
from observers.model.model import Model
from observers.trials.columns import is_option
from observers.trials.order import rows_before


def simulate_responses(
    model: Model, values: Array, draws: Array, generator: np.random.Generator
) -> Array:
    """Degrees for each row. `draws` are its uniform random numbers."""
    design, states = model.design, np.zeros(len(draws), int)
    if model.chain:
        states = model.chain.draw(generator.random(len(draws)), values)
    responses = _draw(model, values, draws, states)
    if not design.structure.uses_previous:
        return responses

    # Draw a trial again, from the same number, whenever the response before it has changed. That
    # ends exactly where drawing one trial after another would, in far fewer steps.
    before, changed = rows_before(design.table), np.ones(len(draws), bool)
    while (stale := changed[before] & (before >= 0)).any():
        rows = design.table[stale].assign(**{PREVIOUS_ESTIMATE: responses[before[stale]]})
        of_stale = Model(Design(design.viewpoint, rows, responses=False), model.evidence)
        again = _draw(of_stale, values, draws[stale], states[stale])
        changed = np.zeros(len(draws), bool)
        changed[stale] = again != responses[stale]
        responses[stale] = again
    return responses


def _draw(model: Model, values: Array, draws: Array, states: Array) -> Array:
    design, masses = model.design, model.outcomes(values)
    row = states * masses.shape[1] + design.case_of_row
    # Row r's running total is made to go from r to r + 1, so that one search serves every row.
    totals = masses.reshape(-1, BINS).cumsum(axis=1)
    totals += np.arange(len(totals))[:, None] - totals[:, -1:] + 1
    bins = (np.searchsorted(totals.ravel(), row + draws) - BINS * row).clip(0, BINS - 1)
    degrees_a_bin = design.viewpoint.period / BINS
    options = design.table[list(filter(is_option, design.table))].to_numpy(float)
    if not options.size:
        return bins * degrees_a_bin
    distances = np.abs(difference(options / degrees_a_bin, bins[:, None]))
    return options[np.arange(len(options)), distances.argmin(axis=1)]
