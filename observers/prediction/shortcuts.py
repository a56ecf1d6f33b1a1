"""Quicker forms of `Model`: one that is exact, and two that only guide a search."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander
from scipy import fft

from likelihoods.curves import Queries
from likelihoods.curves.base import concentration
from likelihoods.evidence import Evidence
from motionsim.circular import BINS, Array
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import KAPPA_PRIOR, log_priors
from observers.pipeline.structure import Structure
from observers.prediction.cases import Cases
from observers.prediction.kernels import blurred_at, motor_window
from observers.prediction.layout import Blend
from observers.prediction.memory import remembered
from observers.prediction.model import POINT_KAPPA, Model
from observers.prediction.tables import shared_table
from observers.rules import ReadOut, likelihood_peak

_NODES = chebpts2(9)
_TO_WEIGHTS = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1))
_LINEAR_BELOW = 0.5
_TABLE_STEP = 10  # bins between the directions in a table, when there are many


class QuickModel(Model):
    """Remembers its stages, and adds motor noise only where there is an estimate."""

    curves = remembered(Model.curves)
    kappa_evidence = remembered(Model.kappa_evidence)
    priors = remembered(Model.priors)
    percepts = remembered(Model.percepts)
    mixture = remembered(Model.mixture)
    blurred = remembered(Model.blurred)
    weights = remembered(Model.weights)

    def __init__(self, structure: Structure, evidence: Evidence, cases: Cases) -> None:
        self.memory: dict[Any, list[Any]] = {}
        super().__init__(structure, evidence, cases)

    def with_evidence(self, evidence: Evidence) -> Self:
        other = copy(self)
        other.evidence, other.memory = evidence, {}
        return other

    def _are_responses(self, low: Array, high: Array) -> bool:
        return low is self.cases.low and high is self.cases.high

    @remembered
    def _at_estimates(self, values: Values, read_out: ReadOut) -> Array:
        rows, estimates, entries = self.layouts[read_out].entries
        return blurred_at(self.percepts(values, read_out), rows, estimates, self._window(values))[
            entries
        ]

    @remembered
    def _window(self, values: Values) -> Array:
        return motor_window(values["kappa_motor"], 0)

    def within(self, values: Values, read_out: ReadOut, low: Array, high: Array) -> Array:
        if self.structure.has_choices or not self._are_responses(low, high):
            return super().within(values, read_out, low, high)
        masses = self._at_estimates(values, read_out)
        return (
            masses[0]
            if len(masses) == 1
            else np.einsum("ac,ac->c", masses, self.weights(values, read_out))
        )

    @remembered
    def _at_responses(self, values: Values, stages: int) -> Array:
        return Model.reported(self, values, stages, self.cases.low, self.cases.high)

    def reported(self, values: Values, stages: int, low: Array, high: Array) -> Array:
        if self._are_responses(low, high):
            return self._at_responses(values, stages)
        return super().reported(values, stages, low, high)


class SearchModel(QuickModel):
    """With learning every trial has its own prior, so this interpolates between a few strengths."""

    @staticmethod
    def convolve(masses: Array, kernel: Array) -> Array:
        """Lapses drown the rounding errors that a transform leaves in the tails."""
        return fft.irfft(fft.rfft(masses) * fft.rfft(kernel).real, BINS)

    def blends(self, read_out: ReadOut) -> list[Blend]:
        strength, *others = super().blends(read_out)
        if self.structure.at("strength"):
            nodes = self.cases.prior * len(_NODES) + np.arange(len(_NODES))[:, None]
            strength = Blend("strength", nodes, self._node_weights)
        return [strength, *others]

    def strengths(self, values: Values) -> Array:
        if not self.structure.at("strength"):
            return super().strengths(values)
        tops = np.arcsinh(values["kappa_prior"] / _LINEAR_BELOW)
        return _LINEAR_BELOW * np.sinh(np.outer(tops, (_NODES + 1) / 2).ravel())

    def _node_weights(self, values: Values) -> Array:
        tops = np.arcsinh(values["kappa_prior"] / _LINEAR_BELOW)[self.cases.prior[self.moments]]
        position = 2 * np.arcsinh(self.kappa_prior(values) / _LINEAR_BELOW) / (tops + 1e-300) - 1
        weights = chebvander(position, len(_NODES) - 1) @ _TO_WEIGHTS
        return weights.T.take(self.moment_of_case, axis=1)

    @remembered
    def _window(self, values: Values) -> Array:
        return motor_window(values["kappa_motor"], 1e-11)  # lapses drown the far tails


class TableModel(SearchModel):
    """Looks percepts up in tables that all subjects share, for at most 36 directions."""

    def blends(self, read_out: ReadOut) -> list[Blend]:
        strength, nodes, shown, *seen = super().blends(read_out)
        direction, mean = self.cases.situation.direction, self.cases.situation.prior_mean
        if read_out.uses_prior and len(np.unique(direction)) > BINS // _TABLE_STEP:
            nearest = mean + _TABLE_STEP * np.rint((direction - mean) / _TABLE_STEP)
            shown = Blend("direction", nearest.astype(int)[None])
        return [strength, nodes, shown, *seen]

    @remembered
    def kappa_evidence(self, values: Values) -> Array:
        ahead = np.zeros(1, int)
        peaks = [
            self._look_up(values, likelihood_peak, at, 0, 0, ahead)
            for at in range(len(self.stimuli))
        ]
        return concentration(np.concatenate(peaks))

    @remembered
    def percepts(self, values: Values, read_out: ReadOut) -> Array:
        if not read_out.uses_evidence:
            return Model.percepts(self, values, read_out)
        layout, shaped = self.layouts[read_out], read_out.uses_prior == "shape"
        kappas = self.strengths(values)[layout.strengths] if shaped else 0 * layout.means
        edges = np.flatnonzero(np.diff(layout.stimuli) | np.diff(layout.priors)) + 1
        rows = []
        for first, directions in zip([0, *edges], np.split(layout.directions, edges), strict=True):
            prior = layout.priors[first]
            where = layout.stimuli[first], layout.means[prior], kappas[prior], directions
            rows.append(self._look_up(values, read_out, *where))
        return np.concatenate(rows)

    def _look_up(
        self, values: Values, read_out: ReadOut, at: int, mean: int, kappa: float, directions: Array
    ) -> Array:
        (own,), stimulus = self.structure.source.parameters, self.stimuli[at]
        shaped = read_out.uses_prior == "shape"
        shapes = self.structure.at("shape") if shaped else []
        axes = [own, *[KAPPA_PRIOR] * shaped, *(p for each in shapes for p in each.parameters)]

        def compute(nodes: list[Values], priors: Array, directions: Array) -> Array:
            logs = [
                log_priors(
                    np.array(mean), node.get(KAPPA_PRIOR.name, POINT_KAPPA), shapes, node, BINS
                )
                for node in nodes
            ]
            curves = self.evidence.curves_of(stimulus, **{own.name: nodes[0][own.name]})
            return read_out.percepts(
                curves, Queries(np.array(logs), priors, 0 * priors, directions)
            )

        point = [kappa if axis is KAPPA_PRIOR else values[axis.name] for axis in axes]
        key = self.evidence.key, stimulus, read_out, mean, *axes, *(each.apply for each in shapes)
        return shared_table(key, axes).percepts(point, directions, compute)
