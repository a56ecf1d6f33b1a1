"""Report modifiers: the pull of the last trial, a person's own bias, and repeated answers."""

from dataclasses import replace

import numpy as np

from likelihoods import Parameter
from motionsim.circular import BINS, COS, DEGREES, SIN, Array, von_mises
from observers.pipeline.modifiers import Modifier, add_modifier, needs_directions
from observers.pipeline.reports import Chance, Situation, cumulative
from observers.trials import Trials

_ORDERS = np.arange(1, 5)
_COSINES, _SINES = (wave[np.outer(_ORDERS, DEGREES) % BINS] for wave in (COS, SIN))


def serial(
    chance: Chance,
    low: Array,
    high: Array,
    situation: Situation,
    pull_direction: float,
    pull_estimate: float,
    kappa_serial: float,
) -> Array:
    """The estimate shifts toward the previous direction and the previous estimate."""
    top = 2 * kappa_serial / (1 + np.hypot(1, 2 * kappa_serial))  # cos δ where the pull peaks
    pull = np.append(SIN * np.exp(kappa_serial * (COS - top)) / np.sqrt(1 - top**2), 0)
    to_direction, to_estimate = situation.distances
    shift = pull_direction * pull[to_direction] + pull_estimate * pull[to_estimate]
    shift *= BINS / situation.period
    return chance(low - shift, high - shift)


def bias(
    chance: Chance,
    low: Array,
    high: Array,
    situation: Situation,
    bias_cos: Array,
    bias_sin: Array,
    bias_offset: float,
) -> Array:
    """Each bin of the report stands for an interval of percepts with a width of its own."""
    widths = np.exp(bias_cos @ _COSINES + bias_sin @ _SINES)
    widths /= widths.mean()
    below = np.mean(cumulative(widths, DEGREES) - DEGREES) + bias_offset * BINS / situation.period
    return chance(cumulative(widths, low) - below, cumulative(widths, high) - below)


def repeat(
    chance: Chance,
    low: Array,
    high: Array,
    situation: Situation,
    p_repeat: float,
    kappa_repeat: float,
) -> Array:
    """Sometimes the estimate is drawn around the previous one."""
    known = ~np.isnan(situation.previous_estimate)
    previous, spread = np.where(known, situation.previous_estimate, 0), von_mises(0, kappa_repeat)
    near = cumulative(spread, high - previous) - cumulative(spread, low - previous)
    return (1 - known * p_repeat) * chance(low, high) + known * p_repeat * near


def _holds(low: Array, high: Array, angle: Array) -> Array:
    return (angle - low) % BINS < high - low


def biased_choice(
    chance: Chance, low: Array, high: Array, situation: Situation, choice_bias: float
) -> Array:
    """Adds to the log odds of the first of two options."""
    odds = np.exp(np.where(_holds(low, high, situation.options[0]), choice_bias, -choice_bias))
    unbiased = chance(low, high).clip(0, 1)
    return unbiased * odds / (unbiased * odds + 1 - unbiased)


def repeated_choice(
    chance: Chance, low: Array, high: Array, situation: Situation, p_repeat: float
) -> Array:
    """Sometimes the option nearest the previous choice is picked."""
    repeating = ~np.isnan(situation.previous_estimate) * p_repeat
    again = _holds(low, high, np.nan_to_num(situation.previous_estimate))
    return (1 - repeating) * chance(low, high) + repeating * again


def _needs_oblique_history(trials: Trials) -> str | None:
    turns = (trials.previous("direction") - trials.table["direction"]) * (BINS / trials.period)
    if trials.has_choices and not (np.abs(np.sin(np.radians(turns))) > 1e-9).any():
        return "directions off one axis, since a pull along it changes no choice; try +repeat"
    return needs_directions(trials)


def _needs_estimates_or_two_options(trials: Trials) -> str | None:
    if trials.options().shape[1] > 2:
        return "estimates or two options, since a few boundaries cannot show a smooth warp"
    return needs_directions(trials)


_PULLS = tuple(Parameter.signed(f"pull_{of}", 4, 90, "deg") for of in ("direction", "estimate"))
_KAPPA_SERIAL = Parameter("kappa_serial", (0.5, 8), (0, 200), small=0.5, unit="concentration")
add_modifier(
    Modifier(
        "serial",
        "report",
        serial,
        (*_PULLS, _KAPPA_SERIAL),
        {"pull_direction": 0, "pull_estimate": 0},
        tuple({"pull_direction": 0, "pull_estimate": 0, "kappa_serial": k} for k in (0.1, 20)),
        effort=0.3,
        uses_previous=True,
        needs=_needs_oblique_history,
    )
)

_WARP = (
    *(Parameter.signed(f"bias_{wave}", 0.1, 3, components=len(_ORDERS)) for wave in ("cos", "sin")),
    Parameter.signed("bias_offset", 4, 90, "deg"),
)
_CHOICE_BIAS = Parameter.signed("choice_bias", 0.5, 20, "log odds")
_BIAS = Modifier(
    "bias",
    "report",
    bias,
    _WARP,
    {parameter.name: 0 for parameter in _WARP},
    effort=0.3,
    needs=_needs_estimates_or_two_options,
)
_ON_CHOICES = replace(
    _BIAS, apply=biased_choice, parameters=(_CHOICE_BIAS,), neutral={"choice_bias": 0}
)
add_modifier(replace(_BIAS, for_choices=_ON_CHOICES))

_P_REPEAT = Parameter.probability("p_repeat", (0.02, 0.2))
# Sharper repeats would only fit the steps of a response wheel, on which answers coincide exactly.
_KAPPA_REPEAT = Parameter("kappa_repeat", (2, 100), (0, 1e3), unit="concentration")
_REPEAT = Modifier(
    "repeat",
    "report",
    repeat,
    (_P_REPEAT, _KAPPA_REPEAT),
    {"p_repeat": 0},
    tuple({"p_repeat": 0.05, "kappa_repeat": kappa} for kappa in (2, 100)),
    effort=0.3,
    uses_previous=True,
    needs=needs_directions,
)
add_modifier(
    replace(
        _REPEAT,
        for_choices=replace(_REPEAT, apply=repeated_choice, parameters=(_P_REPEAT,), starts=()),
    )
)
