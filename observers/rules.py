"""Rules: how a percept comes from the evidence and the prior.

A rule is a mixture of read-outs. It knows nothing of the evidence source or the prior's form, so
each rule works with all of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from likelihoods.curves import Conditions, Curves, Statistic
from motionsim.circular import Array
from observers.parameters import Parameter


@dataclass(frozen=True)
class ReadOut:
    """One way to a percept, and what it depends on."""

    percepts: Callable[[Curves, Conditions], Array]
    uses_evidence: bool = True
    uses_prior: Literal["shape", "mean"] | None = "shape"

    @classmethod
    def of_posterior(cls, statistic: Statistic) -> "ReadOut":
        """From a function that maps posteriors (curve, bin) to directions in degrees."""
        return cls(lambda curves, conditions: curves.read(statistic, conditions))


def _peak(curves: Curves, conditions: Conditions) -> Array:
    return curves.peak(conditions.directions)


def _mode(curves: Curves, conditions: Conditions) -> Array:
    return curves.mode(conditions)


def _mean(curves: Curves, conditions: Conditions) -> Array:
    return curves.mean(conditions)


def _sample(curves: Curves, conditions: Conditions) -> Array:
    return curves.sample(conditions)


def _prior(curves: Curves, conditions: Conditions) -> Array:
    return np.exp(conditions.log_priors)[conditions.which]


likelihood_peak = ReadOut(_peak, uses_prior=None)
posterior_mode = ReadOut(_mode)
posterior_mean = ReadOut(_mean)
posterior_sample = ReadOut(_sample)
prior_sample = ReadOut(_prior, uses_evidence=False)
prior_mean = ReadOut(_prior, uses_evidence=False, uses_prior="mean")

Strengths = Mapping[str, Array]
"""`kappa_prior`, `kappa_evidence` and the rule's own parameters, with a value for each trial."""
Mixture = Mapping[ReadOut, Array | float]
Mix = Callable[[Strengths], Mixture]


class _Probe(dict[str, Array]):
    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, np.full(1, 0.5))


@dataclass(frozen=True)
class Rule:
    name: str
    mix: Mix
    parameters: tuple[Parameter, ...]
    nests: Mapping[str, Mapping[str, float]]

    @cached_property
    def _anatomy(self) -> tuple[list[ReadOut], list[str]]:
        probe = _Probe()
        return list(self.mix(probe)), list(probe)

    @property
    def read_outs(self) -> list[ReadOut]:
        return self._anatomy[0]

    @property
    def strengths(self) -> list[str]:
        """The names that the mixture's weights depend on."""
        return self._anatomy[1]

    @property
    def uses_prior_shape(self) -> bool:
        return any(read_out.uses_prior == "shape" for read_out in self.read_outs)

    @property
    def uses_prior_strength(self) -> bool:
        return self.uses_prior_shape or "kappa_prior" in self.strengths

    @property
    def needs_learnt_prior(self) -> bool:
        uses_mean = any(read_out.uses_prior == "mean" for read_out in self.read_outs)
        return uses_mean or "kappa_prior" in self.strengths


RULES: dict[str, Rule] = {}


def rule(
    name: str,
    parameters: Sequence[Parameter] = (),
    nests: Mapping[str, Mapping[str, float]] | None = None,
) -> Callable[[Mix], Mix]:
    """Register a function that gives each read-out's probability.

    `nests` names the rules that this one becomes at certain values of its parameters. Fits start
    from their optima too.
    """

    def register(function: Mix) -> Mix:
        RULES[name] = Rule(name, function, tuple(parameters), nests or {})
        return function

    return register


def switching_weight(strengths: Strengths) -> Array:
    """Probability of answering from the prior (Laquitaine & Gardner 2018, Eq. 6)."""
    kappa_prior, kappa_evidence = strengths["kappa_prior"], strengths["kappa_evidence"]
    return kappa_prior / (kappa_prior + kappa_evidence + 1e-300)


_SENSORY = {"sensory": {"kappa_prior": 0.0}}


@rule("sensory")
def sensory(strengths: Strengths) -> Mixture:
    return {likelihood_peak: 1}


@rule("bayes-map", nests=_SENSORY)
def bayes_map(strengths: Strengths) -> Mixture:
    return {posterior_mode: 1}


@rule("bayes-mean", nests=_SENSORY)
def bayes_mean(strengths: Strengths) -> Mixture:
    return {posterior_mean: 1}


@rule("bayes-sampling")
def bayes_sampling(strengths: Strengths) -> Mixture:
    return {posterior_sample: 1}


@rule("switching", nests=_SENSORY)
def switching(strengths: Strengths) -> Mixture:
    weight = switching_weight(strengths)
    return {prior_mean: weight, likelihood_peak: 1 - weight}


@rule("switching-prior-sampling", nests=_SENSORY)
def switching_prior_sampling(strengths: Strengths) -> Mixture:
    weight = switching_weight(strengths)
    return {prior_sample: weight, likelihood_peak: 1 - weight}


@rule("switching-posterior", nests=_SENSORY)
def switching_posterior(strengths: Strengths) -> Mixture:
    weight = switching_weight(strengths)
    return {prior_mean: weight, posterior_mode: 1 - weight}


@rule(
    "triple-switching",
    parameters=[Parameter.probability("p_bayes")],
    nests={"bayes-map": {"p_bayes": 1}, "switching": {"p_bayes": 0}},
)
def triple_switching(strengths: Strengths) -> Mixture:
    """Chan (2024), Eq. 8."""
    p_bayes = strengths["p_bayes"]
    switched = {read: (1 - p_bayes) * weight for read, weight in switching(strengths).items()}
    return {posterior_mode: p_bayes, **switched}
