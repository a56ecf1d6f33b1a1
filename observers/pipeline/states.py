"""Two hidden states, between which an observer drifts from trial to trial."""

from dataclasses import replace
from typing import Any

from likelihoods import Parameter
from observers.pipeline.modifiers import Modifier, Values, add_modifier
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.responses import LAPSE

STATE_GAIN = Parameter("state_gain", (2, 20), (1, 1e4), least=1, unit="factor")
# The second state's strength is a product. A search follows that best on a scale which stays
# logarithmic far down, where a tiny strength is paired with a large gain.
KAPPA_PRIOR_OF_STATES = replace(KAPPA_PRIOR, small=1e-4)
STATE_LAPSE = Parameter(
    "state_lapse", (0.02, 0.4), (1e-6, 1), most=1, small=1e-3, unit="probability"
)
P_ENTER, P_LEAVE = (
    Parameter(name, (0.005, 0.1), (0, 1), most=1, small=1e-3, unit="probability a trial")
    for name in ("p_enter", "p_leave")
)
SWAPPED = (LAPSE.name, STATE_LAPSE.name), (P_ENTER.name, P_LEAVE.name)
"""If the prior plays no part, the states can swap names: these pairs then swap values."""


def second_state(values: Values) -> dict[str, Any]:
    """The values that hold in the second state: a stronger prior, and its own lapses."""
    second = {**values, LAPSE.name: values[STATE_LAPSE.name]}
    if STATE_GAIN.name in values:
        second[KAPPA_PRIOR.name] = values[KAPPA_PRIOR.name] * values[STATE_GAIN.name]
    return second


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
        (STATE_GAIN, STATE_LAPSE, P_ENTER, P_LEAVE),
        {"p_enter": 0},
        _STARTS,
        effort=0.3,
    )
)
