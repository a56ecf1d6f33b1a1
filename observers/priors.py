"""Priors: a von Mises, and the modifiers that reshape it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from motionsim.circular import BINS, Array, log_normalise, log_von_mises
from observers.parameters import Parameter

Reshape = Callable[[Array, float, int], Array]


@dataclass(frozen=True)
class PriorModifier:
    name: str
    reshape: Reshape
    parameter: Parameter
    """At 0, the prior must be unchanged."""
    needs_learnt_prior: bool


PRIOR_MODIFIERS: dict[str, PriorModifier] = {}


def prior_modifier(
    name: str, parameter: Parameter, needs_learnt_prior: bool = False
) -> Callable[[Reshape], Reshape]:
    """Register `function(log_priors, value, period)` as `+name`.

    It returns new log priors (…, bin), at any scale. Modifiers apply in the order registered.
    """

    def register(function: Reshape) -> Reshape:
        PRIOR_MODIFIERS[name] = PriorModifier(name, function, parameter, needs_learnt_prior)
        return function

    return register


_TAIL = Parameter("tail", (0.05, 0.97), bounds=(0, 1), most=1, small=1e-3, node_spacing=1.3)


@prior_modifier("tailed", _TAIL, needs_learnt_prior=True)
def tailed(log_priors: Array, tail: float, period: int) -> Array:
    """Mixed with a uniform distribution."""
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log1p(-tail) + log_priors, np.log(tail / BINS))


@prior_modifier("cardinal", Parameter("kappa_cardinal", (1.2, 10), small=0.5, node_spacing=0.5))
def cardinal(log_priors: Array, kappa: float, period: int) -> Array:
    """Multiplied by peaks at the horizontal and the vertical."""
    peaks = log_von_mises(np.arange(0, period, 90) * BINS // period, kappa)
    return log_priors + np.logaddexp.reduce(np.sort(peaks, axis=0))  # sorted: exactly symmetric


def log_priors(
    means: Array, kappas: Array, modifiers: Sequence[tuple[PriorModifier, float]], period: int
) -> Array:
    """Log masses (prior, bin)."""
    logs = log_von_mises(means, kappas)
    for modifier, value in modifiers:
        logs = log_normalise(modifier.reshape(logs, value, period))
    return logs


def learnt_share(earlier_trials: Array, tau: float) -> Array:
    """How much of the prior's strength has been learnt. At τ = 0 it is known from the start."""
    return -np.expm1(-earlier_trials / tau) if tau > 0 else np.ones(len(earlier_trials))
