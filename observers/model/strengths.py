"""How strong the prior is in each case, which with learning changes on every trial."""

from collections.abc import Mapping

import numpy as np
from numpy.polynomial.chebyshev import chebpts2

from likelihoods.interpolation import interpolate
from motionsim.circular import Array
from observers.model.conditions import distinct
from observers.model.design import Part
from observers.model.layout import Alternatives
from observers.model.stage import Stage
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.slopes import Sloped, differenced
from observers.pipeline.structure import Structure

# These shares of a prior's full strength can stand for all the others. They are on a scale that
# is linear below `_WEAK` and logarithmic above it.
_NODES = (chebpts2(9) + 1) / 2
_WEAK = 0.5


class Strengths:
    """A moment is one prior at one point in its block. Without learning, each prior has one.

    With `few`, percepts are worked out for a few strengths of each prior, not for every moment.
    """

    def __init__(self, structure: Structure, part: Part, few: bool) -> None:
        self._part, self._modifiers = part, structure.at("strength")
        self.are_few = few and bool(self._modifiers)
        examples, self.moment_of_case = distinct(part.prior, part.earlier)
        self._prior, self._earlier = part.prior[examples], part.earlier[examples]
        parameters = [KAPPA_PRIOR, *structure.parameters_at("strength")]
        self.at_moments = Stage(parameters, self._at_moments, remembers=False)
        self.worked_out = self.at_moments
        """The strengths that percepts are worked out for. `alternatives` refer to them."""
        self.alternatives = Alternatives(self.moment_of_case[None])
        if self.are_few:
            self.worked_out = Stage([KAPPA_PRIOR], self._at_nodes, remembers=False)
            nodes = part.prior * len(_NODES) + np.arange(len(_NODES))[:, None]
            self.alternatives = Alternatives(nodes, self._node_weights)

    def _at_moments(self, values: Values) -> Array:
        kappas = values[KAPPA_PRIOR.name][self._prior]
        for modifier in self._modifiers:
            kappas = kappas * modifier(values, self._earlier)
        return kappas

    def _at_nodes(self, values: Values) -> Array:
        full = np.arcsinh(values[KAPPA_PRIOR.name] / _WEAK)
        return _WEAK * np.sinh(np.outer(full, _NODES).ravel())

    def _node_weights(self, values: Mapping[str, Sloped]) -> Sloped:
        def weights(full: Array, learnt: Array) -> Array:
            share = np.arcsinh(learnt / _WEAK) / (np.arcsinh(full[self._prior] / _WEAK) + 1e-300)
            return interpolate(_NODES, share, points=len(_NODES)).weights

        by_moment = differenced(
            weights, values[KAPPA_PRIOR.name], self.at_moments.with_slopes(values)
        )
        return by_moment.map(lambda array: array.take(self.moment_of_case, axis=1))
