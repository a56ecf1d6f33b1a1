"""Rules: how a percept comes from the evidence and the prior.

A rule is a mixture of read-outs. It knows nothing of the evidence source or the prior's form, so
each rule works with all of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from likelihoods import Parameter
from likelihoods.curves import Curves, Queries, Statistic
from motionsim._support.errors import InputError, check_word, unknown
from motionsim.circular import Array, von_mises


@dataclass(frozen=True)
class ReadOut:
    """One way to a percept. Make your own with `of_posterior`."""

    percepts: Callable[[Curves, Queries], Array]
    """The distribution of the percept for each query."""
    uses_evidence: bool = True
    """Whether it depends on the stimulus."""
    uses_prior: Literal["shape", "mean"] | None = "shape"
    """How much of the prior it depends on."""
    rotates: bool = True
    """Whether turning the prior and the stimulus together only turns the percept."""
    mirrors: bool = True
    """The same for mirroring them."""
    smooth: bool = False
    """Whether its distribution changes smoothly with the strength of the evidence."""
    follows_peak: bool = False
    """Whether it is the likelihood's peak when the evidence far outweighs the prior."""

    def __hash__(self) -> int:
        return hash(self.percepts)  # fits ask for this very often

    @classmethod
    def of_posterior(cls, statistic: Statistic) -> "ReadOut":
        """A read-out that is any function of the posterior. It need have no symmetry.

        Args:
            statistic: Maps posteriors (curve, bin), each summing to 1, to directions in degrees.

        Returns:
            The read-out, for use in a `rule`.
        """
        angles = np.asarray(statistic(von_mises([10, 200, 300], 3)))
        if angles.shape != (3,) or angles.dtype.kind not in "fiu" or not np.isfinite(angles).all():
            raise InputError("A read-out must map posteriors (curve, bin) to one direction each.")
        return cls(
            lambda curves, queries: curves.read(statistic, queries), rotates=False, mirrors=False
        )


def _peak(curves: Curves, queries: Queries) -> Array:
    return curves.peak(queries)


def _mode(curves: Curves, queries: Queries) -> Array:
    return curves.mode(queries)


def _mean(curves: Curves, queries: Queries) -> Array:
    return curves.mean(queries)


def _sample(curves: Curves, queries: Queries) -> Array:
    return curves.sample(queries)


def _prior(curves: Curves, queries: Queries) -> Array:
    return np.exp(queries.log_priors)[queries.priors]


likelihood_peak = ReadOut(_peak, uses_prior=None, smooth=True, follows_peak=True)
"""The direction at which the likelihood peaks."""
posterior_mode = ReadOut(_mode, follows_peak=True)
"""The direction at which the posterior peaks."""
posterior_mean = ReadOut(_mean, follows_peak=True)
"""The posterior's circular mean."""
posterior_sample = ReadOut(_sample, smooth=True)
"""A draw from the posterior."""
prior_sample = ReadOut(_prior, uses_evidence=False)
"""A draw from the prior, whatever the stimulus."""
prior_mean = ReadOut(_prior, uses_evidence=False, uses_prior="mean")
"""The learnt prior's mean, whatever the stimulus."""

Strengths = Mapping[str, Array]
"""`kappa_prior`, `kappa_evidence` and the rule's own parameters, with a value for each trial."""
Mixture = Mapping[ReadOut, Array | float]
Mix = Callable[[Strengths], Mixture]


class _Probe(dict[str, Array]):
    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, np.full(1, 0.5))


class _Anatomy(NamedTuple):
    """What one trial call of a rule's `mix` shows: its read-outs, and the names that it reads."""

    read_outs: list[ReadOut]
    strengths: list[str]


@dataclass(frozen=True)
class Rule:
    name: str
    mix: Mix
    parameters: tuple[Parameter, ...]
    nests: Mapping[str, Mapping[str, float]]

    @cached_property
    def _anatomy(self) -> _Anatomy:
        probe = _Probe()
        return _Anatomy(read_outs=list(self.mix(probe)), strengths=list(probe))

    @property
    def read_outs(self) -> list[ReadOut]:
        return self._anatomy.read_outs

    @property
    def strengths(self) -> list[str]:
        """The names that the mixture's weights depend on."""
        return self._anatomy.strengths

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


def _check_weights(rule: Rule) -> None:
    """A fit would seek out any values at which they are not probabilities."""
    ranges = dict.fromkeys(("kappa_prior", "kappa_evidence"), (0.01, 1.0, 100.0))
    ranges |= {each.name: (*each.bounds, each.middle) for each in rule.parameters}
    grid = dict(zip(ranges, np.array(list(product(*ranges.values())), float).T, strict=True))
    with np.errstate(all="ignore"):
        _, *weights = np.broadcast_arrays(grid["kappa_prior"], *rule.mix(grid).values())
    if (wrong := (np.min(weights, axis=0) < -1e-9) | ~np.isclose(sum(weights), 1)).any():
        where = ", ".join(f"{name} = {grid[name][wrong][0]:g}" for name in rule.strengths)
        failure = f", but do not at {where}" if where else ""
        raise InputError(
            f'The weights of the rule "{rule.name}" must sum to 1, with none negative{failure}. '
            "Declare a probability with Parameter.probability."
        )


def rule(
    name: str,
    parameters: Sequence[Parameter] = (),
    nests: Mapping[str, Mapping[str, float]] | None = None,
) -> Callable[[Mix], Mix]:
    """Register `function(strengths)`, which gives each read-out's probability, as a rule.

    `strengths` has `kappa_prior`, `kappa_evidence` and the rule's own parameters, each with a
    value for every trial.

    Args:
        name: The first word in observers' names.
        parameters: What is fitted, besides the evidence and the prior.
        nests: The rules that this one becomes, each with the values at which it does. Fits start
            from their optima too.

    Returns:
        A decorator, which checks that they are probabilities throughout the parameters' bounds.
    """
    check_word(name)
    for other in (nests or {}).keys() - RULES.keys():
        raise unknown("nested rule", other, RULES)
    if any(parameter.components for parameter in parameters):
        raise InputError(f'The parameters of the rule "{name}" must each be one number.')

    def register(function: Mix) -> Mix:
        added = Rule(name, function, tuple(parameters), nests or {})
        known = ["kappa_prior", "kappa_evidence", *(parameter.name for parameter in parameters)]
        for strength in set(added.strengths) - set(known):
            raise unknown(f'strength in the rule "{name}",', strength, known)
        for unused in set(known[2:]) - set(added.strengths):
            raise InputError(f'The rule "{name}" never uses its parameter {unused}.')
        if not all(isinstance(each, ReadOut) for each in added.read_outs):
            raise InputError(f'The rule "{name}" must return a probability for each ReadOut.')
        _check_weights(added)
        RULES[name] = added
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
