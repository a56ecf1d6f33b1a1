"""Report modifiers: the pull of the last trial, a person's own bias, and repeated answers."""

from dataclasses import replace

import numpy as np

from likelihoods import Parameter
from motionsim.circular import BINS, COS, DEGREES, SIN, Array, von_mises
from observers.pipeline.modifiers import Modifier, add_modifier, needs_directions
from observers.pipeline.reports import Chance, read_off, running_total
from observers.pipeline.responses import Choices, Situation
from observers.pipeline.slopes import Sloped, differenced
from observers.trials import Trials

_ORDERS = np.arange(1, 5)
_COSINES, _SINES = (wave[np.outer(_ORDERS, DEGREES) % BINS] for wave in (COS, SIN))


def _pull_by_distance(kappa_serial: float) -> Array:
    """D(δ) ∝ sin δ·e^(κ cos δ) with a peak of 1, and then 0 for when there is no trial before."""
    top = 2 * kappa_serial / (1 + np.hypot(1, 2 * kappa_serial))  # cos δ where the pull peaks
    return np.append(SIN * np.exp(kappa_serial * (COS - top)) / np.sqrt(1 - top**2), 0)


def serial(
    chance: Chance,
    low: Sloped,
    high: Sloped,
    situation: Situation,
    pull_direction: Sloped,
    pull_estimate: Sloped,
    kappa_serial: Sloped,
) -> Sloped:
    """The estimate shifts toward the previous direction and the previous estimate."""
    pull = differenced(_pull_by_distance, kappa_serial) * (BINS / situation.period)
    to_direction, to_estimate = situation.distances
    shift = (pull_direction * pull)[to_direction] + (pull_estimate * pull)[to_estimate]
    return chance(low - shift, high - shift)


def _warped_edges(bias_cos: Array, bias_sin: Array) -> Array:
    """Where each edge of the report's bins lies among the percepts, with no offset on average."""
    edges = running_total(np.exp(bias_cos @ _COSINES + bias_sin @ _SINES))
    edges *= BINS / edges[-1]
    return edges - (edges.sum() - BINS / 2 - DEGREES.sum()) / BINS


def bias(
    chance: Chance,
    low: Sloped,
    high: Sloped,
    situation: Situation,
    bias_cos: Sloped,
    bias_sin: Sloped,
    bias_offset: Sloped,
) -> Sloped:
    """Each bin of the report stands for an interval of percepts with a width of its own."""
    edges = differenced(_warped_edges, bias_cos, bias_sin) - bias_offset * (BINS / situation.period)
    return chance(read_off(edges, low), read_off(edges, high))


def repeat(
    chance: Chance,
    low: Sloped,
    high: Sloped,
    situation: Situation,
    p_repeat: Sloped,
    kappa_repeat: Sloped,
) -> Sloped:
    """Sometimes the estimate is drawn around the previous one."""
    known = ~np.isnan(situation.previous_estimate)
    previous = np.where(known, situation.previous_estimate, 0)
    spread = differenced(lambda kappa: running_total(von_mises(0, kappa)), kappa_repeat)
    near = read_off(spread, high - previous) - read_off(spread, low - previous)
    repeating = p_repeat * np.where(known, 1.0, 0.0)
    return (1 - repeating) * chance(low, high) + repeating * near


def _holds(low: Sloped, high: Sloped, angle: Array) -> Array:
    return (angle - low.value) % BINS < high.value - low.value


def biased_choice(
    chance: Chance, low: Sloped, high: Sloped, situation: Situation, choice_bias: Sloped
) -> Sloped:
    """Adds to the log odds of the first of two options."""
    side = np.where(_holds(low, high, situation.options[0]), 1, -1)

    def biased(unbiased: Array, log_odds: float) -> Array:
        unbiased, odds = unbiased.clip(0, 1), np.exp(side * log_odds)
        return unbiased * odds / (unbiased * odds + 1 - unbiased)

    return differenced(biased, chance(low, high), choice_bias)


def repeated_choice(
    chance: Chance, low: Sloped, high: Sloped, situation: Situation, p_repeat: Sloped
) -> Sloped:
    """Sometimes the option nearest the previous choice is picked."""
    repeating = p_repeat * np.where(np.isnan(situation.previous_estimate), 0.0, 1.0)
    again = np.where(_holds(low, high, np.nan_to_num(situation.previous_estimate)), 1.0, 0.0)
    return (1 - repeating) * chance(low, high) + repeating * again


def _needs_oblique_history(trials: Trials) -> str | None:
    if lack := needs_directions(trials):
        return lack
    turns = (trials.previous("direction") - trials.table["direction"]) * (BINS / trials.period)
    if trials.has_choices and not (np.abs(np.sin(np.radians(turns))) > 1e-9).any():
        return "directions off one axis, since a pull along it changes no choice; try +repeat"
    return None


def _needs_estimates_or_two_options(trials: Trials) -> str | None:
    if trials.options().shape[1] > 2 and not trials.only_correctness:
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
    stretches=True,
    needs=_needs_estimates_or_two_options,
)
_ON_CHOICES = replace(
    _BIAS,
    apply=biased_choice,
    parameters=(_CHOICE_BIAS,),
    neutral={"choice_bias": 0},
    stretches=False,
)
add_modifier(replace(_BIAS, forms={Choices: _ON_CHOICES}))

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
_REPEATED_CHOICE = replace(_REPEAT, apply=repeated_choice, parameters=(_P_REPEAT,), starts=())
add_modifier(replace(_REPEAT, forms={Choices: _REPEATED_CHOICE}))
