"""Two hidden states, between which an observer drifts from trial to trial."""

from typing import Any

import numpy as np

from likelihoods import Parameter
from motionsim._support.jit import kernel
from motionsim.circular import Array
from observers.pipeline.modifiers import Modifier, Values, add_modifier

STATE_GAIN = Parameter("state_gain", (2, 20), (1, 1e4), least=1, unit="factor")
_STATE_LAPSE = Parameter(
    "state_lapse", (0.02, 0.4), (1e-6, 1), most=1, small=1e-3, unit="probability"
)
P_ENTER, P_LEAVE = (
    Parameter(name, (0.005, 0.1), (0, 1), most=1, small=1e-3, unit="probability a trial")
    for name in ("p_enter", "p_leave")
)


def second_state(values: Values) -> dict[str, Any]:
    """The values that hold in the second state: a stronger prior, and its own lapses."""
    kappa_prior = values["kappa_prior"] * values.get(STATE_GAIN.name, 1)
    return {**values, "kappa_prior": kappa_prior, "lapse": values[_STATE_LAPSE.name]}


@kernel
def _advance(chance: float, p_enter: float, p_leave: float, steps: int) -> float:
    """The chance of the second state some trials on. No steps means that a block begins."""
    if steps == 1:
        return p_enter + chance * (1 - p_enter - p_leave)
    stationary = p_enter / (p_enter + p_leave) if p_enter else 0.0
    return stationary + (chance - stationary) * (1 - p_enter - p_leave) ** steps * (steps > 0)


@kernel
def expected_states(
    chances: Array, p_enter: Array, p_leave: Array, order: Array, steps: Array
) -> Array:
    """Each trial's chance of the second state, given the earlier responses: the forward algorithm.

    `chances` is each response's probability in each state. Trials follow in `order`, each `steps`
    trials after the one before.
    """
    expected, chance = np.empty(len(order)), 0.0
    for place, trial in enumerate(order):
        expected[trial] = chance = _advance(chance, p_enter[trial], p_leave[trial], steps[place])
        second = chance * chances[1, trial]
        chance = second / (second + (1 - chance) * chances[0, trial])
    return expected


@kernel
def draw_states(draws: Array, p_enter: Array, p_leave: Array, order: Array, steps: Array) -> Array:
    """Each trial's state, 0 or 1, from a uniform number for each."""
    states, state = np.empty(len(order)), 0.0
    for place, trial in enumerate(order):
        chance = _advance(state, p_enter[trial], p_leave[trial], steps[place])
        states[trial] = state = 1.0 if draws[trial] < chance else 0.0
    return states


# The second state may be brief or lasting, and differ in its prior, its lapses or both.
_STARTS = tuple(
    {"state_gain": gain, "state_lapse": lapse, "p_enter": enter, "p_leave": leave}
    for gain, lapse, enter, leave in (
        (5, 0.01, 0.02, 0.02),
        (1.2, 0.5, 0.005, 0.1),
        (30, 0.1, 0.02, 0.2),
        (3, 0.002, 0.05, 0.005),
    )
)
add_modifier(
    Modifier(
        "states",
        "states",
        second_state,
        (STATE_GAIN, _STATE_LAPSE, P_ENTER, P_LEAVE),
        {"p_enter": 0},
        _STARTS,
        effort=0.3,
    )
)
