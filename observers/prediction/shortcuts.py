"""Quicker forms of `Model`: one that is exact, and others that only guide a search."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander
from scipy import fft

from likelihoods import Parameter, Stimulus
from likelihoods.curves import Queries
from likelihoods.curves.base import concentration
from likelihoods.evidence import Evidence
from likelihoods.interpolation import cubic_weights
from motionsim.circular import BINS, Array
from observers.pipeline.modifiers import Modifier, Values
from observers.pipeline.priors import KAPPA_PRIOR, log_priors
from observers.pipeline.structure import Structure
from observers.prediction.cases import Cases
from observers.prediction.kernels import blurred_at, motor_window
from observers.prediction.layout import Blend
from observers.prediction.memory import remembered
from observers.prediction.model import POINT_KAPPA, Model
from observers.prediction.tables import Compute, Table, shared_table, stencils
from observers.rules import ReadOut, likelihood_peak

_NODES = chebpts2(9)
_TO_WEIGHTS = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1))
_LINEAR_BELOW = 0.5
_FEW_DIRECTIONS = 36  # which need no interpolating


class QuickModel(Model):
    """Remembers its stages, and adds motor noise only where there is an estimate."""

    interpolates = False
    """Whether a shortcut blends some priors or directions to stand for others."""

    curves = remembered(Model.curves, 2)  # they can be large
    kappa_evidence = remembered(Model.kappa_evidence)
    priors = remembered(Model.priors)
    percepts = remembered(Model.percepts)
    mixture = remembered(Model.mixture)
    blurred = remembered(Model.blurred)
    weights = remembered(Model.weights)

    def __init__(self, structure: Structure, evidence: Evidence, cases: Cases) -> None:
        self.memory: dict[Any, list[Any]] = defaultdict(list)
        super().__init__(structure, evidence, cases)

    def with_evidence(self, evidence: Evidence) -> Self:
        other = copy(self)
        other.evidence, other.memory = evidence, defaultdict(list)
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
            self.interpolates = True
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


class SparseModel(SearchModel):
    """With many directions, it interpolates between evenly spaced ones."""

    direction_step = 10

    def blends(self, read_out: ReadOut) -> list[Blend]:
        strength, nodes, shown, *seen = super().blends(read_out)
        step, situation = self.direction_step, self.cases.situation
        mean = situation.prior_mean * self.symmetry(read_out).rotates
        offsets = (situation.direction - mean) % BINS
        if read_out.uses_prior and len(np.unique(offsets)) > _FEW_DIRECTIONS:
            first = offsets // step - 1
            weights = cubic_weights(offsets / step - first)
            around = (mean + step * (first + np.arange(4)[:, None])).astype(int)
            shown = Blend("direction", around, lambda _: weights)
            self.interpolates = True
        return [strength, nodes, shown, *seen]


class _Rows(NamedTuple):
    """Some rows of percepts that one table gives at one point."""

    table: Table
    compute: Compute
    directions: Array
    rows: slice
    point: int


class TableModel(SparseModel):
    """Looks percepts up in tables that all subjects share."""

    direction_step = 15

    @remembered
    def kappa_evidence(self, values: Values) -> Array:
        stimuli, zeros = np.arange(len(self.stimuli)), np.zeros(len(self.stimuli), int)
        return concentration(self._look_up(values, likelihood_peak, stimuli, zeros, zeros, zeros))

    @remembered
    def percepts(self, values: Values, read_out: ReadOut) -> Array:
        if not read_out.uses_evidence:
            return Model.percepts(self, values, read_out)
        layout = self.layouts[read_out]
        means, strengths = layout.means[layout.priors], layout.strengths[layout.priors]
        return self._look_up(values, read_out, layout.stimuli, means, strengths, layout.directions)

    def _look_up(self, values: Values, read_out: ReadOut, *rows: Array) -> Array:
        """`rows` gives each one's stimulus, prior's mean, strength by number, and direction."""
        shaped = read_out.uses_prior == "shape"
        shapes = self.structure.at("shape") if shaped else []
        axes = [*self.structure.source.parameters, *[KAPPA_PRIOR] * shaped]
        axes += [parameter for each in shapes for parameter in each.parameters]
        if not (runs := self.memory[read_out, rows[-1].tobytes()]):
            runs += self._runs(read_out, shapes, axes, *rows)
        point = [self.strengths(values) if a is KAPPA_PRIOR else values[a.name] for a in axes]
        (nodes, weights), percepts = stencils(axes, point), np.empty((len(rows[0]), BINS))
        for table, compute, directions, own, at in runs:
            table.look_up(nodes[at], weights[at], directions, compute, percepts[own])
        return percepts

    def _runs(
        self, read_out: ReadOut, shapes: list[Modifier], axes: list[Parameter], *rows: Array
    ) -> Iterator[_Rows]:
        edges = np.flatnonzero(np.diff(rows[:3]).any(axis=0)) + 1
        for own in map(slice, [0, *edges], [*edges, None]):
            at, mean, strength = (int(each[own][0]) for each in rows[:3])
            where = self.evidence, self.stimuli[at], read_out, mean, shapes
            key = self.evidence.key, *where[1:4], *axes, *(each.apply for each in shapes)
            compute = partial(_at_nodes, *where, axes[0].name)
            yield _Rows(shared_table(key, axes), compute, rows[3][own], own, strength)


def _at_nodes(
    evidence: Evidence, stimulus: Stimulus, read_out: ReadOut, mean: int, shapes: list[Modifier],
    first_axis: str, nodes: list[Values], priors: Array, directions: Array,
) -> Array:  # fmt: skip
    logs = [
        log_priors(np.array(mean), node.get(KAPPA_PRIOR.name, POINT_KAPPA), shapes, node, BINS)
        for node in nodes
    ]
    curves = evidence.curves_of(stimulus, **{first_axis: nodes[0][first_axis]})
    return read_out.percepts(curves, Queries(np.array(logs), priors, 0 * priors, directions))
