"""The distinct percept distributions that one read-out needs for one subject's trials."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from motionsim.circular import BINS, Array
from observers.prediction.design import Design, distinct
from observers.priors import learnt_share
from observers.rules import ReadOut

# With learning, every trial has its own prior. A search interpolates between a few strengths.
_NODES = chebpts2(9)
_TO_WEIGHTS = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1))
_LINEAR_BELOW = 0.5


class Group(NamedTuple):
    """The rows of one coherence: row `i` is `directions[i]` under prior `priors[which[i]]`."""

    coherence: int
    priors: Array
    which: Array
    directions: Array


class Layout:
    def __init__(self, design: Design, read_out: ReadOut, interpolate_learning: bool) -> None:
        shaped = read_out.uses_prior == "shape"
        self._nodes = len(_NODES) if shaped and interpolate_learning else 1

        def spread(column: Array, used: bool) -> Array:
            return np.repeat(column * used, self._nodes)

        label = spread(design.prior, shaped)
        mean = spread(design.mean, bool(read_out.uses_prior))
        stage = spread(design.earlier, shaped)
        if self._nodes > 1:
            stage = np.tile(np.arange(self._nodes), len(design.earlier))
            moments, self._moment_of_case = distinct(design.prior, design.earlier)
            self._moments = design.prior[moments], design.earlier[moments]
        first, prior = distinct(label, mean, stage)
        self.means, self._labels, self._stages = mean[first], label[first], stage[first]

        coherence = spread(design.coherence, read_out.uses_evidence)
        # Without a prior, one row for motion at 0° serves every direction, turned.
        self.turn_of_case = design.direction * (not read_out.uses_prior)
        direction = spread(design.direction - self.turn_of_case, read_out.uses_evidence)
        rows, self.row_of_case = distinct(coherence, prior, direction)
        self.groups = []
        for level in np.unique(coherence):
            own = rows[coherence[rows] == level]
            priors, which = np.unique(prior[own], return_inverse=True)
            self.groups.append(Group(level, priors, which, direction[own]))

        estimate = spread((design.estimate - self.turn_of_case) % BINS, True)
        entries, self._entry_of_case = distinct(self.row_of_case, estimate)
        self.rows, self.estimates = self.row_of_case[entries], estimate[entries]

    def kappas(self, kappa_prior: Array, tau: float) -> Array:
        """The strength of each distinct prior."""
        if self._nodes == 1:
            return kappa_prior[self._labels] * learnt_share(self._stages, tau)
        tops = np.arcsinh(kappa_prior / _LINEAR_BELOW)[self._labels]
        return _LINEAR_BELOW * np.sinh(tops * (_NODES[self._stages] + 1) / 2)

    def by_case(self, masses: Array, kappa_prior: Array, tau: float) -> Array:
        """From a mass for each distinct (row, estimate) to a mass for each case."""
        masses = masses[self._entry_of_case]
        if self._nodes == 1:
            return masses
        label, earlier = self._moments
        scaled = np.arcsinh(kappa_prior[label] * learnt_share(earlier, tau) / _LINEAR_BELOW)
        position = 2 * scaled / (np.arcsinh(kappa_prior / _LINEAR_BELOW) + 1e-300)[label] - 1
        weights = chebvander(position, self._nodes - 1) @ _TO_WEIGHTS
        return np.einsum(
            "cn,cn->c", masses.reshape(-1, self._nodes), weights.take(self._moment_of_case, axis=0)
        )
