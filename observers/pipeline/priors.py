"""Priors: a von Mises, and the modifiers of its shape and its strength."""

from collections.abc import Callable, Sequence

import numpy as np

from likelihoods import Parameter
from motionsim import InputError
from motionsim.circular import BINS, Array, log_normalise, log_von_mises, mirror
from observers.pipeline.modifiers import (
    Modifier,
    Values,
    add_modifier,
    needs_directions,
    needs_prior,
)
from observers.trials import Trials

Reshape = Callable[[Array, float, int], Array]
KAPPA_PRIOR = Parameter("kappa_prior", (0.3, 20), per="prior", unit="concentration")
POINT_KAPPA = 1e9  # puts all of a prior's mass on its mean
_SHARP_KAPPA_PRIOR = 1e3


def log_priors(
    means: Array, kappas: Array, shapes: Sequence[Modifier], values: Values, period: int
) -> Array:
    """Log masses (prior, bin)."""
    logs = log_von_mises(means, kappas)
    for modifier in shapes:
        logs = log_normalise(modifier.apply(logs, values[modifier.parameters[0].name], period))
    return logs


def _alike(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=0, atol=1e-12)


def prior_modifier(
    name: str, parameter: Parameter, needs_learnt_prior: bool = False
) -> Callable[[Reshape], Reshape]:
    """Register `function(log_priors, value, period)` as `+name`.

    The function gets log priors (…, bin), the parameter's value, and the trials' period in
    degrees. It returns new log priors, at any scale. Modifiers apply in the order registered.

    Args:
        name: The word in observers' names.
        parameter: What is fitted. At 0 it must leave the priors unchanged.
        needs_learnt_prior: Whether to refuse trials that have no prior column.

    Returns:
        A decorator, which tries the function at 0 and at typical values.
    """

    def register(function: Reshape) -> Reshape:
        plain = log_von_mises([10, 47], [3, 3])
        unchanged, *changed = (
            function(plain.copy(), value, period)
            for value in (0, parameter.middle, *parameter.typical)
            for period in (360, 180)
        )
        if parameter.components or any(np.shape(logs) != plain.shape for logs in changed):
            raise InputError(f'"{name}" must map priors (…, bin) and one number to the same shape.')
        if not np.isfinite(np.max(changed, axis=-1)).all():
            raise InputError(f'"{name}" gives NaN or infinity at a typical {parameter.name}.')
        if not np.allclose(log_normalise(unchanged), plain):
            raise InputError(f'"{name}" must leave priors unchanged when {parameter.name} is 0.')
        # A parameter may have no slope where it vanishes, so searches start higher up too.
        starts = [{parameter.name: end} for end in parameter.typical]
        if parameter.is_probability:  # a mixture can afford a far sharper prior
            starts += [
                {parameter.name: end, "kappa_prior": _SHARP_KAPPA_PRIOR} for end in (0.9, 0.999)
            ]
        # The second prior is the first, turned by 37 bins; the first is symmetric about bin 10.
        rotates = all(_alike(np.roll(first, 37), second) for first, second in changed)
        mirrors = rotates and all(_alike(np.roll(mirror(first), 20), first) for first, _ in changed)
        modifier = Modifier(
            name,
            "shape",
            function,
            (parameter,),
            {parameter.name: 0},
            tuple(starts),
            effort=1.5 if parameter.is_probability else 1,
            turn=1 if rotates else 360,
            mirrors=mirrors,
            needs=needs_prior if needs_learnt_prior else needs_directions,
        )
        add_modifier(modifier)
        return function

    return register


_TAIL = Parameter("tail", (0.05, 0.97), (0, 1), 1, small=1e-3, node_spacing=1.3, unit="weight")
_CARDINAL = Parameter(
    "kappa_cardinal", (1.2, 10), small=0.5, node_spacing=0.5, unit="concentration"
)
_TAU = Parameter("tau", (2, 60), (0, 1e3), small=1, unit="trials")


@prior_modifier("tailed", _TAIL, needs_learnt_prior=True)
def tailed(log_priors: Array, tail: float, period: int) -> Array:
    """Mixed with a uniform distribution."""
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log1p(-tail) + log_priors, np.log(tail / BINS))


@prior_modifier("cardinal", _CARDINAL)
def cardinal(log_priors: Array, kappa: float, period: int) -> Array:
    """Multiplied by peaks at the horizontal and the vertical."""
    peaks = log_von_mises(np.arange(0, period, 90) * BINS // period, kappa)
    return log_priors + np.logaddexp.reduce(np.sort(peaks, axis=0))  # sorted: exactly symmetric


def learning(earlier_trials: Array, tau: float) -> Array:
    """How much of the prior's strength has been learnt. At τ = 0 it is known from the start."""
    return -np.expm1(-earlier_trials / tau) if tau > 0 else np.ones(len(earlier_trials))


def _needs_blocks(trials: Trials) -> str | None:
    absent = "to know where blocks begin; name the column with --column block=NAME"
    return needs_prior(trials) or (None if trials.has_blocks else absent)


_STARTS = tuple({"tau": end} for end in _TAU.typical)
add_modifier(
    Modifier(
        "learning", "strength", learning, (_TAU,), {"tau": 0}, _STARTS, 0.3, needs=_needs_blocks
    )
)
